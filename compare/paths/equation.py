"""The claim of a general equation, whose laws are simulated."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.pairing import Request, match_dimensions
from compare.paths.claims import Claim, Earlier, as_innovation, leading_axis
from compare.paths.runs import RescaledRuns
from compare.verdicts import thresholds, vectors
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
class EquationClaim(Claim):
    simulator: Simulator

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, equation: SDE) -> Claim:
        request.refuse("direction")
        runs, simulator = runs.started(request.x0, at_random=True), request.simulator(equation)
        match_dimensions(equation.dim or runs.dim, runs.dim)
        if runs.start is None:
            simulator.require_autonomous(runs.dim)
        else:
            match_dimensions(simulator.begin(*runs.start).x0.shape[1], runs.dim)
        return cls(runs, simulator)

    @property
    def notes(self) -> list[str]:
        return [self.simulator.note]

    @property
    def shown_direction(self) -> tuple[str, Array]:
        return leading_axis(SimulatedVector(self.runs.states(-1)[-1]))

    def _inside(self, x: Array) -> Array:
        return self.simulator.equation.terms(self.runs.dim).inside(x)

    @cached_property
    def _laws(self) -> dict[float, SimulatedVector]:
        times = list(map(self.runs.time, self.runs.checked))
        if self.runs.start is not None:
            return dict(zip(times, self.simulator.laws(*self.runs.start, times), strict=True))
        # From the run's states, so that the search reaches every well that the run does.
        return dict.fromkeys(
            times, self.simulator.stationary(self._inside(self.runs.states(-1)[-1]))[0]
        )

    def law(self, t: float) -> SimulatedVector:
        return self._laws[t]

    def partner(self, run: Run, i: int) -> int | None:
        """The equation states no relaxation time, so the last rung's own memory chooses."""
        values = self.runs.last.values[:4096, : i + 1, : self.runs.dim]
        centred = values - values.mean(axis=0)
        with np.errstate(all="ignore"):
            scores = centred / centred.std(axis=0)
            memory = np.abs(np.einsum("rsd,rd->sd", scores[:, :i], scores[:, i])) / len(values)
        least = np.nan_to_num(np.fmin.reduce(memory, axis=1))
        if not (usable := np.flatnonzero(least > thresholds.LEAST_CORRELATION)).size:
            return None
        return int(usable[np.abs(least[usable] - _BEST_CORRELATION).argmin()])

    def moves(self, i: int, about: Comparison, earlier: list[Earlier]) -> list[Comparison]:
        """The limit moves on from the run's own states, so this holds whatever their law is."""
        t, pairs, found = self.runs.time(i), [], []
        for rung, (s, x) in enumerate(earlier):
            begun = self.simulator.begin(s, self._inside(x), [t])
            pairs.append((begun.x0, self.simulator.run(begun, f"increments {i} {rung}")))
        before, after = pairs[-1][0], pairs[-1][1].fine[:, 0]
        about = replace(about, uninformative=self.forgetting(t - s, before, after, (t - s) / 10))
        kinds = [(about, np.eye(self.runs.dim))]
        if self.runs.dim > 1:
            slopes = np.linalg.lstsq(before - before.mean(axis=0), after, rcond=1e-6)[0]
            kinds.append((as_innovation(about), slopes))
        for kind, weight in kinds:
            values = self.increments(i, [Earlier(s, x @ weight) for s, x in earlier])
            laws = [moved.law(0, less=x @ weight) for x, moved in pairs]
            found += vectors.along_each(
                kind, values, laws, vectors.directions(laws[-1], mixes=False)
            )
            found += vectors.searched(kind, values, laws)
        return found

    def paths(self, times: Array) -> Array:
        t0, x0 = self.runs.start or (times[0], self._inside(self.runs.states(-1)[-1][::-1]))
        few, seed = self.simulator.begin(t0, x0).first(1024).x0, (self.runs.last.seed or 0) + 1
        equation, dt = self.simulator.equation, self.simulator.rough_step(few, t0, times[-1])
        run = solve(equation, x0=few, save_at=times, t0=t0, dt=dt, replicas=len(few), rng=seed)
        return run.values[:SHOWN_PATHS]
