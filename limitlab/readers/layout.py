"""From the first lines of a text: its separator, its header and its first row."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from limitcore.errors import InputError
from limitlab.readers import cells, names
from limitlab.readers.base import Account, Hints

SEPARATORS = "\t;|, "
ONE_COLUMN = "\x01"
"""A separator that no text holds."""
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _HEADER_WITHIN = 200, 2**20, 50
_LONGEST_LINE = 2**24
COMMENT, NO_COMMENT = r'^\s*"?#', r'^\s*"?#(N/A|DIV/0|NUM!|VALUE!|REF!|NAME\?|##)'
LABEL = r'^\s*"?#\S'
"""A line that starts so may be a row with a label such as #1."""

Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    first_line: int
    """The rows start here, or after empty ones that start here."""
    header: list[str] | None = None
    header_line: int = 0
    numeric: Sequence[int] = ()
    hashed_rows: str | None = None
    """A pattern for the lines that start with # and yet are rows, if they have enough cells."""
    length: int = 0
    """The usual number of cells in a row, with any empty ones that pad it."""
    index_step: int = 0
    """The usual rise of a first column of whole numbers that has no name. 0 if there is none."""


def split(lines: Sequence[str], separator: str) -> Rows:
    """The rows that are not empty, each with its first line."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    ended = (line + "\n" for line in lines)
    reader, line, rows = csv.reader(ended, delimiter=separator, skipinitialspace=True), 1, []
    try:
        for row in reader:
            if any(map(str.strip, row)):
                rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error:  # One huge cell: this is not the separator, or a quote is left open.
        pass
    return rows


def is_comment(line: str) -> bool:
    return bool(re.match(COMMENT, line)) and not re.match(NO_COMMENT, line)


def first_lines(text: str, beyond: int) -> list[str]:
    """Enough to hold some rows, however many comments come first."""
    count = size = 0
    for found in re.finditer(r"^(?!#\s).+", text, re.MULTILINE):
        if (length := found.end() - found.start()) > _LONGEST_LINE:
            raise InputError(
                f"it has a line of {length:,} characters, and the limit is {_LONGEST_LINE:,}. "
                "Write one row for each draw, with only the variables that you compare."
            )
        count, size = count + 1, size + length
        if count >= _SAMPLE_LINES + beyond or (size > _SAMPLE_CHARACTERS and count > 8 + beyond):
            return text[: found.end()].split("\n")
    return text.split("\n")


@dataclass(frozen=True)
class Search:
    lines: Sequence[str]
    hints: Hints
    account: Account
    wanted: Sequence[str] = ()
    """Names that the user asks for."""
    separators: str = SEPARATORS

    def by_names(self) -> Layout:
        """The header is the row with most of the wanted names. For tables that hold much text."""
        best, told = None, self.hints.header
        bare = [re.sub(r"^# ?", "", line) for line in self.lines]
        for lines in (self.lines, bare):
            for separator in self.separators:
                rows = split(lines, separator)
                usual, numeric = _usual_length(rows), len(_shape(rows)[1])
                for i, (line, row) in enumerate(rows if told else rows[:_HEADER_WITHIN]):
                    own = {cells.plain(cell).lower() for cell in row}
                    matches = sum(cells.plain(name).lower() in own for name in self.wanted)
                    # A comma more than in the header is more often a decimal one than a row name.
                    fits = usual - len(row) in ((0,) if separator == "," else (0, 1))
                    score = matches, fits, -line, numeric, separator != " ", len(row)
                    if told in (None, line) and (best is None or score > best[0]):
                        best = score, separator, rows, i
        if best is None:
            raise InputError("the file is empty. It needs a header and a row for each observation.")
        _, separator, rows, i = best
        (line, header), below = rows[i], rows[i + 1 :]
        if _usual_length(below) == len(header) + 1 and _has_row_names(below):
            header = ["", *header]
        width = max(_named(header), _shape(below)[0] if len(header) == _usual_length(below) else 0)
        layout = Layout(
            separator, width, 0, None, 0, _shape(below)[1], COMMENT, _usual_length(below)
        )
        return self._under(layout, line, header, i)

    def by_numbers(self) -> Layout:
        """The rows begin where the columns begin to hold numbers."""
        above = self.hints.header or 1
        for labelled in (False, True):
            hidden = [is_comment(x) and not (labelled and re.match(LABEL, x)) for x in self.lines]
            lines = ["" if hidden[n] or n + 1 < above else x for n, x in enumerate(self.lines)]
            separator = self._separator(lines)
            rows = split(lines, separator)
            width, numeric = _shape(rows)
            first = next((i for i, (_, row) in enumerate(rows) if _is_data(row, numeric)), None)
            if numeric and first is not None:
                hashed = LABEL if 0 not in numeric else None
                layout = Layout(separator, width, 0, None, 0, numeric, hashed, _usual_length(rows))
                return self._with_header(layout, rows, first)
        raise InputError(
            "there are no rows of numbers. It needs one row for each draw, and one column for "
            "each variable. A line that starts with # and a space is a comment."
        )

    def _separator(self, lines: Sequence[str]) -> str:
        spaced, spaced_numeric = _shape(split(lines, " "))
        for separator in self.separators:
            rows = split(lines, separator)
            if _shape(rows)[1] and max(map(len, _later(rows))) > 1:
                if separator != ",":
                    return separator
                if spaced < 2 or len(spaced_numeric) < spaced:
                    return self._comma(rows, lines)
        return ONE_COLUMN if len(self.separators) > 1 else self.separators

    def _comma(self, rows: Rows, lines: Sequence[str]) -> str:
        """Whether commas separate cells or mark decimals."""
        words, (width, numeric) = [",".join(row) for row in _later(rows)], _shape(rows)
        spaced = all(" " in lines[n - 1].strip() for n, _ in rows[len(rows) // 2 :])
        words = [word for word in words if cells.spelled(word) not in cells.MISSING]
        if spaced or not all(cells.NUMBER.fullmatch(cells.spelled(word)) for word in words):
            return ","
        if self.hints.decimal:
            return ONE_COLUMN if self.hints.decimal == "," else ","
        above = [(n, row) for n, row in rows[: len(rows) // 2 + 1] if not _is_data(row, numeric)]
        line, header = (above or rows)[-1 if above else 0]
        decimal = any(re.search(r",0\d|[eE]|^-0,", word) for word in words)
        doubt = f"{words[0]!r} may be two numbers, or one with a decimal comma."
        two, one = (self.hints.option("decimal", mark) for mark in ".,")
        refusal = InputError(f"{doubt} Give {two} if it is two, and {one} if it is one.")
        if above and len(header) > 1:
            if decimal or re.search(r"^\w[^,]*, ", lines[line - 1]):
                raise refusal
            return ","
        if decimal or width < 2 or any("," not in word for word in words):
            return ONE_COLUMN
        indexed = _counts_columns(header) and not header[0].strip()
        if not above and (indexed or self.hints.header or "," in self._comment_above(line)[1]):
            return ","
        if not above or _index_step(rows[len(rows) // 2 :]) == 1:
            raise refusal
        if not any(re.search(r",\d{7}", word) for word in words):
            self.account.doubt(f"{doubt} It was read as one. If it is two, give {two}.")
        return ONE_COLUMN

    def _with_header(self, layout: Layout, rows: Rows, first: int) -> Layout:
        told, (line, row) = self.hints.header, rows[first]
        if told and told > len(self.lines):
            raise InputError(f"it has no line {told}. Give the number of the header's line.")
        if told == 0:
            return self._without_header(layout, rows, first)
        if told:
            first = int(rows[0][0] == told)
        elif not first and self._names_are_numbers(line, row[: layout.width], rows[1:]):
            first = 1
        else:
            first = self._past_mistyped_rows(rows, first, layout.numeric)
        if first == len(rows):
            raise InputError("there are no rows below its header. Check that the file is whole.")
        line, comment = self._comment_above(told + 1 if told else rows[first][0])
        splits = [re.split(r"[,;\t|]", comment), comment.split()] if line else []
        headers = [(line, each) for each in splits if told or not _is_label(each, layout)]
        for line, header in rows[max(first - 1, 0) : first] or headers:
            if first and len(header) == layout.width - 1 and _has_row_names(rows[first:]):
                header = ["", *header]
            fits = _named(header) <= layout.width or len(header) == len(rows[first][1])
            if len(header) >= layout.width and fits:
                if first > 1 and not told and not self._has_wanted(header):
                    self._doubt_a_header(line, header, *rows[first - 2])
                wider = replace(layout, width=max(layout.width, _named(header)))
                return self._under(wider, line, header, max(first - 1, 0))
        if told:
            raise InputError(
                f"line {told} does not name its {layout.width} columns. Give the number of the "
                "line that does, or 0 if none does."
            )
        return self._without_header(layout, rows, first)

    def _doubt_a_header(self, line: int, header: list[str], above: int, title: list[str]) -> None:
        if len(title) == len(header) and all(re.search(r"\d[.,]\d", cell) for cell in header):
            self.account.doubt(
                f"line {line} was read as the header, and line {above} as a title. If that is the "
                f"header, give {self.hints.option('header', above)}."
            )

    def _under(self, layout: Layout, line: int, header: list[str], titles: int) -> Layout:
        self.account.leave_out("rows above the header", titles)
        first_line = line + 1 + "".join(header).count("\n")
        named = list(map(cells.plain, header[: layout.width]))
        return replace(layout, header=named, header_line=line, first_line=first_line)

    def _without_header(self, layout: Layout, rows: Rows, first: int) -> Layout:
        self.account.leave_out("rows of text above the numbers", first)
        step = _index_step(rows[first:]) if layout.width > 1 else 0
        start = rows[first - 1][0] + 1 if first else 1
        return replace(layout, first_line=start, index_step=step)

    def _past_mistyped_rows(self, rows: Rows, first: int, numeric: Sequence[int]) -> int:
        """A first row that is not all numbers is no header. It is refused later, by its line."""
        while first > 1 and not self._has_wanted(rows[first - 1][1]):
            row, above = rows[first - 1][1], rows[first - 2][1]
            if not len(above) == len(row) > max(numeric):
                break
            earlier = (each for _, each in rows[: first - 1] if len(each) == len(row))
            named = any(map(self._has_wanted, earlier))
            own = [row[j] for j in numeric]
            no_names = all(re.match(r"\W*\d*[.,]\d|[\W\d]+$|\s*#[A-Z]", cell) for cell in own)
            if not (named or no_names or any(map(cells.is_number, own))):
                break
            if not all(above[j].strip() for j in numeric):
                break
            first -= 1
        return first

    def _has_wanted(self, row: list[str]) -> bool:
        bases = {names.parts(cell.casefold())[0] for cell in row}
        return any(names.parts(name.casefold())[0] in bases for name in self.wanted)

    def _names_are_numbers(self, line: int, row: list[str], below: Rows) -> bool:
        """pandas calls columns with no names 0, 1, …, and people call them by their sizes."""
        counts, own = _counts_columns(row), [cell.strip() for cell in row]
        if not below:
            return False
        if counts and (not own[0] or _has_fractions(below)):
            self.account.note(f"line {line} was read as the header that pandas writes.")
            return True
        rising = all(map(str.isdecimal, own)) and all(float(a) < float(b) for a, b in pairwise(own))
        fractions = all(re.search("[.,]", c) for _, each in below[:3] for c in each[: len(row)])
        if not (counts or (len(own) > 1 and rising and fractions)):
            return False
        if self._comment_above(line)[1] and len(own) < 3 and not fractions:
            return False
        if self._has_wanted(row):
            return True
        if len(own) > 1 and not fractions and _index_step([(line, row), *below]) == 1:
            return False
        yes, no = (self.hints.option("header", n) for n in (line, 0))
        if counts and len(own) > 2 and not self._has_wanted(["x"]):
            self.account.doubt(f"line {line} was read as a header. If it is a draw, give {no}.")
            return True
        usual = len(own) == 1 and any(each[0].strip() == "0" for _, each in below)
        tell = self.account.note if usual else self.account.doubt
        tell(f"line {line} was read as a draw. If it names the columns, give {yes}.")
        return False

    def _comment_above(self, line: int) -> tuple[int, str]:
        """Its line and its text. NumPy's savetxt writes the header as a comment."""
        for n in range(line - 1, max(line - 3, 0), -1):
            if is_comment(self.lines[n - 1]):
                return n, self.lines[n - 1].partition("#")[2].strip()
        return 0, ""


