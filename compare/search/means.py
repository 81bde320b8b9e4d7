"""What to simulate next for a claim about a mean.

Beside its term, a mean's noise may grow fast along the ladder, so a size that is nearer the limit
than it need be can cost a hundred times as much. The search therefore takes short strides, stays at
the first size whose gap leaves room in the tolerance, and gives each rung the replicas that its own
noise asks for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from compare.measures import Verdict
from compare.results import Result
from compare.search.experiment import Experiment, Order
from compare.search.moves import Move, Planner
from compare.verdicts import rule, thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.validity import why_invalid
from limitcore.errors import InputError
from limitcore.text import round_up
from limits.expectation import Expectation

FULL_REPLICAS, _MOST_REPLICAS = 8192, 2**21
_GROWTH = 32
"""The most by which one move multiplies a rung's replicas, since few measure its noise roughly."""
_ROOM = 0.65
"""Of the tolerance. A larger gap leaves so little room for an interval that a nearer size is
cheaper."""
_NEARLY_WITHIN = 2
"""Tolerances. A gap this small that has fallen over two strides is followed down, since it would
take far more replicas to see it stall."""
_ERRORS_IN_THE_ROOM = 3.5
"""The room must hold the interval's two standard errors, and the noise of the estimate."""
_ERRORS_IN_A_TOLERANCE = 6
"""A gap is known well enough to plan by once its standard error is this many times below that."""
_ERRORS_IN_A_STALL = 6
"""In what a stalled gap exceeds a falling one by. The rule takes up to four, of two rungs'
noise."""
_GEOMETRIC = 1e-9
"""A term that falls to this share of itself over the usual first rungs would be lost in
rounding."""


def suited_to(claim: object, experiment: Experiment) -> Experiment:
    """Adapt an experiment to a claim about a mean. For any other claim it stays as it is."""
    if not isinstance(claim, Expectation):
        return experiment
    if experiment.for_a_mean:
        experiment = experiment.for_a_mean(claim.of)
    if experiment.over == "step size":
        experiment = replace(experiment, first_size=2 * experiment.first, own_stride=2.0)
    elif last := _end_of_a_geometric_term(claim, experiment):
        experiment = replace(experiment, first_size=max(round(last / 4), 2), own_stride=2.0)
    # A number is the limit at the asked times alone, while a curve can be taken at any step.
    return replace(experiment, lands_on_times=not claim._limit_has_time)


def _end_of_a_geometric_term(claim: Expectation, experiment: Experiment) -> float | None:
    """Give the size by which the term has fallen a millionfold. None if it falls like a power."""
    sizes = np.unique(np.geomspace(1, experiment.first * experiment.stride**2, 64).round())
    try:
        terms = np.abs([claim._term_at(size, 1.0) or 0.0 for size in sizes[1:].tolist()])
    except InputError:
        return None
    if not terms[-1] < _GEOMETRIC * terms[sizes[1:] >= experiment.first][0] + 1e-300 < terms.max():
        return None
    return float(sizes[1:][terms > 1e-6 * terms.max()][-1])


