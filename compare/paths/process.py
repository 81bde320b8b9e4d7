"""The claim of a process whose laws and transitions are exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import expm

from compare.driver.claim import Claim
from compare.driver.moves import GaussianMove, Move, SimulatedMove
from compare.driver.runs import RescaledRuns, States, lag_partner
from compare.driver.stationarity import naming_x0
from compare.pairing import Request, match_dimensions
from compare.paths.law import refuse_lost_noise
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, SimulatedVector, VectorLaw, is_law, root
from limitcore.run import SHOWN_PATHS, InitialCondition, Run
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import solve
from limits.sde.equations.equation import SDE

Exact = OrnsteinUhlenbeck | PoissonReset
_LIMIT_COPIES = 4
"""Transitions of the limit from each of the run's states, to keep the limit's own error small."""
_INCREMENT_DRAWS = 2**17


@dataclass(frozen=True, eq=False)
class ProcessClaim(Claim):
    processes: Sequence[Exact]
    """For each rung."""

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, processes: Sequence[Exact]) -> Claim:
        for process in processes:
            match_dimensions(process.dim, runs.dim)
        request.refuse("direction")
        if isinstance(processes[-1], OrnsteinUhlenbeck):
            refuse_lost_noise(processes[-1].noise_cov.diagonal(), runs)
        known = runs.setup.start
        if request.x0 is None and isinstance(known, InitialCondition) and is_law(known.x0):
            raise InputError(
                "A claimed process needs a start at a point or in stationarity. From a law, "
                "claim constant coefficients of the sampler's limit instead."
            )
        return cls(runs.started(request.x0), processes)

    @property
    def linear(self) -> OrnsteinUhlenbeck | None:
        process = self.processes[-1]
        return process if isinstance(process, OrnsteinUhlenbeck) else None

    @property
    def assumes_stationarity(self) -> bool:
        return self.runs.began_at_random

    @cached_property
    def _laws(self) -> dict[tuple[Exact, float | None], VectorLaw]:
        """Rungs that share a process share its laws, and so the work on them."""
        return {}

    def law(self, t: float, rung: int = -1) -> VectorLaw:
        process, start = self.processes[rung], self.runs.start
        key = (process, t if start else None)
        if key not in self._laws and start:
            self._laws[key] = process.law(t - start.time, x0=np.asarray(start.x0))
        elif key not in self._laws:
            with naming_x0(self.assumes_stationarity):
                self._laws[key] = process.stationary
        return self._laws[key]

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        process = self.processes[rung]
        if isinstance(process, OrnsteinUhlenbeck):
            return [gaussian_move(process, t - since.time) for t in times]
        copies = np.tile(since.x, (_LIMIT_COPIES, 1))
        source = Source(self.runs.runs[rung].seed or 0, f"limit {purpose}", rung)
        ends = (process.after(copies, t - since.time, source) for t in times)
        return [SimulatedMove(copies, end, len(since.x)) for end in ends]

    def increment(self, s: float, t: float) -> VectorLaw:
        process, law = self.processes[-1], self.law(s)
        if isinstance(process, OrnsteinUhlenbeck):
            return gaussian_increment(law, gaussian_move(process, t - s))
        source = Source(0, "limit increments")
        before = law.rvs(_INCREMENT_DRAWS, source.generator())
        return SimulatedVector(process.after(before, t - s, source) - before)

    def equation(self, rung: int) -> SDE:
        return self._equations[self.processes[rung]]

    @cached_property
    def _equations(self) -> dict[Exact, SDE]:
        return {each: each.as_sde() for each in self.processes}

    def partner(self, run: Run, i: int) -> int | None:
        wanted = 0.5 * min(self.processes[-1].relaxation_time, run.times[-1] * 2)
        return lag_partner(run.times[i] - run.times[:i], wanted)

    def shorter_lag(self, lag: float) -> float:
        return self.processes[-1].relaxation_time / 2

    def paths(self, times: Array) -> Array:
        t0, x0 = self.runs.start or (times[0], "stationary")
        seed = (self.runs.last.seed or 0) + 1
        run = solve(self.processes[-1], x0=x0, save_at=times, t0=t0, replicas=SHOWN_PATHS, rng=seed)
        return run.values


def gaussian_move(process: OrnsteinUhlenbeck, lag: float) -> GaussianMove:
    carried = expm(-lag * process.mean_reversion)
    added = Gaussian(0 * process.mean, process.law(lag, x0=process.mean).cov())
    return GaussianMove(carried, process.mean - carried @ process.mean, added)


def gaussian_increment(earlier: VectorLaw, move: GaussianMove) -> Gaussian:
    """Give the law of the increment that a move makes from a normal law."""
    change = move.carried - np.eye(earlier.dim)
    cov = change @ earlier.cov() @ change.T + move.added.cov()
    factor = root((cov + cov.T) / 2)
    return Gaussian(change @ earlier.mean() + move.offset, factor @ factor.T)
