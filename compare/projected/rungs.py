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
from limitcore.schedule import Schedule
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

    def lag(self, scale: Rescaling) -> float:
        return float(scale.clock(self.n) - scale.clock(self.earlier_n))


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
    steps = inputs.steps("times", run.times[run.times > 0])
    rungs: list[LPSARung] = []
    for i, n in reversed(list(enumerate(steps.tolist(), len(run.times) - len(steps)))):
        if run.earlier is not None and run.earlier_times is not None:
            rungs.append(LPSARung(run, i, n, int(run.earlier_times[i]), run.earlier[:, i]))
        elif not rungs or (2 * n <= rungs[-1].n and n != rungs[-1].earlier_n):
            # In a user's own run, the saves shortly before a rung serve as its earlier states.
            near = steps[(steps < n) & (2 * steps >= n)]
            j = lag_partner(schedule.clock(n) - schedule.clock(near), LAG / curvature)
            back = i if j is None else i - len(near) + j
            rungs.append(LPSARung(run, i, n, round(run.times[back]), run.values[:, back]))
    return rungs
