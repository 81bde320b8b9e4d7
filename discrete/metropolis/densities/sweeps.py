"""Chains that go through a list of proposals again and again. One pass is a *sweep*.

A proposal has the covariance size² L Lᵀ, where L is one of a few triangular *factors*. With no
leapfrog step it is the random walk's, with one it is MALA's, and with more it is HMC's. Each adds
its acceptance probability min(1, e^Q), and that times ‖L⁻¹(y − x)‖², to its own tallies. A proposal
that is not taken only does that, so a grid of steps can be tried from one state with one noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from discrete.metropolis.densities.density import TILE, Density
from limitcore.engine import LANES
from limitcore.engine.compiler import kernel
from limitcore.engine.executor import simulate
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams, aligned
from limitcore.engine.walk import Simulation
from limitcore.inputs import Array

FARTHEST = 1e100
"""A proposal beyond this is rejected, so that all squares stay finite."""
_LEAST_LOG_RATIO = -100.0
_GOAL = 0.25
"""The acceptance rate at which a chain that adapts its scale holds it steady."""
_SIGNATURE = (
    f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, float64[::1], {BLOCKS}, int64[::1], "
    "float64[::1], int64[:, ::1], float64[::1], int64)"
)


class Move(NamedTuple):
    size: float
    leapfrogs: int = 0
    metric: int = 0
    """The number of its factor."""
    is_fresh: bool = True
    """False if it uses the noise of the proposal before it."""
    is_taken: bool = True


@dataclass(frozen=True, eq=False)
class Sweep:
    moves: Sequence[Move]
    factors: Sequence[Array]
    gain: float = 0.0
    """Above 0, each chain adapts its own scale, and so does not keep the target exactly."""

    @property
    def cost(self) -> int:
        """The number of points at which a chain evaluates the density in one sweep."""
        return sum(max(move.leapfrogs, 1) for move in self.moves)


class Visit(NamedTuple):
    """What the chains did in some sweeps. The first axis is the chains'."""

    states: Array
    """(chains, saves, dim)."""
    log_densities: Array
    """(chains, saves)."""
    acceptances: Array
    """(chains, moves): the mean acceptance probability."""
    jumps: Array
    """(chains, moves): the mean squared jump."""


@dataclass(eq=False)
class Chains:
    """Independent chains, which go on from where they are at each call."""

    density: Density
    states: Array
    seed: int
    threads: int | None = None
    report: Callable[[int], None] | None = None
    """It is told their steps after each call."""

    def __post_init__(self) -> None:
        self.log_densities = self.density.log(self.states)
        self.scales = np.ones(len(self.states))
        """Each chain's own multiple of the sizes. It is used only in a sweep that adapts it."""
        self.steps = 0
        """The proposals and leapfrog steps that each chain has computed."""
        self._calls = 0

    def run(self, sweep: Sweep, spacing: int, saves: int = 1) -> Visit:
        """Take `spacing` sweeps before each of the saves."""
        replicas, dim = self.states.shape
        scales = self.scales if sweep.gain else np.ones(replicas)
        tallies = np.zeros((replicas, 2 * len(sweep.moves)))
        start = np.column_stack([self.states, self.log_densities, scales, tallies])
        is_compiled = self.density.program is not None
        simulation = Simulation(
            start=partial(_OnLanes if is_compiled else _InNumPy, self.density, sweep, start),
            width=start.shape[1],
            state_size=dim * sweep.cost * (self._work if is_compiled else 1),
            overflow=lambda step: "while tuning. Check log_density for very large values.",
            threaded=is_compiled or self.threads is not None,
            compiled=is_compiled,
            whole=not is_compiled and self.threads is None,
        )
        self._calls += 1
        source = Source(self.seed, "tuning", self._calls)
        stops = [spacing * (k + 1) for k in range(saves)]
        saved = simulate(simulation, stops, replicas=replicas, source=source, threads=self.threads)
        last = saved[:, -1]
        self.states = last[:, :dim].copy()
        self.log_densities = last[:, dim].copy()
        self.scales = last[:, dim + 1].copy()
        self.steps += stops[-1] * sweep.cost
        if self.report is not None:
            self.report(self.steps)
        means = last[:, dim + 2 :] / stops[-1]
        return Visit(saved[..., :dim], saved[..., dim], means[:, 0::2], means[:, 1::2])

    def placed(self, states: Array) -> "Chains":
        """Make other chains on the same density, with noise of their own."""
        self._calls += 1
        seed = int(Source(self.seed, "tuning", self._calls).generator().integers(2**63))
        return replace(self, states=states, seed=seed, report=None)

    @property
    def _work(self) -> int:
        """The time of a compiled evaluation for each coordinate, roughly, in nanoseconds."""
        assert self.density.program is not None
        return 1 + len(self.density.program.data) // (16 * self.density.dim)


