"""The directions in which a law is checked, and how far two moments are from it along one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import poch

from limitcore.curves import crossing, midpoints
from limitcore.inputs import Array
from limitcore.laws import Covariance, Distribution, Simulated, VectorLaw
from limitcore.text import round_up

DEFAULT_KS, DEFAULT_W1 = 0.02, 0.05
"""The defaults of `compare.Tolerance`, for a forecast that has no run."""
LEADING_AXES = 4
_MIXES = ("a fixed", "a second")
_LONGEST_SHOWN = 4
_QUANTILES = midpoints(2000)


class MomentGap(NamedTuple):
    """How far a forecast's moments are from a law's."""

    ks: float
    w1: float


def directions(law: VectorLaw, *, mixes: bool = True) -> dict[str, Array]:
    """Unit vectors, keyed by the words that follow a quantity's name."""
    deviations, axes = law.principal
    rank = len(deviations)
    if rank == 1:
        # A law on a ray is drawn and quoted with the ray pointing right.
        sign = -1.0 if law.dim > 1 and law.mean() @ axes[:, 0] < 0 else 1.0
        return {"" if law.dim == 1 else " along the limit’s axis": sign * axes[:, 0]}
    found = {f" along principal axis {i + 1}": axes[:, i] for i in range(min(rank, LEADING_AXES))}
    if mixes and rank:
        # Axes alone miss correlations. Fixed random signs weigh every axis equally.
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (len(_MIXES), rank))
        signs[:, :2] = [[1, 1], [1, -1]]
        for which, mix in zip(_MIXES, (signs / deviations) @ axes.T, strict=True):
            unit = mix / np.linalg.norm(mix)
            shown = ", ".join(f"{x:.2g}" if abs(x) > 1e-12 else "0" for x in unit).replace("-", "−")
            shown = f", ({shown})" if law.dim <= _LONGEST_SHOWN else ""
            found[f" along {which} mix of its axes{shown}"] = unit
    return found


def gaps_from(law: Distribution) -> Callable[[float, float], MomentGap]:
    """The distances from a law to a copy that is shifted and stretched to a mean and variance."""
    points, centre, spread = law.ppf(_QUANTILES), law.mean(), np.sqrt(law.var())
    levels = law.cdf(points)
    # A shift of rounding size must not move an atom, nor a simulation's own error a spike.
    least = 3 / np.sqrt(len(law.draws)) if isinstance(law, Simulated) else 1e-6

    def gap(mean: float, variance: float) -> MomentGap:
        shift = mean - centre + (points - centre) * (np.sqrt(max(variance, 0.0)) / spread - 1)
        w1 = float(np.abs(shift).mean() / spread)
        return MomentGap(
            float(np.abs(law.cdf(points + shift) - levels).max()) if w1 > least else 0.0, w1
        )

    return gap


def mean_distance(mean: Array, spread: Covariance, axes: Array) -> float:
    """Of a normal vector from the span of orthonormal axes, taking its square to have a gamma law.

    The root mean square would be up to a quarter larger, which at η^0.1 is ten times the steps.
    """
    mean, basis = (x - axes @ (axes.T @ x) for x in (mean, spread.basis))
    turned, along = spread.factor * basis.T @ basis @ spread.core, basis.T @ mean
    square = float(mean @ mean) + max(spread.total - spread.along(axes), 0.0)
    variance = 2 * np.sum(turned * turned.T) + 4 * spread.factor * along @ spread.core @ along
    if not 1e-12 * square * square < variance < np.inf:
        return float(np.sqrt(square))
    shape = max(square * square / float(variance), 0.5)
    return float(np.sqrt(square / shape) * poch(shape, 0.5))


def arrival(sizes: Array, shortfalls: Array) -> float | None:
    """The size from which the shortfall stays at most 1, rounded up to two digits."""
    size = crossing(sizes, shortfalls, 1.0)
    return size if size is None or size == sizes[0] else round_up(size, 2)
