"""Ticks whose labels are plain text, and never touch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.ticker import (
    FixedLocator,
    Formatter,
    FuncFormatter,
    Locator,
    LogFormatter,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    ScalarFormatter,
)

from figures import fitting, lettering
from limitcore import text


def tidy(axis: Axis, size: float, named: Mapping[float, str] | None = None) -> None:
    """`named` adds ticks that stand for something else than their place, such as ∞."""
    axis.set_tick_params(labelsize=size, pad=0.3 * size, length=0.4 * size)
    axis.set_tick_params(labelfontfamily=lettering.families())
    formatter, locator = axis.get_major_formatter(), axis.get_major_locator()
    if isinstance(locator, _Apart):  # The axis is shared with an earlier panel.
        return
    if isinstance(formatter, LogFormatter):
        locator = _plain_logarithmic(axis)
    elif isinstance(formatter, ScalarFormatter):
        axis.set_major_formatter(_Literal(_Decimals(named or {})))
        locator = MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3)
    axis.set_major_locator(_Apart(locator, size, list(named or ())))


def place(axis: Axis, labels: Mapping[float, str]) -> None:
    """Put ticks at these places alone, with these words."""
    axis.set_major_locator(FixedLocator(list(labels)))
    axis.set_major_formatter(_Literal(FuncFormatter(lambda value, _: labels.get(value, ""))))
    axis.set_minor_locator(NullLocator())
    if not all(map(lettering.suits_latex, labels.values())):
        for tick in axis.get_major_ticks():
            tick.label1.set_usetex(False)


def _plain_logarithmic(axis: Axis) -> Locator:
    """0.02, 0.05, 0.1 or powers of 10. Matplotlib's typeset labels are slow to draw."""
    low, high = sorted(axis.get_view_interval())
    short = 1e-4 < low < high < 1e4
    plain = FuncFormatter(lambda value, _: f"{value:g}" if short else text.scientific(value))
    axis.set_major_formatter(_Literal(plain))
    axis.set_minor_formatter(NullFormatter())
    if high > 100 * low:
        axis.set_minor_locator(NullLocator())
    if high < 3 * low:
        return MaxNLocator(4, steps=[1, 2, 5, 10])
    return LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,), numticks=12)


class _Literal(Formatter):
    """Another formatter's plain words, in the markup that the ticks read."""

    def __init__(self, plain: Formatter) -> None:
        self.plain = plain

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        assert isinstance(self.axis, Axis)
        usetex = self.axis.get_major_ticks(1)[0].label1.get_usetex()
        return [lettering.escaped(each, usetex=usetex) for each in self.plain.format_ticks(values)]


class _Decimals(Formatter):
    """Each label is whole. A common factor in the corner would run into the legend."""

    def __init__(self, named: Mapping[float, str]) -> None:
        self._named = named

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest = max((abs(x) for x in values if x not in self._named), default=0.0)

        def label(x: float) -> str:
            x = float(f"{x:.14g}") if abs(x) > 1e-13 * largest else 0.0
            if not x or 1e-3 <= largest < 1e6:
                return np.format_float_positional(x, trim="-")
            return np.format_float_scientific(x, trim="-", exp_digits=1).replace("+", "")

        return [self._named.get(x) or label(x).replace("-", "−") for x in values]


class _Apart(Locator):
    """As many of another locator's ticks as have room, at the size at which they are drawn."""

    def __init__(self, locator: Locator, size: float, kept: Sequence[float]) -> None:
        self._locator, self._size, self._kept = locator, size, kept

    def set_axis(self, axis: Any) -> None:
        super().set_axis(axis)
        self._locator.set_axis(axis)

    def set_params(self, **options: object) -> None:
        self._locator.set_params(**options)

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return self._locator.nonsingular(v0, v1)

    def __call__(self) -> Sequence[float]:
        axis = self.axis
        assert isinstance(axis, Axis)
        low, high = sorted(axis.get_view_interval())
        slack = 1e-10 * (high - low) if axis.get_scale() == "linear" else 1e-10 * low
        ticks = [x for x in self._locator() if low - slack <= x <= high + slack]
        ticks = [x for x in ticks if all(x < end for end in self._kept)]
        for stride in range(1, len(ticks) + 1):
            # Thinning keeps 0 if it is there, and otherwise the last tick.
            anchor = ticks.index(0) if 0 in ticks else len(ticks) - 1
            some = ticks[anchor % stride :: stride]
            if self._clear(axis, some):
                if not self._clear(axis, [*some[-1:], *self._kept]):
                    some.pop()
                return [*some, *self._kept]
        return self._kept

    def _clear(self, axis: Axis, ticks: list[float]) -> bool:
        across, box = isinstance(axis, XAxis), axis.axes.bbox
        scaled = axis.get_transform().transform(np.append(axis.get_view_interval(), ticks))
        length = (box.width if across else box.height) * fitting.POINTS / axis.figure.dpi
        gaps = np.abs(np.diff(scaled[2:]) / (scaled[1] - scaled[0])) * length
        if not across:
            return bool((gaps >= 1.35 * self._size).all())
        formatter = axis.get_major_formatter()
        if isinstance(formatter, _Literal):
            formatter = formatter.plain
        labels = formatter.format_ticks(ticks)
        widths = np.array([fitting.width_of(label, self._size) for label in labels])
        return bool((gaps >= (widths[1:] + widths[:-1]) / 2 + 0.6 * self._size).all())
