"""The claim of Gaussian fluctuations about an ODE, from a start at a point."""

from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from compare.driver.claim import Claim
from compare.driver.moves import GaussianMove, Move
from compare.driver.runs import States
from compare.paths.process import gaussian_increment
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limitcore.run import SHOWN_PATHS
from limits.processes.fluctuations import NoisyFlow, centred

FlowT = TypeVar("FlowT", bound=NoisyFlow)


@dataclass(frozen=True, eq=False)
class FluctuationClaim(Claim, Generic[FlowT]):
    flow: FlowT

    def _move(self, s: float, t: float) -> GaussianMove:
        carried, added = self.flow.fluctuations.between(max(s, 0.0), t)
        return GaussianMove(carried, 0.0, centred(added))

    def law(self, t: float, rung: int = -1) -> Gaussian:
        if t not in self._laws:
            self._laws[t] = self._move(0.0, t).added
        return self._laws[t]

    @cached_property
    def _laws(self) -> dict[float, Gaussian]:
        return {}

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        return [self._move(since.time, t) for t in times]

    def increment(self, s: float, t: float) -> Gaussian:
        return gaussian_increment(self.law(s), self._move(s, t))

    def paths(self, times: Array) -> Array:
        """Draw them by Euler's scheme, which is good enough for a picture."""
        own, rng = self.flow.fluctuations, np.random.default_rng((self.runs.last.seed or 0) + 1)
        found = np.zeros((SHOWN_PATHS, len(times), self.runs.dim))
        for k, (t, dt) in enumerate(zip(times, np.diff(times), strict=False)):
            noise = centred(dt * own.noise_cov(t)).rvs(SHOWN_PATHS, rng).reshape(SHOWN_PATHS, -1)
            implicit = np.eye(self.runs.dim) - dt * own.jacobian(t)
            found[:, k + 1] = np.linalg.solve(implicit, (found[:, k] + noise).T).T
        return found
