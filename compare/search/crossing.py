"""Estimate the size at which the true distances come within their tolerances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from compare.verdicts.evidence import Evidence

_RATE, _RATE_ERROR = 0.5, 0.25
"""What is expected of the power at which the distance falls, where the rungs do not show it."""
_BEND = 0.12
"""The curve need not be a power. Its error grows by this share of the way from the tolerance."""
_LEAST_ERROR = 0.05
"""Relative. The largest of several distances is biased upward by about so much."""
_RESOLVED = 2.0
"""Standard errors by which a distance must stand clear of 0, for its logarithm to be used."""
_SURELY = 1.64
"""Standard errors by which a rung must lie on one side of the tolerance, to bound the crossing."""
_FAR_BELOW = 10
"""An interval that reaches this factor below the first rung has no lower end to speak of."""
_SLOWEST = 0.1


class Point(NamedTuple):
    """One rung's largest true distance, as estimated, in tolerances."""

    reach: float
    share: float
    error: float


class Crossing(NamedTuple):
    """As reaches, with a 95% interval. `low` is 0 if no size was seen to be too far off."""

    reach: float
    low: float
    high: float


def points(study: Sequence[Evidence]) -> list[Point]:
    """A sample's noise adds to its distance, roughly in quadrature, and is taken off again."""
    found = []
    for rung, reach in enumerate(study[0].ladder.reach):
        shares = []
        for seen in (each for each in study if each.same_on_each_rung):
            measured = seen.measurements[rung]
            for gap, limit in ((measured.ks, seen.tolerance.ks), (measured.w1, seen.tolerance.w1)):
                if gap:
                    noise = gap.radius + gap.allowance
                    true = math.sqrt(max(gap.value**2 - noise**2, 0.0))
                    if seen.is_of_a_mean and true:  # A signed gap has no floor of noise.
                        true = gap.value
                    shares.append((true / limit, max(gap.standard_error, noise / 3) / limit))
        found.append(Point(float(reach), *max(shares, key=lambda each: each[0] - each[1])))
    return found


def estimate(seen: Sequence[Point]) -> Crossing:
    """Fit a power to the rungs around the last one that is too far off. The top rung agreed."""
    beyond = [i for i, each in enumerate(seen[:-1]) if each.share - _SURELY * each.error > 1]
    start = beyond[-1] if beyond else 0
    within = (i for i in range(start, len(seen)) if seen[i].share + _SURELY * seen[i].error < 1)
    end = next(within, len(seen) - 1)
    least = seen[start].reach if beyond else 0.0
    most = seen[end].reach
    if start and seen[start - 1].share > seen[start].share:
        start -= 1
    # Further on, the distance may rise again, or be that of another check.
    resolved = [each for each in seen[start : end + 1] if each.share > _RESOLVED * each.error]
    if not beyond and not any(each.share > 1 for each in resolved):
        return Crossing(most, 0.0, most)
    centre, radius = _fitted(resolved)
    ends = np.exp(np.clip([centre, centre - radius, centre + radius], -700, 700))
    reach, low, high = np.clip(ends, least, most).tolist()
    if not beyond and low < seen[0].reach / _FAR_BELOW:
        return Crossing(most, 0.0, most)
    if low == high:  # The fit misses the two rungs that the crossing is known to lie between.
        low, high = least or seen[0].reach, most
    if reach in (least, most):
        reach = math.sqrt(low * high)
    return Crossing(reach, low, high)


def _fitted(resolved: Sequence[Point]) -> tuple[float, float]:
    """Give the logarithm of the reach at which the fitted share is 1, and its 95% radius."""
    reach, share, error = np.transpose(resolved)
    logs = np.log(share)
    errors = np.sqrt((error / share) ** 2 + (_BEND * logs) ** 2 + _LEAST_ERROR**2)
    rows = np.column_stack([np.ones(len(logs)), -np.log(reach)]) / errors[:, None]
    design = np.vstack([rows, [0, 1 / _RATE_ERROR]])
    values = np.append(logs / errors, _RATE / _RATE_ERROR)
    inverse = np.linalg.pinv(design)
    level, rate = inverse @ values
    misfit = np.sum((values - design @ [level, rate]) ** 2) / max(len(logs) - 1, 1)
    if rate < _SLOWEST:
        return float(np.average(np.log(reach), weights=errors**-2)), math.inf
    centre = level / rate
    slopes = np.array([1, -centre]) / rate
    return float(centre), 1.96 * float(np.linalg.norm(slopes @ inverse)) * max(misfit, 1) ** 0.5
