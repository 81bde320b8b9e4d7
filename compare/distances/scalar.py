"""Kolmogorov–Smirnov and Wasserstein distances on the line, with intervals and p-values."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from compare.distances import quantile_gaps, resampling, samples
from compare.distances.draws import Chains
from compare.distances.quantile_gaps import Cells, between_sorted
from compare.distances.samples import DrawsOrLaw, Sample, Side
from limitcore import inputs
from limitcore.adapters import Adapted, Inverted
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.inversion import Table
from limitcore.laws import Distribution, Tabulated

_ULPS = 2
"""The units in the last place by which arithmetic may move a draw, or a law's own argument."""
_HIDDEN_MASS = 1e-9
"""Less mass than this within a draw's rounding error is ignored."""
_CANDIDATES = 64
"""The draws at which a slow distribution function is evaluated, once its table has chosen them."""


class ConfidenceInterval(NamedTuple):
    """The two ends of an interval for a distance.

    Attributes
    ----------
    low, high
        The lower and the upper end.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> low, high = compare.ks(sample, stats.norm()).confidence_interval()
    >>> round(low, 2), round(high, 2)
    (0.19, 0.21)
    """

    low: float
    high: float


def checked_order(p: float) -> float:
    if not 1 <= (order := inputs.number("p", p)) <= 2:
        raise InputError(f"p must be from 1 to 2, but is {order:g}.")
    return order


def cdf_limits(other: Side | Table, values: Array, sample: Sample) -> tuple[Array, Array]:
    """P(X < x) and P(X ≤ x) for a law or a `Sample`, at some values of the `sample`.

    A draw stands for all the numbers that round to it. Where a law has much mass among those, as
    gamma(0.003) has below the smallest float, that mass is taken for an atom at the draw.
    """
    if isinstance(other, Sample):
        return other.level(np.searchsorted(other.values, values)), other.cdf(values)
    scale = np.abs(sample.values[[0, -1]]).max()
    for atom in getattr(other, "atoms", ()):
        values = np.where(np.abs(values - atom) <= 1e-12 * scale, atom, values)
    right = other.cdf(values)
    if hasattr(other, "pmf"):
        return right - other.pmf(values), right
    left = other.cdf(np.nextafter(values, -np.inf))
    ranks = np.searchsorted(sample.values, values)
    if (tied := np.searchsorted(sample.values, values, side="right") > ranks + 1).any():
        x = values[tied]
        rounding = np.where(x == 0, sample.underflow, _ULPS * np.spacing(np.abs(x)))
        low, high = other.cdf(x - rounding), other.cdf(x + rounding)
        hidden = high - low > right[tied] - left[tied] + _HIDDEN_MASS
        places = np.flatnonzero(tied)[hidden]
        left[places], right[places] = low[hidden], high[hidden]
    return left, right


def joint_size(sample: Sample, other: Side) -> float:
    return 1 / (1 / sample.effective + (1 / other.effective if isinstance(other, Sample) else 0))


class Distance(ABC):
    """A distance between two laws on the line, estimated from draws by `ks` or `wasserstein`.

    Attributes
    ----------
    statistic
        The estimate of the distance.
    pvalue
        For the hypothesis that the two laws are equal. It never decides a verdict, because with
        enough draws it is tiny for any gap, however small.

    Methods
    -------
    confidence_interval(confidence_level=0.95)
        An interval for the distance between the two underlying laws.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> distance = compare.ks(sample, stats.norm())
    >>> round(distance.statistic, 2), distance.pvalue < 0.001
    (0.2, True)
    """

    name: str
    statistic: float
    _largest = np.inf

    def __init__(self, sample: Sample, other: Side, coarse: Sample | None) -> None:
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
        if isinstance(self._other, Tabulated | Adapted):
            return self._table_error(self._other)
        return 0.0 if self._coarse is None else self._measure(self._coarse)

    def _table_error(self, law: Tabulated | Adapted) -> float:
        """The error of a tabulated law in this distance. Unless overridden, that is an area."""
        return law.area_error

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """An interval for the distance between the two underlying laws.

        It is the statistic ± a bound on the sampling error, which holds at any true distance,
        0 included. If the other law was computed numerically, its own error is added.

        Parameters
        ----------
        confidence_level
            The probability that the interval should cover, between 0 and 1.

        Returns
        -------
        ConfidenceInterval
            Its ends, `low` and `high`.

        Examples
        --------
        >>> import numpy as np, compare
        >>> from scipy import stats
        >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
        >>> interval = compare.ks(sample, stats.norm(0.5)).confidence_interval(0.99)
        >>> interval.low, round(interval.high, 3)
        (0.0, 0.025)
        """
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
        count = len(sample.values)
        stride = int(count**0.5 / 6) + 2  # Well below the gap that chance alone makes.

        def gaps(ranks: NDArray[np.intp]) -> tuple[float, Array]:
            """The largest at these ranks, and a bound between each two of them."""
            left, right = cdf_limits(self._other, sample.values[ranks], sample)
            below, upto = sample.level(ranks), sample.level(ranks + 1)
            bounds = np.maximum(upto[1:] - right[:-1], left[1:] - below[:-1])
            return float(np.maximum(upto - right, left - below).max(initial=0.0)), bounds

        if isinstance(self._other, Inverted):
            left, right = cdf_limits(self._other.table, sample.values, sample)
            levels = sample.level(np.arange(count + 1))
            rough = np.maximum(levels[1:] - right, left - levels[:-1])
            return gaps(np.sort(np.argsort(rough)[-_CANDIDATES:]))[0]
        largest, bounds = gaps(np.append(np.arange(0, count - 1, stride), count - 1))
        inside = np.flatnonzero(bounds > largest)[:, None] * stride + np.arange(1, stride)
        if inside.size and count > 1:
            return max(largest, gaps(inside[inside < count])[0])
        return largest

    def _table_error(self, law: Tabulated | Adapted) -> float:
        return law.error

    @cached_property
    def bias(self) -> float:
        """The other side's own numerical error, with any false atom that its solver left."""
        return super().bias + (self._other.error if isinstance(self._other, Sample) else 0.0)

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
        if isinstance(other, Sample) and _small_and_plain(mine) and _small_and_plain(other):
            return float(stats.ks_2samp(mine.values, other.values).pvalue)
        count = max(round(self._size), 1)
        # SciPy's own cut-offs: between them `kstwo` doubles the one-sided tail too.
        if count > 1000 and 2.2 <= count * self.statistic**2 < 370:
            return 2 * _one_sided_tail(self.statistic, count)
        return float(stats.kstwo.sf(self.statistic, count))


