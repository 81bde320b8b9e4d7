"""From a table's named columns to the arrays of a regression."""

from collections.abc import Iterator, Sequence
from os import PathLike
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array


class Table(Protocol):
    """Columns by name, as in a pandas DataFrame or a dict."""

    def __getitem__(self, name: str, /) -> ArrayLike: ...
    def __iter__(self) -> Iterator[object]: ...


def design_matrix(
    table: Table, label: str, features: Sequence[str], client: str | None, standardize: bool
) -> Array:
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
    columns = [inputs.vector(f"Column {name!r}", table[name], rows) for name in features]
    if not standardize:
        return np.column_stack(columns)
    for name, column in zip(features, columns, strict=True):
        if np.ptp(column) <= 1e-14 * np.abs(column).max():
            raise InputError(f"Column {name!r} is constant, so it has no scale. Leave it out.")
    return np.column_stack([(column - column.mean()) / column.std() for column in columns])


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
