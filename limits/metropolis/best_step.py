"""The fastest step of a sampler in a finite dimension, from its forecast."""

from dataclasses import dataclass

import numpy as np

from limitcore.inputs import Array
from limitcore.metropolis.proposals import Proposal
from limitcore.metropolis.target import ProductTarget
from limits.metropolis.forecast import SamplerForecast

_FIRST_SEARCH = np.geomspace(0.15, 4, 25)
"""As multiples of the limit's best ℓ."""
_SHOWN = np.geomspace(0.6, 1.6, 14)
"""Further multiples of the best ℓ, for a smooth picture."""
_WIDENINGS, _REFINEMENTS = 4, 6


@dataclass(frozen=True, eq=False, repr=False)
class BestStep:
    """The fastest step of a stationary sampler in one dimension N, which a `SamplerPlan` holds.

    It has the largest mean squared move of a coordinate for each step, or for HMC for each
    gradient. That comes from quadrature, with no simulation and no limit in N.

    Attributes
    ----------
    ell
        ℓ.
    proposal_sd
        The proposals' standard deviation, or HMC's leapfrog step.
    acceptance
        The acceptance rate.
    speed
        The mean squared move, scaled so that it tends to the speed of the limit.
    curve
        Rows of ℓ, acceptance rate and speed, for the values of ℓ that were tried.

    Examples
    --------
    In one dimension the random walk should accept 44% of its proposals, and not 23%.

    >>> import limits
    >>> from limitcore import ProductTarget
    >>> best = limits.rwm_plan(ProductTarget("x**2/2"), dim=1).at_dim
    >>> print(f"standard deviation {best.proposal_sd:.1f}, acceptance {best.acceptance:.2f}")
    standard deviation 2.4, acceptance 0.44
    """

    ell: float
    proposal_sd: float
    acceptance: float
    speed: float
    curve: Array

    def __repr__(self) -> str:
        return (
            f"ell = {self.ell:.4g}, proposal_sd = {self.proposal_sd:.4g}, acceptance "
            f"{self.acceptance:.3f}"
        )


def best_step(target: ProductTarget, proposal: Proposal, dim: int, guess: float) -> BestStep | None:
    """None if the speed has no peak, as when a target's tails are too heavy for a variance."""
    forecast = SamplerForecast.of(target, proposal)
    rows: dict[float, tuple[float, float, float]] = {}

    def curve_with(ells: Array) -> tuple[Array, int]:
        for ell in {proposal.ell_in(float(each), dim) for each in ells} - set(rows):
            step = forecast.step(ell, dim)
            rows[ell] = ell, step.acceptance, forecast.speed(ell, step)
        curve = np.array(sorted(rows.values()))
        return curve, int(curve[:, 2].argmax())

    tried = guess * _FIRST_SEARCH
    for _ in range(_WIDENINGS):
        curve, best = curve_with(tried)
        lowest, highest = curve[[0, -1], 0]
        if best == len(curve) - 1 and proposal.ell_in(2 * highest, dim) > highest:
            tried = highest * _FIRST_SEARCH / _FIRST_SEARCH[0]
        elif best == 0:
            tried = lowest * _FIRST_SEARCH[-8:] / _FIRST_SEARCH[-1]
        else:
            break
    else:
        return None
    for _ in range(_REFINEMENTS):
        around = curve[max(best - 1, 0) : best + 2, 0]
        curve, best = curve_with(np.sqrt(around * curve[best, 0]))
    curve, best = curve_with(curve[best, 0] * _SHOWN)
    ell, acceptance, speed = curve[best].tolist()
    return BestStep(ell, proposal.size(ell, dim), acceptance, speed, curve)
