"""What the ready-made rules need of a problem, and the checks of their settings."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array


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
            "The problem has constraints, and this rule does not project. Leave them out, or run "
            "LPSA."
        )
    return problem.start(x0)


def decay_rate(name: str, value: float) -> float:
    if (rate := inputs.nonnegative(name, value)) >= 1:
        raise InputError(f"{name} must be below 1, but is {rate:g}.")
    return rate


def stochastic_matrix(name: str, value: ArrayLike) -> Array:
    matrix = inputs.square(name, value)
    if matrix.min() < 0 or np.abs(matrix.sum(axis=1) - 1).max() > inputs.TYPED_ROUNDING:
        raise InputError(
            f"{name} must have no negative entry, and each row must sum to 1. Its rows sum to "
            f"{inputs.shown(matrix.sum(axis=1))}."
        )
    return matrix / matrix.sum(axis=1, keepdims=True)
