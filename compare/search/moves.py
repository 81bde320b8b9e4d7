"""What to simulate next. It depends on the measurements alone, and never on the clock.

A *scout* is a rung with few replicas, which is enough to measure a large distance. The rung that
is to decide gets the full number, with fresh noise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compare.measures import Verdict
from compare.results import Result
from compare.search.aim import MULTIPLES, aim
from compare.search.experiment import Experiment, Order
from compare.verdicts import rule, thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.projection import is_too_noisy
from compare.verdicts.trend import Trend
from compare.verdicts.validity import why_invalid

SCOUT_SHARE = 8
_SUSPECT_Z = 2.33
"""A gap of so many standard errors is looked into, although it is too small to count as present."""
_AHEAD_Z = 1.64
"""The same for where a gap is heading. Its errors are larger, and a false alarm costs only time."""
_RATES_AHEAD = (0.5, 1.0)
"""The powers of the size at which the error of a finite size usually falls."""
_GROSS = 2
"""Tolerances, beyond which scouts can follow a gap."""
_OF_NOTE = 4
"""A gap is of note from this many times the size below which it means nothing."""
_MORE = 4
"""The factor by which replicas grow, to tell whether a small gap stays."""


class Move(NamedTuple):
    orders: Sequence[Order]
    """The replicas that each of these rungs is to have. There are none if no move would help."""
    goal: Order | None = None
    """Where a forecast says that the claim will agree. If that is too dear, the move is futile."""
    why_none: str = ""


@dataclass(frozen=True)
class Planner:
    experiment: Experiment
    replicas: int
    """The full number."""

    @property
    def scouts(self) -> int:
        return math.ceil(self.replicas / SCOUT_SHARE)

    @property
    def fewest_to_decide(self) -> int:
        """A rung with fewer replicas is a scout."""
        return self.replicas // 2

    def is_flawed(self, result: Result) -> bool:
        """Tell whether a measurement is invalid in a way that a larger size might mend."""
        return any(map(why_invalid, result._evidence))

    def has_doubts(self, result: Result) -> bool:
        """Tell whether to go on, although the result agrees."""
        return any(map(suspect_gaps, result._evidence))

    def probe_replicas(self, result: Result) -> int:
        """Say how many measure from what size on the result agrees."""
        return self.fewest_to_decide

    def after(self, result: Result) -> Move:
        study: Sequence[Evidence] = result._evidence
        pairs = zip(result.checks, study, strict=True)
        undecided = [seen for check, seen in pairs if check.verdict != Verdict.AGREES]
        if staying := [seen for seen in undecided if _may_stay(seen)]:
            return self._to_refute(study, staying)
        is_far = not all(seen.is_within for seen in undecided)
        if is_far or study[0].last.rung.replicas < self.replicas:
            return self._to_agree(study)
        return self._to_refute(study, [*undecided, *filter(suspect_gaps, study)])

    def past_the_top(self, result: Result) -> Move:
        return self._climb(_rungs(result._evidence)[-1], self.replicas)

    def _to_agree(self, study: Sequence[Evidence]) -> Move:
        experiment, last = self.experiment, _rungs(study)[-1]
        order, by_forecast = aim(study, experiment, self.replicas)
        reach = experiment.reach(last.size)
        ahead = experiment.reach(order.size) / reach
        if ahead > 2.001 * experiment.stride:
            if by_forecast:
                size = experiment.size_from(reach * ahead / experiment.stride)
                return Move([Order(size, self.scouts)], goal=order)
            return self._climb(last, self.scouts)
        if ahead > 1:
            size = experiment.size_from(reach * max(ahead, 2))
            return self._to_decide(study, order._replace(size=size))
        if order.replicas > last.replicas:
            return self._to_decide(study, order)
        if last.replicas >= MULTIPLES[-1] * self.replicas and any(map(is_too_noisy, study)):
            return Move([], why_none="The search takes no more replicas. Widen the tolerance.")
        # The rung was expected to agree and did not. Take the cheaper of the two remedies.
        nearer = Order(experiment.size_from(2 * reach), last.replicas)
        is_dear = experiment.cost(nearer) > 3 * experiment.cost(last)
        if is_dear and last.replicas < _MORE * self.replicas:
            return Move([last._replace(replicas=2 * last.replicas)])
        return self._to_decide(study, nearer)

    def _to_decide(self, study: Sequence[Evidence], order: Order) -> Move:
        """With no theorem behind a claim, only two full rungs show where its gaps are heading.

        They then go a stride further if that is cheap, since the error of a size can hide a gap.
        """
        if all(seen.claim_is_derived for seen in study):
            return Move([order])
        experiment, rungs = self.experiment, _rungs(study)
        further = experiment.further(rungs[-1].size, experiment.stride)
        if order.size != rungs[-1].size and experiment.is_cheap(further):
            order = order._replace(size=max(order.size, further, key=experiment.reach))
        least = experiment.reach(order.size) / thresholds.BASELINE_FACTOR
        earlier = [each for each in rungs if experiment.reach(each.size) <= least][-1:]
        scouts = [each for each in earlier if each.replicas < self.replicas]
        return Move([*(Order(each.size, self.replicas) for each in scouts), order])

    def _climb(self, last: Order, replicas: int) -> Move:
        """Go one stride further, or two with scouts that cost little."""
        sizes = [self.experiment.further(last.size, self.experiment.stride**k) for k in (1, 2)]
        is_cheap = replicas <= self.scouts and self.experiment.is_cheap(sizes[1])
        return Move([Order(size, replicas) for size in sizes[: 1 + is_cheap]])

    def _to_refute(self, study: Sequence[Evidence], doubtful: Sequence[Evidence]) -> Move:
        """Find out whether some gaps stay: climb while the law moves, and else add replicas."""
        if doubtful and all(map(_lacks_a_scale, doubtful)):
            return Move([])  # The result says which tolerance would show the gap.
        ladder, rungs = study[0].ladder, _rungs(study)
        last, before = rungs[-1], rungs[ladder.baseline]
        is_gross = any(seen.distance.last.value > _GROSS * seen.tolerance.w1 for seen in doubtful)
        replicas = self.scouts if is_gross else max(last.replicas, self.replicas)
        experiment = self.experiment
        apart = ladder.reach[-1] / ladder.reach[ladder.baseline]
        is_near = apart < 0.75 * experiment.stride
        if not ladder.can_disagree or is_near or all(map(_is_moving, doubtful)):
            return self._climb(last, replicas)
        wanted = max(last.replicas, self.fewest_to_decide if is_gross else self.replicas)
        if min(before.replicas, last.replicas) >= wanted:
            if all(seen.claim_is_derived for seen in doubtful):
                return self._climb(last, replicas)
            # Over two strides a right claim's gap falls twice as far, which is as good as more.
            far = Order(experiment.further(last.size, experiment.stride**2), last.replicas)
            more = min(_MORE * wanted, MULTIPLES[-1] * self.replicas)
            if more == wanted or (apart < experiment.stride**1.5 and experiment.is_cheap(far.size)):
                return Move([far])
            wanted = more
        return Move([Order(each.size, wanted) for each in (before, last) if each.replicas < wanted])


def _rungs(study: Sequence[Evidence]) -> list[Order]:
    return [Order(each.rung.size, each.rung.replicas) for each in study[0].measurements]


def may_be_at_a_top(result: Result) -> bool:
    """Tell whether the claim is refuted only by small gaps that rose, and so may yet fall.

    The top of a hump can be flat over a whole stride.
    """
    pairs = zip(result.checks, result._evidence, strict=True)
    refuting = [seen for check, seen in pairs if check.verdict == Verdict.DISAGREES]

    def has_risen(seen: Evidence) -> bool:
        refutation = rule.refutation(seen)
        gap = max(seen.trend("mean"), seen.trend("spread"), key=lambda each: each.values[-1])
        rises = (gap.values[-1] - gap.values) / np.hypot(gap.errors[-1], gap.errors)
        is_small = seen.distance.last.value <= _GROSS * seen.tolerance.w1
        by_trend = refutation is not None and refutation.name == "settled apart"
        return by_trend and is_small and rises.max() > thresholds.MATCH_Z

    return bool(refuting) and all(map(has_risen, refuting))


def has_turned(result: Result) -> bool:
    """Tell whether a gap of some size on the rung before has fallen since."""
    gaps = ((seen, gap) for seen in result._evidence for gap in seen.gaps if gap.is_signed)
    return any(
        gap.falls(thresholds.CLOSING_Z)
        and abs(gap.values[seen.ladder.baseline]) > _OF_NOTE * seen.floor(gap)
        for seen, gap in gaps
    )


def _lacks_a_scale(seen: Evidence) -> bool:
    """Tell whether a gap from a point stays, but is too small in its unit ever to refute."""
    is_small = seen.arbitrary_unit and not any(map(seen.is_present, seen.gaps))
    return (
        is_small and bool(seen.staying_gaps) and seen.ladder.can_disagree and not _is_moving(seen)
    )


def _may_stay(seen: Evidence) -> bool:
    """Tell whether a gap is there and is not seen to fall, and no theorem says that it will."""
    if seen.claim_is_derived or not seen.has_several_rungs:
        return False
    if seen.claim_is_another:
        return True
    slowest = thresholds.SHARE_OF_RATE * seen.expected_rate
    present = [gap for gap in seen.gaps if seen.is_present(gap) and not seen.is_predicted(gap)]
    if seen.is_beyond and not seen.falls:
        return bool(present)
    return any(gap.excess(slowest) > -1 for gap in present)


def _is_moving(seen: Evidence) -> bool:
    """Tell whether the run's law changes enough for every gap in doubt to close yet."""
    gaps = [*rule.stalled_gaps(seen), *suspect_gaps(seen)] or [seen.distance]
    changes = (
        gap.creeps() or (gap.falls(thresholds.CLOSING_Z) and not gap.levels_off_above(0.0))
        for gap in gaps
    )
    return seen.further_move > max(abs(gap.last.value) for gap in gaps) or all(changes)


