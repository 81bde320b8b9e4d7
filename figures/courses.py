"""A number that a sampler's limit predicts, such as the acceptance rate, against time."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from compare.measures import Check
from compare.results import Result
from compare.summaries import LimitCurve
from figures import overlays, style
from figures.overlays import Entry
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array

_LOOKS = (("o", style.RUN), ("s", style.SECOND), ("^", "grey"))


class _Course(NamedTuple):
    curve: LimitCurve
    checks: list[Check]
    """One for each time."""


def course(
    result: Result | Mapping[str, Result],
    ax: Axes | None = None,
    *,
    of: str = "acceptance rate",
    label: str | None = None,
) -> Axes:
    """Draw a number that a sampler's limit predicts, such as the acceptance rate, against time.

    The curve is the limit's. The marks are the chains at the last three sizes, with 95% intervals.
    Each stands at the time of the step that was saved.

    Several results each get a colour and a marker, and show only their last size.

    Parameters
    ----------
    result
        A result of `compare.check` for a sampler.
        Several go in a dict, keyed by their labels.
    ax
        The Axes to draw on. By default a new figure is made.
    of
        The start of the name of one of `result.courses`, such as "acceptance" or "correlation".
    label
        Its name in the legend. What a later call draws on the same Axes is set beside it.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import compare, discrete, figures, limits
    >>> from limitcore import ProductTarget
    >>> target = ProductTarget("x**2/2")
    >>> run = discrete.rwm(target, ell=1, dim=16, x0=2.0, save_at=[0.5, 1], replicas=1024, rng=0)
    >>> result = compare.check(run, limits.rwm_limit(target, ell=1, x0=2.0))
    >>> figures.course(result).get_title()
    'acceptance rate'
    """
    pick = partial(_course, of=of)
    return overlays.draw(_draw, result, ax, label, pick=pick, name=lambda each: each.curve.name)


def _course(result: Result, of: str) -> _Course:
    inputs.instance("result", result, Result, "a result of compare.check")
    found = next((each for each in result.courses if each.name.startswith(of)), None)
    if found is None:
        names = ", ".join(repr(each.name) for each in result.courses) or "none"
        raise InputError(f"This result has no course {of!r}. Those that it has are: {names}.")
    return _Course(found, [check for check in result.checks if check.quantity == found.name])


def _draw(ax: Axes | None, entries: list[Entry[_Course]]) -> Axes:
    title = overlays.common(entry.subject.curve.name for entry in entries)
    ax = style.prepare(ax, title, "time t", "value, with 95% interval")
    if len(entries) == 1:
        _last_sizes(ax, entries[0])
    else:
        for entry in entries:
            curve, checks = entry.subject
            label = entry.named("" if title else curve.name, style.last_size(checks[0]))
            times = _times(checks, -1)
            means = np.array([check.rungs[-1].mean for check in checks])
            style.points(ax, times, means, label, entry.colour, entry.marker)
    curves = [(entry.subject.curve.times, entry.subject.curve.limit()) for entry in entries]
    overlays.references(ax, entries, curves, label="limit", dashes="-")
    return style.finish(ax)


def _times(checks: Sequence[Check], rung: int) -> Array:
    """Give a rung's own times. A result that an earlier release stored has only the checks'."""
    return np.array([check.rungs[rung].time or check.time for check in checks])


def _last_sizes(ax: Axes, entry: Entry[_Course]) -> None:
    checks = entry.subject.checks
    parameter = checks[0].parameter
    count = len(checks[0].rungs)
    for i in range(max(count - len(_LOOKS), 0), count):
        times = _times(checks, i)
        value, low, high = np.array([check.rungs[i].mean for check in checks]).T
        size = f"{parameter} = {text.size(checks[0].rungs[i].size)}" if parameter else ""
        label = size if size and not entry.label else entry.named(size)
        back = count - 1 - i
        marker, colour = _LOOKS[back]
        face = "none" if back else colour
        ax.plot(times, value, marker, color=colour, mfc=face, ms=5, label=label)
        ax.vlines(times, low, high, color=colour, linewidth=0.9 if back else 1.6)
