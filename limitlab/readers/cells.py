"""The rows of delimited text, and the numbers in its cells."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from limitcore import inputs
from limitcore.errors import InputError

TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
MISSING = {"", "na", "n/a", "nan", "-nan", "null", "#n/a"}
TOTALS = {"total", "totals", "sum", "grand total", "mean", "average"}
TOTALS |= {"summe", "gesamt", "mittelwert", "somme", "moyenne", "suma", "totale", "totaal"}
NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def spelled(cell: str) -> str:
    return cell.strip().lower().replace("−", "-")


def rows(lines: Iterable[str], separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each with its first line."""
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict), 1
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"line {line} has a stray or unclosed quote, or a huge cell. Remove it."
        ) from None


def numbers(name: str, by_line: Mapping[int, str], separator: str) -> list[float]:
    cells = {line: spelled(cell) for line, cell in by_line.items()}
    bad = [
        line
        for line, cell in cells.items()
        if cell not in TRUTH and not (NUMBER.fullmatch(cell) and math.isfinite(value(cell)))
    ]
    if bad:
        found = (
            "has no value" if cells[bad[0]] in MISSING else f"holds {inputs.shown(cells[bad[0]])}"
        )
        raise InputError(
            f"line {bad[0]} {found} in column {name!r}, where {len(bad):,} of {len(cells):,} cells "
            "are not finite numbers. Write a plain number there, with no unit or thousands "
            "separator, or remove the line."
        )
    commas = {line: cell for line, cell in cells.items() if "," in cell}
    points = {line: cell for line, cell in cells.items() if "." in cell}
    # Semicolons come from the countries that write a thousand as 1.000.
    doubtful = commas or (points if separator == ";" else {})
    if doubtful and ((commas and points) or all(map(_GROUPED.fullmatch, doubtful.values()))):
        line, cell = next(iter(doubtful.items()))
        raise InputError(
            f"{cell!r} on line {line}, in column {name!r}, may have a decimal mark or a thousands "
            "separator. Save the file with commas between cells and points as decimal marks."
        )
    return [TRUTH[cell] if cell in TRUTH else value(cell) for cell in cells.values()]


def value(cell: str) -> float:
    return float(cell.replace(",", "."))
