"""The Metropolis–Hastings step, for a group of replicas.

It lies below the algorithms because a Hilbert target needs it to draw from itself.
"""

import inspect
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Protocol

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
    inverse_scales: Array | None = None
    """1/s, as (replicas, dim), if the potential in the `code` is to be read at x/s."""


class Outcomes(NamedTuple):
    """Proposals that are made from given normals, for a quadrature over those."""

    y: Array
    correction: Array | float
    """log q(y, x) − log q(x, y), for each row."""
    density: Array | float = 1.0
    """How much likelier each proposal is than its normals, if the move has further noise."""


class Move(ABC):
    """How a chain proposes y from x. `size` is the proposal's standard deviation."""

    symmetric: ClassVar[bool]
    """Whether q(x, y) = q(y, x). If not, `log_density` is needed."""
    needs_gradient: ClassVar[bool] = False
    on_lanes: ClassVar[Callable[..., tuple[Any, Any, Any]] | None] = None
    """The same move for one coordinate, as a static method that is compiled into `chain_kernel`.

    It maps (x, a standard normal z, size, potential) to y, V(y) and log q(y, x) − log q(x, y).
    `potential(x)` is (V(x),), or with `needs_gradient` (V(x), V′(x)). Without it NumPy steps.

    It may take further arguments by these names: `coin`, a uniform as from `normals_and_coins`, and
    any attribute of the move that is a number. It may call what `chain_kernel` imports.
    """

    @abstractmethod
    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        """A proposal from each row of x."""

    def log_density(self, energy: Energy, y: Array, x: Array, size: float) -> Array:
        """The log density of proposing y from x, up to a constant."""
        raise NotImplementedError(f"{type(self).__name__} is not symmetric, so it needs this.")

    def correction(self, energy: Energy, y: Array, x: Array, size: float) -> Array | float:
        if self.symmetric:
            return 0.0
        return self.log_density(energy, x, y, size) - self.log_density(energy, y, x, size)

    def propose(
        self, energy: Energy, streams: Streams, x: Array, size: float
    ) -> tuple[Array, Array | float]:
        """y, and log q(y, x) − log q(x, y)."""
        y = self.draw(energy, streams, x, size)
        return y, self.correction(energy, y, x, size)

    def outcomes(self, energy: Energy, x: Array, z: Array, size: float) -> Outcomes:
        """The proposals from x with the standard normals z. Without it there is no forecast."""
        raise NotImplementedError

    @property
    def has_outcomes(self) -> bool:
        return type(self).outcomes is not Move.outcomes


def normals_and_coins(streams: Streams, width: int) -> tuple[Array, Array]:
    """A normal and a uniform for each coordinate, as `chain_kernel` draws them.

    Its random words take turns: one gives two normals, and the next two uniforms of 26 bits.
    """
    words, before = width + width % 2, streams.bits.copy()
    normals = streams.normals(2 * words).reshape(streams.count, -1, 4)[..., :2]
    streams.bits[...] = before
    first = streams.uniforms(words)[:, 1::2]
    coins = np.stack([first, first * 2.0**26 % 1], axis=-1)
    return normals.reshape(-1, words)[:, :width], coins.reshape(-1, words)[:, :width]


class GaussianMove(Move):
    """y = m(x) + size ξ, with ξ ~ N(0, I)."""

    @abstractmethod
    def mean(self, energy: Energy, x: Array, size: float) -> Array: ...

    def draw(self, energy: Energy, streams: Streams, x: Array, size: float) -> Array:
        return self.mean(energy, x, size) + size * streams.normals(x.shape[1])

    def log_density(self, energy: Energy, y: Array, x: Array, size: float) -> Array:
        return -np.sum((y - self.mean(energy, x, size)) ** 2, axis=1) / (2 * size * size)

    def outcomes(self, energy: Energy, x: Array, z: Array, size: float) -> Outcomes:
        y = self.mean(energy, x, size) + size * z
        return Outcomes(y, self.correction(energy, y, x, size))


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

    def squared_jumps(self) -> Array:
        """For each replica, the sum of ‖xₖ₊₁ − xₖ‖² over all its steps so far."""


