"""The forecast for each rung of an LPSA ladder, in a claim's own scale."""

from collections.abc import Sequence

import numpy as np

from compare import lpsa_claims
from compare.lpsa_rungs import LPSARung
from compare.probes import Moments
from compare.rescaling import Rescaling
from limitcore import DivergenceError, Gaussian
from limitcore.inputs import Array
from limitcore.run import LPSASetup
from limits.forecast import Forecast, propagate
from limits.regimes import LPSALimit

_MOST_OPERATIONS = 3e11
"""A forecast may cost this much, or as much as the run did."""
_SHORTEST_SPAN = 10
"""A forecast from a run's own first rung says nothing about a rung close to that one."""


class Forecasts:
    def __init__(self, rungs: Sequence[LPSARung], truth: LPSALimit | None, x0: Array | None):
        """`truth` is the limit of the model that was run. For a user's own run, `x0` is None."""
        self.rungs, self.truth, self.x0 = rungs, truth, x0
        self.found: list[Forecast] = []
        try:
            self.found = [] if truth is None else self._forecast(truth)
        except DivergenceError:  # A linearisation can overflow where the problem does not.
            return
        if self.found and not self.found[-1].reliable[-1]:
            self.found = []

    def _forecast(self, truth: LPSALimit) -> list[Forecast]:
        first, last = self.rungs[0], self.rungs[-1]
        dim, rank = truth.problem.basis.shape
        step_cost = dim**2 * (10 + 6 * rank * (rank < dim))
        if last.n * step_cost > max(_MOST_OPERATIONS, last.n * dim * last.run.replicas):
            return []
        steps = np.unique([(rung.earlier_n, rung.n) for rung in self.rungs])
        if self.x0 is None:
            # The start of a user's own run is unknown, but its first rung's moments are not.
            if last.n < _SHORTEST_SPAN * first.n or first.run.replicas < 2:
                return []
            start = (first.earlier_n, first.earlier.mean(axis=0), np.cov(first.earlier.T))
            return [propagate(truth.problem, truth.schedule, steps, *start)] * len(self.rungs)
        by_run = {}
        for run in {rung.run for rung in self.rungs}:
            assert isinstance(run.setup, LPSASetup)
            model, saves = (run.setup.problem, run.setup.schedule), steps[steps <= run.times[-1]]
            by_run[run] = propagate(*model, saves, 0, run.setup.x0, np.zeros((dim, dim)))
        return [by_run[rung.run] for rung in self.rungs]

    def moments(self, scale: Rescaling, *, increments: bool = False) -> Moments | None:
        truth = self.truth
        if not self.found or truth is None or (scale.part == "v" and truth.v is None):
            return None
        means, covs = [], []
        for rung, forecast in zip(self.rungs, self.found, strict=True):
            n, s = rung.n, rung.earlier_n
            i, j = np.searchsorted(forecast.times, [n, s])
            mean, cov = scale(forecast.mean[i], n), scale.cov(forecast.cov[i], n, n)
            if increments:
                cross = scale.cov(forecast.cross_cov(i, j), n, s)
                mean = mean - scale(forecast.mean[j], s)
                cov = cov + scale.cov(forecast.cov[j], s, s) - cross - cross.T
            means.append(mean)
            covs.append(cov)
        end = lpsa_claims.destination(truth, scale, self.x0)
        if increments and end is truth.u and truth.u_process is not None:
            end = lpsa_claims.increment_law(truth.u_process, scale, self.rungs[-1].lag(scale))
        elif increments and end is not None:
            end = Gaussian(0 * scale.centre, 0 * scale.projector)
        ours = self.x0 is not None
        exact = ours and all(forecast.exact and forecast.reliable.all() for forecast in self.found)
        return Moments(means, covs, exact, end, ours)
