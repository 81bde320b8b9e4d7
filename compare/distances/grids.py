"""Draws that lie on a grid, as rounded ones do, and a law that is rounded in the same way."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from limitcore.adapters import Adapted
from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Distribution

SLACK = 0.01
"""The share of the spacing by which a written value may miss its point of the grid."""
_NEIGHBOURS = 8
"""So many steps of one spacing, or else most of the steps, are no coincidence."""
_LEVELS = midpoints(256)


class Grid(NamedTuple):
    origin: float
    spacing: float

    @classmethod
    def of(cls, values: Array) -> "Grid | None":
        """Of sorted draws, if they often tie and take three or more evenly spaced values."""
        steps = np.diff(values)
        if np.count_nonzero(steps) > len(values) / 2:
            return None
        body = values[-1 - len(values) // 100] - values[len(values) // 100]
        apart = np.flatnonzero(steps > 1e-7 * body)  # Nearer values differ by rounding errors.
        if len(apart) < 2:
            return None
        counts = np.rint(steps[apart] / steps[apart].min())
        if np.sum(counts == 1) <= min(len(counts) / 2, _NEIGHBOURS):
            return None
        grid = cls(float(values[len(values) // 2]), float(np.ptp(values) / counts.sum()))
        return grid if np.abs(grid.nearest(values) - values).max() <= SLACK * grid.spacing else None

    def nearest(self, x: ArrayLike) -> Array:
        steps = np.rint((np.asarray(x, float) - self.origin) / self.spacing)
        return self.origin + self.spacing * steps


def is_continuous(law: Distribution) -> bool:
    """Whether no atom holds 1% of the mass. Rounding would move one, and hide that it is off."""
    return not hasattr(law, "pmf") and bool((np.diff(law.ppf(_LEVELS)) > 0).all())


def heaviest_cell(law: Distribution, grid: Grid) -> float:
    """The largest mass that is rounded to one point, to within 1%."""
    return float(np.unique(grid.nearest(law.ppf(_LEVELS)), return_counts=True)[1].max() / 256)


class Rounded(Adapted):
    """The law of the point of a grid that is nearest to a draw. Its moments are the draw's."""

    def __init__(self, law: Distribution, grid: Grid) -> None:
        super().__init__(f"{law}, rounded", None)
        self._law, self._grid = law, grid
        self.error, self.area_error = (getattr(law, name, 0.0) for name in ("error", "area_error"))

    def cdf(self, x: ArrayLike) -> Array:
        spacing = self._grid.spacing
        below = self._grid.nearest(np.asarray(x, float) - (0.5 - SLACK) * spacing)
        points, places = np.unique(below, return_inverse=True)
        return self._law.cdf(points + spacing / 2)[places].reshape(below.shape)

    def pmf(self, x: ArrayLike) -> Array:
        """At points of the grid."""
        return self.cdf(x) - self.cdf(np.asarray(x, float) - self._grid.spacing)

    def ppf(self, q: ArrayLike) -> Array:
        return self._grid.nearest(self._law.ppf(q))

    def mean(self) -> float:
        return self._law.mean()

    def var(self) -> float:
        return self._law.var()
