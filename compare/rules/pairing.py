"""Pair the runs of an update rule with a limit."""

from dataclasses import replace

from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import ForEachSize, Pairing, Request, match_dimensions
from compare.paths import pairing as paths
from compare.rules.at_rest import AtRest
from compare.rules.from_a_start import FromAStart, fluid_limit
from compare.rules.projected import AlongConstraints
from compare.rules.rescaling import Rung, rungs_of
from compare.rules.tail_average import TailAverage
from compare.rules.time_scales import with_each_part
from limitcore.errors import InputError
from limitcore.run import InitialCondition
from limits.rules import wording
from limits.rules.limit import RuleLimit
from limits.trajectory import Trajectory


def pair(request: Request) -> Pairing:
    """A stated limit is that of (x − x*)/√η. But from a start, or for each size, it is x's own."""
    limit = request.limit
    if isinstance(limit, RuleLimit):
        match_dimensions(limit.pinned.dim, request.runs[0].values.shape[2])
    rungs = rungs_of(request.runs, limit.schedule if isinstance(limit, RuleLimit) else None)
    last = rungs[-1]
    from_a_start = bool(last.setup and isinstance(last.setup.start, InitialCondition))
    if isinstance(limit, ForEachSize) and last.schedule.falls:
        raise InputError("A limit for each size needs a ladder of step_sizes. State one limit.")
    if isinstance(limit, Trajectory) and not from_a_start:
        raise InputError("A curve in t needs runs from a start. Give step_sizes and times.")
    if isinstance(limit, ForEachSize) or (from_a_start and not isinstance(limit, RuleLimit)):
        return _of_x_itself(replace(request, parameter=request.parameter or "η"), last)
    if from_a_start and isinstance(limit, RuleLimit):
        pairing = _from_a_start(request, rungs, limit)
    else:
        pairing = _at_rest(request, rungs)
    return replace(pairing, runs=list(dict.fromkeys(rung.run for rung in rungs)))


def _from_a_start(request: Request, rungs: list[Rung], limit: RuleLimit) -> Pairing:
    if limit.pinned.program.has_prox:
        along = AlongConstraints(request, rungs, limit)
        return paths.paired(request, along.claim, along.part, along.description)
    free = FromAStart(request, rungs, limit)
    return paths.paired(request, free.claim, free.part, free.description, free.mean_paths)


def _at_rest(request: Request, rungs: list[Rung]) -> Pairing:
    last = rungs[-1]
    if last.average and isinstance(request.limit, RuleLimit) and request.limit.claimed:
        raise InputError(
            "u is the limit of the iterate, but these runs hold averages. Leave it out."
        )
    is_tail = last.average and not last.schedule.falls
    adapter = TailAverage(request, rungs) if is_tail else AtRest(request, rungs)
    pairing = paths.paired(request, adapter.claim, adapter.part, adapter.description)
    if isinstance(adapter, AtRest) and not last.has_one_clock:
        pairing = with_each_part(pairing, adapter)
    return pairing.remarking(lambda: wording.remarks(adapter.limit))


def _of_x_itself(request: Request, last: Rung) -> Pairing:
    """The derived limit of x is its ODE. A claim for each size is a finer one than that."""
    claim = paths.stated_claim(request, RescaledRuns.of(request))
    if isinstance(request.limit, ForEachSize):
        return paths.paired(request, claim, lambda: Part(claim))
    return paths.paired(request, claim, lambda: Part(claim, fluid_limit(claim, last)))
