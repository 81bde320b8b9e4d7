"""Notice a spreadsheet's row of sums or means, which is no observation."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import compute

from limitcore.inputs import Array
from limitlab.readers.tables import cells

_SUMS = "(grand |sub)?totals?|sum|summe|gesamt|somme|suma|totale|totaal"
_MEANS = "mean|average|mittelwert|moyenne"
_CAPTION = rf"(?i)^\s*({_SUMS}|{_MEANS}):?\s*$"
_MOST_TRIED = 50
_CLOSE = 1e-3
"""In standard deviations. So a draw passes for the mean less than once in a thousand times."""


def is_caption(cell: str) -> bool:
    return bool(re.match(_CAPTION, cell))


class Captions:
    """The rows that some column calls a total. Such a word may also just name a method."""

    def __init__(self, text_places: Sequence[int]) -> None:
        self._text_places = text_places
        self._rows: dict[int, list[np.ndarray]] = defaultdict(list)
        self._last: dict[int, str] = {}

    def add(self, place: int, column: pa.Array, first_row: int) -> None:
        if cells.has_text(column) and _may_hold_words(column := cells.as_text(column)):
            found = np.flatnonzero(cells.flags(compute.match_substring_regex(column, _CAPTION)))
            if found.size:
                self._rows[place].append(first_row + found)
                self._last[place] = column[found[-1]].as_py()

    def row_of_totals(self, values: Array) -> int | None:
        for place, pieces in self._rows.items():
            rows = np.concatenate(pieces)
            at_the_end = len(rows) <= 3 and rows[0] == len(values) - len(rows)
            stands_out = place not in self._text_places or re.search(
                f"(?i){_SUMS}", self._last[place]
            )
            if (at_the_end and stands_out) or _summarise(rows, values):
                return int(rows[0])
        for column in values.T:
            if _ends_in_its_sum(column):
                return len(values) - 1
        return None


def _may_hold_words(column: pa.Array) -> bool:
    """A quick look, which spares an index or a column of chains the search."""
    data = column.buffers()[2]
    return bool(data) and np.frombuffer(data, np.uint8).max() >= ord("A")


def _summarise(rows: np.ndarray, values: Array) -> bool:
    """Whether most hold the sum or the mean of all other rows, or of those since the last one."""
    if not values.size or 3 * len(rows) > len(values):
        return False
    with np.errstate(all="ignore"):
        others, tried, matches = np.delete(values, rows, axis=0), rows[:_MOST_TRIED], 0
        sums, slack = others.sum(axis=0), _CLOSE * others.std(axis=0)
        for first, row in zip([0, *(tried + 1)], tried, strict=False):
            summaries = [sums, sums / len(others)]
            if row - first > 1:
                summaries += [values[first:row].sum(axis=0), values[first:row].mean(axis=0)]
            close = np.abs(np.array(summaries) - values[row]) < slack
            matches += close[:, slack > 0].all(axis=1).any() and (slack > 0).any()
    return 2 * matches > len(tried)


def _ends_in_its_sum(values: Array) -> bool:
    """Among whole numbers that can be chance, unless the sum is larger than they all are."""
    last, rest = abs(values[-1]), values[:-1]
    with np.errstate(all="ignore"):
        close = abs(rest.sum() - values[-1]) < 1e-6 * last and np.count_nonzero(rest) > 8
    return bool(close and (last > np.abs(rest).max() or len(np.unique(rest)) > len(rest) / 2))
