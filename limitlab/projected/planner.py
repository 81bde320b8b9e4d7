"""What `limitlab plan` works out for LPSA."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from compare.measures import Estimate
from compare.projected.trials import PlanTrial, try_interval, try_plan
from figures.projected.phase_diagram import phases
from limitcore import inputs
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.inputs import Array
from limitcore.projected import Problem
from limitcore.schedule import Schedule
from limitlab.family import Outline, Question
from limitlab.projected.algorithm import LPSATable
from limitlab.report import pages
from limits.projected.forecast import lpsa_forecast
from limits.projected.intervals import IntervalRow, lpsa_intervals
from limits.projected.linearisation import linearise
from limits.projected.planning import Plan, lpsa_plan, steps_to_reach
from limits.projected.regimes import lpsa_limit, regime_of
from limits.projected.search import steepest

_MOST_SIMULATED = 1e13
"""Steps × replicas × the state's size."""

_USUAL_STEPS = 10_000


@dataclass
class Answer:
    data: str = ""
    schedule: Schedule | None = None
    """The study's own, like the next four."""
    regime: str | None = None
    mse_rate: float | None = None
    forecast: list[tuple[int, float | None]] = field(default_factory=list)
    as_it_is: Plan | None = None
    best: Plan | None = None
    trial: PlanTrial | None = None
    intervals: list[tuple[IntervalRow, Estimate | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    diagram: Path | None = None

    @property
    def variant(self) -> str:
        return self.schedule.variant if self.schedule else "plain"


def answer(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Answer:
    """A question about a learning rate alone gets only the table of intervals."""
    if (question.dim, question.distance) != (None, None):
        raise InputError("--dim and --distance are for a sampler. For LPSA, give --target.")
    inputs.positive("--step-price", question.step_price)
    inputs.nonnegative("--projection-price", question.projection_price)
    problem, table = study.problem, study.algorithm
    assert isinstance(problem, Problem)
    assert isinstance(table, LPSATable | None)
    found = Answer(problem.summary, notes=[*study.warnings])
    table_only = question.target is None and question.learning_rate is not None
    with study.working() as warned:
        doing("Forecasting")
        x0 = problem.start(table.start if table else None)
        linearise(problem)  # A problem with no minimum is refused here, not in a note.
        if table:
            _describe(problem, table.schedule, study.sizes(_USUAL_STEPS), x0, found)
        target = (
            _own_error(found) if question.target is None and not table_only else question.target
        )
        _tabulate(problem, study.sizes(_USUAL_STEPS), x0, question, found)
        if target is not None:
            doing("Searching for the cheapest settings")
            _choose(problem, x0, target, question, found)
        if question.replicas:
            doing("Simulating")
            _simulate(problem, x0, question.replicas, study.seed, found)
    found.notes += warned
    if not table_only:
        found.diagram = study.save(_diagram(problem, found), out, "phases")
    return found


def _own_error(found: Answer) -> float:
    if found.forecast and (error := found.forecast[-1][1]) is not None:
        return error
    raise InputError(
        "there is no forecast of the study's own error to aim at. Give --target, the MSE to reach, "
        f"or --learning-rate and --steps. {' '.join(found.notes)}"
    )


def _describe(
    problem: Problem, schedule: Schedule, sizes: list[int], x0: Array, found: Answer
) -> None:
    """Settings that have no limit, or no forecast, are a reason to plan and not an error."""
    found.schedule = schedule
    found.regime = regime_of(problem, schedule)
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        try:
            if sizes:
                forecast = lpsa_forecast(problem, schedule, save_at=sizes, x0=x0)
                errors = np.ma.array(forecast.mse, mask=~forecast.reliable).tolist()
                found.forecast = list(zip(sizes, errors, strict=True))
                if None in errors:
                    found.notes.append(_why_unknown(problem, schedule, x0))
            limit = lpsa_limit(problem, schedule)
            found.notes += limit.notes
            found.mse_rate = 2 * schedule.alpha * limit.u_power
        except InputError as error:
            found.notes.append(str(error))


def _why_unknown(problem: Problem, schedule: Schedule, x0: Array) -> str:
    if schedule.gain(2, steepest(problem, x0)) > 2:
        return f"The study's early steps are unstable. {problem.step_advice(x0, schedule)}"
    return "The study's iterates are too far from the optimum for a forecast. Run it instead."


def _choose(problem: Problem, x0: Array, target: float, question: Question, found: Answer) -> None:
    found.best = best = lpsa_plan(
        problem,
        target=target,
        step_price=question.step_price,
        projection_price=question.projection_price,
        x0=x0,
        variant=found.variant,
    )
    if found.schedule is None:
        return
    try:
        steps = steps_to_reach(problem, found.schedule, x0, best.target, inputs.MOST_STEPS)
    except InputError:
        steps = None
    found.as_it_is = None if steps is None else replace(best, schedule=found.schedule, steps=steps)
    if found.as_it_is and found.as_it_is.reliable and found.as_it_is.cost < 0.98 * best.cost:
        found.notes.append(
            "The study's own settings are predicted to cost less. The search leaves out fixed "
            "intervals, offsets, and first steps that are unstable, which make a prediction less "
            "sure."
        )


def _tabulate(
    problem: Problem, sizes: list[int], x0: Array, question: Question, found: Answer
) -> None:
    own, eta0, alpha = found.schedule, question.learning_rate, question.decay
    offset = question.offset
    asked = (eta0, alpha, offset, question.steps) != (None, None, None, None)
    if not (asked or problem.feasible.binds):
        return
    if eta0 is None and own is not None:
        eta0, alpha = own.eta0, own.alpha if alpha is None else alpha
        if offset is None and alpha:
            offset = own.offset
    steps = question.steps or (min(sizes[-1], inputs.MOST_STEPS) if sizes else None)
    try:
        if eta0 is None or steps is None:
            raise InputError("A table of averaging intervals needs --learning-rate and --steps.")
        inputs.positive("--learning-rate", eta0)
        if not 0 <= (alpha or 0) <= 1:
            raise InputError(f"--decay must be from 0 to 1, but is {alpha}.")
        if offset and not alpha:
            raise InputError("offset has no effect on a constant rate. Give --decay too.")
        rows = lpsa_intervals(
            problem, eta0=eta0, alpha=alpha or 0, offset=offset or 0, steps=steps, x0=x0
        )
        found.intervals = [(row, None) for row in rows]
    except InputError as error:
        if asked:
            message = str(error).replace("eta0", "--learning-rate").replace("offset", "--offset")
            raise InputError(message) from None
        found.notes.append(f"No table of intervals. {error}")


def _simulate(problem: Problem, x0: Array, replicas: int, seed: int, found: Answer) -> None:
    rows = [row for row, _ in found.intervals]
    steps = sum(row.steps for row in rows) + (2 * found.best.steps if found.best else 0)
    if steps * replicas * problem.dim > _MOST_SIMULATED:
        raise InputError(
            f"Simulating {steps:,} steps for {replicas:,} replicas would take hours. Use fewer "
            "replicas, a larger target or fewer steps, or leave --simulate out."
        )
    try:
        if found.best:
            found.trial = try_plan(found.best, replicas=replicas, rng=seed)
        for i, row in enumerate(rows):
            found.intervals[i] = row, try_interval(problem, row, x0=x0, replicas=replicas, rng=seed)
    except DivergenceError as error:
        found.notes.append(
            f"The simulation diverged, so do not trust what it left untested. {error}"
        )


@pages.own_settings()
def _diagram(problem: Problem, found: Answer) -> Figure:
    named = {"the plan": found.best and found.best.schedule, "this study": found.schedule}
    marks = {name: schedule for name, schedule in named.items() if schedule}
    kinds = ("step", "projection")[: 1 + problem.feasible.binds]
    figure = Figure((5.4 * len(kinds), 4.4), dpi=150, layout="constrained")
    for ax, per in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        phases(problem, ax, per=per, variant=found.variant, marks=marks)
    return figure
