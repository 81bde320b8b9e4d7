"""The claim of a process whose laws and transitions are exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compare.pairing import Request, lag_partner, match_dimensions
from compare.paths.claims import Claim, refuse_lost_noise
from compare.paths.markov import MarkovClaim, Transition
from compare.paths.runs import RescaledRuns, States
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, VectorLaw, is_law
from limitcore.run import SHOWN_PATHS, InitialCondition, Run
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import solve
from limits.sde.equation import SDE

Exact = OrnsteinUhlenbeck | PoissonReset
_LIMIT_COPIES = 4
"""Transitions of the limit from each of the run's states, to keep the limit's own error small."""


@dataclass(frozen=True, eq=False)
class ProcessClaim(MarkovClaim):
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

    @cached_property
    def _laws(self) -> dict[tuple[Exact, float], VectorLaw]:
        return {}

    def law(self, t: float, rung: int = -1) -> VectorLaw:
        if (start := self.runs.start) is None:
            return self.processes[rung].stationary
        if (key := (self.processes[rung], t)) not in self._laws:  # Rungs that share it share work.
            self._laws[key] = key[0].law(t - start.time, x0=np.asarray(start.x0))
        return self._laws[key]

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

    def transitions(
        self, rung: int, since: States, times: list[float], purpose: str
    ) -> list[Transition]:
        copies = np.tile(since.x, (_LIMIT_COPIES, 1))
        source = Source(self.runs.runs[rung].seed or 0, f"limit {purpose}", rung)
        ends = (self.processes[rung].after(copies, t - since.time, source) for t in times)
        return [Transition(copies, end, None, len(since.x)) for end in ends]

    def innovations(
        self, earlier: list[States], later: list[States], moved: Sequence[Transition]
    ) -> tuple[list[Array], Sequence[VectorLaw]]:
        means, laws = [], []
        for process, (s, x), (t, _) in zip(self.processes, earlier, later, strict=True):
            if not isinstance(process, OrnsteinUhlenbeck):
                return super().innovations(earlier, later, moved)
            means.append(process.expected(x, t - s))
            laws.append(Gaussian(0 * process.mean, process.law(t - s, x0=process.mean).cov()))
        return means, laws

    def paths(self, times: Array) -> Array:
        (t0, x0), seed = self.runs.start or (times[0], "stationary"), (self.runs.last.seed or 0) + 1
        run = solve(self.processes[-1], x0=x0, save_at=times, t0=t0, replicas=SHOWN_PATHS, rng=seed)
        return run.values
