"""The tree of halves in NumPy, where each replica keeps its own place in its own tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import next_node
from limitcore.inputs import Array
from limits.sde.equations.callables import Time

Rows = NDArray[np.intp]


class Piece(NamedTuple):
    """A step of the grid, or a part of one for each of some replicas."""

    rows: Rows
    t: Time
    h: Time
    cells: Array
    """Its noise, as (cells, rows, columns)."""

    def take(self, some: Rows) -> "Piece":
        t, h = (each[some] if isinstance(each, np.ndarray) else each for each in (self.t, self.h))
        return Piece(self.rows[some], t, h, self.cells.take(some, 1))


def root(cell: int) -> np.uint64:
    """Give the word of a step of the finest grid, from its number."""
    return next_node(np.uint64(cell), np.uint64(2))


class Halves:
    """A stack for each replica that halves a step. Its top is the piece to attempt next."""

    def __init__(self, piece: Piece, first_cell: int) -> None:
        """Begin with the piece's cells, the last one at the bottom."""
        count, rows, columns = piece.cells.shape
        self.rows, self.length = piece.rows, float(piece.h)
        self.heights = np.full(rows, count)
        entry = [("t", float), ("depth", int), ("node", np.uint64), ("noise", float, columns)]
        self.stack = np.empty((count + 2, rows), entry)
        for j, cell in enumerate(piece.cells):
            level = self.stack[count - 1 - j]
            level["t"] = piece.t + j * piece.h / count
            level["depth"] = count - 1
            level["node"] = root(first_cell + j)
            level["noise"] = cell

    def pop(self, *, in_step: bool) -> tuple[Rows, Piece, NDArray[np.void]] | None:
        """Take off the next piece of every replica, or `in_step` only those that come first.

        Give their stacks' numbers, the piece and the entries. Where all have one time and one
        length, those are numbers.
        """
        if not (own := np.flatnonzero(self.heights)).size:
            return None
        tops = self.stack[self.heights[own] - 1, own]
        is_first = tops["t"] == tops["t"].min()
        is_first &= tops["depth"] == tops["depth"][is_first].min()
        if in_step:
            own, tops = own[is_first], tops[is_first]
        self.heights[own] -= 1
        t, h = tops["t"][:, None].copy(), self.length * 0.5 ** tops["depth"][:, None]
        if in_step or is_first.all():
            t, h = t.item(0), h.item(0)
        return own, Piece(self.rows[own], t, h, tops["noise"][None].copy()), tops

    def push(self, own: Rows, parents: NDArray[np.void], noises: Array) -> None:
        """Put on the two halves of these entries, whose noises are (2, rows, columns)."""
        if self.heights.max() + 2 > len(self.stack):
            self.stack = np.concatenate([self.stack, self.stack])
        for later in (1, 0):
            half = parents.copy()
            half["depth"] += 1
            half["t"] += later * self.length * 0.5 ** half["depth"]
            half["node"] = next_node(parents["node"], np.uint64(3 + later))
            half["noise"] = noises[later]
            self.stack[self.heights[own], own] = half
            self.heights[own] += 1