class _OnLanes:
    """A group of chains whose sweeps a kernel takes."""

    def __init__(self, density: Density, sweep: Sweep, start: Array, streams: Streams) -> None:
        program = density.program
        assert program is not None
        own = start[streams.first : streams.first + streams.count]
        self._streams = streams
        self._positions = streams.pack(own[:, : density.dim])
        self._tallies = streams.pack(own[:, density.dim :])
        advance = kernel(
            "discrete.metropolis.densities.sweeps_kernel",
            "advance",
            _SIGNATURE,
            key=program.definitions,
            definitions=lambda: program.definitions,
        )
        bands = [density.dim * np.tril(factor, -1).any() for factor in sweep.factors]
        self._advance = partial(
            advance,
            streams.bits,
            self._positions,
            self._tallies,
            aligned((7, TILE * density.dim, LANES)),
            program.data,
            np.array(sweep.factors, order="C"),
            np.array(bands, np.int64),
            np.array([move.size for move in sweep.moves], float),
            np.array([move[1:] for move in sweep.moves], np.int64),
            np.array([sweep.gain, _GOAL, _LEAST_LOG_RATIO, FARTHEST]),
        )

    def advance(self, start: int, stop: int) -> None:
        self._advance(stop - start)

    def observe(self) -> Array:
        return self._streams.unpack(np.concatenate([self._positions, self._tallies], axis=1))


class _InNumPy:
    """The kernel's twin. It takes the same random numbers."""

    def __init__(self, density: Density, sweep: Sweep, start: Array, streams: Streams) -> None:
        self._density = density
        self._sweep = sweep
        self._streams = streams
        own = start[streams.first : streams.first + streams.count]
        self._x = own[:, : density.dim].copy()
        self._log_density, self._scale, *self._tallies = own[:, density.dim :].T.copy()
        self._slopes: Array | None = None

    def advance(self, start: int, stop: int) -> None:
        for _ in range(start, stop):
            for m, move in enumerate(self._sweep.moves):
                if move.is_fresh:
                    noise = self._streams.normals(self._density.dim)
                self._step(m, move, noise)

    def observe(self) -> Array:
        return np.column_stack([self._x, self._log_density, self._scale, *self._tallies])

    def _step(self, m: int, move: Move, noise: Array) -> None:
        size = move.size * self._scale[:, None]
        factor = self._sweep.factors[move.metric]
        if move.leapfrogs:
            y, jump, momentum, value, slopes = self._trajectory(move.leapfrogs, size, factor, noise)
            log_ratio = value - self._log_density + 0.5 * _dot(noise - momentum, noise + momentum)
        else:
            jump = size * noise
            y = self._x + jump @ factor.T
            value = self._density.log(y)
            slopes = None
            log_ratio = value - self._log_density
        extent = (np.abs(y) + np.abs(jump)).sum(axis=1)
        is_possible = np.isfinite(value) & (log_ratio > _LEAST_LOG_RATIO) & (extent < FARTHEST)
        chance = np.where(is_possible, np.exp(np.minimum(log_ratio, 0)), 0.0)
        self._tallies[2 * m] += chance
        self._tallies[2 * m + 1] += np.where(is_possible, chance * _dot(jump, jump), 0.0)
        if not move.is_taken:
            return
        accepted = self._streams.uniforms(1)[:, 0] < chance
        self._x = np.where(accepted[:, None], y, self._x)
        self._log_density = np.where(accepted, value, self._log_density)
        if slopes is None or self._slopes is None:
            self._slopes = None
        else:
            self._slopes = np.where(accepted[:, None], slopes, self._slopes)
        if self._sweep.gain:
            self._scale *= np.exp(self._sweep.gain * (chance - _GOAL))

    def _trajectory(
        self, leapfrogs: int, size: Array, factor: Array, noise: Array
    ) -> tuple[Array, Array, Array, Array, Array | None]:
        """Give the end y, the jump L⁻¹(y − x), and the momentum, log density and gradient at y."""
        gradient = self._density.gradient
        assert gradient is not None
        if self._slopes is None:
            self._slopes = gradient(self._x)
        y = self._x
        jump = np.zeros_like(y)
        momentum = noise + 0.5 * size * (self._slopes @ factor)
        is_inside = np.ones(len(y), bool)
        for leap in range(leapfrogs):
            jump += size * momentum
            y = y + (size * momentum) @ factor.T
            # A user's function may refuse NaN, so a trajectory that is lost waits at its start.
            is_inside &= np.abs(y).sum(axis=1) < FARTHEST
            y = np.where(is_inside[:, None], y, self._x)
            value = self._density.log(y)
            is_inside &= np.isfinite(value)
            slopes = gradient(y)
            share = 0.5 if leap == leapfrogs - 1 else 1.0
            momentum = momentum + share * size * (slopes @ factor)
        return y, jump, momentum, np.where(is_inside, value, np.nan), slopes


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b)
