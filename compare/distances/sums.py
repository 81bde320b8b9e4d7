"""How far a sum of independent terms is from a normal law, with no simulation.

The Berry–Esseen and Edgeworth formulas give this from the terms' third and fourth moments. They
overstate it without bound when a rare term is larger than the sum's own spread. So the distances
come from the characteristic function that those formulas expand.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compare.measures import Tolerance
from limitcore import text
from limitcore.inputs import Array

_BINS_A_DOUBLING, _DOUBLINGS = 4, 48
_FAR, _WINDOW, _POINTS = 10.0, 64.0, 1024
"""In standard deviations: where terms are cut off, and the width of the grid for the sum."""
_POISSON_FROM = 1e6
"""Over so many trials, a binomial count is a Poisson one."""


class Gap(NamedTuple):
    ks: float
    w1: float
    """In standard deviations of the normal law."""

    def over(self, tolerance: Tolerance) -> float:
        return max(self.ks / tolerance.ks, self.w1 / tolerance.w1)


@dataclass(frozen=True, eq=False)
class Terms:
    """The values that a term can take, and how many terms are expected to take each."""

    values: Array
    counts: Array

    def moment(self, order: int) -> float:
        """For a Poisson number of terms, this is the sum's cumulant."""
        return float(self.counts @ self.values**order)

    @property
    def shape(self) -> str:
        """The skewness and the kurtosis about 0, in words."""
        skewness, kurtosis = (self.moment(k) / self.moment(2) ** (k / 2) for k in (3, 4))
        shown = (text.size(float(f"{round(x, 1) + 0:.2g}")) for x in (skewness, kurtosis))
        return "skewness {} and kurtosis {}".format(*shown).replace("-", "−")

    def merged(self) -> "Terms":
        """With values of one sign and about one size as one, which keeps their mean square."""
        sizes = np.abs(self.values) / (np.abs(self.values).max(initial=0) or 1.0)
        levels = -_BINS_A_DOUBLING * np.log2(np.maximum(sizes, 2.0**-_DOUBLINGS))
        bins = 2 * levels.astype(np.intp) + (self.values < 0)
        counts = np.bincount(bins, self.counts).astype(float)
        squares = np.bincount(bins, self.counts * self.values**2)
        used = np.flatnonzero(counts > 0)
        return Terms((-1.0) ** used * np.sqrt(squares[used] / counts[used]), counts[used])


def gap_from_normal(
    terms: Terms, *, mean: float = 0.0, trials: float = np.inf, normal_variance: float = 0.0
) -> Gap:
    """From N(0, 1) to the law of `mean` + the centred sum of the terms + an independent normal.

    There are `trials` terms, whose mean should be 0, or by default a Poisson number of them.
    """
    terms = terms.merged()
    counts = terms.counts
    spread = float(np.sqrt(counts @ np.minimum(terms.values**2, _FAR**2) + normal_variance))
    unit = max(1.0, spread, abs(mean) / 4)  # A law that is far off must still fit on the grid.
    near = np.clip(terms.values, -_FAR * unit, _FAR * unit)
    beyond = terms.values - near
    mean -= float(counts @ beyond)
    unit = max(unit, abs(mean) / 4)
    step = 2 * np.pi / (_WINDOW * unit)
    t = step * (np.arange(_POINTS // 2) + 0.5)
    angles = t[:, None] * near
    exponent = -2 * np.sin(angles / 2) ** 2 @ counts + 1j * ((np.sin(angles) - angles) @ counts)
    if trials < _POISSON_FROM:
        exponent = trials * np.log(1 + exponent / trials + 1e-300)
    difference = np.exp(exponent + 1j * t * mean - normal_variance * t**2 / 2) - np.exp(-(t**2) / 2)
    # Gil-Pelaez's formula for the difference of the distribution functions, by the midpoint rule.
    turn = np.exp(-1j * np.pi * np.arange(_POINTS) / _POINTS)
    gaps = np.abs((np.fft.fft(difference / t, _POINTS) * turn).imag) * step / np.pi
    area = gaps.mean() * _WINDOW * unit + counts @ np.abs(beyond)
    return Gap(min(float(gaps.max()), 1.0), float(area))


def size_needed(shortfall: Callable[[float], float], first: float, most: float) -> float:
    """Where a shortfall that is above 1 at the size `first` has fallen to 1, to one digit.

    It is infinite if that takes more than `most`.
    """
    size, before = first, shortfall(first)
    while size < most:
        if (after := shortfall(4 * size)) <= 1:
            share = np.log(before) / np.log(before / max(after, 1e-9))
            return text.round_up(size * 4**share, 1)
        size, before = 4 * size, after
    return np.inf
