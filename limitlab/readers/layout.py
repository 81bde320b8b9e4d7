"""Find the separator, the header and the first row of a table of numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from limitcore import InputError
from limitlab.readers import cells

_SAMPLE_LINES, _SAMPLE_CHARACTERS = 200, 2**20
_SEPARATORS = "\t;|, "
ONE_COLUMN = "\0"
_NOT_FINITE = {"inf", "+inf", "-inf", "infinity", "-infinity"}

Rows = list[tuple[int, list[str]]]


class Layout(NamedTuple):
    separator: str
    header: list[str] | None
    width: int
    first_line: int
    skipped: int
    """Rows above the header, such as a title."""


def prepared(lines: Sequence[str], separator: str) -> Sequence[str]:
    return [line.replace("\t", " ").strip() for line in lines] if separator == " " else lines


def find_layout(lines: Sequence[str], comments: dict[int, str]) -> Layout:
    """`lines` has its comments blanked. savetxt writes the header as the last of those."""
    head, size = [], 0
    for number in islice((n for n, line in enumerate(lines) if line), _SAMPLE_LINES):
        head.append(number)
        if (size := size + len(lines[number])) > _SAMPLE_CHARACTERS and len(head) > 8:
            break
    sample = lines[: head[-1] + 1] if head else []
    splits = {s: list(cells.rows(prepared(sample, s), s, strict=False)) for s in _SEPARATORS}
    separator = next((s for s in _SEPARATORS if _splits_at(s, splits)), ONE_COLUMN)
    rows = list(cells.rows(prepared(sample, separator), separator, strict=False))
    width, numeric = _shape(rows)
    first = next((i for i, (_, row) in enumerate(rows) if _is_data(row, numeric)), None)
    if not numeric or first is None:
        raise InputError("there are no rows of numbers. It needs one row for each draw.")
    if first > 1 and _is_mistyped(rows[first - 1][1], rows[first - 2][1], numeric):
        first -= 1  # It is refused later, by its line.
    line = rows[first][0]
    if _counts_columns(rows[first][1][:width], rows[first + 1 :]) and not first:
        return Layout(separator, rows[0][1][:width], width, rows[1][0], 0)
    above = [comments[n] for n in range(max(line - 2, 0), line) if n in comments]
    commented = [list(map(cells.plain, re.split(r"[,;\t|]", each))) for each in above[-1:]]
    commented += [each.split() for each in above[-1:]]
    for header in [row for _, row in rows[max(first - 1, 0) : first]] or commented:
        named = len(header) - next((i for i, c in enumerate(reversed(header)) if c.strip()), 0)
        if first and len(header) == width - 1 and _has_row_names(rows[first:]):
            header = ["", *header]
        if len(header) >= width and (named <= width or len(header) == len(rows[first][1])):
            return Layout(
                separator,
                list(map(cells.plain, header)),
                len(header[: max(width, named)]),
                line,
                max(first - 1, 0),
            )
    return Layout(separator, None, width, line, first)


def _is_number(cell: str) -> bool:
    word = cells.spelled(cell)
    return bool(cells.NUMBER.fullmatch(word)) or word in cells.TRUTH or word in _NOT_FINITE


def _is_data(row: list[str], numeric: Sequence[int]) -> bool:
    return len(row) > max(numeric, default=0) and all(
        _is_number(row[j]) or cells.spelled(row[j]) in cells.MISSING for j in numeric
    )


def _is_mistyped(row: list[str], above: list[str], numeric: Sequence[int]) -> bool:
    """Whether a row that is not all numbers is still less like a header than the one above it."""
    if not len(above) == len(row) > max(numeric) or not all(above[j].strip() for j in numeric):
        return False
    unlike_a_name = r"\W*\d*[.,]\d|[\W\d]+$|\s*#[A-Z]"
    own = [row[j] for j in numeric]
    return any(map(_is_number, own)) or all(re.match(unlike_a_name, cell) for cell in own)


def _later(rows: Rows) -> list[list[str]]:
    """Rows that are surely data, and not the last, which may be cut short."""
    return [row for _, row in rows[len(rows) // 2 : -1 if len(rows) > 8 else None]]


def _shape(rows: Rows) -> tuple[int, list[int]]:
    """How many columns hold anything, and which hold numbers."""
    if not (later := _later(rows)):
        return 0, []
    usual = Counter(map(len, later)).most_common(1)[0][0]
    columns = list(zip(*(row for row in later if len(row) == usual), strict=True))
    width = max(j + 1 for j, column in enumerate(columns) if any(map(str.strip, column)))
    return width, [j for j, c in enumerate(columns) if 2 * sum(map(_is_number, c)) >= len(c)]


def _splits_at(separator: str, splits: dict[str, Rows]) -> bool:
    rows, (width, numeric) = splits[separator], _shape(splits[separator])
    if not numeric or max(map(len, _later(rows))) < 2:
        return False
    if separator != ",":
        return True
    spaced, spaced_numeric = _shape(splits[" "])
    if spaced > 1:
        return len(spaced_numeric) < spaced
    words = [",".join(row) for row in _later(rows)]
    if not all(cells.NUMBER.fullmatch(cells.spelled(word)) for word in words):
        return True
    # Each line is two whole numbers, or one number with a decimal comma.
    if header := [row for _, row in rows[: len(rows) // 2 + 1] if not _is_data(row, [0])][-1:]:
        return len(header[0]) > 1
    if any(re.search(r"^[^,]*$|,0\d|[eE]|^-0,", word) for word in words) or width < 2:
        return False
    raise InputError(
        f"{words[0]!r} may be two numbers, or one with a decimal comma. Add a header line."
    )


def _counts_columns(row: list[str], others: Rows) -> bool:
    """Whether it is the header 0, 1, … that pandas gives to columns with no names."""
    indexed = len(row) > 1 and not row[0].strip()
    names = [cell.strip() for cell in row[indexed:]]
    fractions = any(re.search("[.,]", cell) for _, each in others for cell in each)
    return names == list(map(str, range(len(names)))) and bool(others) and (indexed or fractions)


def _has_row_names(rows: Rows) -> bool:
    """R's write.table gives them no header."""
    names = [row[0] for _, row in rows]
    return len(set(names)) == len(names) and not any(re.search("[.,]", name) for name in names)
