"""Whether draws, or their weights, come from a law that has a variance."""

from dataclasses import replace

import numpy as np

from compare.distances.samples import Sample, Side
from limitcore.inputs import Array
from limitcore.laws import Simulated, SimulatedVector

_NO_VARIANCE = 0.5
"""A tail that falls like x^(−1/k) has a variance only if its Pareto shape k is below this."""
_FEWEST_WEIGHTS, _FEWEST_DRAWS = 25, 200
"""With fewer, a tail of √n values says nothing. Weights are doubted sooner, as they bias KS too."""
_STILL_HEAVY = 0.3
"""The shape that the outer quarter of a tail must keep. A rare cluster of far draws has less."""
_FEWEST_FOR_AN_OUTLIER = 1000
"""Among so many, one draw seldom carries half the variance of a law that has one: 1% for t(3)."""
_MOST_COORDINATES = 16
CLIPPED, _NORMAL_WIDTH = 0.05, 3.29
"""The mass of each tail that W₁ leaves to KS, and N(0, 1)'s range without those tails."""


def pareto_shape(sizes: Array, count: int) -> float:
    """Hill's estimate of k from the `count` largest sizes."""
    top = np.partition(sizes, -count - 1)[-count - 1 :]
    return float(np.log(top[1:] / top[0]).mean()) if top[0] > 0 else 0.0


def shape_of_weights(weights: Array | None) -> float:
    if weights is None or len(positive := weights[weights > 1e-300]) < _FEWEST_WEIGHTS:
        return 0.0
    return pareto_shape(positive, round(len(positive) ** 0.5))


def lacks_variance(law: object) -> bool:
    """Whether a law that is known through draws has tails too heavy for a variance."""
    if not isinstance(law, Simulated) or len(law.draws) < _FEWEST_DRAWS or not quantile_unit(law):
        return False
    sizes, count = np.abs(law.draws - law.ppf(0.5)), round(len(law.draws) ** 0.5)
    if len(sizes) >= _FEWEST_FOR_AN_OUTLIER and np.sum((sizes / sizes.max()) ** 2) < 2:
        return True
    doubt = 1 + count**-0.5  # One standard error.
    heavy = pareto_shape(sizes, count) > _NO_VARIANCE * doubt
    return heavy and pareto_shape(sizes, count // 4) > _STILL_HEAVY


def has_moments(law: object) -> bool:
    """False if the law, or a coordinate of it, gives a variance that stands for none."""
    if isinstance(law, SimulatedVector):
        return not any(lacks_variance(Simulated(x)) for x in law.draws.T[:_MOST_COORDINATES])
    return getattr(law, "has_variance", True) and not lacks_variance(law)


def quantile_unit(law: Side) -> float:
    """It exists for any law, and for a normal law it is the standard deviation."""
    low, high = law.ppf(np.array([CLIPPED, 1 - CLIPPED]))
    return float(high - low) / _NORMAL_WIDTH if np.isfinite(high) else np.inf


def clipped(sample: Sample, law: Simulated) -> Sample:
    """Held between the law's quantiles, so that W₁ is the area between those two alone."""
    low, high = law.ppf([CLIPPED, 1 - CLIPPED])
    return replace(sample, values=sample.values.clip(low, high))
