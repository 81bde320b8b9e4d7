"""Put a rule's iterates on the scale and the clock of their limit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from compare.driver.runs import RescaledRuns
from compare.pairing import Request
from discrete.rules.iterate import RuleSetup, log_clock
from discrete.saves import Counts
from limitcore.curves import bisected
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.step_sizes import StepSizes
from limitcore.rules.time_scales import Indices
from limitcore.run import History, InitialCondition, Run, Setup, recorded

_LAG_ROUNDING = 0.005
"""A lag of a few steps is off by more than this share, which would pass for a gap."""
Clock = Callable[[ArrayLike, ArrayLike], Array]
Centre = Callable[[Array], Array]
"""What x tends to at each time on the clock Σ η, as (times, dim)."""


@dataclass(frozen=True, eq=False)
class Rung:
    """Some saves of one run: all of them at a constant step, and one under a schedule."""

    run: Run
    saves: slice
    schedule: StepSizes
    setup: RuleSetup | None
    """None for iterates that another program made."""
    rank: int | None = None
    """If given, the rung has only the coordinates of that time scale."""

    @property
    def average(self) -> bool:
        return bool(self.setup and self.setup.average)

    @property
    def has_one_clock(self) -> bool:
        return self.average or self.rank is not None or len(self.schedule.clocks) == 1

    @property
    def coordinates(self) -> Indices:
        if self.rank is None:
            return np.arange(self.schedule.dim)
        return self.schedule.time_scales.parts[self.rank]

    @property
    def steps(self) -> Counts:
        if self.setup:
            return self.setup.saves.steps[self.saves]
        times = self.run.times[self.saves]
        steps = times if self.schedule.falls else times / self.schedule.first
        return np.rint(steps).astype(np.int64)

    @property
    def size(self) -> float:
        return float(self.steps[-1]) if self.schedule.falls else self.schedule.first

    @property
    def averaged_steps(self) -> int:
        """How many steps the average of the last save takes in."""
        assert self.setup is not None
        return int(self.steps[-1]) - self.setup.averaged_from

    def scale(self, steps: ArrayLike) -> Array:
        """Of each coordinate's error: √η, or 1/√n for the average. Its last axis is all of x."""
        n = np.maximum(steps, 1)
        squares = 1 / n[..., None] if self.average else self.schedule(n)
        return np.sqrt(squares + np.zeros(self.schedule.dim))

    @property
    def time_between(self) -> Clock:
        return log_clock if self.average else self.schedule.clocks[self.rank or 0].between

    def step_before(self, lag: float) -> int:
        """Find the recorded step that lies this long before the last save, on the clock."""
        assert self.setup is not None
        steps = self.setup.plans[self.rank or 0].stops
        return int(steps[np.abs(self.time_between(steps, self.steps[-1]) - lag).argmin()])

    def step_after(self, first: int, lag: float) -> int | None:
        """Find the step that lies one lag after another, unless whole steps miss that lag."""
        return _step_after(self.time_between, first, float(lag))

    def rescaled(self, x: Array, steps: Counts, centre: Centre) -> Array:
        times = self.schedule.sequences[0].between(0, steps)
        errors = (x - centre(times)) / self.scale(steps)
        return errors if self.rank is None else errors[..., self.coordinates]


@lru_cache(maxsize=4096)
def _step_after(clock: Clock, first: int, lag: float) -> int | None:
    """Each check of the dynamics asks for the same steps, and so does each look of a search."""
    passed = partial(clock, first)
    start = np.array([float(first)])
    later = bisected(lambda steps: passed(np.rint(steps)) < lag, start, 1e3 * start, 64)[1]
    last = np.rint(later)
    return int(last[0]) if np.isclose(passed(last)[0], lag, rtol=_LAG_ROUNDING) else None


def end_of(rungs: Sequence[Rung]) -> float:
    """Give the latest time that runs from a start reach, or were asked to."""
    return float(max(max(rung.steps[-1] * rung.size, rung.run.times[-1]) for rung in rungs))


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
        origin = InitialCondition(0.0, np.zeros(len(self.rung.coordinates)))
        return "stationary" if self.stationary else origin

    @property
    def clock(self) -> str:
        return "time, log n" if self.rung.average else "time, Σ η"

    def trace(self, run: Run) -> tuple[Array, Array]:
        if self.rung.setup is None:
            return super().trace(run)
        steps, paths = self.rung.setup.shown_paths(run.seed or 0, self.rung.rank or 0)
        return self.rung.time_between(steps[0], steps), self.rung.rescaled(
            paths, steps, self.centre
        )


