"""Kolmogorov–Smirnov and Wasserstein distances on the line, with intervals and p-values."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from compare.distances import quantile_gaps, resampling, samples
from compare.distances.draws import Chains
from compare.distances.quantile_gaps import Cells, between_sorted
from compare.distances.samples import Sample
from limitcore import inputs
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.laws import Tabulated


class ConfidenceInterval(NamedTuple):
    low: float
    high: float


def ks(
    sample: ArrayLike, other: Any, *, chains: Chains = None, weights: ArrayLike | None = None
) -> "KS":
    """sup |F − G|, with atoms and ties counted properly.

    `other` is a sample, one of our laws, or a frozen SciPy law. `chains` and `weights` describe
    `sample` as they do `Draws`, and widen the interval. For `other`, pass `Draws`.
    """
    return KS(*samples.sides(sample, other, chains, weights))


def wasserstein(
    sample: ArrayLike,
    other: Any,
    *,
    p: float = 1,
    chains: Chains = None,
    weights: ArrayLike | None = None,
    rng: Seed = 0,
) -> "Wasserstein":
    """(∫₀¹ |F⁻¹ − G⁻¹|^p)^(1/p), in the sample's own units. The arguments are those of `ks`."""
    order, (mine, law, coarse) = checked_order(p), samples.sides(sample, other, chains, weights)
    if not isinstance(law, Sample) and not np.isfinite(law.mean() if order == 1 else law.var()):
        moment = "mean" if order == 1 else "variance"
        raise InputError(f"The law has no finite {moment}, which p = {order:g} needs. Use ks.")
    return Wasserstein(mine, law, coarse, order, inputs.seed(rng))


def checked_order(p: float) -> float:
    if not 1 <= (order := inputs.number("p", p)) <= 2:
        raise InputError(f"p must be from 1 to 2, but is {order:g}.")
    return order


def around(other: Any, values: Array, scale: float) -> tuple[Array, Array]:
    """P(X < x) and P(X ≤ x) for a law or a `Sample`. `scale` is that of rounding errors."""
    if isinstance(other, Sample):
        return other.level(np.searchsorted(other.values, values)), other.cdf(values)
    for atom in getattr(other, "atoms", ()):
        values = np.where(np.abs(values - atom) <= 1e-12 * scale, atom, values)
    right = other.cdf(values)
    if hasattr(other, "pmf"):
        return right - other.pmf(values), right
    return other.cdf(np.nextafter(values, -np.inf)), right


def joint_size(sample: Sample, other: Any) -> float:
    return 1 / (1 / sample.effective + (1 / other.effective if isinstance(other, Sample) else 0))


class Distance(ABC):
    name: str
    _largest = np.inf

    def __init__(self, sample: Sample, other: Any, coarse: Sample | None) -> None:
        self._sample, self._other, self._coarse = sample, other, coarse
        self.statistic = self._measure(sample)

    @abstractmethod
    def _measure(self, sample: Sample) -> float: ...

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
        return 0.0 if self._coarse is None else self._measure(self._coarse)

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

    def _measure(self, sample: Sample) -> float:
        """Both functions rise, so a few of their values show where the largest gap can lie."""
        count, scale = len(sample.values), np.abs(sample.values[[0, -1]]).max()
        stride = int(count**0.5 / 6) + 2  # Well below the gap that chance alone makes.

        def gaps(ranks: Any) -> tuple[float, Array]:
            """The largest at these ranks, and a bound between each two of them."""
            left, right = around(self._other, sample.values[ranks], scale)
            below, upto = sample.level(ranks), sample.level(ranks + 1)
            bounds = np.maximum(upto[1:] - right[:-1], left[1:] - below[:-1])
            return float(np.maximum(upto - right, left - below).max(initial=0.0)), bounds

        largest, bounds = gaps(np.append(np.arange(0, count - 1, stride), count - 1))
        inside = np.flatnonzero(bounds > largest)[:, None] * stride + np.arange(1, stride)
        return (
            max(largest, gaps(inside[inside < count])[0]) if inside.size and count > 1 else largest
        )

    @property
    def _size(self) -> float:
        return joint_size(self._sample, self._other)

    def _sampling_radius(self, level: float) -> float:
        """Dvoretzky–Kiefer–Wolfowitz, with Massart's constant."""
        return float(np.sqrt(np.log(2 / (1 - level)) / (2 * self._size)))

    @property
    def standard_error(self) -> float:
        return float(0.5 / np.sqrt(self._size))

    @cached_property
    def pvalue(self) -> float:
        """Exact for a continuous law, conservative with atoms, and approximate for `Draws`."""
        from scipy import stats

        mine, other = self._sample, self._other
        small = isinstance(other, Sample) and max(len(mine.values), len(other.values)) <= 1000
        if small and mine.plain and other.plain:
            return float(stats.ks_2samp(mine.values, other.values).pvalue)
        count = max(round(self._size), 1)
        # SciPy's own cut-offs: between them `kstwo` doubles the one-sided tail too.
        if count > 1000 and 2.2 <= count * self.statistic**2 < 370:
            return 2 * _one_sided_tail(self.statistic, count)
        return float(stats.kstwo.sf(self.statistic, count))


