"""The forecast, beside the run and the limit."""

import numpy as np
from matplotlib.axes import Axes

from compare.results import Rate, Result
from figures import style
from limitcore import inputs, text
from limitcore.errors import InputError


def rate(result: Result | Rate, ax: Axes | None = None) -> Axes:
    """A mean square as it falls. A result stands for its first rate."""
    found = result.rates[0] if isinstance(result, Result) and result.rates else result
    inputs.instance("result", found, Rate, "a result of compare.check that has rates, or a rate")
    assert isinstance(found, Rate)
    curve = found.curve
    ax = style.prepared(ax, found.name, curve.label, "mean square, with 95% interval")
    value, low, high = np.array(curve.run).T
    label = f"run, rate {found.measured.value:.2f}"
    ax.plot(curve.x, value, "o", color=style.RUN, markersize=4, zorder=3, label=label)
    ax.vlines(curve.x, low, high, color=style.RUN)
    if curve.forecast is not None:
        label = f"forecast, {found.forecast:.2f}"
        ax.plot(*curve.forecast, "--", color=style.SECOND, linewidth=1.4, label=label)
    slope = (
        (curve.x, value[-1] * (curve.x / curve.x[-1]) ** -found.predicted * 0.5)
        if curve.x[0]
        else ()
    )
    label = f"limit{'' if curve.limit else '’s slope'}, {found.predicted:.2f}"
    ax.plot(*curve.limit or slope, color=style.LIMIT, linewidth=1, label=label)
    ax.set(xscale="log" if curve.x[0] else "linear", yscale="log")
    style.plain_log_ticks(ax)
    style.legend(ax)
    return ax


def forecast(result: Result, ax: Axes | None = None) -> Axes:
    """How far the run is from the limit, and how far the forecast's moments are up to n = 10¹²."""
    inputs.instance("result", result, Result, "a result of compare.check")
    if (ahead := result.forecast) is None:
        raise InputError("This result has no forecast. Only LPSA runs have one.")
    title = "worst marginal’s distance from the limit"
    ax = style.prepared(ax, title, "steps n", "distance in tolerances")
    marginals = [check.rungs for check in result.checks if check.kind == "marginal"]
    tolerance, sizes = result.checks[0].tolerance, [rung.size for rung in marginals[0]]
    worst = [
        max(tuple(np.divide(e, limit)) for rung in rungs for _, e, limit in rung.against(tolerance))
        for rungs in zip(*marginals, strict=True)
    ]
    value, low, high = np.maximum(worst, 0.05).T
    ax.plot(
        sizes, value, "o", color=style.RUN, markersize=4, zorder=3, label="run, with 95% interval"
    )
    ax.vlines(sizes, low, high, color=style.RUN)
    ax.plot(ahead.sizes, ahead.gaps, "--", color=style.SECOND, linewidth=1.4, label="forecast")
    ax.axhline(1, color=style.LIMIT, linewidth=1, label="tolerance")
    if size := ahead.reaches_limit_at:
        words = f"The forecast arrives by n = {text.size(size)}"
        ax.text(0.98, 0.98, words, transform=ax.transAxes, ha="right", va="top", size="small")
    ax.set(xscale="log", yscale="log")
    ax.set_ylim(0.05, 3 * max(high.max(), ahead.gaps.max(), 1))
    style.plain_log_ticks(ax)
    style.legend(ax)
    return ax
