"""How far the forecast's means and variances are from the limit's, at every size."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from limitcore.inputs import Array
from limitcore.laws import Covariance, VectorLaw
from limitcore.moment_gaps import MomentGap, directions, gaps_from, mean_distance
from limits.projected.regimes import LPSALimit

Moments = Callable[[str, int, Array], tuple[Array, Covariance]]
"""For a part, a save's index and a centre: the part's mean about it, and its covariance."""


class Gaps(NamedTuple):
    """The largest, for each size."""

    ks: Array
    w1: Array
    outside: Array
    """In W₁: the mean distance from the limit's support, which may be a point."""


def gaps_to(limit: LPSALimit, x0: Array, sizes: Array, moments: Moments) -> Gaps:
    """Of the quantities that `compare.check` compares in their laws."""
    parts = [("u", limit.u, limit.u_power, limit.optimum_from(x0))]
    if limit.regime == "jump" and limit.gradient.any() and limit.v:
        parts.append(("v", limit.v, 1 - limit.schedule.beta, np.zeros(limit.problem.dim)))
    rows: list[Array] = []
    for part, law, power, centre in parts:
        factors = limit.schedule.step_size(sizes) ** -power
        found = (moments(part, i, centre) for i in range(len(sizes)))
        scaled = [
            (mean * f, spread * f**2) for (mean, spread), f in zip(found, factors, strict=True)
        ]
        rows += _rows(law, scaled)
    return Gaps(*np.max(rows, axis=0).T)


def _rows(law: VectorLaw, moments: list[tuple[Array, Covariance]]) -> Iterator[Array]:
    for direction in directions(law).values():
        gap = gaps_from(law.project(direction))
        found: list[MomentGap] = [gap(float(m @ direction), c.along(direction)) for m, c in moments]
        yield np.pad(found, [(0, 0), (0, 1)])
    (deviations, axes), centre = law.principal, law.mean()
    errors, rank = np.array([mean - centre for mean, _ in moments]), len(deviations)
    if rank >= 2 and (radius := law._radius()):
        whitened = axes / deviations
        squares = np.sum((errors @ whitened) ** 2, axis=1) + [c.along(whitened) for _, c in moments]
        gaps = np.abs(np.sqrt(squares) - np.hypot(radius.mean(), radius.std())) / radius.std()
        yield gaps[:, None] * [0, 1, 0]
    distances = np.array([mean_distance(mean - centre, spread, axes) for mean, spread in moments])
    yield (
        distances[:, None]
        / (np.linalg.norm(deviations) or np.linalg.norm(centre) or 1.0)
        * [0, 0, 1]
    )