def suspect_gaps(seen: Evidence) -> list[Trend]:
    """List the gaps that could be those of a wrong claim, and that nothing predicts.

    A wrong claim's gap also closes for a while, and may pass through 0. So a gap is suspect if it
    is there on the last rung, or if it will be once the error of the finite size has gone.
    """
    if seen.claim_is_derived or not seen.has_several_rungs:
        return []
    gaps = [gap for gap in seen.gaps if not (seen.is_predicted(gap) or _falls_to_zero(seen, gap))]
    return [
        gap for gap in gaps if seen.is_present(gap) or (gap.is_signed and _tends_off(seen, gap))
    ]


def _falls_to_zero(seen: Evidence, gap: Trend) -> bool:
    """Tell whether three rungs lie so surely on a power that no gap of note can stay beside it."""
    if (rungs := seen.ladder.landmarks) is None:
        return False
    first, middle, last = gap.values[list(rungs)]
    if not first > middle > last > 0:
        return False
    early, late = np.diff(np.log(seen.ladder.reach[list(rungs)]))
    shares = gap.errors[list(rungs)] / [first, middle, last]
    foreseen = middle * (middle / first) ** (late / early)
    its_error = foreseen * math.hypot(shares[0] * late / early, shares[1] * (1 + late / early))
    beside = last - foreseen + _SUSPECT_Z * math.hypot(its_error, gap.errors[-1])
    return bool(last < middle / 2 and beside < seen.floor(gap))


