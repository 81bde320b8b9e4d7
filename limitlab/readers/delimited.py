"""Draws in a table: CSV, TSV or columns between spaces, and CmdStan's CSV."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitlab.readers import cells
from limitlab.readers.base import Column, DrawFile, within_limit
from limitlab.readers.layout import find_layout, prepared

_Rows = list[list[str]]
CHAIN_NAMES = ("chain", ".chain", "chain__", "walker")
_COMMENT = re.compile(r'\s*"?#(?!N/A|DIV/0|NUM!|VALUE!|REF!|NAME\?|##)')
_EXPONENT = re.compile(r"[eE][+-]\d\d")


class Delimited(DrawFile):
    finds_columns = True

    def __init__(self, path: Path, text: str) -> None:
        super().__init__(path)
        lines, self._unfinished = text.split("\n"), not text.endswith("\n")
        self.comments = {
            n: line.partition("#")[2].strip()
            for n, line in enumerate(lines, 1)
            if "#" in line[:9] and _COMMENT.match(line)
        }
        for n in self.comments:
            lines[n - 1] = ""
        self._layout = layout = find_layout(lines, self.comments)
        self._lines = prepared(lines, layout.separator)
        if layout.width == 1:  # This is how pandas writes NaN in a lone column.
            self._lines = ["NaN" if line == '""' else line for line in self._lines]
        if layout.header is None:
            self._header = ["x"] if layout.width == 1 else [f"x[{j}]" for j in range(layout.width)]
        else:
            self._header = list(map(cells.plain, layout.header[: layout.width]))
        self.names = [name for name in self._header if name and not name.startswith("Unnamed: ")]
        if self.names[:1] == ["0"] == self._header[:1]:
            self.notes.append(f"{path.name}: its first row, 0, was read as pandas's header.")
        if layout.indexed:
            self.notes.append(
                f"{path.name}: {self.names.pop(0)} counts the rows, and was left out."
            )
        if layout.doubt:
            self.warn(layout.doubt)
        if layout.skipped:
            self.notes.append(f"{path.name}: the first {layout.skipped} rows hold no draws.")

    def read(self, names: Sequence[str]) -> list[Column]:
        chain = [name for name in self.names if name.lower() in CHAIN_NAMES and self.finds_columns]
        places = [self._header.index(name) for name in (*names, *chain[:1])]
        within_limit("The selection", (len(self._lines), len(places)))
        lines, table = self._kept(*self._table(places))
        if not lines:
            raise InputError("there are no draws in it. Run the sampler for longer.")
        columns = list(zip(*table, strict=True))
        labels = np.char.strip(np.array(columns[-1])) if chain else np.zeros(len(lines), int)
        found = [self._numbers(name, lines, c) for name, c in zip(names, columns, strict=False)]
        if any(map(_ends_in_its_sum, found)):
            raise InputError(f"line {lines[-1]} looks like a row of totals. Remove it.")
        return [Column(values, labels) for values in found]

    def _table(self, places: Sequence[int]) -> tuple[list[int], _Rows]:
        """The line of each row, and its cells in these places."""
        layout, lines, table = self._layout, [], []
        width, short, last, before = layout.width, None, [""], [""]
        for n, row in cells.rows(
            (line + "\n" for line in self._lines), layout.separator, strict=True
        ):
            if n < layout.first_line:
                continue
            if short or (len(row) > width and any(map(str.strip, row[width:]))):
                n, row = short or (n, row)
                raise InputError(
                    f"line {n} has {len(row)} cells, and the others have {width}. Complete or "
                    "remove that line."
                )
            if row[0][:1].isalpha() or not row[0]:
                if self._repeats_header(row):
                    continue
                if any(cell.strip().lower().rstrip(":") in cells.TOTALS for cell in row[:2]):
                    raise InputError(f"line {n} looks like a row of totals. Remove it.")
            if len(row) < width:
                short = n, row
                continue
            lines.append(n)
            table.append([row[j] for j in places])
            before, last = last, row[:width]
        ends_open = self._unfinished and lines[-1:] == [len(self._lines)]
        if ends_open and not short and self._is_cut(last[-1], before[-1]):
            short, _ = (lines.pop(), last), table.pop()
        if short:
            self.warn(f"line {short[0]}, the last, is cut short, and was left out.")
        return lines, table

    def _repeats_header(self, row: list[str]) -> bool:
        named = [name for name in self._header if name]
        return self._layout.header is not None and named == [c for c in map(cells.plain, row) if c]

    def _is_cut(self, cell: str, above: str) -> bool:
        """For a last cell with no line end after it. savetxt gives each number an exponent."""
        if not cells.NUMBER.fullmatch(cells.spelled(above)):
            return False
        lost = len(above) > 20 and _EXPONENT.search(above) and not _EXPONENT.search(cell)
        return bool(lost or re.fullmatch(r"[+-]?([\d.,]+([eE][+-]?|,))?", cell.strip()))

    def _kept(self, lines: list[int], table: _Rows) -> tuple[list[int], _Rows]:
        return lines, table

    def _numbers(self, name: str, lines: list[int], column: Sequence[str]) -> Array:
        if self._layout.separator != ";" and "_" not in "".join(column):
            with suppress(ValueError):
                if np.isfinite(values := np.array(column, float)).all():
                    return values
        by_line = dict(zip(lines, column, strict=True))
        return np.array(cells.numbers(name, by_line, self._layout.separator))


def _ends_in_its_sum(values: Array) -> bool:
    """Among whole numbers that can be chance, unless the sum is larger than they all are."""
    last, rest = abs(values[-1]), values[:-1]
    with np.errstate(all="ignore"):
        close = np.count_nonzero(rest) > 8 and abs(rest.sum() - values[-1]) < 1e-6 * last
    return bool(close and (last > np.abs(rest).max() or len(np.unique(rest)) > len(rest) / 2))


class Stan(Delimited):
    finds_columns = False

    def _setting(self, pattern: str, default: str) -> str:
        found = (re.match(rf"(?:{pattern})\s*=\s*(\w+)", line) for line in self.comments.values())
        return next((match[1].lower() for match in found if match), default)

    def _is_cut(self, cell: str, above: str) -> bool:
        return True

    def _kept(self, lines: list[int], table: _Rows) -> tuple[list[int], _Rows]:
        method, dropped = self._setting("method", "sample"), 0
        if sum(line.startswith("save_warmup") for line in self.comments.values()) > 1:
            raise InputError("it holds several of Stan's files, joined. Pass each one by itself.")
        saved = self._setting("save_warmup", "0") in ("1", "true")
        if method == "variational":
            self.notes.append(f"{self.path.name}: the first row is a mean, and was left out.")
            return lines[1:], table[1:]
        if saved and self._setting("algorithm|sampler_t", "") != "fixed_param":
            ends = [n for n, line in self.comments.items() if line.startswith("Adaptation term")]
            warm, thin = self._setting("num_warmup|warmup", ""), self._setting("thin", "1")
            if ends:
                dropped = int(np.searchsorted(lines, ends[0]))
            elif re.fullmatch(r"[0-9]{1,12} [1-9][0-9]{0,11}", f"{warm} {thin}"):
                dropped = math.ceil(int(warm) / int(thin))
            else:
                raise InputError(
                    "it saved its warm-up, but not how long that was. Remove those rows."
                )
            if dropped >= len(lines):
                raise InputError("it ends within its warm-up, so it holds no draws. Run it again.")
            self.notes.append(f"{self.path.name}: {dropped:,} rows of warm-up were left out.")
        return lines[dropped:], table[dropped:]


def open_table(path: Path, text: str) -> Delimited:
    from_stan = re.search(r"^\W*(stan_version\w*|save_warmup)\s*=", text[: 2**16], re.MULTILINE)
    return (Stan if from_stan else Delimited)(path, text)
