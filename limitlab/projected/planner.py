"""What `limitlab plan` works out for LPSA, and the steps that a sampler's plan shares."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import compare
import figures
import limits
from compare.projected.trials import Trial
from compare.results import Estimate
from limitcore import inputs
from limitcore.errors import DivergenceError, InputError, LimitWarning
from limitcore.schedule import Schedule
from limitlab.report import pages
from limitlab.store import output
from limitlab.studies.study import Outline, blaming
from limits.projected.intervals import IntervalRow
from limits.projected.linearisation import linearise
from limits.projected.planning import Plan, steps_to_reach
from limits.projected.regimes import regime_of
from limits.projected.search import steepest

_MOST_SIMULATED = 1e13
"""Steps × replicas × the state's size."""


class Question(NamedTuple):
    target: float | None
    step_price: float
    projection_price: float
    learning_rate: float | None
    decay: float | None
    steps: int | None
    replicas: int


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
    trial: Trial | None = None
    intervals: list[tuple[IntervalRow, Estimate | None]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    diagram: Path | None = None

    @property
    def variant(self) -> str:
        return self.schedule.variant if self.schedule else "plain"


@contextmanager
def working_on(path: Path, out: Path) -> Iterator[list[str]]:
    """Errors name the study. Once the block ends, the list holds its warnings, each once."""
    if out.exists():
        output.make_folder(out)
    warned: list[str] = []
    with (
        warnings.catch_warnings(record=True, action="always", category=LimitWarning) as caught,
        blaming(path.name),
        threadpool_limits(1),
    ):
        yield warned
    warned += dict.fromkeys(str(w.message) for w in caught if w.category is LimitWarning)


def saved(figure: Figure, path: Path, out: Path, kind: str) -> Path:
    """A figure of the study at this path, in a folder that is made if need be."""
    with output.locked(out), output.draft(out) as stage:
        (stage / "plots").mkdir()
        if (out / "plots").exists():
            output.make_folder(out / "plots")
        png = pages.save(figure, stage / "plots" / f"{output.file_stems([path.stem])[0]}-{kind}")
    return out / png.relative_to(stage)


def answer(
    path: Path, study: Outline, question: Question, out: Path, doing: Callable[[str], None]
) -> Answer:
    """`doing` is told of each stage. A question about a learning rate alone gets only the table."""
    inputs.positive("--step-price", question.step_price)
    inputs.nonnegative("--projection-price", question.projection_price)
    found, table_only = Answer(), question.target is None and question.learning_rate is not None
    found.notes += study.warnings
    with working_on(path, out) as warned:
        doing("Forecasting")
        x0, found.data = (
            study.problem.start(getattr(study.algorithm, "start", None)),
            study.problem.summary,
        )
        linearise(study.problem)  # A problem with no minimum is refused here, not in a note.
        _describe(study, x0, found)
        target = question.target
        if target is None and not table_only:
            target = _own_error(found)
        _tabulate(study, x0, question, found)
        if target is not None:
            doing("Searching for the cheapest settings")
            _choose(study, x0, question._replace(target=target), found)
        if question.replicas:
            doing("Simulating")
            _simulate(study, x0, question.replicas, found)
    found.notes += warned
    if not table_only:
        found.diagram = saved(_diagram(study, found), path, out, "phases")
    return found


def _own_error(found: Answer) -> float:
    if found.forecast and (error := found.forecast[-1][1]) is not None:
        return error
    raise InputError(
        "there is no forecast of the study's own error to aim at. Give --target, the MSE to reach, "
        f"or --learning-rate and --steps. {' '.join(found.notes)}"
    )


def _describe(study: Outline, x0: np.ndarray, found: Answer) -> None:
    """Settings that have no limit, or no forecast, are a reason to plan and not an error."""
    if study.algorithm is None:
        return
    found.schedule = schedule = study.algorithm.schedule
    found.regime = regime_of(study.problem, schedule)
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        try:
            if study.sizes:
                forecast = limits.lpsa_forecast(study.problem, schedule, save_at=study.sizes, x0=x0)
                errors = np.ma.array(forecast.mse, mask=~forecast.reliable).tolist()
                found.forecast = list(zip(study.sizes, errors, strict=True))
                if None in errors:
                    found.notes.append(_why_unknown(study, schedule, x0))
            limit = limits.lpsa_limit(study.problem, schedule)
            found.notes += limit.notes
            found.mse_rate = 2 * schedule.alpha * limit.u_power
        except InputError as error:
            found.notes.append(str(error))


def _why_unknown(study: Outline, schedule: Schedule, x0: np.ndarray) -> str:
    if schedule.gain(2, steepest(study.problem, x0)) > 2:
        return f"The study's early steps are unstable. {study.problem.step_advice(x0)}"
    return "The study's iterates are too far from the optimum for a forecast. Run it instead."


def _choose(study: Outline, x0: np.ndarray, question: Question, found: Answer) -> None:
    assert question.target is not None
    found.best = best = limits.lpsa_plan(
        study.problem,
        target=question.target,
        step_price=question.step_price,
        projection_price=question.projection_price,
        x0=x0,
        variant=found.variant,
    )
    if found.schedule is None:
        return
    try:
        steps = steps_to_reach(study.problem, found.schedule, x0, best.target, inputs.MOST_STEPS)
    except InputError:
        steps = None
    found.as_it_is = None if steps is None else replace(best, schedule=found.schedule, steps=steps)
    if found.as_it_is and found.as_it_is.reliable and found.as_it_is.cost < 0.98 * best.cost:
        found.notes.append(
            "The study's own settings are predicted to cost less. The search leaves out fixed "
            "intervals, and first steps that are unstable, which make a prediction less sure."
        )


def _tabulate(study: Outline, x0: np.ndarray, question: Question, found: Answer) -> None:
    own, eta0, alpha = found.schedule, question.learning_rate, question.decay
    asked = (eta0, alpha, question.steps) != (None, None, None)
    if not (asked or study.problem.feasible.binds):
        return
    if eta0 is None and own is not None:
        eta0, alpha = own.eta0, own.alpha if alpha is None else alpha
    steps = question.steps or (study.sizes[-1] if study.sizes else None)
    try:
        if eta0 is None or steps is None:
            raise InputError("A table of averaging intervals needs --learning-rate and --steps.")
        inputs.positive("--learning-rate", eta0)
        if not 0 <= (alpha or 0) <= 1:
            raise InputError(f"--decay must be from 0 to 1, but is {alpha}.")
        rows = limits.lpsa_intervals(study.problem, eta0=eta0, alpha=alpha or 0, steps=steps, x0=x0)
        found.intervals = [(row, None) for row in rows]
    except InputError as error:
        if asked:
            raise InputError(str(error).replace("eta0", "--learning-rate")) from None
        found.notes.append(f"No table of intervals. {error}")


def _simulate(study: Outline, x0: np.ndarray, replicas: int, found: Answer) -> None:
    rows = [row for row, _ in found.intervals]
    steps = sum(row.steps for row in rows) + (2 * found.best.steps if found.best else 0)
    if steps * replicas * study.problem.dim > _MOST_SIMULATED:
        raise InputError(
            f"Simulating {steps:,} steps for {replicas:,} replicas would take hours. Use fewer "
            "replicas, a larger target or fewer steps, or leave --simulate out."
        )
    options: dict[str, Any] = {"replicas": replicas, "rng": study.seed}
    try:
        if found.best:
            found.trial = compare.try_plan(found.best, **options)
        for i, row in enumerate(rows):
            found.intervals[i] = row, compare.try_interval(study.problem, row, x0=x0, **options)
    except DivergenceError as error:
        found.notes.append(
            f"The simulation diverged, so do not trust what it left untested. {error}"
        )


def _diagram(study: Outline, found: Answer) -> Figure:
    named = {"the plan": found.best and found.best.schedule, "this study": found.schedule}
    marks = {name: schedule for name, schedule in named.items() if schedule}
    kinds = ("step", "projection")[: 1 + study.problem.feasible.binds]
    figure = Figure((5.4 * len(kinds), 4.4), dpi=150, layout="constrained")
    for ax, per in zip(figure.subplots(1, len(kinds), squeeze=False)[0], kinds, strict=True):
        figures.phases(study.problem, ax, per=per, variant=found.variant, marks=marks)
    return figure
