"""The limit and the plan of Metropolis–Hastings with Barker's proposal."""

from limitcore.inputs import Seed
from limitcore.metropolis.proposals import BARKER
from limitcore.metropolis.step_size import StepLike
from limitcore.metropolis.target import TargetLike
from limitcore.starts import StartLike
from limits.metropolis.mean_field import ProductLimit
from limits.metropolis.samplers import product_limit
from limits.metropolis.tuning import SamplerPlan, stationary_plan


def barker_limit(
    target: TargetLike,
    *,
    x0: StartLike = "stationary",
    ell: StepLike | None = None,
    proposal_sd: float | None = None,
    dim: int | None = None,
    rng: Seed = 0,
) -> ProductLimit:
    """Derive the diffusion limit of Metropolis–Hastings with Barker's proposal.

    In N dimensions the proposals have variance 2ℓ²/N^(1/3), and step k is time t = k/N^(1/3). In
    stationarity on a product target π ∝ Π exp(−V(xᵢ)), each coordinate tends to

        dZ = −h V′(Z) dt + √(2h) dW,    h = ℓ² × acceptance,
        acceptance = 2Φ(−√2 θ ℓ³),      θ² = (15/144) E (V‴ − 3 V′ V″)².

    The approach is slow: on a Gaussian the acceptance rate is still 0.04 too high at N = 4,096.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget` whose potential V has three derivatives, or a SciPy law.
    x0
        Only "stationary".
    ell
        ℓ: a number, or a schedule as for `rwm_limit`. The classical ℓ is √2 times this one.
    proposal_sd
        The proposals' standard deviation, in place of `ell`.
    dim
        N. It is needed only with `proposal_sd`.
    rng
        A seed or a generator, for the laws that are simulated.

    Returns
    -------
    ProductLimit
        The limit of one coordinate, with D = h and G = 2h.

    References
    ----------
    Vogrinc, Livingstone and Zanella (2023).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> limit = limits.barker_limit(ProductTarget("x**2/2"), ell=0.5**0.5)
    >>> print(f"{limit.coefficients(0).acceptance:.3f}")
    0.628
    """
    return product_limit(BARKER, target, x0=x0, ell=ell, proposal_sd=proposal_sd, dim=dim, rng=rng)


def barker_plan(target: TargetLike, *, dim: int, ell: StepLike | None = None) -> SamplerPlan:
    """Choose the step size of Barker's proposal, in stationarity.

    In the limit the best ℓ has the greatest speed h, as in `barker_limit`, and accepts 57.4% of the
    proposals. That limit is approached slowly, so use the plan's `at_dim`.

    Parameters
    ----------
    target
        A `limitcore.ProductTarget`, or a SciPy law.
    dim
        The dimension N of the chain.
    ell
        Your own ℓ, to see how it compares.

    Returns
    -------
    SamplerPlan
        The best step in the limit and in this dimension. It has no burn-in.

    References
    ----------
    Vogrinc, Livingstone and Zanella (2023).

    Examples
    --------
    >>> import limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.barker_plan(ProductTarget("x**2/2"), dim=256)
    >>> print(f"{plan.acceptance:.3f} at ell {plan.ell:.2f}, but here ell {plan.at_dim.ell:.1f}")
    0.574 at ell 0.74, but here ell 0.9
    """
    return stationary_plan(BARKER, target, dim=dim, ell=ell)
