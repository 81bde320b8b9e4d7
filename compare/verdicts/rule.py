"""The rule: a table whose first row that holds gives the verdict. It sees only the evidence."""

from collections.abc import Callable
from typing import NamedTuple

from scipy.special import ndtri

from compare.measures import Verdict
from compare.verdicts import thresholds
from compare.verdicts.evidence import Evidence


class Row(NamedTuple):
    name: str
    verdict: Verdict
    holds: Callable[[Evidence], bool]


def decide(seen: Evidence) -> Row:
    return next(row for row in RULE if row.holds(seen))


def _refuted(seen: Evidence) -> bool:
    """One sample that should have the law itself is beyond the tolerance by more than chance."""
    last = seen.last
    if not seen.ladder.exact:
        return False
    if last.effective >= thresholds.FEWEST_DRAWS:
        return seen.beyond(strictly=True)
    # KS's interval holds for any number of independent draws, and a bootstrap's does not.
    if last.effective >= thresholds.FEWEST_FROM_CHAINS or not last.correlated:
        return bool(last.ks and last.ks.at_least > seen.tolerance.ks)
    # By Markov's inequality, even a chain that never moves is this far out only by that chance.
    far_out = last.ks and last.ks.estimate.value > 1 - seen.error_rate / 4
    return bool(far_out) and not last.against_draws


def _faulty(seen: Evidence) -> bool:
    return bool(seen.has_several_rungs and seen.forecast and seen.forecast.fault(seen.tolerance))


def _leads_elsewhere(seen: Evidence) -> bool:
    wrong_end = seen.forecast is not None and not seen.forecast.leads_to_claim(seen.tolerance)
    return wrong_end and seen.follows_forecast


def _on_its_way(seen: Evidence) -> bool:
    return seen.has_several_rungs and seen.follows_forecast and seen.shows_a_gap


def _not_closing(seen: Evidence) -> bool:
    slowest = thresholds.SHARE_OF_RATE * seen.expected_rate
    return bool(
        seen.trend.resolved[-1]  # A distance that is lost in the noise cannot fall.
        and seen.trend.excess(slowest) > ndtri(1 - seen.error_rate)
    )


def _no_scale(seen: Evidence) -> bool:
    """A gap that stays is within the tolerance only by a unit that means nothing."""
    last = seen.last
    if not (last.arbitrary_unit and last.w1 and seen.agrees_from and seen.has_several_rungs):
        return False
    return last.w1.at_least > thresholds.ROUNDING_GAP and _not_closing(seen)


def _stalled(seen: Evidence) -> bool:
    return bool(
        seen.ladder.can_disagree
        and seen.beyond(strictly=True, allowance=seen.excuse.allowance)
        and _not_closing(seen)
    )


def _falling(seen: Evidence) -> bool:
    early = seen.excuse.until > seen.ladder.sizes[-1]  # A rate that is fitted there misleads.
    return seen.has_several_rungs and seen.falls and not seen.levels_off and not early


RULE = (
    Row(
        "wild weights",
        Verdict.INCONCLUSIVE,
        lambda e: e.last.weights_shape > thresholds.HEAVIEST_WEIGHTS,
    ),
    Row("refuted", Verdict.DISAGREES, _refuted),
    Row("too few", Verdict.INCONCLUSIVE, lambda e: e.last.effective < thresholds.FEWEST_DRAWS),
    Row("faulty", Verdict.DISAGREES, _faulty),
    Row(
        "leads elsewhere", Verdict.DISAGREES, lambda e: _leads_elsewhere(e) and e.has_several_rungs
    ),
    Row("may lead elsewhere", Verdict.INCONCLUSIVE, _leads_elsewhere),
    Row("uninformative", Verdict.INCONCLUSIVE, lambda e: bool(e.agrees_from and e.uninformative)),
    Row("no scale", Verdict.INCONCLUSIVE, _no_scale),
    Row("within", Verdict.AGREES, lambda e: e.agrees_from is not None),
    Row("on its way", Verdict.APPROACHING, _on_its_way),
    Row("stalled", Verdict.DISAGREES, _stalled),
    Row("falling", Verdict.APPROACHING, _falling),
    Row("undecided", Verdict.INCONCLUSIVE, lambda e: True),
)
