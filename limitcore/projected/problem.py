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
from limitcore.memos import kept_on_the_model
from limitcore.projected.feasible import Feasible
from limitcore.schedule import PowerLaws

KINDS = "a Quadratic, LeastSquares, Logistic, Softmax, Objective or StochasticGradient"
_POWER_STEPS = 30
_NEWTON_STEPS = 100
_CALM_STEPS = 2
"""Newton's method has converged once this many steps in a row leave the curvatures as they are."""


class Minimum(NamedTuple):
    point: Array
    """x*, as one model."""
    hessian: Array
    """The Jacobian of the mean gradient, with a row for each of its coordinates."""
    curvatures: Array
    """The eigenvalues of the Hessian on the feasible subspace that are not 0, lowest first."""
    axes: Array
    """Their eigenvectors. The other feasible directions are flat."""
    symmetric: bool = True
    """If not, `curvatures` are real parts, and `axes` are any basis of the feasible subspace."""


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
    step_cost = 1.0
    """Roughly how many times as long a step takes as a quadratic's of the same dimension."""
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

    def is_symmetric(self, hessian: Array) -> bool:
        """Whether a result of `hessian_at` is the Hessian of some f."""
        return True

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

    def stochastic_gradient(
        self, x: Array, rng: np.random.Generator, client: ArrayLike | None = None
    ) -> Array:
        """Draw one gradient at each model, in a way that an update rule can be compiled with.

        Parameters
        ----------
        x
            Models along the last axis, with the replicas first.
        rng
            The source of the noise.
        client
            Whose data to use for each model, by number. By default a client is drawn by its weight.

        Returns
        -------
        ndarray
            The gradients, in the shape of `x`.

        Examples
        --------
        >>> import numpy as np
        >>> from limitcore import Quadratic
        >>> problem = Quadratic([[2.0]], noise_cov=0.0)
        >>> problem.stochastic_gradient(np.array([[3.0]]), np.random.default_rng(0))
        array([[6.]])
        """
        noise = rng.standard_normal((*x.shape[:-1], self.noise_root.shape[1]))
        return self._model_gradient(x, client) + noise @ self.noise_root.T

    def _model_gradient(self, x: Array, client: ArrayLike | None) -> Array:
        return self.gradient(x)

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

    @property
    @kept_on_the_model
    def minimum(self) -> Minimum:
        return find_minimum(self)

    def _signature(self) -> bytes:
        """It changes when a callable of the problem does."""
        return b""

    def steepest(self, u: Array) -> float:
        """The largest curvature of any client in any direction, from slightly below."""
        if self.feasible.clients == 1:
            if self.is_symmetric(hessian := self.hessian_at(u)):
                return float(np.abs(np.linalg.eigvalsh(hessian)).max())
            return abs(value := stiffest(np.linalg.eigvals(hessian))) ** 2 / value.real
        blocks = np.random.default_rng(0).normal(size=(self.feasible.clients, self.feasible.size))
        for _ in range(_POWER_STEPS):
            blocks /= np.maximum(np.linalg.norm(blocks, axis=1, keepdims=True), 1e-300)
            blocks = self.hessian_times(u, blocks.reshape(1, -1)).reshape(blocks.shape)
        return float(np.linalg.norm(blocks, axis=1).max())

    def step_advice(self, u: Array, schedule: PowerLaws) -> str:
        """Say which settings would make the first step stable, where the curvature is as at u."""
        curvature = self.steepest(u) + self.minibatch_curvature
        if not 0 < curvature < np.inf:
            return "Lower eta0."
        return schedule.advice_for_first_step(1 / curvature)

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


def stiffest(eigenvalues: ArrayLike) -> complex:
    """The λ that needs the shortest steps, since |1 − ηλ| < 1 only while η |λ|²/Re λ < 2."""
    values = np.asarray(eigenvalues)
    if not (stable := values[values.real > inputs.ROUNDING * np.abs(values).max()]).size:
        return float(np.abs(values).max())
    return complex(stable[np.argmax(np.abs(stable) ** 2 / stable.real)])


