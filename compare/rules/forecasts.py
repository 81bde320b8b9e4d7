"""What a rule's linearised recursion predicts on each rung, and far beyond the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from compare.rules.rescaling import Rung
from compare.verdicts.forecast_fit import Moment, MomentForecast, moment_of
from limitcore import inputs
from limitcore.curves import log_spaced
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Covariance
from limitcore.schedule import Schedule
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.limit import RuleLimit
from limits.rules.recursion import Recursion

_POINTS = 49
Moments = tuple[Array, Array]


def moment(mean: Array, cov: Array) -> Moment:
    return Moment(mean, Covariance(np.eye(len(mean)), cov))


def sizes_ahead(first: float) -> list[int]:
    """Numbers of steps, or inverted step sizes."""
    return log_spaced(min(max(first, 1), 1e11), inputs.MOST_STEPS, _POINTS).tolist()


@dataclass(frozen=True, eq=False)
class Forecasts:
    """Of the errors about a claimed centre, which need not be the true x*."""

    truth: RuleLimit
    """The measured limit of the rule that was run, under the runs' schedule."""
    rungs: Sequence[Rung]
    offset: Array
    """x* less the claimed centre. It is exactly 0 unless the two clearly differ."""

    def _recursion(self, rung: Rung) -> Recursion:
        return self.truth.recursion(rung.schedule, average=rung.average)

    def _at(self, rung: Rung, steps: list[int]) -> list[Moments]:
        """Of the recursion's whole state, about the true x*."""
        own = self._recursion(rung)
        if not rung.schedule.alpha:
            return [own.stationary()] * len(steps)
        start = rung.setup.x0 if rung.setup else self.truth.pinned.program.layout.x0
        found = own.from_a_start(start - self.truth.optimum, steps)
        return [found[n] for n in steps]

    def _claimed(self, moments: Moments, scale: float) -> Moment:
        part = slice(-len(self.offset), None)
        return moment(moments[0][part] + self.offset / scale, moments[1][part, part])

    @cached_property
    def _process(self) -> OrnsteinUhlenbeck | None:
        """The true limit of the claimed errors. None if they grow for ever."""
        try:
            process = self.truth.average_process if self.rungs[-1].average else self.truth.u_process
        except InputError:
            return None
        return None if self.offset.any() else process

    def marginals(self) -> MomentForecast | None:
        last = self.rungs[-1]
        with np.errstate(all="ignore"):
            now = [
                self._claimed(self._at(rung, [int(rung.steps[-1])])[0], rung.scale(rung.steps)[-1])
                for rung in self.rungs
            ]
            if last.schedule.alpha:
                sizes = sizes_ahead(self.rungs[0].size)
                later = map(self._claimed, self._at(last, sizes), last.scale(np.array(sizes)))
            else:
                sizes = sizes_ahead(1 / self.rungs[0].size)
                steady = (self.truth.recursion(Schedule.constant(1 / k)) for k in sizes)
                later = map(
                    self._claimed, (each.stationary() for each in steady), np.power(sizes, -0.5)
                )
            ahead = {size: each for size, each in zip(sizes, later, strict=True) if _finite(each)}
        end = None if self._process is None else moment_of(self._process.stationary)
        return _forecast(now, end, ahead)

    def innovations(self, claim: OrnsteinUhlenbeck) -> MomentForecast | None:
        """Of the state less what the claim expects of it from one lag earlier."""
        part, found = slice(-claim.dim, None), []
        for rung in self.rungs:
            assert rung.setup is not None
            steps = np.append(rung.setup.saves.earlier[rung.saves], rung.steps)
            lag = float(np.diff(rung.clock(steps))[0])
            with np.errstate(all="ignore"):
                mean, cov = self._at(rung, [int(steps[0])])[0]
                move = self._recursion(rung).over_a_lag(*steps.tolist())
                weight = move.matrix[part]
                weight[:, part] -= (decay := expm(-lag * claim.mean_reversion))
                then, now = (self.offset / scale - claim.mean for scale in rung.scale(steps))
                spread = weight @ cov @ weight.T + move.noise[part, part]
                found.append(moment(weight @ mean + move.push[part] + now - decay @ then, spread))
        if (true := self._process) is None:
            return _forecast(found, None, {})
        weight = expm(-lag * true.mean_reversion) - decay
        spread = weight @ true.stationary.cov() @ weight.T + true.law(lag, x0=true.mean).cov()
        return _forecast(found, moment(decay @ claim.mean - claim.mean, spread), {})


def _finite(found: Moment) -> bool:
    return bool(np.abs(found.mean).max() < 1e100 and np.abs(found.spread.core).max() < 1e200)


def _forecast(
    rungs: list[Moment], end: Moment | None, ahead: dict[int, Moment]
) -> MomentForecast | None:
    """A linear recursion overflows at steps that are unstable, though the rule itself may not."""
    if not _finite(rungs[-1]):
        return None
    usable = [each if _finite(each) else rungs[-1] for each in rungs]
    return MomentForecast(usable, False, end, ahead=ahead)
