"""What the cells of a table say: numbers as people write them, or labels."""

import re
import unicodedata
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from limitcore.inputs import Array

TRUE, FALSE = ("true", "yes"), ("false", "no")
NO_LABEL = {"", "na", "n/a", "nan", "-nan", "null", "#n/a", "<na>"}
MISSING = NO_LABEL | {"none", "missing"}
"""Where a number should be. A class or a client may well be called "none"."""
NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
INFINITE = re.compile(r"[+-]?inf(inity)?")
_GROUPED = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def plain(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).split())


def spelled(cell: str) -> str:
    return cell.strip().lower().replace("−", "-")


def is_number(cell: str) -> bool:
    word = spelled(cell)
    return bool(NUMBER.fullmatch(word) or INFINITE.fullmatch(word)) or word in (*TRUE, *FALSE)


def flags(mask: pa.Array) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


class Numbers:
    """Turns one column into numbers, a block at a time. A cell that is no number becomes NaN.

    It remembers the first row of each kind of cell whose meaning depends on the other rows.
    """

    def __init__(self, decimal: str | None, *, points_may_group: bool = False) -> None:
        self._decimal, self._suspects = decimal, ",." if points_may_group else ","
        self._marks: dict[str, int] = {}
        self._decimal_marks: set[str] = set()
        self.first_truth: int | None = None

    def __call__(self, cells: pa.Array, first_row: int) -> Array:
        if not is_text(cells):
            return _floats(cells)
        mark = self._decimal or ("," if "," in self._marks else ".")
        with suppress(pa.ArrowInvalid):
            if mark == "." or not flags(compute.match_substring(cells, ".")).any():
                values = _floats(
                    cells if mark == "." else compute.replace_substring(cells, ",", ".")
                )
                self._watch(mark, cells, first_row)
                return values
        words = compute.utf8_lower(compute.utf8_trim_whitespace(cells))
        words = compute.replace_substring(words, "−", "-")
        if self._decimal:
            words = _without_groups(words, self._decimal)
        valid = compute.match_substring_regex(words, f"^({NUMBER.pattern}|{INFINITE.pattern})$")
        numbers = compute.if_else(valid, words, None)
        for mark in ",.":
            self._watch(mark, numbers, first_row)
        values = _floats(compute.replace_substring(numbers, ",", ".")).copy()
        for value, spellings in enumerate((FALSE, TRUE)):
            values[found := flags(compute.is_in(words, pa.array(spellings)))] = value
            if found.any() and self.first_truth is None:
                self.first_truth = first_row + int(found.argmax())
        return values

    def _watch(self, mark: str, numbers: pa.Array, first_row: int) -> None:
        if self._decimal or mark in self._decimal_marks:
            return
        if (marked := flags(compute.match_substring(numbers, mark))).any():
            self._marks.setdefault(mark, first_row + int(marked.argmax()))
            grouped = flags(compute.match_substring_regex(numbers, _GROUPED))
            if mark not in self._suspects or (marked & ~grouped).any():
                self._decimal_marks.add(mark)

    @property
    def doubtful_row(self) -> int | None:
        """A row whose mark may separate thousands."""
        doubtful = self._marks.keys() - self._decimal_marks or len(self._marks) > 1
        return self._marks[min(self._marks)] if doubtful else None


def _floats(cells: pa.Array) -> Array:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _without_groups(words: pa.Array, decimal: str) -> pa.Array:
    """Well placed thousands separators go. A cell that still has the other mark is no number."""
    other = "," if decimal == "." else "."
    between = f"[{other} '’\u00a0\u202f]"
    grouped = rf"^[+-]?[1-9]\d{{0,2}}({between}\d{{3}})+([{decimal}]\d*)?$"
    bare = compute.replace_substring_regex(words, between, "")
    words = compute.if_else(compute.match_substring_regex(words, grouped), bare, words)
    return compute.if_else(compute.match_substring(words, other), None, words)


class Labels(NamedTuple):
    names: list[str]
    """In order: as numbers if the file keeps them as numbers, and otherwise as text."""
    codes: np.ndarray
    """Each row's place among the names."""


class LabelCollector:
    def __init__(self) -> None:
        self._known: dict[str, int] = {}
        self._codes: list[np.ndarray] = []
        self._numeric = False

    def add(self, cells: pa.Array) -> None:
        self._numeric = pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
        encoded = cells.cast(pa.string()).fill_null("").dictionary_encode()
        names = map(plain, encoded.dictionary.to_pylist())
        places = [self._known.setdefault(name, len(self._known)) for name in names]
        self._codes.append(self._small(places)[encoded.indices.to_numpy()])

    def _small(self, places: object) -> np.ndarray:
        return np.array(places, np.min_scalar_type(len(self._known)))

    def labels(self) -> Labels:
        names = sorted(self._known, key=lambda n: float(n or "inf") if self._numeric else n)
        ranks = self._small(np.argsort([self._known[name] for name in names]))
        return Labels(names, np.concatenate([ranks[codes] for codes in self._codes]))
