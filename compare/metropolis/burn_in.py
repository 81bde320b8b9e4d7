"""Run chains to see whether a predicted burn-in holds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import discrete
from compare.results import Estimate
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Seed
from limitcore.metropolis.target import ProductTarget
from limits.metropolis.approach import DistanceCurve, distances_of
from limits.metropolis.tuning import BurnIn, SamplerPlan

_DRAWS = 2**17
_HILBERT_CHAINS = 2**14
_MOST_POOLED = 256
_GROUPS = 8
_STUDENT = 2.365  # The 97.5% point with 7 degrees of freedom.
_MOST_WORK = 1e13
_WINDOW = np.concatenate([np.linspace(0, 0.7, 8), np.linspace(0.76, 1.24, 9), [1.35, 1.5, 1.75, 2]])


@dataclass(frozen=True, eq=False, repr=False)
class BurnInTrial:
    predicted: BurnIn
    steps: Estimate | None
    """None if the chains are not within the distance after twice the predicted steps."""
    descent: DistanceCurve

    def __repr__(self) -> str:
        if self.steps is None:
            return "Chains are not within the distance after twice the predicted steps."
        change = self.steps.value / max(self.predicted.steps or 0, 1) - 1
        return "Chains took {} [{}, {}] steps: {:+.1%} on the prediction.".format(
            *map(text.amount, np.rint(self.steps)), change
        )


def require_chains(target: object, dim: int, distance: float, replicas: int) -> None:
    each = min(dim, _MOST_POOLED) if isinstance(target, ProductTarget) else 1
    least = max(_GROUPS, round((4 / inputs.positive("distance", distance)) ** 2 / each))
    if inputs.count("replicas", replicas) < least:
        raise InputError(
            f"Too few chains to measure {distance:g} in KS: {replicas:,}. Use at least {least:,}."
        )


def try_burn_in(
    plan: SamplerPlan,
    *,
    of: str = "planned",
    replicas: int | None = None,
    rng: Seed = 0,
    **options: Any,
) -> BurnInTrial:
    """Measure the burn-in with the "planned", the "constant" or your "own" ℓ, at the plan's N.

    A product target's coordinates all have one law, so they are pooled, and few chains are enough.
    The interval is a jackknife over whole chains.
    """
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan")
    if (predicted := plan.burn_ins.get(of)) is None or not predicted.steps:
        raise InputError(
            f"The plan predicts no burn-in for the {inputs.shown(of)} ell. It needs a cold start "
            'from which the distance is reached, and of must be "planned", "constant" or "own".'
        )
    assert plan.references is not None
    assert plan.distance is not None
    pooled, level = isinstance(plan.target, ProductTarget), plan.distance
    keep = min(plan.dim, _MOST_POOLED) if pooled else max(plan.references) + 1
    replicas = (_DRAWS // keep if pooled else _HILBERT_CHAINS) if replicas is None else replicas
    require_chains(plan.target, plan.dim, level, replicas)
    if 2 * predicted.steps * plan.dim * replicas > _MOST_WORK:
        raise InputError(
            "Simulating this burn-in would take hours. Use a smaller N, or fewer chains."
        )
    times = np.unique(np.rint(predicted.steps * _WINDOW)) / plan.dim
    values = discrete.rwm(
        plan.target,
        dim=plan.dim,
        x0=plan.x0,
        ell=predicted.ell,
        save_at=times,
        keep=keep,
        replicas=replicas,
        rng=rng,
        **options,
    ).values
    laws = list(plan.references.values())

    def descent(chains: Any) -> DistanceCurve:
        if pooled:
            return DistanceCurve(
                times, distances_of(chains.swapaxes(1, 2).reshape(-1, len(times), 1), laws)
            )
        return DistanceCurve(times, distances_of(chains[..., list(plan.references or ())], laws))

    whole, groups = descent(values), np.arange(len(values)) % _GROUPS
    if (time := whole.arrival(level)) == np.inf:
        return BurnInTrial(predicted, None, whole)
    others = [min(descent(values[groups != g]).arrival(level), times[-1]) for g in range(_GROUPS)]
    radius = _STUDENT * float(np.std(others)) * (_GROUPS - 1) ** 0.5
    steps = Estimate(*(plan.dim * t for t in (time, max(time - radius, 0), time + radius)))
    return BurnInTrial(predicted, steps, whole)
