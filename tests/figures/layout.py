"""Measure a figure's words where Matplotlib draws them."""

from itertools import combinations
from unittest import mock

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

SLACK = 0.3
"""Points. Boxes that share less do not touch on paper."""


def faults(figure):
    """The words that overlap or are clipped, and a legend that lies over a plot."""
    drawn, draw = {}, Text.draw

    def noted(label, renderer):
        draw(label, renderer)
        if label.get_visible() and label.get_text().strip():
            drawn[label] = label.get_text(), label.get_window_extent(renderer).frozen()

    with mock.patch.object(Text, "draw", noted):
        FigureCanvasAgg(figure).draw()
    shrink = -SLACK * figure.dpi / 72
    words = [(text, box.padded(shrink)) for text, box in drawn.values()]
    found = [f"{a!r} overlaps {b!r}" for (a, x), (b, y) in combinations(words, 2) if x.overlaps(y)]
    found += [
        f"{text!r} is clipped"
        for text, box in words
        if not all(figure.bbox.contains(*corner) for corner in box.corners())
    ]
    for legend in [*filter(None, (ax.get_legend() for ax in figure.axes)), *figure.legends]:
        box, own = legend.get_window_extent().padded(shrink), legend.get_texts()
        found += ["a legend lies over a plot" for ax in figure.axes if box.overlaps(ax.bbox)]
        others = (each for label, each in drawn.items() if label not in own)
        found += [f"a legend overlaps {text!r}" for text, other in others if box.overlaps(other)]
    return found
