"""A table of a distribution function, from which its quantiles and moments are read.

Searching for one quantile takes dozens of values of the function, and W₁ needs 36,000 quantiles.
The table takes one or two thousand values in all.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore.errors import InputError
from limitcore.inputs import Array

_TAIL = 1e-9
"""The mass that may be left beyond each end. A function found by quadrature is no more precise."""
_NOISE = 1e-4
"""A function that falls by more than this is no distribution function."""
_CELL_MASS, _TAIL_SHARE = 2.0**-8, 0.2
"""A cell is cut until its mass is below the first, and below this share of its tail's."""
_BEND = 1e-5
"""And until a line across it is this good: in KS, and in W₁ as a share of the law's spread."""
_CUT = (3 - 5**0.5) / 2
"""Cells are cut at the golden section. At their middles, even steps would pass for a line."""
_MOST_KNOTS, _FARTHEST = 2**17, 1e100
_INDEX_MARGIN = 1.02
"""The p-th moment counts as infinite unless the tails fall faster than x^(−1.02 p)."""


@dataclass(frozen=True, eq=False)
class Table:
    """A distribution function that is linear between knots."""

    knots: Array
    below: Array
    error: float
    """An estimate of its KS distance from the function that it stands for."""
    area_error: float
    """The same for W₁."""

    def cdf(self, x: ArrayLike) -> Array:
        return np.interp(np.asarray(x, float), self.knots, self.below)

    def ppf(self, q: ArrayLike) -> Array:
        q = np.asarray(q, float)
        i = np.searchsorted(self.below, q.clip(1e-300, 1)).clip(1, len(self.knots) - 1)
        low, high = self.knots[i - 1], self.knots[i]
        short = (self.below[i] - q) / (self.below[i] - self.below[i - 1])
        # An atom's cell is as narrow as floats allow, and the atom is its upper end.
        return np.where(np.nextafter(low, np.inf) == high, high, high - short * (high - low))[()]

    def moments(self) -> tuple[float, float]:
        """The mean and the variance. One that the tails are too heavy for is NaN or infinite."""
        masses, middles = np.diff(self.below), (self.knots[1:] + self.knots[:-1]) / 2
        mean = float(masses @ middles)
        variance = float(masses @ ((middles - mean) ** 2 + np.diff(self.knots) ** 2 / 12))
        tails = np.array([1e-5, 1e-8])
        near, far = np.abs(self.ppf([tails, 1 - tails]) - self.ppf(0.5)).max(axis=0)
        index = np.log(tails[0] / tails[1]) / np.log(far / near) if far > near > 0 else np.inf
        orders = index / _INDEX_MARGIN
        return mean if orders > 1 else np.nan, variance if orders > 2 else np.inf


def tabulate(cdf: Callable[[Array], Array], centre: float = 0.0, scale: float = 1.0) -> Table:
    """Step out from the centre to both tails, then cut the cells that a line does not fit.

    The errors are those of each cell before its last cut, so they err on the large side. A cut
    shows at least the share `_CUT` of an atom in its cell.
    """
    lower, upper = (_outwards(cdf, centre, step) for step in (-scale, scale))
    knots, below = np.array(lower[:0:-1] + upper).T
    # For the cell that starts at each knot: how far the function is from a line, if that is known.
    # One cut can meet the line by chance, so the cut before counts too. Its cell was twice as wide.
    bends, latest, fall = np.full(len(knots), np.inf), np.full(len(knots), np.inf), 0.0
    while len(knots) < _MOST_KNOTS and (cells := _unsettled(knots, below, bends[:-1])).size:
        left, right, low, high = knots[cells], knots[cells + 1], below[cells], below[cells + 1]
        middles = np.maximum(left + _CUT * (right - left), np.nextafter(left, np.inf))
        found = cdf(middles)
        kept = found.clip(low, high)
        if (fall := max(fall, np.abs(found - kept).max())) > _NOISE:
            raise _refusal(f"it falls near x = {middles[np.abs(found - kept).argmax()]:.4g}")
        bend = np.abs(kept - low - _CUT * (high - low))
        bends[cells], latest[cells] = np.maximum(bend, latest[cells] / 4), bend
        grown = ((knots, middles), (below, kept), (bends, bends[cells]), (latest, bend))
        knots, below, bends, latest = (np.insert(old, cells + 1, new) for old, new in grown)
    bends = np.minimum(bends[:-1], np.diff(below)) * _divisible(knots)
    beyond = np.array([below[0], 1 - below[-1]])
    reach = np.abs(knots[[0, -1]] - np.interp(0.5, below, knots))
    return Table(
        knots,
        (below - below[0]) / (below[-1] - below[0]),
        float(bends.max() / _CUT + beyond.sum() + fall),
        float(bends @ np.diff(knots) + 2 * beyond @ reach),
    )


def _outwards(cdf: Callable[[Array], Array], x: float, step: float) -> list[tuple[float, float]]:
    """Points ever further from x, with the function's values, until the tail is negligible."""
    points = [(x, float(cdf(np.array([x]))[0]))]
    while (tail := 1 - points[-1][1] if step > 0 else points[-1][1]) > _TAIL:
        value = float(cdf(np.array([x + step]))[0])
        if (fall := np.sign(step) * (points[-1][1] - value)) > 0 or abs(step) > _FARTHEST:
            if tail < _NOISE:  # Quadrature over a long range can miss the mass altogether.
                break
            if abs(step) > _FARTHEST:
                raise _refusal(f"it is still {value:.4g} at x = {x + step:.1g}")
            if fall > _NOISE:
                raise _refusal(f"it falls between x = {points[-1][0]:.4g} and {x + step:.4g}")
        elif x + step != points[-1][0]:
            points.append((x + step, value))
        step *= 2
    return points


def _divisible(knots: Array) -> NDArray[np.bool_]:
    return np.nextafter(knots[:-1], np.inf) < knots[1:]


def _unsettled(knots: Array, below: Array, bends: Array) -> NDArray[np.intp]:
    masses, tails = np.diff(below), np.minimum(below[1:], 1 - below[:-1])
    widths = np.diff(knots)
    heavy = masses > np.minimum(_CELL_MASS, _TAIL_SHARE * tails + _TAIL)
    bends = np.minimum(bends, masses)
    bent = (bends > _BEND) | (bends * widths > _BEND * (tails @ widths))
    return np.flatnonzero((heavy | bent) & _divisible(knots))


def _refusal(fault: str) -> InputError:
    return InputError(
        f"A distribution function must rise from 0 to 1, but {fault}. Pass the law's cdf, not its "
        "density, and define it on the whole line."
    )
