"""Everything that was measured for one check."""

from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np

from compare.results import Tolerance
from compare.verdicts.ladder import Ladder, Measurement, Trend
from compare.verdicts.power import radii, replicas_for_ks
from limitcore.text import round_up

FEWEST_DRAWS = 50
"""Below this many effective draws a bootstrap interval is not to be trusted."""
_UNSATURATED_KS = 0.3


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
        w1_trend, self._ks_trend = Trend(ladder, measurements), Trend(ladder, measurements, ks=True)
        # Under heavy tails W₁ can be all noise while KS is plain to see.
        drowned = bool(
            w1
            and w1.low == 0
            and w1.high - w1.value > tolerance.w1
            and ks
            and ks.low > tolerance.ks
        )
        self.trend = self._ks_trend if drowned else w1_trend
        # Where a density has a spike, KS can be all that is left, and is the one to follow.
        only_ks = bool(ks and ks.high > tolerance.ks and (not w1 or w1.high <= tolerance.w1))
        self._remaining = self._ks_trend if only_ks else w1_trend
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

    @cached_property
    def _paces(self) -> list[tuple[float, float | None]]:
        """For each distance: the decades of size that it still needs, and its fitted rate."""
        main = self.rate.value if self.rate and self.rate.value > 0 and self.falls else None
        paces = []
        for name, estimate, limit in self.distances:
            rate = main
            # KS can fall more slowly than W₁. Near 1 it saturates, and its own rate says nothing.
            if name == "KS" and estimate.value < _UNSATURATED_KS and self._ks_trend.falls():
                own = self._ks_trend.fitted_rate()
                rate = own.value if own and own.value > 0 else main
            room = max(limit - (estimate.high - estimate.value), 1e-12)
            decades = np.log10(max(estimate.value / room, 1.0)) / (rate or self.expected_rate)
            paces.append((float(decades), rate))
        return sorted(paces, key=lambda pace: -pace[0])

    @property
    def falling_rate(self) -> float | None:
        """Of the distance that would be the last to agree."""
        return self._paces[0][1]

    @property
    def too_noisy(self) -> bool:
        """Whether an interval is too wide to fit within its tolerance even at distance 0."""
        return any(e.high - e.value >= limit for _, e, limit in self.distances)

    def would_agree_at(self) -> float | None:
        """None if the intervals are too wide, or it takes over 10³⁰ times the last size."""
        decades = self._paces[0][0]
        if self.too_noisy or decades >= 30:
            return None
        return round_up(self.ladder.beyond(10**decades), 1)

    def replicas_needed(self) -> float:
        """To place the last rung's distances on one side of their tolerances."""
        factors = [1.5, FEWEST_DRAWS / self.last.effective]
        for _, estimate, limit in self.distances:
            radius, room = estimate.high - estimate.value, limit / radii(0.01)[0]
            if estimate.low > 0 and radius < limit:  # Otherwise the value is mostly noise.
                room = np.clip(abs(limit - estimate.value), limit / 10, room)
            factors.append((radius / room) ** 2)
        if self.last.ks:  # A tiny sample's interval is cut off at 1, and understates its radius.
            factors.append(replicas_for_ks(self.tolerance) / self.last.sample.effective)
        return round_up(self.last.rung.replicas * max(factors), 2)
