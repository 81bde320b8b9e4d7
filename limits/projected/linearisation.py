"""A problem's constrained optimum, and the gradient, Hessian and noise there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.memos import kept_for_a_while
from limitcore.projected import Problem
from limitcore.projected.problem import KINDS

_STANDARD_ERRORS = 5
"""An estimated g or PHg within this many counts as 0."""
_ROUNDINGS = 32
"""So does a quadratic's g within this many rounding errors."""


@dataclass(frozen=True, eq=False)
class Linearisation:
    """Everything but the gradient is in terms of the one model that the clients share."""

    problem: Problem
    optimum: Array
    hessian: Array
    curvatures: Array
    """The positive eigenvalues of H on the feasible subspace, lowest first."""
    axes: Array
    """Their eigenvectors. The other feasible directions are flat."""
    symmetric: bool
    """If not, H is a Jacobian, `curvatures` are real parts, and `axes` are any feasible basis."""
    noise_cov: Array
    gradient: Array
    """g, for all clients. It is exactly 0 where it is 0 up to rounding."""

    @cached_property
    def pull(self) -> Array:
        """PHg, which pushes u while v is away from 0. It too is exactly 0 up to rounding."""
        feasible = self.problem.feasible
        bent = self.problem.hessian_times(self.optimum, self.gradient[None])[0]
        pull = feasible.along(bent)
        size = np.sqrt(feasible.square(self.gradient))
        scale = np.sqrt(feasible.square(bent)) + np.abs(self.hessian).max() * size
        doubt = self.problem.rounding * scale + _STANDARD_ERRORS * self.problem.hessian_error * size
        return pull * (np.linalg.norm(pull) > doubt) + 0.0

    @cached_property
    def drift(self) -> Array:
        """PHP, in the coordinates along `axes`."""
        if self.symmetric:
            return np.diag(self.curvatures)
        return self.axes.T @ self.hessian @ self.axes

    def require_gradient(self, what: str, instead: str) -> None:
        if not self.symmetric:
            raise InputError(
                f"{what} needs the gradient of a loss, but the mean of sample is no gradient: its "
                f"Jacobian {text.numbers(self.hessian)} is not symmetric. {instead}"
            )

    def solve(self, vector: Array, shift: float = 0.0) -> Array:
        """{P(H − shift I)P}† vector."""
        if not self.symmetric:
            shifted = self.drift - shift * np.eye(len(self.drift))
            return np.linalg.solve(shifted, (vector @ self.axes).T).T @ self.axes.T
        return vector @ self.axes / (self.curvatures - shift) @ self.axes.T

    def weights(self, columns: Array, age: float) -> Array:
        """exp(−age PHP)ᵀ P columns: how an error that is so old shows along each column."""
        if not self.symmetric:
            return self.axes @ expm(-age * self.drift).T @ (self.axes.T @ columns)
        return self.axes @ (np.exp(-age * self.curvatures)[:, None] * (self.axes.T @ columns))

    def optimum_from(self, x0: Array) -> Array:
        """The optimum that a run from x0 tends to. It differs only along flat directions."""
        return self.optimum + self.flat_projector @ (x0 - self.optimum)

    @cached_property
    def flat_projector(self) -> Array:
        if len(self.curvatures) == self.problem.feasible.rank:
            return np.zeros_like(self.hessian)
        return self.problem.feasible.projector - self.axes @ self.axes.T


def linearise(problem: Problem) -> Linearisation:
    inputs.instance("problem", problem, Problem, KINDS)
    return _linearise(problem)


@kept_for_a_while
def _linearise(problem: Problem) -> Linearisation:
    feasible, (optimum, hessian, *_) = problem.feasible, problem.minimum
    first, whole = (problem.gradient(feasible.spread(u)) for u in (problem.start(None), optimum))
    gradient = feasible.across(whole)
    scale = np.sqrt(feasible.square(first)) + np.linalg.norm(hessian @ optimum)
    doubt = problem.rounding * scale + _STANDARD_ERRORS * problem.gradient_error
    if problem.exactly_linear:  # Far from the origin, that much could hide a real g.
        conditioning = np.sqrt(np.abs(hessian).max() / problem.minimum.curvatures[0])
        size = scale + np.linalg.norm(np.abs(hessian) @ np.abs(optimum))
        doubt = min(doubt, _ROUNDINGS * np.finfo(float).eps * max(conditioning, 1.0) * size)
    gradient = gradient * (feasible.square(gradient) > doubt**2) + 0.0
    local = Linearisation(problem, *problem.minimum, problem.noise_cov_at(optimum), gradient)
    if np.sum(local.flat_projector * local.noise_cov) > inputs.ROUNDING * np.trace(local.noise_cov):
        raise InputError(
            "The drift is unstable: noise excites a feasible direction in which the Hessian has "
            "the eigenvalue 0, so the iterates never settle. Add curvature there, such as a ridge."
        )
    return local
