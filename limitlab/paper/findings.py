"""A number in place of a picture: what was measured, against the forecast and the limit."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from compare.measures import Estimate
from limitcore import inputs, text
from limitcore.inputs import Array
from limitcore.moment_gaps import arrival
from limitlab.paper.case import Case
from limits.projected.forecast import Forecast

Finding = dict[str, object]
SHOWN, TOO_EARLY, NOISY, NOT_SHOWN = "shown", "too early", "too noisy", "not reproduced"
UNSTABLE = "too early to forecast"
_RATIO_TOLERANCE = 0.1


def across_runs(values: Array) -> Estimate:
    """Student's interval for the mean of one value from each run."""
    mean, count = float(values.mean()), len(values)
    radius = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
    return Estimate(mean, mean - radius, mean + radius)


def finding(
    case: Case,
    quantity: str,
    measured: Estimate,
    forecast: float | None,
    limit: float,
    tolerance: float,
    ahead: tuple[np.ndarray, Array],
    remark: str = "",
) -> Finding:
    """`ahead` holds steps up to 10¹², and the forecast of the quantity at each."""

    def near(value: float | None) -> bool:
        return value is not None and measured.low - tolerance <= value <= measured.high + tolerance

    sizes, values = ahead
    size = arrival(sizes, np.abs(values - limit) / tolerance)
    already = bool(size == sizes[0])
    verb, when = ("is", "by") if already else ("comes", "near" if size else "only after")
    steps = text.size(size or inputs.MOST_STEPS)
    evidence = [f"The forecast {verb} within {tolerance:g} of the limit {when} n = {steps}."]
    if near(limit):
        wide = measured.high - measured.low > 4 * tolerance
        # A transient can pass through the limit's value on its way.
        passing = not already and (size is None or bool(size > 10 * sizes[0]))
        outcome = TOO_EARLY if passing else NOISY if wide else SHOWN
        evidence += ["The run's nearness to it is no evidence yet."] if passing else []
    else:
        outcome = UNSTABLE if forecast is None else TOO_EARLY if near(forecast) else NOT_SHOWN
    if not near(forecast):
        gap = "The run is off its forecast"
        if forecast is None:
            gap = "It does not hold yet at these sizes"
        until = case.unstable_until
        cause = f": steps are unstable (ηλ > 2) up to n = {text.size(until)}" if until > 1 else ""
        evidence.append(f"{gap}{cause}.")
    return {
        "data": case.data.name,
        **{name: getattr(case.schedule, name) for name in ("alpha", "beta", "eta0", "gamma")},
        "quantity": quantity,
        "measured": measured._asdict(),
        "forecast": forecast,
        "limit": limit,
        "tolerance": tolerance,
        "forecast_reaches_limit_at": size,
        "outcome": outcome,
        "evidence": " ".join([*evidence, remark]).strip(),
    }


def ratio_finding(
    case: Case, quantity: str, measured: Estimate, ahead: Forecast, ratios: Array, remark: str = ""
) -> Finding:
    """For a quantity whose limit is 1.

    `ratios` forecasts it at each of `ahead.times`, from the step at which it was measured on.
    """
    steps, reliable = ahead.times[-len(ratios) :], ahead.reliable[-len(ratios) :]
    now, later = float(ratios[0]) if reliable[0] else None, (steps[reliable], ratios[reliable])
    return finding(case, quantity, measured, now, 1.0, _RATIO_TOLERANCE, later, remark)


def summary(findings: Sequence[Finding]) -> str:
    counts = Counter(each["outcome"] for each in findings)
    outcomes = (SHOWN, NOISY, TOO_EARLY, UNSTABLE, NOT_SHOWN)
    parts = ", ".join(f"{counts[name]} {name}" for name in outcomes if counts[name])
    return f"Of {len(findings)} setting{'s' if len(findings) > 1 else ''}: {parts}."
