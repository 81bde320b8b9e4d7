"""The one validator: any source of cells, as checked columns of numbers or of labels."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitlab.readers.base import Account, Hints, counted, within_limit
from limitlab.readers.names import plain
from limitlab.readers.tables import cells, totals
from limitlab.readers.tables.layout import Layout

EMPTY_AFTER = "empty rows after the table"
MOST_KINDS = 20
_ALL = slice(None)


class Block(NamedTuple):
    """Some consecutive rows."""

    rows: int
    columns: list[pa.Array]


class Table(ABC):
    header: list[str]
    """A name for each column, which may be empty."""
    most_rows: int
    text_places: list[int]
    """The columns that do not hold numbers, as far as the first rows tell."""
    place = "row"
    empty_cell = "no value"
    points_may_group = False
    """Whether 1.234 may be a whole number, as in the countries that write semicolons."""

    def __init__(self, account: Account, hints: Hints) -> None:
        self.account = account
        self.hints = hints

    def lay_out(self, layout: Layout) -> None:
        """For a table whose header had to be found."""
        self.layout = layout
        self.header = layout.names
        self.text_places = [j for j in range(layout.width) if j not in layout.numeric]
        above = "rows above the header" if layout.header else "rows of text above the numbers"
        self.account.leave_out(above, layout.titles)
        if layout.header and all(name.isdecimal() or not name for name in self.header):
            self.account.note(f"{self.place} {layout.header.number} was read as the header.")

    @abstractmethod
    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        """One pass over the file, for these columns."""

    def converted_blocks(self, places: Sequence[int], numbers: Sequence[int]) -> Iterator[Block]:
        """The same, but the library may already have made numbers of the columns `numbers`."""
        return self.blocks(places)

    def number_of(self, row: int) -> int:
        """Where a row is in the file, counted from 1."""
        return row + 1

    def parser(self, *, marks_warm_up: bool = False) -> cells.Numbers:
        return cells.Numbers(
            self.hints.decimal, points_may_group=self.points_may_group, marks_warm_up=marks_warm_up
        )

    def read(
        self, numbers: Sequence[int], labels: Sequence[int] = (), *, warmup: int | None = None
    ) -> "Columns":
        """Read some columns as numbers and some as labels, and look over the other text."""
        within_limit("The selection", (self.most_rows, len(numbers) + len(labels)))
        values = np.empty((self.most_rows, len(numbers)))
        parsers = [self.parser(marks_warm_up=place == warmup) for place in numbers]
        collectors = [cells.LabelCollector() for _ in labels]
        captions = sorted({0, *self.text_places, *labels} - {*numbers})
        captioned = totals.Captions(self.text_places)
        kinds: dict[int, set[str]] = {j: set() for j in self.text_places if j in captions}
        places = list(dict.fromkeys([*numbers, *labels, *captions]))
        filled = 0
        for block in self.converted_blocks(places, [j for j in numbers if j not in labels]):
            column = dict(zip(places, block.columns, strict=True))
            for j, (place, parse) in enumerate(zip(numbers, parsers, strict=True)):
                values[filled : filled + block.rows, j] = parse(column[place], filled)
            for place, collector in zip(labels, collectors, strict=True):
                collector.add(column[place])
            for place in captions:
                captioned.add(place, column[place], filled)
            for place, found in kinds.items():
                if len(found) <= MOST_KINDS:
                    found.update(cells.as_text(column[place]).unique()[: MOST_KINDS + 1].tolist())
            filled += block.rows
        pa.default_memory_pool().release_unused()  # NumPy, which works next, cannot use that pool.
        if not filled:
            raise InputError("there are no rows below its header. Check that the file is whole.")
        return Columns(
            table=self,
            places=numbers,
            values=values[:filled],
            labels=[each.labels() for each in collectors],
            parsers=parsers,
            row_of_totals=captioned.row_of_totals(values[:filled]),
            kinds={j: sorted(filter(None, each)) for j, each in kinds.items() if j not in labels},
        )

    def cell(self, row: int, place: int) -> tuple[str, str]:
        """Where a row is, in words, and its text in this column. Only a message needs that."""
        where = f"{self.place} {self.number_of(row)}"
        for block in self.blocks([place]):
            if row < block.rows:
                return where, (cells.as_text(block.columns[0])[row].as_py() or "").strip()
            row -= block.rows
        raise IndexError(row)


@dataclass(frozen=True, eq=False)
class Columns:
    table: Table
    places: Sequence[int]
    values: Array
    """With NaN for each cell that is no number."""
    labels: list[cells.Labels]
    parsers: Sequence[cells.Numbers]
    row_of_totals: int | None
    kinds: dict[int, list[str]]
    """The values of each column of text that was not asked for, or over MOST_KINDS of them."""

    def refuse_totals(self) -> None:
        if self.row_of_totals is not None:
            where, _ = self.table.cell(self.row_of_totals, 0)
            raise InputError(f"{where} looks like a row of totals. Remove it.")

    def may_be_text(self, j: int) -> bool:
        """Whether it has cells that are no numbers, or whole numbers too long for a float."""
        return not (np.abs(self.values[:, j]) < cells.EXACT).all()

    def checked(
        self,
        j: int,
        rows: slice | np.ndarray = _ALL,
        name: str | None = None,
        *,
        may_lack: bool = False,
        is_logarithm: bool = False,
    ) -> Array:
        """These rows of the j-th column of numbers, if each is a finite number beyond doubt."""
        table, values, parser = self.table, self.values[rows, j], self.parsers[j]
        name = name or table.header[self.places[j]]
        good = values < np.inf if is_logarithm else np.isfinite(values)
        if not (may_lack or good.all()):
            numbers = range(len(self.values))[rows] if isinstance(rows, slice) else rows
            where, text = table.cell(int(numbers[good.argmin()]), self.places[j])
            raise InputError(self._not_numbers(name, where, text, good))
        if parser.first_truth is not None and not np.isin(values[good], (0, 1)).all():
            where, text = table.cell(parser.first_truth, self.places[j])
            raise InputError(
                f"{where} holds {text!r} in column {name!r}, among numbers other than 0 and 1. "
                "Write a number there."
            )
        if parser.doubtful_row is not None:
            where, text = table.cell(parser.doubtful_row, self.places[j])
            raise InputError(
                f"{text!r} on {where}, in column {name!r}, may have a decimal mark or a thousands "
                f"separator. Say which mark is the decimal one: {self._either_mark()}."
            )
        return values

    def _not_numbers(self, name: str, where: str, text: str, good: np.ndarray) -> str:
        if totals.is_caption(text):
            return f"{where} looks like a row of totals, with {text!r} in {name!r}. Remove it."
        table = self.table
        count = f"{len(good) - np.count_nonzero(good):,} of {len(good):,} cells"
        if text and plain(text) == name:
            return (
                f"{where} repeats the header, and in column {name!r} {count} are not numbers. If "
                "several files were joined, pass each one by itself."
            )
        after = table.account.left_out.get(EMPTY_AFTER)
        more = f", not counting {counted(after, EMPTY_AFTER)}" if after else ""
        held = table.empty_cell if cells.spelled(text) in cells.MISSING else inputs.shown(text)
        verb = "has" if cells.spelled(text) in cells.MISSING else "holds"
        found = f"{where} {verb} {held} in column {name!r}, where {count} are not finite numbers"
        if re.fullmatch(r"[+-]?\d+([.,'’\s]\d{3})+([.,]\d+)?", text):
            return f"{found}. For thousands separators, give {self._either_mark()}."
        return (
            f"{found}{more}. Write a plain number in each. Remove those {table.place}s only if "
            "they are no draws or are missing by chance, and not because a run failed."
        )

    def _either_mark(self) -> str:
        return " or ".join(self.table.hints.option("decimal", mark) for mark in ".,")
