"""Checks of one number, such as an acceptance rate. Its gap is W₁ between two point masses."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from compare.distances.samples import Sample
from compare.distances.scalar import Distance
from compare.measures import Estimate
from limitcore.inputs import Array
from limitcore.laws import Normal


class Expected(NamedTuple):
    value: float
    unit: float
    error_bound: float = 0.0
    """On the value's numerical error."""
    standard_error: float = 0.0
    """Of a value that was simulated. For an `Expectation`, it is for events that the draws lack."""
    limit: float | None = None
    """For an `Expectation`: the part of the value that does not depend on the size."""
    term: float | None = None
    """The rest, if any is claimed."""


class MeanGap(Distance):
    name = "gap"

    def __init__(self, sample: Sample, expected: Expected) -> None:
        self._expected = expected.value
        sample = sample.even
        super().__init__(sample, Normal(expected.value, 0.0), None)
        self.bias = expected.error_bound
        self._own_error = _standard_error(sample)
        self.standard_error = float(np.hypot(self._own_error, expected.standard_error))
        if expected.limit is not None:
            self._own_error = self.standard_error

    def _measure(self, sample: Sample) -> float:
        return float(abs(sample.values.mean() - self._expected))

    def _sampling_radius(self, level: float) -> float:
        return float(ndtri((1 + level) / 2)) * self.standard_error

    @property
    def pvalue(self) -> float:
        return 2 * float(ndtr(-self.statistic / max(self.standard_error, 1e-300)))

    @property
    def mean(self) -> Estimate:
        value = float(self._sample.values.mean())
        radius = float(ndtri(0.975)) * self._own_error
        return Estimate(value, value - radius, value + radius)


def _standard_error(sample: Sample) -> float:
    """If a few terms carry the variance, it is a rough guess, and is widened as Student's is."""
    if not (width := float(np.ptp(sample.values))):
        return 0.0
    scaled = (sample.values - sample.values.mean()) / width  # A tiny value's square would be 0.
    spread = float(scaled.std()) * width
    kurtosis = np.mean((scaled / scaled.std()) ** 4)
    carriers = max(len(sample.values) / kurtosis, 1.0)
    return spread / sample.effective**0.5 * float(stdtrit(carriers, 0.975) / ndtri(0.975))


def correlation_terms(x: Array, y: Array) -> Array:
    """One number for each replica. Their mean is the correlation, with its standard error."""
    if not (np.ptp(x) and np.ptp(y)):
        return np.zeros(len(x))
    x, y = ((z - z.mean()) / z.std() for z in (x, y))
    r = np.mean(x * y)
    return r + x * y - r * (x * x + y * y) / 2


def dependence_terms(x: Array, y: Array) -> dict[str, Array]:
    """Rank correlations of two coordinates, and of their sizes, which sees a shared scale."""
    from scipy.stats import rankdata

    u, v = (rankdata(z) - (len(z) + 1) / 2 for z in (x, y))
    return {"": correlation_terms(u, v), " in size": correlation_terms(np.abs(u), np.abs(v))}
