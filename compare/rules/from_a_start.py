"""Compare a rule's distance from its ODE with the Gaussian fluctuations about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.pairing import Findings, Request
from compare.paths.markov import MarkovClaim, Transition
from compare.paths.pairing import findings
from compare.paths.runs import States
from compare.rules import doubts
from compare.rules.backing import backed, runs_the_same
from compare.rules.forecasts import moment, sizes_ahead
from compare.rules.rescaling import Rung, rescaled
from compare.verdicts import vectors
from compare.verdicts.comparison import Comparison
from compare.verdicts.forecast_fit import MomentForecast
from limitcore import text
from limitcore.engine.streams import Source
from limitcore.inputs import Array
from limitcore.laws import Gaussian, VectorLaw
from limitcore.run import SHOWN_PATHS
from limits.rules.flow import Flow
from limits.rules.limit import RuleLimit, centred

_COPIES = 4
"""Transitions of the limit from each of the run's states, to keep the limit's own error small."""


@dataclass(frozen=True, eq=False)
class FluctuationClaim(MarkovClaim):
    flow: Flow
    derived, by_increments = True, False

    def _between(self, s: float, t: float) -> tuple[Array, Gaussian]:
        carried, added = self.flow.fluctuations.between(max(s, 0.0), t)
        return carried, centred(added)

    def law(self, t: float, rung: int = -1) -> Gaussian:
        if t not in self._laws:
            self._laws[t] = self._between(0.0, t)[1]
        return self._laws[t]

    @cached_property
    def _laws(self) -> dict[float, Gaussian]:
        return {}

    def transitions(
        self, rung: int, since: States, times: list[float], purpose: str
    ) -> list[Transition]:
        x, found = np.tile(since.x, (_COPIES, 1)), []
        rng = Source(self.runs.runs[rung].seed or 0, f"limit {purpose}", rung).generator()
        for carried, noise in (self._between(since.time, t) for t in times):
            after = x @ carried.T + noise.rvs(len(x), rng).reshape(x.shape)
            found.append(Transition(x, after, None, len(since.x)))
        return found

    def innovations(
        self, earlier: list[States], later: list[States], moved: Sequence[Transition]
    ) -> tuple[list[Array], Sequence[VectorLaw]]:
        moves = [self._between(s, t) for (s, _), (t, _) in zip(earlier, later, strict=True)]
        means = [then.x @ carried.T for then, (carried, _) in zip(earlier, moves, strict=True)]
        return means, [noise for _, noise in moves]

    def shorter_lag(self, lag: float) -> float:
        return lag / 10

    def paths(self, times: Array) -> Array:
        """By Euler's scheme, which is good enough for a picture."""
        own, rng = self.flow.fluctuations, np.random.default_rng((self.runs.last.seed or 0) + 1)
        found = np.zeros((SHOWN_PATHS, len(times), self.runs.dim))
        for k, (t, dt) in enumerate(zip(times, np.diff(times), strict=False)):
            noise = centred(dt * own.noise_cov(t)).rvs(SHOWN_PATHS, rng).reshape(SHOWN_PATHS, -1)
            implicit = np.eye(self.runs.dim) - dt * own.jacobian(t)
            found[:, k + 1] = np.linalg.solve(implicit, (found[:, k] + noise).T).T
        return found


@dataclass(frozen=True, eq=False)
class FromAStart:
    request: Request
    rungs: Sequence[Rung]
    limit: RuleLimit

    @cached_property
    def claim(self) -> FluctuationClaim:
        request, rungs = self.request, self.rungs
        request.refuse("x0", "direction", "of")
        end = max(max(rung.steps[-1] * rung.size, rung.run.times[-1]) for rung in rungs)
        draws = doubts.draws_for_a_flow(self.limit, rungs, request.tolerance)
        flow = self.limit.flow(float(end), draws)
        return FluctuationClaim(
            rescaled(request, rungs, flow.path, stationary=False).started(), flow
        )

    @property
    def description(self) -> str:
        times = self.rungs[-1].run.times
        start, end = self.claim.flow.path(np.array([0.0, times[-1]]))
        return (
            f"For {self.limit.title}, x tends to the ODE x′ = h(x), which goes from "
            f"{text.numbers(start)} to {text.numbers(end)} by t = {times[-1]:g}.\n"
            "u = (x − the ODE)/√η tends to du = J u dt + Σ^½ dW, with J and Σ taken along the ODE."
        )

    def compare(self) -> Findings:
        claim, worst = self.claim, [0.0]
        own = runs_the_same(self.limit, self.rungs[-1])

        def at_save(i: int) -> list[Comparison]:
            t = claim.runs.time(i)
            found = (
                backed(self._marginals(i) + claim.dynamics(i))
                if own
                else claim.marginals(i) + claim.dynamics(i)
            )
            bounds = doubts.along_a_flow(claim.flow, self.rungs, t)
            worst.append(bounds[-1])
            return doubts.counted(found, bounds)

        result = findings(claim, at_save)
        note = (
            f"The ODE was measured from {claim.flow.draws:.2g} steps of the code. Its error, at "
            f"most {max(worst):.1g} in W₁ at the last size, is counted in the intervals."
        )
        notes = [*result.notes, note, *self.limit.notes]
        return replace(result, notes=notes, forecast_method="to first order in η")

    def _marginals(self, i: int) -> list[Comparison]:
        claim, runs = self.claim, self.claim.runs
        law, bias = claim.law(t := runs.time(i)), claim.flow.bias(t)
        now = [moment(rung.size**0.5 * bias, law.cov()) for rung in self.rungs]
        ahead = {k: moment(bias / k**0.5, law.cov()) for k in sizes_ahead(1 / self.rungs[0].size)}
        forecast = MomentForecast(now, False, moment(0 * bias, law.cov()), ahead=ahead)
        about = runs.about(runs.label, t)
        return vectors.marginals(about, runs.states(i), law, forecast, scales=lambda: claim.scales)
