"""LPSA's plan as text, and as JSON."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from limitcore import text
from limitcore.schedule import Schedule
from limitlab import terminal
from limitlab.family import Advice, Outline, Question
from limitlab.projected.planner import Answer
from limitlab.projected.planner import answer as work_out
from limits.projected.planning import ASSUMPTIONS, Plan

_ROUGH = "? A rough guess: the iterates are too far from the optimum. Use --simulate."


def plan(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Advice:
    answer = work_out(study, question, out, doing)
    return Advice(partial(_show, answer), _record(answer))


def _show(answer: Answer) -> None:
    if answer.data:
        terminal.say(answer.data)
    if answer.schedule:
        rate = "" if answer.mse_rate is None else f" In the limit MSE ∝ n^(−{answer.mse_rate:.3g})."
        terminal.heading("This study")
        terminal.say(f"{answer.schedule}: the {answer.regime} regime.{rate}")
    if answer.forecast:
        rows = [(text.size(n), "unknown" if e is None else f"{e:.3g}") for n, e in answer.forecast]
        terminal.show_table(("Steps", "Predicted MSE"), rows)
    if answer.best:
        _show_best(answer, answer.best)
    if answer.intervals:
        _show_intervals(answer)
    terminal.heading("Assumptions and notes")
    for line in (*_assumptions(answer), *answer.notes):
        terminal.say(f"- {line}")
    if answer.diagram:
        terminal.say(f"Phase diagram: {answer.diagram}")


def _show_best(answer: Answer, best: Plan) -> None:
    terminal.heading(
        f"The cheapest way to an MSE of {best.target:.3g}, at {best.step_price:g} a step and "
        f"{best.projection_price:g} a projection"
    )
    rows = [
        (
            name,
            str(p.schedule),
            p.regime,
            text.size(p.steps) + ("" if p.reliable else " ?"),
            *map(text.amount, (p.projections, p.cost)),
        )
        for name, p in (("Plan", best), ("This study", answer.as_it_is))
        if p
    ]
    terminal.show_table(("", "Settings", "Regime", "Steps", "Projections", "Cost"), rows)
    if not all(p.reliable for p in (best, answer.as_it_is) if p):
        terminal.say(_ROUGH)
    if answer.schedule and not answer.as_it_is:
        terminal.say("The study's own settings are not predicted to reach it within 10¹² steps.")
    if answer.trial:
        terminal.say(repr(answer.trial))
    terminal.say("In a study file, under [algorithm]:")
    settings = dict(vars(best.schedule))
    if not (answer.schedule and answer.schedule.offset):  # Otherwise the study's own must go.
        del settings["offset"]
    for key, value in settings.items():
        if value not in (None, "plain"):
            terminal.say(f"    {key} = {json.dumps(value)}")


def _show_intervals(answer: Answer) -> None:
    first, simulated = answer.intervals[0]
    rate = _learning_rate(first.schedule)
    terminal.heading(f"Averaging at fixed intervals, for {text.size(first.steps)} steps at {rate}")
    header = ["Interval", "Rounds", "Excess loss", "Ratio", "MSE", "Simulated loss"]
    rows = [
        (
            f"{row.interval:,}",
            f"{row.rounds:,}",
            f"{row.excess_loss:.3g}{'' if row.reliable else ' ?'}",
            f"× {row.excess_loss / first.excess_loss:.3g}" if first.excess_loss else "-",
            f"{row.mse:.3g}",
            *(["{:.3g} [{:.3g}, {:.3g}]".format(*measured)] if measured else []),
        )
        for row, measured in answer.intervals
    ]
    terminal.show_table(header if simulated else header[:-1], rows)
    if not all(row.reliable for row, _ in answer.intervals):
        terminal.say(_ROUGH)


def _learning_rate(schedule: Schedule) -> str:
    if not schedule.alpha:
        return f"a constant learning rate of {schedule.eta0:g}"
    base = f"(n + {schedule.offset:.10g})" if schedule.offset else "n"
    return f"a learning rate of {schedule.eta0:g}/{base}^{schedule.alpha:g}"


def _record(answer: Answer) -> dict[str, object]:
    trial, schedule = answer.trial, answer.schedule
    return {
        "study": schedule
        and {
            "settings": vars(schedule),
            "regime": answer.regime,
            "mse_rate": answer.mse_rate,
            "forecast": [{"steps": n, "mse": mse} for n, mse in answer.forecast],
            "to_target": _plan(answer.as_it_is),
        },
        "plan": _plan(answer.best),
        "simulated": trial
        and {"mse": trial.mse._asdict(), "cost": trial.cost and trial.cost._asdict()},
        "intervals": [
            {
                name: getattr(row, name)
                for name in ("interval", "rounds", "steps", "excess_loss", "mse", "reliable")
            }
            | {"simulated_excess_loss": measured and measured._asdict()}
            for row, measured in answer.intervals
        ],
        "assumptions": _assumptions(answer),
        "notes": answer.notes,
        "phase_diagram": answer.diagram and str(answer.diagram),
    }


def _assumptions(answer: Answer) -> tuple[str, ...]:
    return answer.best.assumptions if answer.best else ASSUMPTIONS


def _plan(plan: Plan | None) -> dict[str, object] | None:
    if plan is None:
        return None
    prices = ("target", "step_price", "projection_price")
    names = ("regime", "reliable", *prices, "steps", "projections", "cost")
    return vars(plan.schedule) | {name: getattr(plan, name) for name in names}
