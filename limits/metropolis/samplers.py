"""Which diffusion limit a sampler has."""

from typing import TypedDict, Unpack, assert_never, overload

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
from limitcore.metropolis.step_size import StepLike, scaled_step
from limitcore.metropolis.target import ProductTarget
from limitcore.starts import StartLike
from limits.metropolis.dynamics import ClaimedDynamics, Dynamics
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import GaussianLimit, ProductLimit, SolvedLimit, stays_gaussian

_SOLVERS = ("exact", "fokker-planck", "particles")
_PRODUCT_PARTICLES, _HILBERT_PARTICLES = 2**18, 2**17


class _Solving(TypedDict, total=False):
    solver: str | None
    particles: int | None
    rng: Seed


class _Options(_Solving, total=False):
    ell: StepLike | None
    proposal_sd: float | None
    dim: int | None
    coefficients: tuple[float, float] | None


@overload
def rwm_limit(
    target: ProductTarget, *, x0: StartLike, **rest: Unpack[_Options]
) -> ProductLimit: ...
@overload
def rwm_limit(
    target: FunctionSpace, *, x0: StartLike, **rest: Unpack[_Options]
) -> HilbertLimit: ...
def rwm_limit(
    target: ProductTarget | FunctionSpace,
    *,
    x0: StartLike,
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    coefficients: tuple[float, float] | None = None,
    solver: str | None = None,
    particles: int | None = None,
    rng: Seed = 0,
) -> ProductLimit | HilbertLimit:
    """dZ = −D(ℓ, a, b) V′(Z) dt + √G(ℓ, a, b) dW, with a = E V′(Z)² and b = E V″(Z).

    For a Hilbert target, dz = −D (z + C∇Ψ(z)) dt + √G dW_C, with a = S and b = 1. `x0` and `ell`
    are as for `discrete.rwm`, and `proposal_sd` with `dim` may stand for `ell`. To test a claim of
    your own, give constants `coefficients=(D, G)` in place of `ell`.

    A quadratic formula has a Gaussian law (solver "exact"), and other products take
    "fokker-planck". "particles" is its cross-check, and the only solver for a Hilbert target.
    """
    solving = _Solving(solver=solver, particles=particles, rng=rng)
    if coefficients is None:
        return limit_of(RWM, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, **solving)
    if (ell, proposal_sd) != (None, None):
        raise InputError("Give ell or constant coefficients, not both.")
    drift, noise = inputs.vector("coefficients", coefficients, 2)
    drift, noise = map(inputs.positive, ("The drift D", "The squared diffusion G"), (drift, noise))
    return _limit(ClaimedDynamics(target, 1.0, drift=drift, squared_diffusion=noise), x0, **solving)


def rwm_coefficients(ell: float, a: float, b: float) -> Coefficients:
    """D = 2ℓ²T, G = 2ℓ² acc and acc = T + Φ(−ℓb/√(2a)), with T = e^(ℓ²(a−b)) Φ(ℓ(b − 2a)/√(2a)).

    a is E V′² and b is E V″. At a = b = 0, D has no limit and is taken to be 0.
    """
    ell, a = inputs.positive("ell", ell), inputs.nonnegative("a", a)
    return walk_coefficients(ell, a, inputs.number("b", b))


def mala_limit(
    target: ProductTarget,
    *,
    x0: StartLike = "stationary",
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    rng: Seed = 0,
) -> ProductLimit:
    """dZ = −h V′(Z) dt + √(2h) dW on the clock k/N^(1/3), with h = ℓ² × 2Φ(−√2 K ℓ³)."""
    limit = limit_of(MALA, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, rng=rng)
    assert isinstance(limit, ProductLimit)  # MALA refuses any other kind of target.
    return limit


def limit_of(
    proposal: Proposal,
    target: Target,
    *,
    x0: StartLike,
    ell: StepLike | None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    **solving: Unpack[_Solving],
) -> ProductLimit | HilbertLimit:
    """Any proposal's limit. The arguments are those of `rwm_limit`."""
    step = scaled_step(ell, proposal_sd, dim, proposal.power)
    return _limit(Dynamics(target, step, proposal), x0, **solving)


def _limit(
    dynamics: Dynamics, x0: StartLike, **solving: Unpack[_Solving]
) -> ProductLimit | HilbertLimit:
    dynamics.proposal.require_target(target := dynamics.target)
    inputs.one_of("solver", solver := solving.get("solver"), (None, *_SOLVERS))
    seed, particles = inputs.seed(solving.get("rng", 0)), solving.get("particles")
    match target:
        case ProductTarget():
            start = target.start(x0)
            model = target, dynamics, start, seed, dynamics.proposal.require_theorem(target, start)
            count = _whole_blocks(_PRODUCT_PARTICLES if particles is None else particles)
            if solver in (None, "exact") and stays_gaussian(target, start):
                return GaussianLimit(*model)
            if solver == "exact":
                raise InputError(
                    "Only a quadratic formula, from a point or a Gaussian, has an exact solver. "
                    "Leave solver out."
                )
            return SolvedLimit(*model, count, solver == "particles")
        case FunctionSpace():
            notes = dynamics.proposal.require_theorem(target, first := target.start(x0))
            count = _whole_blocks(_HILBERT_PARTICLES if particles is None else particles)
            if solver not in (None, "particles"):
                raise InputError(
                    'A Hilbert target has only the solver "particles". Leave solver out.'
                )
            return HilbertLimit(target, dynamics, first, seed, notes, count)
    assert_never(target)


def _whole_blocks(particles: int) -> int:
    return LANES * -(-inputs.count("particles", particles) // LANES)
