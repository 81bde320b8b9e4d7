"""A problem's constrained optimum, and the gradient, Hessian and noise there."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limitcore import InputError, inputs, text
from limitcore.inputs import Array
from limitcore.problems import Problem

_NEWTON_STEPS = 200


@dataclass(frozen=True, eq=False)
class Linearisation:
    problem: Problem
    optimum: Array
    gradient: Array
    """g, which is exactly 0 where it is 0 up to rounding."""
    hessian: Array
    noise_cov: Array
    curvatures: Array
    """The positive eigenvalues of H on the feasible subspace, lowest first."""
    axes: Array
    """Their eigenvectors. The other feasible directions are flat."""

    def solve(self, vector: Array, shift: float = 0.0) -> Array:
        """{P(H − shift I)P}† vector."""
        return self.axes @ (self.axes.T @ vector / (self.curvatures - shift))

    def optimum_from(self, x0: Array) -> Array:
        """The optimum that a run from x0 tends to. It differs only along flat directions."""
        return self.optimum + self.flat_projector @ x0

    @cached_property
    def flat_projector(self) -> Array:
        if len(self.curvatures) == self.problem.basis.shape[1]:
            return np.zeros_like(self.hessian)
        return self.problem.projector - self.axes @ self.axes.T


def linearise(problem: Problem) -> Linearisation:
    inputs.instance("problem", problem, Problem, "a Quadratic or a FederatedLogistic")
    local = _at(problem, np.zeros(problem.dim))
    scale = float(np.linalg.norm(local.gradient))
    for _ in range(_NEWTON_STEPS):
        step, size = local.solve(local.gradient), np.linalg.norm(local.axes.T @ local.gradient)
        # Backtrack on the gradient's norm. When no step lowers it, rounding is all that is left.
        trials = (local.optimum - step / 2**k for k in range(30))
        better = (x for x in trials if np.linalg.norm(local.axes.T @ problem.gradient(x)) < size)
        if size <= 1e-15 * scale or (x := next(better, None)) is None:
            break
        local = _at(problem, x)
    scale += float(np.linalg.norm(local.hessian @ local.optimum))
    _refuse_without_optimum(local, scale)
    gradient = local.gradient - problem.projector @ local.gradient
    gradient *= np.linalg.norm(gradient) > inputs.ROUNDING * scale
    return Linearisation(**{**local.__dict__, "gradient": gradient + 0.0})


def _at(problem: Problem, x: Array) -> Linearisation:
    hessian = problem.hessian_at(x)
    curvatures, axes = np.linalg.eigh(problem.basis.T @ hessian @ problem.basis)
    curved = curvatures > inputs.ROUNDING * np.abs(hessian).max()
    if not curved.any():
        raise InputError(
            "hessian is zero on the feasible subspace. Add curvature, such as a ridge."
        )
    parts = (problem.gradient(x), hessian, problem.noise_cov_at(x))
    return Linearisation(problem, x, *parts, curvatures[curved], problem.basis @ axes[:, curved])


def _refuse_without_optimum(local: Linearisation, scale: float) -> None:
    slope = local.problem.projector @ local.gradient
    flat = local.problem.projector - local.axes @ local.axes.T
    if np.linalg.norm(slope) > 1e-6 * scale:
        raise InputError(
            f"The problem has no minimum: f keeps falling along {text.numbers(-slope)}, where the "
            "Hessian is flat. Add curvature there, such as a ridge, or a constraint."
        )
    if np.trace(flat @ local.noise_cov) > inputs.ROUNDING * np.trace(local.noise_cov):
        raise InputError(
            "The drift is unstable: noise excites a feasible direction in which the Hessian has "
            "the eigenvalue 0, so the iterates never settle. Add curvature there, such as a ridge."
        )
