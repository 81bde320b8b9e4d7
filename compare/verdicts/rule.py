"""The rule: a table whose first row that holds gives a check its verdict.

It sees only the `Evidence`. The manual prints both tables from the words that stand here.
"""

from collections.abc import Callable
from typing import NamedTuple

from scipy.special import ndtri

from compare.measures import Verdict
from compare.verdicts import thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.trend import Trend
from compare.verdicts.validity import why_invalid


class Row(NamedTuple):
    name: str
    condition: str
    verdict: Verdict
    holds: Callable[[Evidence], bool]


class Refutation(NamedTuple):
    name: str
    known: str
    refuted_by: str
    holds: Callable[[Evidence], bool]


def decide(seen: Evidence) -> Row:
    return next(row for row in RULE if row.holds(seen))


def refutation(seen: Evidence) -> Refutation | None:
    return next((each for each in REFUTATIONS if each.holds(seen)), None)


def _one_sample_is_beyond(seen: Evidence) -> bool:
    """With few draws, the measurement is valid only if KS has shown that already."""
    few = seen.last.effective < thresholds.FEWEST_DRAWS
    return seen.ladder.exact and (few or seen.is_surely_beyond("KS") or seen.is_surely_beyond("W₁"))


def stalled_gaps(seen: Evidence) -> list[Trend]:
    """List the gaps that are present, are not predicted, and fall at under half their rate."""
    if seen.claim_is_derived or not seen.ladder.can_disagree:
        return []
    # A prediction is of the approach to a right claim, and this one is known to be another.
    rungs = () if seen.claim_is_another else (seen.ladder.baseline, -1)
    predicted = max(map(seen.predicted_gap, rungs), default=0.0)
    return [gap for gap in seen.gaps if not seen.is_explained(gap, predicted) and seen.stalls(gap)]


def _has_settled_apart(seen: Evidence) -> bool:
    def outlasts_every_move(gap: Trend) -> bool:
        # One gap is one test, so its own slow fall needs less proof than a move of any other.
        is_falling = gap.falls(thresholds.CLOSING_Z)
        own = seen.own_further_move(gap, thresholds.CLOSING_Z) if is_falling else 0.0
        is_larger = abs(gap.last.value) > max(seen.further_move, seen.hidden_move, own)
        return is_larger and not gap.creeps()

    return any(map(outlasts_every_move, stalled_gaps(seen)))


def _leaves_at_a_power(seen: Evidence) -> bool:
    if seen.ratio is None or seen.claim_is_derived or not seen.ladder.can_disagree:
        return False
    z = float(ndtri(1 - seen.error_rate))
    return seen.is_surely_beyond("W₁") and seen.ratio.leaves_steadily(z)


def is_predicted(seen: Evidence) -> bool:
    """Tell whether the run follows a forecast that accounts for a gap that is seen.

    A forecast knows only two moments. On the way to a derived limit, the theorem covers the rest.
    """
    if seen.is_within or not (seen.shows_a_gap and seen.follows_forecast):
        return False
    return seen.claim_is_derived or all(map(seen.is_predicted, seen.gaps))


RULE = (
    Row(
        "invalid",
        "The measurement is not valid",
        Verdict.INCONCLUSIVE,
        lambda seen: bool(why_invalid(seen)),
    ),
    Row(
        "refuted",
        "The claim is refuted",
        Verdict.DISAGREES,
        lambda seen: refutation(seen) is not None,
    ),
    Row(
        "another",
        "The claim differs from a derived limit, which the run does not follow yet",
        Verdict.INCONCLUSIVE,
        lambda seen: seen.claim_is_another,
    ),
    Row(
        "within",
        "Every distance is within its tolerance, and every gap that is present is closing",
        Verdict.AGREES,
        lambda seen: seen.is_within and not seen.staying_gaps,
    ),
    Row(
        "on its way",
        "The gap is predicted, or it falls",
        Verdict.APPROACHING,
        lambda seen: is_predicted(seen) or seen.falls,
    ),
    Row("undecided", "Otherwise", Verdict.INCONCLUSIVE, lambda seen: True),
)

REFUTATIONS = (
    Refutation(
        "one sample",
        "One sample, which should have the law itself",
        "A distance that is surely beyond its tolerance",
        _one_sample_is_beyond,
    ),
    Refutation(
        "fault",
        "An exact forecast",
        "A run that misses it. The simulation is then at fault",
        lambda seen: seen.fault is not None,
    ),
    Refutation(
        "another limit",
        "A derived limit that the run follows",
        "Any difference of the claim from it, however small the distance",
        lambda seen: seen.claim_is_another and seen.follows_derived,
    ),
    Refutation(
        "another power",
        "A term that is claimed for a mean, and is not the derived one",
        "A ratio to that term which moves away from 1 at a steady power of the size",
        _leaves_at_a_power,
    ),
    Refutation(
        "settled apart",
        "No derived limit that equals the claim",
        "A gap that is present and does not fall at half the expected rate, once the run has "
        "settled",
        _has_settled_apart,
    ),
)
