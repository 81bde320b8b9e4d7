"""A rule with a prox from its start, against its projected ODE."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from compare.driver.claim import Claim
from compare.driver.derived import Derived
from compare.driver.parts import Part
from compare.driver.runs import RescaledRuns
from compare.pairing import Request
from compare.paths.trajectory import TrajectoryClaim
from compare.rules.from_a_start import fluid_limit
from compare.rules.own_limit import runs_the_same
from compare.rules.rescaling import Rung, end_of
from limitcore import text
from limitcore.description import Description, detail, formula, sentences, words
from limits.rules import wording
from limits.rules.limit import RuleLimit
from limits.rules.projected_flow import ProjectedFlow
from limits.trajectory import Trajectory


@dataclass(frozen=True, eq=False)
class AlongConstraints:
    request: Request
    rungs: Sequence[Rung]
    limit: RuleLimit

    @cached_property
    def _flow(self) -> ProjectedFlow:
        return self.limit.projected_flow(end_of(self.rungs))

    @cached_property
    def claim(self) -> Claim:
        self.request.refuse("of")
        runs = RescaledRuns.of(replace(self.request, parameter=self.request.parameter or "η"))
        runs = replace(runs, label="x")
        return TrajectoryClaim.of(self.request, runs, Trajectory(self._flow.path))

    @property
    def description(self) -> Description:
        time = self.rungs[-1].run.times[-1]
        first, last = (formula(text.numbers(x)) for x in self._flow.path([0.0, time]))
        course = detail(", which goes from ", first, " to ", last, " by ", formula(f"t = {time:g}"))
        lead = words("For ", wording.title(self.limit), ", ", formula("x"))
        return sentences(words(lead, " tends to the projected ODE", course))

    def part(self) -> Part:
        claim, last = self.claim, self.rungs[-1]
        bound = float(np.max(self._flow.error / claim.units.values))
        note = (
            f"The ODE was measured from the code. Its error, at most {bound:.1g} in W₁, is counted "
            "in the intervals. The fluctuations about it were not checked."
        )
        return Part(
            claim,
            derived=Derived() if runs_the_same(self.limit, last) else fluid_limit(claim, last),
            error_bounds=lambda t: [bound] * len(self.rungs),
            notes=(note, *self.limit.notes),
        )
