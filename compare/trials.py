"""Two samples of one quantity, from an approximate simulation and from the real one."""

import numpy as np

from compare.distances.scalar import Distance, ks, wasserstein
from compare.measures import Estimate, Tolerance
from limitcore.inputs import Array

Gap = tuple[Estimate, Estimate]
"""The distances in KS and in W₁, with their 95% intervals."""


def gap_between(approximate: Array, real: Array, size: float) -> Gap:
    """`size` is that of the numbers from which the quantity was computed."""
    # An atom is smeared by rounding, and not alike on both sides.
    real, approximate = (np.round(x / (size or 1.0), 9) for x in (real, approximate))
    # A few replicas far from the others would widen one spread, and so hide themselves.
    spreads = real.std(), approximate.std()
    unit = min(spreads) or max(spreads) or 1.0
    return _estimate(ks(approximate, real), 1.0), _estimate(wasserstein(approximate, real), unit)


def share_of_tolerance(gap: Gap, tolerance: Tolerance) -> float:
    """It is at most 1 if both distances and their whole intervals are within the tolerance."""
    return max(gap[0].high / tolerance.ks, gap[1].high / tolerance.w1)


def widest(gaps: dict[str, Gap], tolerance: Tolerance) -> str:
    """Name the quantity that is furthest apart."""
    return max(gaps, key=lambda name: share_of_tolerance(gaps[name], tolerance))


def _estimate(distance: Distance, unit: float) -> Estimate:
    return Estimate(
        *(float(x / unit) for x in (distance.statistic, *distance.confidence_interval()))
    )
