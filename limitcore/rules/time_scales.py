"""Coordinates that move on different time scales, and what each part sees of the others.

Two coordinates are on one *time scale* if the ratio of their steps has a limit above 0. That ratio
only rescales their rows of h. A faster part f is always at its equilibrium for the slower ones, so
a part s feels the rows [I, −J_sf J_ff⁻¹] of J and of the noise (Konda and Tsitsiklis, 2004).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class TimeScales:
    ranks: tuple[int, ...]
    """For each coordinate, the number of its time scale. The fastest has 0."""
    ratios: tuple[float, ...]
    """For each coordinate, the limit of its step over the largest step of its time scale."""

    @classmethod
    def one(cls, dim: int) -> "TimeScales":
        return cls((0,) * dim, (1.0,) * dim)

    @property
    def rates(self) -> Array:
        return np.array(self.ratios)

    @property
    def parts(self) -> list[Indices]:
        """The coordinates of each time scale, the fastest first."""
        return [np.flatnonzero(np.equal(self.ranks, k)) for k in range(max(self.ranks) + 1)]

    @property
    def within_parts(self) -> NDArray[np.bool_]:
        """The entries of a matrix that join two coordinates of one time scale."""
        return np.equal.outer(self.ranks, self.ranks)

    def apart_by(self, factor: float) -> Array:
        """Give steps in their proportions, with this factor from each time scale to the next."""
        return self.rates * factor ** np.array(self.ranks)

    def eliminating(self, jacobian: Array) -> Array:
        """Give the matrix whose rows for each part s are [I, −J_sf J_ff⁻¹]."""
        rows = np.eye(len(jacobian))
        for rank, part in enumerate(self.parts[1:], 1):
            faster = np.flatnonzero(np.less(self.ranks, rank))
            inverse = np.linalg.pinv(jacobian[np.ix_(faster, faster)])
            rows[np.ix_(part, faster)] = -jacobian[np.ix_(part, faster)] @ inverse
        return rows

    def drift(self, jacobian: Array) -> Array:
        """Give the Jacobian of each part's own flow on its own clock, as the blocks of a matrix."""
        return self.rates[:, None] * (self.eliminating(jacobian) @ jacobian) * self.within_parts

    def eigenvalues(self, jacobian: Array, rank: int | None = None) -> NDArray[np.complex128]:
        """Give those of `drift`, or of its block for one time scale."""
        drift = self.drift(jacobian)
        if rank is not None:
            drift = drift[np.ix_(self.parts[rank], self.parts[rank])]
        return np.linalg.eigvals(drift).astype(complex)
