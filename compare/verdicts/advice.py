"""The sentences that go with a verdict: what was seen, and what to do next."""

import math
from collections.abc import Callable

from compare.measures import Tolerance
from compare.verdicts import projection, rule, thresholds
from compare.verdicts.evidence import Evidence
from compare.verdicts.ladder import Ladder
from compare.verdicts.power import replicas_for_ks
from compare.verdicts.projection import copies, is_too_noisy, more_replicas
from compare.verdicts.theory import Delay
from compare.verdicts.trend import Trend
from compare.verdicts.validity import why_invalid
from limitcore import text
from limitcore.inputs import LARGEST_SIZE
from limitcore.text import round_up


def ruled_out(ladder: Ladder, replicas: float, tolerance: Tolerance, *, derived: bool) -> list[str]:
    """Warn of the verdicts that these settings rule out, whatever the algorithm does.

    A claim that differs from a `derived` limit can disagree on any ladder.
    """
    warnings = []
    enough = round_up(replicas_for_ks(tolerance), 2)
    if replicas < 0.75 * enough:
        warnings.append(
            f"With {replicas:,.0f} independent replicas even a perfect sample may not agree within "
            f"{tolerance.ks:g} in KS. Use at least {text.size(enough)}, or a wider tolerance."
        )
    if ladder.exact:
        return warnings
    if len(ladder.sizes) == 1:
        warnings.append("A ladder with only one size cannot show whether a gap closes.")
    elif not (derived or ladder.can_disagree):
        warnings.append(
            "The ladder is too short to disagree: that takes three sizes that span "
            f"{ladder.needed_span_in_words}."
        )
    return warnings


def why_slow(delay: Delay, ladder: Ladder, *, with_size: bool = True) -> str:
    parts = [f"The approach is slow because {delay.cause}."]
    if with_size and delay.closes_at > ladder.reach[-1]:
        parts.append(size_needed(delay, ladder))
    return " ".join(filter(None, [*parts, delay.remedy]))


def size_needed(delay: Delay, ladder: Ladder) -> str:
    if delay.closes_at > LARGEST_SIZE:
        return "The limit needs a size beyond any that can be run."
    return f"The limit needs about {ladder.label(delay.closes_at)}."


def _within(seen: Evidence) -> str:
    bounds = " and ".join(f"{limit:g} in {name}" for name, _, limit in seen.distances)
    if (rung := seen.last.rung).mean and rung.unit:
        bounds = f"{seen.tolerance.w1 * rung.unit:.2g} of the limit's {rung.expected:.3g}"
    if not seen.ladder.parameter:
        return f"Within {bounds}."
    return f"Within {bounds} from {seen.ladder.label(projection.agrees_from(seen) or 0)} on."


def _refuted(seen: Evidence) -> str:
    refutation = rule.refutation(seen)
    assert refutation is not None
    return _REFUTED[refutation.name](seen)


def _beyond(seen: Evidence) -> str:
    return f"{_gap(seen)}, which is beyond the tolerance by more than chance explains."


def _faulty(seen: Evidence) -> str:
    assert seen.fault is not None
    return (
        f"The run misses its exact forecast by {seen.fault.size:.2g} in the unit of W₁. That "
        "points to a fault in the simulation, whatever the limit is."
    )


def _another_limit(seen: Evidence) -> str:
    lead = f"{_gap(seen)}. The"
    if not seen.is_beyond:
        lead = f"It is near the claim{seen.ladder.at(seen.last.rung.size)}, but the"
    return (
        f"{lead} run follows its own derived limit, in which {_difference(seen)}. No size will "
        "close the gap: correct the claim."
    )


def _not_yet_another(seen: Evidence) -> str:
    return (
        f"{_gap(seen)}. The claim is not the limit that is derived for the run, in which "
        f"{_difference(seen)}. But the run does not follow that limit yet either. Correct the "
        f"claim, or add {further_size(seen.ladder)}."
    )


def _difference(seen: Evidence) -> str:
    assert seen.standing is not None
    return seen.standing.difference


def _settled_apart(seen: Evidence) -> str:
    lead = f"{_gap(seen)}, and the gap is not closing."
    if not seen.is_beyond:
        lead = f"{_small_gap(seen, rule.stalled_gaps(seen))}, and that gap is not closing."
    return (
        f"{lead} Check the claimed limit, the rescaling and the clock. A right limit was assumed "
        f"to be approached at least half as fast as {power(seen, seen.expected_rate)}, which is "
        "the expected_rate."
    )


