"""Distances between laws of vectors. None inverts a covariance, so singular laws are sound.

An interval for vectors needs 50 or more independent draws with equal weights. It bounds each
sample's distance from its own law by splitting the sample into random halves, so it holds at any
true distance and errs on the wide side. `exact_wasserstein` has none: n draws lie about n^(−1/dim)
from their own law, which resampling cannot measure.
"""

import math
import warnings
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from compare.distances import resampling, samples
from compare.distances.draws import Draws, as_draws, like
from compare.distances.samples import DrawsOrLaw
from compare.distances.scalar import ConfidenceInterval, checked_order, wasserstein
from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.laws import Gaussian, SimulatedVector, VectorLaw, from_scipy, is_law, root

MOST_TRANSPORTED = 5_000**2
MOST_PAIRED = 2**16
_ITERATIONS = (10**6, 10**9)
_REPEATS = 199
_FEWEST, _LARGEST_HALF = 50, 2048
"""For an interval: the draws that it needs, and the most in a half, which bounds its time."""
_MARGIN = 1.2
"""Halves miss what the sample missed. Without this, 95% covered 88% for 50 draws of t(5)."""
_BLOCK = 2**20

VectorSide = Draws | VectorLaw


class VectorDistance:
    """A distance between two laws of vectors. It decides no verdict.

    Attributes
    ----------
    statistic
        The estimate of the distance.
    pvalue
        For the hypothesis that the two laws are equal, from 199 permutations or fresh samples. So
        it takes 199 times as long as the statistic, and it is at least 0.005. It needs independent
        draws with equal weights.

    Methods
    -------
    confidence_interval(confidence_level=0.95)
        An interval for the distance between the two underlying laws. `exact_wasserstein` has none.

    Examples
    --------
    >>> import numpy as np, compare
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> distance = compare.bures(x, x + [3, 4])
    >>> round(distance.statistic, 6), distance.pvalue
    (5.0, 0.005)
    """

    statistic: float

    def __init__(
        self,
        name: str,
        measure: Callable[..., float],
        a: VectorSide,
        b: VectorSide,
        seed: int,
        rate: float | None = None,
    ) -> None:
        """In any dimension, n draws near their law at least as fast as n^(−rate), if given."""
        self._rate = rate
        self.name, self._measure, self._sides, self._seed = name, measure, (a, b), seed
        self.statistic = measure(a, b)

    @cached_property
    def pvalue(self) -> float:
        if not (drawn := self._independent("A p-value")):
            raise InputError("A p-value needs draws on one side, and these are two laws.")
        rng, count = Source(self._seed, "null").generator(), len(drawn[0])
        law = next((side for side in self._sides if isinstance(side, VectorLaw)), None)

        def null() -> float:
            if law is not None:
                return self._measure(like(None, law.rvs(count, rng)), law)
            pool = rng.permutation(np.vstack([_rows(each) for each in drawn]))
            return self._measure(like(None, pool[:count]), like(None, pool[count:]))

        return resampling.pvalue(self.statistic, np.array([null() for _ in range(_REPEATS)]))

    def confidence_interval(self, confidence_level: float = 0.95) -> ConfidenceInterval:
        """An interval for the distance between the two underlying laws.

        By the triangle inequality, the statistic is off by at most the distance of each sample
        from its own law. That is estimated from 199 random splits of the sample into halves. So
        the interval holds at any true distance, 0 included, and is wider than it need be. It needs
        50 or more independent draws with equal weights, and takes about as long as the p-value.

        Parameters
        ----------
        confidence_level
            The probability that the interval should cover, from 0.5 to 0.995.

        Returns
        -------
        ConfidenceInterval
            Its ends, `low` and `high`.

        Examples
        --------
        >>> import numpy as np, compare
        >>> from limitcore import Gaussian
        >>> x = np.random.default_rng(0).normal(size=(2_000, 2))
        >>> low, high = compare.bures(x, Gaussian([3, 4], np.eye(2))).confidence_interval()
        >>> 4.8 < low < 5 < high < 5.2
        True
        """
        most = _REPEATS / (_REPEATS + 1)
        if not 0.5 <= inputs.number("confidence_level", confidence_level) <= most:
            raise InputError(
                f"confidence_level must be from 0.5 to {most}, but is {confidence_level}."
            )
        rank = math.ceil(confidence_level * (_REPEATS + 1) - 1e-9)
        radius = float(self._errors[rank - 1])
        return ConfidenceInterval(max(self.statistic - radius, 0.0), self.statistic + radius)

    @cached_property
    def _errors(self) -> Array:
        """Sorted. A law that is known through draws has an error too."""
        if self._rate is None:
            raise InputError(
                "The exact Wasserstein distance has no useful interval: n draws are about "
                "n^(−1/dim) from their own law, which resampling cannot measure. "
                "Use compare.sliced_wasserstein, compare.energy or compare.bures."
            )
        samples = list(map(_rows, self._independent("An interval")))
        samples += [side.draws for side in self._sides if isinstance(side, SimulatedVector)]
        if (fewest := min(map(len, samples), default=_FEWEST)) < _FEWEST:
            raise InputError(
                f"An interval of vectors needs at least {_FEWEST} draws a side, and there are "
                f"{fewest}. Take more, or use the p-value."
            )
        rng, errors = Source(self._seed, "halves").generator(), np.zeros(_REPEATS)
        for rows in samples:
            half = min(len(rows) // 2, _LARGEST_HALF)
            # Two samples of m draws are as far apart as one of m/2 is from its law.
            factor = _MARGIN * (half / 2 / len(rows)) ** self._rate
            for i in range(_REPEATS):
                first, second = rows[rng.choice(len(rows), (2, half), replace=False)]
                errors[i] += factor * self._measure(like(None, first), like(None, second))
        return np.sort(errors)

    def _independent(self, wanted: str) -> list[Draws]:
        drawn = [side for side in self._sides if isinstance(side, Draws)]
        if any(each.chains or each.weights is not None for each in drawn):
            raise InputError(
                f"{wanted} of vectors needs independent draws with equal weights. Use "
                "compare.judge, which allows for chains and weights."
            )
        return drawn

    def __repr__(self) -> str:
        return f"{self.name} = {self.statistic:.4g}"


def bures(sample: DrawsOrLaw, other: DrawsOrLaw, *, rng: Seed = 0) -> VectorDistance:
    """The Bures–Wasserstein distance: W₂ between Gaussians with the two sides' moments.

    With means a, b and covariances A, B, its square is ‖a − b‖² + tr(A + B − 2 (A^½ B A^½)^½).
    It is fast, and the covariances may be singular, but it sees nothing beyond two moments.

    Parameters
    ----------
    sample, other
        Each is an array of shape (draws, dim), `Draws`, or a vector law such as
        `limitcore.Gaussian`.
    rng
        A seed or a generator, for the p-value and the interval.

    Returns
    -------
    VectorDistance
        The statistic, and a p-value and an interval on request.

    Examples
    --------
    >>> import compare
    >>> from limitcore import Gaussian
    >>> compare.bures(Gaussian([0, 0], [[1, 0], [0, 1]]), Gaussian([4, 0], [[1, 0], [0, 16]]))
    Bures = 5
    """
    sides = _sides(sample, other)
    if not all(getattr(side, "has_variance", True) for side in sides):
        raise InputError("The law has no finite variance, which bures needs. Use compare.judge.")
    return VectorDistance("Bures", _bures, *sides, inputs.seed(rng), 0.5)


def sliced_wasserstein(
    sample: DrawsOrLaw,
    other: DrawsOrLaw,
    *,
    p: float = 2,
    directions: int | ArrayLike = 128,
    rng: Seed = 0,
) -> VectorDistance:
    """The sliced Wasserstein distance (E W_p(θ·X, θ·Y)^p)^(1/p), a mean over unit vectors θ.

    Each term is a distance on the line, which costs only a sort, so it suits large samples.

    Parameters
    ----------
    sample, other
        Each is an array of shape (draws, dim), `Draws`, or a vector law such as
        `limitcore.Gaussian`.
    p
        The order, from 1 to 2.
    directions
        The number of random directions θ, or your own directions as the rows of a matrix.
    rng
        A seed or a generator, for the directions, the p-value and the interval.

    Returns
    -------
    VectorDistance
        The statistic, and a p-value and an interval on request.

    Examples
    --------
    >>> import numpy as np, compare
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> compare.sliced_wasserstein(x, x + [3, 4], p=1, directions=[[1, 0], [0, 1]])
    sliced W1 = 3.5
    """
    order, seed, (a, b) = checked_order(p), inputs.seed(rng), _sides(sample, other)
    if np.ndim(directions) == 0:
        count = inputs.count("directions", directions, most=2**16)
        directions = Source(seed, "directions").generator().normal(size=(count, a.dim))
    rows = inputs.array("directions", directions)
    if rows.shape[1:] != (a.dim,) or not rows.size or not rows.any(axis=1).all():
        raise InputError(f"directions must be a count, or rows of {a.dim} numbers, not all zero.")

    units = rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def measure(a: VectorSide, b: VectorSide) -> float:
        return float(np.mean([_along(unit, a, b, order) ** order for unit in units]) ** (1 / order))

    return VectorDistance(f"sliced W{order:g}", measure, a, b, seed, 0.5 / order)


def exact_wasserstein(
    sample: DrawsOrLaw, other: DrawsOrLaw, *, p: float = 2, rng: Seed = 0
) -> VectorDistance:
    """The Wasserstein distance (min E‖X − Y‖^p)^(1/p), over all couplings of the two sides.

    It uses the network simplex of the POT library, for up to 5,000 draws a side. A law is replaced
    by as many draws as the sample has, except that two Gaussians are exact at p = 2. Two samples of
    one law are some way apart, and the more so the higher the dimension. That bias falls only like
    n^(−1/dim), and resampling cannot measure it. So this distance has no interval.

    Parameters
    ----------
    sample, other
        Each is an array of shape (draws, dim), `Draws`, or a vector law such as
        `limitcore.Gaussian`.
    p
        The order, from 1 to 2.
    rng
        A seed or a generator, for a law's draws and the p-value.

    Returns
    -------
    VectorDistance
        The statistic, and a p-value on request.

    Examples
    --------
    >>> import numpy as np, compare
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> compare.exact_wasserstein(x, x + [3, 4])
    W2 = 5
    """
    order, seed, (a, b) = checked_order(p), inputs.seed(rng), _sides(sample, other)
    if order == 2 and isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return VectorDistance("W2", _bures, a, b, seed, 0.5)
    a, b = _drawn(a, b, seed)
    if len(a) * len(b) > MOST_TRANSPORTED:
        raise InputError(
            f"Exact transport of {len(a):,} × {len(b):,} draws is past the limit of 5,000 × 5,000. "
            "Use compare.sliced_wasserstein or compare.bures."
        )
    return VectorDistance(f"W{order:g}", partial(_transport, p=order), a, b, seed)


def energy(sample: DrawsOrLaw, other: DrawsOrLaw, *, rng: Seed = 0) -> VectorDistance:
    """The energy distance √(2 E‖X − Y‖ − E‖X − X′‖ − E‖Y − Y′‖).

    X′ and Y′ are independent copies of X and Y. On the line it is `scipy.stats.energy_distance`.
    For vectors it visits every pair of draws, and takes up to 65,536 draws in all. A law is
    replaced by as many draws as the sample has.

    Parameters
    ----------
    sample, other
        Each is an array of shape (draws, dim), `Draws`, or a vector law such as
        `limitcore.Gaussian`.
    rng
        A seed or a generator, for a law's draws, the p-value and the interval.

    Returns
    -------
    VectorDistance
        The statistic, and a p-value and an interval on request.

    Examples
    --------
    >>> import compare
    >>> compare.energy([[0, 0], [0, 0]], [[0, 8], [0, 8]])
    energy = 4
    """
    a, b = _drawn(*_sides(sample, other), seed := inputs.seed(rng))
    if a.dim > 1 and len(a) + len(b) > MOST_PAIRED:
        raise InputError(
            f"The energy distance of vectors takes up to {MOST_PAIRED:,} draws in all, and these "
            f"are {len(a) + len(b):,}. Thin them, or use compare.sliced_wasserstein."
        )
    return VectorDistance("energy", _energy, a, b, seed, 0.5)


def _side(name: str, given: object) -> VectorSide:
    if isinstance(law := from_scipy(given), VectorLaw):
        return law
    if is_law(law):
        raise InputError(f"{name} is a scalar law. Use compare.wasserstein or compare.ks.")
    samples.refuse_other_objects(name, given)
    return as_draws(name, given)


def _sides(sample: object, other: object) -> tuple[VectorSide, VectorSide]:
    a, b = _side("sample", sample), _side("other", other)
    if a.dim != b.dim:
        raise InputError(
            f"sample has dimension {a.dim}, and other has {b.dim}. Give each as (draws, dim), with "
            "the same coordinates."
        )
    return (a, b) if isinstance(a, Draws) else (b, a)


def _drawn(a: VectorSide, b: VectorSide, seed: int) -> tuple[Draws, Draws]:
    if not isinstance(a, Draws):
        raise InputError("This distance needs draws on one side. For two laws use compare.bures.")
    if isinstance(b, Draws):
        return a, b
    return a, like(None, b.rvs(len(a), Source(seed, "stand-in").generator()))


def _rows(draws: Draws) -> Array:
    return draws.values.reshape(len(draws), -1)


def _masses(draws: Draws) -> Array:
    return np.full(len(draws), 1 / len(draws)) if draws.weights is None else draws.weights


def _along(unit: Array, a: VectorSide, b: VectorSide, p: float) -> float:
    """W_p between the projections. Of two laws, the first is replaced by its quantiles."""
    first, second = (
        like(side, _rows(side) @ unit) if isinstance(side, Draws) else side.project(unit)
        for side in (a, b)
    )
    sample = first if isinstance(first, Draws) else first.ppf(midpoints(2**15))
    return wasserstein(sample, second, p=p).statistic


def _bures(a: VectorSide, b: VectorSide) -> float:
    """‖Δmean‖² + min ‖L − M U‖² over rotations U. Unlike a sum of traces it is exact near 0."""
    first, second = (root(side.cov()) for side in (a, b))
    first, second = (np.pad(m, [(0, 0), (0, a.dim - m.shape[1])]) for m in (first, second))
    left, _, right = np.linalg.svd(second.T @ first)
    gaps = (np.ravel(a.mean()) - np.ravel(b.mean()), first - second @ left @ right)
    return math.hypot(*map(np.linalg.norm, gaps))


def _transport(a: Draws, b: Draws, p: float) -> float:
    import ot
    from scipy.spatial.distance import cdist

    costs = cdist(_rows(a), _rows(b)) ** p
    if not (scale := costs.max()):
        return 0.0
    for cap in _ITERATIONS:
        with warnings.catch_warnings(action="ignore"):
            value, log = ot.emd2(_masses(a), _masses(b), costs / scale, numItermax=cap, log=True)
        if log["warning"] is None:
            return float((scale * value) ** (1 / p))
    raise InputError(
        f"The transport solver did not finish: {log['warning']}. Use fewer draws, or "
        "compare.sliced_wasserstein."
    )


def _energy(a: Draws, b: Draws) -> float:
    from scipy import stats
    from scipy.spatial.distance import cdist

    if a.dim == 1:
        x, y = a.values.ravel(), b.values.ravel()
        return float(stats.energy_distance(x, y, a.weights, b.weights))
    points, signed = np.vstack([a.values, b.values]), np.append(_masses(a), -_masses(b))
    rows, total = max(_BLOCK // len(points), 1), 0.0
    for i in range(0, len(points), rows):  # Each pair once, but twice within a block.
        lengths, own = cdist(points[i : i + rows], points[i:]), signed[i : i + rows]
        total -= own @ lengths @ np.append(own, 2 * signed[i + rows :])
    return float(np.sqrt(max(total, 0.0)))
