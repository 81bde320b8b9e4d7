"""A table of text, which Arrow parses."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import Account, Hints
from limitlab.readers.tables import cells
from limitlab.readers.tables.columns import EMPTY_AFTER, Block, Table
from limitlab.readers.tables.dialect import COMMENT, SPACES
from limitlab.readers.tables.layout import Layout

COMMENTS = "comment lines"
_BLOCK_BYTES = 2**19
_SAVETXT_NUMBER = rb"\d\.\d{18}e[+-]\d\d+\s*\Z"


class Delimited(Table):
    """From the layout's first line on, each line is a row, unless the format says otherwise.

    Stan and NumPy's text format have comments. A blank line is no row of a table that has several
    columns, since a row would have separators.
    """

    place = "line"

    def __init__(
        self,
        account: Account,
        hints: Hints,
        data: bytes,
        separator: str,
        layout: Layout,
        *,
        has_comments: bool,
        skips_empty_rows: bool = False,
    ) -> None:
        super().__init__(account, hints)
        self.lay_out(layout)
        self.points_may_group = separator == ";"
        self._separator = separator
        self._skipped = array("q")
        """The numbers of the lines that are not rows."""
        self._is_unfinished = not data.endswith(b"\n")
        """Whether the last row lacks its line end."""
        body = self._without_skipped_lines(data, has_comments, skips_empty_rows)
        self._body = self._tidied(self._without_its_end(body))
        self.most_rows = _count_lines(self._body)
        if self._is_unfinished:
            self._refuse_a_cut_savetxt()

    def _without_skipped_lines(
        self, data: bytes, has_comments: bool, skips_empty_rows: bool
    ) -> memoryview:
        kinds = {}
        if has_comments:
            kinds[COMMENTS] = f"{COMMENT}.*"
        if self.layout.length > 1:
            kinds["blank lines"] = " *"
            if self._separator == SPACES:  # pandas writes a row of NaN as its separators.
                kinds["blank lines"] = rf"(?! {{{self.layout.length - 1}}}\n)[ \t]*"
            if skips_empty_rows:
                kinds["empty rows"] = f'[ \t"{self._separator}]*'
        start = _offset(data, self.layout.first_line)
        if not kinds:
            return memoryview(data)[start:]
        either = "|".join(f"({pattern})" for pattern in kinds.values())
        pattern = re.compile(rf"\n(?!\Z)(?:{either})(?=\n|\Z)".encode())
        kept = bytearray()
        counts = [0] * len(kinds)
        # A match begins at the end of the line above. Line 1, if it is in the table, is a row.
        done = max(start - 1, 0)
        line = self.layout.first_line + (start == 0)
        for found in _matches(pattern, data, done):
            line += data.count(b"\n", done, found.start())
            self._skipped.append(line)
            counts[(found.lastindex or 0) - 1] += 1
            kept += memoryview(data)[done : found.start()]
            line += 1
            done = found.end()
        if not self._skipped:
            return memoryview(data)[start:]
        for reason, count in zip(kinds, counts, strict=True):
            self.account.leave_out(reason, count)
        self._is_unfinished &= done < len(data)
        kept += memoryview(data)[done:]
        return memoryview(kept)[bool(start) :]

    def _without_its_end(self, body: memoryview) -> memoryview:
        """Leave out the empty rows after the table, and a cut line if the user accepts that."""
        filler = b" \t\n" + self._separator.encode() + b'"' * (self.layout.length > 1)
        end = len(body)
        while end and not (piece := bytes(body[max(end - 4096, 0) : end]).rstrip(filler)):
            end = max(end - 4096, 0)
        end = end and max(end - 4096, 0) + len(piece)
        last, line_end, after = bytes(body[end:]).partition(b"\n")
        self._is_unfinished &= not line_end
        self.account.leave_out(EMPTY_AFTER, len(re.findall(rb".+", after)))
        body = body[: end + len(last) if end else 0]
        if self._is_unfinished and self.hints.partial:
            self._is_unfinished = False
            self.account.leave_out("rows cut short", 1)
            return body[: max(bytes(body).rfind(b"\n"), 0)]
        return body

    def _tidied(self, body: memoryview) -> memoryview:
        """Take out the spaces that Arrow would take for a cell, or for the start of one."""
        if self._separator == SPACES:
            return _with_single_spaces(body)
        if re.search(rb' "', body[:_BLOCK_BYTES]):
            return memoryview(re.sub(f'([\n{self._separator}]) +"'.encode(), rb'\1"', bytes(body)))
        return body

    def _refuse_a_cut_savetxt(self) -> None:
        """NumPy's savetxt writes each number in full, and ends its lines."""
        *_, above, last = [b"", *bytes(self._body[-_BLOCK_BYTES:]).split(b"\n")]
        if re.search(_SAVETXT_NUMBER, above[-40:]) and not re.search(_SAVETXT_NUMBER, last[-40:]):
            self.refuse_a_cut_line()

    def refuse_a_cut_line(self) -> None:
        """For a format that always ends its lines."""
        if self._is_unfinished and self.most_rows:
            raise InputError(
                f"line {self._in_the_file(self.most_rows - 1)}, the last, has no end, so the file "
                f"is cut short. {self.hints.if_cut_short()}"
            )

    def rows_above(self, line: int) -> int:
        """How many rows lie above this line, in a table whose cells span no lines."""
        skipped = int(np.searchsorted(self._skipped, line))
        return max(line - self.layout.first_line - skipped, 0)

    def converted_blocks(self, places: Sequence[int], numbers: Sequence[int]) -> Iterator[Block]:
        """From the first block with a cell that Arrow takes for no number, all cells are text."""
        done = 0
        if self.hints.decimal or self.layout.decimal or not self.points_may_group:
            with suppress(pa.ArrowInvalid):
                for block in self._parsed(places, numbers):
                    yield block
                    done += 1
                return
        yield from islice(self.blocks(places), done, None)

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        try:
            yield from self._parsed(places, ())
        except pa.ArrowInvalid:
            self._refuse_broken_rows()
            raise

    def _parsed(self, places: Sequence[int], numbers: Sequence[int]) -> Iterator[Block]:
        if not self.most_rows:
            return
        padding = range(self.layout.width, self.layout.length)
        rows = 0
        with self._reader([*places, *padding], numbers) as reader:
            for batch in reader:
                for column in batch.columns[len(places) :]:
                    if cells.flags(compute.match_substring_regex(column, r"\S")).any():
                        self._refuse_broken_rows()
                rows += len(batch)
                yield Block(len(batch), batch.columns[: len(places)])
        if rows < self.most_rows:  # Some cells span lines, or a stray quote has swallowed rows.
            self._refuse_broken_rows()

    def _reader(self, places: Sequence[int], numbers: Sequence[int]) -> Any:
        types = {str(j): pa.float64() if j in numbers else pa.string() for j in places}
        first_line = re.match(rb".*", self._body)
        return arrow_csv.open_csv(
            pa.BufferReader(pa.py_buffer(self._body)),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=max(_BLOCK_BYTES, 8 * (first_line.end() if first_line else 0)),
                column_names=list(map(str, range(self.layout.length))),
            ),
            arrow_csv.ParseOptions(
                delimiter=self._separator,
                newlines_in_values=self._has_quotes,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False,
                include_columns=list(types),
                column_types=types,
                null_values=[],
                decimal_point=self.hints.decimal or self.layout.decimal or ".",
            ),
        )

    @cached_property
    def _has_quotes(self) -> bool:
        return any((piece == ord('"')).any() for piece in _pieces(self._body))

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's first line among the kept ones, and its cells. Arrow does not give those."""
        lines = io.TextIOWrapper(io.BytesIO(self._body), "utf-8", newline="\n")
        reader = csv.reader(lines, delimiter=self._separator, strict=True)
        start = 0
        try:
            for row in reader:
                yield start, row
                start = reader.line_num
        except csv.Error:
            line = self._in_the_file(start)
            raise InputError(f"line {line} has a stray or unclosed quote. Remove it.") from None

    def _refuse_broken_rows(self) -> None:
        width, length = self.layout.width, self.layout.length
        first, count = None, 0
        for start, row in self._records():
            if row and (len(row) != length or any(map(str.strip, row[width:]))):
                first = first or (start, row)
                count += 1
        if first:
            start, row = first
            remedy = "Complete or remove those lines."
            if self._is_unfinished and start == self.most_rows - 1:
                remedy = f"The file is cut short. {self.hints.if_cut_short()}"
            raise InputError(
                f"line {self._in_the_file(start)} has {len(row)} cells, {inputs.shown(row)}, and "
                f"the table has {width} columns. In all, {count:,} of {self.most_rows:,} lines do "
                f"not fit. {remedy}"
            )

    def number_of(self, row: int) -> int:
        if self._has_quotes:
            row = next(start for i, (start, _) in enumerate(self._records()) if i == row)
        return self._in_the_file(row)

    def _in_the_file(self, kept: int) -> int:
        """The number in the file of the line that has this index among the kept ones."""
        kept_above = np.asarray(self._skipped) - np.arange(len(self._skipped))
        line = self.layout.first_line + kept
        return line + int(np.searchsorted(kept_above, line, side="right"))