def _on_its_way(seen: Evidence) -> str:
    if seen.is_within:
        return (
            f"{_small_gap(seen, seen.staying_gaps)}, and that gap falls too slowly to be sure that "
            f"it closes. Add {further_size(seen.ladder)}."
        )
    lead = f"{_gap(seen)}, and falling."
    if rule.is_predicted(seen):
        lead = f"{_gap(seen)}. The run follows its forecast, which tends to the limit."
    return f"{lead} {_when_it_would_agree(seen)}"


def _when_it_would_agree(seen: Evidence) -> str:
    ladder, size = seen.ladder, projection.would_agree_at(seen)
    delay = projection.slowest_delay(seen)
    if delay and delay.closes_at > ladder.reach[-1] and (size or math.inf) == delay.closes_at:
        return why_slow(delay, ladder)
    cause = f" {why_slow(delay, ladder, with_size=False)}" if delay else ""
    if not (seen.outlook and projection.waits_for_forecast(seen)):
        return _extrapolation(seen) + cause
    if size is None:
        furthest = ladder.label(ladder.size_at(seen.outlook.sizes[-1]))
        return f"By its forecast it would not agree even at {furthest}.{cause}"
    more = ", given more replicas" if is_too_noisy(seen) else ""
    return f"By its forecast it would agree near {ladder.label(size)}{more}.{cause}"


def _extrapolation(seen: Evidence) -> str:
    rate = projection.slowest_distance(seen)[1]
    if rate and rate < thresholds.SLOW_RATE:
        return (
            f"But it shrinks only like {power(seen, rate)}. That is so slow that it means little: "
            "the distance from a wrong limit can fall as fast. Add a size much nearer the limit."
        )
    source = "fitted" if rate else "expected"
    lead = f"If the gap shrinks like {power(seen, rate or seen.expected_rate)}, as {source},"
    if (size := projection.extrapolated_size(seen)) is not None:
        return f"{lead} it would agree near {seen.ladder.label(size)}."
    if is_too_noisy(seen):
        return f"{lead} it would still need more replicas than these to agree."
    return f"{lead} it would not agree at any size that can be run."


def _what_would_settle(seen: Evidence) -> str:
    ladder, gap = seen.ladder, _gap(seen)
    delay = projection.slowest_delay(seen)
    if seen.is_within:
        return _a_small_gap_stays(seen, delay)
    if not seen.is_beyond:
        return _near_the_tolerance(seen)
    if ladder.exact:
        return f"{gap}, which chance could still just explain. {more_replicas(seen)}"
    if delay:
        return f"{gap}. {after_a_delay(delay, ladder)}"
    if is_too_noisy(seen) and not any(map(seen.is_surely_beyond, ("KS", "W₁"))):
        return f"Too few {copies(seen)} to judge. {more_replicas(seen)} {gap}."
    if not seen.has_several_rungs:
        return f"{gap}. One size is too short a ladder: three would show whether the gap closes."
    return f"{gap}{_why_unrefuted(seen)}"


def _why_unrefuted(seen: Evidence) -> str:
    """Say why a gap that does not fall does not count against the claim, as a sentence's end."""
    ladder, further = seen.ladder, further_size(seen.ladder)
    if seen.claim_is_derived:
        return (
            ", and it is not closing yet. But the claim is the limit that is derived for this very "
            f"run, and a short ladder does not refute a theorem. Add {further}."
        )
    if not ladder.can_disagree:
        return (
            f", but the ladder is too short to tell whether the gap closes. Add {further}: it "
            f"takes three sizes that span {ladder.needed_span_in_words}."
        )
    if seen.distance.excess(0.0) > thresholds.FALL_Z:
        return (
            ", and growing. The run's own law is still moving, so the gap could yet turn. Check "
            f"the rescaling with compare.exponent, or add {further}."
        )
    if rule.stalled_gaps(seen) and seen.hidden_move:
        return (
            f", and it is not closing. But these {copies(seen)} are too few to show whether the "
            f"run's own law is still moving. {more_replicas(seen)}"
        )
    if rule.stalled_gaps(seen):
        return (
            ", and it is not closing. But the run's own law is still moving, so the gap could yet "
            f"close. Add {further}."
        )
    trend = "seems to level off" if seen.distance_falls else "has no clear trend"
    unknown = seen.expected_rate == thresholds.EXPECTED_RATE
    more = " So would expected_rate, if you know it." if unknown else ""
    return f", and the gap {trend}. To settle it, add {further}.{more}"


