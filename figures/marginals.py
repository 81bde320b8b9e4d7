"""The last rung's draws against the limit's law."""

import numpy as np
from matplotlib.axes import Axes

from compare.distances.grids import Grid
from compare.distances.tails import lacks_variance
from compare.results import Check, Result
from figures import style
from limitcore.laws import Simulated

_TAIL = 0.001


def _effective_size(check: Check) -> float:
    return check.rungs[-1].effective or check.rungs[-1].replicas


def density(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw a histogram of the draws at the last size, with the limit's density over it.

    The band is a 95% interval for each bar by itself, so about one bar in 20 misses by chance.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        the check that decides its verdict is drawn. If that has no law, the first check is.
    ax
        The Axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=4096) - n) / n**0.5 for n in (4, 16, 64)}
    >>> result = compare.judge(means, stats.norm())
    >>> ax = figures.density(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('rescaled value', 'density')
    """
    check = style.chosen(result, of_a_law=True)
    law, count, tails = check.law, len(check.sample), [_TAIL, 1 - _TAIL]
    label = "value" if check.parameter in ("N", "") else "rescaled value"
    ax = style.prepare(ax, check.name, label, "density")
    ends = np.concatenate([np.quantile(check.sample, tails), law.ppf(tails)])
    if not np.isfinite(law.var()) or lacks_variance(law):
        # Heavy tails would squeeze the body into one bin.
        ends = law.ppf([0.03, 0.97])
    # A spread of rounding size is drawn as the single value that it is.
    margin = max(0.03 * np.ptp(ends), 1e-6 * (check.rungs[-1].unit or 0.0)) or 1.0
    bins = int(np.clip(count**0.4, 25, 81))
    edges = np.linspace(ends.min() - margin, ends.max() + margin, bins + 1)
    if not hasattr(law, "pmf") and law.var() and (lattice := Grid.of(np.sort(check.sample))):
        # Bars that held unequal numbers of the grid's points would rise and fall in turn.
        width = lattice.spacing * max(round((edges[1] - edges[0]) / lattice.spacing), 1)
        first = lattice.nearest(edges[0]) - lattice.spacing / 2
        edges = first + width * np.arange(np.ceil((edges[-1] - first) / width) + 1)
    counts = np.histogram(check.sample, edges)[0]
    noise = 1.96 * np.sqrt(counts * count / _effective_size(check))
    heights, errors = (x / (count * np.diff(edges)) for x in (counts, noise))
    ax.stairs(heights, edges, fill=True, color=style.RUN, alpha=0.15, label=style.run_label(check))
    low, high = np.maximum(heights - errors, 0), heights + errors
    ax.stairs(high, edges, baseline=low, fill=True, color=style.RUN, alpha=0.35, label="95% band")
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
    return style.finish(ax)


def qq(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw the quantiles of the draws at the last size against those of the limit.

    If the two laws are equal, the dots lie on the line. The band is a 95% interval for each
    quantile by itself. This shows a wrong tail better than a histogram does.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        the check that decides its verdict is drawn. If that has no law, the first check is.
    ax
        The Axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=4096) - n) / n**0.5 for n in (4, 16, 64)}
    >>> result = compare.judge(means, stats.norm())
    >>> ax = figures.qq(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('quantile of the limit', 'quantile of the run')
    """
    check = style.chosen(result, of_a_law=True)
    tail = max(_TAIL, 0.5 / len(check.sample))
    levels = tail + (1 - 2 * tail) * (1 - np.cos(np.linspace(0, np.pi, 81))) / 2
    radius = 1.96 * np.sqrt(levels * (1 - levels) / _effective_size(check))
    band = np.clip([levels - radius, levels, levels + radius], 0, 1)
    low, mine, high = np.quantile(check.sample, band)
    theirs = check.law.ppf(levels)
    # Against a point mass every quantile would fall on one vertical line.
    x, label = (theirs, "quantile of the limit") if check.law.var() else (levels, "probability")
    ax = style.prepare(ax, check.name, label, "quantile of the run")
    ax.plot(x, mine, "o", color=style.RUN, markersize=3, label=style.run_label(check))
    ax.fill_between(x, low, high, color=style.RUN, alpha=0.3, linewidth=0, label="95% band")
    ax.plot(x, theirs, color=style.LIMIT, linewidth=1, label="limit")
    return style.finish(ax)