def find_minimum(problem: Problem) -> Minimum:
    with np.errstate(all="ignore"):
        first = here = _at(problem, problem.start(None))
        calm, rank = 0, len(here.curvatures)
        for _ in range(_NEWTON_STEPS):
            move = _descend if here.symmetric else _towards_a_root
            before, here = here, _at(problem, move(problem, here))
            calm = calm + 1 if _unchanged(before, here) else 0
            rank = max(rank, len(here.curvatures))
            if calm == _CALM_STEPS:
                break
    if not here.symmetric:
        _refuse_unstable(problem, here, _slope(problem, first.point), calm == _CALM_STEPS)
        return here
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


def _unchanged(before: Minimum, here: Minimum) -> bool:
    if not here.symmetric:  # Its eigenvalues can jitter, or stay while the matrix changes.
        return np.allclose(here.hessian, before.hessian, 0, 1e-6 * np.abs(here.hessian).max())
    same = len(before.curvatures) == len(here.curvatures)
    return same and np.allclose(here.curvatures, before.curvatures, 1e-5, 0)


def _slope(problem: Problem, u: Array) -> Array:
    return problem.feasible.along(problem.gradient(problem.feasible.spread(u)))


def _at(problem: Problem, u: Array) -> Minimum:
    hessian, basis = problem.hessian_at(u), problem.feasible.basis
    if not (np.isfinite(hessian).all() and np.isfinite(_slope(problem, u)).all()):
        raise InputError(
            f"The gradient or the Hessian is not finite at x = {text.numbers(u)}. Check that the "
            "problem has a minimum, and give `near`, a point close to it."
        )
    if not problem.is_symmetric(hessian):
        rates = np.sort(np.linalg.eigvals(basis.T @ hessian @ basis).real)
        return Minimum(u, hessian, rates, basis, symmetric=False)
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


def _towards_a_root(problem: Problem, here: Minimum) -> Array:
    """A field that is no gradient has no f to descend, so the step must shorten the field."""
    slope, axes = _slope(problem, here.point), here.axes
    newton = -axes @ np.linalg.lstsq(axes.T @ here.hessian @ axes, slope @ axes)[0]
    for step in (way / 2**k for way in (newton, -slope) for k in range(20)):
        if np.linalg.norm(_slope(problem, here.point + step)) < np.linalg.norm(slope):
            return here.point + step
    return here.point


def _is_sloped(problem: Problem, here: Minimum, first: Array) -> bool:
    whole = problem.gradient(problem.feasible.spread(here.point))
    scale = sum(map(np.linalg.norm, (first, whole, here.hessian @ here.point)))
    slope = np.linalg.norm(problem.feasible.along(whole))
    return bool(slope > 1e-6 * scale + problem.gradient_error > 1e-150)


def _refuse_unstable(problem: Problem, here: Minimum, first: Array, settled: bool) -> None:
    place = f"x = {text.numbers(here.point)}"
    if _is_sloped(problem, here, first) or not settled:
        raise InputError(
            f"No point was found at which the mean of sample is 0. The search ended at {place}. "
            "Give `near`, a point close to one."
        )
    values = np.linalg.eigvals(here.axes.T @ here.hessian @ here.axes)
    doubt = problem.rounding * np.abs(here.hessian).max() + 3 * problem.hessian_error
    if (worst := values[values.real.argmin()]).real <= doubt:
        real = worst.real if worst.real < -doubt else 0.0
        pair = f" ± {abs(worst.imag):.4g}i" if abs(worst.imag) > doubt else ""
        raise InputError(
            f"The mean of sample is 0 at {place}, but that point is unstable: the Jacobian there "
            f"has the eigenvalue {real:.4g}{pair}, and the iterates settle only if every real part "
            "is positive. Check the sign of sample, or give `near`, a point close to a stable one."
        )


def _refuse_other_points(problem: Problem, here: Minimum, first: Array, settled: bool) -> None:
    if _is_sloped(problem, here, first) or not settled:
        slope = _slope(problem, here.point)
        raise InputError(
            f"The problem has no minimum: f keeps falling along {text.numbers(-slope)}, from "
            f"x = {text.numbers(here.point)}. {problem.flat_cause}"
        )
    if here.curvatures[0] < 0:
        raise InputError(
            f"x = {text.numbers(here.point)} has no slope, but is not a minimum: the curvature "
            f"there is {here.curvatures[0]:.4g}. Give `near`, a point close to the minimum."
        )
