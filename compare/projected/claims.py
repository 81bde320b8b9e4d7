"""What a limit, a process or a law says of the parts u and v of an LPSA run."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from compare.distances.means import Expected, correlation_terms
from compare.driver.claim import Claim
from compare.driver.moves import Move, Residual
from compare.driver.runs import RescaledRuns, States
from compare.pairing import Request, match_dimensions
from compare.paths.equation import EquationClaim
from compare.paths.law import LawClaim
from compare.paths.process import Exact, ProcessClaim
from compare.projected.rescaling import Rescaling
from compare.verdicts.comparison import Statistic
from limitcore import inputs, text
from limitcore.engine.streams import Source, Streams
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, SimulatedVector, VectorLaw, is_law, scalar_law
from limitcore.moment_gaps import directions
from limitcore.run import SHOWN_PATHS
from limitcore.schedule import Schedule
from limits.processes.linear import exact_form
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.projected.projected_flow import ProjectedFlow
from limits.projected.regimes import LPSALimit
from limits.sde.equations.equation import SDE


class Scaled(NamedTuple):
    """One part of the iterate: how it is rescaled, and what it is then said to tend to."""

    rescaling: Rescaling
    limit: object
    direction: Array | None = None
    """For a law on the line."""

    def claim(self, request: Request, runs: RescaledRuns) -> Claim:
        limit, rungs = self.limit, len(runs.runs)
        if isinstance(limit, LPSALimit):
            return derived_claim(limit, self.rescaling, runs)
        if isinstance(limit, Exact):
            return ProcessClaim(runs, [limit] * rungs)
        if isinstance(limit, SDE):
            return EquationClaim(runs, [request.simulator(limit)] * rungs)
        law = (
            limit if isinstance(limit, VectorLaw) and self.direction is None else scalar_law(limit)
        )
        return LawClaim(runs, [law] * rungs, self.direction)


def rescaling(
    limit: LPSALimit, part: str, schedule: Schedule, x0: Array | None, power: float | None = None
) -> Rescaling:
    """The limit's own rescaling of a part, with the step sizes of the run's `schedule`."""
    feasible, beta = limit.problem.feasible, limit.schedule.beta
    if part == "v":
        return Rescaling("v", schedule, feasible, np.zeros(feasible.dim), 1 - beta, beta)
    centre = limit.optimum if x0 is None else limit.optimum_from(x0)
    return Rescaling(
        "u", schedule, feasible, centre, limit.u_power if power is None else power, 1.0
    )


def law_of(limit: LPSALimit, part: str) -> VectorLaw | None:
    return limit.u if part == "u" else limit.v


def derived_parts(limit: LPSALimit, schedule: Schedule, x0: Array | None) -> list[Scaled]:
    """List u, after v where the theory proves a limit of v that is not degenerate."""
    has_v = limit.regime == "jump" and limit.gradient.any() and limit.v
    return [
        Scaled(rescaling(limit, part, schedule, x0), limit) for part in ("vu" if has_v else "u")
    ]


def derived_claim(limit: LPSALimit, scale: Rescaling, runs: RescaledRuns) -> Claim:
    process = limit.u_process if scale.part == "u" else limit.v_process
    law = law_of(limit, scale.part)
    assert law is not None
    if isinstance(process, ProjectedFlow):
        return StalledClaim(runs, law, process, scale)
    if process is None:
        return LawClaim(runs, [law] * len(runs.runs))
    return ProcessClaim(runs, [process] * len(runs.runs))


@dataclass(frozen=True, eq=False)
class StalledClaim(Claim):
    """One part of the projected flow. It is no Markov process, so it moves from its own states."""

    stationary: VectorLaw
    flow: ProjectedFlow
    scale: Rescaling

    def law(self, t: float, rung: int = -1) -> VectorLaw:
        return self.stationary

    @cached_property
    def _increments(self) -> dict[float, SimulatedVector]:
        return {}

    def increment(self, s: float, t: float) -> SimulatedVector:
        if (lag := t - s) not in self._increments:
            before = self.flow.stationary.draws
            after = self.flow.after(before, lag, Source(0, "limit increments"))
            self._increments[lag] = SimulatedVector(self.scale.take(after - before))
        return self._increments[lag]

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        return [_StalledMove(self.stationary, self.increment(since.time, t)) for t in times]

    def paths(self, times: Array) -> Array:
        source = Source(self.runs.last.seed or 0, "shown limit")
        streams = Streams(source, 0, SHOWN_PATHS)
        states = [self.flow.stationary.rvs(SHOWN_PATHS, source.generator())]
        for lag in np.diff(times):
            states.append(self.flow.transition(states[-1], lag, streams))
        return np.stack([self.scale.take(state) for state in states], axis=1)


@dataclass(frozen=True, eq=False)
class _StalledMove(Move):
    stationary: VectorLaw
    increment: SimulatedVector

    def residual(self, statistic: Statistic) -> Residual:
        return Residual(np.eye(self.increment.dim), 0.0, self.increment)

    def correlation(self, before: Array, after: Array, d: Array) -> tuple[Array, Expected]:
        lost = self.increment.project(d).var() / (2 * self.stationary.project(d).var())
        standard_error = 2 * lost / len(self.increment.draws) ** 0.5
        expected = Expected(1 - lost, lost * (2 - lost), standard_error=standard_error)
        return correlation_terms(before @ d, after @ d), expected


def stated_part(request: Request, truth: LPSALimit, x0: Array) -> Scaled:
    """Read the user's own process or law. OU is about u at √η, and a reset process about v."""
    if request.of not in (None, "u", "v"):
        raise InputError(f'of must be "u" or "v", but is {request.of!r}.')
    claim = request.limit
    if isinstance(claim, SDE) and request.of != "v":
        claim = exact_form(claim) or claim
    if isinstance(claim, SDE):
        return _stated_equation(request, claim, truth, x0)
    if isinstance(claim, Exact):
        return _stated_process(request, claim, truth, x0)
    if not is_law(claim):
        raise InputError(
            "The limit of an LPSA run must come from lpsa_limit, or be an OU process, a reset "
            f"process, a JumpDiffusion or a law, but is {inputs.shown(claim)}."
        )
    return _stated_law(request, claim, truth, x0)


