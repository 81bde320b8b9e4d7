"""Find the header and the first row of a table, from the cells of its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import NamedTuple

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import names
from limitlab.readers.base import Hints
from limitlab.readers.tables import cells

SAMPLE_LINES = 200
"""The layout is decided on this many lines, not counting comments and blank ones."""


class Line(NamedTuple):
    """One line that is not empty. A comment comes once for each way to split it."""

    number: int
    cells: list[str]
    is_comment: bool = False
    is_quoted: bool = False
    """Whether its first cell stands in quotes."""


@dataclass(frozen=True)
class Layout:
    first_line: int
    """From here on, each line is a row."""
    width: int
    length: int
    """The number of cells in a row, with any empty ones that pad it."""
    numeric: Sequence[int]
    """The columns that hold numbers."""
    header: Line | None = None
    titles: int = 0
    """How many lines above the table were left out."""
    decimal: str | None = None
    """The decimal mark, if the first rows show it beyond doubt."""

    @property
    def names(self) -> list[str]:
        if self.header:
            return [names.plain(cell) for cell in self.header.cells[: self.width]]
        if self.width == 1:
            return ["x"]
        return [f"x[{j}]" for j in range(self.width)]


@dataclass(frozen=True)
class Sample:
    """The first lines of a table, split into cells."""

    lines: Sequence[Line]
    wanted: Sequence[str] = ()
    """The names that the user asks for. A line that has them is the header."""

    @cached_property
    def length(self) -> int:
        """The usual number of cells in a row."""
        lengths = [len(line.cells) for line in self.lines if not line.is_comment]
        counts = Counter(lengths[len(lengths) // 2 :] if len(lengths) > 20 else lengths)
        return max(counts, key=lambda length: (counts[length], length), default=0)

    @cached_property
    def rows(self) -> list[Line]:
        """The lines of that length, among which may be the header."""
        return [x for x in self.lines if not x.is_comment and len(x.cells) == self.length]

    @cached_property
    def columns(self) -> list[tuple[str, ...]]:
        return list(zip(*(row.cells for row in self.rows), strict=True))

    @cached_property
    def numeric(self) -> list[int]:
        """The columns in which numbers are at least as many as words."""
        found = []
        for j, column in enumerate(self.columns):
            numbers = sum(map(cells.is_number, column))
            if 2 * numbers > len(column) or (
                numbers and numbers >= sum(map(cells.is_word, column))
            ):
                found.append(j)
        return found

    @cached_property
    def first_numbers(self) -> Line | None:
        """The first row that has a number, and no word, where numbers belong."""
        return next((row for row in self.rows if self._has_only_numbers(row)), None)

    @cached_property
    def headers(self) -> list[Line]:
        """The lines that could name the columns, in their order."""
        first = self.first_numbers or next(iter(self.rows), None)
        found, previous = [], 0
        for line in self.lines:
            is_above = first is None or line.number <= first.number
            follows_a_gap = line.number > previous + 1 and not self._has_a_number(line)
            previous = line.number
            header = self._fitted(line) if is_above or follows_a_gap else None
            # After a gap only the wanted names count, since lines such as "Seed,42" may precede it.
            if header and (self.matches(header) or (is_above and self._names_columns(header))):
                found.append(header)
        return found

    def matches(self, line: Line) -> int:
        """How many of the wanted names the line has. A label beside numbers is no name."""
        own = {names.parts(cell.casefold())[0] for cell in line.cells}
        if self._has_only_numbers(line):
            own = {cell.strip() for cell in self._where_numbers_belong(line)}
        return sum(names.parts(name.casefold())[0] in own for name in self.wanted)

    def layout(self, hints: Hints) -> Layout:
        if not self.rows:
            raise InputError("the table is empty. It needs a row for each draw or observation.")
        header = self._header(hints) if hints.header is None else self._told(hints.header)
        first_line = self._first_line(header)
        if header:
            width = max(_filled_length(header.cells), max(self.numeric, default=-1) + 1)
        else:
            width = max(_filled_length(row.cells) for row in self.rows if row.number >= first_line)
        top = header.number if header else first_line
        titles = len({x.number for x in self.lines if x.number < top and not x.is_comment})
        numeric = [j for j in self.numeric if j < width]
        numbers = [row.cells[j] for row in self.rows[-20:] for j in numeric[:20]]
        decimal = cells.decimal_mark(numbers)
        return Layout(first_line, width, self.length, numeric, header, titles, decimal)

    def _first_line(self, header: Line | None) -> int:
        """Without a header, failed draws above the first numbers are rows too."""
        if header and header.is_comment:  # Blank lines may follow, as NumPy's format has them.
            return next(
                (x.number for x in self.lines if x.number > header.number), header.number + 1
            )
        if header:
            return header.number + 1 + "".join(header.cells).count("\n")
        first = self.first_numbers or self.rows[0]
        above = [x for x in self.lines if x.number < first.number and not x.is_comment]
        failed = list(takewhile(self._has_failed, reversed(above)))
        return (failed[-1] if failed else first).number

    def _told(self, number: int) -> Line | None:
        if number == 0:
            return None
        for line in self.lines:
            if line.number == number and (header := self._fitted(line)):
                return header
        raise InputError(
            f"line {number} does not name its {self.length} columns. Give the number of the line "
            "that does, or 0 if none does."
        )

    def _header(self, hints: Hints) -> Line | None:
        if any(map(self.matches, self.headers)):
            return max(self.headers, key=lambda line: (self.matches(line), not line.is_comment))
        plain = [line for line in self.headers if not line.is_comment]
        if plain and not self._is_a_lone_title(plain):
            self._refuse_two_headers(plain[-1], hints)
            return plain[-1]
        first = self.first_numbers or self.rows[0]
        above = [x for x in self.lines if x.number < first.number]
        self._refuse_a_misfit(above, hints)
        comments = [x.number for x in above if x.is_comment]
        for line in self.headers:
            if line.number in comments[-1:]:
                return line  # NumPy's savetxt writes the header as the last comment.
        return first if self._names_are_numbers(first, hints) else None

    def _fitted(self, line: Line) -> Line | None:
        """The line with one cell for each column, if it has as many."""
        if not self.rows:
            return None
        filled = self._filled_length
        if line.is_comment and "".join(line.cells[:1]).strip() == "#" and not self._has_row_names:
            return None  # A # names a column only where that is an index.
        # Where the last column is empty, only the quotes tell row names from a spare separator.
        width = self.length if self.rows[-1].is_quoted else filled
        if len(line.cells) == width - 1 and self._has_row_names and not line.is_comment:
            line = line._replace(cells=["", *line.cells])
        if len(line.cells) < filled or _filled_length(line.cells) > self.length:
            return None
        return line._replace(cells=line.cells + [""] * (self.length - len(line.cells)))

    @cached_property
    def _filled_length(self) -> int:
        return max((_filled_length(row.cells) for row in self.rows[-5:]), default=0)

    @cached_property
    def _has_row_names(self) -> bool:
        """R's write.table gives them no header. They are distinct, and quoted, words or counts."""
        firsts = [cell.strip() for cell in self.columns[0]]
        if len(set(firsts)) < len(firsts):
            return False
        if all(row.is_quoted for row in self.rows) or all(map(cells.is_word, firsts)):
            return True
        return _are_rising_counts(firsts)

    def _where_numbers_belong(self, line: Line) -> list[str]:
        places = self.numeric or range(self.length)
        return [line.cells[j] for j in places if j < len(line.cells)]

    def _has_a_number(self, line: Line) -> bool:
        return any(map(cells.is_number, self._where_numbers_belong(line)))

    def _has_only_numbers(self, line: Line) -> bool:
        own = self._where_numbers_belong(line)
        return self._has_a_number(line) and not any(map(cells.is_word, own))

    def _has_failed(self, line: Line) -> bool:
        """Whether it is a row that may be faulty: it has no names, or one word again and again."""
        own = self._where_numbers_belong(line)
        if len(line.cells) != self.length:
            return all(cells.is_missing(cell) or cells.is_number(cell) for cell in line.cells)
        return not any(map(cells.is_word, own)) or len(set(own)) == 1 < len(own)

    def _names_columns(self, line: Line) -> bool:
        """Whether it has no number, and a name over most columns. An index may have none."""
        own = self._where_numbers_belong(line)
        if self._has_a_number(line) or self._has_failed(line):
            return False
        named = [bool(cell.strip()) for cell in own]
        return all(named[1:]) or 2 * sum(named) > len(named)

    def _is_a_lone_title(self, plain: Sequence[Line]) -> bool:
        """Whether the one line of text above a column is a phrase, with one blank line below."""
        below = next((row.number for row in self.rows if row.number > plain[-1].number), 0)
        is_apart = below == plain[-1].number + 2
        return self.length == len(plain) == 1 and is_apart and _is_a_phrase(plain[0])

    def _refuse_two_headers(self, lower: Line, hints: Hints) -> None:
        """A title is a phrase, or stands apart. Otherwise the lower lines may be failed draws."""
        numbers = {line.number for line in self.lines}
        top = lower.number
        while top - 1 in numbers:
            top -= 1
        for upper in self.headers:
            is_next_to_it = not upper.is_comment or upper.number == lower.number - 1
            if top <= upper.number < lower.number and is_next_to_it and not _is_a_phrase(upper):
                raise InputError(
                    f"line {upper.number} or line {lower.number} may name the columns. Give "
                    f"{hints.option('header', upper.number)} if the lines below it are rows, and "
                    f"{hints.option('header', lower.number)} only if all above that is a title."
                )

    def _refuse_a_misfit(self, above: Sequence[Line], hints: Hints) -> None:
        """A line above the numbers that was meant as the header is never dropped as a title."""
        for line in reversed([x for x in above if not x.is_comment]):
            if not self._fitted(line):
                wanted = [name for name in self.wanted if not names.are_places([name])]
                if len(line.cells) > 1 and Sample(self.lines, wanted).matches(line):
                    raise InputError(
                        f"line {line.number} names {len(line.cells)} columns, and the rows have "
                        f"{self.length} cells. Give each column one name, and quote a cell that "
                        "holds the separator."
                    )
            elif self._has_a_number(line) and not self._has_failed(line):
                raise _header_or_row(line, hints)

    def _names_are_numbers(self, first: Line, hints: Hints) -> bool:
        """pandas calls columns with no names 0, 1, …, and people call them by their sizes."""
        below = [self._where_numbers_belong(row) for row in self.rows if row.number > first.number]
        given = [cell.strip() for cell in first.cells]
        has_index = len(given) > 1 and not given[0]
        counts = given[has_index:] == [str(j) for j in range(len(given) - has_index)]
        own = [cell for cell in self._where_numbers_belong(first) if cell.strip()]
        fractions = [[bool(re.search("[.,]", cell)) for cell in row] for row in below]
        is_usual = given in ([cell.strip() for cell in row] for row in below)
        if not below:
            return False
        if counts and (has_index or any(map(any, fractions))):
            is_indexed_row = len(given) > 1 and _are_rising_counts(self.columns[0])
            return not (is_indexed_row or is_usual)
        if counts:
            doubtful = not is_usual and not (len(given) > 1 and _are_rising_counts(self.columns[0]))
        else:
            doubtful = len(own) > 1 and _are_rising_counts(own) and all(map(all, fractions[:3]))
        if doubtful:
            raise _header_or_row(first, hints)
        return False


def _is_a_phrase(line: Line) -> bool:
    return any(re.search(r"\S\s+\S|[:=]", cell) for cell in line.cells)


def _header_or_row(line: Line, hints: Hints) -> InputError:
    return InputError(
        f"line {line.number}, {inputs.shown(line.cells)}, may name the columns or be a row. Give "
        f"{hints.option('header', line.number)} if it names them, and {hints.option('header', 0)} "
        "if it is a row."
    )


def _filled_length(row: Sequence[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((j + 1 for j, cell in enumerate(row) if cell.strip()), default=0)


def _are_rising_counts(row: Sequence[str]) -> bool:
    if not all(re.fullmatch(r"\s*[0-9]{1,18}\s*", cell) for cell in row):
        return False
    return all(int(a) < int(b) for a, b in pairwise(row))