def _is_data(row: list[str], numeric: Sequence[int]) -> bool:
    return len(row) > max(numeric, default=0) and all(
        cells.is_number(row[j]) or cells.spelled(row[j]) in cells.MISSING for j in numeric
    )


def _is_label(comment: list[str], layout: Layout) -> bool:
    """Whether what looks like a comment is a row with a label such as #1."""
    return bool(layout.hashed_rows) and _is_data(comment, layout.numeric)


def _later(rows: Rows) -> list[list[str]]:
    """Rows that are surely data, and not the last, which may be cut short."""
    return [row for _, row in rows[len(rows) // 2 : -1 if len(rows) > 8 else None]]


def _usual_length(rows: Rows) -> int:
    return Counter(map(len, _later(rows))).most_common(1)[0][0] if rows else 0


def _shape(rows: Rows) -> tuple[int, list[int]]:
    """How many columns hold anything, and which hold numbers."""
    usual = _usual_length(rows)
    columns = list(zip(*(row for row in _later(rows) if len(row) == usual), strict=True))
    width = max((j + 1 for j, each in enumerate(columns) if any(map(str.strip, each))), default=0)
    given = (
        [cell for cell in each if cells.spelled(cell) not in cells.MISSING] for each in columns
    )
    return width, [
        j for j, c in enumerate(given) if c and 2 * sum(map(cells.is_number, c)) >= len(c)
    ]


def _named(header: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    return max((j + 1 for j, cell in enumerate(header) if cell.strip()), default=0)


def _index_step(rows: Rows) -> int:
    """It may start again, as in CODA's chains."""
    firsts = [cells.spelled(row[0]).replace(",", ".") for _, row in rows[:-1]]
    if len(firsts) < 4 or not all(map(cells.NUMBER.fullmatch, firsts)):
        return 0
    steps = [b - a for a, b in pairwise(map(float, firsts))]
    step, count = Counter(steps).most_common(1)[0]
    regular = 3 * count > 2 * len(steps) and all(each == step or each < 0 for each in steps)
    return int(step) if regular and step > 0 and step.is_integer() else 0


def _counts_columns(row: list[str]) -> bool:
    indexed = len(row) > 1 and not row[0].strip()
    return [cell.strip() for cell in row[indexed:]] == list(map(str, range(len(row) - indexed)))


def _has_fractions(rows: Rows) -> bool:
    return any(re.search("[.,]", cell) for _, row in rows for cell in row)


def _has_row_names(rows: Rows) -> bool:
    """R's write.table gives them no header."""
    firsts = [row[0] for _, row in rows]
    return len(set(firsts)) == len(firsts) and not any(
        re.search(r"^\W*\d*[.,]\d", n) for n in firsts
    )
