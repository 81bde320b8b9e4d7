"""Directions in which a vector departs from its law, where a few fixed ones would not look."""

from collections.abc import Sequence

import numpy as np

from compare.distances import scalar
from compare.distances.draws import Draws, like, split
from limitcore.inputs import Array
from limitcore.laws import Covariance, VectorLaw

LEAST_RANK = 3
"""In a plane, the axes and their mixes leave no direction more than an eighth of a turn away."""
_FEWEST_DRAWS, _MOST_COORDINATES = 200, 64
_NEGLIGIBLE = 0.01


def by_moments(mean: Array, spread: Covariance, law: VectorLaw) -> dict[str, Array]:
    """Where these moments are furthest from the law's, keyed by the words that follow a name."""
    deviations, axes = law.principal
    whitening = axes / deviations
    shift, inside = (mean - law.mean()) @ whitening, spread.basis.T @ whitening
    ratios, own = np.linalg.eigh(spread.factor * inside.T @ spread.core @ inside)
    gaps = {
        "most shifted": (np.linalg.norm(shift), shift),
        "most stretched": (ratios[-1] - 1, own[:, -1]),
        "most squeezed": (1 - ratios[0], own[:, 0]),
    }
    found = {words: whitening @ way for words, (gap, way) in gaps.items() if gap > _NEGLIGIBLE}
    return {f" where it is {words}": way / np.linalg.norm(way) for words, way in found.items()}


def by_draws(
    rungs: Sequence[Draws], law: VectorLaw, pilot: VectorLaw
) -> tuple[dict[str, Array], list[Draws]]:
    """Directions, and the draws on which to check them.

    They are sought in a quarter of the last rung, against the `pilot`. The other draws had no say
    in that, so their intervals hold. A direction is kept if they too show a gap from the `law`.
    """
    if len(rungs[-1]) < _FEWEST_DRAWS or len(pilot.principal[0]) < LEAST_RANK:
        return {}, []
    if (few := split(rungs[-1])[0]) is None:
        return {}, []
    rest = [split(each)[1] or each for each in rungs]
    ways = by_moments(few.mean(), Covariance(np.eye(law.dim), few.cov()), pilot)
    ways |= _worst_coordinate(few, pilot)

    def shows_a_gap(way: Array) -> bool:
        distance = scalar.ks(like(rest[-1], rest[-1].values @ way), law.project(way))
        return distance.confidence_interval(0.99).low > 0

    return {words: way for words, way in ways.items() if shows_a_gap(way)}, rest


def _worst_coordinate(draws: Draws, law: VectorLaw) -> dict[str, Array]:
    """Two moments do not see a wrong shape. Of very many, the least usual tails are looked at."""
    variances, eye = law.var(), np.eye(law.dim)
    usable = np.flatnonzero(variances > 1e-12 * variances.max())
    scores = (draws.values - law.mean())[:, usable] / np.sqrt(variances[usable])
    sizes = np.abs(scores).mean(axis=0)
    usable = usable[np.argsort(-np.abs(sizes - np.median(sizes)))[:_MOST_COORDINATES]]
    plain = Draws(draws.values, weights=draws.weights)
    gaps = [
        scalar.ks(like(plain, plain.values[:, j]), law.project(eye[j])).statistic for j in usable
    ]
    worst = usable[int(np.argmax(gaps))]
    return {f"[{worst}]": eye[worst]}
