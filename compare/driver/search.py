"""Where a vector departs from its law, in ways that a few fixed directions would not show.

No finite set of directions sees every difference between two vector laws. So with three or more
axes, limitlab also searches for the directions in which the sample is most shifted, most stretched
and most squeezed, and for its worst coordinate. It searches in one quarter of the last rung's
replicas. If the other three quarters show a gap there too, it adds a check that uses only them.
Where the claim may differ from a derived limit, the two limits' moments give such directions too. A
run that has a forecast needs no search in its draws.

Projections also miss dependence that is not linear. So each coordinate is mapped to (0, 1) and
turned into four cosine waves. The same quarter finds the two coordinates whose waves are correlated
least as the law says, among the first 128. If the rest shows a gap in the law of that product, it
becomes a check. Dependence that takes three coordinates to show can still be missed.

When the other side is a sample in more than eight dimensions, that sample is split likewise,
because any sample is too wide along its own leading axes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from compare.distances import scalar
from compare.distances.draws import Draws, like, split
from compare.distances.samples import Observed, ObservedVector
from compare.driver import axes
from compare.driver.forecasts import Moments
from compare.driver.names import Direction
from compare.driver.vector import Vector
from compare.verdicts.comparison import Comparison, Gauge, Statistic
from compare.verdicts.per_rung import PerRung, each_distinct, each_rung
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated, SimulatedVector, VectorLaw

LEAST_RANK = 3
"""In a plane, the axes and their mixes leave no direction more than an eighth of a turn away."""
_FEWEST_DRAWS, _MOST_COORDINATES = 200, 64
_NEGLIGIBLE = 0.01
_WAVES, _MOST_PAIRED = 4, 128
_PILOT_DRAWS, _REFERENCE_DRAWS, _MOST_NUMBERS = 2**15, 2**18, 2**24


def by_moments(moments: Moments, law: VectorLaw) -> list[Direction]:
    """List the directions in which these moments are furthest from the law's."""
    deviations, columns = law.principal
    whitening = columns / deviations
    shift = (moments.mean - law.mean()) @ whitening
    spread = moments.spread
    inside = spread.basis.T @ whitening
    ratios, own = np.linalg.eigh(spread.factor * inside.T @ spread.core @ inside)
    gaps = {
        "most shifted": (np.linalg.norm(shift), shift),
        "most stretched": (ratios[-1] - 1, own[:, -1]),
        "most squeezed": (1 - ratios[0], own[:, 0]),
    }
    ways = {words: whitening @ way for words, (gap, way) in gaps.items() if gap > _NEGLIGIBLE}
    return [
        Direction(way / np.linalg.norm(way), f" where it is {words}") for words, way in ways.items()
    ]


def by_draws(vector: Vector, pilot: VectorLaw) -> list[Comparison]:
    """Make checks along the directions in which a part of the last rung shows a gap.

    They are sought in a quarter of the last rung, against the `pilot`. The other draws had no say
    in that, so their intervals hold. A direction is kept if they too show a gap from the law.
    """
    if len(pilot.principal[0]) < LEAST_RANK or (parts := _parts(vector)) is None:
        return []
    few, rest = parts
    directions = by_moments(Moments.of(few.mean(), few.cov()), pilot)
    worst = _worst_coordinate(few, pilot)
    if worst.coordinate not in {each.coordinate for each in axes.standardised(pilot, mixes=False)}:
        directions.append(worst)
    others = replace(
        vector,
        about=replace(vector.about, designs=rest),
        samples=each_rung(lambda draws: draws.values, rest),
    )
    checks = (others.along(direction) for direction in directions)
    return [replace(each, statistic=Statistic.NORM) for each in checks if _shows_a_gap(each)]


def _parts(vector: Vector) -> tuple[Draws, Sequence[Draws]] | None:
    """Give a quarter of the last rung to search in, and the rest of every rung."""
    rungs = PerRung(len(vector.samples), replace(vector.about, samples=vector.samples).draws)
    if len(rungs[-1]) < _FEWEST_DRAWS or (few := split(rungs[-1])[0]) is None:
        return None
    return few, each_rung(lambda draws: split(draws)[1] or draws, rungs)


def _shows_a_gap(check: Comparison) -> bool:
    return scalar.ks(check.draws(-1), check.laws[-1]).confidence_interval(0.99).low > 0


def _worst_coordinate(draws: Draws, law: VectorLaw) -> Direction:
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
    return Direction(eye[worst], coordinate=int(worst))


def dependence(vector: Vector, pilot: VectorLaw) -> list[Comparison]:
    """The pair of coordinates that depend on each other least as the law says, if any shows it.

    Each coordinate is turned into a few waves, so that their products see dependence that is not
    linear. As with directions, a quarter of the last rung chooses, and the rest is tested.
    """
    if len(pilot.principal[0]) < 2 or (parts := _parts(vector)) is None:
        return []
    few, rest = parts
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

    def law_of(law: VectorLaw | Distribution) -> Distribution:
        assert isinstance(law, VectorLaw)
        reference = _draws(law, _REFERENCE_DRAWS)
        if isinstance(law, ObservedVector):
            return Observed(like(reference, product(reference.values)))
        coarse = law.coarse if isinstance(law, SimulatedVector) else None
        return Simulated(product(reference.values), None if coarse is None else product(coarse))

    first, second = (vector.title.coordinate(j, pilot.dim) for j in columns[pair])
    about = replace(
        vector.about,
        name=vector.title.whole(f", dependence between {first} and {second}"),
        statistic=Statistic.NORM,
        direction=orders[pair],
        designs=rest,
        gauge=Gauge(use_ks=False),
    )
    products = each_rung(lambda draws: product(draws.values), rest)
    check = about.of_laws(products, each_distinct(law_of, vector.laws))
    return [check] if _shows_a_gap(check) else []


def _draws(law: VectorLaw, count: int) -> Draws:
    if isinstance(law, ObservedVector):
        return law._draws
    count = min(count, _MOST_NUMBERS // law.dim)
    return like(None, law.draws if isinstance(law, SimulatedVector) else law.rvs(count, 0))