class Hastings:
    """Accept a proposal y with probability min(1, π(y) q(y, x) / (π(x) q(x, y))).

    `propose(x, size)` gives y, and log q(y, x) − log q(x, y).
    """

    def __init__(
        self,
        energy: Callable[[Array], Array],
        propose: Callable[[Array, float], tuple[Array, Array | float]],
        x: Array,
        streams: Streams,
    ) -> None:
        self._value, self._propose, self._streams = energy, propose, streams
        self._x = x + np.zeros((streams.count, 1))
        self._energy, self._tallies = energy(self._x).copy(), np.zeros((streams.count, 2))
        self._jumps = np.zeros(streams.count)

    def advance(self, sizes: Array) -> None:
        x = self._x
        for size in sizes:
            y, correction = self._propose(x, size)
            proposed = self._value(y)
            ratio = self._energy - proposed + correction
            accepted = np.log(self._streams.uniforms(1)[:, 0]) < ratio
            way = y - x
            self._jumps += np.where(accepted, np.einsum("ri,ri->r", way, way), 0.0)
            np.copyto(x, y, where=accepted[:, None])
            np.copyto(self._energy, proposed, where=accepted)
            self._tallies[:, 0] = ratio
            self._tallies[:, 1] += accepted

    def state(self, width: int | None = None) -> Array:
        return self._x[:, :width]

    def tallies(self) -> Array:
        return self._tallies

    def squared_jumps(self) -> Array:
        return self._jumps


def start_chain(energy: Energy, move: Move, x: Array, streams: Streams) -> Chain:
    """Compiled if both parts have code. The two forms take the same steps with the same noise."""
    if energy.code is not None and move.on_lanes is not None:
        return _Compiled(energy, move, x, streams)
    return Hastings(energy.value, partial(move.propose, energy, streams), x, streams)


@cache
def _kernel_source(move: type[Move], scaled: bool) -> tuple[str, list[str]]:
    """The code for a move, and which of its attributes the kernel is given as `constants`."""
    assert move.on_lanes is not None
    function = textwrap.dedent(inspect.getsource(move.on_lanes)).replace("@staticmethod", "@inline")
    potential, *further = list(inspect.signature(move.on_lanes).parameters)[3:]
    if scaled:  # Numba cannot pass a closure, so the move is given 1/s in place of the potential.
        function = re.sub(rf"\b{potential}\(", f"scaled_potential({potential}, ", function)
    named = [name for name in further if name != "coin"]
    given = (f"constants[{named.index(name)}]" if name in named else name for name in further)
    return (
        f"SYMMETRIC, COINS, SCALED = {move.symmetric}, {'coin' in further}, {scaled}\n"
        f"{function}\n\n"
        "@inline\ndef move(x, z, coin, size, constants, inverse):\n"
        f"    return on_lanes(x, z, size, {'inverse' if scaled else 'potential'}, "
        f"{', '.join(given)})\n\n\n"
    ), named


class _Compiled:
    def __init__(self, energy: Energy, move: Move, x: Array, streams: Streams) -> None:
        from limitcore.engine.sine import TABLES

        code = energy.code
        assert code is not None
        source, named = _kernel_source(type(move), energy.inverse_scales is not None)
        self._kernel = kernel(
            "limitcore.metropolis.chain_kernel",
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, int64, float64[::1], {BLOCKS}, "
            f"{BLOCKS}, float64[::1], float64[:, ::1], {TABLES})",
            key=source + code.key,
            definitions=lambda: source + code.definitions(),
        )
        self._streams, self._dim, self._x = streams, x.shape[-1], streams.pack(x)
        self._tallies = streams.allocate(4)
        first = energy.value(np.ascontiguousarray(np.atleast_2d(x)))
        self._tallies[:, :1] = streams.pack(first[:, None] if len(first) > 1 else first)
        self.arrays = [self._x, self._tallies]
        self._scratch = streams.one_block(max(self._dim, code.rows))
        constants = np.array([getattr(move, name) for name in named], float)
        work = streams.one_block(2 * len(code.sine[0]))
        inverse = streams.pack(
            np.empty(0) if energy.inverse_scales is None else energy.inverse_scales
        )
        self._rest = (work, inverse, constants, code.table, *code.sine)

    def advance(self, sizes: Array) -> None:
        arrays = (self._streams.bits, self._x, self._tallies, self._scratch)
        self._kernel(*arrays, self._dim, sizes, *self._rest)

    def state(self, width: int | None = None) -> Array:
        return self._streams.unpack(self._x[:, :width])

    def tallies(self) -> Array:
        return self._streams.unpack(self._tallies[:, 1:3])

    def squared_jumps(self) -> Array:
        return self._streams.unpack(self._tallies[:, 3:])[:, 0]