def rungs_of(runs: Sequence[Run], schedule: StepSizes | None) -> list[Rung]:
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
        constant = StepSizes.constant(run.size or 1.0, run.values.shape[2])
        own = setup.schedule if setup else schedule or constant
        if not (own.falls or run.size):
            raise InputError(
                "One constant step has no limit in n. Give iterate step_sizes instead."
            )
        parts = [slice(i, i + 1) for i in range(len(run.times))] if own.falls else [slice(None)]
        found += [Rung(run, part, own, setup) for part in parts]
    kinds = {
        (r.schedule.falls and r.schedule, r.average, r.setup and r.setup.program.identity)
        for r in found
    }
    starts = {isinstance(r.setup.start, InitialCondition) for r in found if r.setup}
    if len(kinds) > 1 or len(starts) > 1:
        raise InputError(
            "The runs of one ladder must share their rule and settings. Check them apart."
        )
    return sorted(found, key=lambda rung: rung.size, reverse=not found[0].schedule.falls)


def expected_rate(rung: Rung) -> float:
    """The errors fall like √η, and the average's like n^(α − 1) or n^(½ − α). Expect half.

    Two time scales part like the root of the ratio of their steps.
    """
    alphas = [each.tail.alpha for each in rung.schedule.clocks]
    if rung.average and rung.schedule.falls:
        return max(min(1 - alphas[-1], alphas[0] - 0.5) / 2, 0.02)
    slowest = min([alphas[0], *np.diff(alphas).tolist()]) if rung.schedule.falls else 1.0
    return max(slowest / 4, 0.02)


def rescaled(
    request: Request,
    rungs: Sequence[Rung],
    centre: Centre,
    *,
    stationary: bool,
    cycles: bool = False,
) -> RescaledRuns:
    """A law that `cycles` with the data never stops changing, so it cannot test our burn-in."""
    last = rungs[-1]
    over = "steps" if last.schedule.falls else "step size"
    about = partial(_Rescaled, centre=centre, over=over, expected_rate=expected_rate(last))
    is_tested = last.setup and not (cycles and last.setup.has_a_laws_burn_in)
    burn_in = last.setup.burn_in if last.setup and is_tested else None
    about = partial(about, stationary=stationary, burn_in=burn_in)
    runs = [_run(rung, about(rung=rung)) for rung in rungs]
    symbol = request.parameter or ("n" if last.schedule.falls else "η")
    found = RescaledRuns.of(replace(request, runs=runs, parameter=symbol))
    ladder = replace(found.ladder, offset=last.schedule.offset)
    found = replace(found, ladder=ladder, has_origin=not stationary)
    if last.average:
        return replace(found, label="w", meaning=" = √n (average − x*)")
    found = replace(found, label="u", meaning=f" = (x − {'x*' if stationary else 'ODE'})/√η")
    if last.rank is None:
        return found
    if len(last.schedule.clocks) == 2:
        return replace(found, label=f"the {('fast', 'slow')[last.rank]} part of u", meaning="")
    return replace(found, label=f"part {last.rank + 1} of u", meaning="")


def _run(rung: Rung, setup: _Rescaled) -> Run:
    run, steps, saves = rung.run, rung.steps, rung.saves
    if setup.stationary and len(steps) > 1:  # Of iterates that were saved elsewhere.
        steps, saves = steps[-1:], slice(-1, None)
    times = np.zeros(1) if setup.stationary else run.times
    fields: dict[str, object] = {}
    if rung.setup and rung.has_one_clock and run.earlier is not None and run.history is not None:
        plan = rung.setup.plans[rung.rank or 0]
        earlier = plan.earlier[saves]
        states = _further(rung, earlier) if rung.rank else run.earlier[:, saves]
        fields["earlier"] = rung.rescaled(states, earlier, setup.centre)
        fields["earlier_times"] = times - rung.time_between(earlier, steps)
        if plan.history.size:
            back = plan.history[saves][-1]
            values = rung.rescaled(_further(rung, back), back, setup.centre)
            lags = rung.time_between(np.append(back, steps[-1]), steps[-1])
            fields["history"] = History(times[-1] - lags, values)
    values = rung.rescaled(run.values[:, saves], steps, setup.centre)
    names = run.names
    if rung.rank is not None:
        names = tuple(names[j] if names else f"u[{j}]" for j in rung.coordinates)
    known = {"size": rung.size, "setup": setup, "seed": run.seed, "names": names}
    return recorded(values=values, times=times, **known, **fields)


def _further(rung: Rung, steps: Counts) -> Array:
    """Give the states after these steps, from the run's history."""
    assert rung.setup is not None
    assert rung.run.history is not None
    places = np.equal.outer(steps, rung.setup.further_steps).argmax(axis=1)
    return rung.run.history.values[:, places]
