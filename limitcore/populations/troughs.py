"""Follow a share through a trough, as that of the infected between two epidemics.

A solver loses a share that falls below its absolute tolerance. That is harmless unless the share
then multiplies, for the time at which it returns depends on how low it fell. The ODE is then solved
again, with an error in that share which is small beside the share itself.
"""

import math
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eig

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.field import MeanField

T = TypeVar("T")

_FLOORS = np.array([1e-6, 1e-24, 1e-50, 1e-130])
"""Of the typical share. A species is followed down to the first of these that is low enough, since
a needless accuracy could stall the solver where an inflow sets in."""
_MARGIN = 1e-10
"""Of a floor below the first: its tolerance. The solver squares the inverse of that."""
_MOST_LOOKS = 256


class Solved(NamedTuple, Generic[T]):
    times: Array
    states: Array
    """As (times, species)."""
    outcome: T


class Trough(NamedTuple):
    species: int
    time: float
    share: float


def through_troughs(
    field: MeanField, solve: Callable[[Array], Solved[T]], tolerance: float
) -> Solved[T]:
    """`solve` takes each species' absolute tolerance. The usual one is a share of the scale."""
    levels = np.zeros(field.model.dim, int)
    while True:
        floors = field.scale * _FLOORS[levels]
        solved = solve(np.where(levels, _MARGIN * floors, tolerance * field.scale))
        has_appeared = np.maximum.accumulate(solved.states) > 0
        is_lost = has_appeared & (solved.states < floors)
        if not (further := _multiplying(field, solved, is_lost)).any():
            return solved
        levels += further
        if levels[j := int(levels.argmax())] == len(_FLOORS):
            since = solved.times[_start_of_the_longest(solved.times, is_lost[:, j])]
            raise InputError(
                f"{field.model.names[j]} falls into a trough below {floors[j]:.0e} by t = "
                f"{since:.4g}, and would later grow again. The ODE cannot be followed through it, "
                "and in any run that species dies out. Stop sooner, start nearer a fixed point, or "
                "give that species a small inflow."
            )


def _start_of_the_longest(times: Array, marks: NDArray[np.bool_]) -> int:
    """Find where the longest stretch of marked times begins."""
    starts, stops = np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2).T
    return int(starts[(times[stops - 1] - times[starts]).argmax()])


def _multiplying(
    field: MeanField, solved: Solved[T], is_low: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Mark the species that grow by a factor of e while they are low, alone or with low ones."""
    rows = np.flatnonzero(is_low.any(axis=1))
    spans = np.diff(solved.times, prepend=0.0)
    negligible = 0.01 / (solved.times[-1] or 1.0)
    growths = np.zeros(field.model.dim)
    for block in np.array_split(rows, min(len(rows), _MOST_LOOKS)) if rows.size else ():
        i = block[-1]
        jacobian = field.jacobian(solved.times[i], solved.states[i])[np.ix_(is_low[i], is_low[i])]
        growths[is_low[i]] += _growth(jacobian, negligible) * spans[block].sum()
    return growths > 1


def _growth(jacobian: Array, negligible: float) -> Array | float:
    """Give the fastest rate of growth to the species that share in it or feed it, and 0 to others.

    Gershgorin's discs often spare the eigenvalues.
    """
    if not np.isfinite(jacobian).all():
        return 0.0
    diagonal = jacobian.diagonal()
    if (np.abs(jacobian).sum(axis=0) - np.abs(diagonal) + diagonal).max() <= negligible:
        return 0.0
    rates, left, right = eig(jacobian, left=True)
    k = rates.real.argmax()
    return max(rates[k].real, 0.0) * (np.abs(left[:, k]) + np.abs(right[:, k]) > 1e-9)


def deepest_trough(field: MeanField, times: Array, states: Array) -> Trough | None:
    """Find the lowest share from which a species multiplies its way back, if one is low."""
    is_low = (states < _FLOORS[0] * field.scale) & (states > 0)
    is_low &= np.maximum.accumulate(states[::-1])[::-1] > math.e * states
    # A share that begins at 0 is as low as one likes on its way up, and that is no trough.
    is_low &= states <= np.vstack([states[:1], states[:-1]])
    if not is_low.any():
        return None
    is_small = (states < _FLOORS[0] * field.scale) & (states > 0)
    is_low &= _multiplying(field, Solved(times, states, None), is_small)
    if not is_low.any():
        return None
    i, j = np.unravel_index(np.where(is_low, states, np.inf).argmin(), states.shape)
    return Trough(int(j), float(times[i]), float(states[i, j]))
