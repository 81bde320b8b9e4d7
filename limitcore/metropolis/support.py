"""Where one coordinate of a product target can be: the line, a half-line or an interval."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_FARTHEST, _NEAREST = 1e12, 1e-40
_RESOLVED = 1e-10
"""Of an edge's size: nearer to it, rounding x would spoil the differences of V."""


class Support(NamedTuple):
    """An open interval, with a smooth map from the whole line onto it."""

    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def of(cls, given: object) -> "Support":
        try:
            ends = np.asarray(given, float)
        except (TypeError, ValueError):
            ends = np.empty(0)
        if ends.shape != (2,) or not ends[0] < ends[1]:
            raise InputError(
                "support must be a lower and a higher end, such as (0, inf) or (0, 1), but is "
                f"{inputs.shown(given)}."
            )
        return cls(*ends.tolist())

    @property
    def edges(self) -> list[tuple[float, float]]:
        """Each finite end, with the sign of the direction from it into the support."""
        return [pair for pair in zip(self, (1.0, -1.0), strict=True) if np.isfinite(pair[0])]

    def room(self, x: Array) -> Array:
        """The distance to the nearest edge. It is above 0 just inside the support."""
        with np.errstate(invalid="ignore"):  # An infinite x gives NaN, which is not inside.
            return np.minimum(x - self.low, self.high - x)

    def nearest(self, edge: float) -> float:
        """How near to an edge V is evaluated."""
        return min(max(_NEAREST, _RESOLVED * abs(edge)), 1e-3 * (self.high - self.low))

    @property
    def reach(self) -> Array:
        """The part of the line whose image is searched for mass."""
        match [self.nearest(edge) for edge, _ in self.edges]:
            case []:
                return np.array([-_FARTHEST, _FARTHEST])
            case [near]:
                return np.sort(self.edges[0][1] * np.log([near, _FARTHEST]))
            case both:
                return np.log(np.divide(both, self.high - self.low)) * [1, -1]

    def from_line(self, y: Array) -> Array:
        match self.edges:
            case []:
                return y
            case [(edge, inward)]:
                return edge + inward * np.exp(inward * y)
        width = self.high - self.low
        return np.where(y < 0, self.low + width * expit(y), self.high - width * expit(-y))

    def to_line(self, x: Array) -> Array:
        logs = [inward * np.log(inward * (x - edge)) for edge, inward in self.edges]
        return np.sum(logs, axis=0) if logs else x

    def log_stretch(self, x: Array) -> Array:
        """log dx/dy, up to a constant."""
        return sum((np.log(inward * (x - edge)) for edge, inward in self.edges), 0 * x)

    def powers(self, potential: Callable[[Array], Array], scale: float) -> list[float]:
        """For each edge, the α with which exp(−V) is like distance^α there."""
        found = []
        for edge, inward in self.edges:
            near = max(1e-30 * scale, self.nearest(edge))
            nearer, further = potential(edge + inward * near * np.array([1.0, 2.0]))
            found.append(float(nearer - further) / np.log(2) if nearer < np.inf else np.inf)
        return found
