"""Distance against size."""

import numpy as np
from matplotlib.axes import Axes

from compare.results import Check, Result
from figures import style
from limitcore import text

_PARAMETERS = {"n": "size n", "N": "dimension N", "h": "step size h", "": "run"}
_LOOKS = {"KS": (style.RUN, "o", ":"), "W₁": (style.SECOND, "s", "--")}


def distances(result: Result | Check, ax: Axes | None = None) -> Axes:
    """KS and W₁ on log scales, with their 95% bands and their tolerances."""
    check = style.chosen(result)
    size_label = _PARAMETERS.get(check.parameter, check.parameter)
    ax = style.prepared(ax, check.name, size_label, "distance, with 95% band")
    sizes = [rung.size for rung in check.rungs]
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
        ax.axhline(
            tolerance, color=colour, linestyle=dashes, linewidth=1.1, label=f"{name} tolerance"
        )
    ax.set(xscale="log", yscale="log")
    ax.set_ylim(bottom=floor)
    ticks = sizes if len(sizes) < 6 else sizes[::-1][:: len(sizes) // 4][::-1]
    ax.set_xticks(ticks, list(map(text.size, ticks)))
    ax.set_xticks([], minor=True)
    if sizes[0] > sizes[-1]:  # The limit lies to the right.
        ax.invert_xaxis()
    style.plain_log_ticks(ax)
    style.legend(ax)
    return ax
