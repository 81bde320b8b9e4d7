"""The sentences that go with a verdict: what was seen, and what to do next."""

import numpy as np

from compare.results import Tolerance
from compare.verdicts.comparison import Probe
from compare.verdicts.evidence import Evidence
from compare.verdicts.forecast_fit import Gap, Miss
from compare.verdicts.ladder import Ladder
from compare.verdicts.power import replicas_for_ks
from limitcore import text
from limitcore.inputs import MOST_STEPS
from limitcore.text import round_up

_OUT_OF_REACH = 10**4
"""Of a dimension, for tens of thousands of chains."""


def foresight(
    ladder: Ladder, replicas: float, tolerance: Tolerance, *, forecast: bool
) -> list[str]:
    """Which verdicts these settings rule out, whatever the algorithm does."""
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
        warnings.append("A ladder of one rung can only agree or be inconclusive.")
    elif not (forecast or ladder.can_disagree):
        warnings.append(
            "The ladder is too short to disagree: that takes three rungs that span a factor of "
            f"{ladder.needed_span}."
        )
    return warnings


def agreement(seen: Evidence, size: float) -> str:
    bounds = " and ".join(f"{limit:g} in {name}" for name, _, limit in seen.distances)
    if (rung := seen.rungs[-1]).mean and rung.unit:
        bounds = f"{seen.tolerance.w1 * rung.unit:.2g} of the limit's {rung.expected:.3g}"
    start = f" from {seen.ladder.label(size)} on" if seen.ladder.parameter else ""
    return f"Within {bounds}{start}."


def too_few(seen: Evidence) -> str:
    lead = f"Too few independent draws to judge: {seen.last.effective:.0f}"
    if seen.last.correlated and seen.last.effective < 3 < seen.last.rung.replicas / 100:
        return (
            f"{lead}. The chains hardly move, or do not mix. Check the sampler, or run it longer."
        )
    if (ks := seen.last.rung.ks) and ks.low == 0 and ks.high < 1:
        lead += f". They are within {ks.high:.2g} in KS, with no evidence of a difference"
    return f"{lead}. {_more_replicas(seen)}"


def refuted(seen: Evidence) -> str:
    return f"{_gap(seen)}, which is beyond the tolerance by more than chance explains."


def fault(miss: Miss) -> str:
    return (
        f"The run misses its exact forecast by {miss.size:.2g} in the unit of W₁. That points to "
        "a fault in the simulation, whatever the limit is."
    )


def astray(seen: Evidence, end: Gap) -> str:
    where = "moves ever further" if np.isinf(end.w1) else f"ends {end.w1:.2g} in W₁ away"
    remedy = "No size will close the gap: correct the claim."
    return (
        f"{_gap(seen)}. The run follows its forecast, which {where} from the claimed limit. "
        f"{remedy if len(seen.rungs) > 1 else 'A second rung would settle it.'}"
    )


def excused(seen: Evidence, by_forecast: bool, size: float | None) -> str:
    lead = f"{_gap(seen)}. The run follows its forecast, which tends to the limit"
    if not by_forecast:
        return f"{lead}. {_prospect(seen)}"
    if size is None:
        return (
            f"{lead}. By that forecast it would not agree even at {seen.ladder.label(MOST_STEPS)}."
        )
    more = ", given more replicas" * seen.too_noisy
    return f"{lead}. By that forecast it would agree near {seen.ladder.label(size)}{more}."


def falling(seen: Evidence) -> str:
    return f"{_gap(seen)}, and falling. {_prospect(seen)}"


def stuck(seen: Evidence) -> str:
    return (
        f"{_gap(seen)}, and the gap is not closing at even half the expected rate of "
        f"{seen.expected_rate:.2g}. Check the claimed limit, the rescaling and the clock."
    )


