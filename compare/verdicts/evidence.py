"""Everything that is known about one check, as plain numbers, and what follows from them.

The checks of a study share one error rate. A check of an atom or of a further lag gets a fiftieth
of another's share. "The rung before" is the nearest that is at least a factor of 2 away.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from compare.distances.signed import Gap
from compare.measures import Estimate, Tolerance
from compare.verdicts import thresholds
from compare.verdicts.ladder import Ladder
from compare.verdicts.measurement import Measurement
from compare.verdicts.ratios import Ratio
from compare.verdicts.theory import Delay, Flaw, Miss, Outlook, Standing
from compare.verdicts.trend import Trend

_NO_GAP = Gap(0.0, 0.0, 0.0)


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The rule sees nothing else. `in_one_study` fills in the last two fields."""

    ladder: Ladder
    measurements: tuple[Measurement, ...]
    tolerance: Tolerance
    expected_rate: float = thresholds.EXPECTED_RATE
    share: float = 1.0
    arbitrary_unit: bool = False
    point: float | None = None
    """Where a state is claimed to be one point: its value on the last rung, in the unit of W₁."""
    same_on_each_rung: bool = True
    """False if its changes are not the law's, as for the mass in a shrinking width near an atom."""
    outlook: Outlook | None = None
    delays: tuple[Delay, ...] = ()
    standing: Standing | None = None
    flaws: tuple[Flaw, ...] = ()
    error_rate: float = thresholds.ERROR_RATE
    """This check's share of the study's chance of a false verdict."""
    further_move: float = 0.0
    """How far the run's law may yet move, by any check of the study."""

    @property
    def last(self) -> Measurement:
        return self.measurements[-1]

    @property
    def has_several_rungs(self) -> bool:
        return len(self.measurements) > 1

    @property
    def is_of_a_mean(self) -> bool:
        """Whether the claim is an `Expectation`."""
        return self.last.rung.limit is not None

    @cached_property
    def ratio(self) -> Ratio | None:
        """That of a mean's excess to its term, if a term is claimed."""
        if self.last.rung.term is None:
            return None
        return Ratio(self.trend("mean"), np.array([each.rung.term for each in self.measurements]))

    # Is the limit close at this size?

    @property
    def distances(self) -> list[tuple[str, Estimate, float]]:
        return self.last.rung.against(self.tolerance)

    @property
    def is_within(self) -> bool:
        return self.last.rung.within(self.tolerance)

    @property
    def shows_a_gap(self) -> bool:
        return any(estimate.low > 0 for _, estimate, _ in self.distances)

    @property
    def is_beyond(self) -> bool:
        """Whether a whole 95% interval lies beyond its tolerance."""
        return any(estimate.low > limit for _, estimate, limit in self.distances)

    def is_surely_beyond(self, measure: str) -> bool:
        """Tell the same of KS or W₁ at this check's error rate, which the two share."""
        gap, limit = self.last.w1, self.tolerance.w1
        if measure == "KS":
            gap, limit = self.last.ks, self.tolerance.ks
        return bool(gap) and self.trend(measure).at_least(self.error_rate / 2) > limit

    # The gaps along the ladder

    def trend(self, measure: str) -> Trend:
        return self._trends[measure]

    @cached_property
    def _trends(self) -> dict[str, Trend]:
        """A rung that lacks one distance uses the other."""
        rungs = self.measurements
        gaps = {
            "mean": [each.mean for each in rungs],
            "spread": [each.spread or _NO_GAP for each in rungs],
            "W₁": [each.w1 or each.ks or _NO_GAP for each in rungs],
            "KS": [each.ks or each.w1 or _NO_GAP for each in rungs],
        }
        return {measure: Trend(measure, self.ladder, own) for measure, own in gaps.items()}

    @cached_property
    def distance(self) -> Trend:
        """W₁, because KS saturates near 1. But heavy tails can drown W₁ while KS is plain."""
        ks, w1 = self.last.rung.ks, self.last.rung.w1
        drowned = w1 and w1.low == 0 and w1.high - w1.value > self.tolerance.w1
        by_ks = not w1 or (drowned and ks and ks.low > self.tolerance.ks)
        return self.trend("KS" if by_ks else "W₁")

    @property
    def gaps(self) -> list[Trend]:
        """For one number, the distance is only the gap in the mean without its sign."""
        if self.last.rung.mean:
            return [self.trend("mean")]
        return [self.trend("mean"), self.trend("spread"), self.distance]

    def floor(self, gap: Trend) -> float:
        """Give the size below which a gap means nothing, as from a constant with three digits."""
        limit = self.tolerance.ks if gap.measure == "KS" else self.tolerance.w1
        floor = thresholds.NEGLIGIBLE_SHARE * limit
        if self.is_of_a_mean and not self.ratio:  # Its tolerance knows nothing of its scale.
            return min(floor, thresholds.TYPED_SHARE * abs(self.last.rung.limit or 0.0))
        return floor

    def at_least(self, gap: Trend) -> float:
        """The two signed gaps share the check's error rate."""
        return gap.at_least(self.error_rate / 2)

    def is_present(self, gap: Trend) -> bool:
        return self.at_least(gap) > self.floor(gap)

    def stalls(self, gap: Trend) -> bool:
        """Tell whether a gap surely falls at under half the expected rate.

        A mean's noise grows along the ladder, so an earlier rung may show that more surely.
        """
        if not self.has_several_rungs:
            return False
        slowest = thresholds.SHARE_OF_RATE * self.expected_rate
        excess = gap.excess(slowest)
        if self.is_of_a_mean and excess > 0 and (landmarks := self.ladder.landmarks):
            excess = max(excess, gap.excess(slowest, since=landmarks[0]))
            return bool(excess > ndtri(1 - self.error_rate / 2))  # The two tests share the rate.
        return bool(excess > ndtri(1 - self.error_rate))

    def stays(self, gap: Trend) -> bool:
        """Tell whether a gap is present and is not closing. One rung cannot show that."""
        if not self.has_several_rungs:
            return False
        if self.is_within and self._is_passing_through(gap):
            return True
        if not self.is_present(gap):
            return self._matters_although_small(gap) and self.stalls(gap)
        return not (self.is_predicted(gap) or gap.is_closing(self.floor(gap)))

    def _is_passing_through(self, gap: Trend) -> bool:
        """Tell whether a ratio is near 1 only on its way to a value beyond the tolerance."""
        if self.ratio is None or self.claim_is_derived:
            return False
        is_near = abs(gap.values[self.ladder.baseline]) < thresholds.NEAR_MISS * self.tolerance.w1
        return self.ratio.is_a_power or (is_near and gap.heads_past_zero(self.tolerance.w1))

    def _matters_although_small(self, gap: Trend) -> bool:
        """It does in a unit that is a mere convention, or if it is much of the claimed value."""
        if self.at_least(gap) <= thresholds.ROUNDING_GAP:
            return False
        if self.arbitrary_unit:
            return True
        if self.point is None or not gap.is_signed:
            return False
        return self.at_least(gap) > thresholds.SHARE_OF_A_POINT * abs(self.point)

    @cached_property
    def staying_gaps(self) -> list[Trend]:
        return [gap for gap in self.gaps if self.stays(gap)]

    @cached_property
    def remaining(self) -> tuple[Trend, float]:
        """The distance that keeps the check from agreeing, and its tolerance.

        At a spike of the law, KS can be all that is left.
        """
        ks, w1, limits = self.last.rung.ks, self.last.rung.w1, self.tolerance
        if ks and (not w1 or (ks.high > limits.ks and w1.high <= limits.w1)):
            return self.trend("KS"), limits.ks
        return self.trend("W₁"), limits.w1

    @property
    def distance_falls(self) -> bool:
        return self.has_several_rungs and (self.distance.falls() or self.remaining[0].falls())

    @property
    def falls(self) -> bool:
        """Whether all that keeps the check from agreeing is falling, and not levelling off."""
        if self.is_within:
            return not any(map(self._is_passing_through, self.gaps)) and all(
                gap.falls() and not gap.levels_off_above(self.floor(gap))
                for gap in self.staying_gaps
            )
        return self.distance_falls and not Trend.levels_off_above(*self.remaining)

    @property
    def moving_gaps(self) -> list[Trend]:
        """A distance can hide a change of sign. So its rise counts only if that is one of shape."""
        largest = max(np.ptp(gap.values) for gap in self.gaps)
        return [g for g in self.gaps if g.is_signed or g.falls() or np.ptp(g.values) == largest]

    def own_further_move(self, gap: Trend, z: float, continuing: float = math.inf) -> float:
        if self.ratio and self.ratio.may_yet_return:
            return math.inf
        predicted = [self.predicted_gap(rung) for rung in range(len(self.measurements))]
        return gap.further_move(z, predicted, continuing) if self.same_on_each_rung else 0.0

    @property
    def smallest_visible_move(self) -> float:
        """The smallest change between the last two landmarks that the replicas could show."""
        if (landmarks := self.ladder.landmarks) is None:
            return 0.0
        rungs = (self.measurements[rung] for rung in landmarks[1:])
        errors = (min(each.mean.standard_error, each.effective**-0.5) for each in rungs)
        return thresholds.FALL_Z * math.hypot(*errors)

    @property
    def hidden_move(self) -> float:
        """How far the run's law may yet move unseen, if the replicas are too few to show a move.

        A mean has no spread by which to call a move small. That its gap stalls is test enough.
        """
        if self.is_of_a_mean:
            return 0.0
        is_blind = self.smallest_visible_move > thresholds.VISIBLE_MOVE
        return thresholds.HIDDEN_MOVE if is_blind else 0.0

    # What theory predicts

    def predicted_gap(self, rung: int) -> float:
        """Add the forecast's gap and the delays' on one rung, with a margin for their errors."""
        prediction = self.measurements[rung].prediction
        terms = prediction.gap if prediction else 0.0
        terms += sum(delay.gaps[rung] for delay in self.delays)
        return thresholds.PREDICTION_MARGIN * terms

    def is_explained(self, gap: Trend, predicted: float) -> bool:
        """A prediction is of W₁, and bounds KS only while it is small."""
        if gap.measure == "KS" and predicted > self.tolerance.w1:
            return True
        return self.at_least(gap) <= self.floor(gap) + predicted

    def is_predicted(self, gap: Trend) -> bool:
        """Tell whether a forecast that the run follows accounts for a gap."""
        predicted = self.predicted_gap(-1)
        return self.follows_forecast and predicted < math.inf and self.is_explained(gap, predicted)

    @property
    def _harmless_miss(self) -> float:
        exact = self.outlook is not None and self.outlook.exact
        return self.tolerance.w1 * (thresholds.EXACT_SHARE if exact else 1)

    @cached_property
    def follows_forecast(self) -> bool:
        if self.last.prediction is None:
            return False
        misses = self.last.prediction.misses
        return all(m.z <= thresholds.MATCH_Z or m.size <= self._harmless_miss for m in misses)

    @cached_property
    def fault(self) -> Miss | None:
        """A miss of a binding forecast, on any rung, that is neither chance nor harmless."""
        if not (self.outlook and self.outlook.binding):
            return None
        misses = (
            m for each in self.measurements if each.prediction for m in each.prediction.misses
        )
        faults = (m for m in misses if m.reliable and m.z > thresholds.FAULT_Z)
        return next((miss for miss in faults if miss.size > self._harmless_miss), None)

    @property
    def claim_is_derived(self) -> bool:
        return self.standing is not None and not self.standing.differs

    @property
    def claim_is_another(self) -> bool:
        return self.standing is not None and self.standing.differs

    @property
    def follows_derived(self) -> bool:
        """A run's forecast, where it has a derived limit, is that limit's."""
        return self.standing is not None and (self.standing.run_is_near or self.follows_forecast)


def in_one_study(
    checks: Sequence[Evidence], error_rate: float = thresholds.ERROR_RATE
) -> list[Evidence]:
    """Share the error rate among a study's checks, and tell each how far the run may yet move."""
    shares = sum(each.share for each in checks)
    shared = [replace(e, error_rate=error_rate * e.share / shares) for e in checks]

    def move(seen: Evidence, continuing: float = math.inf) -> float:
        z = float(ndtri(1 - seen.error_rate / 4))
        return max((seen.own_further_move(g, z, continuing) for g in seen.moving_gaps), default=0.0)

    # A check's own move is one test. Among a study's dozens, chance would pass the same level.
    of_any = max(map(move, shared), default=0.0)
    return [replace(e, further_move=max(of_any, move(e, thresholds.FALL_Z))) for e in shared]
