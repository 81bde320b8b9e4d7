"""A rule's errors about x*, against a stationary limit: the measured one, or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.entries import Entry
from compare.driver.parts import Part
from compare.pairing import Request
from compare.paths.pairing import stated_claim
from compare.paths.process import ProcessClaim
from compare.rules import error_bounds
from compare.rules.forecasts import ForecastAtRest
from compare.rules.own_limit import measured_from, runs_the_same
from compare.rules.rescaling import Rung, rescaled
from compare.verdicts import thresholds
from compare.verdicts.theory import Flaw
from limitcore.description import Description, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.rules.limit import RuleLimit

_RESOLVED = 1e-6
"""Of x. Rounding, and the search for x*, leave errors that are far below this."""


@dataclass(frozen=True, eq=False)
class AtRest:
    request: Request
    rungs: Sequence[Rung]

    @cached_property
    def limit(self) -> RuleLimit:
        """The one whose x* is the centre, measured as finely as the ladder needs."""
        given = self.request.limit
        return self._refined(
            given if isinstance(given, RuleLimit) else measured_from(self.rungs[-1])
        )

    @cached_property
    def truth(self) -> RuleLimit | None:
        """What the code that was run gives, with nothing stated. None if that is not known."""
        last, limit = self.rungs[-1], self.limit
        if last.setup is None:
            return None
        try:
            if not runs_the_same(limit, last):
                return self._refined(measured_from(last))
            schedule = last.schedule if last.schedule.alpha else None
            own = RuleLimit(limit.pinned, schedule, {}).with_measured(limit.measured)
            return self._refined(own) if limit.stated else own
        except InputError:  # A claim about a rule with no such limit is judged by its trend.
            return None

    def _refined(self, limit: RuleLimit) -> RuleLimit:
        return error_bounds.refined(limit, self.rungs, self.request.tolerance)

    def _process(self, limit: RuleLimit) -> OrnsteinUhlenbeck:
        return limit.average_process if self.rungs[-1].average else limit.u_process

    @property
    def _scale(self) -> float:
        last = self.rungs[-1]
        return float(last.scale(last.steps)[-1])

    @cached_property
    def claim(self) -> Claim:
        request, limit, optimum = self.request, self.limit, self.limit.optimum
        runs = rescaled(request, self.rungs, lambda times: optimum, stationary=True)
        sizes = np.maximum(np.abs(optimum), np.abs(limit.pinned.program.layout.x0))
        runs = replace(runs, least_units=_RESOLVED * sizes / self._scale)
        if isinstance(request.limit, RuleLimit):
            request = replace(request, limit=self._process(limit))
        request.refuse("x0", "of")
        return stated_claim(request, runs)

    @property
    def description(self) -> Description:
        if not isinstance(self.request.limit, RuleLimit):
            quantity = formula(self.claim.runs.label + self.claim.runs.meaning)
            claim = words("Your claim for ", quantity, ": the ", self.request.claim_in_words)
            return sentences(claim, self.limit.describe_value("optimum"))
        if self.rungs[-1].average:
            return self.limit.describe(quantity="w = √n (average − x*)", limit="N(0, J⁻¹ΣJ⁻ᵀ)")
        return self.limit.description

    def part(self) -> Part:
        limit, truth = self.limit, self.truth
        bounds = error_bounds.at_rest(limit, self.rungs)
        note = (
            f"The limit was measured from {limit.measured.draws:.2g} steps of the code. Its error, "
            f"at most {bounds[-1]:.1g} in W₁ at the last size, is counted in the intervals."
        )
        part = Part(self.claim, error_bounds=lambda t: bounds, notes=(note, *limit.notes))
        if truth is None or (derived := self._derived(truth)) is None:
            return part
        offset = derived.shift(0.0) * self._scale + 0 * truth.optimum
        forecast = ForecastAtRest(truth, self.rungs, offset)
        return replace(
            part,
            derived=derived,
            forecast=forecast if forecast.is_usable else None,
            flaw=None if offset.any() else self._if_typed_too_short(truth),
        )

    def _derived(self, truth: RuleLimit) -> Derived | None:
        limit, claim = self.limit, self.claim
        try:
            process = self._process(truth)
        except InputError:
            return self._without_a_limit(truth)
        is_measured = isinstance(self.request.limit, RuleLimit) and not limit.stated
        if is_measured and truth.measured is limit.measured and truth.shift == limit.shift:
            return Derived()
        centres = self._centres(truth, may_be_typed="optimum" in limit.stated)
        is_off = any(each.differs for each in centres)
        shift = (truth.optimum - limit.optimum) * is_off / self._scale
        # A claim that was measured apart from the truth has errors of its own.
        is_apart = (
            isinstance(self.request.limit, RuleLimit) and limit.measured is not truth.measured
        )
        measured = [truth, limit] if is_apart else [truth]
        errors = [self._entry_errors(each) for each in measured]
        average = self.rungs[-1].average
        stretches = [error_bounds.relative_errors(each, average=average)[1] for each in measured]
        return Derived(
            limit=ProcessClaim(claim.runs, [process] * len(self.rungs)),
            shift=lambda t: shift,
            settings=centres,
            error=1.5 * thresholds.DIFFERS_Z * float(np.linalg.norm(stretches)),
            entry_errors={k: np.linalg.norm([each[k] for each in errors], axis=0) for k in "MΣ"},
            off_support="jacobian" in limit.stated,
        )

    def _without_a_limit(self, truth: RuleLimit) -> Derived | None:
        """Under this schedule the errors grow for ever, as the true mean reversion shows."""
        if self.claim.linear is None or self.rungs[-1].average:
            return None
        own = -truth.jacobian - truth.shift * np.eye(truth.pinned.dim)
        scales = np.full(own.shape, np.abs(truth.jacobian).max())
        pulls = (self.claim.linear.mean_reversion, own, truth.jacobian_error, scales)
        listed = entries.of_arrays("mean reversion", "M", *pulls)
        return Derived(settings=listed) if any(each.differs for each in listed) else None

    def _entry_errors(self, limit: RuleLimit) -> dict[str, Array]:
        if not self.rungs[-1].average:
            return {"M": limit.jacobian_error, "Σ": limit.noise_cov_error}
        noise = limit.noise_cov_error.max() / max(np.abs(limit.noise_cov).max(), 1e-300)
        spreads = limit.average.std()
        share = np.hypot(2 * limit.measured.slope_error, noise)
        return {"M": 0 * limit.jacobian, "Σ": share * np.outer(spreads, spreads)}

    def _centres(self, truth: RuleLimit, *, may_be_typed: bool) -> list[Entry]:
        """A difference of x* that the last rung could not show does not count."""
        claimed = self.limit.optimum
        if np.array_equal(claimed, truth.optimum):
            return []
        spreads = self._process(truth).stationary.std()
        units = np.where(spreads > 0, spreads, self.claim.units.values.max())
        unseen = thresholds.EXACT_SHARE * self.request.tolerance.w1 * self._scale * units
        errors = np.hypot(truth.optimum_error, self.limit.optimum_error)
        sides = (claimed, truth.optimum, errors, unseen / thresholds.ENTRY_SHARE)
        return entries.of_arrays("optimum", "x*", *sides, may_be_typed=may_be_typed)

    def _if_typed_too_short(self, truth: RuleLimit) -> Flaw | None:
        """Dividing by √η magnifies the rounding of a stated x*, until it is all that shows."""
        if "optimum" not in self.limit.stated:
            return None
        try:
            difference = entries.in_words(self._centres(truth, may_be_typed=False))
        except InputError:
            return None
        reason = (
            f"Your x* is right to three digits, but at this size the rest shows: {difference}. "
            "Give more digits, or leave optimum out."
        )
        return Flaw(reason, hides_gaps=False) if difference else None