@dataclass(frozen=True)
class MeanPlanner(Planner):
    def is_flawed(self, result: Result) -> bool:
        """No size mends the flaw of a mean. `after` ends the search once replicas have not."""
        return False

    def probe_replicas(self, result: Result) -> int:
        return max(self.fewest_to_decide, result.replicas[-1] // 2)

    def has_doubts(self, result: Result) -> bool:
        """Tell whether a gap that is within the tolerance may yet leave it, or lacks its fit.

        A scout is too few to show a heavy tail, and its draws have chosen its size.
        """
        if result.replicas[-1] < self.fewest_to_decide:
            return True
        return any(map(_may_leave, result._evidence)) or bool(self._for_a_fit(result))

    def past_the_top(self, result: Result) -> Move:
        seen = _deciding(result)
        return self._nearer(seen, self._stride(seen), seen.last.mean.standard_error)

    def after(self, result: Result) -> Move:
        seen = _deciding(result)
        gap, tolerance = seen.last.mean, seen.tolerance.w1
        size, error = abs(gap.value), gap.standard_error
        usual = tolerance / _ERRORS_IN_A_TOLERANCE
        if result.verdict == Verdict.AGREES:
            if result.replicas[-1] < self.fewest_to_decide:
                return Move([Order(result.sizes[-1], self.replicas)])
            if orders := self._for_a_fit(result):
                return Move(orders)
            return self._sharper(seen, usual) or self._nearer(seen, self.experiment.stride, usual)
        if why_invalid(seen) and self._is_blurred_by_a_miss(result):
            return self._nearer(seen, self._stride(seen), usual)
        if why_invalid(seen) and gap.radius <= thresholds.LOST_IN_NOISE:
            replicas = seen.last.rung.replicas
            more = Order(seen.ladder.sizes[-1], max(4 * replicas, self.replicas))
            return Move([more] if replicas <= 4 * self.replicas else [])
        if size - 2 * error > _ROOM * tolerance or seen.is_within:
            return self._follow(seen)
        if error > 1.5 * usual:
            return self._sharper(seen, usual) or _OUT_OF_REPLICAS
        if size > _ROOM * tolerance:
            return self._nearer(seen, 2, usual)
        wanted = min((tolerance - size) / _ERRORS_IN_THE_ROOM, error / 1.4)
        return self._sharper(seen, wanted) or self._nearer(seen, 2, usual)

    def _is_blurred_by_a_miss(self, result: Result) -> bool:
        """Tell whether the steps' miss of the time is in the way, and a nearer size would mend it.

        Beside a term it may be no smaller there.
        """
        seen = _deciding(result)
        if seen.ratio or not self.experiment.lands_on_times or not self.experiment.clock:
            return False
        gap = seen.last.mean
        least = min(gap.standard_error, thresholds.NEGLIGIBLE_SHARE * seen.tolerance.w1)
        return seen.last.rung.time != result.deciding.time and gap.allowance > least

    def _follow(self, seen: Evidence) -> Move:
        """Follow a gap that is surely there down to the tolerance, or until it is seen to stay."""
        trend, ladder, tolerance = seen.trend("mean"), seen.ladder, seen.tolerance.w1
        size = abs(trend.last.value)
        is_falling = trend.falls(thresholds.CLOSING_Z) and not trend.levels_off_above(size / 2)
        if (landmarks := ladder.landmarks) and size < _NEARLY_WITHIN * tolerance:
            is_falling |= trend.excess(seen.expected_rate, landmarks[0]) < -thresholds.FALL_Z
        if seen.claim_is_derived or (is_falling and not seen.claim_is_another):
            fitted = seen.distance.fitted_rate()
            rate = float(np.clip(fitted.value if fitted else 1.0, 0.2, 1.0))
            # With no theorem behind the claim, the fall may level off before the aim is reached.
            longest = ladder.needed_span if seen.claim_is_derived else self._stride(seen)
            factor = float(np.clip((2 * size / tolerance) ** (1 / rate), 2, longest))
            ahead = size / factor**rate
            return self._nearer(seen, factor, max(ahead, tolerance) / _ERRORS_IN_A_TOLERANCE)
        stride = self._stride(seen)
        excess = size * (1 - stride ** -(thresholds.SHARE_OF_RATE * seen.expected_rate))
        wanted = max(excess, seen.floor(trend) / 4) / _ERRORS_IN_A_STALL
        apart = ladder.reach[-1] / ladder.reach[ladder.baseline]
        is_ready = ladder.can_disagree and apart > 0.75 * stride
        if is_ready and not (rule.stalled_gaps(seen) and seen.further_move):
            return self._sharper(seen, wanted) or self._nearer(seen, stride, wanted)
        return self._nearer(seen, stride, wanted)

    @staticmethod
    def _stride(seen: Evidence) -> float:
        """Three rungs this far apart can refute a claim."""
        return max(math.sqrt(seen.ladder.needed_span), 2.0)

    def _sharper(self, seen: Evidence, error: float) -> Move | None:
        """Add replicas to the last rung and to the one that it is compared with, if that helps."""
        orders = []
        for rung in dict.fromkeys([seen.ladder.baseline, len(seen.measurements) - 1]):
            measured = seen.measurements[rung]
            present = measured.rung.replicas
            wanted = max(error, abs(measured.mean.value - seen.last.mean.value) / 8)
            needed = present * (measured.mean.standard_error / wanted) ** 2
            count = self._rounded(min(needed, _GROWTH * max(present, self.replicas)))
            if needed > present and count > 1.2 * present:
                orders.append(Order(measured.rung.size, count))
        return Move(orders) if orders else None

    def _nearer(self, seen: Evidence, factor: float, error: float) -> Move:
        """Add a rung, whose noise is foreseen from how that has grown so far."""
        ladder = seen.ladder
        size = self.experiment.size_at(ladder.reach[-1] * factor)
        before, last = (
            each.mean.standard_error * each.rung.replicas**0.5
            for each in (seen.measurements[ladder.baseline], seen.last)
        )
        growth = 0.0
        if before and last and seen.has_several_rungs:
            apart = math.log(ladder.reach[-1] / ladder.reach[ladder.baseline])
            growth = float(np.clip(math.log(last / before) / apart, -1, 2))
        needed = (last * factor**growth / error) ** 2
        most = _GROWTH * max(seen.last.rung.replicas, self.replicas)
        if not last:
            return Move([Order(size, self.fewest_to_decide)])
        return Move([Order(size, self._rounded(min(needed, most)))])

    def _rounded(self, replicas: float) -> int:
        return min(int(round_up(max(replicas, self.fewest_to_decide), 2)), _MOST_REPLICAS)

    def _for_a_fit(self, result: Result) -> list[Order]:
        """With no term, put rungs where the mean still differs from its limit, until three do."""
        seen = _deciding(result)
        if seen.ratio or result.fit or len(seen.measurements) > 6:
            return []
        clear = [
            each.rung
            for each in seen.measurements
            if abs(each.mean.value) > 2 * (each.mean.radius + each.mean.allowance)
        ]
        if not clear:
            return []
        reach = self.experiment.reach(clear[-1].size)
        sizes = {self.experiment.size_at(reach * factor) for factor in (0.5, 0.7, 1.5)}
        fresh = sorted(sizes - set(seen.ladder.sizes), key=self.experiment.reach)
        is_inside = [self.experiment.reach(size) < seen.ladder.reach[-1] for size in fresh]
        count = max(self.replicas, result.replicas[-1])
        return [Order(size, count) for size, ok in zip(fresh, is_inside, strict=True) if ok]


_OUT_OF_REPLICAS = Move(
    [], why_none="The search takes no more replicas. Widen the tolerance, or give other sizes."
)


def _deciding(result: Result) -> Evidence:
    study: Sequence[Evidence] = result._evidence
    return study[result.checks.index(result.deciding)]


def _may_leave(seen: Evidence) -> bool:
    """Tell whether a gap might end beyond the tolerance, once its smaller terms have gone."""
    if seen.claim_is_derived:
        return False
    if (landmarks := seen.ladder.landmarks) is None:
        return True
    trend, before = seen.trend("mean"), landmarks[1]
    if abs(trend.values[before]) > thresholds.NEAR_MISS * seen.tolerance.w1:
        return False
    rate = 1.0 if seen.ladder.over == "step size" else 0.5
    left = 1 / ((seen.ladder.reach[-1] / seen.ladder.reach[before]) ** rate - 1)
    end = trend.values[-1] + left * (trend.values[-1] - trend.values[before])
    error = math.hypot((1 + left) * trend.errors[-1], left * trend.errors[before])
    return bool(abs(end) + error > seen.tolerance.w1)