def after_a_delay(delay: Delay, ladder: Ladder) -> str:
    more = f" Add {further_size(ladder)}." if 0 < delay.closes_at <= ladder.reach[-1] else ""
    return why_slow(delay, ladder) + more


def _a_small_gap_stays(seen: Evidence, delay: Delay | None) -> str:
    rung, gaps = seen.last.rung, seen.staying_gaps
    if seen.arbitrary_unit and not any(map(seen.is_present, gaps)):
        assert rung.w1 is not None
        return (
            f"The run stays {rung.w1.value * seen.last.unit:.2g} from the claimed point"
            f"{seen.ladder.at(rung.size)}, and that gap is not closing. A point has no scale by "
            f"which to call it large or small, so W₁ has the unit {rung.unit:.3g} by convention. "
            f"If the gap matters to you, the claim is wrong: a tolerance of {rung.w1.low / 2:.1g} "
            "in W₁ shows it."
        )
    lead = f"{_small_gap(seen, gaps)}, and that gap is not seen to close."
    if delay:
        return f"{lead} {after_a_delay(delay, seen.ladder)}"
    check = "" if seen.claim_is_derived else "Check the claim's constants. "
    return f"{lead} {check}To settle it, add {further_size(seen.ladder)}, with more replicas."


def _near_the_tolerance(seen: Evidence) -> str:
    bounds = " and ".join(f"{each.high:.2g} in {name}" for name, each, _ in seen.distances)
    if (rung := seen.last.rung).mean and rung.w1 and rung.unit:
        bounds = f"{rung.w1.high * rung.unit:.2g} of the limit's {rung.expected:.3g}"
    lead = f"Within {bounds}{seen.ladder.at(rung.size)}"
    if not seen.shows_a_gap:
        few = f"Too few {copies(seen)} to judge. " if is_too_noisy(seen) else ""
        return f"{few}{more_replicas(seen)} {lead}, and no evidence of a difference."
    nearer = "" if seen.ladder.exact else " So would a size nearer the limit."
    return f"{lead}, too near the tolerance to tell. {more_replicas(seen)}{nearer}"


def further_size(ladder: Ladder) -> str:
    if not ladder.parameter:
        return "runs at sizes nearer the limit"
    size = ladder.beyond(math.sqrt(ladder.needed_span))
    if ladder.offset > size:
        size = math.ceil(ladder.offset)
    if size > LARGEST_SIZE >= ladder.sizes[-1]:
        return f"a size beyond {ladder.label(LARGEST_SIZE)}, if you can run one"
    return ladder.label(round(size) if ladder.sizes[-1] % 1 == 0 and size > 1 else size)


def _gap(seen: Evidence) -> str:
    rung = seen.last.rung
    if rung.mean:
        return (
            f"It is {rung.mean.value:.3g}{seen.ladder.at(rung.size)}, against {rung.expected:.3g}"
        )
    values = " and ".join(f"{each.value:.2g} in {name}" for name, each, _ in seen.distances)
    return f"Off by {values}{seen.ladder.at(rung.size)}"


def _small_gap(seen: Evidence, gaps: list[Trend]) -> str:
    """Describe a gap that the distances' tolerances would let pass."""
    gap, last = gaps[0], seen.last
    value, at = gap.last.value, seen.ladder.at(last.rung.size)
    if last.rung.mean or not gap.is_signed:
        return _gap(seen)
    if gap.measure == "mean":
        side = "above" if value > 0 else "below"
        return f"Its mean is {abs(value) * last.unit:.2g} {side} the claim's{at}"
    side = "wider" if value > 0 else "narrower"
    amount = f"{abs(value) / last.deviation:.1%} " if last.deviation else ""
    return f"Its law is {amount}{side} than the claim's{at}"


def power(seen: Evidence, rate: float) -> str:
    symbol = seen.ladder.parameter
    base = symbol if symbol.isalnum() else f"({symbol})"
    return f"{base}^{'' if seen.ladder.toward_zero else '−'}{rate:.2g}"


_REFUTED: dict[str, Callable[[Evidence], str]] = {
    "one sample": _beyond,
    "fault": _faulty,
    "another limit": _another_limit,
    "settled apart": _settled_apart,
}
REASONS: dict[str, Callable[[Evidence], str]] = {
    "invalid": why_invalid,
    "refuted": _refuted,
    "another": _not_yet_another,
    "within": _within,
    "on its way": _on_its_way,
    "undecided": _what_would_settle,
}
"""For each row of the rule."""
