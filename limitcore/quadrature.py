"""Means under a law on the line, including the share that its farthest tails carry.

Student's t(2.05) has over a third of its variance beyond the quantile 10⁻¹⁵. So the points are
quantiles at evenly spaced normal scores, as far out as the law can give them: to 10⁻³⁰⁰ for most of
SciPy's. The rest is extrapolated. If a function grows like p^(r − 1) at the level p, the part of
its mean beyond p is p/r times its value there, and the mean is finite only for r > 0.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from limitcore.adapters import Discrete, Inverted
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated

_DEEPEST_SCORE = 37.0
_SURE_SCORE = 6.0
"""Any law's quantiles are trusted this far, which is the level 10⁻⁹."""
_SMOOTH_SPACING = 1 / 256
_ROUGH_SPACING = 1 / 2048
_TABLE_SCORE = 5.2
"""The table of an `Inverted` law is trusted to here, which is the level 10⁻⁷."""
_MOST_ATOMS = 2**14
_SLOWEST_DECAY = 1e-3
"""A smaller r cannot be told from 0."""


class Tail(NamedTuple):
    """One half of a law, as points that run from the median outwards."""

    points: Array
    masses: Array
    rest: float = 0.0
    """The mass beyond the last point."""

    @property
    def levels(self) -> Array:
        """The mass from each point outwards."""
        return self.rest + np.cumsum(self.masses[::-1])[::-1]

    def weights(self, values: Array) -> Array:
        """Give the weights under which a function's values sum to their share of its mean.

        They are 0 from where the function overflows. The last one before that stands for all the
        rest, and is infinite if the function has no mean.
        """
        finite = np.isfinite(values)
        count = len(values) if finite.all() else int(finite.argmin())
        weights = np.where(np.arange(len(values)) < count, self.masses, 0.0)
        if not self.rest or count < len(values) // 16:
            return weights if finite.all() else weights + np.inf
        levels = self.levels
        terms = np.abs(values[:count]) * levels[:count]
        # The largest terms of two windows are compared, since a function may oscillate.
        window = count // 16
        first, second = count - 2 * window, count - window
        earlier, later = terms[first:second].max(), terms[second:].max()
        if later:
            decay = np.log(earlier / later) / np.log(levels[first] / levels[second])
            # The last point lies in the middle of its own mass.
            level = levels[count - 1] - self.masses[count - 1] / 2
            rest = level * (1 - self.masses[count - 1] / (2 * level)) ** min(decay, 1.0)
            weights[count - 1] += rest / min(decay, 1.0) if decay > _SLOWEST_DECAY else np.inf
        return weights

    def merged(self, count: int) -> "Tail":
        """Merge each `count` neighbours at the middle one, for an odd count."""
        end = len(self.points) // count * count
        return Tail(
            points=self.points[count // 2 : end : count],
            masses=self.masses[:end].reshape(-1, count).sum(axis=1),
            rest=self.rest + float(self.masses[end:].sum()),
        )

    def terms(self, function: Callable[[Array], Array]) -> Array:
        """Give each point's share of a function's mean."""
        with np.errstate(all="ignore"):
            values = function(self.points)
            weights = self.weights(values)
            return np.where(np.isinf(weights), np.inf, weights * np.nan_to_num(values))


class Quadrature:
    """The lower and the upper `tails` of a law, which together hold all of its mass."""

    def __init__(self, law: Distribution) -> None:
        if isinstance(law, Simulated):
            values, counts = np.unique(law.draws, return_counts=True)
            self.tails = _halves(values, counts / counts.sum())
        elif isinstance(law, Discrete) and (atoms := law.support_points(_MOST_ATOMS)) is not None:
            masses = law.pmf(atoms)
            self.tails = _halves(atoms[masses > 0], masses[masses > 0] / masses.sum())
        else:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                self.tails = _quantiles(law, upper=False), _quantiles(law, upper=True)

    def mean(self, function: Callable[[Array], Array]) -> float:
        """Give the mean of an elementwise function. It is infinite if there is none."""
        with np.errstate(all="ignore"):
            return float(sum(tail.terms(function).sum() for tail in self.tails))

    def share_beyond(self, size: Callable[[Array], Array], level: float) -> float:
        """Give the share of a mean that lies beyond the quantiles `level` and 1 − `level`."""
        part = sum(tail.terms(size)[tail.levels <= level].sum() for tail in self.tails)
        return float(part / self.mean(size)) if part else 0.0

    def points(self, level: float = 0.0) -> tuple[Array, Array]:
        """Give increasing points and their masses, without those beyond the `level`."""
        lower, upper = self.tails
        inside = np.append(lower.levels[::-1], upper.levels) > level
        points = np.append(lower.points[::-1], upper.points)
        return points[inside], np.append(lower.masses[::-1], upper.masses)[inside]


def _halves(atoms: Array, masses: Array) -> tuple[Tail, Tail]:
    middle = int(np.searchsorted(np.cumsum(masses), 0.5))
    return Tail(atoms[:middle][::-1], masses[:middle][::-1]), Tail(atoms[middle:], masses[middle:])


def _quantiles(law: Distribution, *, upper: bool) -> Tail:
    spacing = _SMOOTH_SPACING if hasattr(law, "isf") else _ROUGH_SPACING
    scores = np.arange(spacing / 2, _DEEPEST_SCORE, spacing)
    if hasattr(law, "isf"):
        points = _of_scipy(law, scores, upper=upper)
    elif isinstance(law, Inverted):
        points = _of_a_table(law, scores, upper=upper)
    else:
        points = _from_ppf(law, scores[scores < _SURE_SCORE], upper=upper)
    masses = spacing * np.exp(-(scores[: len(points)] ** 2) / 2) / np.sqrt(2 * np.pi)
    return Tail(points, masses, float(ndtr(-len(points) * spacing)))


def _from_ppf(law: Distribution, scores: Array, *, upper: bool) -> Array:
    return np.asarray(law.ppf(ndtr(scores if upper else -scores)), float)


def _of_scipy(law: Any, scores: Array, *, upper: bool) -> Array:
    """Go as far out as the law's distribution function confirms its quantiles."""
    quantile, beyond = (law.isf, law.sf) if upper else (law.ppf, law.cdf)
    points = _as_far_as_possible(quantile, ndtr(-scores))
    scores = scores[: len(points)]
    confirmed = np.abs(beyond(points) / ndtr(-scores) - 1) < 1e-4
    return points[np.logical_and.accumulate(confirmed | (scores < _SURE_SCORE))]


def _of_a_table(law: Inverted, scores: Array, *, upper: bool) -> Array:
    """Follow a tail beyond the table, for as long as the distribution function falls smoothly.

    It stops doing so where it is rounding error, or the error of a quadrature.
    """
    median, first = _from_ppf(law, np.array([0.0, 4.0]), upper=upper)
    logs, masses = np.empty(0), np.empty(0)
    smooth = 0
    while smooth == len(logs) < 2**13:
        more = (len(logs) + np.arange(max(len(logs), 32))) / 32
        further = law.mass_beyond(median + (first - median) * np.exp(more), upper=upper)
        logs, masses = np.append(logs, more), np.append(masses, further)
        falls = -np.diff(np.log(masses))
        is_smooth = (falls[1:] > 0.98 * falls[:-1]) & (falls[1:] < 1.25 * falls[:-1])
        smooth = 2 + int(np.logical_and.accumulate(is_smooth).sum())
    tabled = _from_ppf(law, scores[scores < _TABLE_SCORE], upper=upper)
    # The error is still felt some way before it shows.
    deepest = -ndtri(1e3 * masses[smooth - 1])
    if smooth == 2 or not deepest > _TABLE_SCORE:
        return tabled
    known = -ndtri(masses[:smooth])
    outer = scores[(known[0] < scores) & (scores < deepest)]
    distances = (first - median) * np.exp(np.interp(outer, known, logs[:smooth]))
    return np.append(tabled[: np.searchsorted(scores, outer[0])], median + distances)


def _as_far_as_possible(quantile: Callable[[Array], Array], levels: Array) -> Array:
    """Some of SciPy's laws raise an error at a level that is too small for them."""
    try:
        return np.asarray(quantile(levels), float)
    except (ArithmeticError, RuntimeError, ValueError):
        return np.asarray(quantile(levels[levels > 1e-15]), float)
