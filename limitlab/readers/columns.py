"""The one table reader: any source of cells, as columns of numbers or of labels."""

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
from limitlab.readers import cells, totals
from limitlab.readers.base import LOG_WEIGHT, Account, Hints, counted, within_limit

EMPTY_AFTER = "empty rows after the table"
_ALL = slice(None)


class Block(NamedTuple):
    """Some consecutive rows."""

    lines: np.ndarray
    """Where each row is in the file, counted from 1."""
    columns: list[pa.Array]


class Table(ABC):
    header: list[str]
    """A name for each column, which may be empty."""
    most_rows: int
    text_places: list[int]
    """The columns that do not hold numbers, as far as the first rows tell."""
    place = "row"
    points_may_group = False
    """Whether 1.234 may be a whole number, as in the countries that write semicolons."""

    def __init__(self, account: Account, hints: Hints) -> None:
        self.account, self.hints = account, hints

    @abstractmethod
    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        """One pass over the file, for these columns."""

    def read(self, numbers: Sequence[int], labels: Sequence[int] = ()) -> "Columns":
        within_limit("The selection", (self.most_rows, len(numbers) + len(labels)))
        values, filled = np.empty((self.most_rows, len(numbers))), 0
        options = {"points_may_group": self.points_may_group}
        parsers = [cells.Numbers(self.hints.decimal, **options) for _ in numbers]
        collectors = [cells.LabelCollector() for _ in labels]
        captions = {*range(min(2, len(self.header))), *labels} - {*numbers}
        captioned = totals.Captions(self.text_places)
        places = list(dict.fromkeys([*numbers, *labels, *captions]))
        for block in self.blocks(places):
            column = dict(zip(places, block.columns, strict=True))
            for j, (place, parse) in enumerate(zip(numbers, parsers, strict=True)):
                values[filled : filled + len(block.lines), j] = parse(column[place], filled)
            for place, collector in zip(labels, collectors, strict=True):
                collector.add(column[place])
            for place in captions:
                captioned.add(place, column[place], filled)
            filled += len(block.lines)
        pa.default_memory_pool().release_unused()  # NumPy, which works next, cannot use that pool.
        if not filled:
            raise InputError("there are no rows below its header. Check that the file is whole.")
        values, found = values[:filled], [each.labels() for each in collectors]
        return Columns(self, numbers, values, found, parsers, captioned.row_of_totals(values))

    def cell(self, row: int, place: int) -> tuple[str, str]:
        """Where a row is, in words, and its text in this column. Only a message needs that."""
        for block in self.blocks([place]):
            if row < len(block.lines):
                text = block.columns[0][row].as_py()
                return f"{self.place} {block.lines[row]}", "" if text is None else str(text).strip()
            row -= len(block.lines)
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

    def refuse_totals(self) -> None:
        if self.row_of_totals is not None:
            where, _ = self.table.cell(self.row_of_totals, 0)
            raise InputError(f"{where} looks like a row of totals. Remove it.")

    def may_be_text(self, j: int) -> bool:
        return bool(np.isnan(self.values[:, j]).any())

    def checked(
        self,
        j: int,
        rows: slice | np.ndarray = _ALL,
        name: str | None = None,
        *,
        may_lack: bool = False,
    ) -> Array:
        """These rows of the j-th column of numbers, if each is a finite number beyond doubt."""
        table, values, parser = self.table, self.values[rows, j], self.parsers[j]
        name = name or table.header[self.places[j]]
        good = values < np.inf if name == LOG_WEIGHT else np.isfinite(values)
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
        count = f"{len(good) - np.count_nonzero(good):,} of {len(good):,} cells"
        if cells.spelled(text) not in cells.MISSING:
            grouped = re.fullmatch(r"[+-]?\d+([.,'’\s]\d{3})+([.,]\d+)?", text)
            remedy = f" For thousands separators, give {self._either_mark()}." if grouped else ""
            return (
                f"{where} holds {inputs.shown(text)} in column {name!r}, where {count} are not "
                f"finite numbers. Write a plain number there, with no unit, or remove the "
                f"{self.table.place}.{remedy}"
            )
        after = self.table.account.left_out.get(EMPTY_AFTER)
        more = f", not counting {counted(after, EMPTY_AFTER)}" if after else ""
        return (
            f"{where} has no value in column {name!r}, where {count} are missing or not finite"
            f"{more}. Fill them in. Remove those rows only if they are missing by chance, and not "
            "because a run diverged."
        )

    def _either_mark(self) -> str:
        return " or ".join(self.table.hints.option("decimal", mark) for mark in ".,")
