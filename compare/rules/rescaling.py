"""Put a rule's iterates on the scale and the clock of their limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np

from compare.driver.runs import RescaledRuns
from compare.pairing import Request
from discrete.rules.iterate import RuleSetup
from discrete.saves import Counts
from limitcore.curves import bisected
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import History, InitialCondition, Run, Setup, recorded
from limitcore.schedule import Schedule, clock_between

_LAG_ROUNDING = 0.005
"""A lag of a few steps is off by more than this share, which would pass for a gap."""
Centre = Callable[[Array], Array]
"""What x tends to at each time on the clock Σ η, as (times, dim)."""


@dataclass(frozen=True, eq=False)
class Rung:
    """Some saves of one run: all of them at a constant step, and one under a schedule."""

    run: Run
    saves: slice
    schedule: Schedule
    setup: RuleSetup | None
    """None for iterates that another program made."""

    @property
    def average(self) -> bool:
        return bool(self.setup and self.setup.average)

    @property
    def steps(self) -> Counts:
        if self.setup:
            return self.setup.saves.steps[self.saves]
        times = self.run.times[self.saves]
        return np.rint(times if self.schedule.alpha else times / self.schedule.eta0).astype(
            np.int64
        )

    @property
    def size(self) -> float:
        return float(self.steps[-1]) if self.schedule.alpha else self.schedule.eta0

    @property
    def averaged_steps(self) -> int:
        """How many steps the average of the last save takes in."""
        assert self.setup is not None
        return int(self.steps[-1]) - self.setup.averaged_from

    def scale(self, steps: Counts) -> Array:
        """Of the errors: √η, or 1/√n for the average."""
        n = np.maximum(steps, 1)
        return n**-0.5 if self.average else np.sqrt(self.schedule.step_size(n))

    def clock(self, steps: Counts) -> Array:
        return np.log(np.maximum(steps, 0.5)) if self.average else self.schedule.clock(steps)

    def step_before(self, lag: float) -> int:
        """Find the recorded step that lies this long before the last save, on the clock."""
        assert self.setup is not None
        saves = self.setup.saves
        steps = np.concatenate([saves.steps, saves.earlier, saves.history.ravel()])
        lags = self.clock(self.steps[-1:]) - self.clock(steps)
        return int(steps[np.abs(lags - lag).argmin()])

    def step_after(self, first: int, lag: float) -> int | None:
        """Find the step that lies one lag after another, unless whole steps miss that lag."""
        return _step_after(self.schedule, self.average, first, float(lag))

    def rescaled(self, x: Array, steps: Counts, centre: Centre) -> Array:
        return (x - centre(self.schedule.clock(steps))) / self.scale(steps)[:, None]


@lru_cache(maxsize=4096)
def _step_after(schedule: Schedule, average: bool, first: int, lag: float) -> int | None:
    """Each check of the dynamics asks for the same steps, and so does each look of a search."""

    def passed(steps: Array) -> Array:
        if average:
            return np.log(steps / first)
        return clock_between(schedule, first, steps)

    start = np.array([float(first)])
    later = bisected(lambda steps: passed(np.rint(steps)) < lag, start, 1e3 * start, 64)[1]
    last = np.rint(later)
    return int(last[0]) if np.isclose(passed(last)[0], lag, rtol=_LAG_ROUNDING) else None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Rescaled(Setup):
    rung: Rung
    centre: Centre
    over: str
    expected_rate: float
    stationary: bool
    burn_in: float | None

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        origin = InitialCondition(0.0, np.zeros(self.rung.run.values.shape[2]))
        return "stationary" if self.stationary else origin

    @property
    def clock(self) -> str:
        return "time, log n" if self.rung.average else "time, Σ η"

    def trace(self, run: Run) -> tuple[Array, Array]:
        if self.rung.setup is None:
            return super().trace(run)
        steps, paths = self.rung.setup.shown_paths(run.seed or 0)
        times = self.rung.clock(steps)
        return times - times[0], self.rung.rescaled(paths, steps, self.centre)


def rungs_of(runs: Sequence[Run], schedule: Schedule | None) -> list[Rung]:
    """In order of approach to the limit. `schedule` is for runs that do not know theirs."""
    found = []
    for run in runs:
        setup = run.setup if isinstance(run.setup, RuleSetup) else None
        if setup is None and (run.setup is not None or (schedule is None and run.size is None)):
            raise InputError(
                "The limit of a rule needs runs from discrete.iterate. For iterates of your own, "
                "give Run(values, times=n) with a schedule, or Run(values, times, size=η) without "
                "one."
            )
        own = setup.schedule if setup else schedule or Schedule.constant(run.size or 1.0)
        if not (own.alpha or run.size):
            raise InputError(
                "One constant step has no limit in n. Give iterate step_sizes instead."
            )
        parts = [slice(i, i + 1) for i in range(len(run.times))] if own.alpha else [slice(None)]
        found += [Rung(run, part, own, setup) for part in parts]
    kinds = {(r.schedule.alpha, r.average, r.setup and r.setup.program.identity) for r in found}
    starts = {isinstance(r.setup.start, InitialCondition) for r in found if r.setup}
    if len(kinds) > 1 or len(starts) > 1:
        raise InputError(
            "The runs of one ladder must share their rule and settings. Check them apart."
        )
    return sorted(found, key=lambda rung: rung.size, reverse=not found[0].schedule.alpha)


def expected_rate(rung: Rung) -> float:
    """The errors fall like √η, and the average's like n^(α − 1) or n^(½ − α). Expect half."""
    alpha = rung.schedule.alpha
    rate = min(1 - alpha, alpha - 0.5) / 2 if rung.average and alpha else (alpha or 1.0) / 4
    return max(rate, 0.02)


