"""The draws of a claim's quantity on each rung, from runs of any family or from plain samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws, like
from compare.driver.runs import RescaledRuns
from compare.pairing import Request
from compare.verdicts.ladder import Ladder
from limitcore import inputs
from limitcore.averaging import TimeAverages
from limitcore.errors import InputError
from limitcore.formulas.quantities import quantity_of
from limitcore.inputs import Array
from limitcore.run import Run, Setup
from limits.expectation import Expectation

_NUDGE = 2.0**-42
"""The share of itself by which rounding may move a state. Steps of size η stall 1/η units in the
last place from a fixed point, so this allows for η = 0.001."""
_SUMMING = 100
"""The factor by which summing over a window of time may add to the rounding."""


@dataclass(frozen=True, eq=False)
class Observed:
    """One rung at one time."""

    size: float
    time: float
    draws: Draws
    """Of the quantity."""
    rounding: float
    """How far the rounding of the states, and of the sum, could move the draws' mean."""
    run: Run | None = None
    averages: TimeAverages | None = None
    """If the draws are averages over time."""


class Series(NamedTuple):
    """All the rungs at one time, in order of approach to the limit."""

    rungs: Sequence[Observed]
    asked: float | None = None
    """The time that they stand for. None where it means nothing, as in stationarity."""


@dataclass(frozen=True, eq=False)
class Observations:
    ladder: Ladder
    series: Sequence[Series]
    quantity: Callable[[Array], Array]
    runs: RescaledRuns | None = field(default=None, kw_only=True)
    """If each rung has a run of its own."""


def of_samples(claim: Expectation, ladder: Ladder, samples: Sequence[Draws]) -> Observations:
    if len(dims := {each.dim for each in samples}) > 1:
        raise InputError("The samples have different numbers of coordinates. Give each the same.")
    quantity = quantity_of(claim.of, dims.pop())
    rungs = [
        _observed(quantity, size, 0.0, each)
        for size, each in zip(ladder.sizes, samples, strict=True)
    ]
    return Observations(ladder, [Series(rungs)], quantity)


def of_runs(claim: Expectation, request: Request) -> Observations:
    """A run with a size is one rung. Without one, its saves are counts of steps, and the rungs."""
    first = request.runs[0]
    dim = min(run.values.shape[2] for run in request.runs)
    quantity = quantity_of(claim.of, dim, first.names)
    counts_steps = (first.setup or Setup()).over == "steps" or not claim._has_time
    if counts_steps and all(run.size is None for run in request.runs) and first.times[-1] > 0:
        return _over_saves(request, quantity, dim)
    runs = RescaledRuns.of(request, dim=dim).at_step_times().started()
    is_timed = runs.has_origin and bool(runs.last.times[-1]) and not runs.last.time_averages

    def at(save: int, rung: int) -> Observed:
        run, size = runs.runs[rung], runs.ladder.sizes[rung]
        time, x, _ = runs.saved(save, rung)
        seen = _observed(quantity, size, time, like(None, x), run)
        if (averages := run.time_averages) is None or averages.of != claim.of:
            return seen
        values = like(None, averages.controlled().mean(axis=1))
        return Observed(size, time, values, _SUMMING * seen.rounding, run, averages)

    series = [
        Series([at(i, rung) for rung in range(len(runs.runs))], runs.asked(i) if is_timed else None)
        for i in runs.checked
    ]
    return Observations(runs.ladder, series, quantity, runs=runs)


def _over_saves(request: Request, quantity: Callable[[Array], Array], dim: int) -> Observations:
    """Of two runs that have a save in common, that with more replicas counts."""
    rungs: dict[float, Observed] = {}
    for run in sorted(request.runs, key=lambda run: run.replicas):
        for i in np.flatnonzero(run.times > 0):
            size = run.times[i].item()
            rungs[size] = _observed(quantity, size, 0.0, like(None, run.values[:, i, :dim]), run)
    ladder = Ladder.of(list(rungs), request.over or "steps", request.parameter, request.toward)
    if setup := request.runs[0].setup:
        ladder = replace(ladder, offset=setup.offset)
    return Observations(ladder, [Series([rungs[size] for size in ladder.sizes])], quantity)


def _observed(
    quantity: Callable[[Array], Array], size: float, time: float, x: Draws, run: Run | None = None
) -> Observed:
    states = x.values.reshape(len(x), -1)
    with np.errstate(all="ignore"):
        values = inputs.array(f"At the size {size:g}, the quantity", quantity(states))
        # Neighbouring coordinates move both together and apart, in case only a difference counts.
        few = states[:4096]
        signs = (1.0, -1.0, (-1.0) ** np.arange(few.shape[1]))
        changes = [np.abs(quantity(few * (1 + _NUDGE * sign)) - values[:4096]) for sign in signs]
    # A median, since a nudge may carry a few draws over the edge of an indicator.
    rounding = np.median(np.nan_to_num(changes), axis=1).max() + _NUDGE * np.abs(values).mean()
    return Observed(size, time, like(x, values), float(rounding), run)
