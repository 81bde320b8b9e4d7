"""Everything that was measured for one check."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from compare.ladder import Ladder, Measurement, Trend
from compare.results import Tolerance

FEWEST_DRAWS = 50
"""Below this many effective draws a bootstrap interval is not to be trusted."""
SAFE_RADII = 2.2
"""A perfect sample is within the tolerance 99% of the time if that is this many radii wide."""


class Evidence:
    def __init__(
        self,
        ladder: Ladder,
        measurements: Sequence[Measurement],
        tolerance: Tolerance,
        expected_rate: float,
    ) -> None:
        self.ladder, self.tolerance, self.expected_rate = ladder, tolerance, expected_rate
        self.last, self.rungs = measurements[-1], tuple(m.rung for m in measurements)
        self.distances = self.last.rung.against(tolerance)
        ks, w1 = self.last.rung.ks, self.last.rung.w1
        # Under heavy tails W₁ can be all noise while KS is plain to see.
        drowned = bool(
            w1
            and w1.low == 0
            and w1.high - w1.value > tolerance.w1
            and ks
            and ks.low > tolerance.ks
        )
        self.trend = Trend(ladder, measurements, ks=drowned)
        # Where a density has a spike, KS can be all that is left, and is the one to follow.
        only_ks = bool(ks and ks.high > tolerance.ks and (not w1 or w1.high <= tolerance.w1))
        self._remaining = Trend(ladder, measurements, ks=only_ks)
        self._remaining_tolerance = tolerance.ks if only_ks else tolerance.w1
        self.rate = self._remaining.fitted_rate()

    @property
    def agrees_from(self) -> float | None:
        agreeing = list(takewhile(lambda rung: rung.within(self.tolerance), reversed(self.rungs)))
        return agreeing[-1].size if agreeing else None

    @property
    def shows_a_gap(self) -> bool:
        return any(estimate.low > 0 for _, estimate, _ in self.distances)

    @property
    def falls(self) -> bool:
        return self.trend.falls() or self._remaining.falls()

    @property
    def levels_off(self) -> bool:
        return self._remaining.levels_off_above(self._remaining_tolerance)

    @property
    def falling_rate(self) -> float | None:
        return self.rate.value if self.rate and self.rate.value > 0 and self.falls else None

    @property
    def too_noisy(self) -> bool:
        """Whether an interval is too wide to fit within its tolerance even at distance 0."""
        return any(e.high - e.value >= limit for _, e, limit in self.distances)

    def would_agree_at(self) -> float | None:
        """None if the intervals are too wide, or it takes over 10³⁰ times the last size."""
        if self.too_noisy:
            return None
        shrink = max(e.value / (limit - (e.high - e.value)) for _, e, limit in self.distances)
        digits = np.log10(shrink) / (self.falling_rate or self.expected_rate)
        return round_up(self.ladder.beyond(10**digits), 1) if digits < 30 else None

    def replicas_needed(self) -> float:
        """To place the last rung's distances on one side of their tolerances."""
        factors = [1.5, FEWEST_DRAWS / self.last.sample.effective]
        for _, estimate, limit in self.distances:
            radius, room = estimate.high - estimate.value, limit / SAFE_RADII
            if estimate.low > 0 and radius < limit:  # Otherwise the value is mostly noise.
                room = np.clip(abs(limit - estimate.value), limit / 10, room)
            factors.append((radius / room) ** 2)
        if self.last.ks:  # A tiny sample's interval is cut off at 1, and understates its radius.
            factors.append(replicas_to_agree(self.tolerance) / self.last.sample.effective)
        return round_up(self.last.rung.replicas * max(factors), 2)


def replicas_to_agree(tolerance: Tolerance) -> float:
    """In KS, for a perfect sample."""
    return float(np.log(40) / 2 * (SAFE_RADII / tolerance.ks) ** 2)


def round_up(value: float, digits: int) -> float:
    step = 10.0 ** (np.floor(np.log10(value)) - digits + 1)
    return float(f"{np.ceil(value / step) * step:.{digits}g}")