def _one_sided_tail(gap: float, count: int) -> float:
    """Birnbaum and Tingey's sum. SciPy's `smirnov` takes it term by term, many times slower."""
    from scipy.special import gammaln

    below = np.arange(np.ceil(count * (1 - gap)))
    above, reach = count - below, np.minimum(gap + below / count, 1)
    ways = gammaln(count + 1) - gammaln(below + 1) - gammaln(above + 1)
    with np.errstate(divide="ignore"):
        return gap * float(
            np.exp(ways + above * np.log1p(-reach) + (below - 1) * np.log(reach)).sum()
        )


class Wasserstein(Distance):
    def __init__(self, sample: Sample, other: Any, coarse: Sample | None, p: float, seed: int):
        self._p, self._seed, self.name = p, seed, f"W{p:g}"
        super().__init__(sample, other, coarse)

    def _measure(self, sample: Sample, p: float | None = None) -> float:
        if isinstance(self._other, Sample):
            return quantile_gaps.between(sample, self._other, p or self._p)
        return self._cells.distance(sample.values, p or self._p)

    def of_order(self, p: float) -> float:
        """The statistic for another p, without asking the law for its quantiles again."""
        return self._measure(self._sample, p)

    @cached_property
    def _cells(self) -> Cells:
        size, levels = len(self._sample.values), self._sample.levels
        return (
            quantile_gaps.cells(self._other, size)
            if levels is None
            else Cells(self._other, size, levels)
        )

    @cached_property
    def _bootstrap(self) -> resampling.Bootstrap:
        return resampling.Bootstrap(self._sample, self._other, self._seed)

    @cached_property
    def _resampled_distances(self) -> Array:
        """W(resample, sample), summed over the sides that are samples."""
        rng, total = Source(self._seed, "bootstrap").generator(), np.zeros(self._repeats)
        for side in self._sides:
            picks = (np.sort(rng.choice(side.values, round(side.effective))) for _ in total)
            total += [between_sorted(pick, side.values, self._p) for pick in picks]
        return total

    @cached_property
    def _errors_under_the_law(self) -> Array:
        """W(draws from the law, law). A bootstrap cannot see past the sample's own extremes."""
        if self._p != 1:
            return self._null_distances
        even = self._sample.even
        cells = self._cells if even is self._sample else Cells(self._other, len(even.values))
        return cells.errors(self._other, even.effective, self._seed)

    def _sampling_radius(self, level: float) -> float:
        """By the triangle inequality. A percentile bootstrap would not cover near distance 0."""
        errors = [self._bootstrap.areas if self._p == 1 else self._resampled_distances]
        if not isinstance(self._other, Sample):
            errors.append(self._errors_under_the_law)
        return max(float(np.quantile(each, level)) for each in errors)

    @property
    def standard_error(self) -> float:
        return self._bootstrap.standard_error

    @property
    def _sides(self) -> list[Sample]:
        return [side.even for side in (self._sample, self._other) if isinstance(side, Sample)]

    @property
    def _repeats(self) -> int:
        """999, or as few as 99 for millions of draws."""
        return int(np.clip(10**8 // sum(len(side.values) for side in self._sides), 99, 999))

    @cached_property
    def _null_distances(self) -> Array:
        """Of fresh samples from a law, or permutations of two samples."""
        rng, size = Source(self._seed, "null").generator(), round(self._sample.effective)
        other, repeats = self._other, range(self._repeats)
        if isinstance(other, Sample):
            pool, count = np.concatenate([s.values for s in self._sides]), round(other.effective)
            shuffles = (rng.permutation(pool) for _ in repeats)
            pairs = ((np.sort(s[:size]), np.sort(s[-count:])) for s in shuffles)
            return np.array([between_sorted(a, b, self._p) for a, b in pairs])
        cells = quantile_gaps.cells(other, size)
        fresh = (other.rvs(size=size, random_state=rng) for _ in repeats)
        return np.array([cells.distance(np.sort(values), self._p) for values in fresh])

    @property
    def pvalue(self) -> float:
        """By Monte Carlo."""
        return resampling.pvalue(self.statistic, self._null_distances)
