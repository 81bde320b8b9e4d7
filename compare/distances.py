"""Kolmogorov–Smirnov and Wasserstein distances on the line, with intervals and p-values."""

import copy
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from compare import resampling, samples
from compare.samples import Sample
from limitcore import InputError, inputs
from limitcore.engine.streams import Source
from limitcore.inputs import Array, Seed
from limitcore.laws import Tabulated

_CELLS = 2**15
_TAIL_CELLS = np.geomspace(1e-15, 0.01, 1500)


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


def ks(sample: ArrayLike, other: Any, *, chains: int | None = None) -> "KS":
    """sup |F − G|, with atoms and ties counted properly.

    `other` is a sample, one of our laws, or a frozen SciPy law. `chains` declares `sample` to be
    the consecutive states of that many chains, one after another, and widens the interval.
    """
    return KS(samples.sample("sample", sample, chains), *samples.reference(other))


def wasserstein(
    sample: ArrayLike, other: Any, *, p: float = 1, chains: int | None = None, rng: Seed = 0
) -> "Wasserstein":
    """(∫₀¹ |F⁻¹ − G⁻¹|^p)^(1/p), in the sample's own units. The arguments are those of `ks`."""
    order = inputs.number("p", p)
    if not 1 <= order <= 2:
        raise InputError(f"p must be from 1 to 2, but is {order:g}.")
    mine, (law, coarse) = samples.sample("sample", sample, chains), samples.reference(other)
    if not isinstance(law, Sample) and not np.isfinite(law.mean() if order == 1 else law.var()):
        moment = "mean" if order == 1 else "variance"
        raise InputError(f"The law has no finite {moment}, which p = {order:g} needs. Use ks.")
    return Wasserstein(mine, law, coarse, order, inputs.seed(rng))


class Distance(ABC):
    name: str
    _largest = np.inf

    def __init__(self, sample: Sample, other: Any, coarse: Sample | None) -> None:
        self._sample, self._other, self._coarse = sample, other, coarse
        self.statistic = self._measure(sample.values, other)

    @abstractmethod
    def _measure(self, values: Array, other: Any) -> float: ...

    @abstractmethod
    def _sampling_radius(self, level: float) -> float: ...

    @property
    @abstractmethod
    def pvalue(self) -> float:
        """For the hypothesis of distance 0. It never decides a verdict."""

    @cached_property
    def bias(self) -> float:
        """The other side's own numerical error."""
        if isinstance(self._other, Tabulated):
            return self._other.error if isinstance(self, KS) else self._other.area_error
        return 0.0 if self._coarse is None else self._measure(self._coarse.values, self._other)

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """An interval for the distance between the two underlying laws."""
        if not 0 < inputs.number("confidence_level", confidence_level) < 1:
            raise InputError(f"confidence_level must lie in (0, 1), but is {confidence_level}.")
        radius = self._sampling_radius(confidence_level) + self.bias
        return ConfidenceInterval(
            max(self.statistic - radius, 0.0), min(self.statistic + radius, self._largest)
        )

    def __repr__(self) -> str:
        return f"{self.name} = {self.statistic:.4g}, from {len(self._sample.values):,} draws"


class KS(Distance):
    name, _largest = "KS", 1.0

    def _measure(self, values: Array, other: Any) -> float:
        if isinstance(other, Sample):
            # Between two of our values, the gap is largest at one end.
            left, right = (
                np.searchsorted(other.values, values, side) / len(other.values)
                for side in ("left", "right")
            )
        else:
            for atom in getattr(other, "atoms", ()):
                values = np.where(
                    np.abs(values - atom) <= 1e-12 * np.abs(values).max(), atom, values
                )
            right = other.cdf(values)
            discrete = hasattr(other, "pmf")
            left = (
                right - other.pmf(values) if discrete else other.cdf(np.nextafter(values, -np.inf))
            )
        steps = np.arange(len(values) + 1) / len(values)
        return float(max((steps[1:] - right).max(), (left - steps[:-1]).max(), 0.0))

    @property
    def _size(self) -> float:
        other = self._other.effective if isinstance(self._other, Sample) else np.inf
        return 1 / (1 / self._sample.effective + 1 / other)

    def _sampling_radius(self, level: float) -> float:
        """Dvoretzky–Kiefer–Wolfowitz, with Massart's constant."""
        return float(np.sqrt(np.log(2 / (1 - level)) / (2 * self._size)))

    @property
    def standard_error(self) -> float:
        return float(0.5 / np.sqrt(self._size))

    @cached_property
    def pvalue(self) -> float:
        """Exact for a continuous law, conservative with atoms, and approximate for chains."""
        from scipy import stats

        mine, other = self._sample, self._other
        small = isinstance(other, Sample) and max(len(mine.values), len(other.values)) <= 1000
        if small and mine.effective == len(mine.values):
            return float(stats.ks_2samp(mine.values, other.values).pvalue)
        return float(stats.kstwo.sf(self.statistic, max(round(self._size), 1)))


