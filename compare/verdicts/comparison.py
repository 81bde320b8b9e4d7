"""What a family hands to the rule: one scalar quantity on every rung, and its claimed law."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws
from compare.distances.means import Expected
from compare.summaries import LimitCurve
from compare.verdicts import thresholds
from compare.verdicts.forecast_fit import ForecastFit
from limitcore.inputs import Array
from limitcore.laws import Distribution, Normal

_MOST_NAMED = 3


class Excuse(NamedTuple):
    """Why a ladder may be too early for a gap to count against the limit."""

    allowance: float = 0.0
    """The gap in W₁ that it explains."""
    reason: str = ""
    """As a clause."""
    until: float = 0.0
    """The size from which it no longer holds, if that is known."""
    remedy: str = ""
    """What to do about it, if a longer ladder would not help."""
    closes_at: float = 0.0
    """The size at which a calculation has that gap closed, if there is one. `remedy` names it."""


@dataclass(frozen=True, eq=False)
class Comparison:
    """Without samples and laws it is a template, which `of` fills in."""

    name: str
    kind: str = "marginal"
    time: float | None = None
    expected_rate: float = thresholds.EXPECTED_RATE
    samples: Sequence[Array] = ()
    laws: Sequence[Distribution] = ()
    designs: Sequence[Draws] = ()
    """For a user's own draws: the chains and weights of each rung."""
    unit: float | None = None
    """Of W₁, where the law is a point mass and has no standard deviation."""
    least_unit: float = 0.0
    """Of W₁, where the law's own spread is of a lower order than the limit can speak for."""
    arbitrary_unit: bool = False
    """Whether that unit is a mere convention, such as the distance from the origin."""
    doubts: Sequence[float] = ()
    """For each rung, a 95% bound in W₁ on the error of a limit that was itself measured."""
    share: float = 1.0
    """Its weight in the study's chance of a false `disagrees`."""
    use_ks: bool = True
    true_atoms: bool = True
    """False if the law's solver has made an atom of its own, so that no mass can be checked."""
    expected: Sequence[Expected] = ()
    """If given, only the samples' mean is checked, against this on each rung."""
    curve: LimitCurve | None = None
    """For a picture: what the limit gives that mean at other times."""
    forecast: ForecastFit | None = None
    shape: "Comparison | None" = None
    """Of the standardised samples. It is checked whenever this comparison does not agree."""
    excuse: Excuse = field(default_factory=Excuse)
    label: str = ""
    coordinates: Sequence[str] = ()
    """The user's names for the coordinates of the vector, which `label` stands for in `name`."""
    uninformative: str = ""
    """Why an agreement would show nothing, and what to do."""
    note: str = ""
    """What was done to the draws, for the result's notes."""

    def of(
        self, words: str, samples: Sequence[Array], laws: Sequence[Distribution]
    ) -> "Comparison":
        """`words` follow the name."""
        return replace(self, name=self.name + words, samples=samples, laws=laws)

    def of_mean(self, terms: Sequence[Array], expected: Sequence[Expected]) -> "Comparison":
        """A check of one number: the mean of some terms."""
        units = [each._replace(unit=max(each.unit, thresholds.SMALLEST_UNIT)) for each in expected]
        laws = [Normal(each.value, 0.0) for each in expected]
        return replace(self, samples=terms, laws=laws, expected=units, forecast=None, shape=None)

    def named_for(self, direction: Array, words: str) -> "Comparison":
        """For the component along a direction: by the coordinates' names, or else by `words`."""
        used = np.flatnonzero(np.abs(direction) >= 0.005).tolist()
        if not self.coordinates or len(used) > _MOST_NAMED:
            return replace(self, name=self.name + words)
        terms = " ".join(f"{direction[j]:+.2f} {self.coordinates[j]}" for j in used)
        terms = terms.lstrip("+").replace(" +", " + ").replace(" -", " − ").replace("-0", "−0", 1)
        quantity = self.coordinates[used[0]] if len(used) == 1 and direction[used[0]] > 0 else terms
        return replace(self, name=self.name.replace(self.label, quantity, 1))

    def excused(self, allowance: float, reason: str, until: float = 0.0) -> "Comparison":
        return replace(self, excuse=Excuse(allowance, reason, until or self.excuse.until))

    def slowed(self, cause: Excuse) -> "Comparison":
        """With a computed gap on top of what is excused already, in its shape too."""
        own, shape = self.excuse, self.shape and self.shape.slowed(cause)
        leading = own if own.until > cause.closes_at else cause._replace(until=own.until)
        excuse = leading._replace(allowance=own.allowance + cause.allowance)
        return replace(self, excuse=excuse, shape=shape)
