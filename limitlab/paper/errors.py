"""Panels of the MSE, against steps or against projections."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from compare.verdicts import rates, thresholds
from figures import style
from limitcore.curves import log_spaced
from limitlab.paper.case import Case
from limitlab.paper.findings import Finding, finding

_COLOURS = (style.RUN, "#009E73", "#E69F00", style.SECOND, "#CC79A7")
_MARKERS = "os^vD"
_FITTED = 11
"""Saves in the last decade, to which the rate is fitted."""


def panel(
    ax: Axes, cases: Sequence[Case], steps: Sequence[int], runs: int, *, per_projection: bool
) -> list[Finding]:
    unit = "expected projections" if per_projection else "steps n"
    title = f"α = {cases[0].alpha:g}, η₀ = {cases[0].schedule.eta0:g}"
    style.prepare(ax, title, unit, "MSE of u, with 95% band")
    found = [
        _curve(ax, case, last, runs, per_projection, look)
        for case, last, *look in zip(cases, steps, _COLOURS, _MARKERS, strict=True)
    ]
    if any(line.get_linestyle() == "--" for line in ax.lines):
        ax.plot([], [], "--", color=style.ink(), linewidth=1, label="forecast")
    ax.plot([], [], ":", color=style.ink(), linewidth=1.6, label="limit’s slope")
    ax.set(xscale="log", yscale="log")
    style.finish(ax, log_y=True)
    return found


def _curve(
    ax: Axes, case: Case, last: int, runs: int, per_projection: bool, look: Sequence[str]
) -> Finding:
    fitted, (colour, marker) = log_spaced(last / 10, last, _FITTED), look
    saves = np.union1d(log_spaced(1, last / 10, round(6 * np.log10(last))), fitted)
    squares = case.run(saves, runs, lambda x: np.sum(case.error(x) ** 2, axis=1)).values[..., 0]
    forecast, late = case.forecast(saves), saves >= fitted[0]
    n, mse, reliable = forecast.times, forecast.mse, forecast.reliable
    x_all = case.schedule.projections(n) if per_projection else n.astype(float)
    x, own = x_all[: len(saves)], slice(len(saves))
    value, low, high = np.array(list(map(rates.mean_estimate, squares.T))).T
    shown = x >= 1
    (line,) = ax.plot(x[shown], value[shown], color=colour, lw=1.2, label=f"β = {case.beta:g}")
    line.set(marker=marker, markersize=3, markevery=4)
    ax.fill_between(x[shown], low[shown], high[shown], color=colour, alpha=0.12, linewidth=0)
    if (drawn := shown & reliable[own]).any():
        ax.plot(x[drawn], mse[own][drawn], "--", color=colour, linewidth=1)
    predicted = case.limit.mse_rate
    assert predicted is not None
    predicted /= 1 - case.alpha * case.beta if per_projection else 1
    guide = x[-1] * np.array([max(x[late][0] / x[-1], 0.1), 2.0])
    ax.plot(guide, value[-1] * (guide / x[-1]) ** -predicted, ":", color=colour, linewidth=1.6)

    logs, known = np.log(x[late]), reliable[own][late].all()
    beyond = np.flatnonzero(reliable & (n >= last))
    slopes = -np.diff(np.log(mse[beyond])) / np.diff(np.log(x_all[beyond]))
    return finding(
        case,
        f"MSE rate against {'projections' if per_projection else 'n'}",
        rates.fit(logs, list(squares.T[late])).interval(),
        float(rates.decay_rate(logs, mse[own][late])) if known else None,
        predicted,
        thresholds.RATE_TOLERANCE,
        (n[beyond[1:]], slopes),
    )
