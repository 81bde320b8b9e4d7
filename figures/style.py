"""One look for all figures: Okabe and Ito's colours, with line styles that survive grey print."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from compare.measures import Check
from compare.results import Result
from figures import fitting, ticks
from limitcore import inputs, text
from limitcore.errors import InputError

RUN, LIMIT, SECOND = "#0072B2", "#000000", "#D55E00"
SIZE, COLUMN = (5.2, 3.8), (3.3, 2.6)
"""In inches: for a screen, and for one column of a paper."""


def prepare(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    # Conferences refuse Matplotlib's Type 3 fonts. It has no such setting for one figure alone.
    rcParams["pdf.fonttype"] = rcParams["ps.fonttype"] = 42
    ax.set_title(title, pad=3)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish(
    ax: Axes,
    handles: Sequence[Artist] | None = None,
    *,
    log_y: bool = False,
    named: Sequence[Mapping[float, str]] = ({}, {}),
) -> Axes:
    """Fit the words, the ticks and the legend to the panel. `named` has ticks for x and for y."""
    size, (width, height) = fitting.font_size(ax), fitting.room(ax)
    if log_y and ax.get_yscale() != "log":
        ax.set_yscale("log")
    fitting.fit(ax.title, size, width)
    for label in ax.texts:
        fitting.fit(label, min(float(label.get_fontsize()), fitting.SMALL * size), width)
    for axis, length, own in zip((ax.xaxis, ax.yaxis), (width, height), named, strict=True):
        fitting.fit(axis.label, size, length)
        axis.labelpad = 0.3 * size
        ticks.tidy(axis, fitting.SMALL * size, own)
    if handles := handles or ax.get_legend_handles_labels()[0]:
        fitting.legend_above(ax, handles)
    return ax


def finish_right(ax: Axes, right: Axes) -> None:
    """Likewise for a second y axis, or a colour bar."""
    size = fitting.font_size(ax)
    fitting.fit(right.yaxis.label, size, fitting.room(ax)[1])
    right.yaxis.labelpad = 0.3 * size
    ticks.tidy(right.yaxis, fitting.SMALL * size)


def points(ax: Axes, x: ArrayLike, estimates: ArrayLike, label: str) -> None:
    """A run's values as dots, with their intervals as bars. `estimates` is (points, 3)."""
    value, low, high = np.transpose(estimates)
    ax.plot(x, value, "o", color=RUN, markersize=4, zorder=3, label=label)
    ax.vlines(x, low, high, color=RUN)


def forecast_line(ax: Axes, x: ArrayLike, y: ArrayLike, label: str = "forecast") -> None:
    ax.plot(x, y, "--", color=SECOND, linewidth=1.4, label=label)


def chosen(subject: Result | Check, *, of_a_law: bool = False) -> Check:
    """A result stands for its leading check, or for its first if that lacks a law to draw."""
    if isinstance(subject, Result):
        unsuited = of_a_law and subject.leading.rungs[-1].mean
        return subject.checks[0] if unsuited else subject.leading
    inputs.instance("result", subject, Check, "a result of compare.check, or one of its checks")
    if of_a_law and subject.rungs[-1].mean:
        raise InputError(f"{subject.name} is one number, with no law to draw. Use figures.course.")
    return subject


def short(size: float) -> str:
    """3,000 or 10⁶."""
    return min(text.size(size), text.scientific(size) if size >= 1e4 else text.size(size), key=len)


def run_label(check: Check) -> str:
    size = short(check.rungs[-1].size)
    return f"run, {check.parameter} = {size}" if check.parameter else "run"
