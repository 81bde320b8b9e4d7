"""What the ready-made rules need of a problem, and the checks of their settings."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.lookup import Lookup


class _Models(Protocol):
    @property
    def shares(self) -> Array:
        """The clients' weights, which sum to 1."""

    @property
    def size(self) -> int: ...

    @property
    def rank(self) -> int:
        """The dimension that the constraints leave."""


@runtime_checkable
class Gradients(Protocol):
    """A Quadratic, a regression, an Objective or a StochasticGradient."""

    @property
    def feasible(self) -> _Models: ...

    def start(self, x0: ArrayLike | None) -> Array: ...

    def stochastic_gradient(
        self, x: Array, rng: np.random.Generator, client: ArrayLike | None = None
    ) -> Array: ...


def start_of(problem: Gradients, x0: ArrayLike | None) -> Array:
    inputs.instance("problem", problem, Gradients, "a problem such as a Quadratic or a Logistic")
    if problem.feasible.rank < problem.feasible.size:
        raise InputError(
            "The problem has constraints, which this rule would ignore. Leave them out, and give "
            "them to projected_sgd as prox.affine. Or run LPSA."
        )
    return problem.start(x0)


def start_or_origin(x0: ArrayLike | None, dim: int) -> Array:
    return np.zeros(dim) if x0 is None else inputs.vector("x0", x0, dim)


def decay_rate(name: str, value: float) -> float:
    if (rate := inputs.nonnegative(name, value)) >= 1:
        raise InputError(f"{name} must be below 1, but is {rate:g}.")
    return rate


def stochastic_matrix(name: str, value: ArrayLike) -> Array:
    return rows_of_chances(name, inputs.square(name, value))


def rows_of_chances(name: str, chances: Array) -> Array:
    """Check that each row along the last axis is a law, and remove the rounding from its sum."""
    sums = chances.sum(axis=-1)
    if chances.min() < 0 or np.abs(sums - 1).max() > inputs.TYPED_ROUNDING:
        raise InputError(
            f"{name} must have no negative entry, and each row must sum to 1. Its rows sum to "
            f"{inputs.shown(sums)}."
        )
    return chances / sums[..., None]


def thresholds_of(chances: Array) -> Lookup:
    """Give, for each row, the points at which a uniform draw passes to the next outcome."""
    return Lookup(chances.cumsum(axis=-1)[..., :-1])


def drawn_from(thresholds: Array, rng: np.random.Generator) -> NDArray[np.int64]:
    """Draw an outcome for each replica, from its own row of thresholds."""
    return (rng.random((len(thresholds), 1)) > thresholds).sum(axis=1)
