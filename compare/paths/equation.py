"""The claim of a general equation, whose laws are simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver import stationarity
from compare.driver.claim import Claim
from compare.driver.moves import Move, SimulatedMove, clipped
from compare.driver.names import Direction
from compare.driver.runs import RescaledRuns, States
from compare.pairing import Request, match_dimensions, unsettled
from compare.verdicts import thresholds
from compare.verdicts.theory import Flaw
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limitcore.run import SHOWN_PATHS, InitialCondition, Run
from limits.processes.simulated import Simulator
from limits.sde.equations.equation import SDE

_BEST_CORRELATION = 0.6
"""That of an OU process after half a relaxation time."""
_LONGEST_SEARCH = 64
"""In the runs' own duration. Runs that began at random cannot vouch for a slower stationarity."""


@dataclass(frozen=True, eq=False)
class EquationClaim(Claim):
    simulators: Sequence[Simulator]
    """For each rung."""
    lacks_x0: bool = False
    """Whether the runs began at random and are not stationary, so that their start is unknown."""

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, equations: Sequence[SDE]) -> Claim:
        request.refuse("direction")
        runs = runs.started(request.x0, at_random=True)
        simulators = {equation: request.simulator(equation) for equation in equations}
        for equation, simulator in simulators.items():
            match_dimensions(equation.dim or runs.dim, runs.dim)
            if runs.start is None:
                with stationarity.naming_x0(runs.began_at_random):
                    simulator.require_autonomous(runs.dim)
            else:
                match_dimensions(simulator.begin(*runs.start).x0.shape[1], runs.dim)
        claim = cls(runs, [simulators[equation] for equation in equations])
        if not (runs.began_at_random and np.isinf(stationarity.drift_left(runs))):
            return claim
        # The search for a stationary law could take minutes, and its answer would be of no use.
        first = runs.recorded()[0][-1]
        start = InitialCondition(first.time, claim._inside(first.x))
        return replace(claim, runs=replace(runs, start=start), lacks_x0=True)

    @property
    def simulator(self) -> Simulator:
        return self.simulators[-1]

    @property
    def assumes_stationarity(self) -> bool:
        return self.lacks_x0 or self.runs.began_at_random

    @property
    def flaw(self) -> Flaw | None:
        return next(filter(None, map(unsettled, self.simulators[::-1])), None)

    @property
    def notes(self) -> list[str]:
        return [self.simulator.note]

    @property
    def shown_direction(self) -> Direction:
        """It comes from the run, so that a picture needs no law of the limit."""
        directions = self.geometry.directions(SimulatedVector(self.runs.states(-1)[-1]))
        return directions[0] if directions else Direction(np.eye(self.runs.dim)[0], coordinate=0)

    def equation(self, rung: int) -> SDE:
        return self.simulators[rung].equation

    def _inside(self, x: Array, rung: int = -1) -> Array:
        return self.simulators[rung].equation.terms(self.runs.dim).inside(x)

    @cached_property
    def _laws(self) -> dict[Simulator, dict[float, SimulatedVector]]:
        return {}

    def law(self, t: float, rung: int = -1) -> SimulatedVector:
        simulator = self.simulators[rung]
        if simulator not in self._laws:
            times = self.runs.checked_times
            if self.runs.start:
                laws = simulator.laws(*self.runs.start, times)
            else:
                laws = [self._stationary(simulator)] * len(times)
            self._laws[simulator] = dict(zip(times, laws, strict=True))
        return self._laws[simulator][t]

    def _stationary(self, simulator: Simulator) -> SimulatedVector:
        """Search from the run's states, so as to reach every well that the run does."""
        rung = max(k for k, each in enumerate(self.simulators) if each is simulator)
        x = self._inside(self.runs.states(-1)[rung], rung)
        if not self.runs.began_at_random:
            return simulator.stationary(x)[0]
        with stationarity.naming_x0(began_at_random=True):
            return simulator.stationary(x, _LONGEST_SEARCH * max(self.runs.time(-1), 4.0))[0]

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

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        simulator = self.simulators[rung]
        x = self._inside(since.x[: simulator.draws // 2], rung)
        begun = simulator.begin(since.time, x, times)
        paths = simulator.run(begun, f"{purpose} {rung}")
        return [
            SimulatedMove(
                begun.x0, paths.fine[:, j], len(x), paths.coarse[:, j], paths.boundary_mass
            )
            for j in range(len(times))
        ]

    def increment(self, s: float, t: float) -> SimulatedVector:
        start = self.runs.start or InitialCondition(s, self.law(t).draws)
        begun = self.simulator.begin(*start, [s, t] if s > start.time else [t])
        paths = self.simulator.run(begun, "increment")
        if s <= start.time:
            return paths.law(0, less=begun.x0)
        return paths.law_of(*(x[:, 1] - x[:, 0] for x in (paths.fine, paths.coarse)))

    def paths(self, times: Array) -> Array:
        t0, x0 = self.runs.start or (times[0], self._inside(self.runs.states(-1)[-1][::-1]))
        few, seed = self.simulator.begin(t0, x0).first(1024).x0, (self.runs.last.seed or 0) + 1
        return self.simulator.rough_paths(few, t0, times, seed)[:SHOWN_PATHS]
