"""What a forecast says about one check: whether the run follows it, and where it leads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from compare.results import Tolerance
from limitcore.curves import crossing
from limitcore.inputs import Array
from limitcore.text import round_up

MATCH_Z = 4.0
FAULT_Z = 6.0
"""Two parts in 10⁹ for a normal error, which leaves room for many checks and for skew."""
_FEWEST_FOR_A_FAULT = 1000
_QUANTILES = (np.arange(2000) + 0.5) / 2000


class Miss(NamedTuple):
    """How far one moment of the run is from its forecast."""

    z: float
    size: float
    """As a change of mean or standard deviation, in the unit of W₁."""
    reliable: bool
    """False if a few replicas carry the moment, so that z means little."""


class Gap(NamedTuple):
    """How far a forecast's moments are from a law's."""

    ks: float
    w1: float


@dataclass(frozen=True)
class Outlook:
    exact: bool
    ours: bool
    """Whether our own simulator made the run, so that the theory is known to apply."""
    misses: Sequence[Sequence[Miss]]
    """For each rung."""
    now: float
    """The gap in W₁ that the forecast's moments have left on the last rung."""
    end: Gap
    """The gap that they leave in the limit."""
    sizes: Array
    ahead: Sequence[Gap]
    """The gap at each of these sizes, which go far beyond the ladder."""

    @property
    def largest_miss(self) -> Miss:
        return max(self.misses[-1], key=lambda miss: miss.size)

    def shortfalls(self, tolerance: Tolerance) -> Array:
        """The gaps ahead, in tolerances."""
        return np.array([max(gap.ks / tolerance.ks, gap.w1 / tolerance.w1) for gap in self.ahead])

    @property
    def unsettled(self) -> float:
        """A bound on the gap in W₁ that the run's own moments have left."""
        return self.now + self.largest_miss.size

    def forbids_a_trend_test(self, tolerance: Tolerance) -> bool:
        """Whether the theory backs the claim, and gives no reason to expect a fall yet."""
        return self.leads_to_claim(tolerance) and (self.ours or self.now > tolerance.w1)

    def fault(self, tolerance: Tolerance) -> Miss | None:
        misses = (miss for rung in self.misses for miss in rung if self.exact and miss.reliable)
        return next((m for m in misses if m.z > FAULT_Z and m.size > tolerance.w1 / 5), None)

    def matched(self, tolerance: Tolerance) -> bool:
        slack = tolerance.w1 / 5 if self.exact else tolerance.w1
        return all(miss.z <= MATCH_Z or miss.size <= slack for miss in self.misses[-1])

    def leads_to_claim(self, tolerance: Tolerance) -> bool:
        return self.end.ks <= tolerance.ks and self.end.w1 <= tolerance.w1


def mean_miss(values: Array, mean: float, variance: float, unit: float) -> Miss:
    gap, spread = abs(values.mean() - mean), np.sqrt(max(values.var(), variance))
    z = gap * np.sqrt(len(values)) / max(spread, 1e-300)
    return Miss(float(z), float(gap / unit), len(values) >= _FEWEST_FOR_A_FAULT)


def square_miss(values: Array, mean_square: float, unit: float) -> Miss:
    scale = max(float(np.abs(values).max()), np.sqrt(abs(mean_square)), 1e-150)
    squares, wanted = (values / scale) ** 2, max(mean_square, 0.0) / scale**2
    error = squares.std() / np.sqrt(len(values))
    z = abs(squares.mean() - wanted) / max(error, 1e-300)
    size = abs(np.sqrt(squares.mean()) - np.sqrt(wanted)) * scale / unit
    return Miss(float(z), float(size), light_tailed(squares))


def light_tailed(squares: Array) -> bool:
    """Whether their mean is known to 5%, and so is not carried by a few replicas."""
    error = (squares / (squares.mean() or 1.0)).std() / np.sqrt(len(squares))
    return bool(len(squares) >= _FEWEST_FOR_A_FAULT and error <= 0.05)


def gaps_from(law: Any) -> Callable[[float, float], Gap]:
    """The distances from a law to a copy that is shifted and stretched to a mean and variance."""
    points, centre, spread = law.ppf(_QUANTILES), law.mean(), np.sqrt(law.var())
    levels = law.cdf(points)

    def gap(mean: float, variance: float) -> Gap:
        shift = mean - centre + (points - centre) * (np.sqrt(max(variance, 0.0)) / spread - 1)
        w1 = float(np.abs(shift).mean() / spread)
        # A shift of rounding size must not move an atom.
        return Gap(float(np.abs(law.cdf(points + shift) - levels).max()) if w1 > 1e-6 else 0.0, w1)

    return gap


def arrival(sizes: Array, shortfalls: Array) -> float | None:
    """The size from which the shortfall stays at most 1, rounded up to two digits."""
    size = crossing(sizes, shortfalls, 1.0)
    return size if size is None or size == sizes[0] else round_up(size, 2)
