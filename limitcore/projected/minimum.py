"""A problem's constrained minimum, by Newton's method."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array

if TYPE_CHECKING:
    from limitcore.projected.problem import Problem

_MOST_STEPS = 100
_CALM_STEPS = 2
"""Newton's method has converged once this many steps in a row leave the curvatures as they are."""


class Minimum(NamedTuple):
    point: Array
    """A model."""
    hessian: Array
    curvatures: Array
    """The eigenvalues of the Hessian on the feasible subspace that are not 0, lowest first."""
    axes: Array
    """Their eigenvectors. The other feasible directions are flat."""


def find_minimum(problem: "Problem") -> Minimum:
    with np.errstate(all="ignore"):
        first = here = _at(problem, problem.start(None))
        calm, rank = 0, len(here.curvatures)
        for _ in range(_MOST_STEPS):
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


def _slope(problem: "Problem", u: Array) -> Array:
    return problem.feasible.along(problem.gradient(problem.feasible.spread(u)))


def _at(problem: "Problem", u: Array) -> Minimum:
    hessian, basis = problem.hessian_at(u), problem.feasible.basis
    if not (np.isfinite(hessian).all() and np.isfinite(_slope(problem, u)).all()):
        raise InputError(
            f"The gradient or the Hessian is not finite at x = {text.numbers(u)}. Check that the "
            "problem has a minimum, and give `near`, a point close to it."
        )
    curvatures, axes = np.linalg.eigh(basis.T @ hessian @ basis)
    curved = np.abs(curvatures) > problem.rounding * np.abs(hessian).max()
    return Minimum(u, hessian, curvatures[curved], basis @ axes[:, curved])


def _descend(problem: "Problem", here: Minimum) -> Array:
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


def _refuse_other_points(problem: "Problem", here: Minimum, first: Array, settled: bool) -> None:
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