def _small_and_plain(sample: Sample) -> bool:
    return sample.plain and len(sample.values) <= 1000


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
    def __init__(self, sample: Sample, other: Side, coarse: Sample | None, p: float, seed: int):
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
        assert not isinstance(self._other, Sample)
        return quantile_gaps.cells(self._other, len(self._sample.values), self._sample.levels)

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

    def _errors_under(self, law: Distribution) -> Array:
        """W(draws from the law, law). A bootstrap cannot see past the sample's own extremes."""
        if self._p != 1:
            return self._null_distances
        even = self._sample.even
        cells = self._cells if even is self._sample else Cells(law, len(even.values))
        return cells.errors(law, even.effective, self._seed)

    def _sampling_radius(self, level: float) -> float:
        """By the triangle inequality. A percentile bootstrap would not cover near distance 0."""
        errors = [self._bootstrap.areas if self._p == 1 else self._resampled_distances]
        if not isinstance(self._other, Sample):
            errors.append(self._errors_under(self._other))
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


def ks(
    sample: ArrayLike, other: DrawsOrLaw, *, chains: Chains = None, weights: ArrayLike | None = None
) -> Distance:
    """The Kolmogorov–Smirnov distance sup |F(x) − G(x)| between two distribution functions.

    Atoms and ties are counted properly. By the Dvoretzky–Kiefer–Wolfowitz inequality, the 95%
    interval is ± √(ln 40 / 2R) for R independent draws. For two samples R = R₁R₂/(R₁ + R₂), and
    for chains or weights R is the effective sample size.

    Parameters
    ----------
    sample
        The draws, one number each, or `Draws`.
    other
        A second sample, one of our laws, or a frozen SciPy law. Pass `Draws` if a second sample has
        chains or weights.
    chains
        If `sample` comes from Markov chains: their number, or a list of their lengths.
    weights
        A weight for each draw of `sample`.

    Returns
    -------
    Distance
        The statistic, from 0 to 1, with its interval and its p-value. The p-value is exact for a
        continuous law, conservative with atoms, and approximate for chains or weights.

    Examples
    --------
    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> round(compare.ks(sample, stats.norm()).statistic, 2)
    0.2
    >>> compare.ks([1, 2, 3, 4], [3, 4, 5, 6])
    KS = 0.5, from 4 draws
    """
    return KS(*samples.sides(sample, other, chains, weights))


def wasserstein(
    sample: ArrayLike,
    other: DrawsOrLaw,
    *,
    p: float = 1,
    chains: Chains = None,
    weights: ArrayLike | None = None,
    rng: Seed = 0,
) -> Distance:
    """The Wasserstein distance W_p = (∫₀¹ |F⁻¹(q) − G⁻¹(q)|^p dq)^(1/p) on the line.

    W₁ is also the area between the two distribution functions. Unlike KS, it sees how far the mass
    must move. Its interval comes from a bootstrap and the triangle inequality.

    Parameters
    ----------
    sample
        The draws, one number each, or `Draws`.
    other
        A second sample, one of our laws, or a frozen SciPy law. Pass `Draws` if a second sample has
        chains or weights.
    p
        The order, from 1 to 2. A law needs a finite mean for p = 1, and else a finite variance.
    chains
        If `sample` comes from Markov chains: their number, or a list of their lengths.
    weights
        A weight for each draw of `sample`.
    rng
        A seed or a generator, for the bootstrap and the Monte Carlo p-value.

    Returns
    -------
    Distance
        The statistic, in the sample's own units, with its interval and its p-value.

    Examples
    --------
    A shift by 0.5 moves every quantile by 0.5.

    >>> import numpy as np, compare
    >>> from scipy import stats
    >>> sample = np.random.default_rng(0).normal(0.5, 1, size=10_000)
    >>> round(compare.wasserstein(sample, stats.norm()).statistic, 1)
    0.5
    """
    order, (mine, law, coarse) = checked_order(p), samples.sides(sample, other, chains, weights)
    if not isinstance(law, Sample) and not np.isfinite(law.mean() if order == 1 else law.var()):
        moment = "mean" if order == 1 else "variance"
        raise InputError(f"The law has no finite {moment}, which p = {order:g} needs. Use ks.")
    return Wasserstein(mine, law, coarse, order, inputs.seed(rng))
