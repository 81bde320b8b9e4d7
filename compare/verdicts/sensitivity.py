"""How wrong a claim that agrees could still be: the errors that would have been noticed.

The errors are the smallest for which the rule, on these very draws, would not have agreed, plus one
standard error. They are larger where the early rungs are far off, since a small error then hides in
a gap that is still closing.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from compare.verdicts.evidence import Evidence
from compare.verdicts.trend import Trend
from limitcore.text import round_up

_STEPS = 40


def noticeable_shift(seen: Evidence) -> float:
    """Give the error of the claimed mean, in the quantity's own units."""
    return round_up(_noticeable(seen, seen.trend("mean")) * seen.last.unit, 2)


def noticeable_variance(seen: Evidence) -> float | None:
    """Give the error of the claimed variance, as a share of it."""
    if not seen.last.deviation:
        return None
    stretch = _noticeable(seen, seen.trend("spread")) / seen.last.deviation
    return round_up((1 + stretch) ** 2 - 1, 2)


def _noticeable(seen: Evidence, gap: Trend) -> float:
    """Put the rule to claims that are off by more and more, either way, on these very draws.

    One standard error is added, so that the answer is likely to hold for other draws too.
    """
    # A signed gap is at most W₁, and at most KS times the width of the clipped law.
    too_far = seen.tolerance.w1 if seen.last.w1 else seen.tolerance.ks * seen.last.width
    too_far = max(too_far - gap.last.radius, 0.0)

    def passes(shift: float) -> bool:
        moved = gap.shifted(shift)
        return abs(moved.last.value) <= too_far and not seen.stays(moved)

    shifts = np.linspace(too_far + abs(gap.last.value), 0, _STEPS + 1)
    missed = (k for k, shift in enumerate(shifts) if k and (passes(shift) or passes(-shift)))
    return float(shifts[next(missed, _STEPS + 1) - 1]) + max(gap.last.standard_error, 1e-12)


def chance_of_a_gap(seen: Evidence) -> float:
    """Bound the chance that exact draws, as many as the last rung's, would show a signed gap."""
    if not seen.has_several_rungs:
        return 0.0
    z = float(ndtri(1 - seen.error_rate / 4))
    gaps = (gap for gap in seen.gaps if gap.is_signed and gap.last.standard_error)
    return float(sum(2 * ndtr(-z - seen.floor(gap) / gap.last.standard_error) for gap in gaps))
