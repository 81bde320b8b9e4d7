"""The sentences that go with a verdict on a claimed mean."""

from collections.abc import Callable

from compare.verdicts import advice, projection, rule, thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.validity import why_invalid
from limitcore import text

_MISMATCHES = {
    "limit": "The limit is wrong: the mean settles elsewhere.",
    "exponent": "The exponent is wrong: the mean does not approach its limit at the term's rate.",
    "sign": "The sign is wrong.",
    "constant": "The constant is wrong.",
}


def mismatch(seen: Evidence) -> str:
    """Say which part of a refuted claim is wrong."""
    if seen.ratio is None:
        return "limit"
    if seen.standing and seen.standing.differs:
        return seen.standing.mismatch or "limit"
    return seen.ratio.mismatch


def _seen(seen: Evidence) -> str:
    """Give the last rung's mean beside the claim, as a clause."""
    rung, gap = seen.last.rung, seen.last.mean
    assert rung.mean is not None
    at = seen.ladder.at(rung.size)
    if rung.ratio:
        less = "" if rung.limit == 0 else " less the limit"
        ratio = text.with_radius(rung.ratio.value, gap.radius)
        return f"The mean{less} is {ratio} times the term{at}"
    return (
        f"The mean is {text.with_radius(rung.mean.value, gap.radius)}{at}, against {rung.limit:g}"
    )


def _within(seen: Evidence) -> str:
    words = f"{seen.tolerance.w1:g} of {seen.last.rung.limit:g}"
    if seen.ratio:
        words = f"{100 * seen.tolerance.w1:.3g}% of the term"
    if not seen.ladder.parameter:
        return f"Within {words}."
    return f"Within {words} from {seen.ladder.label(projection.agrees_from(seen) or 0)} on."


def _refuted(seen: Evidence) -> str:
    refutation = rule.refutation(seen)
    assert refutation is not None
    lead = f"{_seen(seen)}. {_MISMATCHES[mismatch(seen)]}"
    if refutation.name == "one sample":
        return f"{_seen(seen)}, which is beyond the tolerance by more than chance explains."
    if refutation.name == "another limit":
        assert seen.standing is not None
        return f"{lead} The run follows its own derived limit, in which {seen.standing.difference}."
    if refutation.name == "another power":
        return f"{lead} The ratio moves away from 1 at a steady power of the size."
    slowest = advice.power(seen, thresholds.SHARE_OF_RATE * seen.expected_rate)
    return (
        f"{lead} The gap is not closing. Under a right claim it was assumed to fall at least like "
        f"{slowest}, which is half the expected_rate."
    )


def _not_yet_another(seen: Evidence) -> str:
    assert seen.standing is not None
    return (
        f"{_seen(seen)}. The claim is not what is derived for the run, in which "
        f"{seen.standing.difference}. But the run does not tell the two apart yet. Correct the "
        f"claim, or add replicas, or add {advice.further_size(seen.ladder)}."
    )


def _on_its_way(seen: Evidence) -> str:
    size = projection.would_agree_at(seen)
    ahead = f"It would agree near {seen.ladder.label(size)}." if size else _further(seen)
    if delay := projection.slowest_delay(seen):
        ahead += f" {advice.why_slow(delay, seen.ladder, with_size=False)}"
    return f"{_seen(seen)}, and the gap is falling. {ahead}"


def _further(seen: Evidence) -> str:
    if projection.is_too_noisy(seen) and abs(seen.last.mean.value) < 4 * seen.last.mean.radius:
        return f"The interval is wider than the tolerance. {projection.more_replicas(seen)}"
    return f"To settle it, add {advice.further_size(seen.ladder)}."


def _what_would_settle(seen: Evidence) -> str:
    lead, ladder = _seen(seen), seen.ladder
    if seen.is_within:
        return f"{lead}, and that small gap is not seen to close. {_further(seen)}"
    if not seen.is_beyond or ladder.exact:
        return f"{lead}, which is too rough to judge. {projection.more_replicas(seen)}"
    if delay := projection.slowest_delay(seen):
        return f"{lead}. {advice.after_a_delay(delay, ladder)}"
    if seen.claim_is_derived:
        return f"{lead}. But the claim is what is derived for this very run. {_further(seen)}"
    if not ladder.can_disagree:
        return (
            f"{lead}, but the ladder is too short to tell whether the gap closes. It takes three "
            f"sizes that span {ladder.needed_span_in_words}."
        )
    if seen.further_move or seen.trend("mean").falls(thresholds.CLOSING_Z):
        return f"{lead}. The gap is still changing, and so could yet close. {_further(seen)}"
    return (
        f"{lead}, but the noise hides whether the gap closes. To settle it, take more replicas at "
        "the last two sizes."
    )


REASONS: dict[str, Callable[[Evidence], str]] = {
    "invalid": why_invalid,
    "refuted": _refuted,
    "another": _not_yet_another,
    "within": _within,
    "on its way": _on_its_way,
    "undecided": _what_would_settle,
}
"""For each row of the rule."""
