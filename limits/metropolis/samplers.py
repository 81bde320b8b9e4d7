"""Which diffusion limit a sampler has."""

from dataclasses import replace
from typing import Any

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.errors import InputError
from limitcore.formulas import smoothness
from limitcore.inputs import Seed
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.step_size import MALA_POWER, scaled_step
from limitcore.metropolis.target import KINDS, NO_THEOREM, ProductTarget
from limits.metropolis.dynamics import ClaimedPace, LangevinPace, Pace, mala_roughness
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
    inputs.instance("target", target, ProductTarget | FunctionSpace, KINDS)
    if coefficients is None:
        pace = Pace(scaled_step(ell, proposal_sd, dim))
    elif (ell, proposal_sd) == (None, None):
        drift, noise = inputs.vector("coefficients", coefficients, 2)
        pace = ClaimedPace(
            1.0,
            inputs.positive("The drift D", drift),
            inputs.positive("The squared diffusion G", noise),
        )
    else:
        raise InputError("Give ell or constant coefficients, not both.")
    return _limit(target, pace, x0, solver, particles, rng)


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
    inputs.instance("target", target, ProductTarget, "a ProductTarget")
    if not (isinstance(x0, str) and x0 == "stationary"):
        raise InputError(
            f'MALA has this limit only from x0 = "stationary". {NO_THEOREM} From a cold start its '
            "steps must shrink like N^(−1/2), or it may never move."
        )
    step = scaled_step(ell, proposal_sd, dim, MALA_POWER)
    limit = _limit(target, LangevinPace(step, _roughness(target)), x0, None, None, rng)
    return replace(limit, notes=())  # They are about the proofs for RWM.


def _roughness(target: ProductTarget) -> float:
    target.require_theorem("stationary")
    low, high = target.law.ppf([1e-4, 1 - 1e-4])
    # Differences of a callable are too noisy to be differenced twice more, so they are wide.
    h = 1e-3 * target.law.spread
    place = smoothness.kink(
        lambda x: (
            target.derivatives(x)[0] if target.formula else (target(x + h) - target(x - h)) / h
        ),
        low,
        high,
        target.law.spread * (1 if target.formula else 3e3),
    )
    if place is not None:
        raise InputError(
            f"The potential is not smooth enough for MALA's limit at x = {place:.3g}: V‴ is "
            f"unbounded there. {NO_THEOREM} Use a smoother potential, or RWM."
        )
    return mala_roughness(target)


def _limit(
    target: Any, pace: Pace, x0: Any, solver: str | None, particles: int | None, rng: Seed
) -> Any:
    start = target.start(x0)
    inputs.one_of("solver", solver, (None, *_SOLVERS))
    model = (target, pace, start, inputs.seed(rng), target.require_theorem(start))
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
