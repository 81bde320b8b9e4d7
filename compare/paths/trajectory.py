"""The claim of a curve in closed form, on which the paths concentrate."""

from dataclasses import dataclass

import numpy as np

from compare.driver.claim import Claim
from compare.driver.moves import GaussianMove, Move
from compare.driver.runs import RescaledRuns, States
from compare.pairing import Request, match_dimensions
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limits.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class TrajectoryClaim(Claim):
    curve: Trajectory

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, curve: Trajectory) -> Claim:
        """Runs that do not show their start are taken to begin on the curve, at the time 0."""
        request.refuse("x0", "direction")
        runs = runs.at_step_times()
        match_dimensions(len(curve._at(runs.time(-1))), runs.dim)
        started = runs.started()
        return cls(started if started.start else runs.started(curve._at(0.0)), curve)

    def _point(self, x: Array) -> Gaussian:
        return Gaussian(x, np.zeros((self.runs.dim, self.runs.dim)))

    def law(self, t: float, rung: int = -1) -> Gaussian:
        return self._point(self.curve._at(t))

    def increment(self, s: float, t: float) -> Gaussian:
        return self._point(self.curve._at(t) - self.curve._at(s))

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        same, none = np.eye(self.runs.dim), self._point(np.zeros(self.runs.dim))
        return [GaussianMove(same, self.increment(since.time, t).mean(), none) for t in times]

    def paths(self, times: Array) -> Array:
        return np.array([[self.curve._at(t) for t in times.tolist()]])
