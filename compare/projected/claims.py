"""What a limit, a process or a law claims about the parts u and v of an LPSA run."""

from dataclasses import dataclass

import numpy as np

from compare.pairing import Request, match_dimensions
from compare.projected.rescaling import Rescaling
from compare.verdicts.forecast_fit import Moment, moment_of
from limitcore import inputs, text
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, SimulatedVector, VectorLaw, is_law, scalar_law
from limitcore.moment_gaps import directions
from limitcore.schedule import Schedule
from limits.processes.linear import exact_form
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.process import Process
from limits.processes.simulated import SimulatedProcess
from limits.projected.regimes import LPSALimit
from limits.sde.equation import SDE
from limits.sde.structure import constant_rate


@dataclass(frozen=True, eq=False)
class Claim:
    rescaling: Rescaling
    law: Distribution | VectorLaw
    process: Process | None = None
    direction: Array | None = None
    """For a scalar law."""
    jump_rate: float | None = None
    """Of the projections, if the process has no `rate` that says so."""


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


def derived_claims(limit: LPSALimit, schedule: Schedule, x0: Array | None) -> list[Claim]:
    """u always, and v where the theory proves a limit that is not degenerate."""
    claims = [Claim(rescaling(limit, "u", schedule, x0), limit.u, limit.u_process)]
    if limit.regime == "jump" and limit.gradient.any() and limit.v:
        claims.insert(0, Claim(rescaling(limit, "v", schedule, x0), limit.v, limit.v_process))
    return claims


def stated_claim(request: Request, truth: LPSALimit, x0: Array) -> Claim:
    """The user's own process or law. OU is about u at √η, and a reset process about v."""
    if request.of not in (None, "u", "v"):
        raise InputError(f'of must be "u" or "v", but is {request.of!r}.')
    claim = request.limit
    if isinstance(equation := claim, SDE):
        claim = None if request.of == "v" else exact_form(equation)
        if claim is None:
            return _equation_claim(request, equation, truth, x0)
    if isinstance(claim, OrnsteinUhlenbeck | PoissonReset):
        part = "u" if isinstance(claim, OrnsteinUhlenbeck) else "v"
        request.refuse("direction", *(() if request.of == part else ("of",)))
        scale = rescaling(truth, part, truth.schedule, x0, 0.5)
        match_dimensions(claim.dim, scale.dim)
        if isinstance(claim, OrnsteinUhlenbeck):
            drift, noise = (_tidied(m, scale) for m in (claim.mean_reversion, claim.noise_cov))
            claim = OrnsteinUhlenbeck(drift, noise, mean=claim.mean)
        return Claim(scale, claim.stationary, claim)
    if not is_law(claim):
        raise InputError(
            "The limit of an LPSA run must come from lpsa_limit, or be an OU process, a reset "
            f"process, a JumpDiffusion or a law, but is {inputs.shown(claim)}."
        )
    part = request.of or derived_claims(truth, truth.schedule, x0)[0].rescaling.part
    scale = rescaling(truth, part, truth.schedule, x0)
    if isinstance(claim, VectorLaw) and (claim.dim > 1 or scale.dim == 1):
        request.refuse("direction")
        match_dimensions(claim.dim, scale.dim)
        if isinstance(claim, Gaussian):
            claim = Gaussian(claim.mean(), _tidied(claim.cov(), scale))
        return Claim(scale, claim)
    derived = truth.u if part == "u" else truth.v
    leading = next(iter(directions(derived).values()), None) if derived else None
    direction = request.unit_direction(scale.dim, leading)
    if np.linalg.norm(scale.take(direction)) < 1e-8:
        raise InputError(
            f"{part} is always 0 along direction = {text.numbers(direction)}, because of the "
            "constraints. Choose another direction, or the other part with `of`."
        )
    return Claim(scale, scalar_law(claim), direction=direction)


def _equation_claim(request: Request, equation: SDE, truth: LPSALimit, x0: Array) -> Claim:
    """About u at √η unless `of` says v, in the stationarity that the origin leads to."""
    request.refuse("direction")
    scale = rescaling(truth, request.of or "u", truth.schedule, x0, 0.5)
    match_dimensions(equation.dim or scale.dim, scale.dim)
    terms = equation.terms(scale.dim)
    process = SimulatedProcess(request.simulator(equation), terms.inside(np.zeros(scale.dim)))
    rate = constant_rate(terms) if scale.part == "v" else None
    return Claim(scale, process.stationary, process, jump_rate=rate)


def _tidied(matrix: Array, scale: Rescaling) -> Array:
    """A matrix typed to a few digits leaks out of its subspace, which would add a spurious axis."""
    inside = scale.take(scale.take(matrix).T).T
    leak = np.abs(matrix - inside).max()
    return inside if leak <= inputs.TYPED_ROUNDING * np.abs(matrix).max() else matrix


def increment_law(process: Process, scale: Rescaling, lag: float) -> VectorLaw:
    """Of a part, over a lag, in stationarity."""
    if isinstance(process, OrnsteinUhlenbeck | SimulatedProcess):
        return process.increment(lag)
    stationary = process.stationary
    assert isinstance(stationary, SimulatedVector)
    later = process.after(stationary.draws, lag, Source(0, "limit increments"))
    return SimulatedVector(scale.take(later - stationary.draws))


def destination(truth: LPSALimit, scale: Rescaling, x0: Array | None) -> Moment | None:
    """Where the run's own forecast goes under a claim's rescaling. None is infinity."""
    own = rescaling(truth, scale.part, truth.schedule, x0)
    law = truth.u if scale.part == "u" else truth.v
    offset = scale.take(own.centre - scale.centre)
    if law is None or scale.power > own.power + 1e-12:
        return None
    mean, spread = moment_of(law)
    kept = float(scale.power > own.power - 1e-12)
    # A centre rounded to six digits shows only at sizes that no one can run.
    if np.linalg.norm(offset) > 1e-5 * np.linalg.norm(own.centre):
        return None if scale.power > 0 else Moment(offset + kept * mean, spread * kept)
    return Moment(kept * mean, spread * kept)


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
