"""Fit a panel's words to its size, from a third of a page's width up."""

import math
import re
import textwrap
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from figures import lettering

POINTS = 72
"""In an inch."""
_SMALLEST_FONT, SMALL = 7.0, 0.86
"""In points, and the share of it for ticks and legends. Journals ask for 6 points or more."""
_MOST_LINES, _MOST_COLUMNS = 4, 4
_HANDLE, _HANDLE_GAP, _COLUMN_GAP = 1.4, 0.4, 0.8
"""Of a legend, in units of its font's size."""
_FONT_SETTINGS = [key for key in rcParams if key.startswith(("font.", "text."))]


class LegendEntry(NamedTuple):
    handle: Artist
    label: str
    is_markup: bool
    """Whether Matplotlib is to read the label in its own way, as for a user's own line."""


def room(ax: Axes) -> tuple[float, float]:
    """The width and height in points that the Axes can count on, once the figure is laid out."""
    boxes = [ax.get_position(original=True)]
    if spec := ax.get_subplotspec():  # Its place within Matplotlib's default margins.
        boxes.append(spec.get_position(ax.figure))  # type: ignore[arg-type]
    whole = np.array(ax.figure.bbox.size) * POINTS / ax.figure.dpi
    return min(box.width for box in boxes) * whole[0], min(box.height for box in boxes) * whole[1]


def font_size(ax: Axes) -> float:
    """8 points in a column of 3.3 inches, and never more than the user's own setting."""
    width, height = room(ax)
    return min(rcParams["font.size"], max(4.6 + min(width, 1.5 * height) / 53, _SMALLEST_FONT))


@lru_cache(maxsize=1)
def _ruler() -> RendererAgg:
    return RendererAgg(1, 1, 4 * POINTS)


def width_of(words: str, size: float) -> float:
    """In points. On a screen, letters that are snapped to pixels take a little more."""
    return 1.04 * _measured(words, size, str([rcParams[key] for key in _FONT_SETTINGS]))


@lru_cache(maxsize=4096)
def _measured(words: str, size: float, settings: str) -> float:
    """The settings only key the cache, so that a width in one style is not used in another."""
    font = FontProperties(family=lettering.families(), size=size)
    measure = _ruler().get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in words.split("\n")) / 4


def wrapped(words: str, size: float, width: float) -> str:
    """On as few lines as fit the width, and cut short if it would crowd out the plot."""
    if (natural := width_of(words, size)) <= width:
        return words
    words = re.sub(r" ([×=]) ", "\u00a0\\1\u00a0", words)  # n = 5 × 10⁹ stays on one line.
    for letters in range(int(1.2 * len(words) * width / natural) + 4, 3, -1):
        lines = textwrap.fill(words, letters, max_lines=_MOST_LINES, placeholder=" …")
        if width_of(lines, size) <= width:
            break
    return lines.replace("\u00a0", " ")


def fit(label: Text, size: float, width: float) -> None:
    """A label that needs several lines is set smaller."""
    if width_of(label.get_text(), size) > width:
        size = min(size, max(SMALL * size, SMALL * _SMALLEST_FONT))
    label.set(fontsize=size)
    lettering.write(label, wrapped(label.get_text(), size, width))


def legend_above(ax: Axes, entries: Sequence[LegendEntry]) -> None:
    """In as few rows as fit. There it cannot hide any data."""
    size, width = SMALL * font_size(ax), 1.08 * room(ax)[0]  # It may reach into the margins.
    lead = (_HANDLE + _HANDLE_GAP) * size
    labels = [
        each.label if each.is_markup else wrapped(each.label, size, width - lead)
        for each in entries
    ]
    widths = [lead + width_of(label, size) + _COLUMN_GAP * size for label in labels]

    def fits(columns: int) -> bool:
        return sum(max(widths[j::columns]) for j in range(columns)) - _COLUMN_GAP * size <= width

    choices = filter(fits, range(1, min(len(labels), _MOST_COLUMNS) + 1))
    columns = min(choices, key=lambda columns: math.ceil(len(labels) / columns), default=1)
    order = sorted(range(len(labels)), key=lambda i: i % columns)  # So that it reads along rows.
    legend = ax.legend(
        [entries[i].handle for i in order],
        [" "] * len(order),
        loc="lower center",
        bbox_to_anchor=(0.5, 1.0),
        ncols=columns,
        frameon=False,
        fontsize=size,
        handlelength=_HANDLE,
        handletextpad=_HANDLE_GAP,
        columnspacing=_COLUMN_GAP,
        labelspacing=0.25,
        borderpad=0.1,
    )
    for i, label in zip(order, legend.get_texts(), strict=True):
        if entries[i].is_markup:
            label.set_text(labels[i])
        else:
            lettering.write(label, labels[i])
    # Matplotlib lifts a title above inset Axes but not above a legend. So an unseen inset covers
    # the legend, and a title that the user sets later is lifted too.
    spacer = ax.inset_axes((0, 1, 1, 0.01))
    spacer.set(visible=False, in_layout=False, navigate=False)
    spacer.set_axes_locator(lambda _, renderer: _legends_place(ax, renderer))


def _legends_place(ax: Axes, renderer: RendererBase) -> Bbox:
    legend = ax.get_legend()
    box = legend.get_window_extent(renderer) if legend and legend.get_visible() else ax.bbox
    return box.transformed(ax.figure.transSubfigure.inverted())
