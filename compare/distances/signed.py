"""The signed gaps between a sample and a law: in the mean, and in the mean absolute deviation.

KS and W₁ have no sign, and sampling noise keeps them above 0. So they cannot show that a small gap
stays, or that a law is still moving while its distance is flat. These two gaps can. Neither
exceeds W₁.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from compare.distances.samples import Sample, Side
from limitcore.curves import midpoints
from limitcore.inputs import Array

CLIPPED, CLIPPED_IF_HEAVY = 0.005, 0.05
"""The share of each tail that is clipped, so that a few far draws cannot decide a gap."""
_LEVELS = midpoints(8192)
_Z = 1.96


class Gap(NamedTuple):
    """A signed gap or a distance on one rung, with its errors."""

    value: float
    standard_error: float
    radius: float
    """Of the 95% interval, as far as it comes from sampling."""
    allowance: float = 0.0
    """The part of the value that the limit's own numerical error could explain."""

    @classmethod
    def normal(cls, value: float, standard_error: float, allowance: float = 0.0) -> "Gap":
        """Make the gap of an estimate whose sampling error is normal."""
        return cls(value, standard_error, _Z * standard_error, allowance)

    def in_unit(self, unit: float) -> "Gap":
        return Gap(*(float(each / unit) for each in self))


class SignedGaps(NamedTuple):
    mean: Gap
    spread: Gap
    """In the mean absolute deviation from the median."""
    deviation: float
    """The law's own mean absolute deviation."""
    width: float
    """Of the interval to which both sides were clipped."""


def signed_gaps(
    sample: Sample, other: Side, coarse: Sample | None, *, share: float, error_bound: float
) -> SignedGaps:
    """Measure the sample less the other side, with this share of each tail clipped.

    `coarse` is the other side from a solver with twice the step, and `error_bound` bounds any
    further error of that side in W₁.
    """
    law = other if isinstance(other, Sample) else _quantiles(other)
    # Clipping at the law's tails alone would hide the moves of a sample that lies outside them.
    levels = np.array([share, 1 - share])
    ends = np.concatenate([law.ppf(levels), sample.ppf(levels)])
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    error_bound += getattr(other, "area_error", 0.0)

    def level(side: Sample) -> Array:
        return np.clip(side.values, low, high)

    def deviation(side: Sample) -> Array:
        """About the side's own median, so that a shift does not hide a change of spread."""
        return np.abs(level(side) - np.clip(side.ppf(np.array([0.5]))[0], low, high))

    def gap(function: Callable[[Sample], Array]) -> Gap:
        measured, own_variance = _moments(sample, function(sample))
        claimed, variance = _moments(law, function(law))
        # A sample that happens to lack the law's rare values understates its own error.
        squared_error = max(own_variance, variance) / sample.effective + variance / law.effective
        solver_error = abs(_moments(coarse, function(coarse))[0] - claimed) if coarse else 0.0
        return Gap.normal(measured - claimed, squared_error**0.5, 2 * (solver_error + error_bound))

    own_deviation = _moments(law, deviation(law))[0]
    return SignedGaps(gap(level), gap(deviation), own_deviation, float(high - low))


def gap_from_point(sample: Sample, point: float, allowance: float) -> Gap:
    """Measure the sample's mean less a point."""
    gap, variance = _moments(sample, sample.values - point)
    return Gap.normal(gap, (variance / sample.effective) ** 0.5, allowance)


def _quantiles(law: Side) -> Sample:
    """Stand in for an exact law by evenly spaced quantiles, which have no sampling error."""
    return Sample(np.asarray(law.ppf(_LEVELS), float), np.inf)


def _moments(side: Sample, values: Array) -> tuple[float, float]:
    """Give the mean and the variance of some values, one for each draw."""
    weights = None if side.levels is None else np.diff(side.levels)
    mean = np.average(values, weights=weights)
    return float(mean), float(np.average((values - mean) ** 2, weights=weights))
