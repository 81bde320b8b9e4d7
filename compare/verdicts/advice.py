"""The sentences that go with a verdict: what was seen, and what to do next."""

from collections.abc import Callable

import numpy as np

from compare.measures import Tolerance
from compare.verdicts import thresholds
from compare.verdicts.comparison import Excuse
from compare.verdicts.evidence import Evidence
from compare.verdicts.ladder import Ladder
from compare.verdicts.power import replicas_for_ks
from limitcore import text
from limitcore.inputs import LARGEST_SIZE
from limitcore.text import round_up


def ruled_out(
    ladder: Ladder, replicas: float, tolerance: Tolerance, *, forecast: bool
) -> list[str]:
    """Warnings of the verdicts that these settings rule out, whatever the algorithm does."""
    warnings, enough = [], round_up(replicas_for_ks(tolerance), 2)
    if replicas < 0.75 * enough:
        warnings.append(
            f"With {replicas:,.0f} independent replicas even a perfect sample may not agree within "
            f"{tolerance.ks:g} in KS. Use at least {text.size(enough)}, or a wider tolerance."
        )
    if len(ladder.sizes) == 1 and not ladder.exact:
        warnings.append("A ladder with only one size can only agree or be inconclusive.")
    elif not (ladder.exact or forecast or ladder.can_disagree):
        warnings.append(
            "The ladder is too short to disagree: that takes three sizes that span a factor of "
            f"{ladder.needed_span}."
        )
    return warnings


def why_slow(cause: Excuse) -> str:
    return f"The approach is slow because {cause.reason}. {cause.remedy}"


def _within(seen: Evidence) -> str:
    bounds = " and ".join(f"{limit:g} in {name}" for name, _, limit in seen.distances)
    if (rung := seen.last.rung).mean and rung.unit:
        bounds = f"{seen.tolerance.w1 * rung.unit:.2g} of the limit's {rung.expected:.3g}"
    start = f" from {seen.ladder.label(seen.agrees_from or 0)} on" if seen.ladder.parameter else ""
    return f"Within {bounds}{start}."


def _no_scale(seen: Evidence) -> str:
    rung = seen.last.rung
    assert rung.w1 is not None
    return (
        f"The run stays {rung.w1.value * (rung.unit or 1):.2g} from the claimed point"
        f"{seen.ladder.at(rung.size)}, and that gap is not closing. A point has no scale by which "
        f"to call it large or small, so W₁ has the unit {rung.unit:.3g} by convention. If the gap "
        f"matters to you, the claim is wrong: a tolerance of {rung.w1.low / 2:.1g} in W₁ shows it."
    )


def _too_few(seen: Evidence) -> str:
    last, lead = seen.last, f"Too few independent draws to judge: {seen.last.effective:.0f}"
    if last.correlated and last.effective < 3 < last.rung.replicas / 100:
        return f"{lead}. The chains hardly move, or do not mix. Check the sampler, or run longer."
    if (ks := last.rung.ks) and ks.low == 0 and ks.high < 1:
        lead += f". They are within {ks.high:.2g} in KS, with no evidence of a difference"
    return f"{lead}. {_more_replicas(seen)}"


def _wild_weights(seen: Evidence) -> str:
    return (
        f"The weights seem to have no variance: their tail has the Pareto shape "
        f"{seen.last.weights_shape:.2f}, and a variance needs less than 0.5. So no interval can be "
        "trusted. Draw from a proposal that is wider, or nearer the target."
    )


def _faulty(seen: Evidence) -> str:
    error = seen.forecast.fault(seen.tolerance) if seen.forecast else None
    assert error is not None
    return (
        f"The run misses its exact forecast by {error.size:.2g} in the unit of W₁. That points to "
        "a fault in the simulation, whatever the limit is."
    )


def _leads_elsewhere(seen: Evidence) -> str:
    assert seen.forecast is not None
    end, allowed = seen.forecast.end, seen.tolerance
    both = (("KS", end.ks, allowed.ks), ("W₁", end.w1, allowed.w1))
    gaps = [f"{gap:.2g} in {name}" for name, gap, most in both if most < gap < np.inf]
    gaps = gaps or [f"{end.w1:.2g} in W₁"]
    where = "moves ever further" if np.isinf(end.w1) else f"ends {' and '.join(gaps)} away"
    near = f"It passes near the claim{seen.ladder.at(seen.last.rung.size)}, but the"
    lead = f"{_gap(seen)}. The" if seen.beyond() else near
    return f"{lead} run follows its forecast, which {where} from the claimed limit."


def _on_its_way(seen: Evidence) -> str:
    lead, label = (
        f"{_gap(seen)}. The run follows its forecast, which tends to the limit.",
        seen.ladder.label,
    )
    assert seen.forecast is not None
    if seen.forecast_gaps is None or (seen.would_agree_at() or np.inf) == seen.excuse.closes_at:
        return f"{lead} {_extrapolation(seen)}"
    if (size := seen.would_agree_at()) is None:
        furthest = label(seen.ladder.size_at(seen.forecast.sizes[-1]))
        return f"{lead} By that forecast it would not agree even at {furthest}."
    more = ", given more replicas" if seen.too_noisy else ""
    return f"{lead} By that forecast it would agree near {label(size)}{more}."


def _stalled(seen: Evidence) -> str:
    return (
        f"{_gap(seen)}, and the gap is not closing. Check the claimed limit, the rescaling and the "
        "clock. A right limit was assumed to be approached at least half as fast as "
        f"{_power(seen, seen.expected_rate)}, which is the expected_rate."
    )


