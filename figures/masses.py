"""A run's draws and a limit's law, each parted into its atoms and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Distribution

_QUANTILES = 2**13
"""So many stand for a law, which gives the mass of an atom to about 10⁻⁴."""
_LIGHTEST, _FEWEST = 0.005, 8
"""The share, and the number, of draws that make an atom."""
_OVER_NEIGHBOURS = 5
"""Rounded draws repeat too, but each value about as often as the next. An atom stands out so."""
_MOST_POINTS = 100
"""A discrete law with more points in view is drawn as a density."""
_COARSE, _MOST_ATOMS = 0.1, 20
"""A law of repeated values is discrete if one has this mass. Otherwise it may be a small sample's,
so among over 20 such values an atom must stand out from the others."""
_TAIL, _BODY, _LONG_TAILS = 0.001, 0.03, 5
"""The view leaves out the first share of each tail. If that makes it over five times as wide as the
second does, heavy tails would squeeze the body into one bar, and the second is left out."""


@dataclass(frozen=True, eq=False)
class Side:
    values: Array
    """Sorted draws, or a law's evenly spaced quantiles. The last may be +inf."""
    atoms: Array
    masses: Array
    rest: Array
    """The values that are on no atom."""

    @property
    def ends(self) -> list[float]:
        """The finite values that a picture must reach."""
        found = self.atoms[np.isfinite(self.atoms)].tolist()
        if not self.rest.size:
            return found
        wide, body = (np.quantile(self.rest, [q, 1 - q]) for q in (_TAIL, _BODY))
        return [*found, *(body if np.ptp(wide) > _LONG_TAILS * np.ptp(body) > 0 else wide)]


def sides(sample: Array, law: Distribution) -> tuple[Side, Side]:
    """The run's and the limit's."""
    draws, quantiles = np.sort(sample), np.sort(law.ppf(midpoints(_QUANTILES)))
    points, counts = _distinct(quantiles)
    # What a stored law has between its points comes from interpolation, and is seldom repeated.
    chosen = counts > (_FEWEST if np.sum(counts > 1) < len(counts) / 2 else 1)
    coarse = counts.max() > _COARSE * _QUANTILES and counts[chosen].sum() > 0.95 * _QUANTILES
    if (hasattr(law, "pmf") or coarse) and np.sum(counts > 1) <= _MOST_POINTS:
        limit = Side(quantiles, points[chosen], counts[chosen] / _QUANTILES, np.empty(0))
        return _parted(draws, limit.atoms, on_points=True), limit
    limit = _parted(quantiles, np.empty(0))
    return _parted(draws, limit.atoms), limit


def _distinct(values: Array) -> tuple[Array, NDArray[np.intp]]:
    """Of sorted values, those that differ by more than rounding, and how often each is taken."""
    finite = values[np.isfinite(values)]
    spread = np.ptp(np.quantile(finite, [_BODY, 1 - _BODY])) if finite.size else 0.0
    with np.errstate(invalid="ignore"):  # Between two infinities the gap is NaN, and so no gap.
        sizes = np.minimum(np.abs(values[1:]), np.abs(values[:-1]))
        firsts = np.flatnonzero(np.append(True, np.diff(values) > 1e-12 * (sizes + spread)))
    return values[firsts], np.diff(firsts, append=len(values))


def _parted(values: Array, claimed: Array, *, on_points: bool = False) -> Side:
    """The values at the `claimed` atoms count however few they are."""
    points, counts = _distinct(values)
    padded = np.pad(counts, 1)
    # Beside another atom, only the other neighbour shows whether there is a grid.
    lower, higher = np.sort([padded[:-2], padded[2:]], axis=0)
    neighbour = np.where(lower == 0, higher, lower)
    heavy = counts >= max(_LIGHTEST * len(values), min(_FEWEST, len(values)))
    chosen = heavy & (counts > _OVER_NEIGHBOURS * neighbour)
    if chosen.sum() > _MOST_ATOMS:
        chosen &= counts > _OVER_NEIGHBOURS * np.median(counts[chosen])
    chosen |= np.isinf(points)
    chosen |= np.isclose(points[:, None], claimed, rtol=1e-9, atol=0).any(axis=1)
    if len(points) <= (_MOST_POINTS if on_points else 2) and counts.max() > 1:
        chosen[:] = True
    rest = values[~np.repeat(chosen, counts)]
    return Side(values, points[chosen], counts[chosen] / len(values), rest)


@dataclass(frozen=True)
class View:
    """The stretch of an axis that is shown. A mass at +inf gets a place beyond it."""

    low: float
    high: float
    endless: bool

    @classmethod
    def of(cls, shown: Sequence[Side], unit: float | None) -> "View":
        ends = [end for side in shown for end in side.ends] or [0.0]
        # A spread of rounding size is drawn as the single value that it is.
        margin = 0.0 if np.ptp(ends) > 1e-6 * (unit or 0.0) else max(abs(ends[0]) / 2, unit or 1.0)
        endless = np.isposinf([side.values[-1] for side in shown]).any()
        return cls(min(ends) - margin, max(ends) + margin, bool(endless))

    @property
    def infinity(self) -> float:
        return self.high + 0.15 * (self.high - self.low)

    @property
    def limits(self) -> tuple[float, float]:
        margin = 0.05 * (self.high - self.low)
        return self.low - margin, (self.infinity if self.endless else self.high) + margin

    @property
    def named(self) -> dict[float, str]:
        return {self.infinity: "∞"} if self.endless else {}

    def placed(self, x: Array) -> Array:
        """A finite value beyond the view must not pass for +inf, and so is left out."""
        hidden = self.endless & (x > self.high)
        return np.where(np.isposinf(x), self.infinity, np.where(hidden, np.nan, x))
