"""The bootstrap of a distribution function, cheap enough to run for every check and rung.

At the sample's k-th value, a resample's distribution function depends on k and the sample's size
alone. So one table of errors, at a few hundred ranks, serves every sample of that size.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from compare.samples import Sample
from limitcore.engine.streams import Source
from limitcore.inputs import Array

RESAMPLES = 2000
_KNOTS = 192


@lru_cache(maxsize=8)
def _ranks(size: int) -> NDArray[np.int64]:
    """Ranks from 0 to `size`, dense in the tails, where the values lie far apart."""
    body = np.rint(size * (1 - np.cos(np.linspace(0, np.pi, _KNOTS))) / 2)
    tail = 2 ** np.arange(size.bit_length())
    return np.unique(np.concatenate([body, tail, size - tail])).astype(np.int64)


@lru_cache(maxsize=8)
def _errors(size: int, seed: int, side: int) -> NDArray[np.float32]:
    ranks = _ranks(size)
    rng = Source(seed, f"bootstrap {side}").generator()
    below = rng.multinomial(size, np.diff(ranks) / size, RESAMPLES).cumsum(axis=1)
    errors = (np.pad(below, [(0, 0), (1, 0)]) - ranks) / size
    return np.ascontiguousarray(errors.T, np.float32)


def area_errors(sample: Sample, other: Any, seed: int) -> tuple[Array, Array]:
    """For each resample: the area that its error encloses, and how much W₁ changes.

    The first bounds the error of W₁ by the triangle inequality, at any true distance. The second
    gives a standard error, which holds away from distance 0.
    """
    samples = [sample, other] if isinstance(other, Sample) else [sample]
    knots = np.unique(np.concatenate([s.values[_ranks(len(s.values))[1:] - 1] for s in samples]))
    middles, widths = (knots[1:] + knots[:-1]) / 2, np.diff(knots)
    error = np.zeros((len(middles), RESAMPLES), np.float32)
    for side, s in enumerate(samples):
        size, ranks = len(s.values), _ranks(len(s.values))
        nearest = np.rint(np.interp(s.cdf(middles) * size, ranks, np.arange(len(ranks))))
        # The second sample's error enters with a minus sign.
        scale = np.float32((-1) ** side * np.sqrt(size / s.effective))
        error += scale * _errors(size, seed, side)[nearest.astype(int)]
    gap = (sample.cdf(middles) - other.cdf(middles)).astype(np.float32)[:, None]
    moved = np.abs(gap + error) - np.abs(gap)
    return np.einsum("k,kr->r", widths, np.abs(error)), np.einsum("k,kr->r", widths, moved)
