"""What every problem provides, and how Newton's method finds its constrained minimum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs, text
from limitcore.engine.streams import Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import root
from limitcore.projected.feasible import Feasible

KINDS = "a Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient"
_POWER_STEPS = 30
_NEWTON_STEPS = 100
_CALM_STEPS = 2
"""Newton's method has converged once this many steps in a row leave the curvatures as they are."""


class Minimum(NamedTuple):
    point: Array
    """x*, as one model."""
    hessian: Array
    curvatures: Array
    """The eigenvalues of the Hessian on the feasible subspace that are not 0, lowest first."""
    axes: Array
    """Their eigenvectors. The other feasible directions are flat."""


class Problem(ABC):
    """Functions of a state x cover all clients. Functions of a model u hold where all share it."""

    feasible: Feasible
    noise_cov: Array | None = None
    """The covariance of Gaussian noise on each client's gradient. None for other noise."""
    near: Array | None = None
    """Where the search for the minimum begins, if not at the origin."""
    linear_gradient = False
    rounding = inputs.ROUNDING
    """The relative error of the derivatives."""
    gradient_cost = 100.0
    """Roughly how many multiplications one mean gradient takes."""
    gradient_error = 0.0
    """The standard error of `gradient` near the minimum, in norm."""
    hessian_error = 0.0
    """The largest standard error of an entry of `hessian_at`."""
    compiles = False
    """Whether the kernels can take its gradient. Otherwise NumPy takes the steps."""
    own_noise = False
    """Whether a user's function draws the noise, from one generator for a group of replicas."""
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

    @cached_property
    def noise_root(self) -> Array:
        """L with L Lᵀ = `noise_cov`. It has no columns if the noise has another source."""
        return np.zeros((self.feasible.size, 0)) if self.noise_cov is None else root(self.noise_cov)

    def sampled_gradient(self, streams: Streams) -> Callable[[Array], Array]:
        """x ↦ ∇f(x, ζ) for one group of replicas, with a new ζ at each call."""
        clients, noises, draws = self.feasible.clients, self.noise_root.shape[1], count()

        def sample(x: Array) -> Array:
            z = streams.step_normals(clients * noises, next(draws))
            noise = z.reshape(len(x) * clients, noises) @ self.noise_root.T
            return self.gradient(x) + noise.reshape(x.shape)

        return sample

    def noise_cov_at(self, u: Array) -> Array:
        """The covariance of the average of the clients' sampled gradients."""
        assert self.noise_cov is not None
        return self.noise_cov * np.sum(self.feasible.shares**2)

    def noise_terms(self, u: Array) -> Iterator[tuple[Array, float]]:
        """The noise of the clients' average gradient, as a sum of independent terms.

        Each item has values of a term as rows, and how often one step is expected to draw each.
        There are none if the noise is Gaussian.
        """
        yield from ()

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


def find_minimum(problem: Problem) -> Minimum:
    with np.errstate(all="ignore"):
        first = here = _at(problem, problem.start(None))
        calm, rank = 0, len(here.curvatures)
        for _ in range(_NEWTON_STEPS):
            before, here = here.curvatures, _at(problem, _descend(problem, here))
            same = len(before) == len(here.curvatures)
            calm = calm + 1 if same and np.allclose(here.curvatures, before, 1e-5, 0) else 0
            rank = max(rank, len(here.curvatures))
            if calm == _CALM_STEPS:
                break
    if rank == 0:
        raise InputError(
            "The Hessian is zero on the feasible subspace. Add curvature, such as a ridge."
        )
    weakest = np.abs(first.curvatures).min() if first.curvatures.size else 0.0
    if len(here.curvatures) < rank or np.abs(here.curvatures).min() < 1e-10 * weakest:
        raise InputError(
            "The problem has no minimum with positive curvature: the curvature vanishes on the way "
            f"to x = {text.numbers(here.point)}. {problem.flat_cause}"
        )
    _refuse_other_points(problem, here, _slope(problem, first.point), calm == _CALM_STEPS)
    return here


def _slope(problem: Problem, u: Array) -> Array:
    return problem.feasible.along(problem.gradient(problem.feasible.spread(u)))


def _at(problem: Problem, u: Array) -> Minimum:
    hessian, basis = problem.hessian_at(u), problem.feasible.basis
    if not (np.isfinite(hessian).all() and np.isfinite(_slope(problem, u)).all()):
        raise InputError(
            f"The gradient or the Hessian is not finite at x = {text.numbers(u)}. Check that the "
            "problem has a minimum, and give `near`, a point close to it."
        )
    curvatures, axes = np.linalg.eigh(basis.T @ hessian @ basis)
    curved = np.abs(curvatures) > problem.rounding * np.abs(hessian).max()
    return Minimum(u, hessian, curvatures[curved], basis @ axes[:, curved])


def _descend(problem: Problem, here: Minimum) -> Array:
    """Downhill also where the curvature is negative or 0."""
    slope = _slope(problem, here.point)
    step = -here.axes @ (slope @ here.axes / np.abs(here.curvatures))
    flat = slope - here.axes @ (slope @ here.axes)
    if np.linalg.norm(flat) > 1e-3 * np.linalg.norm(slope) and not problem.linear_gradient:
        step -= flat @ problem.feasible.projector
    for _ in range(40):
        # Twice the most that a convex f can rise, from gradients alone.
        rise = sum(_slope(problem, here.point + share * step) @ step for share in (0.5, 1.0))
        if rise <= 0:
            return here.point + step
        step /= 2
    return here.point


def _refuse_other_points(problem: Problem, here: Minimum, first: Array, settled: bool) -> None:
    whole = problem.gradient(problem.feasible.spread(here.point))
    slope = problem.feasible.along(whole)
    scale = sum(map(np.linalg.norm, (first, whole, here.hessian @ here.point)))
    sloped = np.linalg.norm(slope) > 1e-6 * scale + problem.gradient_error > 1e-150
    if sloped or not settled:
        raise InputError(
            f"The problem has no minimum: f keeps falling along {text.numbers(-slope)}, from "
            f"x = {text.numbers(here.point)}. {problem.flat_cause}"
        )
    if here.curvatures[0] < 0:
        raise InputError(
            f"x = {text.numbers(here.point)} has no slope, but is not a minimum: the curvature "
            f"there is {here.curvatures[0]:.4g}. Give `near`, a point close to the minimum."
        )
