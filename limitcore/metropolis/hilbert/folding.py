"""The linear functions of a bridge's N modes that a coarse integral for Ψ and the records read.

At the midpoints of K equal cells, every mode equals one of the first K, up to its sign. So Ψ on
those points reads K sums of modes, and no mode is in two of them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.metropolis.hilbert import series


@dataclass(frozen=True, eq=False)
class Folding:
    deviations: Array
    """λ, for all N coordinates, which take the components in turn."""
    components: int
    cells: int
    keep: int
    times: Array
    """At which the path is recorded."""

    def _sums(self, i: NDArray[np.intp]) -> tuple[NDArray[np.intp], Array]:
        """For coordinates of u: the sum that each is in, and its weight there."""
        mode, component = np.divmod(i, self.components)
        equal, sign = series.aliases(mode + 1, self.cells)
        return (equal - 1) * self.components + component, sign * self.deviations[i]

    @cached_property
    def active_deviations(self) -> Array:
        """Give each sum's standard deviation under N(0, C)."""
        sums, weights = self._sums(np.arange(len(self.deviations)))
        return np.sqrt(np.bincount(sums, weights**2))

    def rows(self, coordinates: slice) -> Array:
        """Give the weights of these coordinates of u in each function.

        First come the standardised sums, then the kept modes, then each component at all the times.
        """
        i = np.arange(coordinates.start, coordinates.stop)
        sums, weights = self._sums(i)
        standardised = weights / self.active_deviations[sums]
        active = (np.arange(len(self.active_deviations))[:, None] == sums) * standardised
        kept = (np.arange(self.keep)[:, None] == i) * self.deviations[i]
        mode, component = np.divmod(i, self.components)
        shapes = series.shapes(self.times, mode + 1) * self.deviations[i]
        paths = [shapes * (component == each) for each in range(self.components)]
        return np.vstack([active, kept, *paths])
