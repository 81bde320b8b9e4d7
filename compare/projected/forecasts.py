"""The forecast for each rung of an LPSA ladder and far beyond it, in a claim's own scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import expm

from compare.projected import claims
from compare.projected.rescaling import Rescaling
from compare.projected.rungs import LPSARung
from compare.verdicts.forecast_fit import Moment, MomentForecast, moment_of
from discrete.projected.journey import LPSASetup
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limitcore.laws import Covariance
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.projected.forecast import (
    Forecast,
    far_steps,
    part_moments,
    propagate,
    u_difference,
    u_pair,
)
from limits.projected.regimes import LPSALimit

_SHORTEST_SPAN = 10
"""A forecast from a run's own first rung says nothing about a rung close to that one."""


class Forecasts:
    def __init__(self, rungs: Sequence[LPSARung], truth: LPSALimit | None, x0: Array | None):
        """`truth` is the limit of the model that was run. For a user's own run, `x0` is None."""
        self.rungs, self.truth, self.x0 = rungs, truth, x0
        self.found: list[Forecast] = []
        try:
            self.found = [] if truth is None else self._forecast(truth)
        except (DivergenceError, InputError):
            # A linearisation can overflow where the problem does not, and some have no forecast.
            return
        if self.found and not self.found[-1].reliable[self.found[-1].times == rungs[-1].n].all():
            self.found = []

    def _forecast(self, truth: LPSALimit) -> list[Forecast]:
        first, last = self.rungs[0], self.rungs[-1]
        far = far_steps(truth.problem)
        steps = np.union1d([(rung.earlier_n, rung.n) for rung in self.rungs], far[far > first.n])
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

    def moments(self, scale: Rescaling) -> MomentForecast | None:
        truth = self._truth_for(scale)
        if truth is None or (scale.part == "v" and truth.v is None):
            return None
        pairs = zip(self.found, self.rungs, strict=True)
        moments = [_moment(forecast, scale, rung.n) for forecast, rung in pairs]
        ahead = {n: _moment(self.found[-1], scale, n) for n in self._dense.tolist()}
        return self._labelled(moments, claims.destination(truth, scale, self.x0), ahead)

    def increments(self, scale: Rescaling) -> MomentForecast | None:
        """Of u."""
        if (truth := self._truth_for(scale)) is None:
            return None
        moments, origins = [], []
        for rung, forecast in zip(self.rungs, self.found, strict=True):
            steps = [rung.n, rung.earlier_n]
            later, earlier = (_moment(forecast, scale, n) for n in steps)
            i, j = np.searchsorted(forecast.times, steps)
            spread = u_difference(forecast, (i, j), scale.factor(steps))
            moments.append(Moment(later.mean - earlier.mean, spread))
            origins.append(later)
        end, process = claims.destination(truth, scale, self.x0), truth.u_process
        if end is not None and process is not None and scale.power > truth.u_power - 1e-12:
            end = moment_of(claims.increment_law(process, scale, self.rungs[-1].lag(scale)))
        elif end is not None:
            end = Moment(0 * end.mean, end.spread * 0.0)
        return replace(self._labelled(moments, end, {}), origins=origins)

    def innovations(self, scale: Rescaling, claim: OrnsteinUhlenbeck) -> MomentForecast | None:
        """Of u less what the claimed process expects of it from the earlier state."""
        if (truth := self._truth_for(scale)) is None:
            return None
        moments, origins, eye = [], [], np.eye(scale.dim)
        for rung, forecast in zip(self.rungs, self.found, strict=True):
            steps, lag = [rung.n, rung.earlier_n], rung.lag(scale)
            later, earlier = (_moment(forecast, scale, n) for n in steps)
            (i, j), (a, b) = np.searchsorted(forecast.times, steps), scale.factor(steps)
            decay = expm(-lag * claim.mean_reversion)
            spread = u_pair(forecast, (i, j), (a * eye, -b * decay))
            moments.append(Moment(later.mean - claim.expected(earlier.mean, lag), spread))
            origins.append(later)
        end, process = claims.destination(truth, scale, self.x0), truth.u_process
        if end is not None:
            spread = end.spread * 0.0
            if isinstance(process, OrnsteinUhlenbeck) and scale.power > truth.u_power - 1e-12:
                own, cross = process.autocovariance(0), process.autocovariance(lag)
                core = np.block([[own, cross], [cross.T, own]])
                spread = Covariance(np.hstack([eye, -decay]), core)
            end = Moment(end.mean - claim.expected(end.mean, lag), spread)
        return replace(self._labelled(moments, end, {}), origins=origins)

    def mean_squares(self, scale: Rescaling) -> tuple[Array, Array]:
        """Many steps n, and the part's mean square at each, not rescaled."""
        if self._truth_for(scale) is None:
            return np.empty(0), np.empty(0)
        n = self._dense
        return n.astype(float), np.array([_mean_square(self.found[-1], scale, k) for k in n])

    def mean_square(self, scale: Rescaling, rung: LPSARung) -> float:
        """By the forecast of the rung's own run. NaN if there is none to rely on."""
        if self._truth_for(scale) is None:
            return np.nan
        forecast = self.found[self.rungs.index(rung)]
        reliable = forecast.reliable[forecast.times == rung.n].all()
        return _mean_square(forecast, scale, rung.n) if reliable else np.nan

    @property
    def _dense(self) -> np.ndarray:
        forecast = self.found[-1]
        return forecast.times[forecast.reliable & (forecast.times >= self.rungs[0].n)]

    def _truth_for(self, scale: Rescaling) -> LPSALimit | None:
        """A forecast knows only its own split of x into u and v."""
        if not self.found or self.truth is None:
            return None
        own, other = self.truth.problem.feasible, scale.feasible
        pairs = ((getattr(own, a), getattr(other, a)) for a in ("shares", "projector", "offset"))
        same = all(a.shape == b.shape and np.allclose(a, b, 1e-9, 1e-12) for a, b in pairs)
        return self.truth if same else None

    def _labelled(
        self, rungs: list[Moment], end: Moment | None, ahead: dict[int, Moment]
    ) -> MomentForecast:
        ours = self.x0 is not None
        exact = ours and all(forecast.exact and forecast.reliable.all() for forecast in self.found)
        return MomentForecast(rungs, exact, end, ours, ahead)


def _moment(forecast: Forecast, scale: Rescaling, n: int) -> Moment:
    index, factor = int(np.searchsorted(forecast.times, n)), float(scale.factor(n))
    mean, spread = part_moments(forecast, scale.part, index, scale.centre)
    return Moment(mean * factor, spread * factor**2)


def _mean_square(forecast: Forecast, scale: Rescaling, n: int) -> float:
    index = int(np.searchsorted(forecast.times, n))
    if scale.part == "v":
        return float(forecast.v_square[index])
    mean, spread = part_moments(forecast, "u", index, scale.centre)
    return float(mean @ mean) + spread.total
