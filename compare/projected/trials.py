"""Simulate what a plan predicts."""

from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from compare.measures import Estimate
from compare.projected.rungs import LARGEST_ITERATE
from compare.verdicts.rates import mean_estimate
from discrete.projected.lpsa import lpsa
from discrete.projected.route import MethodName
from limitcore import inputs, text
from limitcore.curves import crossing
from limitcore.engine.executor import RunOptions
from limitcore.errors import DivergenceError
from limitcore.inputs import Array, Seed
from limitcore.projected import Problem
from limits.projected.intervals import IntervalRow
from limits.projected.linearisation import linearise
from limits.projected.planning import Plan

_REPLICAS = 4096
_CLOSE_ENOUGH = 0.15
_WINDOW = np.geomspace(0.25, 2, 31)
"""The saves, as multiples of the planned steps."""


@dataclass(frozen=True, eq=False, repr=False)
class PlanTrial:
    """What `try_plan` measured when it ran a plan for LPSA.

    Attributes
    ----------
    mse
        The mean squared error after the planned steps, with its 95% interval.
    cost
        The cost of reaching the target, with its 95% interval. None if the target is not reached
        between a quarter of the planned steps and twice as many.

    Examples
    --------
    >>> import compare, limits
    >>> from limitcore import Quadratic
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> plan = limits.lpsa_plan(problem, target=0.01)
    >>> trial = compare.try_plan(plan, replicas=1024)
    >>> round(trial.mse.value, 2)
    0.01
    """

    plan: Plan
    mse: Estimate
    cost: Estimate | None

    def __repr__(self) -> str:
        value, low, high = self.mse
        lead = f"Simulated, the MSE after those steps is {value:.3g} [{low:.3g}, {high:.3g}]."
        if self.cost is None:
            return f"{lead} The plan is off by a factor of 2 or more: do not rely on it."
        cost = "{} [{}, {}]".format(*map(text.amount, self.cost))
        change = self.cost.value / self.plan.cost - 1
        far = abs(change) > _CLOSE_ENOUGH
        advice = " Trust the simulation: the iterates are too far from the optimum." if far else ""
        return f"{lead} The target costs {cost}: {change:+.1%} on the prediction.{advice}"


def try_plan(
    plan: Plan, *, replicas: int = _REPLICAS, rng: Seed = 0, **options: Unpack[RunOptions]
) -> PlanTrial:
    """Run a plan's schedule, and measure what it really costs to reach the plan's target.

    A plan rests on a forecast that is linearised at the optimum. This runs LPSA itself, for up to
    twice the planned steps, and finds where the mean squared error E‖u − x*‖² falls to the target.

    Parameters
    ----------
    plan
        The result of `limits.lpsa_plan`.
    replicas
        The number of independent runs.
    rng
        A seed or a generator.
    **options
        `threads`, `client`, `progress` and `compiled`, as for `discrete.lpsa`.

    Returns
    -------
    PlanTrial
        The measured error and cost, each with its interval.

    Examples
    --------
    >>> import compare, limits
    >>> from limitcore import Quadratic
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> plan = limits.lpsa_plan(problem, target=0.01)
    >>> trial = compare.try_plan(plan, replicas=1024)
    >>> 0.8 < trial.cost.value / plan.cost < 1.2
    True
    """
    inputs.instance("plan", plan, Plan, "the result of lpsa_plan")
    problem, saves = plan.problem, np.union1d(np.ceil(plan.steps * _WINDOW), plan.steps)
    optimum = linearise(problem).optimum_from(plan.x0)
    squares = lpsa(
        problem,
        plan.schedule,
        save_at=saves,
        x0=plan.x0,
        replicas=_at_least_two(replicas),
        rng=rng,
        record=lambda x: np.sum((problem.feasible.model(x) - optimum) ** 2, axis=1),
        method=_exact_method(problem),
        **options,
    ).values[..., 0]
    curves = np.array(list(map(mean_estimate, squares.T)))
    steps = [crossing(saves, curve, plan.target) for curve in curves.T]
    mse = Estimate(*curves[saves == plan.steps][0].tolist())
    if steps[0] is None or steps[0] == saves[0] < plan.steps / 2:
        return PlanTrial(plan, mse, None)
    return PlanTrial(plan, mse, Estimate(*(plan.cost_of(n or saves[-1]) for n in steps)))


def try_interval(
    problem: Problem,
    row: IntervalRow,
    *,
    x0: ArrayLike | None = None,
    replicas: int = _REPLICAS,
    rng: Seed = 0,
    **options: Unpack[RunOptions],
) -> Estimate:
    """Measure the excess loss E f(u) − f(x*) that a row of `limits.lpsa_intervals` predicts.

    The row's own figure is right to second order. This runs its schedule and integrates the true
    gradient from the optimum x* to each run's last model u, with no linearisation.

    Parameters
    ----------
    problem
        The problem for which the row was made.
    row
        One row of `limits.lpsa_intervals`, which stands for one interval between projections.
    x0
        The start for which the row was made. The default is the feasible point nearest the origin.
    replicas
        The number of independent runs.
    rng
        A seed or a generator.
    **options
        `threads`, `client`, `progress` and `compiled`, as for `discrete.lpsa`.

    Returns
    -------
    Estimate
        The excess loss after the row's steps, with its 95% interval.

    Examples
    --------
    >>> import compare, limits
    >>> from limitcore import Quadratic
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> (row,) = limits.lpsa_intervals(problem, eta0=0.01, steps=1_000, intervals=[10])
    >>> round(compare.try_interval(problem, row, replicas=32_768).value / row.excess_loss, 1)
    1.0
    """
    inputs.instance("row", row, IntervalRow, "a row of lpsa_intervals")
    linearise(problem).require_gradient("An excess loss", "Use lpsa_forecast's mse.")
    feasible, optimum = problem.feasible, linearise(problem).optimum_from(problem.start(x0))
    models = lpsa(
        problem,
        row.schedule,
        save_at=[row.steps],
        x0=x0,
        replicas=_at_least_two(replicas),
        rng=rng,
        record=feasible.model,
        method=_exact_method(problem),
        **options,
    ).values[:, 0]
    nodes, weights = np.polynomial.legendre.leggauss(4)

    def excess(errors: Array) -> Array:
        """The integral of the gradient along the way from the optimum."""
        points = (feasible.spread(optimum + (1 + t) / 2 * errors) for t in nodes)
        slopes = [np.sum(feasible.along(problem.gradient(x)) * errors, 1) for x in points]
        return weights @ slopes / 2

    parts = np.array_split(models - optimum, 1 + len(models) * feasible.dim // 2**22)
    if np.abs(models).max() > LARGEST_ITERATE:
        advice = problem.step_advice(optimum, row.schedule)
        raise DivergenceError(f"The iterates grow without bound. {advice}")
    return mean_estimate(np.concatenate(list(map(excess, parts))))


def _exact_method(problem: Problem) -> MethodName:
    """Approximate leaps would share the linearisation that a trial is there to test."""
    return "auto" if problem.exactly_linear else "steps"


def _at_least_two(replicas: int) -> int:
    return max(inputs.count("replicas", replicas), 2)
