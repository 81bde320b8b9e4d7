"""A table of text, which Arrow parses."""

import csv
import io
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import cached_property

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
_BLOCK_BYTES = 2**20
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
        body = memoryview(data)[_offset(data, layout.first_line) :]
        body = self._without_skipped_lines(body, has_comments, skips_empty_rows)
        self._body = self._tidied(self._without_its_end(body))
        self.most_rows = _count_lines(self._body)
        self._refuse_a_cut_savetxt()

    def _without_skipped_lines(
        self, body: memoryview, has_comments: bool, skips_empty_rows: bool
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
        if not kinds:
            return body
        # A pattern that starts with a plain character, here the line end above, is found quickly.
        either = "|".join(f"({pattern})" for pattern in kinds.values())
        pattern = re.compile(rf"\n(?![-\d])(?:{either})(?=\n|\Z)".encode())
        text = b"\n" + body
        kept = bytearray()
        counts = [0] * len(kinds)
        line, done = self.layout.first_line, 0
        for found in pattern.finditer(text):
            if found.start() + 1 == len(text):
                break
            line += text.count(b"\n", done, found.start())
            self._skipped.append(line)
            counts[(found.lastindex or 0) - 1] += 1
            kept += memoryview(text)[done : found.start()]
            line += 1
            done = found.end()
        if not done:
            return body
        for reason, count in zip(kinds, counts, strict=True):
            self.account.leave_out(reason, count)
        self._is_unfinished &= done < len(text)
        kept += memoryview(text)[done:]
        return memoryview(kept)[1:]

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

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        if not self.most_rows:
            return
        padding = range(self.layout.width, self.layout.length)
        rows = 0
        try:
            with self._reader([*places, *padding]) as reader:
                for batch in reader:
                    for column in batch.columns[len(places) :]:
                        if cells.flags(compute.match_substring_regex(column, r"\S")).any():
                            self._refuse_broken_rows()
                    rows += len(batch)
                    yield Block(len(batch), batch.columns[: len(places)])
        except pa.ArrowInvalid:
            self._refuse_broken_rows()
            raise
        if rows < self.most_rows:  # Some cells span lines, or a stray quote has swallowed rows.
            self._refuse_broken_rows()

    def _reader(self, places: Sequence[int]) -> arrow_csv.CSVStreamingReader:
        wanted = list(map(str, places))
        first_line = re.match(rb".*", self._body)
        return arrow_csv.open_csv(
            pa.BufferReader(self._buffer),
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
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
            ),
        )

    @cached_property
    def _buffer(self) -> pa.Buffer:
        return pa.py_buffer(self._body)

    @cached_property
    def _has_quotes(self) -> bool:
        return any(b'"' in piece for piece in _pieces(self._body))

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


def _pieces(body: memoryview) -> Iterator[bytes]:
    """Whole lines, a block at a time, so that no second copy of the file is made."""
    start = 0
    while start < len(body):
        line_end = re.compile(rb"\n").search(body, start + _BLOCK_BYTES)
        end = line_end.end() if line_end else len(body)
        yield bytes(body[start:end])
        start = end


def _count_lines(body: memoryview) -> int:
    ends = (np.count_nonzero(np.frombuffer(piece, np.uint8) == 10) for piece in _pieces(body))
    return int(sum(ends)) + bool(len(body))


def _with_single_spaces(body: memoryview) -> memoryview:
    """Turn each run of spaces and tabs into one space, and drop those at the ends of a line."""
    tidy = bytearray()
    for piece in _pieces(body):
        text = np.frombuffer(b"\n" + piece.replace(b"\t", b" ") + b"\n", np.uint8)
        # Of a run, the last space stays if a cell follows it. Then those that begin a line go.
        is_space = text == ord(" ")
        drop = is_space[:-1] & (is_space[1:] | (text[1:] == ord("\n")))
        text = text[:-1][~drop] if drop.any() else text[:-1]
        drop = (text[1:] == ord(" ")) & (text[:-1] == ord("\n"))
        tidy += (text[1:][~drop] if drop.any() else text[1:]).data
    return memoryview(tidy)