def _offset(data: bytes, line: int) -> int:
    start = 0
    for _ in range(line - 1):
        start = data.find(b"\n", start) + 1 or len(data)
    return start


def _matches(pattern: re.Pattern[bytes], data: bytes, start: int) -> Iterator[re.Match[bytes]]:
    """Search only those blocks that have a #, or a line with no digit at its end."""
    while 0 <= start < len(data) - 1:
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        block = np.frombuffer(data, np.uint8, end - start, start)
        lacks_a_digit = (block[1:] == ord("\n")) & (block[:-1] - ord("0") > 9)
        if lacks_a_digit.any() or end == len(data) or data.find(b"#", start, end) >= 0:
            yield from pattern.finditer(data, start, end)
        start = end - 1


def _pieces(body: memoryview) -> Iterator[np.ndarray]:
    """Whole lines, a block at a time, so that the work stays in the processor's cache."""
    start = 0
    while start < len(body):
        line_end = re.compile(rb"\n").search(body, start + _BLOCK_BYTES)
        end = line_end.end() if line_end else len(body)
        yield np.frombuffer(body[start:end], np.uint8)
        start = end


def _count_lines(body: memoryview) -> int:
    ends = (np.count_nonzero(piece == ord("\n")) for piece in _pieces(body))
    return int(sum(ends)) + bool(len(body))


def _with_single_spaces(body: memoryview) -> memoryview:
    """Turn each run of spaces and tabs into one space, and drop those at the ends of a line."""
    if not any(map(_has_spare_spaces, _pieces(body))):
        return body
    tidy = bytearray()
    for piece in _pieces(body):
        text = np.frombuffer(b"\n" + piece.tobytes().replace(b"\t", b" ") + b"\n", np.uint8)
        # Of a run, the last space stays if a cell follows it. Then those that begin a line go.
        is_space = text == ord(" ")
        text = text[:-1][~(is_space[:-1] & (is_space[1:] | (text[1:] == ord("\n"))))]
        tidy += text[1:][(text[1:] != ord(" ")) | (text[:-1] != ord("\n"))].data
    return memoryview(tidy)


def _has_spare_spaces(piece: np.ndarray) -> bool:
    is_blank = piece <= ord(" ")
    at_an_end = ord(" ") in (piece[0], piece[-1])
    return bool(at_an_end or (piece == ord("\t")).any() or (is_blank[1:] & is_blank[:-1]).any())