def rescaled(
    request: Request, rungs: Sequence[Rung], centre: Centre, *, stationary: bool
) -> RescaledRuns:
    last = rungs[-1]
    over = "steps" if (alpha := last.schedule.alpha) else "step size"
    about = partial(_Rescaled, centre=centre, over=over, expected_rate=expected_rate(last))
    about = partial(about, stationary=stationary, burn_in=last.setup and last.setup.burn_in)
    runs = [_run(rung, about(rung=rung)) for rung in rungs]
    symbol = request.parameter or ("n" if alpha else "η")
    found = RescaledRuns.of(replace(request, runs=runs, parameter=symbol))
    found = replace(found, has_origin=not stationary)
    if last.average:
        return replace(found, label="w", meaning=" = √n (average − x*)")
    return replace(found, label="u", meaning=f" = (x − {'x*' if stationary else 'ODE'})/√η")


def _run(rung: Rung, setup: _Rescaled) -> Run:
    run, steps, saves = rung.run, rung.steps, rung.saves
    if setup.stationary and len(steps) > 1:  # Of iterates that were saved elsewhere.
        steps, saves = steps[-1:], slice(-1, None)
    times = np.zeros(1) if setup.stationary else run.times
    fields: dict[str, object] = {}
    if rung.setup and run.earlier is not None and run.history is not None:
        earlier, history = rung.setup.saves.earlier[saves], rung.setup.saves.history
        fields["earlier"] = rung.rescaled(run.earlier[:, saves], earlier, setup.centre)
        fields["earlier_times"] = times - (rung.clock(steps) - rung.clock(earlier))
        if history.size:
            own = np.arange(history.size).reshape(history.shape)[saves][-1]
            back = history.ravel()[own]
            values = rung.rescaled(run.history.values[:, own], back, setup.centre)
            lags = rung.clock(steps[-1:]) - rung.clock(np.append(back, steps[-1]))
            fields["history"] = History(times[-1] - lags, values)
    values = rung.rescaled(run.values[:, saves], steps, setup.centre)
    known = {"size": rung.size, "setup": setup, "seed": run.seed, "names": run.names}
    return recorded(values=values, times=times, **known, **fields)
