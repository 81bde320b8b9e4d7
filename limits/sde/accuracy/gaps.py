"""How far apart the laws of two simulations are, whose replicas share their noise."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.laws import principal_axes, sorted_atoms

_MOST_DIRECTIONS = 8
_FEWEST_TWINS = 1000
_LEVELS = np.concatenate([[0.001, 0.003], np.linspace(0.01, 0.99, 50), [0.997, 0.999]])
_STANDARD_ERRORS = 3.0
_HEAVY = 1.5
"""A standard deviation over so many of the quantiles' unit is carried by the tails alone."""


class Gap(NamedTuple):
    whole: float
    """KS, or W₁ over the spread if that is more."""
    sure: float = 0.0
    """The part of KS that cannot be sampling error."""


def law_gap(
    a: Array,
    b: Array,
    origin: Array,
    twins: NDArray[np.intp] | None = None,
    ranges: Array | float = 0.0,
    at_atoms: bool = True,
) -> Gap:
    """The worst along the coordinates and the principal axes."""
    if not np.isfinite(np.square(a).sum() + np.square(b).sum()):
        return Gap(np.inf)
    directions = np.eye(a.shape[1])[:, :_MOST_DIRECTIONS]
    if a.shape[1] > 1:
        axes = principal_axes(np.cov(a.T), np.inf)[1]
        directions = np.hstack([directions, axes[:, :_MOST_DIRECTIONS]])

    def travel(d: Array) -> float:
        return float(max(np.median(np.abs(a @ d - origin @ d)), np.linalg.norm(ranges * d)))

    gaps = [scalar_gap(a @ d, b @ d, travel(d), twins, at_atoms) for d in directions.T]
    return Gap(*np.max(gaps, axis=0).tolist())


def scalar_gap(
    first: Array, second: Array, travel: float, twins: NDArray[np.intp] | None, at_atoms: bool
) -> Gap:
    """An atom that moves by a hair is a full gap in KS, so KS counts only if the atoms stay put."""
    # A coordinate without noise has only the distance that it went for a scale.
    floor = 1e-2 * travel
    if (
        twins is not None
        and twins.shape[1] >= _FEWEST_TWINS
        and np.allclose(first[twins[0]], first[twins[1]], 1e-12, 0)
    ):
        return Gap(float(np.abs(first - second).mean() / max(first.std(), 25 * floor, 1e-300)))
    a, b, count = np.sort(first), np.sort(second), len(first)
    core = slice(count // 2000, count - count // 2000)  # Or W₁ would be left to a few draws.
    inner = slice(count // 20, count - count // 20)
    if a[core].std() > _HEAVY * np.ptp(a[inner]) / 3.29 > 0 and not sorted_atoms(a):
        core = inner
    spread = a[core].std()
    w1 = float(np.abs(a - b)[core].mean() / max(spread, floor, 1e-300))
    atoms = sorted_atoms(a)
    if spread <= floor or (atoms and not (at_atoms and atoms == sorted_atoms(b))):
        return Gap(w1)
    points = a[::16]
    ks = np.abs(np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right")).max()
    # Only the replicas that the two put on different sides of a point add noise there.
    points = a[(_LEVELS * count).astype(int)]
    lows, highs = np.sort(np.minimum(first, second)), np.sort(np.maximum(first, second))
    below = [np.searchsorted(each, points, "right") for each in (a, b, lows, highs)]
    sure = np.abs(below[0] - below[1]) - _STANDARD_ERRORS * np.sqrt(below[2] - below[3])
    return Gap(max(w1, float(ks) / count), max(float(sure.max()), 0.0) / count)
