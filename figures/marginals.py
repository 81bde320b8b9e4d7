"""The last rung's draws against the limit's law."""

import numpy as np
from matplotlib.axes import Axes

from compare.results import Check, Result
from figures import style
from limitcore.laws import Simulated

_TAIL = 0.001


def _independent(check: Check) -> float:
    return check.rungs[-1].effective or check.rungs[-1].replicas


def density(result: Result | Check, ax: Axes | None = None) -> Axes:
    """A histogram with pointwise 95% bands, and the limit's density over it."""
    check = style.chosen(result, of_a_law=True)
    ax, law, count = (
        style.prepared(
            ax, check.name, "value" if check.parameter in ("N", "") else "rescaled value", "density"
        ),
        check.law,
        len(check.sample),
    )
    ends = np.concatenate(
        [np.quantile(check.sample, [_TAIL, 1 - _TAIL]), law.ppf([_TAIL, 1 - _TAIL])]
    )
    if not np.isfinite(law.var()):  # Heavy tails would squeeze the body into one bin.
        ends = law.ppf([0.03, 0.97])
    # A spread of rounding size is drawn as the single value that it is.
    margin = max(0.03 * np.ptp(ends), 1e-6 * (check.rungs[-1].unit or 0.0)) or 1.0
    edges = np.linspace(
        ends.min() - margin, ends.max() + margin, int(np.clip(count**0.4, 25, 81)) + 1
    )
    counts = np.histogram(check.sample, edges)[0]
    noise = 1.96 * np.sqrt(counts * count / _independent(check))
    heights, errors = (x / (count * np.diff(edges)) for x in (counts, noise))
    ax.stairs(heights, edges, fill=True, color=style.RUN, alpha=0.15, label=style.run_label(check))
    low = np.maximum(heights - errors, 0)
    ax.stairs(
        heights + errors,
        edges,
        baseline=low,
        fill=True,
        color=style.RUN,
        alpha=0.35,
        label="95% band",
    )
    ax.stairs(heights, edges, color=style.RUN, linewidth=0.9)
    if law.var() == 0:
        ax.axvline(law.mean(), color=style.LIMIT, label="limit, a point mass")
    elif hasattr(law, "pmf"):
        masses = np.diff(law.cdf(edges)) / np.diff(edges)
        middles = ((edges[1:] + edges[:-1]) / 2)[masses > 0]
        ax.vlines(middles, 0, masses[masses > 0], color=style.LIMIT, label="limit")
    else:
        smooth = not (isinstance(law, Simulated) or getattr(law, "atoms", False))
        grid = np.linspace(edges[0], edges[-1], 600) if smooth else edges
        curve = np.diff(law.cdf(grid)) / np.diff(grid)
        ax.plot((grid[1:] + grid[:-1]) / 2, curve, color=style.LIMIT, linewidth=1.3, label="limit")
    style.legend(ax)
    return ax


def qq(result: Result | Check, ax: Axes | None = None) -> Axes:
    """The run's quantiles against the limit's, with a pointwise 95% band."""
    check = style.chosen(result, of_a_law=True)
    tail = max(_TAIL, 0.5 / len(check.sample))
    levels = tail + (1 - 2 * tail) * (1 - np.cos(np.linspace(0, np.pi, 81))) / 2
    radius = 1.96 * np.sqrt(levels * (1 - levels) / _independent(check))
    low, mine, high = np.quantile(
        check.sample, np.clip([levels - radius, levels, levels + radius], 0, 1)
    )
    theirs = check.law.ppf(levels)
    # Against a point mass every quantile would fall on one vertical line.
    x, label = (
        (levels, "probability") if check.law.var() == 0 else (theirs, "quantile of the limit")
    )
    ax = style.prepared(ax, check.name, label, "quantile of the run")
    ax.plot(x, mine, "o", color=style.RUN, markersize=3, label=style.run_label(check))
    ax.fill_between(x, low, high, color=style.RUN, alpha=0.3, linewidth=0, label="95% band")
    ax.plot(x, theirs, color=style.LIMIT, linewidth=1, label="limit")
    style.legend(ax)
    return ax