def what_would_settle(seen: Evidence, probe: Probe) -> str:
    ladder = seen.ladder
    if (error := seen.last.limits_error) > seen.tolerance.w1 / 2:
        return (
            f"The limit's own solution is only good to {error:.2g} in W₁, so more replicas would "
            "not settle it. Use a wider tolerance, or a less steep target."
        )
    if ladder.exact and seen.last.beyond(seen.tolerance, 0.95):
        return f"{_gap(seen)}, which chance could still just explain. {_more_replicas(seen)}"
    if not seen.last.beyond(seen.tolerance, 0.95):
        bounds = " and ".join(f"{e.high:.2g} in {name}" for name, e, _ in seen.distances)
        if (rung := seen.rungs[-1]).mean and rung.w1 and rung.unit:
            bounds = f"{rung.w1.high * rung.unit:.2g} of the limit's {rung.expected:.3g}"
        lead, more = f"Within {bounds}{ladder.at(ladder.sizes[-1])}", _more_replicas(seen)
        if not seen.shows_a_gap:
            return f"{lead}, and no evidence of a difference. {more}"
        nearer = " So would a rung nearer the limit." * (not ladder.exact)
        return f"{lead}, too near the tolerance to tell. {more}{nearer}"
    if probe.remedy:
        return f"{_gap(seen)}, but {probe.too_early}. {probe.remedy}"
    if not ladder.parameter:
        return f"{_gap(seen)}. Runs at three sizes would show whether the gap closes."
    further = ladder.label(ladder.beyond(np.sqrt(ladder.needed_span)))
    if probe.ripe_at > ladder.sizes[-1] or not seen.last.beyond(
        seen.tolerance, 0.95, probe.allowance
    ):
        if probe.ripe_at > _OUT_OF_REACH:
            return (
                f"{_gap(seen)}, but {probe.too_early}. That lasts to about "
                f"{ladder.label(round_up(probe.ripe_at, 1))}: lower ell, or save at later times."
            )
        if probe.ripe_at > ladder.sizes[-1]:
            further = ladder.label(round_up(probe.ripe_at * np.sqrt(ladder.needed_span), 1))
        return f"{_gap(seen)}, but {probe.too_early}. Extend the ladder to {further} or beyond."
    if not ladder.can_disagree:
        return (
            f"{_gap(seen)}, but the ladder is too short to tell whether the gap closes. Add "
            f"{further}: it takes three rungs that span a factor of {ladder.needed_span}."
        )
    trend = "seems to level off" if seen.falls else "has no clear trend"
    stated = " So would expected_rate, if you know it." * (
        seen.expected_rate == Probe.expected_rate
    )
    return (
        f"{_gap(seen)}, and the gap {trend}. A rung at {further} would help to settle it.{stated}"
    )


def _gap(seen: Evidence) -> str:
    if mean := (rung := seen.rungs[-1]).mean:
        return f"It is {mean.value:.3g}{seen.ladder.at(rung.size)}, against {rung.expected:.3g}"
    values = " and ".join(f"{e.value:.2g} in {name}" for name, e, _ in seen.distances)
    return f"Off by {values}{seen.ladder.at(seen.ladder.sizes[-1])}"


def _prospect(seen: Evidence) -> str:
    rate, size, ladder = seen.falling_rate, seen.would_agree_at(), seen.ladder
    power = f"{'' if ladder.toward_zero else '−'}{rate or seen.expected_rate:.2g}"
    pace = f"At the {'fitted' if rate else 'expected'} rate, {ladder.parameter}^{power},"
    if size is not None:
        return f"{pace} it would agree near {ladder.label(size)}."
    if seen.too_noisy:
        return f"{pace} it would still need more replicas than these to agree."
    return f"{pace} it would not agree at any size that can be run."


def _more_replicas(seen: Evidence) -> str:
    count, last = seen.replicas_needed(), seen.last
    if last.given_as_draws:
        factor = text.size(round_up(count / last.rung.replicas, 2))
        return f"About {factor} times the draws, on each side, would settle it."
    return (
        f"About {text.size(count)} {'draws' if seen.ladder.exact else 'replicas'} would settle it."
    )
