"""Whether a quantity has the finite variance that the interval of its mean needs.

A tail that falls like s^(−1/k) has a variance only if its shape k is below ½. But a lognormal tail
shows a larger shape too, as far as any sample reaches, and has all its moments. So two models are
fitted to the spacings of the largest draws, and their likelihoods are compared. Each spacing, times
its rank, is exponential. Under a power its mean is k (s + c), for some shift c. Under a lognormal
law it is σ M(z) (s + c), where M is Mills's ratio at the normal quantile z of that rank.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from limitcore.inputs import Array

_LARGEST_SHAPE = 0.5
_BORDERLINE = 0.44
"""Student's law with two degrees of freedom, which just lacks a variance, shows the shape 0.46."""
_SHARES = (0.4, 0.1, 0.02)
"""Of the draws: a wide tail tells the models apart best, and a narrow one gives the truest
shape."""
_FEWEST_DRAWS, _BINS = 200, 60
_SHIFTS = np.geomspace(0.02, 50, 60)[:, None]
"""The values of c that are tried, in the tail's median excess."""
_CONSISTENT_Z = 3.5
"""Standard errors within which the shapes of two tails must lie. A cluster of spikes fails that."""
DECISIVE = 2.5
"""A log likelihood ratio. Below it in size, the draws do not tell the two models apart."""


class HeavyTail(NamedTuple):
    shape: float
    evidence: float
    """The log likelihood ratio of a power against a lognormal tail."""


def heavy_tail(values: Array) -> HeavyTail | None:
    """Describe the longer tail, unless its shape leaves room for a variance."""
    if len(values) < _FEWEST_DRAWS:
        return None
    centred = values - np.median(values)
    if centred.max() < -centred.min():
        centred = -centred
    count = int(_SHARES[0] * len(values))
    top = np.sort(np.partition(centred, -count - 1)[-count - 1 :])[::-1]
    counts = [max(int(share * len(values)), 10) for share in _SHARES]
    tails = [_fitted(top[: each + 1], len(values)) for each in counts]
    wide, middle, narrow = tails
    if not (wide and middle and narrow):
        return None
    error, narrow_error = ((1 + middle.shape) / np.sqrt(each) for each in counts[1:])
    is_consistent = abs(narrow.shape - middle.shape) < _CONSISTENT_Z * narrow_error + 0.1
    if not is_consistent or narrow.shape + max(narrow_error, 0.02) < _LARGEST_SHAPE:
        return None
    evidence = middle.evidence if middle.evidence > 2 * DECISIVE else wide.evidence
    if middle.shape - error < _LARGEST_SHAPE:  # A shape so near ½ takes more to refuse.
        evidence = min(evidence, evidence / 2)
    return HeavyTail(middle.shape, evidence) if middle.shape > _BORDERLINE else None


def _fitted(top: Array, draws: int) -> HeavyTail | None:
    """Fit both models to the largest draws, which fall. None if most of those are equal."""
    excess = (top[:-1] + top[1:]) / 2 - top[-1]
    if not (unit := np.median(excess)) or top[0] == top[2]:
        return None
    ranks = np.arange(1, len(top))
    spacings = -np.diff(top) * ranks / unit
    firsts = np.unique(np.geomspace(1, len(top), _BINS).astype(int))[:-1] - 1
    counts = np.diff(firsts, append=len(ranks))
    chances = ranks / (draws + 1)
    mills = chances * np.sqrt(2 * np.pi) * np.exp(ndtri(chances) ** 2 / 2)
    binned, heights, ratios = (
        np.add.reduceat(each, firsts) / counts for each in (spacings, excess / unit, mills)
    )

    def best(factors: Array | float) -> tuple[float, float]:
        """Give the largest log likelihood over the shifts, and the scale k or σ there."""
        means = factors * (heights + _SHIFTS)
        scales = (binned / means) @ counts / len(ranks)
        likelihoods = -np.log(scales[:, None] * means) @ counts
        return float(likelihoods.max()), float(scales[likelihoods.argmax()])

    power, shape = best(1.0)
    return HeavyTail(shape, power - best(ratios)[0])
