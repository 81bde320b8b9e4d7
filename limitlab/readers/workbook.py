"""The sheets of a workbook from Excel or LibreOffice, as text with tabs between the cells."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import cells
from limitlab.readers.base import MOST_NUMBERS
from limitlab.readers.textfile import unreadable

MARKS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
"""A zip archive with one of these files is a workbook."""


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


def sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, str]]:
    """The name and the text of the wanted sheet, or else of each that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        if wanted is not None and wanted not in book.sheet_names:
            hint = inputs.suggestion(wanted, book.sheet_names)
            raise InputError(f"it has no sheet {wanted!r}. {hint}")
        for name in book.sheet_names if wanted is None else [wanted]:
            if (sheet := book.get_sheet_by_name(name)).start is not None:
                writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
                writer.writerows(map(_written, row) for row in sheet.iter_rows())
                del sheet
                yield name, text.getvalue()
    except CalamineError as error:
        raise unreadable(path, error) from None


def _written(cell: object) -> str:
    """A sheet keeps whole numbers as floats, also where they are names."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else cells.plain(str(cell))
