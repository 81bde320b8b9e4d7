"""Whether draws of a noise have a tail too heavy for a variance.

If P(|ξ| > x) falls like x^(−a), the gaps between the logarithms of the largest draws, each times
its rank, are independent and exponential with mean 1/a. Their mean is Hill's estimate. Rare spikes
and log-normal tails can give a low estimate too, but not the same one at all ranks.
"""

from itertools import pairwise

import numpy as np

from limitcore.inputs import Array

_SUSPECT = 0.35
"""Of 1/a. Below it even a small sample shows that there is a variance."""
_THINNING = 1.05
"""A log-normal tail's a grows by 10% or more each time that the draws are four times as rare."""
_BANDS = ((0, 1), (1, 4), (4, 16))
"""Of ranks, as multiples of the tail's depth."""
_STANDARD_ERRORS = 3.0


def most_suspect(draws: Array) -> int | None:
    """The column with the heaviest tail, unless all are plainly light."""
    depths = _depths(len(draws))
    found = [max(gaps[:depth].mean() for depth in depths) for gaps in map(_gaps, draws.T)]
    return int(np.argmax(found)) if max(found) > _SUSPECT else None


def index_without_variance(draws: Array) -> float | None:
    """a, if the tail is a power with an a that is not clearly above 2."""
    gaps, depths = _gaps(draws), _depths(len(draws))
    if not gaps[:2].any():  # The largest draws are equal, as when gradients are clipped.
        return None
    rare, middle, common = (gaps[a * depths[0] : b * depths[0]].mean() for a, b in _BANDS)
    if _THINNING**2 * rare < _THINNING * middle < common < 2 * rare:
        return None
    for depth in depths:
        # A heavy tail may begin only among the rarest draws. There it must be beyond doubt.
        mean, doubt = gaps[:depth].mean(), _STANDARD_ERRORS / np.sqrt(depth)
        heavy = mean > 0.5 * (1 - 0.7 * doubt if depth == depths[0] else 1 + doubt)
        parts = [gaps[a * depth // 8 : b * depth // 8] for a, b in pairwise((0, 1, 2, 4, 8))]
        least = [mean * 0.9 * np.exp(-_STANDARD_ERRORS / np.sqrt(len(x))) for x in parts]
        if heavy and all(x.mean() > floor for x, floor in zip(parts, least, strict=True)):
            return float(1 / mean)
    return None


def _depths(count: int) -> list[int]:
    """How many of the largest draws to take as the tail."""
    most = int(2 * np.sqrt(count))
    return [most, *(most // k for k in (4, 16) if most // k >= 128)]


def _gaps(draws: Array) -> Array:
    """Hill's terms, from the largest draw down. They are 0 where the noise is."""
    sizes = np.abs(draws - np.median(draws))
    count = min(_BANDS[-1][1] * _depths(len(draws))[0], len(draws) - 1)
    top = np.sort(np.partition(sizes, -count - 1)[-count - 1 :])[::-1]
    with np.errstate(all="ignore"):
        return np.where(top[1:] > 0, np.log(top[:-1] / top[1:]), 0.0) * np.arange(1, count + 1)
