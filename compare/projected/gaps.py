"""The dynamics of v: the last whole gap between two projections, on the limit's clock."""

from collections.abc import Sequence

import numpy as np

from compare.driver.claim import Claim
from compare.driver.forecasts import Moments, VectorForecast
from compare.driver.names import Direction, Title
from compare.driver.rival import Rival
from compare.driver.vector import Vector
from compare.pairing import Request
from compare.paths.equation import EquationClaim
from compare.paths.process import ProcessClaim
from compare.projected.rescaling import Rescaling
from compare.projected.rungs import LPSARung
from compare.verdicts.comparison import Comparison, Statistic
from compare.verdicts.theory import Outlook
from limitcore.laws import ScalarLaw
from limits.processes.poisson_reset import PoissonReset
from limits.projected.gaps import gap_moments
from limits.sde.equations.structure import constant_rate

_NAME = "gap between projections"


def gaps_between_projections(
    claim: Claim, scale: Rescaling, rungs: Sequence[LPSARung], request: Request
) -> list[Comparison]:
    """Make the check, if the claim jumps at a constant rate and the run kept its projections."""
    steps = [r.run.projections[:, r.index] for r in rungs if r.run.projections is not None]
    if not steps or scale.part != "v" or (rate := _jump_rate(claim)) is None:
        return []
    forecast = rival = None
    if scale.clock_power == scale.schedule.beta > 0:
        exact = gap_moments(scale.schedule, np.array([rung.n for rung in rungs]))
        moments = [Moments.of(row[:1], row[1:, None]) for row in exact]
        forecast = VectorForecast(Outlook(exact=True, binding=True), moments)
        rival = Rival(_exponential(scale.schedule.gamma), request.tolerance.w1)
    gaps = Vector(
        about=claim.runs.about(_NAME, 0, "dynamics", Statistic.OWN),
        title=Title(_NAME),
        samples=[scale.clock(pair[:, 1:], pair[:, :1]) for pair in steps],
        laws=[_exponential(rate)] * len(steps),
        forecast=forecast,
        rival=rival,
    )
    return [gaps.along(Direction(np.ones(1)))]


def _jump_rate(claim: Claim) -> float | None:
    if isinstance(claim, EquationClaim):
        return constant_rate(claim.equation(-1).terms(claim.runs.dim))
    process = claim.processes[-1] if isinstance(claim, ProcessClaim) else None
    return process.rate if isinstance(process, PoissonReset) else None


def _exponential(rate: float) -> ScalarLaw:
    return PoissonReset([1.0], rate).stationary.scalar()
