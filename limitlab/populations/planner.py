"""What `limitlab plan` works out for a population: its limit, and from what size that holds."""

import math
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from compare.checking import check
from compare.measures import Tolerance
from compare.populations.planning import Approach, approach
from compare.results import Result
from discrete.populations.setup import PopulationSetup
from discrete.populations.simulator import checked_times
from figures import style
from limitcore import text
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.model import Population
from limitlab import terminal
from limitlab.family import Advice, Outline, Question
from limitlab.populations.subject import PopulationSubject
from limitlab.populations.tables import GillespieTable
from limitlab.report import pages
from limits.populations.limit import PopulationLimit, population_limit

_MOST_SIMULATED = 1e12
"""Jumps, of all the replicas."""
_MARKERS = "os^Dvx"
_NOT_THE_CLAIM = (
    "This plan is of the limit that is derived for [problem], not of the claim in [limit]. Only "
    "limitlab run tells whether that claim agrees."
)
_CAVEAT = (
    "This adds each count's shift, lattice and skewness, which partly cancel. So the limit may "
    "hold from a far smaller size, which limitlab run measures. The estimate knows nothing of "
    "extinction, or of a corner in a rate. --simulate 32768 tests it."
)


def plan(study: Outline, question: Question, out: Path, doing: Callable[[str], None]) -> Advice:
    model, table = study.problem, study.algorithm
    assert isinstance(model, Population)
    if question._replace(replicas=0) != Question():
        raise InputError("The plan of a population takes only --simulate. Leave the others out.")
    burn_in = table.burn_in if isinstance(table, GillespieTable) else None
    listed = study.ladder.times if study.ladder else None
    trial = None
    with study.working() as warned:
        doing("Deriving the limit")
        times, wait = checked_times(listed, burn_in, "[ladder] times")
        limit = population_limit(model)
        found = approach(limit, study.tolerance, times)
        if question.replicas and found.holds_from:
            doing("Simulating")
            unit = PopulationSubject(model, wait).size_unit(has_times=times is not None)
            setup = PopulationSetup.of(
                model, unit * math.ceil(found.holds_from / unit), times, wait
            )
            trial = _trial(setup, limit, question.replicas, study)
    picture = study.save(_figure(found, model.names, study.tolerance), out, "approach")
    notes = [*study.warnings, *warned, *found.remarks, *([] if trial else [_CAVEAT])]
    if study.has_a_claim:
        notes.insert(0, _NOT_THE_CLAIM)
    lines = (repr(limit) if times is None else str(limit.describe_flow(times[-1]))).splitlines()
    if found.holds_from:
        size = text.size(found.holds_from)
        lines.append(f"By a cautious estimate, a run at N = {size} agrees with this derived limit.")
    else:
        lines.append("The limit has no noise, so there are no fluctuations to check.")
    if trial:
        lines.append(
            f"A run at that size, against the derived limit: {trial.verdict}. {trial.summary}"
        )
    lines += [*(f"Note: {note}" for note in notes), f"Figure: {picture}"]

    def show() -> None:
        for line in lines:
            terminal.say(line)

    record = {
        "parameter": "N",
        "holds_from": found.holds_from,
        "species": list(model.names),
        "normal_from": found.sizes.tolist(),
        **_numbers(limit, times),
        "simulated": trial and {"verdict": trial.verdict, "summary": trial.summary},
        "notes": notes,
        "figure": str(picture),
    }
    return Advice(show, record)


def _trial(setup: PopulationSetup, limit: PopulationLimit, replicas: int, study: Outline) -> Result:
    if replicas * setup.jumps > _MOST_SIMULATED:
        raise InputError(f"N = {text.size(setup.size)} is too far to simulate. Drop --simulate.")
    run = setup.run(replicas, study.seed, Execution())
    return check(run, limit, tolerance=study.tolerance, rng=study.seed)


def _numbers(limit: PopulationLimit, times: Array | None) -> dict[str, object]:
    if times is not None:
        covs = [limit.fluctuation(t).cov().tolist() for t in times.tolist()]
        return {"times": times.tolist(), "path": limit.path(times).tolist(), "cov": covs}
    names = ("fixed_point", "jacobian", "noise_cov")
    return {name: getattr(limit, name).tolist() for name in names} | {"cov": limit.u.cov().tolist()}


@pages.own_settings()
def _figure(found: Approach, names: Sequence[str], tolerance: Tolerance) -> Figure:
    """Draw a line for each of the slowest species that are near the planned size."""
    figure = Figure(style.SIZE, dpi=150, layout="constrained")
    ax = style.prepare(figure.add_subplot(), "forecast gap from the limit", "size N", "gap in W₁")
    middle = found.holds_from or 1000.0
    sizes = np.geomspace(max(middle / 1000, 1), 100 * middle, 6)
    is_shown = (found.sizes > 0) & (found.sizes < sizes[-1])
    slowest = sorted(np.flatnonzero(is_shown).tolist(), key=lambda j: -found.sizes[j])
    for j, marker, color in zip(slowest, _MARKERS, cycle((style.RUN, style.SECOND)), strict=False):
        gaps = found.gaps[j] / sizes**0.5
        ax.plot(sizes, gaps, marker=marker, markersize=4, color=color, label=f" {names[j]}")
    ax.axhline(tolerance.w1, color=style.ink(), linewidth=1, label="tolerance")
    if found.holds_from:
        label = f"planned N = {text.size(middle)}"
        ax.axvline(middle, color=style.ink(), linewidth=1, linestyle=":", label=label)
    ax.set(xscale="log", yscale="log", xlim=sizes[[0, -1]])
    style.finish(ax, log_y=True)
    return figure
