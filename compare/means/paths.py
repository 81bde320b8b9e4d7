"""The mean path of runs from a start, at each size, beside the curve that it should tend to."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from compare.driver.claim import Claim
from compare.driver.runs import RescaledRuns
from compare.means.rungs import Observations
from compare.summaries import MeanPaths
from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.expectation import Expectation

_POINTS, _MOST_COORDINATES = 129, 8
_Z = 1.96


def of_runs(
    runs: RescaledRuns,
    name: str,
    quantity: Callable[[Array], Array],
    curve: Callable[[Array], Array],
) -> MeanPaths:
    """Take the means at every time at which the runs kept their states, and at their start."""
    assert runs.start is not None
    recorded = replace(runs, start=None).recorded()
    rows = []
    for rung in range(len(runs.runs)):
        points = []
        for states in (each[rung] for each in recorded):
            values = quantity(states.x)
            radius = _Z * values.std() / len(values) ** 0.5
            points.append([states.time, *(values.mean() + radius * np.array([0, -1, 1]))])
        if points[0][0] > runs.start.time and np.ndim(runs.start.x0) == 1:
            first = quantity(np.asarray(runs.start.x0, float)[None])[0]
            points.insert(0, [runs.start.time, first, first, first])
        rows.append(sorted(points))
    times = np.linspace(runs.start.time, max(runs.times(-1)), _POINTS)
    sizes = np.array(runs.ladder.sizes, float)
    shortest = min(map(len, rows))
    means = np.array([each[-shortest:] for each in rows])
    return MeanPaths(name, runs.ladder.parameter, sizes, means, times, curve(times))


def of_coordinates(runs: RescaledRuns, curve: Callable[[Array], Array]) -> list[MeanPaths]:
    """Follow the first few coordinates. The curve gives (times, dim)."""
    title = runs.title_at(0.0)

    def of_one(j: int) -> MeanPaths:
        name = title.coordinate(j, runs.dim)
        return of_runs(runs, name, lambda x: x[:, j], lambda times: curve(times)[:, j])

    return list(map(of_one, range(min(runs.dim, _MOST_COORDINATES))))


def of_a_fluid_limit(claim: Claim) -> list[MeanPaths]:
    """Give none unless the runs have a start, and the claim has paths with no noise."""
    runs = claim.runs
    if runs.start is None or not claim.has_dynamics:
        return []
    law = claim.law(runs.time(-1))
    if np.any(law.std() > 1e-9 * np.abs(law.mean())):
        return []
    times = np.linspace(runs.start.time, max(runs.times(-1)), _POINTS)
    paths = claim.paths(times)
    return [] if paths is None else of_coordinates(runs, lambda times: paths[0])


def of_a_claim(claim: Expectation, found: Observations) -> Callable[[], list[MeanPaths]]:
    """Give a way to get the picture's data, of which there are none without a start."""

    def curve(times: Array) -> Array:
        values = np.full(len(times), np.nan)
        for k, t in enumerate(times.tolist()):
            with suppress(InputError):  # A curve such as 1/t need not be defined at the start.
                values[k] = claim._limit_at(t)
        return values

    def paths() -> list[MeanPaths]:
        if not (found.runs and found.runs.start):
            return []
        with np.errstate(all="ignore"):
            return [of_runs(found.runs, claim._quantity(), found.quantity, curve)]

    return paths
