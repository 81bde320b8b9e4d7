"""One look for all figures: Okabe and Ito's colours, with line styles that survive grey print."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogFormatter, LogLocator, NullFormatter, NullLocator
from numpy.typing import ArrayLike

from compare.results import Check, Result
from limitcore import inputs, text
from limitcore.errors import InputError

RUN, LIMIT, SECOND = "#0072B2", "#000000", "#D55E00"
SIZE = (5.2, 3.8)


def prepare(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    # Labels can hold users' text, in which $ must stay a dollar sign.
    ax.set_title(title, fontsize="medium", pad=24, y=1.0, parse_math=False)
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.locator_params(axis="x", nbins=6)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish(ax: Axes, handles: Sequence[Artist] | None = None, *, log_y: bool = False) -> Axes:
    """Tidy the ticks, and put the legend above the plot, where it cannot hide any data."""
    for axis, scale in ((ax.xaxis, ax.get_xscale()), (ax.yaxis, ax.get_yscale())):
        if scale == "log" and isinstance(axis.get_major_formatter(), LogFormatter):
            _plain_powers(axis)
    if log_y:
        _plain_log_ticks(ax)
    if not (handles or ax.get_legend_handles_labels()[0]):
        return ax
    box = ax.legend(
        handles=handles,
        handlelength=1 if handles else None,
        loc="lower center",
        bbox_to_anchor=(0.5, 1.0),
        ncols=4,
        frameon=False,
        fontsize="small",
        columnspacing=1.1,
        handletextpad=0.5,
    )
    for label in box.get_texts():
        label.set_parse_math(False)
    return ax


def points(ax: Axes, x: ArrayLike, estimates: ArrayLike, label: str) -> None:
    """A run's values as dots, with their intervals as bars. `estimates` is (points, 3)."""
    value, low, high = np.transpose(estimates)
    ax.plot(x, value, "o", color=RUN, markersize=4, zorder=3, label=label)
    ax.vlines(x, low, high, color=RUN)


def forecast_line(ax: Axes, x: ArrayLike, y: ArrayLike, label: str = "forecast") -> None:
    ax.plot(x, y, "--", color=SECOND, linewidth=1.4, label=label)


def _plain_powers(axis: Axis) -> None:
    """Matplotlib's own labels are typeset formulas. They and the small ticks are slow to draw."""
    axis.set_major_formatter(lambda value, _: text.scientific(value))
    low, high = sorted(axis.get_view_interval())
    if high > 100 * low:
        axis.set_minor_locator(NullLocator())


def _plain_log_ticks(ax: Axes) -> None:
    """On a logarithmic y axis: 0.02, 0.05, 0.1 while they fit, and powers of 10 otherwise."""
    low, high = ax.get_ylim()
    narrow = high < 1000 * low
    subs = np.arange(1, 10) if high < 6 * low else (1, 2, 5) if narrow else (1,)
    ax.yaxis.set_major_locator(LogLocator(subs=tuple(subs)))
    if 1e-5 < low < high < 1e6:
        ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter(NullFormatter())


def chosen(subject: Result | Check, *, of_a_law: bool = False) -> Check:
    """A result stands for the check that sets its verdict, or its first if that has no law."""
    if isinstance(subject, Result):
        unsuited = of_a_law and subject.deciding.rungs[-1].mean
        return subject.checks[0] if unsuited else subject.deciding
    inputs.instance("result", subject, Check, "a result of compare.check, or one of its checks")
    if of_a_law and subject.rungs[-1].mean:
        raise InputError(f"{subject.name} is one number, with no law to draw. Use figures.course.")
    return subject


def run_label(check: Check) -> str:
    size = text.size(check.rungs[-1].size)
    return f"run, {check.parameter} = {size}" if check.parameter else "run"
