"""Pair paths that are already rescaled with a limit that the user states."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from compare.distances.samples import as_law
from compare.driver.claim import Claim
from compare.driver.parts import Part, findings
from compare.driver.runs import RescaledRuns
from compare.means.paths import of_a_fluid_limit
from compare.pairing import Findings, ForEachSize, Pairing, Request, your_claim
from compare.paths import unseen_terms
from compare.paths.equation import EquationClaim
from compare.paths.functionals import FunctionalChecks
from compare.paths.law import LawClaim
from compare.paths.process import Exact, ProcessClaim
from compare.paths.trajectory import TrajectoryClaim
from compare.summaries import MeanPaths, Paths
from limitcore import inputs
from limitcore.description import Description
from limitcore.errors import InputError
from limitcore.laws import from_scipy, is_law
from limits.sde.equations.equation import SDE
from limits.trajectory import Trajectory


def pair(request: Request) -> Pairing:
    """For runs of no family, of which nothing is derived or predicted."""
    claim = stated_claim(request, RescaledRuns.of(request))
    return paired(request, claim, lambda: Part(claim))


def stated_claim(request: Request, runs: RescaledRuns) -> Claim:
    request.refuse("of")
    limit = request.limit
    if isinstance(limit, Trajectory):
        return TrajectoryClaim.of(request, runs, limit)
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


def paired(
    request: Request,
    claim: Claim,
    part: Callable[[], Part | Sequence[Part]],
    description: Description | None = None,
    mean_paths: Callable[[], list[MeanPaths]] | None = None,
) -> Pairing:
    """Pair the runs of a study that has one vector. By default the claim is the user's own.

    Several parts must share the saves among them.
    """

    def compare() -> Findings:
        given, functionals = part(), FunctionalChecks(request, claim)

        def with_functionals(own: Part) -> Part:
            return replace(own, statistics=lambda i: own.statistics(i) + functionals(i))

        parts = list(map(with_functionals, [given] if isinstance(given, Part) else given))
        found = findings(parts, request.tolerance.w1).noting(*functionals.notes)
        if isinstance(request.limit, ForEachSize):
            found = replace(found, remarks=(*found.remarks, *unseen_terms.remarks(claim)))
        return replace(found, mean_paths=mean_paths or partial(of_a_fluid_limit, claim))

    return Pairing(
        runs=claim.runs.runs,
        ladder=claim.runs.ladder,
        replicas=[run.replicas for run in claim.runs.runs],
        description=description or your_claim(request.claim_in_words),
        compare=compare,
        paths=partial(_paths, claim),
    )


def _paths(claim: Claim) -> Paths:
    runs, direction = claim.runs, claim.shown_direction
    times, values = runs.setup.trace(runs.last)
    limit = claim.paths(times)
    title = runs.title_at(0.0)._replace(after="")
    quantity = title.along(direction)
    if runs.meaning:
        quantity += runs.meaning if runs.dim == 1 else f", where {runs.label}{runs.meaning}"
    return Paths(
        quantity=quantity,
        clock=runs.setup.clock,
        times=times,
        run=values[..., : runs.dim] @ direction.vector,
        limit=None if limit is None else limit @ direction.vector,
        scale="value",
    )
