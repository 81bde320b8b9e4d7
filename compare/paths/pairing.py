"""Pair rescaled paths with a claim, and compare them at each save."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from compare.distances.samples import as_law
from compare.pairing import Findings, ForEachSize, Pairing, Request
from compare.paths import functionals
from compare.paths.claims import Claim, LawClaim
from compare.paths.equation import EquationClaim
from compare.paths.markov import MarkovClaim
from compare.paths.process import Exact, ProcessClaim
from compare.paths.runs import MOST_TIMES, RescaledRuns
from compare.summaries import Paths
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Excuse
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.laws import from_scipy, is_law
from limitcore.run import Run
from limits.sde.equation import SDE


def pair(request: Request) -> Pairing:
    """For runs of no family, and a limit that the user states."""
    claim = stated_claim(request, RescaledRuns.of(request))
    return paired(
        request, claim, lambda: findings(claim, lambda i: claim.marginals(i) + claim.dynamics(i))
    )


def stated_claim(request: Request, runs: RescaledRuns) -> Claim:
    request.refuse("of")
    limit = request.limit
    if isinstance(limit, ForEachSize):
        if any(run.size is None for run in runs.runs):
            raise InputError("A limit for each size needs the sizes: Run(values, times, size=…).")
        limits = [from_scipy(limit.function(run.size)) for run in runs.runs]
    else:
        limits = [limit] * len(runs.runs)
    if len(exact := [each for each in limits if isinstance(each, Exact)]) == len(limits):
        return ProcessClaim.of(request, runs, exact)
    if len(both := [each for each in limits if isinstance(each, SDE | Exact)]) == len(limits):
        return EquationClaim.of(request, runs, [each.as_sde() for each in both])
    if all(map(is_law, limits)):
        return LawClaim.of(request, runs, [as_law("limit", each) for each in limits])
    raise InputError(
        "limit must come from a function such as lpsa_limit or rwm_limit, or be an OU process, a "
        f"reset process, a JumpDiffusion or a law, but is {inputs.shown(limits[-1])}. A function "
        "of the size may return any of the last four, and the same kind at every size."
    )


def paired(request: Request, claim: Claim, compare: Callable[[], Findings]) -> Pairing:
    words = f"{'' if claim.derived else 'Your claim: the '}{request.claim_in_words}."

    def whole() -> Findings:
        found, (more, notes) = compare(), functionals.compared(request, claim)
        more = _unless_stationary(claim, more) if more else more
        return replace(found, comparisons=[*found.comparisons, *more], notes=[*found.notes, *notes])

    return Pairing(claim.runs.runs, claim.runs.ladder, words, whole, partial(_paths, claim))


def findings(claim: Claim, at_save: Callable[[int], list[Comparison]]) -> Findings:
    runs, notes = claim.runs, []
    found = [each for i in runs.checked for each in at_save(i)]
    if (accepted := runs.last.acceptance) is not None and runs.time(-1) and not np.nansum(accepted):
        notes.append("No proposal was accepted at the largest size. Use smaller proposals.")
    if len(runs.usable) > MOST_TIMES:
        notes.append(
            f"{MOST_TIMES} evenly spaced saves of the {len(runs.last.times)} were checked."
        )
    if runs.start is None and runs.setup.start is None and isinstance(claim, MarkovClaim):
        notes.append("The runs do not show their start, so the limit is stationary. Or give x0.")
    return Findings(_unless_stationary(claim, found), notes + claim.notes, moments=claim.moments)


def _unless_stationary(claim: Claim, found: list[Comparison]) -> list[Comparison]:
    """A burn-in or a random start is taken for stationarity, which the run may contradict."""
    runs, burn_in = claim.runs, claim.runs.setup.burn_in
    random = runs.start is None and not claim.derived
    if burn_in is None:  # Saved elsewhere. A law at all times is then the user's own claim.
        random &= runs.setup.start is None and isinstance(claim, MarkovClaim)
    if not ((burn_in or random) and _still_drifts(runs.last)):
        return found
    remedy = (
        "The start is random, so it was taken to be stationary. Burn in first, or pass the limit's "
        "start as x0: a point, or for a JumpDiffusion a law."
    )
    reason = "the law at the last size is still changing"
    excuse = Excuse(np.inf, reason, remedy="Raise burn_in." if burn_in else remedy)
    return [
        replace(c, excuse=excuse._replace(until=c.excuse.until))
        if burn_in or c.kind != "dynamics"
        else c
        for c in found
    ]


def _still_drifts(run: Run) -> bool:
    """Whether a coordinate's level or spread moves before the first save, or else after it."""
    from scipy.stats import rankdata

    ends = (
        run.values[:, [0, -1]]
        if run.earlier is None
        else np.hstack([run.earlier[:, :1], run.values[:, :1]])
    )
    pooled = np.concatenate([ends[:, 0], ends[:, 1]])
    ranks = (rankdata(pooled, axis=0) - (len(pooled) + 1) / 2).reshape(2, run.replicas, -1)
    moves = np.diff(np.concatenate([ranks, np.abs(ranks)], axis=2), axis=0)[0]
    errors = moves.std(axis=0) / len(moves) ** 0.5
    return bool((np.abs(moves.mean(axis=0)) > thresholds.DRIFT_Z * errors).any())


def _paths(claim: Claim) -> Paths:
    runs, (words, direction) = claim.runs, claim.shown_direction
    times, values = runs.setup.trace(runs.last)
    mine, limit = values[..., : runs.dim] @ direction, claim.paths(times)
    limit = None if limit is None else limit @ direction
    named = Comparison(runs.label, label=runs.label, coordinates=() if runs.meaning else runs.names)
    title = named.named_for(direction, runs.meaning + words).name
    return Paths(title, runs.setup.clock, times, mine, limit, "value")