def _what_would_settle(seen: Evidence) -> str:
    ladder, excuse, gap = seen.ladder, seen.excuse, _gap(seen)
    if (w1 := seen.last.w1) and w1.bias > seen.tolerance.w1 / 2:
        return (
            f"The limit's own solution is only good to {w1.bias:.2g} in W₁, so more replicas would "
            "not settle it. Use a wider tolerance, or a less steep target."
        )
    excused = seen.forecast and excuse.reason
    unclear = not excuse.remedy and (excused or not seen.beyond(strictly=True))
    if seen.too_noisy and seen.beyond() and unclear:
        return f"Too few {_copies(seen)} to judge. {_more_replicas(seen)} {gap}."
    if not seen.beyond() and excuse.until < np.inf:
        return _near_the_tolerance(seen)
    if ladder.exact:
        return f"{gap}, which chance could still just explain. {_more_replicas(seen)}"
    if excuse.remedy:
        return f"{gap}, but {excuse.reason}. {excuse.remedy}"
    if not ladder.parameter:
        return f"{gap}. Runs at three sizes would show whether the gap closes."
    further = ladder.label(ladder.beyond(np.sqrt(ladder.needed_span)))
    if excuse.until > ladder.sizes[-1] or not seen.beyond(allowance=excuse.allowance):
        if max(excuse.until, ladder.beyond(1.1)) > LARGEST_SIZE:
            largest = ladder.label(LARGEST_SIZE)
            return f"{gap}, but {excuse.reason}. To settle it would take more than {largest}."
        if excuse.until > ladder.sizes[-1]:
            needed = round_up(excuse.until * np.sqrt(ladder.needed_span), 1)
            further = ladder.label(min(needed, LARGEST_SIZE))
        return f"{gap}, but {excuse.reason}. Extend the ladder to {further} or beyond."
    if not ladder.can_disagree:
        return (
            f"{gap}, but the ladder is too short to tell whether the gap closes. Add {further}: it "
            f"takes three sizes that span a factor of {ladder.needed_span}."
        )
    trend = "seems to level off" if seen.falls else "has no clear trend"
    unknown = seen.expected_rate == thresholds.EXPECTED_RATE
    more = " So would expected_rate, if you know it." if unknown else ""
    return f"{gap}, and the gap {trend}. A run at {further} would help to settle it.{more}"


def _near_the_tolerance(seen: Evidence) -> str:
    bounds = " and ".join(f"{e.high:.2g} in {name}" for name, e, _ in seen.distances)
    if (rung := seen.last.rung).mean and rung.w1 and rung.unit:
        bounds = f"{rung.w1.high * rung.unit:.2g} of the limit's {rung.expected:.3g}"
    lead, more = f"Within {bounds}{seen.ladder.at(rung.size)}", _more_replicas(seen)
    if not seen.shows_a_gap:
        few = f"Too few {_copies(seen)} to judge. " if seen.too_noisy else ""
        return f"{few}{more} {lead}, and no evidence of a difference."
    nearer = "" if seen.ladder.exact else " So would a size nearer the limit."
    return f"{lead}, too near the tolerance to tell. {more}{nearer}"


def _gap(seen: Evidence) -> str:
    if mean := (rung := seen.last.rung).mean:
        return f"It is {mean.value:.3g}{seen.ladder.at(rung.size)}, against {rung.expected:.3g}"
    values = " and ".join(f"{e.value:.2g} in {name}" for name, e, _ in seen.distances)
    return f"Off by {values}{seen.ladder.at(rung.size)}"


def _power(seen: Evidence, rate: float) -> str:
    return f"{seen.ladder.parameter}^{'' if seen.ladder.toward_zero else '−'}{rate:.2g}"


def _extrapolation(seen: Evidence) -> str:
    if (excuse := seen.excuse).closes_at:
        return why_slow(excuse)
    rate, size = seen.slowest[1], seen.extrapolated_size()
    lead = f"If the gap shrinks like {_power(seen, rate or seen.expected_rate)}"
    lead += ", as fitted," if rate else ", as expected,"
    if rate and rate < thresholds.SLOW_RATE:
        return (
            f"But it shrinks only like {_power(seen, rate)}. That is so slow that it means little: "
            "the distance from a wrong limit can fall as fast. Add a size much nearer the limit."
        )
    if size is not None:
        return f"{lead} it would agree near {seen.ladder.label(size)}."
    if seen.too_noisy:
        return f"{lead} it would still need more replicas than these to agree."
    return f"{lead} it would not agree at any size that can be run."


def _more_replicas(seen: Evidence) -> str:
    count, last = seen.replicas_needed(), seen.last
    if last.against_draws:
        factor = text.size(round_up(count / last.rung.replicas, 2))
        return f"About {factor} times the draws, on each side, would settle it."
    return f"About {text.size(count)} {_copies(seen)} would settle it."


def _copies(seen: Evidence) -> str:
    return "draws" if seen.ladder.exact else "replicas"


REASONS: dict[str, Callable[[Evidence], str]] = {
    "wild weights": _wild_weights,
    "refuted": lambda e: f"{_gap(e)}, which is beyond the tolerance by more than chance explains.",
    "too few": _too_few,
    "faulty": _faulty,
    "leads elsewhere": lambda e: (
        f"{_leads_elsewhere(e)} No size will close the gap: correct the claim."
    ),
    "may lead elsewhere": lambda e: f"{_leads_elsewhere(e)} A second size would settle it.",
    "uninformative": lambda e: e.uninformative,
    "no scale": _no_scale,
    "within": _within,
    "on its way": _on_its_way,
    "stalled": _stalled,
    "falling": lambda e: f"{_gap(e)}, and falling. {_extrapolation(e)}",
    "undecided": _what_would_settle,
}
"""For each row of the rule."""
