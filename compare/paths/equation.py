"""Paths against a general equation, whose laws are simulated."""

from functools import cached_property
from typing import Any

import numpy as np

import limits
from compare.pairing import SHOWN_PATHS, Request, match_dimensions
from compare.paths.claims import LEAST_CORRELATION, PathFrame
from compare.verdicts.comparison import Probe, along, directions, sought
from limitcore.inputs import Array
from limitcore.laws import SimulatedVector
from limitcore.run import Run
from limitcore.starts import StartLaw
from limits.processes.solvers import SolverSetup
from limits.sde.equation import SDE

_BEST_CORRELATION = 0.6
"""That of an OU process after half a relaxation time."""


class EquationFrame(PathFrame):
    takes_a_start = True

    @staticmethod
    def accepts(request: Request) -> bool:
        return isinstance(request.claim, SDE)

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        match_dimensions(self.claim.dim or self.dim, self.dim)
        self.simulator, self.terms = request.simulator(), self.claim.terms(self.dim)
        if self.start is None:
            self.simulator.require_autonomous(self.dim)
        else:
            match_dimensions(self.simulator.begin(*self.start).x0.shape[1], self.dim)

    def _find_start(self) -> tuple[float, Any] | None:
        setup = self.runs[-1].setup
        if self.request.x0 is not None:
            return 0.0, self.request.x0
        if self.chain is not None and isinstance(self.chain.x0, StartLaw):
            return 0.0, self.chain.x0.law
        return (setup.t0, setup.x0) if isinstance(setup, SolverSetup) else super()._find_start()

    def probes(self) -> list[Probe]:
        found = super().probes()
        self.notes.append(self.simulator.note)
        return found

    @cached_property
    def _laws(self) -> dict[float, SimulatedVector]:
        run = self.runs[-1]
        times = run.times[self.checked].tolist()
        if self.start is None:
            # From the run's states, so that the search reaches every well that the run does.
            law, _ = self.simulator.stationary(self.terms.inside(run.values[:, -1, : self.dim]))
            return dict.fromkeys(times, law)
        return dict(zip(times, self.simulator.laws(*self.start, times), strict=True))

    def _law(self, t: float) -> Any:
        return self._laws[t]

    def _partner(self, run: Run, i: int) -> int | None:
        """The equation states no relaxation time, so the last rung's own memory chooses."""
        values = self.runs[-1].values[:4096, : i + 1, : self.dim]
        centred = values - values.mean(axis=0)
        with np.errstate(all="ignore"):
            scores = centred / centred.std(axis=0)
            memory = np.abs(np.einsum("rsd,rd->sd", scores[:, :i], scores[:, i])) / len(values)
        least = np.nan_to_num(np.fmin.reduce(memory, axis=1))
        if not (usable := np.flatnonzero(least > LEAST_CORRELATION)).size:
            return None
        return int(usable[np.abs(least[usable] - _BEST_CORRELATION).argmin()])

    def _increments(self, i: int) -> list[Probe]:
        """The limit moves on from the run's own states, so this holds whatever their law is."""
        earlier = [pair for run in self.runs if (pair := self._earlier(run, i))]
        if len(earlier) < len(self.runs):
            return []
        t, pairs = float(self.runs[-1].times[i]), []
        for rung, (s, x) in enumerate(earlier):
            begun = self.simulator.begin(s, self.terms.inside(x), [t])
            pairs.append((begun.x0, self.simulator.run(begun, f"increments {i} {rung}")))
        before, last = pairs[-1]
        weights = {"increment": np.eye(self.dim)}
        if self.dim > 1:  # Increments alone cannot tell a rotation from its reverse.
            centred = before - before.mean(axis=0)
            weights["innovation"] = np.linalg.lstsq(centred, last.fine[:, 0], rcond=1e-6)[0]
        details: dict[str, Any] = {"kind": "dynamics", "time": t, "expected_rate": self.rate}
        details["blind"] = self._blind(t - earlier[-1][0], before, last.fine[:, 0])
        found = []
        for what, weight in weights.items():
            states = zip(self.runs, earlier, strict=True)
            values = [run.values[:, i, : self.dim] - x @ weight for run, (_, x) in states]
            laws = [moved.law(0, less=x @ weight) for x, moved in pairs]
            name = f"{what} of {self.label}{self._when(t, earlier[-1][0])}"
            found += [
                along(name + words, values, [law.project(d) for law in laws], d, None, **details)
                for words, d in directions(laws[-1], mixes=False).items()
            ] + sought(name, values, laws, **details)
        return found

    def _shown_law(self, t: float) -> Any:
        return SimulatedVector(self.runs[-1].values[:, -1])

    def _limit_paths(self, times: Array) -> Array:
        run = self.runs[-1]
        t0, x0 = self.start or (times[0], self.terms.inside(run.values[::-1, -1, : self.dim]))
        few = self.simulator.begin(t0, x0).first(1024).x0
        options: dict[str, Any] = {"replicas": len(few), "rng": (run.seed or 0) + 1}
        dt = self.simulator.rough_step(few, t0, times[-1])
        paths = limits.solve(self.claim, x0=few, save_at=times, t0=t0, dt=dt, **options)
        return paths.values[:SHOWN_PATHS]
