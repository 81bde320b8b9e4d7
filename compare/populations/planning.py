"""From what size a population should be near its Gaussian limit, with no run."""

from typing import NamedTuple

import numpy as np

from compare.measures import Tolerance
from compare.populations import rarity
from compare.populations.course import Course, course_of
from compare.populations.rarity import Counts
from compare.verdicts import thresholds
from limitcore.inputs import Array
from limitcore.text import round_up
from limits.populations.limit import PopulationLimit

_KS_OF_A_SHIFT = 0.4
"""The height of the normal density."""


class Approach(NamedTuple):
    sizes: Array
    """For each species, the size from which its gap leaves room in the tolerance for an interval.
    It is 0 for one that has no noise."""
    gaps: Array
    """For each species, its gap in W₁ times √N."""
    holds_from: float | None
    """The size that the species which are checked need. None if none has noise."""
    remarks: list[str]


def approach(limit: PopulationLimit, tolerance: Tolerance, times: Array | None) -> Approach:
    """Add the refined mean's shift to a count's own gap. Without times, that is in stationarity."""
    course = course_of(limit, None if times is None else float(times[-1]))
    clock = [0.0] if times is None else times[times > 0].tolist()
    counts = [Counts.at(course, t) for t in clock]
    ks, w1 = np.stack([_gaps(course, *pair) for pair in zip(clock, counts, strict=True)], axis=1)
    sizes = (np.maximum(ks / tolerance.ks, w1 / tolerance.w1) / thresholds.COMPUTED_SHARE) ** 2
    is_kept = np.zeros(sizes.shape, bool)
    for row, is_rare in enumerate(rarity.left_out(counts, 1.0, tolerance)):
        is_kept[row, rarity.kept_species(is_rare, limit.field.conserved)] = True
    # A species is planned for at the times when it is checked, if there are any.
    is_counted = is_kept | ~is_kept.any(axis=0)
    needs, gaps = ((each * is_counted).max(axis=0) for each in (sizes, w1))
    if not sizes[is_kept].any():
        return Approach(needs, gaps, None, [])
    size = round_up(max(sizes[is_kept].max(), 1.0), 2)
    is_rare = rarity.left_out(counts, size, tolerance) & ~is_kept.all(axis=1, keepdims=True)
    remarks = []
    for rows in rarity.by_pattern(is_rare):
        if (marks := is_rare[rows[0]]).any():
            when = [clock[row] for row in rows if len(rows) < len(clock)]
            then = [counts[row] for row in rows]
            remarks.append(rarity.in_words(limit.model.names, marks, then, size, tolerance, when))
    return Approach(needs, gaps, size, remarks)


def _gaps(course: Course, t: float, counts: Counts) -> tuple[Array, Array]:
    ks, w1 = counts.gaps(1.0)
    if course.bias is None:
        return ks, w1
    shift = np.abs(course.bias(t)) / np.where(counts.spreads > 0, counts.spreads, np.inf)
    return ks + _KS_OF_A_SHIFT * shift, w1 + shift