class Wasserstein(Distance):
    def __init__(self, sample: Sample, other: Any, coarse: Sample | None, p: float, seed: int):
        self._p, self._seed, self.name = p, seed, f"W{p:g}"
        self._cells: dict[int, tuple[Any, Array, Array]] = {}
        super().__init__(sample, other, coarse)

    def _measure(self, values: Array, other: Any) -> float:
        if isinstance(other, Sample):
            return self._between(values, other.values)
        if len(values) not in self._cells:
            self._cells[len(values)] = _law_cells(other, len(values))
        ranks, quantiles, widths = self._cells[len(values)]
        return self._norm(values[ranks] - quantiles, widths)

    def of_order(self, p: float) -> float:
        """The statistic for another p, without asking the law for its quantiles again."""
        twin = copy.copy(self)
        twin._p = p
        return twin._measure(self._sample.values, self._other)

    def _between(self, a: Array, b: Array) -> float:
        n, m = len(a), len(b)
        if n == m:
            return self._norm(a - b, 1 / n)
        mine, theirs, widths = (_shared_cells if n + m < 2**20 else _shared_cells.__wrapped__)(n, m)
        return self._norm(a[mine] - b[theirs], widths)

    def _norm(self, gaps: Array, widths: Array | float) -> float:
        return float(np.sum(np.abs(gaps) ** self._p * widths) ** (1 / self._p))

    @cached_property
    def _area_errors(self) -> tuple[Array, Array]:
        return resampling.area_errors(self._sample, self._other, self._seed)

    @cached_property
    def _resampled_distances(self) -> Array:
        """W(resample, sample), summed over the sides that are samples."""
        rng, total = Source(self._seed, "bootstrap").generator(), np.zeros(self._repeats)
        for side in (self._sample, self._other):
            if isinstance(side, Sample):
                picks = (np.sort(rng.choice(side.values, round(side.effective))) for _ in total)
                total += [self._between(pick, side.values) for pick in picks]
        return total

    @cached_property
    def _errors_under_the_law(self) -> Array:
        """W(draws from the law, law). A bootstrap cannot see past the sample's own extremes."""
        if self._p != 1:
            return self._null_distances
        size = len(self._sample.values)
        ranks, quantiles, widths = self._cells[size]
        typical = np.sort(np.bincount(ranks, quantiles * widths) * float(size))
        stand_in = Sample(typical, self._sample.effective)
        areas = resampling.area_errors(stand_in, self._other, self._seed)[0]
        return areas + self._measure(typical, self._other)

    def _sampling_radius(self, level: float) -> float:
        """By the triangle inequality. A percentile bootstrap would not cover near distance 0."""
        errors = [self._area_errors[0] if self._p == 1 else self._resampled_distances]
        if not isinstance(self._other, Sample):
            errors.append(self._errors_under_the_law)
        return max(float(np.quantile(each, level)) for each in errors)

    @property
    def standard_error(self) -> float:
        return float(self._area_errors[1].std())

    @property
    def _repeats(self) -> int:
        """999, or as few as 99 for millions of draws."""
        sides = [side for side in (self._sample, self._other) if isinstance(side, Sample)]
        return int(np.clip(10**8 // sum(len(side.values) for side in sides), 99, 999))

    @cached_property
    def _null_distances(self) -> Array:
        """Of fresh samples from a law, or permutations of two samples."""
        rng, size = Source(self._seed, "null").generator(), round(self._sample.effective)
        other = self._other
        if isinstance(other, Sample):
            pool, count = np.concatenate([self._sample.values, other.values]), len(other.values)
            shuffles = (rng.permutation(pool) for _ in range(self._repeats))
            null = [self._between(np.sort(s[:size]), np.sort(s[-count:])) for s in shuffles]
        else:
            fresh = (other.rvs(size=size, random_state=rng) for _ in range(self._repeats))
            null = [self._measure(np.sort(values), other) for values in fresh]
        return np.array(null)

    @property
    def pvalue(self) -> float:
        """By Monte Carlo."""
        null = self._null_distances
        return float((1 + np.sum(null >= self.statistic * (1 - 1e-12))) / (1 + len(null)))


@lru_cache(maxsize=2)
def _shared_cells(n: int, m: int) -> tuple[Any, Any, Array]:
    """The cells of (0, 1) on which two samples' quantiles are constant: both ranks, and widths."""
    edges = np.sort(np.concatenate([np.arange(n) * m, np.arange(m) * n]), kind="stable")
    return edges // m, edges // n, np.diff(edges, append=n * m) / (n * m)


def _law_cells(law: Any, size: int) -> tuple[Any, Array, Array]:
    """A midpoint rule on (0, 1) whose cells nest in a sample's: ranks, quantiles and widths."""
    count = size * -(-_CELLS // size)
    edges = np.unique(np.concatenate([np.arange(count + 1) / count, _TAIL_CELLS, 1 - _TAIL_CELLS]))
    middles = (edges[1:] + edges[:-1]) / 2
    return np.minimum((middles * size).astype(int), size - 1), law.ppf(middles), np.diff(edges)
