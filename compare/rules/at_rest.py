"""A rule's errors about x*, against a stationary limit: the measured one, or the user's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver import entries
from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.entries import Entry
from compare.driver.marginals import OneUnit
from compare.driver.parts import Part
from compare.pairing import Request
from compare.paths.pairing import stated_claim
from compare.rules import error_bounds
from compare.rules.forecasts import ForecastAtRest
from compare.rules.own_limit import measured_from, runs_the_same
from compare.rules.rescaling import Rung, rescaled
from compare.verdicts import thresholds
from compare.verdicts.theory import Flaw
from limitcore.description import Description, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limits.rules import wording
from limits.rules.limit import RuleLimit
from limits.rules.stationary import scatter

_RESOLVED = 1e-6
"""Of x. Rounding, and the search for x*, leave errors that are far below this."""
_STATE_THE_CENTRE = (
    "To check your claim all the same, state its centre too: rule_limit(rule, optimum=…, u=claim)."
)


def with_its_geometry(claim: Claim, limit: RuleLimit) -> Claim:
    """Where a prox holds x to a face, the distance from that is a Euclidean one."""
    if limit.face is None or limit.tangent.shape[1] == limit.pinned.dim:
        return claim
    return replace(claim, common=OneUnit(limit.face.spread, point="0"))


def _alike(one: RuleLimit, other: RuleLimit) -> bool:
    """Tell whether their steps give one limit to the same measurements."""
    if len(one.pinned.scales.parts) > 1:
        return one.schedule == other.schedule
    return np.array_equal(one.linear.kappas, other.linear.kappas)


@dataclass(frozen=True, eq=False)
class AtRest:
    request: Request
    rungs: Sequence[Rung]

    @cached_property
    def limit(self) -> RuleLimit:
        """The one whose x* is the centre, measured as finely as the ladder needs."""
        given = self.request.limit
        if isinstance(given, RuleLimit):
            return self._refined(given)
        own = measured_from(self.rungs[-1])
        try:
            own = own.with_measured(own.measured)
        except InputError as error:
            raise type(error)(f"{error} {_STATE_THE_CENTRE}") from None
        return self._refined(own)

    @cached_property
    def truth(self) -> RuleLimit | None:
        """What the code that was run gives, with nothing stated. None if that is not known."""
        last, limit = self.rungs[-1], self.limit
        if last.setup is None:
            return None
        try:
            own = measured_from(last)
            if not runs_the_same(limit, last):
                return self._refined(own)
            own = own.with_measured(limit.measured)
            return self._refined(own) if limit.stated else own
        except InputError:  # A claim about a rule with no such limit is judged by its trend.
            return None

    def _refined(self, limit: RuleLimit) -> RuleLimit:
        if limit.claimed or limit.obstacle:
            return limit
        return error_bounds.refined(limit, self.rungs, self.request.tolerance)

    def _process(self, limit: RuleLimit) -> object:
        return limit.claimed or (
            limit.average_process if self.rungs[-1].average else limit.u_process
        )

    @property
    def _scale(self) -> Array:
        return self.rungs[-1].scale(self.rungs[-1].steps[-1])

    @property
    def least_units(self) -> Array:
        sizes = np.maximum(np.abs(self.limit.optimum), np.abs(self.limit.pinned.program.layout.x0))
        return _RESOLVED * sizes / self._scale

    @cached_property
    def _request(self) -> Request:
        """It has the claim as a law or a process."""
        if isinstance(self.request.limit, RuleLimit):
            return replace(self.request, limit=self._process(self.limit))
        return self.request

    @cached_property
    def claim(self) -> Claim:
        optimum = self.limit.optimum
        cycles = bool(self.limit.found and self.limit.found.cancelled)
        runs = rescaled(self.request, self.rungs, lambda t: optimum, stationary=True, cycles=cycles)
        self.request.refuse("x0", "of")
        claim = stated_claim(self._request, replace(runs, least_units=self.least_units))
        return with_its_geometry(claim, self.limit)

    @property
    def description(self) -> Description:
        if self.limit.claimed or not isinstance(self.request.limit, RuleLimit):
            quantity = formula(self.claim.runs.label + self.claim.runs.meaning)
            claim = words("Your claim for ", quantity, ": the ", self._request.claim_in_words)
            return sentences(claim, wording.value(self.limit, "optimum"))
        if self.rungs[-1].average:
            return wording.describe(self.limit, "w = √n (average − x*)", formula("N(0, J⁻¹ΣJ⁻ᵀ)"))
        return self.limit.description

    def part(self) -> Part:
        return self._part

    @cached_property
    def _part(self) -> Part:
        limit, truth = self.limit, self.truth
        part = Part(self.claim, notes=limit.notes)
        if limit.obstacle:
            note = f"Your claim was checked against the runs alone. {limit.obstacle}"
            part = replace(part, notes=(note, *limit.notes))
        elif not limit.claimed:
            bounds = error_bounds.at_rest(limit, self.rungs)
            note = (
                f"The limit was measured from {limit.measured.draws:.2g} steps of the code. Its "
                f"error, at most {bounds[-1]:.1g} in W₁ at the last size, is counted in the "
                "intervals."
            )
            part = Part(self.claim, error_bounds=lambda t: bounds, notes=(note, *limit.notes))
        if truth is None or (derived := self._derived(truth)) is None:
            return part
        offset = derived.shift(0.0) * self._scale
        forecast = ForecastAtRest(truth, self.rungs, offset)
        return replace(
            part,
            derived=derived,
            forecast=forecast if not truth.walls and forecast.is_usable else None,
            flaw=None if offset.any() else self._if_typed_too_short(truth),
        )

    def _derived(self, truth: RuleLimit) -> Derived | None:
        limit, claim = self.limit, self.claim
        try:
            process = self._process(truth)
        except InputError:
            return self._without_a_limit(truth)
        is_measured = isinstance(self.request.limit, RuleLimit) and not limit.stated
        if is_measured and truth.measured is limit.measured and _alike(truth, limit):
            return Derived()
        centres = self._centres(truth, may_be_typed="optimum" in limit.stated)
        is_off = any(each.differs for each in centres)
        shift = (truth.optimum - limit.optimum) * is_off / self._scale
        # A claim that was measured apart from the truth has errors of its own.
        is_apart = isinstance(self.request.limit, RuleLimit) and limit.found is not truth.measured
        measured = [truth, limit] if is_apart and not limit.claimed else [truth]
        errors = [self._entry_errors(each) for each in measured]
        average = self.rungs[-1].average
        stretches = [error_bounds.relative_errors(each, average=average)[1] for each in measured]
        return Derived(
            limit=stated_claim(replace(self.request, limit=process, direction=None), claim.runs),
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
        own = truth.linear.mean_reversion
        scales = np.full(own.shape, np.abs(truth.jacobian).max())
        claimed = self.claim.linear.mean_reversion @ truth.linear.along
        listed = entries.of_arrays(
            "mean reversion", "M", claimed, own, truth.jacobian_error, scales
        )
        return Derived(settings=listed) if any(each.differs for each in listed) else None

    def _entry_errors(self, limit: RuleLimit) -> dict[str, Array]:
        if self.rungs[-1].average:
            return {"M": 0 * limit.jacobian, "Σ": scatter([v.average_cov for v in limit.variants])}
        return {
            "M": scatter([each.mean_reversion for each in limit.variants]),
            "Σ": scatter([each.noise_of_u for each in limit.variants]),
        }

    def _centres(self, truth: RuleLimit, *, may_be_typed: bool) -> list[Entry]:
        """A difference of x* that the last rung could not show does not count."""
        claimed = self.limit.optimum
        if np.array_equal(claimed, truth.optimum):
            return []
        law = truth.average if self.rungs[-1].average else truth.free_process.stationary
        spreads = law.std()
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
