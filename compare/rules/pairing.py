"""Pair the runs of an update rule with a limit."""

from dataclasses import replace

from compare.pairing import ForEachSize, Pairing, Request, match_dimensions
from compare.paths import pairing as paths
from compare.rules.at_rest import AtRest
from compare.rules.from_a_start import FromAStart
from compare.rules.rescaling import rungs_of
from limitcore.errors import InputError
from limitcore.run import InitialCondition
from limits.rules.limit import RuleLimit


def pair(request: Request) -> Pairing:
    """A stated limit is that of (x − x*)/√η. But from a start, or for each size, it is x's own."""
    limit = request.limit
    rungs = rungs_of(request.runs, limit.schedule if isinstance(limit, RuleLimit) else None)
    last = rungs[-1]
    from_a_start = bool(last.setup and isinstance(last.setup.start, InitialCondition))
    if isinstance(limit, ForEachSize) and last.schedule.alpha:
        raise InputError("A limit for each size needs a ladder of step_sizes. State one limit.")
    if isinstance(limit, RuleLimit):
        match_dimensions(limit.pinned.dim, last.run.values.shape[2])
    elif from_a_start or isinstance(limit, ForEachSize):
        return paths.pair(replace(request, parameter=request.parameter or "η"))
    if from_a_start and isinstance(limit, RuleLimit):
        found: AtRest | FromAStart = FromAStart(request, rungs, limit)
    else:
        found = AtRest(request, rungs)
    pairing = paths.paired(request, found.claim, found.compare)
    runs = list(dict.fromkeys(rung.run for rung in rungs))
    return replace(pairing, runs=runs, description=found.description)
