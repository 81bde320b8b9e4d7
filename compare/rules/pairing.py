"""Pair the runs of an update rule with a limit."""

from dataclasses import replace

from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import ForEachSize, Pairing, Request, match_dimensions
from compare.paths import pairing as paths
from compare.rules.at_rest import AtRest
from compare.rules.from_a_start import FromAStart, fluid_limit
from compare.rules.rescaling import Rung, rungs_of
from compare.rules.tail_average import TailAverage
from limitcore.errors import InputError
from limitcore.run import InitialCondition
from limits.rules.limit import RuleLimit
from limits.trajectory import Trajectory


def pair(request: Request) -> Pairing:
    """A stated limit is that of (x − x*)/√η. But from a start, or for each size, it is x's own."""
    limit = request.limit
    rungs = rungs_of(request.runs, limit.schedule if isinstance(limit, RuleLimit) else None)
    last = rungs[-1]
    from_a_start = bool(last.setup and isinstance(last.setup.start, InitialCondition))
    if isinstance(limit, ForEachSize) and last.schedule.alpha:
        raise InputError("A limit for each size needs a ladder of step_sizes. State one limit.")
    if isinstance(limit, Trajectory) and not from_a_start:
        raise InputError("A curve in t needs runs from a start. Give step_sizes and times.")
    if isinstance(limit, RuleLimit):
        match_dimensions(limit.pinned.dim, last.run.values.shape[2])
    elif from_a_start or isinstance(limit, ForEachSize):
        return _of_x_itself(replace(request, parameter=request.parameter or "η"), last)
    adapter: AtRest | FromAStart | TailAverage = AtRest(request, rungs)
    mean_paths = None
    if from_a_start and isinstance(limit, RuleLimit):
        adapter = FromAStart(request, rungs, limit)
        mean_paths = adapter.mean_paths
    elif last.average and not last.schedule.alpha:
        adapter = TailAverage(request, rungs)
    pairing = paths.paired(request, adapter.claim, adapter.part, adapter.description, mean_paths)
    return replace(pairing, runs=list(dict.fromkeys(rung.run for rung in rungs)))


def _of_x_itself(request: Request, last: Rung) -> Pairing:
    """The derived limit of x is its ODE. A claim for each size is a finer one than that."""
    claim = paths.stated_claim(request, RescaledRuns.of(request))
    if isinstance(request.limit, ForEachSize):
        return paths.paired(request, claim, lambda: Part(claim))
    return paths.paired(request, claim, lambda: Part(claim, fluid_limit(claim, last)))
