"""Which diffusion limit a sampler has."""

from typing import Any

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.proposals import (
    MALA,
    RWM,
    Coefficients,
    Proposal,
    Target,
    walk_coefficients,
)
from limitcore.metropolis.step_size import scaled_step
from limitcore.metropolis.target import ProductTarget
from limits.metropolis.dynamics import ClaimedDynamics, Dynamics
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import GaussianLimit, SolvedLimit, stays_gaussian

_SOLVERS = ("exact", "fokker-planck", "particles")
_PARTICLES = 2**18


def rwm_limit(
    target: ProductTarget | FunctionSpace,
    *,
    x0: Any,
    ell: Any = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    coefficients: tuple[float, float] | None = None,
    solver: str | None = None,
    particles: int | None = None,
    rng: Seed = 0,
) -> Any:
    """dZ = −D(ℓ, a, b) V′(Z) dt + √G(ℓ, a, b) dW, with a = E V′(Z)² and b = E V″(Z).

    For a Hilbert target, dz = −D (z + C∇Ψ(z)) dt + √G dW_C, with a = S and b = 1. `x0` and `ell`
    are as for `discrete.rwm`, and `proposal_sd` with `dim` may stand for `ell`. To test a claim of
    your own, give constants `coefficients=(D, G)` in place of `ell`.

    A quadratic formula has a Gaussian law (solver "exact"), and other products take
    "fokker-planck". "particles" is its cross-check, and the only solver for a Hilbert target.
    """
    options: dict[str, Any] = {"x0": x0, "solver": solver, "particles": particles, "rng": rng}
    if coefficients is None:
        return limit_of(RWM, target, ell=ell, proposal_sd=proposal_sd, dim=dim, **options)
    if (ell, proposal_sd) != (None, None):
        raise InputError("Give ell or constant coefficients, not both.")
    drift, noise = inputs.vector("coefficients", coefficients, 2)
    drift, noise = map(inputs.positive, ("The drift D", "The squared diffusion G"), (drift, noise))
    return _limit(ClaimedDynamics(target, 1.0, drift=drift, squared_diffusion=noise), **options)


def rwm_coefficients(ell: float, a: float, b: float) -> Coefficients:
    """D = 2ℓ²T, G = 2ℓ² acc and acc = T + Φ(−ℓb/√(2a)), with T = e^(ℓ²(a−b)) Φ(ℓ(b − 2a)/√(2a)).

    a is E V′² and b is E V″. At a = b = 0, D has no limit and is taken to be 0.
    """
    ell, a = inputs.positive("ell", ell), inputs.nonnegative("a", a)
    return walk_coefficients(ell, a, inputs.number("b", b))


def mala_limit(
    target: ProductTarget,
    *,
    x0: Any = "stationary",
    ell: Any = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    rng: Seed = 0,
) -> Any:
    """dZ = −h V′(Z) dt + √(2h) dW on the clock k/N^(1/3), with h = ℓ² × 2Φ(−√2 K ℓ³)."""
    return limit_of(MALA, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, rng=rng)


def limit_of(
    proposal: Proposal,
    target: Target,
    *,
    ell: Any,
    proposal_sd: float | None = None,
    dim: int | None = None,
    **options: Any,
) -> Any:
    """Any proposal's limit. The arguments are those of `rwm_limit`."""
    step = scaled_step(ell, proposal_sd, dim, proposal.power)
    return _limit(Dynamics(target, step, proposal), **options)


def _limit(
    dynamics: Dynamics,
    *,
    x0: Any,
    solver: str | None = None,
    particles: int | None = None,
    rng: Seed = 0,
) -> Any:
    target: Any = dynamics.target
    dynamics.proposal.require_target(target)
    start = target.start(x0)
    inputs.one_of("solver", solver, (None, *_SOLVERS))
    notes = dynamics.proposal.require_theorem(target, start)
    model = (target, dynamics, start, inputs.seed(rng), notes)
    hilbert = isinstance(target, FunctionSpace)
    particles = _PARTICLES // (1 + hilbert) if particles is None else particles
    count = LANES * -(-inputs.count("particles", particles) // LANES)
    if hilbert:
        if solver not in (None, "particles"):
            raise InputError('A Hilbert target has only the solver "particles". Leave solver out.')
        return HilbertLimit(*model, count)
    if solver in (None, "exact") and stays_gaussian(target, start):
        return GaussianLimit(*model)
    if solver == "exact":
        raise InputError(
            "Only a quadratic formula, from a point or a Gaussian, has an exact solver. Leave "
            "solver out."
        )
    return SolvedLimit(*model, count, solver == "particles")
