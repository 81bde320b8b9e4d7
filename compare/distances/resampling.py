"""The bootstrap of a distribution function, cheap enough to run for every check and rung.

At the sample's k-th value, a resample's distribution function depends on k and the sample's size
alone. So one table of errors, at a few hundred ranks, serves every sample of that size.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from compare.distances.samples import Sample, Side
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


class Bootstrap:
    """The errors of a distribution function, or of the difference of two, in each resample."""

    def __init__(self, sample: Sample, other: Side, seed: int) -> None:
        sides = [side.even for side in (sample, other) if isinstance(side, Sample)]
        knots = np.unique(np.concatenate([s.values[_ranks(len(s.values))[1:] - 1] for s in sides]))
        middles, span = (knots[1:] + knots[:-1]) / 2, float(np.ptp(knots)) or 1.0
        widths = (np.diff(knots) / span).astype(np.float32)
        error = np.zeros((len(middles), RESAMPLES), np.float32)
        for i, side in enumerate(sides):
            size, ranks = len(side.values), _ranks(len(side.values))
            nearest = np.rint(np.interp(side.cdf(middles) * size, ranks, np.arange(len(ranks))))
            rows = _errors(size, seed, i)[nearest.astype(int)]
            # The second sample's error enters with a minus sign.
            error += np.multiply(rows, (-1) ** i * (size / side.effective) ** 0.5, out=rows)

        def area(gaps: NDArray[np.float32]) -> Array:
            return span * np.einsum("k,kr->r", widths, gaps).astype(float)

        self.areas = area(np.abs(error))
        """Each bounds the error of W₁ by the triangle inequality, at any true distance."""
        gap = (sample.cdf(middles) - other.cdf(middles)).astype(np.float32)[:, None]
        error = np.abs(np.add(error, gap, out=error), out=error)
        self.standard_error = float(area(np.subtract(error, np.abs(gap), out=error)).std())
        """Of W₁. It holds away from distance 0."""


def pvalue(statistic: float, null: Array) -> float:
    return float((1 + np.sum(null >= statistic * (1 - 1e-12))) / (1 + len(null)))
