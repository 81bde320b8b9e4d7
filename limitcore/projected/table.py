"""From a table's named columns to the arrays of a regression."""

import re
import warnings
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array

MOST_LEVELS = 100
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")
_AMOUNT = re.compile(r"[-−(]?([^\w\s+−-]?)\s?[-+−]?\d[\d.,'’\s]*(\D*?)\)?")


class Design(NamedTuple):
    matrix: Array
    names: list[str]
    coding: str
    """A sentence for each column of text, on how it became numbers."""


class Table(Protocol):
    """Columns by name, as in a pandas DataFrame or a dict."""

    def __getitem__(self, name: str, /) -> ArrayLike: ...
    def __iter__(self) -> Iterator[object]: ...


def design_matrix(
    table: Table, label: str, features: Sequence[str], client: str | None, standardize: bool
) -> Design:
    """The features as columns. Standardising uses all rows, with divisor n."""
    if isinstance(table, str | PathLike) or not hasattr(table, "keys"):
        raise InputError(
            f"table must be a DataFrame or a dict of columns, but is {inputs.shown(table)}. Read "
            "a CSV file with pandas.read_csv, or name it in a study file."
        )
    if isinstance(features, str) or len(features) == 0:
        raise InputError(f"features must be a list of column names, but is {features!r}.")
    if len({label, *features}) <= len(features):
        raise InputError(f"features repeats a column, or holds the label {label!r}. Remove it.")
    for name in (label, *features, *([] if client is None else [client])):
        if name not in table:
            hint = inputs.suggestion(str(name), map(str, table))
            raise InputError(f"The table has no column {name!r}. {hint}")
        refuse_missing(f"Column {name!r}", table[name])
    rows = len(np.asarray(table[label], object))
    columns: list[tuple[str, Array]] = []
    coding = ""
    for name in features:
        if _holds_words(values := np.asarray(table[name])):
            levels, which = _levels(str(name), values, rows)
            columns += [(f"{name} = {w}", 1.0 * (which == k)) for k, w in enumerate(levels) if k]
            coding += f" The text in {name!r} is coded as 0 and 1 for each value but {levels[0]!r}."
        else:
            columns.append((str(name), inputs.vector(f"Column {name!r}", table[name], rows)))
    matrix = np.empty((rows, len(columns)))
    for j, (name, column) in enumerate(columns):
        if standardize and np.ptp(column) <= 1e-14 * np.abs(column).max():
            raise InputError(f"Column {name!r} is constant, so it has no scale. Leave it out.")
        matrix[:, j] = (column - column.mean()) / column.std() if standardize else column
    return Design(matrix, [name for name, _ in columns], coding)


def _holds_words(values: NDArray[np.generic]) -> bool:
    """A column with numbers among its words has more likely been mistyped."""
    if values.ndim != 1 or values.dtype.kind not in "OU":
        return False
    if not all(isinstance(value, str) for value in values):
        return False
    return not any(_NUMBER.fullmatch(word) for word in set(values.tolist()))


def _levels(name: str, values: ArrayLike, rows: int) -> tuple[list[str], NDArray[np.intp]]:
    found, which = categories(f"Column {name!r}", values, rows)
    levels = list(map(str, found))
    if len(levels) == 1:
        raise InputError(f"Column {name!r} is constant: it is always {levels[0]!r}. Leave it out.")
    amounts = [_AMOUNT.fullmatch(level) for level in levels]
    if all(amounts) and len({amount.groups() for amount in amounts if amount}) == 1:
        raise InputError(
            f"Column {name!r} holds numbers with a unit or a separator: {inputs.shown(levels)}. "
            "Write plain numbers."
        )
    if len(levels) > MOST_LEVELS or 2 < len(levels) == rows:
        raise InputError(
            f"Column {name!r} holds {len(levels):,} different texts in {rows:,} rows: "
            f"{inputs.shown(levels)}. A feature may have up to {MOST_LEVELS}, which must recur. "
            "Merge them, write them as numbers, or leave the column out."
        )
    if (counts := np.bincount(which)).min() == 1 and rows > 4 * len(levels):
        rare = f"The value {levels[counts.argmin()]!r} of {name!r} has one row."
        warnings.warn(f"{rare} Correct it if it is a typo.", LimitWarning, stacklevel=4)
    return levels, which


def refuse_missing(name: str, values: ArrayLike) -> None:
    from pandas import isna

    missing = np.flatnonzero(isna(np.asarray(values, object)) | np.ma.getmask(values))
    if missing.size:
        raise InputError(
            f"{name} has missing values: {missing.size}, the first at position {missing[0]}. "
            "Fill them in, or drop those rows."
        )


def categories(
    name: str, values: ArrayLike, rows: int
) -> tuple[NDArray[np.generic], NDArray[np.intp]]:
    """The sorted distinct values, and each row's position among them."""
    if np.shape(values) != (rows,):
        raise InputError(f"{name} must have one value for each of the {rows} rows of features.")
    refuse_missing(name, values)
    try:
        return np.unique(np.asarray(values), return_inverse=True)
    except TypeError:
        raise InputError(f"{name} mixes numbers and text. Use one of the two.") from None
