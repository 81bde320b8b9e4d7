"""The average of a constant step η after a burn-in, against its limit around the bias.

The average of n steps has a spread of the order 1/√n about x* + ηb. A run takes n of the order
1/η², so that the bias and the spread are of one size, and the bias's own smaller terms vanish
beside them. Then w = √n (average − x* − ηb) tends to N(0, J⁻¹ΣJ⁻ᵀ) as η tends to 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import Request
from compare.paths.law import LawClaim
from compare.paths.pairing import stated_claim
from compare.rules import error_bounds
from compare.rules.at_rest import with_its_geometry
from compare.rules.own_limit import measured_from, runs_the_same
from compare.rules.rescaling import Rung
from compare.verdicts import thresholds
from limitcore.description import Description, formula, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import is_law
from limitcore.run import Setup, recorded
from limits.rules import wording
from limits.rules.limit import RuleLimit

_MEANING = " = √n (average − ηb − x*)"


class _Rescaled(Setup):
    over = "step size"
    expected_rate = 0.5

    @property
    def start(self) -> Literal["stationary"]:
        return "stationary"


@dataclass(frozen=True, eq=False)
class TailAverage:
    request: Request
    rungs: Sequence[Rung]

    @cached_property
    def limit(self) -> RuleLimit:
        """The one whose x* and b give the centre."""
        given = self.request.limit
        return given if isinstance(given, RuleLimit) else measured_from(self.rungs[-1])

    @staticmethod
    def _centre(limit: RuleLimit, rung: Rung) -> Array:
        """Give x* + ηb, times √n."""
        return rung.averaged_steps**0.5 * (limit.optimum + rung.size * limit.bias)

    @cached_property
    def claim(self) -> Claim:
        law = self.request.limit
        if isinstance(law, RuleLimit):
            law = law.average
        if not is_law(law):
            raise InputError(
                "The average of a constant step is one vector, with no dynamics. Claim its law, "
                "such as a Gaussian, or its mean as an Expectation."
            )
        runs = []
        for rung in self.rungs:
            w = rung.averaged_steps**0.5 * rung.run.values - self._centre(self.limit, rung)
            known = {"size": rung.size, "seed": rung.run.seed, "names": rung.run.names}
            runs.append(recorded(values=w, times=np.zeros(1), setup=_Rescaled(), **known))
        symbol = self.request.parameter or "η"
        request = replace(self.request, runs=runs, limit=law, parameter=symbol)
        rescaled = replace(RescaledRuns.of(request), label="w", meaning=_MEANING, has_origin=False)
        return with_its_geometry(stated_claim(request, rescaled), self.limit)

    @property
    def description(self) -> Description:
        limit = self.limit
        if isinstance(self.request.limit, RuleLimit):
            return wording.describe(
                limit, f"w{_MEANING}", formula("N(0, J⁻¹ΣJ⁻ᵀ)"), wording.value(limit, "bias")
            )
        stated = words("Your claim for ", formula(f"w{_MEANING}"), ": the ")
        values = (wording.value(limit, name) for name in ("optimum", "bias"))
        return sentences(words(stated, self.request.claim_in_words), *values)

    def part(self) -> Part:
        bounds = [self._error_bound(self.limit, rung) for rung in self.rungs]
        note = (
            f"x* and b were measured from the code. Their errors, at most {bounds[-1]:.1g} in W₁ "
            "at the last size, are counted in the intervals."
        )
        return Part(self.claim, self._derived(), error_bounds=lambda t: bounds, notes=(note,))

    @staticmethod
    def _error_bound(limit: RuleLimit, rung: Rung) -> float:
        """Give a 95% bound in W₁, from the errors of x*, of b and of the spread."""
        shift, stretch = error_bounds.relative_errors(limit, average=True)
        spreads = limit.average.std()
        bias = rung.size * np.linalg.norm(limit.bias_error[spreads > 0] / spreads[spreads > 0])
        return 1.96 * float(np.hypot(rung.averaged_steps**0.5 * np.hypot(shift, bias), stretch))

    def _derived(self) -> Derived | None:
        last, limit = self.rungs[-1], self.limit
        if limit is self.request.limit and runs_the_same(limit, last) and not limit.stated:
            return Derived()
        try:
            truth = measured_from(last) if limit is self.request.limit else limit
            shift = self._centre(truth, last) - self._centre(limit, last)
        except InputError:
            return None
        return Derived(
            limit=LawClaim(self.claim.runs, [truth.average] * len(self.rungs)),
            shift=lambda t: shift,
            error=thresholds.DIFFERS_Z * self._error_bound(truth, last),
        )
