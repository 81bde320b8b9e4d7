"""The data table of a study: the built-in anes96, or a user's CSV file."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from limitcore import InputError, inputs
from limitlab.textfile import read_text

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_MISSING = {"", "na", "n/a", "nan", "null", "#n/a"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def read_table(source: str, folder: Path, numeric: Sequence[str], client: str) -> Any:
    """A mapping that holds at least the named columns. A relative path starts from `folder`."""
    if source == "anes96":
        from statsmodels.datasets import anes96

        return anes96.load_pandas().data
    path = folder / source
    text = read_text(path, most_megabytes=100)
    try:
        cells = _cells(text, [*numeric, client])
        return {client: _names(client, cells[client])} | {n: _numbers(n, cells[n]) for n in numeric}
    except (InputError, csv.Error) as error:
        raise InputError(f"In {path.name}: {error}") from None


def _plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = list(map(_plain, row))
        if any(cells):
            yield reader.line_num, cells


def _matches(header: list[str], name: str) -> list[int]:
    """Letter case counts only where it tells two columns apart."""
    exact = [i for i, cell in enumerate(header) if cell == _plain(name)]
    return exact or [i for i, cell in enumerate(header) if cell.lower() == _plain(name).lower()]


def _cells(text: str, names: Sequence[str]) -> dict[str, dict[int, str]]:
    """Each column's cells by line number. The header is the first row that has all the names."""
    candidates = [
        (sum(bool(_matches(row, name)) for name in names), -line, len(row), separator, row)
        for separator in _SEPARATORS
        for line, row in islice(_rows(text[: 2**17], separator), _HEADER_WITHIN)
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
    rows = {n: row for n, row in _rows(text, separator) if n > -line and row != header}
    if not rows:
        raise InputError("there are no rows below the header. Add the observations.")
    for n, row in rows.items():
        if (len(row) < len(header) and any(header[len(row) :])) or any(row[len(header) :]):
            raise InputError(
                f"line {n} has {len(row)} cells, and the header has {len(header)}. Complete or "
                "remove that line."
            )
    return {name: {n: row[i] for n, row in rows.items()} for name, i in places.items()}


def _numbers(name: str, cells: dict[int, str]) -> list[float]:
    cells = {line: cell.lower().replace("−", "-") for line, cell in cells.items()}
    for line, cell in cells.items():
        if cell not in _TRUTH and not (_NUMBER.fullmatch(cell) and math.isfinite(_value(cell))):
            found = "has no value" if cell in _MISSING else f"holds {inputs.shown(cell)}"
            raise InputError(
                f"line {line} {found} in column {name!r}. Write a plain number there, with no unit "
                "or thousands separator, or remove the line."
            )
    commas = {line: cell for line, cell in cells.items() if "," in cell}
    points = any("." in cell for cell in cells.values())
    if commas and (points or all(map(_GROUPED.fullmatch, commas.values()))):
        line, cell = next(iter(commas.items()))
        raise InputError(
            f"{cell!r} on line {line}, in column {name!r}, may have a decimal comma or a thousands "
            "separator. Save the numbers with decimal points and no separators."
        )
    return [_TRUTH[cell] if cell in _TRUTH else _value(cell) for cell in cells.values()]


def _value(cell: str) -> float:
    return float(cell.replace(",", "."))


def _names(name: str, cells: dict[int, str]) -> list[Any]:
    for line, cell in cells.items():
        if not cell:
            raise InputError(f"line {line} names no client in column {name!r}. Fill it in.")
    if all(re.fullmatch(r"\d{1,15}([.,]0+)?", cell) for cell in cells.values()):
        return list(map(_value, cells.values()))
    return [cell.casefold() for cell in cells.values()]
