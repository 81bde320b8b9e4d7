"""Oblique reflection: the directions in which the lower walls push.

The process is Z = X + R Y, where Yⱼ grows only while Zⱼ is on its lower wall (Harrison and Reiman,
1981). It exists only if R is completely S: in each principal submatrix, some positive mix of the
columns is positive. It is a function of the free path X if |I − R| has a spectral radius below 1,
once the diagonal is scaled to 1. That holds for every open queueing network.
"""

from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_WIDEST_SEARCH = 8
"""The most walls for which every corner is tried, to say why a matrix is refused."""
_LEFT, _MOST_SWEEPS = 1e-6, 64
"""The share of a push that the sweeps may leave to normal reflection, and their greatest number."""


class Pushes(NamedTuple):
    sideways: Array
    """R − I, with R's diagonal scaled to 1, and a column for each lower reflecting wall."""
    sweeps: int
    """Of Gauss and Seidel's iteration, which finds how far each wall pushes in a step."""


def pushes_of(given: ArrayLike | None, walls: NDArray[np.bool_]) -> Pushes | None:
    """Check `reflect_along`. `walls` marks the coordinates that have a lower reflecting wall."""
    if given is None:
        return None
    matrix = _checked(given, walls)
    sideways = (matrix[:, walls] / matrix.diagonal()[walls]) - np.eye(len(walls))[:, walls]
    among_walls = sideways[walls]
    sizes = np.abs(among_walls)
    if (radius := np.abs(np.linalg.eigvals(sizes)).max()) >= 1 - 1e-9:
        raise _refusal(among_walls, np.flatnonzero(walls), radius)
    return Pushes(sideways, _sweeps(sizes)) if sideways.any() else None


def _checked(given: ArrayLike, walls: NDArray[np.bool_]) -> Array:
    matrix = inputs.array("reflect_along", given)
    dim = len(walls)
    if matrix.shape != (dim, dim):
        raise InputError(
            f"reflect_along must be a {dim} × {dim} matrix, whose column j is the direction in "
            f"which the lower wall of x[j] pushes, but has shape {matrix.shape}."
        )
    if not walls.any():
        raise InputError("reflect_along needs lower walls to push. Add reflect=(0, None).")
    for j in range(dim):
        if walls[j] and matrix[j, j] <= 0:
            raise InputError(
                f"No such process exists: the wall of x[{j}] must push that coordinate up, but "
                f"reflect_along[{j}][{j}] is {matrix[j, j]:g}. Make the diagonal positive."
            )
        if not walls[j] and np.delete(matrix[:, j], j).any():
            raise InputError(
                f"Column {j} of reflect_along pushes other coordinates, but x[{j}] has no lower "
                "reflecting wall. Give it one, or transpose the matrix: each column is a direction."
            )
    return matrix


def _sweeps(sizes: Array) -> int:
    unit = np.eye(len(sizes))
    sweep = np.linalg.solve(unit - np.tril(sizes), np.triu(sizes))
    left = np.ones(len(sizes))
    for count in range(1, _MOST_SWEEPS):
        left = sweep @ left
        if left.max() <= _LEFT:
            return count
    return _MOST_SWEEPS


def _refusal(sideways: Array, names: NDArray[np.intp], radius: float) -> InputError:
    corner = _corner_with_no_way_out(sideways + np.eye(len(sideways)))
    if corner is None and (sideways <= 0).all():
        corner = list(range(len(sideways)))
    remedy = "For a network with the routing matrix P, give I − Pᵀ, where every customer can leave."
    if corner is not None:
        listed = ", ".join(f"x[{j}]" for j in names[corner])
        return InputError(
            f"No such process exists: where the walls of {listed} meet, no mix of the directions "
            f"in reflect_along points inwards. {remedy}"
        )
    return InputError(
        "The directions in reflect_along lean too far for the solver. With its diagonal scaled to "
        f"1, |I − R| must have a spectral radius below 1, but has {radius:.3g}. {remedy}"
    )


def _corner_with_no_way_out(matrix: Array) -> list[int] | None:
    from scipy.optimize import linprog

    count = len(matrix)
    sizes = range(2, count + 1) if count <= _WIDEST_SEARCH else ()
    for corner in chain.from_iterable(combinations(range(count), size) for size in sizes):
        ones = np.ones(len(corner))
        if not linprog(ones, A_ub=-matrix[np.ix_(corner, corner)], b_ub=-ones).success:
            return list(corner)
    return None
