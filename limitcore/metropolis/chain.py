"""The Metropolis–Hastings step, for a group of replicas.

It lies below the algorithms because a Hilbert target needs it to draw from itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Protocol

import numpy as np

from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Streams
from limitcore.inputs import Array


class Move(Enum):
    """A proposal y = m(x) + s ξ with ξ ~ N(0, I), by its mean."""

    WALK = "x"
    LANGEVIN = "x − ½ s² ∇E(x)"
    CRANK_NICOLSON = "√(1 − s²) x"


@dataclass(frozen=True, eq=False)
class Code:
    """An energy as `chain_kernel` takes it."""

    key: str
    definitions: Callable[[], str]
    table: Array = field(default_factory=lambda: np.zeros((0, 0)))
    sine: tuple[Any, ...] = (np.zeros((0, 4), np.int64), np.zeros((0, 8)), np.zeros((0, 2)))
    rows: int = 0
    """That it reads, even of a state that has fewer."""


@dataclass(frozen=True, eq=False)
class Energy:
    """Minus a log density, up to a constant. Its functions take (replicas, dim)."""

    value: Callable[[Array], Array]
    code: Code | None = None
    gradient: Callable[[Array], Array] | None = None


class Chain(Protocol):
    def advance(self, sizes: Array) -> None:
        """One step for each of the proposal's sizes."""

    def state(self, width: int | None = None) -> Array:
        """The first coordinates, as (replicas, width)."""

    def tallies(self) -> Array:
        """For each replica, the last log acceptance ratio and the number of acceptances."""


class Hastings:
    """Accept y = draw(x, size) with probability min(1, π(y) q(y, x) / (π(x) q(x, y))).

    `log_q(y, x, size)` is the log density of proposing y from x, or None if that is symmetric.
    """

    def __init__(
        self,
        energy: Callable[[Array], Array],
        draw: Callable[[Array, float], Array],
        log_q: Callable[[Array, Array, float], Array] | None,
        x: Array,
        streams: Streams,
    ) -> None:
        self._value, self._draw, self._log_q, self._streams = energy, draw, log_q, streams
        self._x = x + np.zeros((streams.count, 1))
        self._energy, self._tallies = energy(self._x).copy(), np.zeros((streams.count, 2))

    def advance(self, sizes: Array) -> None:
        x = self._x
        for size in sizes:
            y = self._draw(x, size)
            proposed = self._value(y)
            ratio = self._energy - proposed
            if self._log_q is not None:
                ratio += self._log_q(x, y, size) - self._log_q(y, x, size)
            accepted = np.log(self._streams.uniforms(1)[:, 0]) < ratio
            np.copyto(x, y, where=accepted[:, None])
            np.copyto(self._energy, proposed, where=accepted)
            self._tallies[:, 0] = ratio
            self._tallies[:, 1] += accepted

    def state(self, width: int | None = None) -> Array:
        return self._x[:, :width]

    def tallies(self) -> Array:
        return self._tallies


def gaussian_chain(energy: Energy, move: Move, x: Array, streams: Streams) -> Chain:
    """Compiled if the energy has code. The two forms take the same steps with the same noise."""
    if energy.code is not None:
        return _Compiled(energy, move, x, streams)

    def mean(x: Array, s: float) -> Array:
        if move is Move.LANGEVIN:
            assert energy.gradient is not None
            return x - s * s / 2 * energy.gradient(x)
        return x if move is Move.WALK else (1 - s * s) ** 0.5 * x

    def draw(x: Array, s: float) -> Array:
        return mean(x, s) + s * streams.normals(x.shape[1])

    def log_q(y: Array, x: Array, s: float) -> Array:
        return -np.sum((y - mean(x, s)) ** 2, axis=1) / (2 * s * s)

    return Hastings(energy.value, draw, None if move is Move.WALK else log_q, x, streams)


class _Compiled:
    def __init__(self, energy: Energy, move: Move, x: Array, streams: Streams) -> None:
        from limitcore.engine.sine import TABLES

        code = energy.code
        assert code is not None
        flags = f"LANGEVIN, CRANK_NICOLSON = {move is Move.LANGEVIN, move is Move.CRANK_NICOLSON}\n"
        self._kernel = kernel(
            "limitcore.metropolis.chain_kernel",
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, int64, float64[::1], {BLOCKS}, "
            f"float64[:, ::1], {TABLES})",
            key=flags + code.key,
            definitions=lambda: flags + code.definitions(),
        )
        self._streams, self._dim, self._x = streams, x.shape[-1], streams.pack(x)
        self._tallies = streams.allocate(3)
        first = energy.value(np.ascontiguousarray(np.atleast_2d(x)))
        self._tallies[:, :1] = streams.pack(first[:, None] if x.ndim == 2 else first)
        self.arrays = [self._x, self._tallies]
        self._scratch = streams.one_block(max(self._dim, code.rows))
        self._rest = (streams.one_block(2 * len(code.sine[0])), code.table, *code.sine)

    def advance(self, sizes: Array) -> None:
        arrays = (self._streams.bits, self._x, self._tallies, self._scratch)
        self._kernel(*arrays, self._dim, sizes, *self._rest)

    def state(self, width: int | None = None) -> Array:
        return self._streams.unpack(self._x[:, :width])

    def tallies(self) -> Array:
        return self._streams.unpack(self._tallies[:, 1:])
