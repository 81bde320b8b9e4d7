"""A solver for dz = −D (z + C∇Ψ(z)) dt + √G dW_C on finitely many modes.

In u = z/λ and on the clock ∫D dt, the linear part is an OU process, whose step is exact. The force
of Ψ is taken by the exponential form of Heun's method, which is of weak order 2. A twin with
fewer modes and steps twice as long takes the same noise, and so shows the error.

Dropping a bridge's modes beyond M would leave an error of order 1/M. So each kept mode also carries
the variance of those that equal it on the grid, which leaves 1/M².
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from limitcore.engine.executor import simulate
from limitcore.engine.streams import Source, Streams
from limitcore.engine.walk import Simulation
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.inputs import Array
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.hilbert.base import Discretised, Start
from limits.refinement import refined
from limits.sde.clock.grid import Grid

_FIRST_STEP = 0.125
_SHORTEST_STEP = 2e-4
_PILOT_DRAWS = 4096
_FEWEST_DRAWS = 2**14
_WORK = 2e9
"""Draws × coordinates × steps, past which fewer draws are taken."""
UNRESOLVED = (
    "The limit's solver did not settle as its modes and steps were refined, so its laws are rough."
)
_WANTED_GAP = 0.01
"""The gap allowed between the twins' means and standard deviations, relative to the latter."""


class CoupledDraws(NamedTuple):
    fine: Array
    coarse: Array
    """Both are (draws, times, quantities)."""
    steepness: float
    """The greatest E‖C^½ ∇Ψ‖² at any of the times."""
    resolved: bool

    def warn_unless_resolved(self) -> None:
        if not self.resolved:
            warnings.warn(UNRESOLVED, LimitWarning, stacklevel=3)


@dataclass(frozen=True, eq=False)
class Scheme:
    target: FunctionSpace
    x0: Start
    flow: Callable[[Array], tuple[Array, Array]]
    """S and ∫D dt at any times."""
    times: Array
    observe: Callable[[Array], Array]
    width: int
    fine: Array
    coarse: Array
    """The prior's standard deviations λ for the fine twin and for the coarse one."""
    step: float = _FIRST_STEP

    @cached_property
    def spaces(self) -> list[Discretised]:
        return [Discretised(self.target, each) for each in (self.fine, self.coarse)]

    @cached_property
    def _stiffness(self) -> float:
        """At the start: how fast the force changes as the state follows it."""
        space = self.spaces[0]
        u = np.atleast_2d(space.draw(self.x0, Streams(Source(0, "stiffness"), 0, 256)))
        with np.errstate(all="ignore"):
            force = space.force(u)
            nudge = 1e-3 * force / np.linalg.norm(force, axis=1, keepdims=True)
            rates = np.linalg.norm(space.force(u + np.nan_to_num(nudge)) - force, axis=1) / 1e-3
        return float(np.clip(np.nan_to_num(rates).max(), 0, 1e12))

    def _clock(self, t: Array) -> Array:
        """Steps are even in this. A steep start relaxes like 1/t, so they begin short and grow."""
        stiffness = 0.0 if self.x0 == "stationary" else max(self._stiffness - 4, 0.0)
        return t + np.log1p(stiffness * t) / 2

    @cached_property
    def grid(self) -> Grid:
        """The coarse twin's steps, on that clock."""
        return Grid(self._clock(self.times), 2 * self.step)

    @cached_property
    def transitions(self) -> tuple[Array, Array]:
        """Of each fine step: its length in ∫D dt, and the standard deviation of its noise."""
        grid = self.grid
        marks = np.interp(np.arange(2 * grid.stops[-1] + 1) / 2, grid.stops, grid.ends)
        t = np.union1d(self.times, np.append(0, self.times[-1] * np.geomspace(1e-16, 1, 2000)))
        s, decay = self.flow(np.interp(marks, self._clock(t), t))
        lengths = np.maximum(np.diff(decay), 1e-18)
        return lengths, np.sqrt(np.maximum(s[1:] - np.exp(-2 * lengths) * s[:-1], 0))

    @property
    def work(self) -> float:
        return float(2 * self.grid.stops[-1] * len(self.fine))

    def run(self, draws: int, source: Source) -> CoupledDraws:
        simulation = Simulation(
            partial(_Twins, self),
            width=2 * self.width + 1,
            state_size=16 * len(self.fine),  # Small groups keep NumPy's temporaries in the cache.
            overflow=lambda k: f"at time {self.grid.time(k):.6g}.",
            threaded=self.target.is_formula,
        )
        saved = simulate(simulation, self.grid.stops[1:].tolist(), replicas=draws, source=source)
        fine, coarse = np.split(saved[..., :-1], 2, axis=2)
        return CoupledDraws(fine, coarse, float(saved[..., -1].mean(axis=0).max()), True)


