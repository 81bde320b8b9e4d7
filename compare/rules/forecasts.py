"""What a rule's linearised recursion predicts on each rung, and far beyond the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver.forecasts import Forecast, Moments
from compare.paths.forecasts import COARSER, sizes_ahead
from compare.rules.rescaling import Rung
from compare.verdicts.theory import Outlook
from limitcore.inputs import Array
from limitcore.rules.step_sizes import StepSizes
from limitcore.rules.time_scales import Indices
from limits.rules.limit import RuleLimit
from limits.rules.recursion import Recursion

State = tuple[Array, Array]
"""The mean and the covariance of the recursion's whole state, about the true x*."""


@dataclass(frozen=True, eq=False)
class ForecastAtRest(Forecast):
    """Of the errors about a claimed centre, which need not be the true x*."""

    truth: RuleLimit
    """The measured limit of the rule that was run, under the runs' schedule."""
    rungs: Sequence[Rung]
    offset: Array
    """x* less the claimed centre. It is exactly 0 unless the two clearly differ."""
    outlook = Outlook("linearised")

    @property
    def is_usable(self) -> bool:
        """A linear recursion overflows at steps that are unstable, though the rule may not."""
        return _is_finite(self._at(len(self.rungs) - 1, 0.0))

    def at(self, rung: int, t: float) -> Moments:
        moments = self._at(rung, t)
        return moments if _is_finite(moments) else self._at(len(self.rungs) - 1, 0.0)

    def _at(self, rung: int, t: float) -> Moments:
        step = self.rungs[rung].step_before(-t)
        return self._claimed(self._state(rung, step), self.rungs[rung].scale(step))

    def over_a_lag(self, rung: int, s: float, t: float, weight: Array) -> Moments:
        own = self.rungs[rung]
        first, last = own.step_before(-s), own.step_before(-t)
        moments = self._between(own, self._state(rung, first), first, last, weight)
        return moments if _is_finite(moments) else self.at(rung, t)

    def _between(self, rung: Rung, state: State, first: int, last: int, weight: Array) -> Moments:
        """Give the moments of X(last) − weight · X(first), from the state at the first step."""
        part, (mean, cov) = self._part, state
        with np.errstate(all="ignore"):
            move = self._recursion(rung).over_a_lag(first, last)
            carried = move.matrix[part]
            carried[:, part] -= weight
            then, now = (self.offset / rung.scale([first, last]))[:, rung.coordinates]
            return Moments.of(
                carried @ mean + move.push[part] + now - weight @ then,
                carried @ cov @ carried.T + move.noise[np.ix_(part, part)],
            )

    @cached_property
    def _far(self) -> dict[int, tuple[Rung, State]]:
        """For many sizes: a rung with the steps of that size, and the state there."""
        last = self.rungs[-1]
        with np.errstate(all="ignore"):
            if last.schedule.falls:
                sizes = sizes_ahead(self.rungs[0].size)
                states = self._states(last, sizes)
                return {n: (last, state) for n, state in zip(sizes, states, strict=True)}
            sizes = sizes_ahead(1 / self.rungs[0].size)
            rungs = {
                k: replace(last, schedule=StepSizes.constant(1 / k, len(self.offset)))
                for k in sizes
            }
            return {k: (rung, self._states(rung, [k])[0]) for k, rung in rungs.items()}

    def ahead(self, t: float) -> dict[int, Moments]:
        with np.errstate(all="ignore"):
            moments = {
                size: self._claimed(state, rung.scale(size))
                for size, (rung, state) in self._far.items()
            }
        return {size: each for size, each in moments.items() if _is_finite(each)}

    def ahead_over_a_lag(self, s: float, t: float, weight: Array) -> dict[int, Moments]:
        moments = {}
        for size, (rung, state) in list(self._far.items())[::COARSER]:
            if (last := rung.step_after(size, t - s)) is not None:
                moments[size] = self._between(rung, state, size, last, weight)
        return {size: each for size, each in moments.items() if _is_finite(each)}

    def _recursion(self, rung: Rung) -> Recursion:
        return self.truth.recursion(rung.schedule, average=rung.average)

    @property
    def _part(self) -> Indices:
        """The places of what is compared, in the recursion's state."""
        last = self.rungs[-1]
        return last.coordinates + len(self.offset) * last.average

    @cached_property
    def _known(self) -> dict[tuple[int, int], State]:
        return {}

    def _state(self, rung: int, step: int) -> State:
        own = self.rungs[rung]
        key = rung, step if own.schedule.falls else 0
        if key not in self._known:
            with np.errstate(all="ignore"):
                self._known[key] = self._states(own, [step])[0]
        return self._known[key]

    def _states(self, rung: Rung, steps: list[int]) -> list[State]:
        recursion = self._recursion(rung)
        if not rung.schedule.falls:
            return [recursion.stationary()] * len(steps)
        states = recursion.from_a_start(self.truth.first_error, steps)
        return [states[n] for n in steps]

    def _claimed(self, state: State, scale: Array) -> Moments:
        part, offset = self._part, (self.offset / scale)[self.rungs[-1].coordinates]
        return Moments.of(state[0][part] + offset, state[1][np.ix_(part, part)])


def _is_finite(moments: Moments) -> bool:
    return bool(np.abs(moments.mean).max() < 1e100 and np.abs(moments.spread.core).max() < 1e200)