def _stated_equation(request: Request, equation: SDE, truth: LPSALimit, x0: Array) -> Scaled:
    """It is about u at √η, unless `of` says v."""
    request.refuse("direction")
    scale = rescaling(truth, request.of or "u", truth.schedule, x0, 0.5)
    match_dimensions(equation.dim or scale.dim, scale.dim)
    request.simulator(equation).require_autonomous(scale.dim)
    return Scaled(scale, equation)


def _stated_process(request: Request, process: Exact, truth: LPSALimit, x0: Array) -> Scaled:
    part = "v" if isinstance(process, PoissonReset) else "u"
    request.refuse("direction", *(() if request.of == part else ("of",)))
    scale = rescaling(truth, part, truth.schedule, x0, 0.5)
    match_dimensions(process.dim, scale.dim)
    if isinstance(process, OrnsteinUhlenbeck):
        drift, noise = (_tidied(m, scale) for m in (process.mean_reversion, process.noise_cov))
        process = OrnsteinUhlenbeck(drift, noise, mean=process.mean)
    process.stationary.mean()  # A process that has no stationary law is refused now.
    return Scaled(scale, process)


def _stated_law(request: Request, law: object, truth: LPSALimit, x0: Array) -> Scaled:
    part = request.of or derived_parts(truth, truth.schedule, x0)[0].rescaling.part
    scale = rescaling(truth, part, truth.schedule, x0)
    if isinstance(law, VectorLaw) and (law.dim > 1 or scale.dim == 1):
        request.refuse("direction")
        match_dimensions(law.dim, scale.dim)
        if isinstance(law, Gaussian):
            law = Gaussian(law.mean(), _tidied(law.cov(), scale))
        return Scaled(scale, law)
    derived = law_of(truth, part)
    leading = next(iter(directions(derived).values()), None) if derived else None
    direction = request.unit_direction(scale.dim, leading)
    if np.linalg.norm(scale.take(direction)) < 1e-8:
        raise InputError(
            f"{part} is always 0 along direction = {text.numbers(direction)}, because of the "
            "constraints. Choose another direction, or the other part with `of`."
        )
    return Scaled(scale, scalar_law(law), direction)


def _tidied(matrix: Array, scale: Rescaling) -> Array:
    """A matrix typed to a few digits leaks out of its subspace, which would add a spurious axis."""
    inside = scale.take(scale.take(matrix).T).T
    leak = np.abs(matrix - inside).max()
    return inside if leak <= inputs.TYPED_ROUNDING * np.abs(matrix).max() else matrix


def expected_rate(limit: LPSALimit, part: str) -> float:
    """A heuristic power of n at which distances fall. It counts only where no forecast does."""
    alpha, beta = limit.schedule.alpha, limit.schedule.beta
    if limit.regime == "stalled":
        rate = alpha / 4
    elif part == "v":
        return max(alpha * min(1 - beta, beta / 2), 0.01)
    elif limit.u_process is None:
        rate = alpha * min(beta - 0.5, (1 - beta) / 2)
    elif beta == 0 or not limit.problem.feasible.binds:
        rate = alpha / 2
    else:
        rate = alpha * (0.5 - beta if beta < 0.5 else 0.25 if beta == 0.5 else (1 - beta) / 4)
    forgetting = limit.curvatures[0] * limit.schedule.eta0 - limit.u_power
    return max(min(rate, 1 - alpha if alpha < 1 else forgetting), 0.01)
