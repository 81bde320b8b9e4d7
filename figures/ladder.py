"""Distance against size."""

import numpy as np
from matplotlib.axes import Axes

from compare.measures import Check
from compare.results import Result
from figures import style

_LOOKS = {"KS": (style.RUN, "o", ":"), "W₁": (style.SECOND, "s", "--")}


def distances(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw the KS and W₁ distances from the limit against the size, on log scales.

    Each has its 95% band and its tolerance. The limit lies to the right, so the distances of a run
    that follows it fall from left to right, until they reach the sampling noise.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn.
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
    >>> [label.get_text() for label in figures.distances(result).get_legend().get_texts()]
    ['KS', 'KS tolerance', 'W₁', 'W₁ tolerance']
    """
    check = style.chosen(result)
    sizes, label = [rung.size for rung in check.rungs], check.parameter or "draws"
    if len(label) == 1:  # A symbol gets a word before it, and a name stands alone.
        label = f"{'step size' if sizes[0] > sizes[-1] else 'size'} {label}"
    ax = style.prepare(ax, check.name, label, "distance, with 95% band")
    series: dict[tuple[str, float], list[tuple[float, ...]]] = {}
    for rung in check.rungs:
        for name, estimate, tolerance in rung.against(check.tolerance):
            series.setdefault((name, tolerance), []).append((rung.size, *estimate))
    marks = [x for (_, limit), rows in series.items() for x in (limit, *(row[1] for row in rows))]
    floor = max(min(marks), check.tolerance.ks / 100) / 2
    for (name, tolerance), rows in series.items():
        colour, marker, dashes = _LOOKS[name]
        x, value, low, high = np.array(rows).T
        # A band that reaches 0 runs into the axis, and a marker stays just clear of it.
        low, (value, high) = np.maximum(low, floor), np.maximum([value, high], 1.15 * floor)
        ax.plot(x, value, color=colour, marker=marker, markersize=4, label=name)
        ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
        ax.vlines(x, low, high, color=colour, linewidth=0.8)
        ax.axhline(tolerance, color=colour, ls=dashes, linewidth=1.1, label=f"{name} tolerance")
    ax.set(xscale="log", yscale="log", ylim=(floor, None))
    counts = [rung.size if check.parameter else rung.replicas for rung in check.rungs]
    ax.set_xticks(sizes, list(map(style.short, counts)))
    ax.set_xticks([], minor=True)
    if sizes[0] > sizes[-1]:  # The limit lies to the right.
        ax.invert_xaxis()
    return style.finish(ax, log_y=True)
