"""The part of a heavy-tailed start that no grid reaches, but that still counts in a = E V′².

Student's t(2.2) has a quarter of its variance beyond the quantiles 10⁻⁷ and 1 − 10⁻⁷. A grid holds
the start clipped at those, which changes its law by no more than that in KS. What the clipping
takes from a mean is added back from points further out. So far from the centre the noise does not
matter, and a point follows du/dτ = −V′(u) on the clock τ = ∫D dt/s².
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limitcore.metropolis.potential import Potential
from limitcore.quadrature import Tail
from limitcore.starts import StartLaw

Function = Callable[[Array], Array]

_CLIPPED = 1e-7
_NEGLIGIBLE = 1e-5
"""A tail with less than this share of every mean is left to the grid."""
_MOST_POINTS = 1024
_DISTANCES = 2**13


class Descent:
    """The flow du/dτ = −V′(u) on one side of the centre, from a table of its travel times."""

    def __init__(self, potential: Potential, outward: float, farthest: float) -> None:
        law = potential.unit_law
        self._centre, self._outward = law.centre, outward
        self._logs = np.linspace(np.log(law.spread), np.log(law.spread + farthest), _DISTANCES)
        distances = np.exp((self._logs[1:] + self._logs[:-1]) / 2)
        with np.errstate(all="ignore"):
            rates = outward * potential.slope(law.centre + outward * distances) / distances
        # Where V does not rise outwards, a point all but stays.
        spans = np.diff(self._logs) / np.clip(np.nan_to_num(rates), 1e-12 / law.spread**2, 1e200)
        # The times count from where the flow is fastest, so that rounding loses no short one.
        fastest = spans.argmin()
        inner = -np.cumsum(spans[:fastest][::-1])[::-1]
        self._times = np.concatenate([inner, [0.0], np.cumsum(spans[fastest:])])

    def __call__(self, u: Array, duration: Array) -> Array:
        """Give where these points are after that long. Those near the centre stay."""
        distances = self._outward * (u - self._centre)
        logs = np.log(np.maximum(distances, 1e-300))
        times = np.interp(logs, self._logs, self._times) - duration
        moved = self._centre + self._outward * np.exp(np.interp(times, self._times, self._logs))
        return np.where(logs > self._logs[0], moved, u)


class FarTail:
    """One tail beyond its `cut`, with a row of points for each scale."""

    def __init__(self, potential: Potential, tail: Tail, outward: float, factors: Array) -> None:
        self._tail = tail.merged(2 * (_is_far(tail).sum() // (2 * _MOST_POINTS)) + 1)
        self._far = _is_far(self._tail)
        self._factors = factors
        first = self._far.argmax()
        self._mass = self._tail.levels[first]
        self.cut, self.outward = float(self._tail.points[first - 1]), outward
        self._starts = np.outer(factors, self._tail.points[first - 1 :])
        farthest = np.abs(self._starts - potential.unit_law.centre).max()
        self._descent = Descent(potential, outward, farthest)
        self._weights: dict[Function, Array] = {}

    def excess(self, function: Function, durations: Array) -> Array:
        """Give what the clipping takes from a mean at each scale, after its time τ."""
        with np.errstate(all="ignore"):
            if function not in self._weights:
                rows = function(np.outer(self._factors, self._tail.points))
                weights = np.array([self._tail.weights(row) for row in rows])
                self._weights[function] = weights[:, self._far]
            values = np.nan_to_num(function(self._descent(self._starts, durations[:, None])))
            whole = np.sum(self._weights[function] * values[:, 1:], axis=1)
        return whole - self._mass * values[:, 0]


def _is_far(tail: Tail) -> NDArray[np.bool_]:
    """A law that is known less far out is clipped sooner."""
    return tail.levels <= max(_CLIPPED, 2 * tail.rest)


def far_tails(
    potential: Potential, start: StartLaw, factors: Array, steepness: Function
) -> list[FarTail]:
    """Find the tails that carry a part of the variance, or of the mean of the `steepness`.

    One that ends at an edge is left out, because V′ drives it away from there at once.
    """
    quadrature, median = start.quadrature, float(start.law.ppf(0.5))
    sizes = (lambda x: (x - median) ** 2, lambda x: np.abs(steepness(factors.max() * x)))

    def matters(tail: Tail) -> bool:
        far = _is_far(tail)
        return bool(far.any()) and any(
            tail.terms(size)[far].sum() >= _NEGLIGIBLE * quadrature.mean(size) > 0 for size in sizes
        )

    sides = zip(quadrature.tails, potential.interval, (-1.0, 1.0), strict=True)
    return [
        FarTail(potential, tail, outward, factors)
        for tail, end, outward in sides
        if np.isinf(end) and matters(tail)
    ]
