"""What `limitlab plan` works out for an update rule: its limit, and from what size that holds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from compare.checking import check
from compare.measures import Tolerance
from compare.rules.planning import Approach, approach
from figures import style
from limitcore import inputs, text
from limitcore.errors import InputError
from limitlab import terminal
from limitlab.family import Advice, Outline, Question
from limitlab.report import pages
from limitlab.rules.tables import RuleTable, StudiedRule
from limitlab.schema.base import LadderTable

_MOST_SIMULATED = 1e12
"""Steps × replicas."""
_CAVEAT = (
    "The forecast has only the mean and the covariance, to first order. Skewed noise or a start "
    "far from x* can delay the limit further. --simulate 32768 tests that size."
)


def plan(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Advice:
    model, table = study.problem, study.algorithm
    if not (isinstance(model, StudiedRule) and isinstance(table, RuleTable)):
        raise InputError(f"{study.path.name} needs an [algorithm] table that names the rule.")
    if question._replace(replicas=0) != Question():
        raise InputError("The plan of an update rule takes only --simulate. Leave the others out.")
    listed = study.ladder.times if study.ladder else None
    with study.working() as warned:
        doing("Measuring the limit")
        limit, trial = table.limit(model, study.seed), None
        times = None if listed is None else inputs.increasing("times", listed)
        found = approach(limit, study.tolerance, average=table.average, times=times)
        if question.replicas and (size := found.holds_from):
            doing("Simulating")
            if question.replicas * (size if table.falling_steps else 1 / size) > _MOST_SIMULATED:
                raise InputError(
                    f"The size {text.size(size)} is too far to simulate. Drop --simulate."
                )
            runs = table.run(
                model, LadderTable(sizes=[size], times=listed), question.replicas, study.seed
            )
            trial = check(runs, limit, tolerance=study.tolerance, rng=study.seed)
    symbol = "n" if table.falling_steps else "η"
    picture = study.save(_figure(found, symbol, study.tolerance), out, "approach")
    notes = [*study.warnings, *warned, *limit.notes, *([] if trial else [_CAVEAT])]
    record: dict[str, object] = {
        "parameter": symbol,
        "holds_from": found.holds_from,
        "notes": notes,
    }
    record |= {"simulated": trial and {"verdict": trial.verdict, "summary": trial.summary}}
    for name in ("optimum", "jacobian", "noise_cov") if times is None else ():
        record |= {key: getattr(limit, key).tolist() for key in (name, f"{name}_error")}

    if times is None and model.rule.prox:
        record["active"] = list(limit.active)

    def show() -> None:
        for line in repr(limit).splitlines():
            terminal.say(line)
        if found.holds_from is None:
            terminal.say(
                f"By its forecast, the limit does not hold even at {symbol} = "
                f"{text.size(found.sizes[-1])}."
            )
        else:
            terminal.say(
                f"By its forecast, the limit holds from {symbol} = {text.size(found.holds_from)} "
                "on."
            )
        if trial:
            terminal.say(f"A run at that size: {trial.verdict}. {trial.summary}")
        for note in notes:
            terminal.say(f"Note: {note}")
        terminal.say(f"Figure: {picture}")

    return Advice(show, record | {"figure": str(picture)})


@pages.own_settings()
def _figure(found: Approach, symbol: str, tolerance: Tolerance) -> Figure:
    figure = Figure(style.SIZE, dpi=150, layout="constrained")
    axis = "steps n" if symbol == "n" else "step size η"
    ax = style.prepare(figure.add_subplot(), "forecast gap from the limit", axis, "gap in W₁")
    shown = np.where(np.isfinite(found.gaps), found.gaps, np.nan)
    style.forecast_line(ax, found.sizes, shown)
    ax.axhline(tolerance.w1, color=style.ink(), linewidth=1, label="tolerance")
    if found.holds_from:
        label = f"holds from {symbol} = {text.size(found.holds_from)}"
        ax.axvline(found.holds_from, color=style.ink(), linewidth=1, linestyle=":", label=label)
    ax.set(xscale="log", yscale="log", ylim=(tolerance.w1 / 100, 200 * tolerance.w1))
    ax.xaxis.set_inverted(symbol != "n")
    style.finish(ax, log_y=True)
    return figure
