"""What `limitlab plan` works out for a sampler, and how it shows that."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import compare
import figures
import limits
from compare.metropolis.burn_in import BurnInTrial, require_chains
from limitcore import text
from limitcore.errors import InputError
from limitcore.metropolis.step_size import Step, StepSchedule
from limitlab import schema, terminal
from limitlab.projected.plan_output import FORMAT
from limitlab.projected.planner import saved, working_on
from limitlab.schema.named_laws import start_of
from limitlab.studies.study import Outline
from limits.metropolis.tuning import DISTANCE, SamplerPlan

_NAMES = {"planned": "Planned schedule", "constant": "Stationary ell", "own": "This study"}


@dataclass(frozen=True, eq=False)
class Advice:
    plan: SamplerPlan
    trials: dict[str, BurnInTrial]
    notes: list[str]
    figure: Path


def advise(
    path: Path,
    study: Outline,
    out: Path,
    doing: Callable[[str], None],
    *,
    dim: int | None,
    distance: float | None,
    replicas: int,
) -> Advice:
    with working_on(path, out) as warned:
        if dim is None and not study.sizes:
            raise InputError("the plan needs the dimension N. Give --dim, or a [ladder].")
        dim, table = dim or study.sizes[-1], study.algorithm
        cold = table and not isinstance(table, schema.MALATable) and table.start != "stationary"
        if not cold and (replicas or distance is not None):
            raise InputError(
                "--distance and --simulate are about a burn-in, which needs rwm and a start in "
                '[algorithm] that is not "stationary". Add those, or leave the option out.'
            )
        if replicas:
            require_chains(study.problem, dim, DISTANCE if distance is None else distance, replicas)
        doing("Solving the limit")
        plan, notes = _plan(study, dim, distance)
        doing("Simulating")
        trials = {
            name: compare.try_burn_in(plan, of=name, replicas=replicas, rng=study.seed)
            for name, found in plan.burn_ins.items()
            if replicas and found.steps
        }
    notes += [*plan.notes, *warned]
    picture = saved(_figure(plan, trials), path, out, "tuning")
    return Advice(plan, trials, [*dict.fromkeys(notes)], picture)


def _plan(study: Outline, dim: int, distance: float | None) -> tuple[SamplerPlan, list[str]]:
    table: Any = study.algorithm
    if isinstance(table, schema.MALATable):
        note = "MALA's limit holds only in stationarity, so it gives no burn-in."
        return limits.mala_plan(study.problem, dim=dim, ell=table.ell), [note]
    options = {} if table is None else {"x0": start_of(table.start), "ell": table.ell}
    plan = limits.rwm_plan(study.problem, dim=dim, distance=distance, **options)
    return plan, ["For a schedule and a burn-in, give a cold start in [algorithm]."] * (
        not plan.burn_in
    )


def _figure(plan: SamplerPlan, trials: dict[str, BurnInTrial]) -> Figure:
    count = 3 if plan.burn_in else 1
    figure = Figure((4.9 * count, 3.9), dpi=150, layout="constrained")
    first, *rest = figure.subplots(1, count, squeeze=False)[0]
    figures.efficiency(plan, first)
    if rest:
        figures.schedule(plan, rest[0])
        figures.burn_in(plan, rest[1], trials=trials)
    return figure


def _written(ell: Step) -> Any:
    """As a study file takes it."""
    if isinstance(ell, StepSchedule):
        return str(ell) if ell.rows is None else ell.rows.tolist()
    return ell


def show(advice: Advice) -> None:
    plan = advice.plan
    terminal.heading(f"{plan.sampler} in stationarity, with N = {plan.dim:,}")
    named = {"Best": (plan.ell, plan.acceptance, plan.speed), "This study": plan.own}
    rows = [
        (
            name,
            *(f"{row[0] * factor:.4g}" for factor in (1, 2**0.5, plan.proposal_sd / plan.ell)),
            f"{row[1]:.3f}",
            f"{row[2]:.4g} ({row[2] / plan.speed:.0%})",
        )
        for name, row in named.items()
        if row
    ]
    terminal.show_table(("", "ell", "Classical ell", "Proposal sd", "Acceptance", "Speed"), rows)
    if plan.burn_in:
        _show_burn_ins(advice)
    if advice.notes:
        terminal.heading("Notes")
    for note in advice.notes:
        terminal.say(f"- {note}")
    terminal.say(f"Figure: {advice.figure}")


def _show_burn_ins(advice: Advice) -> None:
    plan = advice.plan
    terminal.heading(f"Burn-in from {plan.x0}, to within {plan.distance:g} of the target in KS")
    rows = []
    for name, found in plan.burn_ins.items():
        row = [_NAMES[name], "not reached", "-"]
        if found.steps is not None:
            row[1:] = text.size(found.steps), f"{found.time:.3g}"
        if trial := advice.trials.get(name):
            steps = trial.steps and "{:,.0f} [{:,.0f}, {:,.0f}]".format(*trial.steps)
            row.append(steps or "over twice as many")
        rows.append(row + ["-"] * (bool(advice.trials) and not trial))
    terminal.show_table(["", "Steps", "t = k/N", *["Simulated steps"] * bool(advice.trials)], rows)
    varies = isinstance(plan.schedule, StepSchedule)
    terminal.say(f"In a study file, under [algorithm]{', as rows of t and ell' * varies}:")
    terminal.say(f"    ell = {_written(plan.schedule) if varies else f'{plan.schedule:.4g}'}")


def print_json(advice: Advice) -> None:
    plan, columns = advice.plan, ("ell", "acceptance", "speed")
    contents = {
        "format": FORMAT,
        "sampler": plan.sampler.lower(),
        "dim": plan.dim,
        "stationary": {name: getattr(plan, name) for name in (*columns, "proposal_sd")},
        "study": plan.own and dict(zip(columns, plan.own, strict=True)),
        "curve": dict(zip(columns, plan.curve.T.tolist(), strict=True)),
        "distance": plan.distance,
        "burn_in": {
            name: {
                "ell": _written(found.ell),
                "time": found.time,
                "steps": found.steps,
                "simulated_steps": (trial := advice.trials.get(name))
                and trial.steps
                and trial.steps._asdict(),
            }
            for name, found in plan.burn_ins.items()
        },
        "notes": advice.notes,
        "figure": str(advice.figure),
    }
    print(json.dumps(contents, indent=1, allow_nan=False))
