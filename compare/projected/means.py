"""What LPSA's limit says of the means of its runs."""

import warnings

import numpy as np

from compare.means.derived import Expansion
from compare.means.pairing import MeanTheory
from compare.pairing import Request
from compare.projected import claims
from discrete.projected.journey import LPSASetup
from limitcore.errors import InputError, LimitWarning
from limitcore.formulas.quantities import quantity_of
from limitcore.run import Run, recorded
from limits.expectation import Expectation
from limits.projected.regimes import LPSALimit, lpsa_limit

_NO_LEAPS = "Sizes that approximate leaps reached are left out: those are not tested for a bias."


def theory(request: Request) -> MeanTheory:
    setup, claim = request.runs[0].setup, request.limit
    assert isinstance(setup, LPSASetup)
    assert isinstance(claim, Expectation)
    if len({run.setup.schedule for run in request.runs if isinstance(run.setup, LPSASetup)}) > 1:
        raise InputError("The runs of one ladder must share a schedule. Check them apart.")
    runs, remarks = request.runs, []
    has_leaps = any(run.leapt is not None and run.leapt.any() for run in runs)
    if has_leaps and not setup.problem.exactly_linear:
        runs = [each for each in map(_stepped, runs) if each.times.size]
        remarks.append(_NO_LEAPS)
    if not runs:
        raise InputError('Approximate leaps cannot show a bias. Run with method="steps".')
    try:
        with warnings.catch_warnings(action="ignore", category=LimitWarning):
            limit = lpsa_limit(setup.problem, setup.schedule)
    except InputError:
        return MeanTheory(runs, remarks=remarks)
    return MeanTheory(
        runs,
        expected_rate=claims.expected_rate(limit, "u"),
        expansion=lambda: _expansion(limit, setup, claim),
        remarks=remarks,
    )


def _stepped(run: Run) -> Run:
    kept = slice(None) if run.leapt is None else ~run.leapt
    known = {"setup": run.setup, "seed": run.seed, "names": run.names}
    return recorded(values=run.values[:, kept], times=run.times[kept], **known)


def _expansion(limit: LPSALimit, setup: LPSASetup, claim: Expectation) -> Expansion | None:
    """It is that of the feasible part u, and so holds only for a quantity that ignores the rest."""
    feasible = limit.problem.feasible
    centre = feasible.spread(limit.optimum_from(setup.x0))
    quantity = quantity_of(claim.of, feasible.dim)
    moves = np.random.default_rng(0).normal(size=(8, feasible.dim))
    with np.errstate(all="ignore"):
        whole, part = (
            quantity(centre + x) for x in (moves, feasible.spread(feasible.along(moves)))
        )
    if not (limit.u_power and np.abs(whole - part).max() <= 1e-9 * np.ptp(whole)):
        return None
    mean = feasible.spread(limit.u.mean())
    cov = feasible.spread(feasible.spread(limit.u.cov()).T)
    return Expansion(
        centres=centre[None],
        scale=lambda n: float(limit.schedule.step_size(n)) ** limit.u_power,
        squares=(cov + np.outer(mean, mean))[None],
        shift=(lambda: (mean, 0 * mean)) if mean.any() else None,
        shift_power=1.0,
    )
