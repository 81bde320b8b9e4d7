"""Euler's step, with a square-root transition for each coordinate whose noise vanishes at an edge.

If b² vanishes linearly at an edge, the distance d from it is locally the Cox–Ingersoll–Ross process
dd = α dt + σ √d dW. With α and σ frozen over a step, 4d/(σ²h) then has a noncentral χ² law. Euler's
step would cross the edge, and clipping it would leave an atom there that the true law lacks.

The transition has weak order 1, and follows the step's own noise, so correlations are kept. Its
gamma variable is approximate, to about 10⁻⁴ in KS.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import variances
from limits.sde.schemes.classical import SOLVERS, Draws, Solver
from limits.sde.schemes.field import Field, times
from limits.sde.schemes.trials import Trials

_NEAR, _FURTHER = 1e-9, 1e-7
"""The distances from an edge at which the noise is tried, in units of the trial states' own."""
_POWERS = 0.95, 1.8
"""Of d in b². A lower power is no square root, and a higher one keeps Euler's step inside."""
_FELLER = 2.0
"""With so many degrees of freedom, 4α/σ², the process never reaches the edge."""


@dataclass(frozen=True, eq=False)
class Edges:
    coordinates: NDArray[np.intp]
    ends: Array
    """(2, coordinates). It is infinite where that side has no such edge."""
    reached: bool
    """Whether an edge may be reached. If none is, a cheaper step has the same order."""

    def __call__(self, f: Field, t: Time, h: Time, x: Array, w: Array, draws: Array) -> Array:
        edge, inward = self._nearer(x[:, self.coordinates])
        distance = np.maximum((x[:, self.coordinates] - edge) * inward, 0.0)
        # On the edge itself b²/d is 0/0, so the noise is taken a hair inside.
        inside = x.copy()
        moved = edge + inward * np.maximum(distance, 1e-12 * np.abs(edge) + 1e-30)
        inside[:, self.coordinates] = moved
        b = f.b(t, inside)
        drift = f.a(t, x) * h
        noise = times(b, w)
        y = x + drift + noise

        per_distance = 1 / ((moved - edge) * inward)
        unit = variances(b)[:, self.coordinates] * per_distance * (h / 4)
        shift = noise[:, self.coordinates] * inward * np.sqrt(per_distance) / 2
        push = drift[:, self.coordinates] * inward
        if self.reached:
            after = _chi_square(distance, push, shift, np.maximum(unit, 1e-150), draws)
        else:
            after = _shifted_square(distance, push - unit, shift)
        y[:, self.coordinates] = edge + inward * after
        return y

    def _nearer(self, x: Array) -> tuple[Array, Array]:
        """Give the nearer edge of each coordinate, and the sign of the way inwards from it."""
        lower, upper = self.ends
        is_upper = np.isinf(lower)
        if np.isfinite(self.ends).all(axis=0).any():
            is_upper = np.less((lower + upper) / 2, x)
        return np.where(is_upper, upper, lower), np.where(is_upper, -1.0, 1.0)


def _shifted_square(distance: Array, push: Array, shift: Array) -> Array:
    """Take one degree of freedom with its noise, and the others, `push`, by their mean."""
    root = np.sqrt(np.maximum(distance + np.minimum(push, 0.0), 0.0)) + shift
    return root * root + np.maximum(push, 0.0)


def _chi_square(distance: Array, push: Array, shift: Array, unit: Array, draws: Array) -> Array:
    """Draw `unit` times a noncentral χ², which follows the step's own noise through `shift`.

    A χ² with δ degrees of freedom and noncentrality λ is a central one, plus twice a sum of
    Poisson(λ/2) exponentials. If that Poisson process has a first arrival E before λ/2, the sum is
    a χ² with two degrees of freedom and noncentrality λ − 2E.
    """
    z, z_gamma, arrival, first, second = np.split(draws, 5, axis=1)
    left = distance + np.minimum(push, 0.0) - 2 * unit * arrival
    root = np.sqrt(np.maximum(left, 0.0)) + shift
    noncentral = np.where(np.less(left, 0.0), 0.0, root * root + unit * z * z)
    shape = np.maximum(push / (2 * unit), 1e-100)
    return noncentral + 2 * unit * _gamma(shape, z_gamma, first, second)


def _gamma(shape: Array, z: Array, first: Array, second: Array) -> Array:
    """Draw from the gamma law with no rejection, from a normal and two exponentials.

    Wilson and Hilferty's cube of a normal is accurate at a shape that is higher by 2. Multiplying
    by U^(1/s), for a uniform U, lowers a shape of s + 1 to s exactly.
    """
    variance = 1 / (9 * (shape + 2))
    root = np.abs(1 - variance + z * np.sqrt(variance))
    return (shape + 2) * root * root * root * np.exp(-first / shape - second / (shape + 1))


def square_root_solver(trials: Trials) -> Solver | None:
    """Make the scheme, if the equation has any such edge."""
    terms = trials.terms
    found, reached = np.zeros((2, 2, terms.dim), bool)
    for side, ends in enumerate(terms.domain.ends):
        if terms.noises and (ended := np.flatnonzero(np.isfinite(ends))).size:
            found[side, ended], reached[side, ended] = _on_one_side(trials, side, ended)
    if found.any() and len(terms.diffusion.shape) == 2:
        found &= ~_in_a_conserved_sum(trials)
    coordinates = np.flatnonzero(found.any(axis=0))
    if not coordinates.size:
        return None
    ends = np.where(found, terms.domain.ends, [[-np.inf], [np.inf]])[:, coordinates]
    edges = Edges(coordinates, ends, bool((reached & found).any()))
    count = len(coordinates) * edges.reached
    return Solver(
        "square_root",
        SOLVERS["euler"].orders,
        edges,
        _draws=Draws(normals=2 * count, exponentials=3 * count),
        _key=(coordinates.tolist(), ends.tolist(), edges.reached),
    )


def _on_one_side(
    trials: Trials, side: int, coordinates: NDArray[np.intp]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the coordinates whose end on this side is such an edge, and those that may reach it."""
    domain = trials.terms.domain
    edges = domain.ends[side, coordinates]
    inward = 1 - 2 * side
    units = np.abs(trials.states[:, coordinates] - edges).max(axis=0) + 1e-3 * np.abs(edges)
    distances = np.outer(units, [_NEAR, _FURTHER])
    found = trials.along(coordinates, edges[:, None] + inward * distances)
    drift, variance = (each.reshape(*distances.shape, -1) for each in found)
    near, further = variance[:, 0], variance[:, 1]
    noisy = further > 0
    with np.errstate(all="ignore"):
        powers = np.log(further / near) / np.log(_FURTHER / _NEAR)
        freedom = 4 * inward * drift[:, 0] * distances[:, :1] / near
    is_root = (_POWERS[0] < powers) & (powers < _POWERS[1])
    is_edge = noisy.any(axis=1) & (is_root | ~noisy).all(axis=1)
    least = freedom.min(axis=1, where=noisy, initial=np.inf)
    most = freedom.max(axis=1, where=noisy, initial=0.0)
    # The transition leaves the edge at once if the drift does, where a wall would hold it.
    is_edge &= ~domain.absorbing[side, coordinates] | (most < 1e-3)
    return is_edge, ~(least >= np.maximum(_FELLER, (1 - 1e-4) * most))


def _in_a_conserved_sum(trials: Trials) -> NDArray[np.bool_]:
    """Mark the coordinates of any sum with no noise. Their own transitions would give it some."""
    values, vectors = np.linalg.eigh(trials.correlation())
    return (np.abs(vectors[:, values < 1e-12]) > 1e-4).any(axis=1)
