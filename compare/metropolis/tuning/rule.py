"""Whether the limit's acceptance rate is the best on a target, and the conditions behind that rate.

The limit needs the log acceptance ratio Q to be near N(−s²/2, s²), with one s at all states. Let λ
be the eigenvalues of E ∇log π ∇log πᵀ in the proposals' metric, which is the mean curvature. Then
s² is about h² Σλ for RWM, and on a Gaussian grows like h⁶ Σλ³ for MALA and h⁴ Σλ² for HMC. Q is
normal if many terms share that sum. And s is the same everywhere if the gradient's norm hardly
varies, for RWM, or the curvature, for the other two.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compare.measures import Estimate
from compare.metropolis.tuning.peak import Peak, standard_error
from compare.metropolis.tuning.warm_up import WarmUp
from discrete.metropolis.densities.density import Density
from limitcore.engine.streams import Source
from limitcore.inputs import Array

_LARGEST_COST = 0.01
"""The rule holds if it loses at most this share of the efficiency."""
_MARGIN = 0.05
"""One of HMC's steps must have a rate this near the rule's, for it to be followed at all."""
_FEWEST_DIMENSIONS = 10
"""On N(0, I), RWM's rule loses 1.8% in 5 dimensions and 0.5% in 10."""
_LARGEST_VARIATION = 0.4
_LARGEST_SHARE_OUTSIDE = 0.05
_STATES, _DIRECTIONS = 2048, 8


class Kind(NamedTuple):
    name: str
    rate: float
    """The best acceptance rate in the limit."""
    power: int
    """Of the curvatures λ in s²."""
    ratio: float
    """Between the steps of a scan. It is smaller where the peak is sharper."""


KINDS = {
    "rwm": Kind("RWM", rate=0.234, power=1, ratio=2 ** (1 / 2)),
    "mala": Kind("MALA", rate=0.574, power=3, ratio=2 ** (1 / 4)),
    "hmc": Kind("HMC", rate=0.651, power=2, ratio=2.0),
}


@dataclass(frozen=True, eq=False, repr=False)
class AcceptanceRule:
    """How the limit's best acceptance rate fares on one target, as `tune` finds it.

    Attributes
    ----------
    acceptance
        The limit's rate: 0.234 for RWM, 0.574 for MALA and 0.651 for HMC.
    holds
        Whether following it loses at most 1% of the best efficiency. It must also be reachable.
        None if the intervals cannot tell.
    is_reachable
        Whether a step has a rate within 0.05 of it. For HMC, whose steps must fill the length,
        there may be none. None if the interval of the nearest rate straddles that edge.
    step
        The step that has the limit's rate. For HMC it is the nearest among the steps tried.
    step_acceptance
        The acceptance rate of that step.
    cost
        The share of the best efficiency that this step loses, with a 95% interval.
    failures
        The conditions of the limit that the target fails, each with its evidence. The keys are
        among "few dimensions", "one direction dominates", "the gradient's norm varies", "the
        curvature varies", "the support has an edge" and "few leapfrog steps". The rule can hold
        by chance although one fails.
    effective_dim
        The number of equal directions that would share the variance of the log acceptance ratio as
        evenly as the target's do.
    variation
        The relative standard deviation, over the target, of what sets that variance. For RWM it is
        that of ‖∇log π‖², beyond a Gaussian's. For MALA and HMC it is that of the Hessian's squared
        norm.

    Examples
    --------
    >>> import compare
    >>> rule = compare.tune("-x**2 / 2", x0=[0], rng=0).rule
    >>> rule.holds, list(rule.failures)
    (False, ['few dimensions'])
    """

    acceptance: float
    holds: bool | None
    is_reachable: bool | None
    step: float
    step_acceptance: float
    cost: Estimate
    failures: dict[str, str]
    effective_dim: float
    variation: float

    def __repr__(self) -> str:
        state = {True: "holds", False: "does not hold", None: "is on the edge of holding"}
        if self.cost.high <= _LARGEST_COST:  # Then it fails only if no step has its rate.
            state[False] = "cannot be followed closely"
        words = (
            f"The limit's rule, to accept {self.acceptance}, {state[self.holds]} here. The step "
            f"nearest that rate, {self.step:.3g}, loses {self.cost.value:.1%} of the efficiency."
        )
        if not self.is_reachable:
            words += f" It accepts {self.step_acceptance:.3f}."
        if self.holds:
            return words
        causes = [f"{name.capitalize()}: {evidence}." for name, evidence in self.failures.items()]
        return " ".join([words, *(causes or ["No one condition of the limit clearly fails."])])


