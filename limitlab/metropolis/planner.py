"""What `limitlab plan` works out for a sampler, and how it shows that."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from compare.metropolis.burn_in import BurnInTrial, require_chains, try_burn_in
from figures.metropolis import tuning as figures
from limitcore import text
from limitcore.engine.executor import Progress, stages
from limitcore.errors import InputError
from limitcore.metropolis.proposals import RWM, TRANSIENT_MALA, Target
from limitcore.metropolis.step_size import Step, StepSchedule, exponent
from limitlab import terminal
from limitlab.family import Advice, Outline, Question
from limitlab.metropolis import posterior
from limitlab.metropolis.tables import SamplerTable
from limitlab.report import pages
from limits.metropolis.tuning import DISTANCE, SamplerPlan, stationary_plan

_NAMES = {"planned": "Planned schedule", "constant": "Stationary ell", "own": "This study"}
_MOST_SLOWER = 1000
Trials = dict[str, BurnInTrial]

_USUAL_DIMENSION = 256


def plan(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Advice:
    if isinstance(study.algorithm, posterior.PosteriorTable):
        return posterior.plan(study, question, out, doing)
    target, table = study.problem, study.algorithm
    dim, distance, replicas = question.dim, question.distance, question.replicas
    if question != Question(dim=dim, distance=distance, replicas=replicas):
        raise InputError(
            "A sampler's plan takes --dim, --distance and --simulate. The rest is for LPSA."
        )
    assert isinstance(target, Target)
    assert isinstance(table, SamplerTable | None)
    cold, notes = table is not None and table.plans_burn_in and table.start != "stationary", []

    def progress(stage: str) -> Progress:
        return lambda share: doing(f"{stage}: {share:.0%}")

    with study.working() as warned:
        if dim is None and not study.sizes(_USUAL_DIMENSION):
            raise InputError("the plan needs the dimension N. Give --dim, or a [ladder].")
        dim = dim or study.sizes(_USUAL_DIMENSION)[-1]
        if not cold and (replicas or distance is not None):
            raise InputError(
                "--distance and --simulate are about a burn-in, which needs rwm or mala and a "
                'start in [algorithm] that is not "stationary". Add those, or leave the option out.'
            )
        if replicas:
            require_chains(target, dim, DISTANCE if distance is None else distance, replicas)
        doing("Solving the limit")
        if table is None:
            found = stationary_plan(RWM, target, dim=dim, ell=None)
        else:
            found = table.plan(target, dim, distance, progress("Planning the burn-in"))
        if not cold:
            notes.append(
                "For a schedule and a burn-in, give a cold start in [algorithm]."
                if table is None or table.plans_burn_in
                else f"{found.sampler}'s plan holds only in stationarity, so it gives no burn-in."
            )
        steps = {
            name: each.steps for name, each in found.burn_ins.items() if replicas and each.steps
        }
        # A step that stalls would take far longer to simulate than all the rest.
        fewest = min(steps.values(), default=0)
        tried = {name: count for name, count in steps.items() if count <= _MOST_SLOWER * fewest}
        reports = stages(progress("Simulating"), list(tried.values())) if tried else []
        trials = {
            name: try_burn_in(found, of=name, replicas=replicas, rng=study.seed, progress=report)
            for name, report in zip(tried, reports, strict=True)
        }
        if len(tried) < len(steps):
            notes.append(f"A burn-in over {_MOST_SLOWER:,} times the shortest was not simulated.")
    notes = list(dict.fromkeys([*notes, *found.notes, *warned]))
    figure = study.save(_figure(found, trials), out, "tuning")
    record = _record(found, trials) | {"notes": notes, "figure": str(figure)}
    return Advice(partial(_show, found, trials, notes, figure), record)


@pages.own_settings()
def _figure(plan: SamplerPlan, trials: Trials) -> Figure:
    count = 3 if plan.burn_in else 1
    figure = Figure((4.9 * count, 3.9), dpi=150, layout="constrained")
    first, *rest = figure.subplots(1, count, squeeze=False)[0]
    figures.efficiency(plan, first)
    if rest:
        figures.schedule(plan, rest[0])
        figures.burn_in(plan, rest[1], trials=trials)
    return figure


def _written(ell: Step) -> object:
    """As a study file takes it."""
    if isinstance(ell, StepSchedule):
        return str(ell) if ell.rows is None else ell.rows.tolist()
    return ell


def _show(plan: SamplerPlan, trials: Trials, notes: list[str], figure: Path) -> None:
    terminal.heading(f"{plan.sampler} in stationarity, with N = {plan.dim:,}")
    here, move = plan.at_dim, plan.at_rest
    named = {
        "Best, limit": (plan.ell, plan.acceptance, plan.speed),
        "Best, this N": (here.ell, here.acceptance, here.speed) if here else None,
        "This study": plan.own,
    }
    rows = [
        (
            name,
            *(f"{x:.4g}" for x in (row[0], row[0] * move.classical, move.size(row[0], plan.dim))),
            f"{row[1]:.3f}",
            f"{row[2]:.4g} ({row[2] / plan.speed:.0%})",
        )
        for name, row in named.items()
        if row
    ]
    header = "", "ell", "Classical ell", move.step_name.capitalize(), "Acceptance", "Speed"
    terminal.show_table(header, rows)
    if plan.burn_in:
        _show_burn_ins(plan, trials)
    if notes:
        terminal.heading("Notes")
    for note in notes:
        terminal.say(f"- {note}")
    terminal.say(f"Figure: {figure}")


def _show_burn_ins(plan: SamplerPlan, trials: Trials) -> None:
    terminal.heading(f"Burn-in from {plan.x0}, to within {plan.distance:g} of the target in KS")
    rows = []
    for name, found in plan.burn_ins.items():
        row = [_NAMES[name], "not reached", "-"]
        if found.steps is not None:
            row[1:] = text.size(found.steps), f"{found.time:.3g}"
        if trial := trials.get(name):
            steps = trial.steps and "{:,.0f} [{:,.0f}, {:,.0f}]".format(*trial.steps)
            row.append(steps or "over twice as many")
        elif trials:
            row.append("-")
        rows.append(row)
    clock = f"t = k/N{exponent(plan.proposal.power)}"
    terminal.show_table(["", "Steps", clock, "Simulated steps"][: len(rows[0])], rows)
    varies = isinstance(plan.schedule, StepSchedule)
    terminal.say(f"In a study file, under [algorithm]{', as rows of t and ell' if varies else ''}:")
    if plan.proposal is TRANSIENT_MALA:
        terminal.say('    scaling = "transient"')
    terminal.say(f"    ell = {_written(plan.schedule) if varies else f'{plan.schedule:.4g}'}")


def _record(plan: SamplerPlan, trials: Trials) -> dict[str, object]:
    columns = ("ell", "acceptance", "speed")
    return {
        "sampler": plan.sampler.lower(),
        "dim": plan.dim,
        "stationary": {name: getattr(plan, name) for name in (*columns, "proposal_sd")},
        "at_dim": plan.at_dim
        and {name: getattr(plan.at_dim, name) for name in (*columns, "proposal_sd")},
        "study": plan.own and dict(zip(columns, plan.own, strict=True)),
        "curve": dict(zip(columns, plan.curve.T.tolist(), strict=True)),
        "distance": plan.distance,
        "burn_in": {
            name: {
                "ell": _written(found.ell),
                "time": found.time,
                "steps": found.steps,
                "simulated_steps": (trial := trials.get(name))
                and trial.steps
                and trial.steps._asdict(),
            }
            for name, found in plan.burn_ins.items()
        },
    }
