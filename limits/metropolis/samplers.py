"""Which diffusion limit a sampler has."""

from typing import TypedDict, Unpack, assert_never, overload

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.hilbert import FunctionSpace
from limitcore.metropolis.proposals import (
    RWM,
    Coefficients,
    Proposal,
    Target,
    langevin,
    walk_coefficients,
)
from limitcore.metropolis.step_size import StepLike
from limitcore.metropolis.target import ProductTarget, Start, TargetLike
from limitcore.starts import StartLike
from limits.metropolis.dynamics import ClaimedDynamics, Dynamics
from limits.metropolis.flow_limit import FlowLimit
from limits.metropolis.hilbert import HilbertLimit
from limits.metropolis.mean_field import GaussianLimit, ProductLimit, SolvedLimit, stays_gaussian

_SOLVERS = ("exact", "fokker-planck", "particles")
_PRODUCT_PARTICLES, _HILBERT_PARTICLES = 2**18, 2**17
_MOST_UNSEEN = 0.02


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
def rwm_limit(target: TargetLike, *, x0: StartLike, **rest: Unpack[_Options]) -> ProductLimit: ...
@overload
def rwm_limit(
    target: FunctionSpace, *, x0: StartLike, **rest: Unpack[_Options]
) -> HilbertLimit: ...
def rwm_limit(
    target: TargetLike | FunctionSpace,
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
    """Derive the diffusion limit of random-walk Metropolis (RWM) as the dimension N grows.

    The proposals have variance 2ℓ²/N, so the classical ℓ is √2 times this one. Step k is time
    t = k/N. On a product target π ∝ Π exp(−V(xᵢ)), each coordinate tends to

        dZ = −D V′(Z) dt + √G dW.

    D and G are `rwm_coefficients(ℓ, a, b)`, with a = E V′(Z)² and b = E V″(Z). So from a cold start
    they change with the law of Z. On a target with scales, V(Z) stands for V(Z/s) throughout, and
    the means are over the scale s too. On a Hilbert target dπ ∝ exp(−Ψ) dN(0, C), the limit is

        dz = −D (z + C∇Ψ(z)) dt + √G dW_C,    dS/dt = G − 2 S D,

    with a = S and b = 1. A target or a start that has no such limit is refused.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, `HilbertTarget` or `Bridge`, or the SciPy law of a coordinate.
    x0
        The start, as for `discrete.rwm`: a point, a function, a law or "stationary".
    ell
        ℓ: a number, or a schedule as a formula in t, a callable or rows [[t, ℓ], …].
    proposal_sd
        The proposals' standard deviation √(2ℓ²/N), in place of `ell`.
    dim
        N. It is needed only with `proposal_sd`.
    coefficients
        Constants (D, G) in place of `ell`, to test a claim of your own.
    solver
        "exact" is the default for a quadratic formula from a point or a Gaussian, and
        "fokker-planck" for any other product. "particles" simulates the equation as a cross-check,
        and is the only solver for a Hilbert target.
    particles
        How many paths to simulate, where any are. By default 2¹⁸, or 2¹⁷ for a Hilbert target.
    rng
        The seed of those paths, or a generator.

    Returns
    -------
    ProductLimit or HilbertLimit
        The limit for that kind of target. Its laws are solved for when they are asked for.

    References
    ----------
    For a product target: Roberts, Gelman and Gilks (1997) in stationarity, and Jourdain, Lelièvre
    and Miasojedow (2015) from any start.

    For a Hilbert target: Mattingly, Pillai and Stuart (2012) in stationarity, and Kuntz, Ottobre
    and Stuart (2019) from any start.

    Examples
    --------
    From a start at 2, a coordinate approaches its standard normal target.

    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.rwm_limit(ProductTarget("x**2/2"), ell=1, x0=2.0)
    >>> for t in (1, 10):
    ...     print(f"t = {t}: mean {limit.law(t).mean():.2f}, variance {limit.law(t).var():.2f}")
    t = 1: mean 1.50, variance 0.75
    t = 10: mean 0.03, variance 1.02
    """
    solving = _Solving(solver=solver, particles=particles, rng=rng)
    if coefficients is None:
        return limit_of(RWM, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, **solving)
    if (ell, proposal_sd) != (None, None):
        raise InputError("Give ell or constant coefficients, not both.")
    drift, noise = inputs.vector("coefficients", coefficients, 2)
    drift, noise = map(inputs.positive, ("The drift D", "The squared diffusion G"), (drift, noise))
    claimed = ClaimedDynamics(RWM.checked_target(target), 1.0, drift=drift, squared_diffusion=noise)
    return _limit(claimed, x0, **solving)


def rwm_coefficients(ell: float, a: float, b: float) -> Coefficients:
    """The drift, the squared diffusion and the acceptance rate in the limit of RWM.

    With Φ the standard normal distribution function,

        T = exp(ℓ² (a − b)) Φ(ℓ (b − 2a)/√(2a)),    acceptance = T + Φ(−ℓ b/√(2a)),
        D = 2ℓ² T,                                  G = 2ℓ² × acceptance.

    In stationarity a = b, and G = 2D. At a = b = 0, D has no limit and is taken to be 0.

    Parameters
    ----------
    ell
        ℓ, above 0. The proposals have variance 2ℓ²/N.
    a
        E V′(Z)², the mean square of the potential's slope. 0 or more.
    b
        E V″(Z), its mean curvature.

    Returns
    -------
    Coefficients
        D, G and the acceptance rate.

    References
    ----------
    Jourdain, Lelièvre and Miasojedow (2015).

    Examples
    --------
    The best ℓ for a standard normal target gives the well-known acceptance rate.

    >>> import limits
    >>> print(f"{limits.rwm_coefficients(1.6838, a=1, b=1).acceptance:.3f}")
    0.234
    """
    ell, a = inputs.positive("ell", ell), inputs.nonnegative("a", a)
    return walk_coefficients(ell, a, inputs.number("b", b))


def mala_limit(
    target: TargetLike,
    *,
    x0: StartLike = "stationary",
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    rng: Seed = 0,
    scaling: str = "stationary",
) -> ProductLimit:
    """Derive the diffusion limit of the Metropolis-adjusted Langevin algorithm (MALA).

    In N dimensions the proposals have variance 2ℓ²/N^(1/3), and step k is time t = k/N^(1/3). In
    stationarity on a product target π ∝ Π exp(−V(xᵢ)), each coordinate tends to

        dZ = −h V′(Z) dt + √(2h) dW,    h = ℓ² × acceptance,
        acceptance = 2Φ(−√2 K ℓ³),      K² = E (5 V‴² + 3 V″³)/48.

    Φ is the standard normal distribution function. The classical ℓ is √2 times this one. On a
    target with scales s, K² gains the factor E s⁻⁶.

    From a cold start, steps of that size can all be rejected. With `scaling="transient"` the
    variance is 2ℓ²/√N and the time is t = k/√N. The equation is the same, but its speed changes
    with the law of Z:

        acceptance = min(1, exp(ℓ⁴ c/2)),    c = E (V′² V″ + V⁗ − 2 V′ V‴ − V″²).

    Parameters
    ----------
    target
        A `limitcore.ProductTarget` whose potential V is smooth, or the SciPy law of a coordinate.
    x0
        The start, as for `discrete.mala`. Any but "stationary" needs the transient scaling.
    ell
        ℓ: a number, or a schedule as for `rwm_limit`.
    proposal_sd
        The proposals' standard deviation, in place of `ell`.
    dim
        N. It is needed only with `proposal_sd`.
    rng
        A seed or a generator, for the laws that are simulated.
    scaling
        "stationary" or "transient".

    Returns
    -------
    ProductLimit
        The limit of one coordinate, with D = h and G = 2h.

    References
    ----------
    Roberts and Rosenthal (1998) in stationarity. From a cold start: Christensen, Roberts and
    Rosenthal (2005) for a Gaussian, and Jourdain, Lelièvre and Miasojedow (2014) for another V.

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.mala_limit(ProductTarget("x**2/2"), ell=1)
    >>> print(f"{limit.coefficients(0).acceptance:.3f}")
    0.724
    >>> cold = limits.mala_limit(ProductTarget("x**2/2"), ell=1, x0=0.0, scaling="transient")
    >>> print(f"{cold.law(1).var():.3f}")
    0.786
    """
    proposal = langevin(scaling)
    return product_limit(
        proposal, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, rng=rng
    )


def product_limit(
    proposal: Proposal,
    target: TargetLike,
    *,
    x0: StartLike,
    ell: StepLike | None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    rng: Seed,
) -> ProductLimit:
    """`limit_of`, for a proposal that refuses any other kind of target."""
    limit = limit_of(proposal, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, rng=rng)
    assert isinstance(limit, ProductLimit)
    return limit


def limit_of(
    proposal: Proposal,
    target: TargetLike | Target,
    *,
    x0: StartLike,
    ell: StepLike | None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    **solving: Unpack[_Solving],
) -> ProductLimit | HilbertLimit:
    """The limit of a sampler with this proposal. The arguments are those of `rwm_limit`."""
    step = proposal.scaled(ell, proposal_sd, dim)
    return _limit(Dynamics(proposal.checked_target(target), step, proposal), x0, **solving)


def _limit(
    dynamics: Dynamics, x0: StartLike, **solving: Unpack[_Solving]
) -> ProductLimit | HilbertLimit:
    inputs.one_of("solver", solver := solving.get("solver"), (None, *_SOLVERS))
    seed, particles = inputs.seed(solving.get("rng", 0)), solving.get("particles")
    match target := dynamics.target:
        case ProductTarget():
            start = target.start(x0)
            model = target, dynamics, start, seed, dynamics.proposal.require_theorem(target, start)
            count = _whole_blocks(_PRODUCT_PARTICLES if particles is None else particles)
            if isinstance(dynamics.proposal, Hamiltonian):
                return FlowLimit(*model, count)
            if solver in (None, "exact") and stays_gaussian(target, start):
                return GaussianLimit(*model)
            if solver == "exact":
                raise InputError(
                    "Only a quadratic formula without scales, from a point or a Gaussian, has an "
                    "exact solver. Leave solver out."
                )
            if solver == "particles":
                _require_enough_particles(target, start, count)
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


def _require_enough_particles(target: ProductTarget, x0: Start, count: int) -> None:
    """Particles that estimate their own a miss what is rarer than one in their number."""
    if (share := target.unseen_share(x0, count)) > _MOST_UNSEEN:
        raise InputError(
            f"{count:,} particles cannot estimate a = E V′²: {share:.0%} of it comes from starts "
            "or scales that are too rare for them. Leave solver out."
        )


def _whole_blocks(particles: int) -> int:
    return LANES * -(-inputs.count("particles", particles) // LANES)
