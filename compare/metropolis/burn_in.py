"""Run chains to see whether a predicted burn-in holds."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from compare.measures import Estimate
from discrete.metropolis.setup import set_up
from limitcore import inputs, text
from limitcore.engine.executor import RunOptions
from limitcore.errors import InputError
from limitcore.inputs import Array, Seed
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
    """What `try_burn_in` measured when it ran the chains of a sampler's plan.

    Attributes
    ----------
    predicted
        The burn-in that the plan predicts, with its `steps` and its `time`.
    steps
        The steps that the chains took, with a 95% interval. None if they are not within the plan's
        distance of the target after twice the predicted steps.

    Examples
    --------
    >>> import compare, limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=64, x0=0.0, distance=0.1)
    >>> trial = compare.try_burn_in(plan, replicas=256)
    >>> 0.7 < trial.steps.value / trial.predicted.steps < 1.4
    True
    """

    predicted: BurnIn
    steps: Estimate | None
    descent: DistanceCurve

    def __repr__(self) -> str:
        if self.steps is None:
            return "Chains are not within the distance after twice the predicted steps."
        change = self.steps.value / max(self.predicted.steps or 0, 1) - 1
        steps = "{} [{}, {}]".format(*map(text.amount, np.rint(self.steps)))
        return f"Chains took {steps} steps: {change:+.1%} on the prediction."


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
    **options: Unpack[RunOptions],
) -> BurnInTrial:
    """Run RWM or MALA chains, and measure the burn-in that a plan predicts.

    The burn-in is the number of steps after which the chains stay within the plan's KS distance of
    the target. The plan takes it from the limit N → ∞ (Jourdain, Lelièvre and Miasojedow, 2015),
    and this measures it at the plan's own dimension N. A product target's coordinates all have one
    law, so they are pooled, and few chains are enough. The interval is a jackknife over chains.

    Parameters
    ----------
    plan
        The result of `limits.rwm_plan` or `mala_plan`, with a start `x0` that is not stationary.
    of
        Which step size ℓ to try: the "planned" schedule, the "constant" ℓ that is best in
        stationarity, or your "own", if the plan was given one.
    replicas
        The number of chains. By default it is enough for about 131,072 pooled coordinates, or
        16,384 for a target on a function space.
    rng
        A seed or a generator.
    **options
        `threads`, `client`, `progress` and `compiled`, as for `discrete.rwm`.

    Returns
    -------
    BurnInTrial
        The predicted and the measured burn-in. `figures.burn_in` can draw it over the plan.

    Examples
    --------
    >>> import compare, limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=64, x0=0.0, distance=0.1)
    >>> trial = compare.try_burn_in(plan, replicas=256)
    >>> trial
    Chains took ... steps: ...% on the prediction.
    """
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan or mala_plan")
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
    asked = np.unique(np.rint(predicted.steps * _WINDOW)) / plan.steps_per_time
    setup = set_up(plan.proposal, plan.target, plan.dim, plan.x0, predicted.ell)
    run = setup.run(asked, keep=keep, replicas=replicas, rng=rng, **options)
    times, values = run.times, run.values
    coordinates, laws = list(plan.references), list(plan.references.values())

    def descent(chains: Array) -> DistanceCurve:
        x = chains.swapaxes(1, 2).reshape(-1, len(times), 1) if pooled else chains[..., coordinates]
        return DistanceCurve(times, distances_of(x, laws))

    whole, groups = descent(values), np.arange(len(values)) % _GROUPS
    if (time := whole.arrival(level)) == np.inf:
        return BurnInTrial(predicted, None, whole)
    others = [min(descent(values[groups != g]).arrival(level), times[-1]) for g in range(_GROUPS)]
    radius = _STUDENT * float(np.std(others)) * (_GROUPS - 1) ** 0.5
    steps = Estimate(
        *(plan.steps_per_time * t for t in (time, max(time - radius, 0), time + radius))
    )
    return BurnInTrial(predicted, steps, whole)
