"""A number in place of a picture: what was measured, against the forecast and the limit."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

from compare.results import Estimate
from compare.verdicts.forecast_fit import arrival
from limitcore import inputs, text
from limitcore.inputs import Array
from limitlab.paper.case import Case

Finding = dict[str, Any]
SHOWN, TOO_EARLY, NOISY, NOT_SHOWN = "shown", "too early", "too noisy", "not reproduced"
UNSTABLE = "too early to forecast"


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
) -> Finding:
    """`ahead` holds steps up to 10¹², and the forecast of the quantity at each."""

    def near(value: float | None) -> bool:
        return value is not None and measured.low - tolerance <= value <= measured.high + tolerance

    sizes, values = ahead
    size = arrival(sizes, np.abs(values - limit) / tolerance)
    when = (
        f"near n = {text.size(size)}" if size else f"only after n = {text.size(inputs.MOST_STEPS)}"
    )
    already = bool(size == sizes[0])
    reach = f"The forecast {'is within' if already else 'comes within'} {tolerance:g} of the limit"
    evidence = [f"{reach}{f' by n = {text.size(sizes[0])}' if already else f' {when}'}."]
    if near(limit):
        wide = measured.high - measured.low > 4 * tolerance
        # A transient can pass through the limit's value on its way.
        passing = not already and (size is None or bool(size > 10 * sizes[0]))
        outcome = TOO_EARLY if passing else NOISY if wide else SHOWN
        evidence += ["The run's nearness to it is no evidence yet."] * passing
    else:
        outcome = UNSTABLE if forecast is None else TOO_EARLY if near(forecast) else NOT_SHOWN
    if forecast is None or not near(forecast):
        gap = (
            "It does not hold yet at these sizes"
            if forecast is None
            else "The run is off its forecast"
        )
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
        "evidence": " ".join(evidence),
    }


def summary(findings: Sequence[Finding]) -> str:
    counts = Counter(each["outcome"] for each in findings)
    parts = [
        f"{counts[name]} {name}"
        for name in (SHOWN, NOISY, TOO_EARLY, UNSTABLE, NOT_SHOWN)
        if counts[name]
    ]
    return f"Of {len(findings)} setting{'s' * (len(findings) > 1)}: {', '.join(parts)}."
