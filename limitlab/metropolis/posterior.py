"""A sampler on a regression's posterior: its [algorithm] table, and what `limitlab plan` shows."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar, NoReturn, Unpack

from matplotlib.figure import Figure
from pydantic import Field

from compare.metropolis.tuning.result import Tuning
from compare.metropolis.tuning.tune import MAX_STEPS, PRECISION, REPLICAS, tune
from figures.metropolis import tuning as figures
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.posterior import HasPosterior
from limitlab import terminal
from limitlab.family import Advice, Outline, Question
from limitlab.report import pages
from limitlab.schema.base import START_KEYS, AlgorithmTable, AnyAlgorithm, LadderTable, Numbers

_ONLY_A_PLAN = (
    "A sampler on a regression's posterior has no limit to check. Tune it with limitlab plan."
)


class PosteriorTable(AlgorithmTable[HasPosterior]):
    """Its keys are arguments of `tune`. It has a plan, but no ladder and no limit."""

    sampler: ClassVar[str]
    problems = ("least-squares", "logistic", "softmax", "iid", "synthetic", "lincons")

    cov: Numbers | None = None
    length: float | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)
    precision: float = PRECISION
    max_steps: float = MAX_STEPS
    chains: int = REPLICAS

    def experiment(self, model: HasPosterior, table: LadderTable) -> NoReturn:
        raise InputError(_ONLY_A_PLAN)

    def ladder(self, model: HasPosterior, table: LadderTable, replicas: int) -> NoReturn:
        raise InputError(_ONLY_A_PLAN)

    def limit(self, model: HasPosterior, seed: int) -> NoReturn:
        raise InputError(_ONLY_A_PLAN)

    def run(
        self,
        model: HasPosterior,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> NoReturn:
        raise InputError(_ONLY_A_PLAN)


class RWMOnPosterior(PosteriorTable):
    sampler = "rwm"


class MALAOnPosterior(PosteriorTable):
    sampler = "mala"


class HMCOnPosterior(PosteriorTable):
    sampler = "hmc"


TABLES: dict[str, type[AnyAlgorithm]] = {
    table.sampler: table for table in (RWMOnPosterior, MALAOnPosterior, HMCOnPosterior)
}


def plan(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Advice:
    if question != Question():
        raise InputError(
            "The plan for a posterior takes only --out and --json. Its settings are keys of "
            "[algorithm], such as cov and chains."
        )
    table = study.algorithm
    assert isinstance(table, PosteriorTable)
    assert isinstance(study.problem, HasPosterior)
    with study.working() as warned:
        tuned = tune(
            study.problem,
            x0=table.start,
            sampler=table.sampler,
            cov=table.cov,
            length=table.length,
            precision=table.precision,
            max_steps=inputs.count("max_steps", table.max_steps, most=inputs.MOST_STEPS),
            replicas=table.chains,
            rng=study.seed,
            progress=lambda share: doing(f"Running the chains: {share:.0%}"),
        )
    prior = study.problem.posterior().precision
    notes = [
        getattr(study.problem, "summary", ""),
        _prior_in_words(prior),
        *study.warnings,
        *warned,
    ]
    figure = study.save(_figure(tuned), out, "tuning")
    record = _record(tuned) | {"notes": [*tuned.notes, *notes], "figure": str(figure)}
    return Advice(partial(_show, tuned, notes, figure), record)


def _prior_in_words(precision: float) -> str:
    prior = f"N(0, {1 / precision:.3g}), from rows × ridge" if precision else "flat"
    return f"The likelihood is exp(−summed loss), and each weight's prior is {prior}."


@pages.own_settings()
def _figure(tuned: Tuning) -> Figure:
    figure = Figure((4.9, 3.9), dpi=150, layout="constrained")
    figures.efficiency(tuned, figure.subplots())
    return figure


def _show(tuned: Tuning, notes: list[str], figure: Path) -> None:
    terminal.heading(f"{tuned.sampler} on the posterior of {len(tuned.cov):,} weights")
    for paragraph in tuned.paragraphs():
        terminal.say(paragraph)
    header, *rows = tuned.rows()
    terminal.show_table(header, rows)
    terminal.heading("Notes")
    for note in notes:
        terminal.say(f"- {note}")
    terminal.say(f"Figure: {figure}")


def _record(tuned: Tuning) -> dict[str, object]:
    rule = tuned.rule
    columns = ("step", "acceptance", "efficiency", "standard_error")
    return {
        "sampler": tuned.sampler.lower(),
        "dim": len(tuned.cov),
        "step": tuned.step._asdict(),
        "acceptance": tuned.acceptance._asdict(),
        "efficiency": tuned.efficiency._asdict(),
        "length": tuned.length,
        "leapfrog_steps": tuned.leapfrog_steps,
        "rule": vars(rule) | {"cost": rule.cost._asdict()},
        "curve": dict(zip(columns, tuned.curve.T.tolist(), strict=True)),
        "cov": tuned.cov.tolist(),
        "target_cov": tuned.target_cov.tolist(),
        "mixing": {"chains": len(tuned.states), "steps": tuned.warm_up_steps, "r_hat": tuned.r_hat},
    }
