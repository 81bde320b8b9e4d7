"""MALA's burn-in from a cold start, and the schedule that shortens it.

In either of its scalings, MALA's limit is one Langevin diffusion on a changing clock. So its law
moves along one path, and ℓ only sets the pace: an accepted step of variance 2δ advances the
diffusion's time τ by about δ. Where the limit accepts every proposal, it would let ℓ grow without
bound. So the acceptance comes from the forecast in the user's own dimension, at each τ. The number
of accepted steps is random, and the chains' law is a mixture over τ.

The plan keeps δ E|V″| below 0.1, or below its value at the stationary step if that is larger. A
burn-in that is over 1,000 times the shortest is not simulated.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.engine.executor import Progress
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.metropolis.proposals import TRANSIENT_MALA
from limitcore.metropolis.step_size import Step, StepSchedule, ell_at
from limitcore.metropolis.target import ProductTarget, Start, Stratum
from limits.metropolis.approach import DistanceCurve
from limits.metropolis.dynamics import ClaimedDynamics
from limits.metropolis.fokker_planck import Evolution, SolvedLaw
from limits.metropolis.forecast import SamplerForecast

_STAGES, _SIZES, _CHAINS, _ROWS = 60, 36, 4096, 16
_MOST_SOLVER_STEPS = 20_000
_LONGEST_STEP = 0.1
"""Of δ V″, unless the stationary step is longer. A longer one leaves the diffusion's path."""
_BATCH = 0.02
"""Steps are taken in batches of this share of those so far."""


class LangevinPath:
    """The diffusion's laws from a start to its target, and MALA's acceptance along them.

    Every ℓ is at the transient scaling, so δ = ℓ²/√N. `stationary` is the best one at the target.
    """

    def __init__(
        self,
        target: ProductTarget,
        start: Start,
        dim: int,
        stationary: float,
        level: float,
        progress: Progress,
    ) -> None:
        self._dim, self._clock, self._level = dim, TRANSIENT_MALA.steps_per_time(dim), level
        self._stationary, information = stationary, target.information
        # The stationary step is accepted only within about N^(−1/3) of the target.
        stages = _stages(target, start, max(min(level / 4, 0.03 / dim ** (1 / 3)), 3e-4))
        self._times, levels = np.array([t for t, _ in stages]), midpoints(400)
        quantiles = target.law.ppf(levels)
        self._gaps = np.array([law.cdf(quantiles) - levels for _, law in stages])
        forecasts = [_forecast(target, law) for _, law in stages]
        bends = [(each.points.weights, each.curvature) for each in forecasts]
        self._bend = np.array([weights @ bend for weights, bend in bends])
        stiffness = np.maximum([weights @ np.abs(bend) for weights, bend in bends], information)
        longest = np.sqrt(max(_LONGEST_STEP * self._clock, stationary**2 * information) / stiffness)
        self._ells = np.geomspace(
            longest.min() / (8 * dim**0.25), 4 * max(longest.max(), stationary), _SIZES
        )
        self._chances = np.empty((len(stages), _SIZES))
        for k, forecast in enumerate(forecasts):
            self._chances[k] = [forecast.step(ell, dim).acceptance for ell in self._ells]
            progress((k + 1) / len(stages))
        self._fastest = np.array([self._greedy(k, most) for k, most in enumerate(longest)])

    def _chance(self, stage: int, ell: Array | float) -> Array:
        """log(−log acceptance) is about linear in log ℓ."""
        rates = np.log(-np.log(np.clip(self._chances[stage], 1e-300, 1 - 1e-9)))
        return np.exp(-np.exp(np.interp(np.log(ell), np.log(self._ells), rates)))

    def _greedy(self, stage: int, most: float) -> float:
        ells = np.geomspace(self._ells[0], most, 400)
        return float(ells[np.argmax(ells**2 * self._chance(stage, ells))])

    def _walk(self, ell_for: Callable[[int, Array], float]) -> Iterator[tuple[int, float, Array]]:
        """The step number, the ℓ that follows it, and the τ of many chains."""
        rng, tau, step = Source(0, "burn-in").generator(), np.zeros(_CHAINS), 0
        while step < inputs.MOST_STEPS:
            yield step, (ell := ell_for(step, tau)), tau
            batch, delta = max(int(_BATCH * step), 1), ell**2 / self._clock
            reached = range(*np.searchsorted(self._times, [tau.min(), tau.max()]) + np.r_[-1, 1])
            near = [k for k in reached if 0 <= k < len(self._times)]
            chances = np.interp(tau, self._times[near], [self._chance(k, ell) for k in near])
            # An Euler step shrinks a deviation by 1 − δV″, which is a little more than exp(−δV″).
            gain = delta * (1 + np.clip(delta * np.interp(tau, self._times, self._bend), -1, 1) / 2)
            tau, step = tau + gain * rng.binomial(batch, chances), step + batch

    def _distance(self, tau: Array) -> float:
        place = np.interp(tau, self._times, np.arange(count := len(self._times)))
        lower = np.minimum(place.astype(np.intp), count - 2)
        shares = np.bincount(lower, 1 - (place - lower), count)
        shares += np.bincount(lower + 1, place - lower, count)
        return float(np.abs(shares @ self._gaps).max() / len(tau))

    def descent(self, ell: Step) -> DistanceCurve:
        rows = []
        for step, _, tau in self._walk(lambda k, _: float(ell_at(ell, k / self._clock))):
            rows.append((step / self._clock, self._distance(tau)))
            if rows[-1][1] <= self._level / 2 or tau.min() >= self._times[-1]:
                break
        return DistanceCurve(*np.array(rows).T)

    def schedule(self) -> StepSchedule:
        """At each step, the fastest ℓ that suits both the chains that lag and those that lead."""

        def fastest(_: int, tau: Array) -> float:
            usual = np.quantile(tau, [0.02, 0.5, 0.98])
            return float(np.interp(usual, self._times, self._fastest).min())

        rows = []
        for step, ell, tau in self._walk(fastest):
            rows.append((step / self._clock, ell))
            if np.quantile(tau, 0.02) >= self._times[-1]:
                break
        rows.append((1.1 * rows[-1][0] + 1 / self._clock, self._stationary))
        return StepSchedule([[float(f"{x:.4g}") for x in row] for row in _corners(np.array(rows))])


