"""Where a vector departs from its law, in ways that a few fixed directions would not show."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from compare.distances import scalar
from compare.distances.draws import Draws, like, split
from compare.distances.samples import Observed, ObservedVector
from compare.verdicts.comparison import Comparison
from limitcore.inputs import Array
from limitcore.laws import Covariance, Distribution, Simulated, SimulatedVector, VectorLaw

LEAST_RANK = 3
"""In a plane, the axes and their mixes leave no direction more than an eighth of a turn away."""
_FEWEST_DRAWS, _MOST_COORDINATES = 200, 64
_NEGLIGIBLE = 0.01
_WAVES, _MOST_PAIRED = 4, 128
_PILOT_DRAWS, _REFERENCE_DRAWS, _MOST_NUMBERS = 2**15, 2**18, 2**24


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


def dependence(
    about: Comparison, samples: Sequence[Array], laws: Sequence[VectorLaw], pilot: VectorLaw
) -> list[Comparison]:
    """The pair of coordinates that depend on each other least as the law says, if any shows it.

    Each coordinate is turned into a few waves, so that their products see dependence that is not
    linear. As with directions, a quarter of the last rung chooses, and the rest is tested.
    """
    rungs = [like(about.designs[i] if about.designs else None, x) for i, x in enumerate(samples)]
    if (
        len(pilot.principal[0]) < 2
        or len(rungs[-1]) < _FEWEST_DRAWS
        or not (few := split(rungs[-1])[0])
    ):
        return []
    drawn = _draws(pilot, _PILOT_DRAWS)
    centre, (low, high) = (
        np.median(drawn.values, axis=0),
        np.quantile(drawn.values, [0.05, 0.95], axis=0),
    )
    usable = np.flatnonzero(high - low > 1e-7 * np.max(high - low))[:_MOST_PAIRED]
    width = (high - low) / 3.29  # The standard deviation, if the law is normal.

    def waves(x: Array, columns: NDArray[np.intp], orders: Array) -> Array:
        levels = ndtr((x[:, columns] - centre[columns]) / width[columns])
        return 2**0.5 * np.cos(np.pi * levels * orders)

    columns, orders = np.repeat(usable, _WAVES), np.tile(np.arange(1.0, _WAVES + 1), len(usable))
    mine, theirs = (
        np.cov(
            waves(side.values[:_PILOT_DRAWS], columns, orders).T,
            aweights=None if side.weights is None else side.weights[:_PILOT_DRAWS],
        )
        for side in (few, drawn)
    )
    gaps = np.abs(np.atleast_2d(mine - theirs)) * (columns[:, None] < columns)
    if gaps.max(initial=0.0) < _NEGLIGIBLE:
        return []
    pair = list(np.unravel_index(gaps.argmax(), gaps.shape))

    def product(x: Array) -> Array:
        return waves(x, columns[pair], orders[pair]).prod(axis=1)

    def law_of(law: VectorLaw) -> Distribution:
        reference = _draws(law, _REFERENCE_DRAWS)
        if isinstance(law, ObservedVector):
            return Observed(like(reference, product(reference.values)))
        coarse = law.coarse if isinstance(law, SimulatedVector) else None
        return Simulated(product(reference.values), None if coarse is None else product(coarse))

    rest, known = [split(each)[1] or each for each in rungs], {laws[-1]: law_of(laws[-1])}
    values = [product(each.values) for each in rest]
    if scalar.ks(like(rest[-1], values[-1]), known[laws[-1]]).confidence_interval(0.99).low == 0:
        return []
    known |= {law: law_of(law) for law in dict.fromkeys(laws) if law not in known}
    first, second = (
        about.coordinates[j] if about.coordinates else f"{about.label or about.name}[{j}]"
        for j in columns[pair]
    )
    found = about.of(
        f", dependence between {first} and {second}", values, [known[law] for law in laws]
    )
    return [replace(found, designs=rest, use_ks=False)]


def _draws(law: VectorLaw, count: int) -> Draws:
    if isinstance(law, ObservedVector):
        return law._draws
    count = min(count, _MOST_NUMBERS // law.dim)
    return like(None, law.draws if isinstance(law, SimulatedVector) else law.rvs(count, 0))
