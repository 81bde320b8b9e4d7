"""What a family hands to the rule: one scalar quantity on every rung, and its claimed law."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from compare.distances.draws import Draws
from compare.distances.means import Expected
from compare.results import LimitCurve
from compare.verdicts import thresholds
from compare.verdicts.forecast_fit import ForecastFit
from limitcore.inputs import Array
from limitcore.laws import Distribution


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
    use_ks: bool = True
    expected: Expected | None = None
    """If given, only the samples' mean is checked, against this."""
    curve: LimitCurve | None = None
    """For a picture: what the limit gives that mean at other times."""
    forecast: ForecastFit | None = None
    shape: "Comparison | None" = None
    """Of the standardised samples. It is checked whenever this comparison does not agree."""
    excuse: Excuse = field(default_factory=Excuse)
    uninformative: str = ""
    """Why an agreement would show nothing, and what to do."""

    def of(
        self, words: str, samples: Sequence[Array], laws: Sequence[Distribution]
    ) -> "Comparison":
        """`words` follow the name."""
        return replace(self, name=self.name + words, samples=samples, laws=laws)

    def excused(self, allowance: float, reason: str, until: float = 0.0) -> "Comparison":
        return replace(self, excuse=Excuse(allowance, reason, until or self.excuse.until))
