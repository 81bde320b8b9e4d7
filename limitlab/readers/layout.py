"""Find the separator, the header and the first row of a table of numbers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from limitcore.errors import InputError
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
    doubt: str = ""
    indexed: bool = False
    """Whether the first column, of several with no names, only counts the rows."""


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
    separator, doubt = next((s for s in _SEPARATORS if _splits_at(s, splits)), ONE_COLUMN), ""
    if separator == ",":
        separator, doubt = _comma(splits[","], sample, comments)
    rows = list(cells.rows(prepared(sample, separator), separator, strict=False))
    width, numeric = _shape(rows)
    first = next((i for i, (_, row) in enumerate(rows) if _is_data(row, numeric)), None)
    if not numeric or first is None:
        raise InputError(
            "there are no rows of numbers. It needs one row for each draw, and one column for "
            "each variable."
        )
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
                doubt,
            )
    if _may_be_names(rows[first][1][:width], rows[first + 1 :]):
        doubt = f"line {line} was read as a draw. If it names the columns, put a letter in each."
    indexed = width > 1 and _counts_rows(rows[first:])
    return Layout(separator, None, width, line, first, doubt, indexed)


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
    rows, (_, numeric) = splits[separator], _shape(splits[separator])
    if not numeric or max(map(len, _later(rows))) < 2:
        return False
    spaced, spaced_numeric = _shape(splits[" "])
    return separator != "," or spaced < 2 or len(spaced_numeric) < spaced


def _comma(rows: Rows, lines: Sequence[str], comments: dict[int, str]) -> tuple[str, str]:
    """Whether commas separate cells or mark decimals, and any doubt about that."""
    words, (width, numeric) = [",".join(row) for row in _later(rows)], _shape(rows)
    spaced = all(" " in lines[n - 1].strip() for n, _ in rows[len(rows) // 2 :])
    if spaced or not all(cells.NUMBER.fullmatch(cells.spelled(word)) for word in words):
        return ",", ""
    above = [(n, row) for n, row in rows[: len(rows) // 2 + 1] if not _is_data(row, numeric)]
    line, header = (above or rows)[-1 if above else 0]
    decimal = any(re.search(r",0\d|[eE]|^-0,", word) for word in words)
    doubt = f"{words[0]!r} may be two numbers, or one with a decimal comma."
    if above and len(header) > 1:
        if decimal or re.search(r"^\w[^,]*, ", lines[line - 1]):
            raise InputError(
                f"{doubt} On line {line}, write one name with no comma, or two as a,b."
            )
        return ",", ""
    if decimal or width < 2 or any("," not in word for word in words):
        return ONE_COLUMN, ""
    if not above and (_counts_columns(header, rows[1:]) or "," in comments.get(line - 1, "")):
        return ",", ""
    if not above or _counts_rows(rows[len(rows) // 2 :]):
        raise InputError(f"{doubt} Add a header line with a name for each column.")
    long = any(re.search(r",\d{7}", word) for word in words)
    return ONE_COLUMN, "" if long else f"{doubt} It was read as one. If it is two, name both."


def _counts_rows(rows: Rows) -> bool:
    """Whether the first column goes up by 1, as an index does."""
    firsts = [cells.spelled(row[0]) for _, row in rows[:-1]]
    if len(firsts) < 4 or not all(map(cells.NUMBER.fullmatch, firsts)):
        return False
    return all(b - a == 1 for a, b in pairwise(map(cells.value, firsts)))


def _may_be_names(row: list[str], others: Rows) -> bool:
    """Whether it is whole numbers in rising order, over columns of fractions."""
    names = [cell.strip() for cell in row]
    rising = all(map(str.isdecimal, names)) and all(float(a) < float(b) for a, b in pairwise(names))
    below = [cell for _, each in others[:3] for cell in each[: len(row)]]
    return len(names) > 1 and rising and bool(below) and all(re.search("[.,]", c) for c in below)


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
