"""How far a sampler's limit is from the target as time goes on, for any schedule ℓ(t).

For a Hilbert target the distance is the worst of the first four modes of each component, and of up
to two of the first 32 that start further from the target.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple, assert_never

import numpy as np
from scipy.special import ndtr

from limitcore import inputs
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw, Simulated
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.proposals import Coefficients, walk_coefficients
from limitcore.metropolis.step_size import Step, deviation, ell_at
from limitcore.starts import StartLaw
from limits.metropolis.dynamics import Dynamics
from limits.metropolis.fokker_planck import Evolution
from limits.metropolis.gaussian_flow import gaussian_flow
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.sampler_limit import LONGEST_TIME

_MOST_STEPS = 20_000
_FINEST_RESOLUTION = 5
_LEADING_MODES = 4


class DistanceCurve(NamedTuple):
    times: Array
    distances: Array
    """The KS distance from the target at each time."""

    def arrival(self, level: float) -> float:
        """When the distance falls to the level for the last time. Infinite if it ends above."""
        above = np.flatnonzero(self.distances > level)
        if not above.size or above[-1] == len(self.times) - 1:
            return np.inf if above.size else float(self.times[0])
        pair = [above[-1] + 1, above[-1]]
        logs = np.log(np.maximum(self.distances[pair], 1e-12))
        return float(np.interp(np.log(level), logs, self.times[pair]))


class GreedyDynamics(Dynamics):
    """At each moment, about the ℓ that would move a Gaussian fastest. It takes b ≥ I."""

    def best_ell(self, a: float, b: float) -> float:
        b = max(b, self.target.information)
        return float(np.sqrt((1 + 1.835 * min(a / b, 1) + 0.75 * max(a / b - 1, 0)) / b))

    def __call__(self, t: float, a: float, b: float) -> Coefficients:
        return walk_coefficients(self.best_ell(a, b), a, b)


def checked_level(given: float, smallest: float) -> float:
    if not smallest <= (level := inputs.number("distance", given)) < 1:
        raise InputError(
            f"distance is in KS, and must be from {smallest} to below 1 for this kind of target, "
            f"but is {level:g}."
        )
    return level


class Mixing(ABC):
    """How a limit comes within the KS distance `level` of its target, from a cold start."""

    smallest_level: float
    work = 0
    """Solver steps so far, or their like, by which a search keeps to a budget."""

    def __init__(self, level: float) -> None:
        self.level = checked_level(level, self.smallest_level)

    @abstractmethod
    def rough(self, dynamics: Dynamics, horizon: float) -> DistanceCurve:
        """Quick enough to search with. It may end soon after the level is reached."""

    @abstractmethod
    def careful(self, ell: Step) -> DistanceCurve:
        """The curve whose burn-in is reported."""

    @abstractmethod
    def caveats(self, ell: Step, time: float, dim: int) -> list[str]:
        """Why a chain in `dim` dimensions may not follow the limit up to this time."""

    @abstractmethod
    def moments(self, dynamics: Dynamics, times: Array) -> Array:
        """a and b, roughly, as (times, 2)."""

    @property
    @abstractmethod
    def references(self) -> dict[int, ScalarLaw]:
        """The target's law of each coordinate that counts."""

    def calibrate(self, dynamics: Dynamics) -> None:  # noqa: B027
        """Make `rough` good enough for schedules like this one."""


class ProductMixing(Mixing):
    smallest_level = 0.002

    def __init__(self, limit: ProductLimit, level: float) -> None:
        super().__init__(level)
        self._target, self._start, self._rough = limit.target, limit.x0, 0

    def caveats(self, ell: Step, time: float, dim: int) -> list[str]:
        widest = deviation(np.max(ell_at(ell, np.linspace(0, time, 100))), dim)
        note = (
            f"At N = {dim:,} some planned proposals are about as wide as the target, or wider, so "
            "the limit may be a rough guide. Simulate the plan."
        )
        return [note] if widest / self._target.width > 1 else []

    @property
    def references(self) -> dict[int, ScalarLaw]:
        return {0: self._target.law}

    def _follow(
        self, dynamics: Dynamics, resolution: int, horizon: float, margin: float
    ) -> DistanceCurve:
        evolution, rows = Evolution(self._target, self._start, dynamics, resolution), []
        arrived = np.inf
        for state in islice(evolution.states(), _MOST_STEPS):
            law = evolution.law(state)
            gap = np.abs(law.cdf(law.edges) - self._target.law.cdf(law.edges)).max()
            rows.append((state.t, gap))
            arrived = min(arrived, state.t) if gap <= self.level else np.inf
            if gap <= margin * self.level or state.t >= min(horizon, 2 * arrived + 1):
                break
        self.work += len(rows) * max(1, 2 ** (resolution - 2))
        return DistanceCurve(*np.array(rows).T)

    def _settled(
        self, dynamics: Dynamics, first: int, margin: float, share: float
    ) -> tuple[int, DistanceCurve]:
        """The first resolution whose arrival the next one confirms, and that one's curve."""
        before = self._follow(dynamics, first, LONGEST_TIME, margin)
        for resolution in range(first, _FINEST_RESOLUTION):
            after = self._follow(dynamics, resolution + 1, LONGEST_TIME, margin)
            coarse, fine = before.arrival(self.level), after.arrival(self.level)
            if np.isclose(coarse, fine, share, 1e-6) and (fine < np.inf or resolution >= 2):
                break
            before = after
        return resolution, after

    def calibrate(self, dynamics: Dynamics) -> None:
        self._rough = self._settled(dynamics, 0, 1.0, 0.03)[0]

    def rough(self, dynamics: Dynamics, horizon: float) -> DistanceCurve:
        return self._follow(dynamics, self._rough, horizon, 1.0)

    def careful(self, ell: Step) -> DistanceCurve:
        return self._settled(Dynamics(self._target, ell), max(self._rough, 2), 0.5, 0.003)[1]

    def moments(self, dynamics: Dynamics, times: Array) -> Array:
        evolution = Evolution(self._target, self._start, dynamics, self._rough)
        return np.array([evolution.moments(evolution.at(t)) for t in times])


