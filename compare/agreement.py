"""What a result that agrees says: what was checked, and what could have gone unseen."""

from collections.abc import Sequence

from compare.measures import Check
from limitcore import text

Interval = tuple[float | None, float | None]


def sentences(
    checks: Sequence[Check], agrees_from: float | None, interval: Interval | None = None
) -> list[str]:
    """`interval` is that of a size which was measured, and is not simply a rung."""
    start = ""
    if agrees_from:
        start = f" from {checks[0].parameter} = {text.size(agrees_from)} on"
    if interval and agrees_from:
        low, high = interval
        if low and high:
            ends = f"{text.size(low)} to {text.size(high)}"
            start = f" from {checks[0].parameter} ≈ {text.size(agrees_from)} on (95%: {ends})"
        else:
            start += ", and perhaps before"
    found = [_what_was_checked(checks, start), _what_would_have_shown(checks)]
    if checks[0].parameter and len(checks[0].rungs) == 1:
        found.append("One size shows that the claim is close there, but not that it is the limit.")
    return list(filter(None, found))


def _what_was_checked(checks: Sequence[Check], start: str) -> str:
    """Name a distance without reserve only if every marginal was held to it."""
    if (rung := checks[-1].rungs[-1]).limit is not None:
        bound = f"{checks[0].tolerance.w1:g} of {'its limit' if checks[1:] else f'{rung.limit:g}'}"
        if rung.ratio:
            bound = f"{100 * checks[0].tolerance.w1:.3g}% of the claimed term"
        return f"The {checks[0].quantity} is within {bound}{start}."
    marginals = [check for check in checks if check.kind == "marginal"] or checks
    tolerance = checks[0].tolerance
    used = [{name for name, *_ in check.rungs[-1].against(tolerance)} for check in marginals]
    bounds = {"KS": f"{tolerance.ks:g} in KS", "W₁": f"{tolerance.w1:g} in W₁"}
    always = [bound for name, bound in bounds.items() if all(name in each for each in used)]
    partly = [
        bound
        for name, bound in bounds.items()
        if bound not in always and any(name in each for each in used)
    ]
    if not always:
        return f"Within {' or '.join(partly)}, whichever applies,{start}".rstrip(",") + "."
    rest = f", and within {partly[0]} where that applies" if partly else ""
    return f"Within {' and '.join(always)}{start}{rest}."


def _what_would_have_shown(checks: Sequence[Check]) -> str:
    states = [check for check in checks if check.noticeable_shift]
    if spreading := [check for check in states if check.noticeable_variance]:
        shift = max((c.noticeable_shift or 0) / (c.rungs[-1].unit or 1) for c in spreading)
        variance = max(check.noticeable_variance or 0 for check in spreading)
        is_vector = len({(check.quantity, check.time) for check in states}) < len(states)
        where = " along any direction that was checked" if is_vector else ""
        return (
            f"An error of {shift:.2g} standard deviations in the mean, or of {100 * variance:.3g}% "
            f"in the variance, would have been noticed{where}."
        )
    if not states:
        return ""
    last = max(states, key=lambda check: check.time or 0)
    return f"An error of {last.noticeable_shift:.2g} in {last.name} would have been noticed."
