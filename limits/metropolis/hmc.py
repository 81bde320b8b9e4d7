"""The limit and the plan of Hamiltonian Monte Carlo."""

from limitcore.inputs import Seed
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.target import TargetLike
from limitcore.starts import StartLike
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.samplers import product_limit
from limits.metropolis.tuning import SamplerPlan, stationary_plan


def hmc_limit(
    target: TargetLike,
    *,
    ell: float,
    length: float = 1.0,
    x0: StartLike = "stationary",
    rng: Seed = 0,
) -> ProductLimit:
    """Derive the limit of Hamiltonian Monte Carlo (HMC) as the dimension N grows.

    The leapfrog steps are ℓ N^(−1/4) long, and a transition takes them over a time T. In
    stationarity on a product target π ∝ Π exp(−V(xᵢ)), each coordinate tends to a chain. With the
    probability 2Φ(−s/2) it follows dx = p dt, dp = −V′(x) dt for the time T from a fresh momentum,
    and otherwise it stays. Here

        s² = ℓ⁴ Var(F at T − F at 0),    F = V″(x) p²/12 − V′(x)²/24.

    Times count transitions. A whole number of leapfrog steps must fill T, so a chain's own ℓ
    differs a little from the one asked for. `compare.check` holds each dimension to its own ℓ.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget` whose potential V has three derivatives, or a SciPy law.
    ell
        ℓ, a number.
    length
        T.
    x0
        Only "stationary".
    rng
        A seed or a generator, for the laws that are simulated.

    Returns
    -------
    ProductLimit
        The limit of one coordinate. Its coefficients have the speed ℓ × acceptance as their
        `drift`, and NaN as their `squared_diffusion`.

    References
    ----------
    Beskos, Pillai, Roberts, Sanz-Serna and Stuart (2013).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.hmc_limit(ProductTarget("x**2/2"), ell=1.5, length=1.0)
    >>> print(f"{limit.coefficients(0).acceptance:.3f}, {limit.autocorrelation(0, 1):.1f}")
    0.813, 0.6
    """
    return product_limit(Hamiltonian(length), target, x0=x0, ell=ell, rng=rng)


def hmc_plan(
    target: TargetLike, *, dim: int, length: float = 1.0, ell: float | None = None
) -> SamplerPlan:
    """Choose the leapfrog step of Hamiltonian Monte Carlo (HMC), in stationarity.

    A transition costs a number of gradients that is proportional to 1/ℓ. So the best ℓ has the
    greatest ℓ × acceptance, as in `hmc_limit`. It accepts 65.1% of the proposals, on any target.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, or a SciPy law.
    dim
        The dimension N of the chain.
    length
        The time T over which a transition takes its leapfrog steps.
    ell
        Your own ℓ, to see how it compares.

    Returns
    -------
    SamplerPlan
        The best step in the limit, and as `at_dim` the best whole number of steps in this
        dimension. Its `proposal_sd` is the leapfrog step. It has no burn-in.

    References
    ----------
    Beskos, Pillai, Roberts, Sanz-Serna and Stuart (2013).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.hmc_plan(ProductTarget("x**2/2"), dim=256, length=1.0)
    >>> print(f"ell {plan.ell:.2f}, acceptance {plan.acceptance:.3f}")
    ell 2.07, acceptance 0.651
    >>> plan.at_dim.proposal_sd
    0.5
    """
    return stationary_plan(Hamiltonian(length), target, dim=dim, ell=ell)
