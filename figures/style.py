"""One look for all figures: Okabe and Ito's colours, with line styles that survive grey print."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from numpy.typing import ArrayLike

from compare.measures import Check
from compare.results import Result
from figures import fitting, layers, lettering, ticks
from limitcore import inputs, text
from limitcore.errors import InputError

RUN = "#0072B2"
SECOND = "#D55E00"
SIZE, COLUMN = (5.2, 3.8), (3.3, 2.6)
"""In inches: for a screen, and for one column of a paper."""


def ink() -> str:
    """Give the limit's colour, which is that of the text, so that it shows on a dark style too."""
    return to_hex(rcParams["text.color"])


def prepare(ax: Axes | None, title: str, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=SIZE, layout="constrained")[1]
    layers.Layer(ax)
    ax.set_title(title, pad=3)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finish(
    ax: Axes,
    handles: Sequence[Artist] = (),
    *,
    log_y: bool = False,
    named: Sequence[Mapping[float, str]] = ({}, {}),
) -> Axes:
    """Fit the words, the ticks and the legend to the panel.

    `handles` are further entries for the legend, and `named` has ticks for x and for y.
    """
    layer = layers.of(ax)[-1]
    size, (width, height) = fitting.font_size(ax), fitting.room(ax)
    if log_y and ax.get_yscale() != "log":
        ax.set_yscale("log")
    fitting.fit(ax.title, size, width)
    for label in layer.artists:
        if isinstance(label, Text):
            fitting.fit(label, min(float(label.get_fontsize()), fitting.SMALL * size), width)
    for axis, length, own in zip((ax.xaxis, ax.yaxis), (width, height), named, strict=True):
        fitting.fit(axis.label, size, length)
        axis.labelpad = 0.3 * size
        ticks.tidy(axis, fitting.SMALL * size, own)
    _legend(ax, [*filter(is_labelled, layer.artists), *handles])
    layer.close()
    return ax


def is_labelled(artist: Artist) -> bool:
    """Matplotlib would skip any label that begins with an underscore, as a user's name may."""
    label = str(artist.get_label() or "")
    is_automatic = re.fullmatch(r"|_child\d+|_nolegend_", label)
    return isinstance(artist, Line2D | Patch | Collection) and not is_automatic


def _legend(ax: Axes, ours: Sequence[Artist]) -> None:
    """Give each label one entry. Ours are plain words, and those already there stay markup."""
    entries: dict[str, fitting.LegendEntry] = {}
    for handle, markup in zip(*ax.get_legend_handles_labels(), strict=True):
        if handle not in ours:
            entries.setdefault(markup, fitting.LegendEntry(handle, markup, is_markup=True))
    for handle in ours:
        words = str(handle.get_label())
        markup = lettering.escaped(words, usetex=rcParams["text.usetex"])
        # The artist's own label is for a legend that the user makes later.
        handle.set_label("_nolegend_" if markup in entries else markup)
        entries.setdefault(markup, fitting.LegendEntry(handle, words, is_markup=False))
    if entries:
        fitting.legend_above(ax, list(entries.values()))


def finish_right(ax: Axes, right: Axes) -> None:
    """Likewise for a second y axis, or a colour bar."""
    size = fitting.font_size(ax)
    fitting.fit(right.yaxis.label, size, fitting.room(ax)[1])
    right.yaxis.labelpad = 0.3 * size
    ticks.tidy(right.yaxis, fitting.SMALL * size)


def points(
    ax: Axes,
    x: ArrayLike,
    estimates: ArrayLike,
    label: str,
    colour: str = RUN,
    marker: str = "o",
) -> None:
    """Draw a run's values as dots, with their intervals as bars. `estimates` is (points, 3)."""
    value, low, high = np.transpose(estimates)
    ax.plot(x, value, marker, color=colour, markersize=4, zorder=3, label=label)
    ax.vlines(x, low, high, color=colour)


def forecast_line(ax: Axes, x: ArrayLike, y: ArrayLike, label: str = "forecast") -> None:
    ax.plot(x, y, "--", color=SECOND, linewidth=1.4, label=label)


def chosen(subject: Result | Check, *, of_a_law: bool = False) -> Check:
    """A result stands for its leading check, or for its first if that lacks a law to draw."""
    if isinstance(subject, Result):
        unsuited = of_a_law and subject.leading.rungs[-1].mean
        subject = subject.checks[0] if unsuited else subject.leading
    inputs.instance("result", subject, Check, "a result of compare.check, or one of its checks")
    if of_a_law and subject.rungs[-1].mean:
        other = "mean" if subject.kind == "expectation" else "course"
        raise InputError(f"{subject.name} is one number, with no law to draw. Use figures.{other}.")
    return subject


def short(size: float) -> str:
    """3,000 or 10⁶."""
    return min(text.size(size), text.scientific(size) if size >= 1e4 else text.size(size), key=len)


def last_size(check: Check) -> str:
    """Write "n = 3,000", or nothing for a check that has no ladder."""
    return f"{check.parameter} = {short(check.rungs[-1].size)}" if check.parameter else ""
