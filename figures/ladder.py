"""Distance against size."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from compare.measures import Check
from compare.results import Result
from figures import overlays, style, ticks
from figures.overlays import Entry
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_LOOKS = {"KS": (style.RUN, "o", ":"), "W₁": (style.SECOND, "s", "--")}
_DASHES = {"KS": ("-", ":"), "W₁": ("--", "-.")}
"""Among several results: of a distance, and of its tolerance."""
_NAMES = {"KS": "KS", "W1": "W₁", "W₁": "W₁"}


class _Series(NamedTuple):
    """One distance along a ladder."""

    name: str
    tolerance: float
    rows: Array
    """For each size: the size, the distance and the ends of its interval."""


class _Ladder(NamedTuple):
    check: Check
    series: list[_Series]

    @property
    def falls(self) -> bool:
        return self.check.rungs[0].size > self.check.rungs[-1].size


def size_label(check: Check) -> str:
    """Name the axis of the sizes. A symbol gets a word before it, and a name stands alone."""
    label = check.parameter or "draws"
    if len(label) > 1:
        return label
    return f"step size {label}" if check.rungs[0].size > check.rungs[-1].size else f"size {label}"


def distances(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    of: str | None = None,
    label: str | None = None,
) -> Axes:
    """Draw the KS and W₁ distances from the limit against the size, on log scales.

    Each has its 95% band and its tolerance. The limit lies to the right, so the distances of a run
    that follows it fall from left to right, until they reach the sampling noise.

    Several results each get a colour and a marker. KS is then solid, and W₁ dashed.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn.
        Several go in a dict, keyed by their labels.
    ax
        The Axes to draw on. By default a new figure is made.
    of
        "KS" or "W1", to draw that distance alone.
    label
        Its name in the legend. What a later call draws on the same Axes is set beside it.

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
    >>> skewed = {n: (rng.gamma(n / 4, size=4096) - n / 4) / (n / 4) ** 0.5 for n in means}
    >>> results = {"mild": result, "skewed": compare.judge(skewed, stats.norm())}
    >>> figures.distances(results, of="KS").get_legend_handles_labels()[1]
    ['mild', 'skewed', 'KS tolerance']
    """
    if of is not None:
        inputs.one_of("distance", of, list(_NAMES))
    pick = partial(_ladder, of=of)
    return overlays.draw(_draw, result, ax, label, pick=pick, name=lambda each: each.check.name)


def _ladder(result: Result | Check, of: str | None) -> _Ladder:
    check = style.chosen(result)
    rows: dict[tuple[str, float], list[tuple[float, ...]]] = {}
    for rung in check.rungs:
        size = rung.size if check.parameter else rung.replicas
        for name, estimate, tolerance in rung.against(check.tolerance):
            if of is None or name == _NAMES[of]:
                rows.setdefault((name, tolerance), []).append((size, *estimate))
    if not rows:
        raise InputError(
            f"{check.name} has no {of} distance. Leave of= out, or draw another check."
        )
    return _Ladder(check, [_Series(*key, np.array(each)) for key, each in rows.items()])


def _draw(ax: Axes | None, entries: list[Entry[_Ladder]]) -> Axes:
    ladders = [entry.subject for entry in entries]
    series = [each for ladder in ladders for each in ladder.series]
    title = overlays.common(ladder.check.name for ladder in ladders)
    xlabel = overlays.either(size_label(ladder.check) for ladder in ladders)
    only = overlays.common(each.name for each in series) if len(entries) > 1 else ""
    ax = style.prepare(ax, title, xlabel, f"{only} distance, with 95% band".lstrip())
    lowest = min(min(each.tolerance, each.rows[:, 1].min()) for each in series)
    floor = max(lowest, min(ladder.check.tolerance.ks for ladder in ladders) / 100) / 2
    if len(entries) == 1:
        _alone(ax, entries[0], floor)
    else:
        _together(ax, entries, floor, has_title=bool(title), is_mixed=not only)
    ax.set(xscale="log", yscale="log", ylim=(floor, None))
    sizes = sorted({float(size) for each in series for size in each.rows[:, 0]})
    if any(len(each.rows) == len(sizes) for each in series):
        ticks.place(ax.xaxis, {size: style.short(size) for size in sizes})
    ax.xaxis.set_inverted(all(ladder.falls for ladder in ladders))  # The limit lies to the right.
    return style.finish(ax, log_y=True)


def _banded(ax: Axes, series: _Series, floor: float, colour: str) -> Line2D:
    """A band that reaches 0 runs into the axis, and a marker stays just clear of it."""
    x, value, low, high = series.rows.T
    low = np.maximum(low, floor)
    value, high = np.maximum([value, high], 1.15 * floor)
    (line,) = ax.plot(x, value, color=colour, markersize=4)
    ax.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
    ax.vlines(x, low, high, color=colour, linewidth=0.8)
    return line


def _alone(ax: Axes, entry: Entry[_Ladder], floor: float) -> None:
    for series in entry.subject.series:
        colour, marker, dashes = _LOOKS[series.name]
        label = entry.named(series.name) if entry.label else series.name
        _banded(ax, series, floor, colour).set(marker=marker, label=label)
        label = f"{series.name} tolerance"
        ax.axhline(series.tolerance, color=colour, ls=dashes, linewidth=1.1, label=label)


def _together(
    ax: Axes, entries: Sequence[Entry[_Ladder]], floor: float, *, has_title: bool, is_mixed: bool
) -> None:
    tolerances: dict[str, list[tuple[float, str]]] = {}
    for entry in entries:
        label = entry.named("" if has_title else entry.subject.check.name)
        for series in entry.subject.series:
            line = _banded(ax, series, floor, entry.colour)
            line.set(marker=entry.marker, linewidth=1.2, label=label)
            if is_mixed and series.name == "W₁":
                line.set(linestyle=_DASHES["W₁"][0], markerfacecolor="none")
            tolerances.setdefault(series.name, []).append((series.tolerance, entry.colour))
    for name, levels in tolerances.items():
        own_dashes, dashes = _DASHES[name]
        if is_mixed:
            overlays.key(ax, name, own_dashes)
        if len({level for level, _ in levels}) == 1:
            levels = [(levels[0][0], style.ink())]
        for level, colour in levels:
            ax.axhline(level, color=colour, linestyle=dashes, linewidth=0.9)
        overlays.key(ax, f"{name} tolerance", dashes)