def rule_on(warm: WarmUp, metric: Array, kind: Kind, peak: Peak, leapfrogs: int) -> AcceptanceRule:
    """Judge the rule by the measured peak, and measure its conditions at the warm-up's states."""
    density = warm.chains.density
    assert density.gradient is not None
    dim = density.dim
    rng = Source(warm.chains.seed, "conditions").generator()
    states = rng.permutation(warm.states.reshape(-1, dim))[: max(_STATES, 16 * dim)]
    with np.errstate(all="ignore"):
        slopes = _normalised(density.gradient(states) @ metric)
        curvatures = np.linalg.eigvalsh(slopes.T @ slopes / len(slopes)).astype(float)
        if leapfrogs:
            variation = _curvature_variation(density, states[:512], metric, peak.step.value, rng)
        else:
            variation = _gradient_variation(slopes, curvatures)
        proposed = states + peak.step.value * rng.standard_normal(states.shape) @ metric.T
        outside = np.mean(~np.isfinite(density.log(proposed)))
    effective_dim = _participation(curvatures**kind.power)

    failures = {}
    if dim < _FEWEST_DIMENSIONS:
        failures["few dimensions"] = f"the target has {dim}, and the limit needs about 10"
    if effective_dim < min(_FEWEST_DIMENSIONS, 0.7 * dim):
        failures["one direction dominates"] = (
            f"the narrowest decide acceptance, as if there were {effective_dim:.1f} dimensions"
        )
    if variation > _LARGEST_VARIATION:
        name = "the curvature varies" if leapfrogs else "the gradient's norm varies"
        beyond = "" if leapfrogs else ", beyond a Gaussian's"
        failures[name] = (
            f"its square has a standard deviation of {variation:.0%} of its mean{beyond}"
        )
    if outside > _LARGEST_SHARE_OUTSIDE:
        failures["the support has an edge"] = f"{outside:.0%} of random steps of this size cross it"
    if kind is KINDS["hmc"] and leapfrogs < 10:
        failures["few leapfrog steps"] = (
            f"the length holds only {leapfrogs}, so the acceptance rate cannot be set finely"
        )
    return AcceptanceRule(
        acceptance=kind.rate,
        holds=_holds(peak),
        is_reachable=_is_at_most(peak.rule_miss, _MARGIN),
        step=peak.rule_step,
        step_acceptance=peak.rule_rate,
        cost=Estimate(*(max(each, 0.0) for each in peak.rule_cost)),
        failures=failures,
        effective_dim=effective_dim,
        variation=variation,
    )


def _holds(peak: Peak) -> bool | None:
    answers = [_is_at_most(peak.rule_cost, _LARGEST_COST), _is_at_most(peak.rule_miss, _MARGIN)]
    if False in answers:
        return False
    return None if None in answers else True


def _is_at_most(estimate: Estimate, bound: float) -> bool | None:
    """Give None if the interval lies on both sides of the bound."""
    if estimate.low > bound:
        return False
    return True if estimate.high <= bound else None


def _normalised(rows: Array) -> Array:
    """Put 0 for the rows that are not finite, as at an edge, and scale the largest entry to 1."""
    finite = np.where(np.isfinite(rows).all(axis=1, keepdims=True), rows, 0.0)
    return finite / max(np.abs(finite).max(), 1e-300)


def _participation(weights: Array) -> float:
    """Compute (Σw)²/Σw². Where the density is flat, all directions count."""
    if weights.max() <= 0:
        return float(len(weights))
    shares = weights / weights.sum()
    return float(1 / np.sum(shares**2))


def _gradient_variation(slopes: Array, curvatures: Array) -> float:
    """Give the relative spread of ‖∇log π‖², beyond that of a Gaussian with these curvatures."""
    squares = np.sum(slopes**2, axis=1)
    if not squares.any():
        return 0.0
    excess = squares.var() / squares.mean() ** 2 - 2 / _participation(curvatures)
    # In few dimensions a Gaussian's own spread is large, and so is the error of the excess.
    error = standard_error((squares / squares.mean() - 1) ** 2)
    return float(np.sqrt(max(excess - error, 0)))


def _curvature_variation(
    density: Density, states: Array, metric: Array, step: float, rng: np.random.Generator
) -> float:
    """Give the relative spread of Σ‖H v‖² over a few fixed directions v, where H is the Hessian."""
    assert density.gradient is not None
    shifts = 0.05 * step * rng.standard_normal((_DIRECTIONS, density.dim)) @ metric.T
    here = density.gradient(states)
    changes = np.hstack([(density.gradient(states + shift) - here) @ metric for shift in shifts])
    is_inside = np.isfinite([density.log(states + shift) for shift in shifts]).all(axis=0)
    squares = np.sum(_normalised(changes)[is_inside] ** 2, axis=1)
    return float(squares.std() / squares.mean()) if squares.any() else 0.0
