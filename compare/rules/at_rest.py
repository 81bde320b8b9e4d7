"""Compare a rule's errors about x* with a stationary limit: the measured one, or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.pairing import Findings, Request
from compare.paths.claims import Claim
from compare.paths.pairing import findings, stated_claim
from compare.paths.process import ProcessClaim
from compare.rules import doubts, entries
from compare.rules.backing import backed, measured_from, runs_the_same
from compare.rules.forecasts import Forecasts
from compare.rules.rescaling import Rung, rescaled
from compare.verdicts import thresholds, vectors
from compare.verdicts.comparison import Comparison
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian
from limitcore.moment_gaps import directions
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.limit import RuleLimit


class _GaussianClaim(ProcessClaim):
    by_increments = False


@dataclass(frozen=True, eq=False)
class AtRest:
    request: Request
    rungs: Sequence[Rung]

    @cached_property
    def limit(self) -> RuleLimit:
        """The one whose x* is the centre, measured as finely as the ladder needs."""
        given = self.request.limit
        limit = given if isinstance(given, RuleLimit) else measured_from(self.rungs[-1])
        return doubts.refined(limit, self.rungs, self.request.tolerance)

    @cached_property
    def truth(self) -> RuleLimit | None:
        """What the code that was run gives, with nothing stated. None if that is not known."""
        last, limit = self.rungs[-1], self.limit
        schedule = last.schedule if last.schedule.alpha else None
        try:
            if last.setup is None:
                return None
            if runs_the_same(limit, last):
                own = RuleLimit(limit.pinned, schedule, {}).with_measured(limit.measured)
                return (
                    doubts.refined(own, self.rungs, self.request.tolerance) if limit.stated else own
                )
            return doubts.refined(measured_from(last), self.rungs, self.request.tolerance)
        except InputError:  # A claim about a rule with no such limit is judged by its trend.
            return None

    @cached_property
    def claim(self) -> Claim:
        request, limit, optimum = self.request, self.limit, self.limit.optimum
        runs = rescaled(request, self.rungs, lambda times: optimum, stationary=True)
        if isinstance(request.limit, RuleLimit):
            process = limit.average_process if self.rungs[-1].average else limit.u_process
            request = replace(request, limit=process)
        request.refuse("x0", "of")
        if isinstance(request.limit, OrnsteinUhlenbeck):
            return _GaussianClaim.of(request, runs, [request.limit] * len(self.rungs))
        return stated_claim(request, runs)

    @property
    def description(self) -> str:
        average, limit = self.rungs[-1].average, self.limit
        if not isinstance(self.request.limit, RuleLimit):
            what = self.claim.runs.label + self.claim.runs.meaning
            lead = f"Your claim for {what}: the {self.request.claim_in_words}."
            return f"{lead}\n{repr(limit).splitlines()[1]}"
        if not average:
            return repr(limit)
        lead = f"For {limit.title}, w = √n (average − x*) tends to N(0, J⁻¹ΣJ⁻ᵀ)."
        return "\n".join([lead, *repr(limit).splitlines()[1:]])

    def compare(self) -> Findings:
        claim, truth, limit = self.claim, self.truth, self.limit
        process = claim.processes[-1] if isinstance(claim, ProcessClaim) else None
        listed: list[entries.Entry] = []
        if truth and isinstance(process, OrnsteinUhlenbeck):
            listed = self._entries(truth, process)
            differs = any(each.differs for each in listed if each.row.kind == "optimum")
            forecasts = Forecasts(truth, self.rungs, (truth.optimum - limit.optimum) * differs)
            found = self._with_forecasts(process, forecasts)
            found = found if any(each.differs for each in listed) else backed(found)
        else:
            found = claim.marginals(0) + claim.dynamics(0)
        derived = isinstance(self.request.limit, RuleLimit)
        own = derived and not limit.stated and (truth is None or truth.measured is limit.measured)
        listed = [] if own and not any(each.differs for each in listed) else listed
        bounds = doubts.at_rest(limit, self.rungs)
        result = findings(claim, lambda i: doubts.counted(found, bounds))
        note = (
            f"The limit was measured from {limit.measured.draws:.2g} steps of the code. Its error, "
            f"at most {bounds[-1]:.1g} in W₁ at the last size, is counted in the intervals."
        )
        return replace(
            result,
            notes=[*result.notes, note, *limit.notes],
            forecast_method="linearised",
            moments=lambda time: [*(each.row for each in listed), *result.moments(time)],
            remarks=entries.in_words(listed),
        )

    def _entries(self, truth: RuleLimit, process: OrnsteinUhlenbeck) -> list[entries.Entry]:
        last, limit = self.rungs[-1], self.limit
        try:
            found = entries.of_process(process, truth, average=last.average)
        except InputError:  # Under this schedule the errors have no limit at all.
            return []
        if np.array_equal(limit.optimum, truth.optimum):
            return found
        spread: Array = (truth.average if last.average else truth.u).std()
        slack = thresholds.EXACT_SHARE * self.request.tolerance.w1 * last.scale(last.steps)[-1]
        error = np.hypot(truth.optimum_error, limit.optimum_error)
        return entries.of_optimum(limit.optimum, truth, error, slack * spread) + found

    def _with_forecasts(self, process: OrnsteinUhlenbeck, forecasts: Forecasts) -> list[Comparison]:
        claim, runs = self.claim, self.claim.runs
        states, earlier = runs.states(0), claim.earlier(0)
        about, law = runs.about(runs.label, 0.0), process.stationary
        found = vectors.marginals(
            about, states, law, forecasts.marginals(), scales=lambda: claim.scales
        )
        if not earlier:
            return found
        about = runs.about(f"innovation of {runs.label}", 0.0, "dynamics", earlier[-1].time)
        values = [
            x - process.expected(then.x, -then.time)
            for x, then in zip(states, earlier, strict=True)
        ]
        covs = (process.law(-then.time, x0=process.mean).cov() for then in earlier)
        laws = [Gaussian(0 * process.mean, cov) for cov in covs]
        named = directions(laws[-1], mixes=False)
        found += vectors.along_each(about, values, laws, named, forecasts.innovations(process))
        taken = {each.name for each in found}
        return found + [each for each in claim.dynamics(0) if each.name not in taken]
