"""Distances between laws of vectors. None inverts a covariance, so singular laws are sound."""

import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compare.distances import resampling, samples
from compare.distances.draws import Draws, as_draws, like
from compare.distances.scalar import checked_order, wasserstein
from limitcore import inputs
from limitcore.curves import midpoints
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
from limitcore.laws import Gaussian, VectorLaw, from_scipy, is_law, root

MOST_TRANSPORTED = 5_000**2
MOST_PAIRED = 2**16
_ITERATIONS = (10**6, 10**9)
_REPEATS = 199
_BLOCK = 2**20

Side = Draws | VectorLaw


class VectorDistance:
    def __init__(
        self, name: str, measure: Callable[[Any, Any], float], a: Side, b: Side, seed: int
    ) -> None:
        self.name, self._measure, self._sides, self._seed = name, measure, (a, b), seed
        self.statistic = measure(a, b)

    @cached_property
    def pvalue(self) -> float:
        """For distance 0, from 199 permutations or fresh samples. Each costs a statistic."""
        drawn = [side for side in self._sides if isinstance(side, Draws)]
        if not drawn or any(each.chains or each.weights is not None for each in drawn):
            raise InputError(
                "A p-value of vectors needs independent draws with equal weights. Use "
                "compare.judge, which allows for chains and weights."
            )
        rng, count = Source(self._seed, "null").generator(), len(drawn[0])
        law = next((side for side in self._sides if isinstance(side, VectorLaw)), None)

        def null() -> float:
            if law is not None:
                return self._measure(like(None, law.rvs(count, rng)), law)
            pool = rng.permutation(np.vstack([_rows(each) for each in drawn]))
            return self._measure(like(None, pool[:count]), like(None, pool[count:]))

        return resampling.pvalue(self.statistic, np.array([null() for _ in range(_REPEATS)]))

    def __repr__(self) -> str:
        return f"{self.name} = {self.statistic:.4g}"


def bures(sample: Any, other: Any, *, rng: Seed = 0) -> VectorDistance:
    """W₂ between the Gaussians with the two sides' means and covariances.

    Each side is an array of shape (draws, dim), `Draws`, or a vector law.
    """
    return VectorDistance("Bures", _bures, *_sides(sample, other), inputs.seed(rng))


def sliced_wasserstein(
    sample: Any, other: Any, *, p: float = 2, directions: int | ArrayLike = 128, rng: Seed = 0
) -> VectorDistance:
    """(E W_p(θ·X, θ·Y)^p)^(1/p), over so many random unit vectors θ, or over these rows."""
    order, seed, (a, b) = checked_order(p), inputs.seed(rng), _sides(sample, other)
    if np.ndim(directions) == 0:
        count = inputs.count("directions", directions, most=2**16)
        directions = Source(seed, "directions").generator().normal(size=(count, a.dim))
    rows = inputs.array("directions", directions)
    if rows.shape[1:] != (a.dim,) or not rows.size or not rows.any(axis=1).all():
        raise InputError(f"directions must be a count, or rows of {a.dim} numbers, not all zero.")

    def along(side: Side, direction: Array) -> Any:
        if isinstance(side, Draws):
            return like(side, _rows(side) @ direction)
        return side.project(direction)

    def measure(a: Side, b: Side) -> float:
        units = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        pairs = ((along(a, unit), along(b, unit)) for unit in units)
        return float(
            np.mean([_on_the_line(*pair, order) ** order for pair in pairs]) ** (1 / order)
        )

    return VectorDistance(f"sliced W{order:g}", measure, a, b, seed)


def exact_wasserstein(sample: Any, other: Any, *, p: float = 2, rng: Seed = 0) -> VectorDistance:
    """W_p by POT's network simplex, for up to 5,000 draws a side. Its noise grows with dim.

    A law is stood in for by as many draws as the sample has. Two Gaussians are exact at p = 2.
    """
    order, seed, (a, b) = checked_order(p), inputs.seed(rng), _sides(sample, other)
    if order == 2 and isinstance(a, Gaussian) and isinstance(b, Gaussian):
        return VectorDistance("W2", _bures, a, b, seed)
    a, b = _drawn(a, b, seed)
    if len(a) * len(b) > MOST_TRANSPORTED:
        raise InputError(
            f"Exact transport of {len(a):,} × {len(b):,} draws is past the limit of 5,000 × 5,000. "
            "Use compare.sliced_wasserstein or compare.bures."
        )
    return VectorDistance(f"W{order:g}", lambda a, b: _transport(a, b, order), a, b, seed)


def energy(sample: Any, other: Any, *, rng: Seed = 0) -> VectorDistance:
    """√(2 E‖X − Y‖ − E‖X − X′‖ − E‖Y − Y′‖), which is SciPy's on the line.

    A law is stood in for by as many draws as the sample has. For vectors the time is quadratic.
    """
    a, b = _drawn(*_sides(sample, other), seed := inputs.seed(rng))
    if a.dim > 1 and len(a) + len(b) > MOST_PAIRED:
        raise InputError(
            f"The energy distance of vectors takes up to {MOST_PAIRED:,} draws in all, and these "
            f"are {len(a) + len(b):,}. Thin them, or use compare.sliced_wasserstein."
        )
    return VectorDistance("energy", _energy, a, b, seed)


def _sides(sample: Any, other: Any) -> tuple[Side, Side]:
    found: list[Side] = []
    for name, given in (("sample", sample), ("other", other)):
        if not isinstance(given := from_scipy(given), VectorLaw):
            if is_law(given):
                raise InputError(f"{name} is a scalar law. Use compare.wasserstein or compare.ks.")
            samples.refuse_other_objects(name, given)
            given = as_draws(name, given)
        found.append(given)
    a, b = found
    if a.dim != b.dim:
        raise InputError(
            f"sample has dimension {a.dim}, and other has {b.dim}. Give each as (draws, dim), with "
            "the same coordinates."
        )
    return (a, b) if isinstance(a, Draws) else (b, a)


def _drawn(a: Side, b: Side, seed: int) -> tuple[Draws, Draws]:
    if not isinstance(a, Draws):
        raise InputError("This distance needs draws on one side. For two laws use compare.bures.")
    if isinstance(b, Draws):
        return a, b
    return a, like(None, b.rvs(len(a), Source(seed, "stand-in").generator()))


def _rows(draws: Draws) -> Array:
    return draws.values.reshape(len(draws), -1)


def _masses(draws: Draws) -> Array:
    return np.full(len(draws), 1 / len(draws)) if draws.weights is None else draws.weights


def _on_the_line(a: Any, b: Any, p: float) -> float:
    a = a.ppf(midpoints(2**15)) if is_law(a) else a
    return wasserstein(a, b, p=p).statistic


def _bures(a: Side, b: Side) -> float:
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
        return float(
            stats.energy_distance(a.values.ravel(), b.values.ravel(), a.weights, b.weights)
        )
    points, signed = np.vstack([a.values, b.values]), np.append(_masses(a), -_masses(b))
    rows, total = max(_BLOCK // len(points), 1), 0.0
    for i in range(0, len(points), rows):  # Each pair once, but twice within a block.
        lengths, own = cdist(points[i : i + rows], points[i:]), signed[i : i + rows]
        total -= own @ lengths @ np.append(own, 2 * signed[i + rows :])
    return float(np.sqrt(max(total, 0.0)))
