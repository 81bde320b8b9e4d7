"""A sheet of a workbook from Excel or LibreOffice, which calamine parses."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import MOST_NUMBERS, Account, Hints
from limitlab.readers.tables import cells
from limitlab.readers.tables.columns import EMPTY_AFTER, Block, Table
from limitlab.readers.tables.layout import SAMPLE_LINES, Line, Sample
from limitlab.readers.textfile import unreadable

MARKS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
"""A zip archive with one of these files is a workbook."""
_BLOCK_CELLS = 2**16


def check_extent(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away could fill the memory."""
    for name in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d{1,9})"', sheet.read(4096))
            if corner:
                columns = reduce(lambda total, letter: 26 * total + letter - 64, corner[1], 0)
                if columns * int(corner[2]) > MOST_NUMBERS:
                    raise InputError(
                        f"a sheet reaches to {(corner[1] + corner[2]).decode()} and so is over the "
                        f"limit of {MOST_NUMBERS:,} cells. Copy the table to a new workbook."
                    )


def sheets(path: Path, wanted: str | None) -> dict[str, Any]:
    """The wanted sheet, or else each that is not empty, by name."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            hint = inputs.suggestion(wanted, book.sheet_names)
            raise InputError(f"it has no sheet {wanted!r}. {hint}")
        names = book.sheet_names if wanted is None else [wanted]
        found = {name: book.get_sheet_by_name(name) for name in names}
    except CalamineError as error:
        raise unreadable(path, error) from None
    return {name: sheet for name, sheet in found.items() if sheet.start is not None}


def sample(sheet: Any, hints: Hints, wanted: Sequence[str]) -> Sample:
    """The first rows that are not empty, with each cell as the text that it shows."""
    filled = (row for row in enumerate(sheet.iter_rows(), 1) if not _is_empty(row[1]))
    first = islice(filled, SAMPLE_LINES + (hints.header or 0))
    return Sample([Line(number, list(map(cells.shown, row))) for number, row in first], wanted)


class Sheet(Table):
    """Numbers stay numbers, and only cells of text are parsed.

    calamine gives an error such as #NUM! as "", like an empty cell. But a sheet reaches only as
    far as cells that hold something, so a first or last row of "" holds failed values.
    """

    empty_cell = "no value, or an error,"

    def __init__(
        self, account: Account, hints: Hints, sheet: Any, start: Sample, skips_empty_rows: bool
    ) -> None:
        super().__init__(account, hints)
        self.lay_out(start.layout(hints))
        self._sheet = sheet
        self._skips_empty_rows = skips_empty_rows
        self._first = self.layout.first_line
        top = sheet.start[0] + 1
        if not self.layout.header and top < start.lines[0].number == self._first:
            self._first = top
        self._last_filled = self._last = 0
        last_row: list[Any] = []
        for number, last_row in enumerate(sheet.iter_rows(), 1):
            self._last = number
            if not _is_empty(last_row):
                self._last_filled = number
        if any(last_row) and self._last_filled < self._last:  # It holds nothing but spaces.
            account.leave_out(EMPTY_AFTER, self._last - self._last_filled)
            self._last = self._last_filled
        self.most_rows = max(self._last - self._first + 1, 0)
        if not skips_empty_rows:
            return
        account.leave_out("empty rows", self.most_rows - sum(1 for _ in self._rows()))

    def _rows(self) -> Iterator[tuple[int, list[Any]]]:
        numbered = enumerate(self._sheet.iter_rows(), 1)
        for number, row in islice(numbered, self._first - 1, self._last):
            if not (self._skips_empty_rows and number < self._last_filled and _is_empty(row)):
                yield number, row

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        rows = (row for _, row in self._rows())
        while block := list(islice(rows, max(_BLOCK_CELLS // self.layout.length, 1))):
            yield Block(len(block), [cells.typed([row[j] for row in block]) for j in places])

    def number_of(self, row: int) -> int:
        return next(islice(self._rows(), row, None))[0]


def _is_empty(row: Sequence[Any]) -> bool:
    return all(isinstance(cell, str) and not cell.strip() for cell in row)
