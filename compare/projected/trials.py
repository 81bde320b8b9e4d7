"""Simulate what a plan predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import discrete
from compare.projected.rungs import LARGEST_ITERATE
from compare.results import Estimate
from compare.verdicts.rates import mean_estimate
from limitcore import inputs, text
from limitcore.curves import crossing
from limitcore.errors import DivergenceError
from limitcore.inputs import Array, Seed
from limitcore.projected import Problem
from limits.projected.intervals import IntervalRow
from limits.projected.linearisation import linearise
from limits.projected.planning import Plan

_REPLICAS = 4096
_WINDOW = np.geomspace(0.25, 2, 31)
"""The saves, as multiples of the planned steps."""


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    plan: Plan
    mse: Estimate
    """After the planned steps."""
    cost: Estimate | None
    """Of reaching the target. None if that is not between a quarter and twice the planned steps."""

    def __repr__(self) -> str:
        value, low, high = self.mse
        lead = f"Simulated, the MSE after those steps is {value:.3g} [{low:.3g}, {high:.3g}]."
        if self.cost is None:
            return f"{lead} The plan is off by a factor of 2 or more: do not rely on it."
        cost = "{} [{}, {}]".format(*map(text.amount, self.cost))
        change = self.cost.value / self.plan.cost - 1
        advice = " Trust the simulation: the iterates are too far from the optimum." * (
            abs(change) > 0.15
        )
        return f"{lead} The target costs {cost}: {change:+.1%} on the prediction.{advice}"


def try_plan(plan: Plan, *, replicas: int = _REPLICAS, rng: Seed = 0, **options: Any) -> Trial:
    """Run the plan's schedule, and find what reaching its target really costs."""
    inputs.instance("plan", plan, Plan, "the result of lpsa_plan")
    problem, saves = plan.problem, np.union1d(np.ceil(plan.steps * _WINDOW), plan.steps)
    optimum = linearise(problem).optimum_from(plan.x0)
    squares = discrete.lpsa(
        problem,
        plan.schedule,
        save_at=saves,
        x0=plan.x0,
        replicas=_several(replicas),
        rng=rng,
        record=lambda x: np.sum((problem.feasible.model(x) - optimum) ** 2, axis=1),
        **options,
    ).values[..., 0]
    curves = np.array(list(map(mean_estimate, squares.T)))
    steps = [crossing(saves, curve, plan.target) for curve in curves.T]
    mse = Estimate(*curves[saves == plan.steps][0].tolist())
    if steps[0] is None or steps[0] == saves[0] < plan.steps / 2:
        return Trial(plan, mse, None)
    return Trial(plan, mse, Estimate(*(plan.cost_of(n or saves[-1]) for n in steps)))


def try_interval(
    problem: Problem,
    row: IntervalRow,
    *,
    x0: ArrayLike | None = None,
    replicas: int = _REPLICAS,
    rng: Seed = 0,
    **options: Any,
) -> Estimate:
    """The excess loss of a row of `lpsa_intervals`, measured with no linearisation."""
    inputs.instance("row", row, IntervalRow, "a row of lpsa_intervals")
    feasible, optimum = problem.feasible, linearise(problem).optimum_from(problem.start(x0))
    models = discrete.lpsa(
        problem,
        row.schedule,
        save_at=[row.steps],
        x0=x0,
        replicas=_several(replicas),
        rng=rng,
        record=feasible.model,
        **options,
    ).values[:, 0]
    nodes, weights = np.polynomial.legendre.leggauss(4)

    def excess(errors: Array) -> Array:
        """The integral of the gradient along the way from the optimum."""
        points = (feasible.spread(optimum + (1 + t) / 2 * errors) for t in nodes)
        return (
            weights @ [np.sum(feasible.along(problem.gradient(x)) * errors, 1) for x in points] / 2
        )

    parts = np.array_split(models - optimum, 1 + len(models) * feasible.dim // 2**22)
    if np.abs(models).max() > LARGEST_ITERATE:
        raise DivergenceError(f"The iterates grow without bound. {problem.step_advice(optimum)}")
    return mean_estimate(np.concatenate(list(map(excess, parts))))


def _several(replicas: int) -> int:
    return max(inputs.count("replicas", replicas), 2)
