"""The exact law of the Cox–Ingersoll–Ross process in one dimension."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from limitcore.adapters import Inverted
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal, ScalarLaw, VectorLaw
from limits.sde.exact.transitions import SquareRoot
from limits.sde.integration import Integration


@dataclass(frozen=True)
class ScaledChiSquare(VectorLaw):
    freedom: float
    noncentrality: float
    scale: float

    def _times(self, factor: float) -> Distribution:
        from scipy import stats

        if factor < 0:  # SciPy's laws take no negative scale.
            mirrored = self._times(-factor)
            return Inverted(f"of {factor:g} times {self}", lambda x: 1 - mirrored.cdf(-x))
        return stats.ncx2(self.freedom, self.noncentrality, scale=factor * self.scale)

    def mean(self) -> Array:
        return np.array([self._times(1.0).mean()])

    def cov(self) -> Array:
        return np.array([[self._times(1.0).var()]])

    def _project(self, direction: Array) -> ScalarLaw:
        return cast(ScalarLaw, self._times(direction[0])) if direction[0] else Normal(0.0, 0.0)

    def _draw(self, shape: tuple[int, ...], generator: np.random.Generator) -> Array:
        return self._times(1.0).rvs((*shape, 1), generator)


def law_of(integration: Integration, t: float) -> ScaledChiSquare | None:
    """None unless it is such a process, with a density, and from one point or for ever."""
    exact, x0 = integration.transitions, integration.x0
    if not (isinstance(exact, SquareRoot) and x0.shape[1] == 1 and exact.push[0] > 0 and t > 0):
        return None
    if not (exact.settles if t == np.inf else not x0.strides[0]):
        return None
    return ScaledChiSquare(*(each.item() for each in exact.chi_square(x0[0], t)))
