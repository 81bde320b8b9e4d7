"""What every problem provides."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.projected.feasible import Feasible
from limitcore.projected.minimum import Minimum, find_minimum

KINDS = "a Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient"
_POWER_STEPS = 30


class Problem(ABC):
    """Functions of a state x cover all clients. Functions of a model u hold where all share it."""

    feasible: Feasible
    noise_cov: Array | None = None
    """Of the Gaussian noise on each client's gradient. None if the noise has another source."""
    near: Array | None = None
    """Where the search for the minimum begins, if not at the origin."""
    linear_gradient = False
    rounding = inputs.ROUNDING
    """The relative error of the derivatives."""
    gradient_cost = 100.0
    """Of one mean gradient, roughly, in multiplications."""
    summary = ""
    """What the data are, and what the coordinates of a model stand for."""
    flat_cause = "Add curvature there, such as a ridge."
    """What to say if the curvature vanishes on the way to the minimum."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """Each client's mean gradient, at one state or at each row."""

    @abstractmethod
    def hessian_at(self, u: Array) -> Array:
        """The average of the clients' Hessians."""

    def noise_cov_at(self, u: Array) -> Array:
        """The covariance of the average of the clients' sampled gradients."""
        assert self.noise_cov is not None
        return self.noise_cov * np.sum(self.feasible.shares**2)

    def hessian_times(self, u: Array, changes: Array) -> Array:
        """Each row times the Hessian of all clients, which is block diagonal."""
        return changes @ self.hessian_at(u)

    def noise_times(self, u: Array, changes: Array) -> Array:
        """Each row times the noise covariance of all clients, which is block diagonal too."""
        block = self.noise_cov_at(u) if self.noise_cov is None else self.noise_cov
        return (changes.reshape(-1, len(block)) @ block).reshape(changes.shape)

    @property
    def dim(self) -> int:
        return self.feasible.dim

    @property
    def exactly_linear(self) -> bool:
        """Whether the gradient is linear and the noise additive, which makes a forecast exact."""
        return self.linear_gradient and self.noise_cov is not None

    @property
    def minibatch_curvature(self) -> float:
        """By how much a minibatch is steeper than its client, if the loss does not level off."""
        return 0.0

    @property
    def gradient_error(self) -> float:
        """The standard error of `gradient` near the minimum, in norm."""
        return 0.0

    @property
    def hessian_error(self) -> float:
        """That of an entry of `hessian_at`, at the most."""
        return 0.0

    @cached_property
    def minimum(self) -> Minimum:
        return find_minimum(self)

    def steepest(self, u: Array) -> float:
        """The largest curvature of any client in any direction, from slightly below."""
        if self.feasible.clients == 1:
            return float(np.abs(np.linalg.eigvalsh(self.hessian_at(u))).max())
        blocks = np.random.default_rng(0).normal(size=(self.feasible.clients, self.feasible.size))
        for _ in range(_POWER_STEPS):
            blocks /= np.maximum(np.linalg.norm(blocks, axis=1, keepdims=True), 1e-300)
            blocks = self.hessian_times(u, blocks.reshape(1, -1)).reshape(blocks.shape)
        return float(np.linalg.norm(blocks, axis=1).max())

    def step_advice(self, u: Array) -> str:
        """What to do about unstable steps."""
        curvature = self.steepest(u) + self.minibatch_curvature
        if not 0 < curvature < np.inf:
            return "Lower eta0."
        return f"Lower eta0, the first step size, to about {1 / curvature:.2g}."

    def start(self, x0: ArrayLike | None) -> Array:
        """`x0`, a model or a state, as a checked and feasible model. None is the default start."""
        feasible = self.feasible
        if x0 is None:
            return feasible.offset + (0 if self.near is None else self.near @ feasible.projector)
        whole = inputs.array("The start x0", x0).size == self.dim
        point = inputs.vector("The start x0", x0, self.dim if whole else feasible.size)
        state = point if whole else feasible.spread(point)
        nearest = feasible.model(state)
        if np.linalg.norm(feasible.residual(state)) > 1e-6 * np.linalg.norm(state):
            raise InputError(
                f"The start x0 = {inputs.shown(point)} is infeasible: it breaks a constraint. "
                f"The nearest feasible start is [{', '.join(f'{x:.9g}' for x in nearest)}]."
            )
        return nearest


def gaussian_noise(noise_cov: ArrayLike, size: int) -> Array:
    """A covariance matrix, or one variance for every coordinate."""
    if inputs.array("noise_cov", noise_cov).ndim == 0:
        return inputs.frozen(inputs.nonnegative("noise_cov", noise_cov) * np.eye(size))
    return inputs.semidefinite("noise_cov", noise_cov, size)
