"""The claim of a general equation, whose laws are simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.pairing import Request, match_dimensions
from compare.paths.claims import Claim, leading_axis
from compare.paths.markov import MarkovClaim, Transition, clipped
from compare.paths.runs import RescaledRuns, States
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limitcore.run import SHOWN_PATHS, Run
from limits.processes.simulated import Simulator
from limits.processes.solvers import solve
from limits.sde.equation import SDE

_BEST_CORRELATION = 0.6
"""That of an OU process after half a relaxation time."""


@dataclass(frozen=True, eq=False)
class EquationClaim(MarkovClaim):
    simulators: Sequence[Simulator]
    """For each rung."""

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, equations: Sequence[SDE]) -> Claim:
        request.refuse("direction")
        runs = runs.started(request.x0, at_random=True)
        simulators = {equation: request.simulator(equation) for equation in equations}
        for equation, simulator in simulators.items():
            match_dimensions(equation.dim or runs.dim, runs.dim)
            if runs.start is None:
                simulator.require_autonomous(runs.dim)
            else:
                match_dimensions(simulator.begin(*runs.start).x0.shape[1], runs.dim)
        return cls(runs, [simulators[equation] for equation in equations])

    @property
    def simulator(self) -> Simulator:
        return self.simulators[-1]

    @property
    def notes(self) -> list[str]:
        return [self.simulator.note]

    @property
    def shown_direction(self) -> tuple[str, Array]:
        return leading_axis(SimulatedVector(self.runs.states(-1)[-1]))

    def equation(self, rung: int) -> SDE:
        return self.simulators[rung].equation

    def marginals(self, i: int) -> list[Comparison]:
        found = super().marginals(i)
        return [replace(each, true_atoms=not self.simulator.strands) for each in found]

    def _inside(self, x: Array, rung: int = -1) -> Array:
        return self.simulators[rung].equation.terms(self.runs.dim).inside(x)

    @cached_property
    def _laws(self) -> dict[Simulator, dict[float, SimulatedVector]]:
        times, found = list(map(self.runs.time, self.runs.checked)), {}
        for simulator, rung in {each: j for j, each in enumerate(self.simulators)}.items():
            if self.runs.start is not None:
                laws = simulator.laws(*self.runs.start, times)
            else:  # From the run's states, so that the search reaches every well that the run does.
                x = self._inside(self.runs.states(-1)[rung], rung)
                laws = [simulator.stationary(x)[0]] * len(times)
            found[simulator] = dict(zip(times, laws, strict=True))
        return found

    def law(self, t: float, rung: int = -1) -> SimulatedVector:
        return self._laws[self.simulators[rung]][t]

    def partner(self, run: Run, i: int) -> int | None:
        """The equation states no relaxation time, so the last rung's own memory chooses."""
        values = self.runs.last.values[:4096, : i + 1, : self.runs.dim]
        values = clipped(values.reshape(len(values), -1)).reshape(values.shape)
        centred = values - values.mean(axis=0)
        with np.errstate(all="ignore"):
            scores = centred / centred.std(axis=0)
            memory = np.abs(np.einsum("rsd,rd->sd", scores[:, :i], scores[:, i])) / len(values)
        least = np.nan_to_num(np.fmin.reduce(memory, axis=1))
        if i and not np.ptp(self.law(self.runs.time(i)).draws, axis=0).any():
            return i - 1  # Without noise the limit never forgets, though the run's noise may.
        if not (usable := np.flatnonzero(least > thresholds.LEAST_CORRELATION)).size:
            return None
        return int(usable[np.abs(least[usable] - _BEST_CORRELATION).argmin()])

    def shorter_lag(self, lag: float) -> float:
        return lag / 10

    def transitions(
        self, rung: int, since: States, times: list[float], purpose: str
    ) -> list[Transition]:
        simulator = self.simulators[rung]
        x = self._inside(since.x[: simulator.draws // 2], rung)
        begun = simulator.begin(since.time, x, times)
        found = simulator.run(begun, f"{purpose} {rung}")
        return [
            Transition(begun.x0, found.fine[:, j], found.coarse[:, j], len(x))
            for j in range(len(times))
        ]

    def paths(self, times: Array) -> Array:
        t0, x0 = self.runs.start or (times[0], self._inside(self.runs.states(-1)[-1][::-1]))
        few, seed = self.simulator.begin(t0, x0).first(1024).x0, (self.runs.last.seed or 0) + 1
        equation, dt = self.simulator.equation, self.simulator.rough_step(few, t0, times[-1])
        run = solve(equation, x0=few, save_at=times, t0=t0, dt=dt, replicas=len(few), rng=seed)
        return run.values[:SHOWN_PATHS]