def solve(
    scheme: Scheme, finer: list[tuple[Array, Array]], draws: int, source: Source
) -> CoupledDraws:
    """A pilot halves the step, or takes the next of the `finer` modes, until the twins agree."""
    if scheme.work * _FEWEST_DRAWS > 4 * _WORK:
        raise InputError(
            f"Solving the limit up to t = {scheme.times[-1]:g} would take too long. Stop sooner."
        )
    pilot = replace(source, purpose=f"{source.purpose} pilot")
    gap_of = cache(partial(_gap, source=pilot))
    resolved = True
    if draws >= _PILOT_DRAWS / 8:  # Fewer are for a picture, and cannot show an error of a percent.
        schemes = _ever_finer(scheme, finer, gap_of)
        scheme, _, gap = refined(schemes, lambda each: (None, gap_of(each)), _WANTED_GAP)
        resolved = gap <= _WANTED_GAP
    affordable = max(int(_WORK / max(scheme.work, 1)), _FEWEST_DRAWS)
    while True:
        try:
            return scheme.run(min(draws, affordable), source)._replace(resolved=resolved)
        except DivergenceError:  # A rare draw can be too steep for a step that suits the pilot.
            scheme, affordable = replace(scheme, step=scheme.step / 2), affordable // 2
            if scheme.step < _SHORTEST_STEP / 2 or affordable < _FEWEST_DRAWS / 4:
                raise DivergenceError(
                    "The limit's solution became infinite or NaN, even with a short time step: Ψ "
                    "is too steep. Soften Ψ, or if the start is far out, start nearer the target."
                ) from None


def _ever_finer(
    scheme: Scheme, finer: list[tuple[Array, Array]], gap_of: Callable[[Scheme], float]
) -> Iterator[Scheme]:
    """Refine whichever of the step and the modes makes most of the gap, while it is affordable."""
    modes = list(finer)
    while True:
        yield scheme
        gap = gap_of(scheme)
        in_time = gap if gap == np.inf else gap_of(replace(scheme, coarse=scheme.fine))
        if in_time >= gap / 2 and scheme.step > _SHORTEST_STEP:
            scheme = replace(scheme, step=scheme.step / 2)
        elif in_time < gap / 2 and modes:
            fine, coarse = modes.pop(0)
            scheme = replace(scheme, fine=fine, coarse=coarse)
        else:
            return
        if scheme.work * _FEWEST_DRAWS > _WORK:
            return


def _gap(scheme: Scheme, source: Source) -> float:
    """The part of the largest gap between the twins that is not sampling noise.

    The increments of the first quantity count too, since in stationarity the laws can be right
    while the pace is not.
    """
    try:
        fine, coarse, *_ = scheme.run(_PILOT_DRAWS, source)
    except DivergenceError:
        return np.inf
    with np.errstate(all="ignore"):
        fine, coarse = (
            np.hstack([z.reshape(len(z), -1), np.diff(z[..., 0])]) for z in (fine, coarse)
        )
        change, spread = fine - coarse, fine.std(axis=0)
        gaps = np.abs(change.mean(axis=0)) + np.abs(spread - coarse.std(axis=0))
        gaps = gaps / spread - np.minimum(3 * change.std(axis=0) / spread / _PILOT_DRAWS**0.5, 0.02)
    varies = spread > 1e-9 * np.abs(fine).max(axis=0)
    return float(np.nan_to_num(gaps[varies], nan=np.inf, posinf=np.inf).max(initial=0.0))


class _Twins:
    def __init__(self, scheme: Scheme, streams: Streams) -> None:
        self.scheme, self.streams = scheme, streams
        fine, coarse = scheme.spaces
        self.forces = [space.block_force(streams) for space in scheme.spaces]
        start = fine.draw(scheme.x0, streams)
        self.fine = streams.pack(start)
        # A point is the same x for both twins, and so not the same u.
        modes = len(scheme.coarse)
        same = start[:, :modes] if start.ndim == 2 else coarse.draw(scheme.x0, streams)
        self.coarse = streams.pack(same)

    def advance(self, start: int, stop: int) -> None:
        (lengths, deviations), (fine, coarse) = self.scheme.transitions, self.forces
        for k in range(2 * start, 2 * stop, 2):
            noises = []
            for i in (k, k + 1):
                noises.append(deviations[i] * self.streams.packed_normals(self.fine.shape[1]))
                self.fine = _step(fine, self.fine, lengths[i], noises[-1])
            first, second = (noise[:, : self.coarse.shape[1]] for noise in noises)
            both = np.exp(-lengths[k + 1]) * first + second
            self.coarse = _step(coarse, self.coarse, lengths[k] + lengths[k + 1], both)

    def observe(self) -> Array:
        scheme, unpack = self.scheme, self.streams.unpack
        with np.errstate(all="ignore"):
            steepness = unpack(np.sum(self.forces[0](self.fine) ** 2, axis=1, keepdims=True))
            if not steepness.max() + np.abs(self.coarse).max() < 1e30:
                return np.full((self.streams.count, 2 * scheme.width + 1), np.nan)
        states = unpack(self.fine) * scheme.fine, unpack(self.coarse) * scheme.coarse
        return np.hstack([*map(scheme.observe, states), steepness])


def _step(force: Callable[[Array], Array], u: Array, h: float, noise: Array) -> Array:
    pull, share = force(u), -np.expm1(-h)
    guess = np.ascontiguousarray((1 - share) * u - share * pull + noise)
    return guess - (1 - share / h) * (force(guess) - pull)