def _tends_off(seen: Evidence, gap: Trend) -> bool:
    before = seen.ladder.baseline
    factor = seen.ladder.reach[-1] / seen.ladder.reach[before]
    floor = seen.floor(gap) + gap.last.allowance
    if gap.values[-1] - _SUSPECT_Z * gap.errors[-1] > floor:
        return True
    if not seen.same_on_each_rung:
        return False
    ends = []
    for rate in _rates_ahead(gap):
        left = 1 / (factor**rate - 1)
        end = gap.values[-1] + left * (gap.values[-1] - gap.values[before])
        error = math.hypot((1 + left) * gap.errors[-1], left * gap.errors[before])
        ends.append(math.copysign(max(abs(end) - _AHEAD_Z * error, 0.0), end))
    return min(ends) > floor or max(ends) < -floor


def _rates_ahead(gap: Trend) -> Sequence[float]:
    """Of the usual rates, give the one that two clear changes of the gap show, or else both."""
    if (rungs := gap.ladder.landmarks) is None:
        return _RATES_AHEAD
    early, late = np.diff(gap.values[list(rungs)])
    if early * late <= 0 or abs(early) < thresholds.MATCH_Z * math.hypot(
        *gap.errors[list(rungs[:2])]
    ):
        return _RATES_AHEAD
    return [
        min(_RATES_AHEAD, key=lambda rate: abs(math.log(gap.repeated(rungs, rate) * early / late)))
    ]
