"""What the cells of a table say: numbers as people write them, or labels."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from limitcore.inputs import Array
from limitlab.readers.names import plain

TRUE, FALSE = ("true", "yes"), ("false", "no")
WARM_UP = ("warmup", "warm-up", "warm_up", "burnin", "burn-in", "burn_in", "tune", "tuning")
AFTER_WARM_UP = ("sample", "sampling", "draw", "posterior", "kept")
NO_LABEL = {"", "na", "n/a", "nan", "-nan", "null", "#n/a", "<na>"}
MISSING = NO_LABEL | {"none", "missing", "nan(ind)", "-nan(ind)"}
"""Where a number should be. A class or a client may well be called "none"."""
NUMBER = re.compile(r"[+-]?(\d+(\.\d*|,\d+)?|[.,]\d+)(e[+-]?\d+)?", re.ASCII)
INFINITE = re.compile(r"[+-]?inf(inity)?")
EXACT = 2**53
"""From here on, floats no longer tell all whole numbers apart."""
_ERROR = re.compile(r"#[^a-z\d\s][^a-z]*|Err:\d+")
_GROUPED = r"^\s*[+-]?[1-9]\d{0,2}[.,]\d{3}\s*$"


def spelled(cell: str) -> str:
    return cell.strip().lower().replace("−", "-")


def is_number(cell: str) -> bool:
    word = spelled(cell)
    return bool(NUMBER.fullmatch(word) or INFINITE.fullmatch(word)) or word in (*TRUE, *FALSE)


def is_missing(cell: str) -> bool:
    """Whether it marks a missing value, or is a spreadsheet's error in any language."""
    return spelled(cell) in MISSING or bool(_ERROR.fullmatch(cell.strip()))


def is_word(cell: str) -> bool:
    """Whether it could be a name: it has a letter, and is no number, good or mistyped."""
    is_mistyped = re.match(r"\W*\d*[.,]\d", cell)
    return bool(re.search(r"[^\W\d_]", cell)) and not (
        is_mistyped or is_number(cell) or is_missing(cell)
    )


def decimal_mark(cells: Sequence[str]) -> str | None:
    """The one mark that these numbers have, if in some of them it cannot separate thousands."""
    numbers = [cell for cell in cells if is_number(cell) and not re.match(_GROUPED, cell)]
    marks = [mark for mark in ".," if any(mark in number for number in numbers)]
    return marks[0] if len(marks) == 1 else None


def shown(cell: Any) -> str:
    """A typed cell as text. A sheet keeps whole numbers as floats, also where they are names."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, bytes):
        return cell.hex()
    return str(cell).encode(errors="replace").decode()


def typed(column: Sequence[Any]) -> pa.Array:
    """Python's values as a column. If they are not all numbers, it has a part for each kind."""
    kinds = set(map(type, column))
    if kinds <= {float, type(None)} or (kinds <= {int, float} and max(map(abs, column)) < EXACT):
        return pa.array(np.array(column, float))
    are_numbers = [
        type(cell) is float or (type(cell) is int and abs(cell) < EXACT) for cell in column
    ]
    numbers, texts = [], []
    for cell, is_numeric in zip(column, are_numbers, strict=True):
        numbers.append(float(cell) if is_numeric else None)
        texts.append(None if is_numeric or cell is None else shown(cell))
    parts = [pa.array(numbers, pa.float64()), pa.array(texts, pa.string())]
    return pa.StructArray.from_arrays(parts, ["numbers", "texts"])


def as_text(column: pa.Array) -> pa.Array:
    if pa.types.is_struct(column.type):
        return compute.coalesce(column.field("texts"), column.field("numbers").cast(pa.string()))
    return column.cast(pa.string())


def flags(mask: pa.Array) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def has_text(cells: pa.Array) -> bool:
    return is_text(cells) or pa.types.is_struct(cells.type)


class Numbers:
    """Turns one column into numbers, a block at a time. A cell that is no number becomes NaN.

    It remembers the first row of each kind of cell whose meaning depends on the other rows.
    """

    def __init__(
        self, decimal: str | None, *, points_may_group: bool = False, marks_warm_up: bool = False
    ) -> None:
        self._decimal = decimal
        self._suspects = ",." if points_may_group else ","
        self._truths: list[Sequence[str]] = [FALSE, TRUE]
        if marks_warm_up:
            self._truths = [(*FALSE, *AFTER_WARM_UP, "f", "n"), (*TRUE, *WARM_UP, "t", "y")]
        self._marks: dict[str, int] = {}
        self._decimal_marks: set[str] = set()
        self.first_truth: int | None = None

    def __call__(self, cells: pa.Array, first_row: int) -> Array:
        if pa.types.is_struct(cells.type):
            numbers = _floats(cells.field("numbers"))
            return np.where(np.isnan(numbers), self(cells.field("texts"), first_row), numbers)
        if not is_text(cells):
            return _floats(cells)
        words = compute.utf8_lower(compute.utf8_trim_whitespace(cells))
        words = compute.replace_substring(words, "−", "-")
        if self._decimal:
            words = _without_groups(words, self._decimal)
        valid = compute.match_substring_regex(words, f"^({NUMBER.pattern}|{INFINITE.pattern})$")
        numbers = compute.if_else(valid, words, None)
        for mark in ",.":
            self._watch(mark, numbers, first_row)
        values = _floats(compute.replace_substring(numbers, ",", ".")).copy()
        for value, spellings in enumerate(self._truths):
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
        self._numeric = True

    def add(self, cells: pa.Array) -> None:
        self._numeric &= not has_text(cells)
        encoded = as_text(cells).fill_null("").dictionary_encode()
        names = map(plain, encoded.dictionary.to_pylist())
        places = [self._known.setdefault(name, len(self._known)) for name in names]
        self._codes.append(self._small(places)[encoded.indices.to_numpy()])

    def _small(self, places: object) -> np.ndarray:
        return np.array(places, np.min_scalar_type(len(self._known)))

    def labels(self) -> Labels:
        names = sorted(self._known, key=_numerically if self._numeric else str)
        ranks = self._small(np.argsort([self._known[name] for name in names]))
        return Labels(names, np.concatenate([ranks[codes] for codes in self._codes]))


def _numerically(name: str) -> float:
    return float(name) if NUMBER.fullmatch(name) else np.inf