class HilbertMixing(Mixing):
    """The worst of the leading modes and of two more, if they start further from the target.

    The search treats each as an OU process with the target's own mean and variance. The times
    that are reported come from the SDE itself.
    """

    smallest_level = 0.02

    def __init__(self, limit: HilbertLimit, level: float) -> None:
        super().__init__(level)
        self._limit, target = limit, limit.target
        space = target.on(min(32, target.most_modes))
        if not target.warm_up.complete:
            raise InputError(
                "The target mixes too slowly to draw from, so the distance from it is not known. "
                "Leave the start out, to get the step size alone."
            )
        if isinstance(limit.x0, Point):
            mean, self._variance = space.whitened(limit.x0), 0.0
        else:
            assert isinstance(limit.x0, StartLaw)
            mean, self._variance = limit.x0.law.mean() + 0 * space.deviations, limit.x0.law.var()
        u = space.draw("stationary", Streams(Source(0, "furthest modes"), 0, 4096))
        gaps = np.hypot(mean - u.mean(axis=0), self._variance**0.5 - u.std(axis=0)) / u.std(axis=0)
        leading = min(_LEADING_MODES * target.components, len(gaps))
        further = [i for i in np.argsort(-gaps)[:2] if gaps[i] > gaps[:leading].max() + 0.1]
        self._modes = sorted([*range(leading), *map(int, further)])
        self._mean, self._deviations = mean[self._modes], space.deviations[self._modes]

    def caveats(self, ell: Step, time: float, dim: int) -> list[str]:
        return [
            "The burn-in is for a large N, and is simulated, to about 10%. At a small N, Ψ and the "
            "start also sway each acceptance."
        ]

    def _draws(self, limit: HilbertLimit, times: Array, count: int) -> Array:
        modes = self._modes
        draws = limit.draw(times, lambda x: x[:, modes], len(modes), count, modes[-1] + 1)
        draws.warn_unless_resolved()
        return draws.fine

    @cached_property
    def references(self) -> dict[int, ScalarLaw]:
        target = self._limit.target
        stationary = HilbertLimit(target, Dynamics(target, 1.0), "stationary", 1, (), 0)
        draws = self._draws(stationary, np.zeros(1), 2**18)[:, 0]
        return dict(zip(self._modes, map(Simulated, draws.T), strict=True))

    def moments(self, dynamics: Dynamics, times: Array) -> Array:
        return replace(self._limit, dynamics=dynamics).moments(times)

    def rough(self, dynamics: Dynamics, horizon: float) -> DistanceCurve:
        laws, scores = self.references.values(), np.linspace(-4, 4, 161)[:, None]
        centres = np.array([law.mean() for law in laws]) / self._deviations
        spreads = np.array([law.std() for law in laws]) / self._deviations
        end = min(horizon, 8.0)
        while True:
            times = np.linspace(0, end, 200)
            s, decay = gaussian_flow(dynamics, times, self._limit.s(0.0))
            variance, gaps = self._variance + 0 * centres, []
            for k, h in enumerate(np.maximum(np.diff(decay, prepend=0), 1e-12)):
                # G/2D over the step, as S itself shows it.
                heat = (s[k] - np.exp(-2 * h) * s[max(k - 1, 0)]) / -np.expm1(-2 * h)
                variance += -np.expm1(-2 * h / spreads**2) * (heat * spreads**2 - variance)
                offset = (self._mean - centres) * np.exp(-decay[k] / spreads**2)
                own = ndtr((scores * spreads - offset) / np.sqrt(np.maximum(variance, 1e-300)))
                gaps.append(np.abs(own - ndtr(scores)).max())
            self.work += 400
            if gaps[-1] <= self.level or end >= horizon:
                return DistanceCurve(times, np.array(gaps))
            end = min(4 * end, horizon)

    def careful(self, ell: Step) -> DistanceCurve:
        guess = self.rough(Dynamics(self._limit.target, ell), LONGEST_TIME)
        if (end := guess.arrival(self.level)) > 100:  # It is too long to simulate.
            return DistanceCurve(guess.times[:1], guess.distances[:1])
        limit = replace(self._limit, dynamics=Dynamics(self._limit.target, ell), _solved=[])
        for stretch in (1.5, 3, 6):
            times = np.linspace(0, stretch * max(end, 0.5), 25)
            draws = self._draws(limit, times, 2**16)
            found = DistanceCurve(times, distances_of(draws, list(self.references.values())))
            if found.arrival(self.level) < np.inf:
                break
        return found


def mixing_of(limit: ProductLimit | HilbertLimit, level: float) -> Mixing:
    match limit:
        case ProductLimit():
            return ProductMixing(limit, level)
        case HilbertLimit():
            return HilbertMixing(limit, level)
    assert_never(limit)


def distances_of(draws: Array, laws: Sequence[ScalarLaw]) -> Array:
    """For each time of (draws, times, quantities): the largest KS distance from the laws."""
    steps = np.arange(len(draws) + 1) / len(draws)

    def distance(values: Array, law: ScalarLaw) -> float:
        below = law.cdf(np.sort(values))
        return float(max((steps[1:] - below).max(), (below - steps[:-1]).max()))

    return np.array([max(map(distance, at.T, laws)) for at in draws.swapaxes(0, 1)])
