"""Everything that is known about one comparison, as plain numbers, and what follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

import numpy as np

from compare.measures import Estimate, Tolerance
from compare.verdicts import thresholds
from compare.verdicts.comparison import Excuse
from compare.verdicts.forecast_fit import ForecastFit
from compare.verdicts.ladder import Ladder, Trend
from compare.verdicts.measurement import Measurement
from compare.verdicts.power import radii, replicas_for_ks
from limitcore.inputs import Array
from limitcore.moment_gaps import arrival
from limitcore.text import round_up


@dataclass(frozen=True, eq=False)
class Evidence:
    ladder: Ladder
    measurements: Sequence[Measurement]
    tolerance: Tolerance
    expected_rate: float
    error_rate: float
    """This check's share of the study's chance of a false `disagrees`."""
    forecast: ForecastFit | None = None
    stated_excuse: Excuse = field(default_factory=Excuse)
    uninformative: str = ""

    @property
    def last(self) -> Measurement:
        return self.measurements[-1]

    @property
    def has_several_rungs(self) -> bool:
        return len(self.measurements) > 1

    @property
    def distances(self) -> list[tuple[str, Estimate, float]]:
        return self.last.rung.against(self.tolerance)

    @property
    def agrees_from(self) -> float | None:
        rungs = (each.rung for each in reversed(self.measurements))
        agreeing = list(takewhile(lambda rung: rung.within(self.tolerance), rungs))
        return agreeing[-1].size if agreeing else None

    @property
    def shows_a_gap(self) -> bool:
        return any(estimate.low > 0 for _, estimate, _ in self.distances)

    @property
    def too_noisy(self) -> bool:
        """Whether an interval is too wide to fit within its tolerance even at distance 0."""
        return any(self._lasting_radius(e, limit) >= limit for _, e, limit in self.distances)

    def _lasting_radius(self, distance: Estimate, limit: float) -> float:
        """Of the interval, once the gap has closed. Against a point, it shrinks with the gap."""
        shrinks = self.last.against_a_point and distance.value > limit
        return (distance.high - distance.value) * (limit / distance.value if shrinks else 1.0)

    def beyond(self, *, strictly: bool = False, allowance: float = 0.0) -> bool:
        """Whether a lower end is past its tolerance. A large allowance leaves it to W₁ alone."""
        both, limits = (self.last.ks, self.last.w1), self.tolerance
        ks, w1 = ((d.at_least if strictly else d.estimate.low) if d else 0.0 for d in both)
        return w1 > limits.w1 + allowance or (allowance <= limits.w1 and ks > limits.ks + allowance)

    @property
    def follows_forecast(self) -> bool:
        return self.forecast is not None and self.forecast.matched(self.tolerance)

    @property
    def excuse(self) -> Excuse:
        stated = self.stated_excuse
        if not (self.forecast and self.forecast.excuses_any_gap(self.tolerance)):
            unexplained = stated.closes_at and self.beyond(allowance=stated.allowance)
            return stated._replace(remedy="", closes_at=0.0) if unexplained else stated
        if stated.closes_at:  # Its cause also keeps a run from matching its forecast.
            return stated._replace(allowance=np.inf)
        reason = "the run does not follow its forecast yet, as when the start is not forgotten"
        return stated._replace(allowance=np.inf, reason=reason)

    def _trend(self, *, ks: bool) -> Trend:
        """Of the distance that is asked for, or on a rung that lacks it of the other."""
        found = [d for m in self.measurements if (d := (m.ks or m.w1) if ks else (m.w1 or m.ks))]
        return Trend(self.ladder, [d.estimate for d in found], [d.standard_error for d in found])

    @cached_property
    def trend(self) -> Trend:
        """W₁'s, because KS saturates near 1. But heavy tails can drown W₁ while KS is plain."""
        ks, w1 = self.last.rung.ks, self.last.rung.w1
        drowned = w1 and w1.low == 0 and w1.high - w1.value > self.tolerance.w1
        return self._trend(ks=bool(drowned and ks and ks.low > self.tolerance.ks))

    @cached_property
    def _remaining(self) -> tuple[Trend, float]:
        """The trend to follow, and its tolerance. At a spike, KS can be all that is left."""
        ks, w1, limits = self.last.rung.ks, self.last.rung.w1, self.tolerance
        only_ks = bool(ks and ks.high > limits.ks and (not w1 or w1.high <= limits.w1))
        return self._trend(ks=only_ks), limits.ks if only_ks else limits.w1

    @cached_property
    def rate(self) -> Estimate | None:
        return self._remaining[0].fitted_rate()

    @property
    def falls(self) -> bool:
        return self.trend.falls() or self._remaining[0].falls()

    @property
    def levels_off(self) -> bool:
        return Trend.levels_off_above(*self._remaining)

    @cached_property
    def slowest(self) -> tuple[float, float | None]:
        """For the distance that would be the last to agree: the decades of size that it still
        needs, and its fitted rate."""
        main = self.rate.value if self.rate and self.rate.value > 0 and self.falls else None
        found, of_ks = [], self._trend(ks=True)
        for name, estimate, limit in self.distances:
            rate = main
            if name == "KS" and estimate.value < thresholds.UNSATURATED_KS and of_ks.falls():
                own = of_ks.fitted_rate()  # It can be slower than W₁'s.
                rate = own.value if own and own.value > 0 else main
            room = max(limit - self._lasting_radius(estimate, limit), 1e-12)
            decades = np.log10(max(estimate.value / room, 1.0)) / (rate or self.expected_rate)
            found.append((float(decades), rate))
        return max(found, key=lambda pair: pair[0])

    @cached_property
    def forecast_gaps(self) -> Array | None:
        """The forecast's gaps ahead, over the room that the intervals leave in the tolerance.

        None unless the run follows a forecast whose own moments keep it from agreeing.
        """
        if self.forecast is None or not self.follows_forecast:
            return None
        room = min(1 - (e.high - e.value) / limit for _, e, limit in self.distances)
        gaps = self.forecast.shortfalls(self.tolerance) / (room if room > 0 else 1.0)
        return gaps if (gaps[self.forecast.sizes >= self.ladder.reach[-1]] > 1).any() else None

    def extrapolated_size(self) -> float | None:
        """Where the trend would agree. None if the intervals are too wide, or it is 10³⁰ away."""
        if self.too_noisy or (decades := self.slowest[0]) >= 30:
            return None
        return round_up(self.ladder.beyond(10**decades), 1)

    def would_agree_at(self) -> float | None:
        computed = self.excuse.closes_at
        if self.forecast is None or self.forecast_gaps is None:
            size = computed or self.extrapolated_size()
        else:
            size = max(arrival(self.forecast.sizes, self.forecast_gaps) or np.inf, computed)
            size = self.ladder.size_at(size) if size < np.inf else size
        return None if size == np.inf else size

    def replicas_needed(self) -> float:
        """To place the last rung's distances on one side of their tolerances."""
        rung, factors = self.last.rung, [1.5, thresholds.FEWEST_DRAWS / self.last.effective]
        for _, estimate, limit in self.distances:
            radius, room = estimate.high - estimate.value, limit / radii(0.01)[0]
            if estimate.low > 0 and radius < limit:  # Otherwise the value is mostly noise.
                room = np.clip(abs(limit - estimate.value), limit / 10, room)
            factors.append((radius / room) ** 2)
        if rung.ks:  # A tiny sample's interval is cut off at 1, and understates its radius.
            factors.append(replicas_for_ks(self.tolerance) / (rung.effective or rung.replicas))
        return round_up(rung.replicas * max(factors), 2)
