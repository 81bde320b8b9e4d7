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


def means_over_time(runs: RescaledRuns, quantity: Callable[[Array], Array]) -> list[Array]:
    """Take the means at every time at which the runs kept their states, and at any fixed start.

    Each rung has a row for each time, in order: the time, the mean, and the ends of its interval.
    """
    recorded = replace(runs, start=None).recorded()
    start = runs.start
    if start and (np.ndim(start.x0) != 1 or all(each.time <= start.time for each in recorded[0])):
        start = None  # It is random, or is among the states that were kept.
    rows = []
    for rung in range(len(runs.runs)):
        points = []
        for states in (each[rung] for each in recorded):
            values = quantity(states.x)
            radius = _Z * values.std() / len(values) ** 0.5
            points.append([states.time, *(values.mean() + radius * np.array([0, -1, 1]))])
        if start:
            first = quantity(np.asarray(start.x0, float)[None])[0]
            points.insert(0, [start.time, first, first, first])
        rows.append(np.array(sorted(points)))
    return rows


def of_runs(
    runs: RescaledRuns,
    name: str,
    quantity: Callable[[Array], Array],
    curve: Callable[[Array], Array],
) -> MeanPaths:
    """Put each mean at the time of its own step, beside the curve."""
    assert runs.start is not None
    start = runs.start.time
    runs = runs.at_step_times()
    means = np.array(means_over_time(runs, quantity))
    times = np.linspace(start, max(runs.times(-1)), _POINTS)
    sizes = np.array(runs.ladder.sizes, float)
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
    times = np.linspace(runs.start.time, max(runs.at_step_times().times(-1)), _POINTS)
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
