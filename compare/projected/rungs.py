"""The rungs of an LPSA ladder: the iterates at a step, and shortly before it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from compare.driver.runs import RescaledRuns, lag_partner
from compare.projected.rescaling import Rescaling
from compare.verdicts.ladder import Ladder
from discrete.projected.lpsa import LAG
from limitcore import inputs
from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limitcore.run import Run, Setup, recorded
from limitcore.schedule import Schedule, clock_between
from limits.projected.regimes import LPSALimit

LARGEST_ITERATE = 1e60


@dataclass(frozen=True, eq=False)
class LPSARung:
    run: Run
    index: int
    n: int
    earlier_n: int
    """n itself if there is no earlier state, as at n = 1."""
    earlier: Array

    @property
    def x(self) -> Array:
        return self.run.values[:, self.index]

    @property
    def leapt(self) -> bool:
        return self.run.leapt is not None and bool(self.run.leapt[self.index])

    def error(self, scale: Rescaling) -> Array:
        return self._error(scale, self.x, self.run.errors)

    def now(self, scale: Rescaling) -> Array:
        return self.error(scale) * scale.factor(self.n)

    def before(self, scale: Rescaling) -> Array:
        error = self._error(scale, self.earlier, self.run.earlier_errors)
        return error * scale.factor(self.earlier_n)

    def _error(self, scale: Rescaling, x: Array, errors: Array | None) -> Array:
        if errors is None:
            return scale.error(x)
        return scale.error(errors[:, self.index], self.run.optimum)

    def lag(self, scale: Rescaling) -> float:
        return float(scale.clock(self.n, self.earlier_n))


class _Rescaled(Setup):
    over = "steps"

    @property
    def start(self) -> Literal["stationary"]:
        return "stationary"


def ladder_of(rungs: Sequence[LPSARung], schedule: Schedule) -> Ladder:
    return replace(Ladder.of([rung.n for rung in rungs], "steps"), offset=schedule.offset)


def rescaled(rungs: Sequence[LPSARung], scale: Rescaling, expected_rate: float) -> RescaledRuns:
    """Put one part on the scale of its limit, with each rung's save at the time 0 of its clock."""

    def run(rung: LPSARung) -> Run:
        earlier = {}
        if scale.part == "u":  # The dynamics of v are checked through the gaps between resets.
            earlier = {
                "earlier": rung.before(scale)[:, None],
                "earlier_times": np.array([-rung.lag(scale)]),
            }
        values, known = rung.now(scale)[:, None], {"size": rung.n, "seed": rung.run.seed}
        return recorded(values=values, times=np.zeros(1), setup=_Rescaled(), **known, **earlier)

    ladder = ladder_of(rungs, scale.schedule)
    runs = list(map(run, rungs))
    return RescaledRuns(runs, ladder, scale.dim, scale.part, expected_rate, has_origin=False)


def rung_of(run: Run, index: int) -> LPSARung:
    """Of a run that recorded its earlier states."""
    assert run.earlier is not None
    assert run.earlier_times is not None
    steps = (int(times[index]) for times in (run.times, run.earlier_times))
    return LPSARung(run, index, next(steps), next(steps), run.earlier[:, index])


def find_rungs(runs: Sequence[Run], schedule: Schedule, limit: LPSALimit) -> list[LPSARung]:
    """List each run's last save, and those of its others that lie beyond every shorter run."""
    rungs: list[LPSARung] = []
    for run in sorted(runs, key=lambda run: run.times[-1]):
        last, *others = _rungs_of(run, schedule, limit.curvatures[-1])
        reached = rungs[-1].n if rungs else 0
        rungs += [*(rung for rung in reversed(others) if rung.n > reached), last]
    for rung in rungs:
        if (size := max(np.abs(rung.x).max(), np.abs(rung.earlier).max())) > LARGEST_ITERATE:
            raise DivergenceError(
                f"The iterates reach {size:.0e} by step {rung.n:,}: the early steps are unstable. "
                + limit.problem.step_advice(limit.optimum, schedule)
            )
    return rungs


def _rungs_of(run: Run, schedule: Schedule, curvature: float) -> list[LPSARung]:
    """Last first."""
    steps = inputs.steps("times", run.times[run.times > 0], last=inputs.LARGEST_SIZE)
    rungs: list[LPSARung] = []
    for i, n in reversed(list(enumerate(steps.tolist(), len(run.times) - len(steps)))):
        if run.earlier is not None:
            rungs.append(rung_of(run, i))
        elif not rungs or (2 * n <= rungs[-1].n and n != rungs[-1].earlier_n):
            # In a user's own run, the saves shortly before a rung serve as its earlier states.
            near = steps[(steps < n) & (2 * steps >= n)]
            j = lag_partner(clock_between(schedule, near, n), LAG / curvature)
            back = i if j is None else i - len(near) + j
            rungs.append(LPSARung(run, i, n, round(run.times[back]), run.values[:, back]))
    return rungs
