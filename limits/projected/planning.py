"""The cheapest schedule that reaches a target MSE, by a search over forecasts.

The search uses differential evolution over 0.01 ≤ α ≤ 1 and 0 ≤ β ≤ 0.95, on a coarse linear model
of at most 18 coordinates. A second search does the same with a projection at every step. The
settings are then rounded, and the full forecast gives their true cost. If the first result proves
much dearer than the coarse model said, a third search keeps β ≤ ½ and projects often at the start.
The cheapest plan whose forecast is reliable wins.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs, text
from limitcore.curves import crossing
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.schedule import Schedule
from limits.projected.forecast import DAMPED_GAIN, from_start
from limits.projected.linearisation import linearise
from limits.projected.regimes import regime_of
from limits.projected.search import SAVES, Search, steepest

ASSUMPTIONS = (
    "Full participation: every client takes every step, and every projection averages all of them.",
    "A step is one sampled gradient on every client, or two if debiased. Prices are constant.",
    "The answer is the last iterate after one more projection, which is counted. It is not an "
    "average over steps.",
    "The problem is expanded about its optimum, with the noise that it has there. That is exact "
    "for a quadratic, and rough while the iterates are far from the optimum.",
    "Errors are means over runs, and projections are expected counts. One run varies about them.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A schedule for LPSA with the steps that it needs and their cost, which `lpsa_plan` returns.

    Attributes
    ----------
    schedule
        The `limitcore.Schedule` to run.
    steps
        How many steps it needs to reach the target.
    projections
        How many projections are expected in those steps, with one more that forms the answer.
    cost
        The price of those steps and projections.
    regime
        The regime of its limit, as for `LPSALimit`.
    reliable
        False if the forecast does not hold at the planned step. The plan is then a rough guess.
    assumptions
        Sentences that say what the plan takes for granted.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic
    >>> plan = limits.lpsa_plan(Quadratic([[1]], [-1], noise_cov=1), target=0.01, step_price=2)
    >>> print(plan.reliable, plan.cost / plan.steps)  # With no constraint, nothing is projected.
    True 2.0
    """

    problem: Problem
    x0: Array
    target: float
    step_price: float
    projection_price: float
    schedule: Schedule
    steps: int

    @property
    def regime(self) -> str:
        return regime_of(self.problem, self.schedule)

    @property
    def projections(self) -> float:
        return self.projections_in(self.steps)

    @property
    def cost(self) -> float:
        return self.cost_of(self.steps)

    @cached_property
    def reliable(self) -> bool:
        last = np.array([self.steps])
        return bool(from_start(self.problem, self.schedule, last, self.x0).reliable[0])

    @property
    def assumptions(self) -> tuple[str, ...]:
        schedule = self.schedule
        always = schedule.beta == 0 and schedule.gamma == 1 and schedule.stays_feasible
        largest = (
            f"ηλ ≤ {DAMPED_GAIN}, with λ = {steepest(self.problem, self.x0, always=always):.3g}"
        )
        return (*ASSUMPTIONS, f"No step is unstable: the search keeps {largest}.")

    def projections_in(self, steps: float) -> float:
        return self.problem.feasible.binds * (1 + float(self.schedule.projections(steps)))

    def cost_of(self, steps: float) -> float:
        return self.step_price * steps + self.projection_price * self.projections_in(steps)

    def __repr__(self) -> str:
        caveat = "" if self.reliable else " That is a rough guess."
        return (
            f"For an MSE of {self.target:.3g}, take {self.schedule} ({self.regime} regime). It "
            f"needs {text.size(self.steps)} steps and {self.projections:,.0f} projections, at a "
            f"cost of {text.amount(self.cost)}.{caveat}"
        )


def lpsa_plan(
    problem: Problem,
    *,
    target: float,
    step_price: float = 1.0,
    projection_price: float = 10.0,
    x0: ArrayLike | None = None,
    variant: str = "plain",
) -> Plan:
    """Find the schedule with which LPSA reaches a given error at the least cost.

        cost = step_price × steps + projection_price × expected projections

    The steps are counted up to the one from which the forecast of E‖u − x*‖² stays at the target.
    Differential evolution searches over the schedule's η₀, α, β and γ on a coarse model of the
    problem. The full forecast then gives the steps for the rounded settings. Nothing is simulated:
    `compare.try_plan` does that. The schedules that it searches have no offset.

    Parameters
    ----------
    problem
        The objective, its noise and its constraints, such as a `limitcore.Quadratic`.
    target
        The mean squared error to reach. It must be below that of the start.
    step_price
        The cost of a gradient step, in any unit, such as seconds.
    projection_price
        The cost of a projection, in the same unit. In a federated problem that is a round of
        communication.
    x0
        The starting point. By default that of `discrete.lpsa`.
    variant
        "plain", "debiased" or "proxskip".

    Returns
    -------
    Plan
        The cheapest plan that was found, and a reliable one if there is any.

    Examples
    --------
    >>> import limits
    >>> from limitcore import Quadratic
    >>> plan = limits.lpsa_plan(Quadratic([[1]], [-1], noise_cov=1), target=0.01)
    >>> print(plan.regime, round(plan.steps, -2))  # The mean of n draws has the error 1/n.
    diffusion 100
    """
    local, target = linearise(problem), inputs.positive("target", target)
    local.require_gradient("The search for a plan", "Compare schedules with lpsa_forecast.")
    step_price = inputs.positive("step_price", step_price)
    prices = step_price, inputs.nonnegative("projection_price", projection_price)
    start = problem.start(x0)
    blank = Plan(problem, start, target, *prices, Schedule(eta0=1, alpha=1, variant=variant), 0)
    if (first := np.sum((start - local.optimum_from(start)) ** 2)) <= target:
        raise InputError(
            f"The start's squared error, {first:.3g}, already meets target = {target:g}. Lower the "
            "target, or give the start that you will really use."
        )

    def cost(schedule: Schedule, steps: float) -> float:
        return replace(blank, schedule=schedule).cost_of(steps)

    plans: list[Plan] = []
    # Projecting at every step allows larger steps. Doing so often keeps a linear model true.
    for projecting in ("always", "freely", "often") if problem.feasible.binds else ("always",):
        search = Search(problem, start, target, cost, variant, projecting)
        schedule = search.best(step_price)
        if steps := steps_to_reach(problem, schedule, start, target, 1000 * search.steps):
            plans.append(plan := replace(blank, schedule=schedule, steps=steps))
            if projecting == "freely" and plan.reliable and plan.cost < 1.1 * search.least:
                break
    if not plans:
        raise InputError(
            f"The search found no schedule that reaches target = {target:g} within "
            f"{text.size(inputs.MOST_STEPS)} steps. Raise the target, or add a ridge."
        )
    return min(plans, key=lambda plan: (not plan.reliable, plan.cost))


def steps_to_reach(
    problem: Problem, schedule: Schedule, x0: Array, target: float, horizon: float
) -> int | None:
    """The steps that the full forecast needs. None if it is above the target at the horizon."""
    saves = SAVES[::-1][::4][::-1]
    saves = np.union1d(1, saves[: np.searchsorted(saves, horizon) + 1])

    def arrival(saves: NDArray[np.int64]) -> float | None:
        return crossing(saves, from_start(problem, schedule, saves, x0).mse, target)

    rough = arrival(saves)
    if rough is None:
        return None
    saves = np.unique(np.geomspace(rough / 2, rough * 2, 17).round().clip(1).astype(np.int64))
    return int(np.ceil((arrival(saves) or rough) - 1e-9))
