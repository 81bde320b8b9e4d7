"""The Metropolis–Hastings step, for a group of replicas.

It lies below the algorithms because a Hilbert target needs it to draw from itself.
"""

import inspect
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, Protocol

import numpy as np

from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Streams
from limitcore.inputs import Array


@dataclass(frozen=True, eq=False)
class KernelCode:
    """An energy as source code and tables, from which `chain_kernel` is compiled."""

    key: str
    definitions: Callable[[], str]
    table: Array = field(default_factory=lambda: np.zeros((0, 0)))
    sine: tuple[np.ndarray, ...] = (np.zeros((0, 4), np.int64), np.zeros((0, 8)), np.zeros((0, 2)))
    rows: int = 0
    """How many coordinates the code reads. It reads them even if the state has fewer."""


@dataclass(frozen=True, eq=False)
class Energy:
    """Minus a log density, up to a constant. Its functions take (replicas, dim)."""

    value: Callable[[Array], Array]
    code: KernelCode | None = None
    gradient: Callable[[Array], Array] | None = None


class Move(ABC):
    """How a chain proposes y from x. `size` is the proposal's standard deviation."""

    symmetric: ClassVar[bool]
    """Whether q(x, y) = q(y, x). If not, `log_density` is needed."""
    needs_gradient: ClassVar[bool] = False
    on_lanes: ClassVar[Callable[..., tuple[Any, Any, Any]] | None] = None
    """The same move for one coordinate, as a static method that is compiled into `chain_kernel`.

    It maps (x, a standard normal z, size, potential) to y, V(y) and log q(y, x) − log q(x, y).
    `potential(x)` is (V(x),), or with `needs_gradient` (V(x), V′(x)). Without it NumPy steps.
    """

    @abstractmethod
    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        """A proposal from each row of x."""

    def log_density(self, energy: Energy, y: Array, x: Array, size: float) -> Array:
        """The log density of proposing y from x, up to a constant."""
        raise NotImplementedError(f"{type(self).__name__} is not symmetric, so it needs this.")


class GaussianMove(Move):
    """y = m(x) + size ξ, with ξ ~ N(0, I)."""

    @abstractmethod
    def mean(self, energy: Energy, x: Array, size: float) -> Array: ...

    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        return self.mean(energy, x, size) + size * streams.normals(x.shape[1])

    def log_density(self, energy: Energy, y: Array, x: Array, size: float) -> Array:
        return -np.sum((y - self.mean(energy, x, size)) ** 2, axis=1) / (2 * size * size)


class CrankNicolson(GaussianMove):
    """pCN, which leaves N(0, I) invariant."""

    symmetric = False

    def mean(self, energy: Energy, x: Array, size: float) -> Array:
        return (1 - size * size) ** 0.5 * x

    @staticmethod
    def on_lanes(x: Any, z: Any, size: float, potential: Any) -> tuple[Any, Any, Any]:
        y = (1 - size * size) ** 0.5 * x + size * z
        return y, potential(y)[0], 0.5 * (y * y - x * x)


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


def start_chain(energy: Energy, move: Move, x: Array, streams: Streams) -> Chain:
    """Compiled if both parts have code. The two forms take the same steps with the same noise."""
    if energy.code is not None and move.on_lanes is not None:
        return _Compiled(energy, move, x, streams)
    log_q = None if move.symmetric else partial(move.log_density, energy)
    return Hastings(energy.value, partial(move.draw, energy, streams), log_q, x, streams)


@cache
def _kernel_source(move: type[Move]) -> str:
    assert move.on_lanes is not None
    function = textwrap.dedent(inspect.getsource(move.on_lanes)).replace("@staticmethod", "@inline")
    return f"SYMMETRIC = {move.symmetric}\n{function}\n"


class _Compiled:
    def __init__(self, energy: Energy, move: Move, x: Array, streams: Streams) -> None:
        from limitcore.engine.sine import TABLES

        code = energy.code
        assert code is not None
        source = _kernel_source(type(move))
        self._kernel = kernel(
            "limitcore.metropolis.chain_kernel",
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, int64, float64[::1], {BLOCKS}, "
            f"float64[:, ::1], {TABLES})",
            key=source + code.key,
            definitions=lambda: source + code.definitions(),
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
