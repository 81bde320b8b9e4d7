"""A rule's distance from its ODE, against the Gaussian fluctuations about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.means.paths import of_coordinates
from compare.pairing import Request
from compare.paths.fluctuations import FluctuationClaim
from compare.paths.forecasts import ForecastAlongAFlow
from compare.rules import error_bounds
from compare.rules.own_limit import measured_from, runs_the_same
from compare.rules.rescaling import Rung, end_of, rescaled
from compare.summaries import MeanPaths
from limitcore import text
from limitcore.description import Description, detail, formula, sentences, words
from limitcore.errors import InputError
from limitcore.laws import Gaussian
from limits.rules import wording
from limits.rules.flow import Flow
from limits.rules.limit import RuleLimit
from limits.rules.projected_flow import ProjectedFlow

_UNITS_OF_ERROR = 1000
"""A unit this many times the ODE's own error keeps that error far below any tolerance."""


@dataclass(frozen=True, eq=False)
class FromAStart:
    request: Request
    rungs: Sequence[Rung]
    limit: RuleLimit

    def _flow_of(self, limit: RuleLimit) -> Flow:
        draws = error_bounds.draws_for_a_flow(limit, self.rungs, self.request.tolerance)
        return limit.flow(end_of(self.rungs), draws)

    @cached_property
    def claim(self) -> FluctuationClaim[Flow]:
        self.request.refuse("x0", "direction", "of")
        flow = self._flow_of(self.limit)
        runs = rescaled(self.request, self.rungs, flow.path, stationary=False).started()
        error = flow.solver_error + 1e-9 * np.abs(flow.path(flow.end))
        least = _UNITS_OF_ERROR * error / self.rungs[-1].size ** 0.5
        return FluctuationClaim(replace(runs, least_units=least), flow)

    @property
    def description(self) -> Description:
        times = self.rungs[-1].run.times
        start, end = self.claim.flow.path(np.array([0.0, times[-1]]))
        first = formula(text.numbers(start))
        last = formula(text.numbers(end))
        time = formula(f"t = {times[-1]:g}")
        mean = words(formula("x"), " tends to the ODE ", formula("x′ = h(x)"))
        course = detail(", which goes from ", first, " to ", last, " by ", time)
        u = formula("u = (x − the ODE)/√η")
        noise = words(u, " tends to ", formula("du = J u dt + Σ^½ dW"))
        where = words(", with ", formula("J"), " and ", formula("Σ"), " taken along the ODE")
        return sentences(
            words("For ", wording.title(self.limit), ", ", mean, course), words(noise, where)
        )

    def part(self) -> Part:
        claim = self.claim
        note = (
            f"The ODE was measured from {claim.flow.draws:.2g} steps of the code. Its error, at "
            f"most {self._worst_error(claim.flow):.1g} in W₁ at the last size, is counted in the "
            "intervals."
        )
        part = Part(
            claim,
            error_bounds=lambda t: error_bounds.along_a_flow(claim.flow, self.rungs, t),
            notes=(note, *self.limit.notes),
        )
        if not runs_the_same(self.limit, self.rungs[-1]):
            return replace(part, derived=self._another())
        forecast = ForecastAlongAFlow(claim.flow, [rung.size for rung in self.rungs])
        return replace(part, derived=Derived(), forecast=forecast)

    def mean_paths(self) -> list[MeanPaths]:
        """Follow x itself, over its ODE."""
        request = replace(self.request, parameter=self.request.parameter or "η")
        runs = replace(RescaledRuns.of(request), label="x")
        return of_coordinates(
            runs.started(self.limit.pinned.program.layout.x0), self.claim.flow.path
        )

    def _worst_error(self, flow: Flow) -> float:
        times = map(self.claim.runs.time, self.claim.runs.checked)
        return max(error_bounds.along_a_flow(flow, self.rungs, t)[-1] for t in times)

    def _another(self) -> Derived | None:
        """Measure the flow of the code that was run, where the claim is that of another rule."""
        try:
            own = self._flow_of(measured_from(self.rungs[-1]))
        except InputError:
            return None
        claimed, root = self.claim.flow, self.rungs[-1].size ** 0.5
        return Derived(
            limit=FluctuationClaim(self.claim.runs, own),
            shift=lambda t: (own.path(t) - claimed.path(t)) / root,
            error=2 * float(np.hypot(self._worst_error(own), self._worst_error(claimed))),
        )


@dataclass(frozen=True, eq=False)
class FluidClaim(Claim):
    """The ODE alone, as the limit of x itself."""

    flow: Flow | ProjectedFlow

    def law(self, t: float, rung: int = -1) -> Gaussian:
        return Gaussian(self.flow.path(t), np.zeros((self.runs.dim, self.runs.dim)))


def fluid_limit(claim: Claim, last: Rung) -> Derived | None:
    """Measure the ODE of the code that was run. None if it has none, as for a Langevin sampler."""
    try:
        flow = measured_from(last).ode(max(claim.runs.times(-1)))
    except InputError:
        return None
    return Derived(FluidClaim(claim.runs, flow))
