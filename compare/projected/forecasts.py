"""The forecast for each rung of an LPSA ladder and far beyond it, in a claim's own scale."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from compare.driver.forecasts import Forecast, Moments
from compare.projected.rescaling import Rescaling
from compare.projected.rungs import LPSARung
from compare.verdicts.theory import Outlook
from discrete.projected.journey import LPSASetup
from discrete.saves import Counts, earliest_over_steps, plan_saves
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.schedule import Schedule, clock_between
from limits.projected import forecast as lpsa
from limits.projected.forecast import (
    far_steps,
    part_moments,
    propagate,
    u_pair,
)
from limits.projected.regimes import LPSALimit

_SHORTEST_SPAN = 10
"""A forecast from a run's own first rung says nothing about a rung close to that one."""
_PAIRS = 8
"""The sizes beyond the ladder at which the moves are forecast. Each takes a solution of its own."""
_LAG_ROUNDING = 0.005
"""A lag of a few steps is off by more than this share, which would pass for a gap."""


class Forecasts:
    def __init__(self, rungs: Sequence[LPSARung], truth: LPSALimit | None, x0: Array | None):
        """`truth` is the limit of the model that was run. For a user's own run, `x0` is None."""
        self.rungs, self.truth, self.x0 = rungs, truth, x0
        self.found: list[lpsa.Forecast] = []
        self.pairs: list[tuple[int, int]] = []
        """Steps far beyond the ladder, each after the step that lies one lag before it."""
        try:
            self.found = [] if truth is None else self._forecast(truth)
        except (DivergenceError, InputError):
            # A linearisation can overflow where the problem does not, and some have no forecast.
            return
        if self.found and not self.found[-1].reliable[self.found[-1].times == rungs[-1].n].all():
            self.found = []

    def _forecast(self, truth: LPSALimit) -> list[lpsa.Forecast]:
        first, last = self.rungs[0], self.rungs[-1]
        far = far_steps(truth.problem)
        far = far[far > first.n]
        self.pairs = _lagged_pairs(truth.schedule, far[:: -max(len(far) // _PAIRS, 1)][::-1], last)
        own = [(rung.earlier_n, rung.n) for rung in self.rungs]
        steps = np.union1d(np.ravel([*own, *self.pairs]), far)
        steps = steps[steps >= first.earlier_n]
        self.pairs = [pair for pair in self.pairs if pair[0] >= first.earlier_n]
        if self.x0 is None:
            # The start of a user's own run is unknown, but its first rung's moments are not.
            hidden = truth.schedule.form.has_control
            if last.n < _SHORTEST_SPAN * first.n or first.run.replicas < 2 or hidden:
                return []
            start = (first.earlier_n, first.earlier)
            return [propagate(truth.problem, truth.schedule, steps, *start)] * len(self.rungs)
        by_run = {}
        for run in {rung.run for rung in self.rungs}:
            assert isinstance(run.setup, LPSASetup)
            problem, saves = run.setup.problem, steps[(steps <= run.times[-1]) | (run is last.run)]
            x0 = problem.feasible.spread(run.setup.x0)[None]
            by_run[run] = propagate(problem, run.setup.schedule, saves, 0, x0)
        return [by_run[rung.run] for rung in self.rungs]

    def of_part(self, scale: Rescaling) -> Forecast | None:
        truth = self.truth_for(scale) if self.found else None
        if truth is None or (scale.part == "v" and truth.v is None):
            return None
        return _PartForecast(self, scale)

    def mean_squares(self, scale: Rescaling) -> tuple[Array, Array]:
        """Many steps n, and the part's mean square at each, not rescaled."""
        if not (self.found and self.truth_for(scale)):
            return np.empty(0), np.empty(0)
        n = self.dense
        return n.astype(float), np.array([_mean_square(self.found[-1], scale, k) for k in n])

    def mean_square(self, scale: Rescaling, rung: LPSARung) -> float:
        """By the forecast of the rung's own run. NaN if there is none to rely on."""
        if not (self.found and self.truth_for(scale)):
            return np.nan
        forecast = self.found[self.rungs.index(rung)]
        reliable = forecast.reliable[forecast.times == rung.n].all()
        return _mean_square(forecast, scale, rung.n) if reliable else np.nan

    @property
    def dense(self) -> np.ndarray:
        forecast = self.found[-1]
        return forecast.times[forecast.reliable & (forecast.times >= self.rungs[0].n)]

    def truth_for(self, scale: Rescaling) -> LPSALimit | None:
        """Give the derived limit, if it splits x into u and v as this rescaling does."""
        if self.truth is None:
            return None
        own, other = self.truth.problem.feasible, scale.feasible
        pairs = ((getattr(own, a), getattr(other, a)) for a in ("shares", "projector", "offset"))
        same = all(a.shape == b.shape and np.allclose(a, b, 1e-9, 1e-12) for a, b in pairs)
        return self.truth if same else None


class _PartForecast(Forecast):
    """A rung has two states: its save at the time 0, and the earlier one."""

    def __init__(self, whole: Forecasts, scale: Rescaling) -> None:
        self._whole, self._scale = whole, scale
        is_ours = whole.x0 is not None
        exact = is_ours and all(each.exact and each.reliable.all() for each in whole.found)
        method = whole.found[-1].method + ("" if is_ours else ", from the first size")
        self.outlook = Outlook(method, exact=exact, binding=exact)

    def at(self, rung: int, t: float) -> Moments:
        own = self._whole.rungs[rung]
        return _moments(self._whole.found[rung], self._scale, own.earlier_n if t else own.n)

    def over_a_lag(self, rung: int, s: float, t: float, weight: Array) -> Moments:
        own = self._whole.rungs[rung]
        return self._between(self._whole.found[rung], own.earlier_n, own.n, weight)

    def ahead_over_a_lag(self, s: float, t: float, weight: Array) -> dict[int, Moments]:
        whole, last = self._whole, self._whole.rungs[-1]
        pairs = sorted({*whole.pairs, (last.earlier_n, last.n)}, key=lambda pair: pair[1])
        reliable = [pair for pair in pairs if np.isin(pair, whole.dense).all()]
        return {n: self._between(whole.found[-1], k, n, weight) for k, n in reliable}

    def _between(self, forecast: lpsa.Forecast, first: int, last: int, weight: Array) -> Moments:
        saves = np.searchsorted(forecast.times, [last, first])
        now, then = self._scale.factor([last, first])
        spread = u_pair(forecast, tuple(saves), (now * np.eye(len(weight)), -then * weight))
        later, earlier = (_moments(forecast, self._scale, n).mean for n in (last, first))
        return Moments(later - weight @ earlier, spread)

    def ahead(self, t: float) -> dict[int, Moments]:
        last = self._whole.found[-1]
        return {n: _moments(last, self._scale, n) for n in self._whole.dense.tolist()}


def _lagged_pairs(schedule: Schedule, steps: Counts, last: LPSARung) -> list[tuple[int, int]]:
    """Pair each of these steps with one that lies the last rung's lag before it, where one does."""
    clock = partial(clock_between, schedule)
    if not (lag := float(clock(last.earlier_n, last.n))):
        return []
    earlier = plan_saves(clock, steps, lag=lag, earliest=earliest_over_steps(steps)).earlier
    fits = np.isclose(clock(earlier, steps), lag, rtol=_LAG_ROUNDING)
    return list(zip(earlier[fits].tolist(), steps[fits].tolist(), strict=True))


def _moments(forecast: lpsa.Forecast, scale: Rescaling, n: int) -> Moments:
    index, factor = int(np.searchsorted(forecast.times, n)), float(scale.factor(n))
    mean, spread = part_moments(forecast, scale.part, index, scale.centre)
    return Moments(mean * factor, spread * factor**2)


def _mean_square(forecast: lpsa.Forecast, scale: Rescaling, n: int) -> float:
    index = int(np.searchsorted(forecast.times, n))
    if scale.part == "v":
        return float(forecast.v_square[index])
    mean, spread = part_moments(forecast, "u", index, scale.centre)
    return float(mean @ mean) + spread.total
