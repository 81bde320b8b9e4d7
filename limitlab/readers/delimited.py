"""A table of text. This module says which lines are rows, and Arrow parses those."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from limitcore.errors import InputError
from limitlab.readers import cells, layout
from limitlab.readers.base import Account, Hints
from limitlab.readers.columns import EMPTY_AFTER, Block, Table

COMMENTS = "comment lines"
_BLANK, _LEADING = "blank lines", "empty rows before the table"
_BLOCK_CHARACTERS = 2**20
_ODD_QUOTES = r'^(?=[^"\n]*+(?:"[^"\n]*+"[^"\n]*+)*+"[^"\n]*+$)'


class Delimited(Table):
    """Blank lines, comments and repeats of the header are left out, and counted."""

    place = "line"
    skips_empty_rows = False
    """Otherwise a row of separators holds missing values, since pandas writes NaN so."""

    def __init__(self, account: Account, hints: Hints, text: str, found: layout.Layout) -> None:
        super().__init__(account, hints)
        self.layout, self._separator, width = found, found.separator, found.width
        nameless = ["x"] if width == 1 else [f"x[{j}]" for j in range(width)]
        self.header = nameless if found.header is None else found.header
        self.text_places = sorted({*range(width)} - {*found.numeric})
        self.points_may_group = self._separator == ";"
        self._start = _offset(text, found.first_line)
        above = text[_offset(text, found.header_line) : self._start] if found.header else ""
        # A row may well equal a header of numbers.
        self._repeat = above.strip() if re.search(r"[^\W\d]|^\s*[,;]", above) else None
        self.text = self._with_cells_on_one_line(text) if '"' in text else text
        self._end = self._end_of_rows(len(self.text))
        self.most_rows = self.text.count("\n", self._start, self._end) + 1

    def _with_cells_on_one_line(self, text: str) -> str:
        """A quoted cell may span lines. Blank ones take their place, to keep the numbering."""
        between = "[ \t]+" if self._separator == " " else re.escape(self._separator)
        cell = rf'(?: *"(?:[^"]|"")*+" *?|(?! *")(?:(?!{between}).)*+)'
        row = re.compile(rf"{_ODD_QUOTES}({cell}(?:{between}{cell})* *$)?", re.MULTILINE)
        pieces, done, start = [], 0, self._start
        while found := row.search(text, start):
            start = found.end() + 1
            if layout.is_comment(text[found.start() : found.start() + 16]):
                start = found.start() + 1
            elif found[1] is None:
                raise _stray_quote(text.count("\n", 0, found.start()) + 1)
            elif breaks := found[0].count("\n"):
                pieces += [text[done : found.start()], found[0].replace("\n", " "), "\n" * breaks]
                done = found.end()
        return "".join([*pieces, text[done:]])

    def _end_of_rows(self, end: int) -> int:
        """Before the empty rows and the comments that follow the table."""
        filler, empty = self._separator + (' \t"' if self.layout.width > 1 else " \t"), 0
        while end > self._start:
            start = max(self.text.rfind("\n", self._start, end) + 1, self._start)
            if not (line := self.text[start:end]).strip(filler):
                empty += self._separator in line
            elif "#" not in line or not self._comments(self._lines(line))[0]:
                break
            end = start - 1
        self.account.leave_out(EMPTY_AFTER, empty)
        return max(end, self._start)

    def drop_a_cut_line(self, is_cut: Callable[[list[str]], bool]) -> None:
        """The last line is cut if it lacks cells, or if it has no line end and `is_cut` says so.

        `is_cut` gets the last cell of each of the last few rows.
        """
        start, width = self._end, self.layout.width
        for _ in range(20):
            start = max(self.text.rfind("\n", self._start, start), self._start)
        tail = self.text[start : self._end].split("\n")
        rows = [row for _, row in layout.split(tail, self._separator)]
        ends = [row[width - 1] for row in rows if len(row) >= width]
        if rows and (len(rows[-1]) < width or (self._end == len(self.text) and is_cut(ends))):
            line = self.layout.first_line + self.most_rows - 1
            self.account.doubt(f"line {line}, the last, is cut short, and was left out.")
            self.account.leave_out("rows cut short", 1)
            self._end = self._end_of_rows(self.text.rfind("\n", self._start, self._end))

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        for numbers, lines in self.rows():
            yield Block(numbers, self._parsed(numbers, lines, places))

    def rows(self) -> Iterator[tuple[np.ndarray, pa.Array]]:
        """The lines that are rows, a block at a time, after their numbers."""
        start, line, begun = self._start, self.layout.first_line, self.layout.header is not None
        counts: Counter[str] = Counter()
        while start < self._end:
            end = self.text.find("\n", start + _BLOCK_CHARACTERS, self._end)
            end = self._end if end < 0 else end
            lines = self._lines(self.text[start:end])
            others = self._other_lines(lines, begun=begun)
            counts.update({reason: int(found.sum()) for reason, found in others.items()})
            self._doubt_comments(lines, others[COMMENTS], line)
            if (kept := ~np.any(list(others.values()), axis=0)).any():
                begun = True
                yield (
                    line + np.flatnonzero(kept),
                    lines if kept.all() else compute.filter(lines, kept),
                )
            start, line = end + 1, line + len(lines)
        for reason, count in counts.items():
            self.account.leave_out(reason, count)
        # With a blank line after each row, the file has only had its line ends doubled.
        if self.layout.width == 1 and 0 < 2 * counts[_BLANK] < self.most_rows - 1:
            self.account.doubt(
                "blank lines among its rows were left out. In one column they may stand for "
                "missing values. Fill them in, or remove them."
            )

    def _lines(self, text: str) -> pa.Array:
        """With no spaces that Arrow would take for a cell, or for the start of one."""
        lines = compute.split_pattern(pa.array([text]), "\n").flatten()
        if self._separator == " ":
            gaps, quoted = " " * (self.layout.width - 1), " ".join(['""'] * self.layout.width)
            lines = compute.if_else(compute.equal(lines, gaps), quoted, lines) if gaps else lines
            lines = compute.ascii_trim(lines, " \t")
            if "\t" in text or "  " in text:
                return compute.replace_substring_regex(lines, "[ \t]+", " ")
        elif ' "' in text:
            return compute.replace_substring_regex(lines, f'(^|[{self._separator}]) +"', r'\1"')
        return lines

    def _other_lines(self, lines: pa.Array, *, begun: bool) -> dict[str, np.ndarray]:
        """Which lines are not rows, by reason."""
        trimmed = compute.utf8_trim_whitespace(lines)
        bare = compute.ascii_trim(trimmed, f'{self._separator} \t"')
        empty = blank = cells.flags(compute.equal(bare, ""))
        if empty.any():
            blank = empty & ~_matching(lines, f'["{self._separator}]')
        found = {COMMENTS: (comments := self._comments(lines))}
        if self._repeat:
            repeats = cells.flags(compute.equal(trimmed, self._lines(self._repeat)[0]))
            found["repeats of the header"] = repeats & ~comments
        leading = np.logical_and.accumulate(empty | comments) & (not begun)
        found[_BLANK], found[_LEADING] = blank & ~leading, empty & leading
        if self.skips_empty_rows:
            found["empty rows"] = empty & ~blank & ~leading
        return found

    def _comments(self, lines: pa.Array) -> np.ndarray:
        starts = compute.ascii_ltrim(lines, ' \t"')
        if not (comments := cells.flags(compute.starts_with(starts, "#"))).any():
            return comments
        comments = _matching(lines, layout.COMMENT) & ~_matching(lines, layout.NO_COMMENT)
        if self.layout.hashed_rows:
            return comments & ~(_matching(lines, self.layout.hashed_rows) & self._are_full(lines))
        return comments

    def _are_full(self, lines: pa.Array) -> np.ndarray:
        separators = compute.count_substring(lines, self._separator).to_numpy()
        return separators >= max(self.layout.width - 1, 1)

    def _doubt_comments(self, lines: pa.Array, comments: np.ndarray, first: int) -> None:
        if comments.any() and not any("comment" in doubt for doubt in self.account.doubts):
            like_rows = comments & _matching(lines, r'^\s*"?#\d') & self._are_full(lines)
            if like_rows.any():
                self.account.doubt(
                    f"line {first + like_rows.argmax()} starts with #, so it was left out as a "
                    "comment. If it is a row, remove the #."
                )

    def _parsed(
        self, numbers: np.ndarray, lines: pa.Array, places: Sequence[int]
    ) -> list[pa.Array]:
        """Spreadsheets pad rows with empty cells, so a row may be longer than the table is wide."""
        width, length = self.layout.width, max(self.layout.width, self.layout.length)
        table, odd = _parse(lines, self._separator, length, [*places, *range(width, length)])
        if table.num_rows + len(odd) != len(lines):
            raise _stray_quote(numbers[_matching(lines, '"').argmax()])
        if odd:
            evened = [self._evened(numbers[i], lines[i].as_py(), length) for i in odd]
            mask = np.isin(np.arange(len(lines)), odd)
            return self._parsed(numbers, compute.replace_with_mask(lines, mask, evened), places)
        for padding in table.columns[len(places) :]:
            for i in np.flatnonzero(_matching(padding.combine_chunks(), r"\S"))[:1]:
                self._evened(numbers[i], lines[i].as_py(), length)
        return [column.combine_chunks() for column in table.columns[: len(places)]]

    def _evened(self, number: int, line: str, length: int) -> str:
        """With `length` cells, if that takes only empty ones beyond the table's width."""
        row = next((row for _, row in layout.split([line], self._separator)), None)
        row, width = row or [""] * (line.count(self._separator) + 1), self.layout.width
        if len(row) < width or any(map(str.strip, row[width:])):
            raise InputError(
                f"line {number} has {len(row)} cells, and the table has {width} columns. Complete "
                "or remove that line."
            )
        quoted = ['"' + cell.replace('"', '""') + '"' for cell in row[:width]]
        return self._separator.join(quoted + [""] * (length - width))


def _parse(
    lines: pa.Array, separator: str, length: int, places: Sequence[int]
) -> tuple[pa.Table, list[int]]:
    """These columns as text, and the indices of the lines with another number of cells."""
    odd: list[int] = []

    def set_aside(row: csv.InvalidRow) -> str:
        odd.append(row.number - 1)
        return "skip"

    joined = compute.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")
    text = compute.binary_join_element_wise(joined, "", "\n")[0].as_buffer()
    names, wanted = list(map(str, range(length))), list(map(str, places))
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(use_threads=False, block_size=text.size + 1, column_names=names),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=set_aside),
        csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
    )
    return table, odd


def _matching(lines: pa.Array, pattern: str) -> np.ndarray:
    return cells.flags(compute.match_substring_regex(lines, pattern))


def _offset(text: str, line: int) -> int:
    start = 0
    for _ in range(line - 1):
        start = text.find("\n", start) + 1 or len(text)
    return start


def _stray_quote(line: int) -> InputError:
    return InputError(f"line {line} has a stray or unclosed quote. Remove it.")
