"""The rungs of an LPSA ladder: the iterates at a step, and shortly before it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from compare.pairing import lag_partner
from compare.projected.rescaling import Rescaling
from discrete.projected.lpsa import LAG
from limitcore import inputs
from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limitcore.run import Run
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


def rung_of(run: Run, index: int) -> LPSARung:
    """Of a run that recorded its earlier states."""
    assert run.earlier is not None
    assert run.earlier_times is not None
    steps = (int(times[index]) for times in (run.times, run.earlier_times))
    return LPSARung(run, index, next(steps), next(steps), run.earlier[:, index])


def find_rungs(runs: Sequence[Run], schedule: Schedule, limit: LPSALimit) -> list[LPSARung]:
    """Every save of a lone run, or the last of each of several."""
    curvature = limit.curvatures[-1]
    found = [_rungs_of(run, schedule, curvature)[: 1 if len(runs) > 1 else None] for run in runs]
    rungs = sorted((rung for own in found for rung in own), key=lambda rung: rung.n)
    for rung in rungs:
        if (size := max(np.abs(rung.x).max(), np.abs(rung.earlier).max())) > LARGEST_ITERATE:
            raise DivergenceError(
                f"The iterates reach {size:.0e} by step {rung.n:,}: the early steps are unstable. "
                + limit.problem.step_advice(limit.optimum)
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
