"""A mean against the size with its claim, and mean paths against time over their curve."""

from collections.abc import Mapping

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from compare.measures import Check
from compare.results import Result
from compare.summaries import MeanPaths
from figures import overlays, style, ticks
from figures.ladder import size_label
from figures.overlays import Entry
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_MOST_SIZES = 4
_MARKERS = "v^so"


def mean(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw a mean's distance from its limit against the size, on log scales, with the claimed term.

    The band is the 95% interval. A mark is hollow where the mean lies on the other side of its
    limit than claimed. With no term, the fitted curve and the tolerance are drawn.

    Parameters
    ----------
    result
        The result of an `Expectation`, or one of its checks.
        Several go in a dict, keyed by their labels.
    ax
        The Axes to draw on. By default a new figure is made.
    label
        Its name in the legend. What a later call draws on the same Axes is set beside it.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import compare, figures, limits
    >>> losses = {n: 1 / (2 * n - 1) for n in (10, 100, 1_000)}
    >>> result = compare.judge(losses, limits.Expectation(term="0.5/n", name="the loss"))
    >>> figures.mean(result).get_title()
    'mean of the loss'
    """
    return overlays.draw(_draw_means, result, ax, label, pick=_of_a_mean, name=lambda c: c.name)


def ratio(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw what decides the verdict on a mean: its ratio to the claimed term, against the size.

    To agree, the band must end inside the shaded tolerance. With no term, the mean itself is drawn.

    Parameters
    ----------
    result
        The result of an `Expectation`, or one of its checks.
        Several go in a dict, keyed by their labels.
    ax
        The Axes to draw on. By default a new figure is made.
    label
        Its name in the legend. What a later call draws on the same Axes is set beside it.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import compare, figures, limits
    >>> losses = {n: 1 / (2 * n - 1) for n in (10, 100, 1_000)}
    >>> result = compare.judge(losses, limits.Expectation(term="0.5/n"))
    >>> figures.ratio(result).get_ylabel()
    '(mean − limit)/term'
    """
    return overlays.draw(_draw_ratios, result, ax, label, pick=_of_a_mean, name=lambda c: c.name)


def _of_a_mean(result: Result | Check) -> Check:
    check = style.chosen(result)
    if check.kind != "expectation":
        raise InputError(f"{check.name} is no check of an Expectation. Use figures.distances.")
    return check


def _sizes(check: Check) -> Array:
    return np.array([rung.size if check.parameter else rung.replicas for rung in check.rungs])


def _prepared(ax: Axes | None, entries: list[Entry[Check]], ylabel: str) -> Axes:
    checks = [entry.subject for entry in entries]
    title = overlays.common(check.name for check in checks)
    return style.prepare(ax, title, overlays.either(map(size_label, checks)), ylabel)


def _with_sizes(ax: Axes, entries: list[Entry[Check]]) -> None:
    """Put the sizes on a log scale, with the limit to the right."""
    ladders = [_sizes(entry.subject) for entry in entries]
    ax.set_xscale("log")
    sizes = sorted({float(size) for each in ladders for size in each})
    if any(len(each) == len(sizes) for each in ladders):
        ticks.place(ax.xaxis, {size: style.short(size) for size in sizes})
    ax.xaxis.set_inverted(all(each[0] > each[-1] for each in ladders))


def _banded(ax: Axes, entry: Entry[Check], value: Array, low: Array, high: Array) -> None:
    x = _sizes(entry.subject)
    ax.fill_between(x, low, high, color=entry.colour, alpha=0.18, linewidth=0)
    ax.vlines(x, low, high, color=entry.colour, linewidth=0.8)
    label = f"{entry.named()}, with 95% band" if not entry.label else entry.named()
    ax.plot(x, value, color=entry.colour, marker=entry.marker, markersize=4, label=label, zorder=3)


def _excess(check: Check) -> Array:
    """Give each rung's mean less its limit, with the ends of its interval, as (3, rungs)."""
    return np.transpose([np.subtract(rung.mean or 0.0, rung.limit or 0.0) for rung in check.rungs])


def _claimed(check: Check) -> Array | None:
    """Give the term on each rung, or else the fitted curve if there is one."""
    if check.rungs[-1].term is not None:
        return np.array([rung.term for rung in check.rungs], float)
    if (fit := check.fit) is None:
        return None
    x = _sizes(check).astype(float)
    logs = np.log(x)
    if fit.kind == "geometric":
        logs = 1 / x if x[0] > x[-1] else x
    fitted = (x >= min(fit.sizes)) & (x <= max(fit.sizes))
    return np.where(fitted, fit.constant.value * np.exp(fit.exponent.value * logs), np.nan)


def _draw_means(ax: Axes | None, entries: list[Entry[Check]]) -> Axes:
    ax = _prepared(ax, entries, "|mean − limit|")
    excesses = [_excess(entry.subject) for entry in entries]
    claims = [_claimed(entry.subject) for entry in entries]
    shown = np.abs(
        np.concatenate([*(e[0] for e in excesses), *(c for c in claims if c is not None)])
    )
    tolerances = [e.subject.tolerance.w1 / 10 for e in entries if not e.subject.rungs[-1].term]
    floor = min([*shown[shown > 0], *tolerances]) / 3  # A gap of 0 runs into the axis.
    for entry, (value, low, high), claimed in zip(entries, excesses, claims, strict=True):
        check, x = entry.subject, _sizes(entry.subject)
        nearest = np.where(low * high > 0, np.minimum(np.abs(low), np.abs(high)), 0.0)
        sizes = np.maximum([np.abs(value), nearest, np.maximum(np.abs(low), np.abs(high))], floor)
        _banded(ax, entry, *sizes)
        colour = style.ink() if len(entries) == 1 else entry.colour
        has_term = check.rungs[-1].term is not None
        if claimed is not None:
            name = "claimed term" if has_term else "fit"
            ax.plot(x, np.abs(claimed), "--", color=colour, linewidth=1.2, label=name, zorder=4)
        if not has_term:
            ax.axhline(check.tolerance.w1, color=colour, ls=":", linewidth=1.1, label="tolerance")
        side = claimed if has_term and claimed is not None else value[np.abs(value).argmax()]
        if (other := value * np.sign(side) < 0).any():
            (marks,) = ax.plot(x[other], sizes[0][other], entry.marker, color=entry.colour)
            marks.set(markerfacecolor=ax.get_facecolor(), zorder=5, label="of the other sign")
    ax.set(yscale="log", ylim=(floor, None))
    _with_sizes(ax, entries)
    return style.finish(ax, log_y=True)


def _draw_ratios(ax: Axes | None, entries: list[Entry[Check]]) -> Axes:
    has_terms = [entry.subject.rungs[-1].term is not None for entry in entries]
    names = ("(mean − limit)/term" if each else "mean" for each in has_terms)
    ax = _prepared(ax, entries, overlays.either(names))
    claims, values = set(), []
    for entry in entries:
        check, last = entry.subject, entry.subject.rungs[-1]
        value, low, high = np.transpose([rung.ratio or rung.mean for rung in check.rungs])
        _banded(ax, entry, value, low, high)
        claims.add((1.0 if last.ratio else last.limit or 0.0, check.tolerance.w1))
        values += value.tolist()
    for claimed, tolerance in sorted(claims):
        ax.axhline(claimed, color=style.ink(), linestyle="--", linewidth=1.1, label="claim")
        ends = claimed - tolerance, claimed + tolerance
        ax.axhspan(*ends, color="0.5", alpha=0.2, linewidth=0, label="tolerance")
    if all(has_terms) and max(map(abs, values)) > 20:  # The tolerance would be too thin to see.
        ax.set_yscale("symlog", linthresh=2)
    _with_sizes(ax, entries)
    return style.finish(ax)


def mean_path(result: Result, ax: Axes | None = None, *, of: int = 0) -> Axes:
    """Draw the mean path of runs from a start, at the last few sizes, over their ODE or curve.

    Each has its 95% band. The marks are the times at which the runs kept their states.

    Parameters
    ----------
    result
        That of runs from a start, against an ODE, a `Trajectory`, a rule's own limit or an
        `Expectation`.
    ax
        The Axes to draw on. By default a new figure is made.
    of
        Which coordinate to draw, among the first eight.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import figures, limitlab as ll
    >>> def sgd(x, memory, eta, rng):
    ...     return -x + rng.standard_normal(x.shape), {}
    >>> rule = ll.UpdateRule(sgd, x0=[1.0])
    >>> runs = ll.iterate(rule, step_sizes=[0.25, 0.05], times=[0.5, 1, 2], replicas=1024, rng=0)
    >>> figures.mean_path(ll.check(runs, ll.Trajectory("exp(-t)"))).get_xlabel()
    'time t'
    """
    inputs.instance("result", result, Result, "a result of compare.check")
    if not (found := result._mean_paths()):
        raise InputError(
            "This result has no mean paths. They need runs from a start, and a limit with no noise "
            "or an Expectation. Use figures.paths."
        )
    if of not in range(len(found)):
        raise InputError(f"of must be from 0 to {len(found) - 1}, but is {inputs.shown(of)}.")
    return draw_mean_paths(found[of], ax)


def draw_mean_paths(paths: MeanPaths, ax: Axes | None) -> Axes:
    """Sizes nearer the limit are darker."""
    ax = style.prepare(ax, f"mean of {paths.quantity}", "time t", "mean, with 95% band")
    count = min(len(paths.sizes), _MOST_SIZES)
    rungs = np.linspace(len(paths.sizes) - 1, 0, count).round().astype(int)[::-1]
    shades = colormaps["Blues"](np.linspace(0.9, 0.45, count))[::-1]
    for rung, shade, marker in zip(rungs, shades, _MARKERS[-count:], strict=True):
        t, value, low, high = paths.means[rung].T
        label = (
            f"{paths.parameter} = {style.short(paths.sizes[rung])}" if paths.parameter else "run"
        )
        ax.fill_between(t, low, high, color=to_hex(shade), alpha=0.25, linewidth=0)
        ax.plot(t, value, marker=marker, color=to_hex(shade), ms=3, linewidth=0.7, label=label)
    ax.plot(paths.times, paths.curve, color=style.ink(), linewidth=1.2, label="limit", zorder=4)
    return style.finish(ax)