def _stages(target: ProductTarget, start: Start, near: float) -> list[tuple[float, SolvedLaw]]:
    """Times τ and laws of dZ = −V′(Z) dτ + √2 dW, until it is this near the target in KS."""
    plain = ClaimedDynamics(target, 1.0, drift=1.0, squared_diffusion=2.0)
    evolution, states, travelled = Evolution(target, start, plain, 2), [], [0.0]
    gaps: list[float] = []
    lower, centre, upper = target.law.ppf([0.25, 0.5, 0.75])
    before = None
    for state in islice(evolution.states(), _MOST_SOLVER_STEPS):
        law = evolution.law(state)
        gaps.append(np.abs(law.cdf(law.edges) - target.law.cdf(law.edges)).max())
        states.append(state)
        now = np.array([law.mean(), law.std()])
        if before is not None:
            scale = abs(now[0] - centre) + (upper - lower) / 2
            shift = np.abs(now - before).sum()
            travelled.append(travelled[-1] + shift / scale + abs(math.log(gaps[-1] / gaps[-2])))
            if gaps[-1] <= near or state.t * target.information > 1e9:
                break
        before = now
    chosen = np.searchsorted(travelled, np.linspace(0, travelled[-1], _STAGES))
    return [(states[k].t, evolution.law(states[k])) for k in np.unique(chosen)]


def _forecast(target: ProductTarget, law: SolvedLaw) -> SamplerForecast:
    strata = []
    for scale, weight, part in law.parts:
        x = (part.edges[1:] + part.edges[:-1]) / 2
        kept = (part.masses > 1e-14) & np.isfinite(target(x / scale))
        strata.append(Stratum(scale, x[kept], weight * part.masses[kept]))
    return SamplerForecast.of(target, TRANSIENT_MALA, strata, coarse=True, count=512)


def _corners(rows: Array) -> Array:
    """The few rows whose straight lines stay nearest to all of them."""
    kept = [0, len(rows) - 1]
    while len(kept) < _ROWS:
        misses = np.abs(np.log(np.interp(rows[:, 0], *rows[kept].T) / rows[:, 1]))
        if misses.max() < 0.02:
            break
        kept = sorted([*kept, int(misses.argmax())])
    return rows[kept]
