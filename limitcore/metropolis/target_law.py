"""The law of one coordinate of a product target, by quadrature."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import ScalarLaw
from limitcore.metropolis.support import Support

_GRID = 2**17 + 1
_NEGLIGIBLE = 36.0  # In log density: e^−36 is about the rounding error of 1.


class TargetLaw(ScalarLaw):
    """The density exp(−V), tabulated on a grid that is fine at the centre and wide in the tails."""

    def __init__(self, potential: Callable[[Array], Array], support: Support) -> None:
        self._potential, self._support = potential, support
        ends, middle, width = support.reach, 0.0, 1e-9  # On the line that maps onto the support.
        for _ in range(3):  # Each pass finds the centre, the width and the tails for the next.
            first, last = np.arcsinh((ends - middle) / width)
            u = np.linspace(first, last, _GRID)
            x = support.from_line(y := middle + width * np.sinh(u))
            energy = np.nan_to_num(potential(x), nan=np.inf, posinf=np.inf, neginf=-np.inf)
            log_mass = np.log(np.cosh(u)) + support.log_stretch(x) - energy
            self._require_integral(log_mass)
            self._x, self._mass = x, np.exp(log_mass - log_mass.max())
            self._mass /= self._mass.sum()
            self._cdf = np.cumsum(self._mass) - self._mass / 2
            lower, self.centre, upper = self.ppf([0.25, 0.5, 0.75])
            self.spread = (upper - lower) / 2
            # A second moment has two more powers of x, and V‴² six of 1/(the distance to an edge).
            needs = [log_mass, log_mass + 2 * np.log(np.hypot(x - self.centre, self.spread))]
            needs += [log_mass - 6 * np.log(np.abs(x - edge)) for edge, _ in support.edges]
            kept = np.flatnonzero(
                np.any([each.max() - each < _NEGLIGIBLE for each in needs], axis=0)
            )
            ends = y[[max(kept[0] - 1, 0), min(kept[-1] + 1, _GRID - 1)]]
            lower, middle, upper = np.interp([0.25, 0.5, 0.75], self._cdf, y)
            width = (upper - lower) / 2

    def _require_integral(self, log_mass: Array) -> None:
        # A grid stops short of an edge, where an integrable density can still be large.
        drops = np.where(np.isfinite(self._support), 4.0, 12.0)
        if np.isfinite(top := log_mass.max()) and (top - log_mass[[0, -1]] >= drops).all():
            return
        edges = ", and not fall too fast at an edge" if self._support.edges else ""
        raise InputError(
            "The potential cannot be normalised: exp(−V) has no finite integral, so there is no "
            "target to sample. V is minus the log density, so it must grow in both tails, as "
            f"x**2/2 does{edges}."
        )

    @property
    def has_boundary(self) -> bool:
        """Whether V stops being finite inside the support, at a point that proposals can reach."""
        inside = np.flatnonzero(self._mass > 0)
        edges = self._x[[inside[0], inside[-1]]] + [-1e-3 * self.spread, 1e-3 * self.spread]
        return not np.isfinite(self._potential(edges[self._support.room(edges) > 0])).all()

    @property
    def grid(self) -> tuple[Array, Array]:
        """The tabulated points that have mass, and their masses."""
        inside = self._mass > 0
        return self._x[inside], self._mass[inside]

    def expect(self, values: Callable[[Array], Array]) -> float:
        x, mass = self.grid
        return float(mass @ values(x))

    def mean(self) -> float:
        return self.expect(lambda x: x) if self._has_moment(1) else np.nan

    def var(self) -> float:
        return self.expect(lambda x: (x - self.mean()) ** 2) if self._has_moment(2) else np.inf

    def _has_moment(self, order: int) -> bool:
        terms = self._mass * np.abs(self._x - self.centre) ** order
        tails = terms[[0, -1]][np.isinf(self._support)]
        return bool(tails.max(initial=0) < 1e-4 * terms.max())

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, float), self._x, self._cdf, left=0.0, right=1.0)

    def ppf(self, q: ArrayLike) -> Array:
        return np.interp(np.asarray(q, float), self._cdf, self._x)

    def __repr__(self) -> str:
        return f"TargetLaw(mean {self.mean():.4g}, sd {self.std():.4g})"


def thinned(x: Array, mass: Array, sizes: Array, count: int) -> tuple[Array, Array]:
    """About `count` points and their masses, in place of many that are in order.

    Neighbours merge at their centre of mass. They stay closest where the mass is, and where the
    rows of `sizes` have their means. A part of them is spread evenly, for the tails.
    """
    sizes = np.nan_to_num(sizes, posinf=0.0)
    shares = 2 / len(x) + mass * (1 + sum(size / (mass @ size or 1.0) for size in sizes))
    groups = (count * np.cumsum(shares) / shares.sum()).astype(np.intp)
    weights, moments = np.bincount(groups, mass), np.bincount(groups, mass * (x - x[len(x) // 2]))
    used = weights > 1e-200
    first = x[np.searchsorted(groups, np.flatnonzero(used))]
    last = x[np.searchsorted(groups, np.flatnonzero(used), side="right") - 1]
    centres = np.clip(x[len(x) // 2] + moments[used] / weights[used], first, last)
    return centres, weights[used] / weights.sum()
