"""∫₀¹ |F⁻¹ − G⁻¹|^p, for a sample against another or against a law."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from compare.distances.resampling import Bootstrap
from compare.distances.samples import Sample
from limitcore.adapters import Adapted
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal

_CELLS = 2**15
_TAIL_CELLS = np.geomspace(1e-15, 0.01, 1500)
_BLOCK = 2**14
"""So many values stay in the processor's cache."""
_MOST_CACHED = 2**17


def between(a: Sample, b: Sample, p: float) -> float:
    if a.levels is None and b.levels is None:
        return between_sorted(a.values, b.values, p)
    edges = np.union1d(*(side.level(np.arange(len(side.values) + 1)) for side in (a, b)))
    return _norm(a.ppf(edges[1:]) - b.ppf(edges[1:]), np.diff(edges), p)


def between_sorted(a: Array, b: Array, p: float) -> float:
    """The cell of each value of the larger sample meets one or two cells of the smaller."""
    a, b = (a, b) if len(a) >= len(b) else (b, a)
    n, m, total = len(a), len(b), 0.0
    for first in range(0, n, _BLOCK):
        part = a[first : first + _BLOCK]
        if n == m:
            total += _powers(part - b[first : first + _BLOCK], p).sum()
            continue
        starts = np.arange(first * m, (first + len(part)) * m, m)
        ranks = starts // n + 1
        share = np.minimum(ranks * n - starts, m) / m
        here, later = (_powers(part - b.take(i, mode="clip"), p) for i in (ranks - 1, ranks))
        total += (share * here + (1 - share) * later).sum()
    return float((total / n) ** (1 / p))


class Cells:
    """A midpoint rule on (0, 1) whose cells nest in a sample's, with a law's quantiles there."""

    def __init__(self, law: Distribution, size: int, levels: Array | None = None) -> None:
        count = size * -(-_CELLS // size) if levels is None else _CELLS
        edges = np.concatenate([np.arange(count + 1) / count, _TAIL_CELLS, 1 - _TAIL_CELLS])
        edges = np.unique(edges if levels is None else np.append(edges, levels))
        middles = ((edges[1:] + edges[:-1]) / 2).clip(1e-300, 1 - 2.0**-53)
        ranks = middles * size if levels is None else np.searchsorted(levels, middles) - 1
        self._ranks, self._size = np.minimum(ranks.astype(int), size - 1), size
        self._quantiles, self._widths = law.ppf(middles), np.diff(edges)
        self._last: tuple[tuple[float, int] | None, Array] = None, np.empty(0)

    def distance(self, values: Array, p: float) -> float:
        return _norm(values[self._ranks] - self._quantiles, self._widths, p)

    def errors(self, law: Distribution, effective: float, seed: int) -> Array:
        """W₁ from the law of many samples of it, by a bootstrap of its mean on each equal cell."""
        key, errors = self._last
        if key != (effective, seed):
            means = np.bincount(self._ranks, self._quantiles * self._widths) * float(self._size)
            typical = Sample(np.sort(means), effective)
            errors = Bootstrap(typical, law, seed).areas + self.distance(typical.values, 1)
            self._last = (effective, seed), errors
        return errors


def cells(law: Distribution, size: int, levels: Array | None = None) -> Cells:
    """Rungs and checks often share a law. Only laws that cannot change are cached."""
    fixed = isinstance(law, Normal | Adapted) or type(law).__name__.endswith("_frozen")
    if fixed and isinstance(law, Hashable) and levels is None and size <= _MOST_CACHED:
        return _cached_cells(law, size)
    return Cells(law, size, levels)


_cached_cells = lru_cache(maxsize=8)(Cells)


def _powers(gaps: Array, p: float) -> Array:
    return np.abs(gaps, out=gaps) if p == 1 else np.abs(gaps) ** p


def _norm(gaps: Array, widths: Array, p: float) -> float:
    return float(np.sum(_powers(gaps, p) * widths) ** (1 / p))
