"""The data of a problem: the built-in anes96, or a CSV, LIBSVM or LEAF file."""

import io
import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import learning
from limitlab.readers.cells import MISSING, TOTALS, TRUTH, numbers, plain, rows, value
from limitlab.readers.textfile import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_MOST_MEGABYTES = 100


def read_data(path: str | os.PathLike[str]) -> learning.Columns:
    """Read a data set in the LIBSVM or LEAF format, as columns for a problem's `from_table`.

    Parameters
    ----------
    path
        The file, of up to 100 MB. Its contents tell the format. It may be compressed with gzip,
        bzip2 or xz.

    Returns
    -------
    dict
        The columns by name: "label", each feature under its number, and "client" if the file has
        LEAF's users or LIBSVM's qid.

    Examples
    --------
    >>> from pathlib import Path
    >>> import limitlab
    >>> _ = Path("data.txt").write_text("1 1:0.5 2:3\\n0 2:4\\n")
    >>> columns = limitlab.read_data("data.txt")
    >>> list(columns), columns["1"]
    (['label', '1', '2'], array([0.5, 0. ]))
    """
    table = read_table(os.fspath(path), Path(), None, None)
    return dict(table)


def read_table(
    source: str,
    folder: Path,
    numeric: Sequence[str] | None,
    client: str | None,
    classes: str | None = None,
) -> learning.Columns:
    """A mapping that holds at least the named columns. A relative path starts from `folder`.

    Only LIBSVM and LEAF say which their label and features are, so that `numeric` can be None.
    """
    path = folder / os.path.expanduser(source)
    text = "" if source == "anes96" else read_text(path, most_megabytes=_MOST_MEGABYTES)
    try:
        if columns := learning.as_columns(text):
            return columns
        if numeric is None:
            raise InputError("it is neither LIBSVM nor LEAF, so name its label and its features.")
        if source == "anes96":
            from statsmodels.datasets import anes96

            return anes96.load_pandas().data
        named = {name: what for name, what in ((client, "client"), (classes, "class")) if name}
        cells, separator = _cells(text, [*numeric, *named])
        names: learning.Columns = {
            name: _names(name, cells[name], what) for name, what in named.items()
        }
        table = {name: _numbers(name, cells[name], separator) for name in numeric}
        return names | table
    except InputError as error:
        raise InputError(f"In {path.name}: {error}") from None


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    found = rows(io.StringIO(text), separator, strict=strict)
    return ((line, list(map(plain, row))) for line, row in found)


def _matches(header: list[str], name: str) -> list[int]:
    """Letter case counts only where it tells two columns apart."""
    exact = [i for i, cell in enumerate(header) if cell == plain(name)]
    return exact or [i for i, cell in enumerate(header) if cell.lower() == plain(name).lower()]


def _cells(text: str, names: Sequence[str]) -> tuple[dict[str, dict[int, str]], str]:
    """Each column's cells by line, and the separator. The header is the first row to match."""
    candidates = [
        (sum(bool(_matches(row, name)) for name in names), -line, len(row), separator, row)
        for separator in _SEPARATORS
        for line, row in islice(_rows(text[: 2**16], separator, strict=False), _HEADER_WITHIN)
    ]
    if not candidates:
        raise InputError("the file is empty. It needs a header and a row for each observation.")
    _, line, _, separator, header = max(candidates)
    for name in names:
        if not (found := _matches(header, name)):
            raise InputError(f"there is no column {name!r}. {inputs.suggestion(name, header[:50])}")
        if len(found) > 1:
            raise InputError(f"{len(found)} columns are named {name!r}. Rename all but one.")
    places = {name: _matches(header, name)[0] for name in names}
    body = {n: row for n, row in _rows(text, separator, strict=True) if n > -line and row != header}
    if not body:
        raise InputError("there are no rows below the header. Add the observations.")
    for n, row in body.items():
        if (len(row) < len(header) and any(header[len(row) :])) or any(row[len(header) :]):
            raise InputError(
                f"line {n} has {len(row)} cells, and the header has {len(header)}. Complete or "
                "remove that line."
            )
    return {name: {n: row[i] for n, row in body.items()} for name, i in places.items()}, separator


def _numbers(name: str, cells: dict[int, str], separator: str) -> list[float]:
    words = sorted(set(cells.values()))
    if all(word[:1].isalpha() for word in words) and {*map(str.lower, words)} - {*TRUTH, *MISSING}:
        raise InputError(
            f"column {name!r} holds text: {inputs.shown(words)}. Recode it as columns of 0 and 1. "
            'A label with named classes can stay as it is, with kind = "softmax".'
        )
    return numbers(name, cells, separator)


def _names(name: str, cells: dict[int, str], what: str) -> list[float] | list[str]:
    for line, cell in cells.items():
        if cell.lower() in MISSING:
            raise InputError(
                f"line {line} names no {what} in column {name!r}: it holds {cell!r}. Fill it in, "
                f"or rename a {what} that is really called so."
            )
        if cell.lower().rstrip(":") in TOTALS - {"mean", "average"}:
            raise InputError(f"line {line} looks like a row of totals. Remove it.")
    number = r"\d{1,15}([.,]0+)?" if what == "client" else r"[+-]?\d{1,15}([.,]\d+)?"
    if all(re.fullmatch(number, cell) for cell in cells.values()):
        return list(map(value, cells.values()))
    return [cell.casefold() for cell in cells.values()]
