"""The data of a problem: the built-in anes96, a table, or a LIBSVM or LEAF file."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitlab.readers import learning
from limitlab.readers.base import Account, Hints
from limitlab.readers.names import plain
from limitlab.readers.tables import cells, columns, typed
from limitlab.readers.tables.opening import Opener, parsed_json, reading

_MOST_MEGABYTES = 100


class Data(NamedTuple):
    columns: learning.Columns
    notes: Sequence[str] = ()
    """What was left out of a table, and how its words became numbers."""


def read_data(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    decimal: str | None = None,
) -> learning.Columns:
    """Read a data set, as columns for a problem's `from_table`.

    The contents tell the format: a table of text such as CSV, a workbook, Parquet, JSON that maps
    names to lists, LIBSVM or LEAF. A text file may be compressed or zipped.

    Parameters
    ----------
    path
        The file, of up to 100 MB when it is unpacked.
    sheet
        The sheet of a workbook, or the file in a zip archive, if there are several.
    header
        The number of the line that names the columns, or 0 if none does. By default it is found.
    decimal
        The decimal mark, "." or ",". It is needed only if a number could be read in two ways.

    Returns
    -------
    dict
        The columns by name. In a table, a column of numbers has NaN for a missing value, and one
        of text has None. LIBSVM and LEAF give "label", each feature under its number, and "client"
        if the file has LEAF's users or LIBSVM's qid.

    Examples
    --------
    >>> from pathlib import Path
    >>> import limitlab
    >>> _ = Path("data.txt").write_text("1 1:0.5 2:3\\n0 2:4\\n")
    >>> columns = limitlab.read_data("data.txt")
    >>> list(columns), columns["1"]
    (['label', '1', '2'], array([0.5, 0. ]))
    """
    inputs.instance("path", path, str | os.PathLike, "a file's path")
    if os.fspath(path) == "anes96":
        return dict(read_table("anes96", Path(), [], None).columns)
    file = Path(path).expanduser()
    with reading(file):
        table = _open(file, Hints(sheet, header, decimal, ""), ())
        if not isinstance(table, columns.Table):
            return table
        named = [name for name in table.header if name]
        found = _columns(table, _places(table.header, named), {}, strict=False)
        if table.account.left_out.keys() & {"empty rows", "comment lines"}:
            warnings.warn(str(table.account), LimitWarning, stacklevel=2)
        return found


def read_table(
    source: str,
    folder: Path,
    numeric: Sequence[str] | None,
    client: str | None,
    classes: str | None = None,
    hints: Hints | None = None,
) -> Data:
    """At least the named columns. A relative path starts from `folder`.

    Only LIBSVM and LEAF say which their label and features are, so that `numeric` can be None.
    """
    nameless = InputError("it is neither LIBSVM nor LEAF, so name its label and its features.")
    named = {name: what for name, what in ((client, "client"), (classes, "class")) if name}
    with reading(path := folder / os.path.expanduser(source)):
        if source == "anes96":
            from statsmodels.datasets import anes96

            if numeric is None:
                raise nameless
            return Data(dict(anes96.load_pandas().data))
        table = _open(path, hints or Hints(prefix=""), [*(numeric or ()), *named])
        if not isinstance(table, columns.Table):
            return Data(table)
        if numeric is None:
            raise nameless
        places = _places(table.header, [*numeric, *named])
        found = _columns(table, places, {n: named[n] for n in named if n not in numeric})
        account = table.account
        return Data(found, [str(account)] * bool(account.left_out or account.part) + account.notes)


def _open(path: Path, hints: Hints, wanted: Sequence[str]) -> columns.Table | learning.Columns:
    opener = Opener(Account(path), hints, _MOST_MEGABYTES, wanted, skips_empty_rows=True)
    if isinstance(text := opener.open(), columns.Table):
        return text
    if found := learning.as_columns(text):
        return found
    if (contents := parsed_json(text)) is not None:
        return typed.Chains(opener.account, hints, contents)
    return opener.delimited(text)


def _places(header: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Letter case counts only where it tells two columns apart."""
    places = {}
    for name in names:
        exact = [j for j, cell in enumerate(header) if cell == plain(name)]
        found = exact or [j for j, c in enumerate(header) if c.lower() == plain(name).lower()]
        if not found:
            hint = inputs.suggestion(name, filter(None, header[:50]))
            raise InputError(f"there is no column {name!r}. {hint}")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {name!r}. Rename all but one.")
        places[name] = found[0]
    return places


def _columns(
    table: columns.Table,
    places: Mapping[str, int],
    groups: Mapping[str, str],
    *,
    strict: bool = True,
) -> learning.Columns:
    """`groups` are the columns that name a client or a class. Others may hold numbers or text."""
    measured = [name for name in places if name not in groups]
    numbers = table.read([places[name] for name in measured])
    table.account.rows = len(numbers.values)
    words = [name for j, name in enumerate(measured) if numbers.may_be_text(j)]
    worded, found = [*groups, *words], {}
    labels = table.read([], [places[name] for name in worded]) if worded else numbers
    numbers.refuse_totals()
    labels.refuse_totals()
    for name, each in zip(worded, labels.labels, strict=True):
        spellings = {cells.spelled(word) for word in each.names} - cells.MISSING
        known = {word for word in spellings if cells.is_number(word)}
        is_text = spellings - known and not known - {*cells.TRUE, *cells.FALSE}
        are_long_keys = all(re.fullmatch(r"[+-]?\d+", word) for word in spellings) and any(
            abs(float(word)) >= cells.EXACT for word in spellings
        )
        if name in groups or is_text or ((spellings - known or are_long_keys) and not strict):
            what = groups.get(name, "value")
            found[name] = _labels(table, places[name], each, what, strict=strict)
    for j, name in enumerate(measured):
        if name not in found:
            found[name] = numbers.checked(j, may_lack=not strict)
            if numbers.parsers[j].first_truth is not None:
                table.account.note(f"in {name!r}, yes and true are 1, and no and false are 0.")
    return {name: found[name] for name in places}


def _labels(
    table: columns.Table, place: int, labels: cells.Labels, what: str, *, strict: bool
) -> np.ndarray:
    """Letter case is ignored, and so is the spelling of a number."""
    absent = np.array([name.lower() in cells.NO_LABEL for name in labels.names])
    if strict and absent.any():
        where, text = table.cell(int(absent[labels.codes].argmax()), place)
        raise InputError(
            f"{where} names no {what} in column {table.header[place]!r}: it holds {text!r}. Fill "
            f"it in, or rename a {what} that is really called so."
        )
    number = r"\d{1,15}([.,]0+)?" if what == "client" else r"[+-]?\d{1,15}([.,]\d+)?"
    if all(re.fullmatch(number, name) for name in labels.names):
        return np.array([float(name.replace(",", ".")) for name in labels.names])[labels.codes]
    folded = np.array([name.casefold() for name in labels.names], object)
    folded[absent] = None
    return folded[labels.codes]
