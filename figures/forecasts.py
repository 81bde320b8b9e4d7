"""The forecast, beside the run and the limit."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from compare.results import Result
from compare.summaries import ForecastSummary, Rate
from figures import overlays, style
from figures.overlays import Entry
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array


def rate(
    result: Result | Rate | Mapping[str, Result | Rate],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw how a mean square, such as the mean squared error, falls in a run of LPSA.

    The dots are the run's, with 95% intervals, and the lines are the forecast and the limit. The
    legend gives the rate of each.

    Several results each get a colour and a marker, and the legend gives the rates of the runs.

    Parameters
    ----------
    result
        One of the `rates` of a result of `compare.check`. For a whole result, its first is drawn.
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
    >>> import compare, discrete, figures, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> schedule = Schedule(eta0=3, alpha=1, beta=0.1, gamma=1.5)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 300, 1_000], replicas=1024, rng=0)
    >>> limit = limits.lpsa_limit(problem, schedule)
    >>> figures.rate(compare.check(run, limit)).get_ylabel()
    'mean square, with 95% interval'
    """
    return overlays.draw(_draw_rates, result, ax, label, pick=_rate, name=lambda each: each.name)


def _rate(result: Result | Rate) -> Rate:
    found = result.rates[0] if isinstance(result, Result) and result.rates else result
    inputs.instance("result", found, Rate, "a result of compare.check that has rates, or a rate")
    assert isinstance(found, Rate)
    return found


def _draw_rates(ax: Axes | None, entries: list[Entry[Rate]]) -> Axes:
    rates = [entry.subject for entry in entries]
    title = overlays.common(each.name for each in rates)
    xlabel = overlays.either(each.curve.label for each in rates)
    ax = style.prepare(ax, title, xlabel, "mean square, with 95% interval")
    for entry, each in zip(entries, rates, strict=True):
        label = entry.named("" if title else each.name, f"rate {each.measured.value:.2f}")
        style.points(ax, each.curve.x, each.curve.run, label, entry.colour, entry.marker)
    label = "limit" if all(each.curve.limit for each in rates) else "limit’s slope"
    if predicted := overlays.common(f"{each.predicted:.2f}" for each in rates):
        label = f"{label}, {predicted}"
    forecasts = [each.curve.forecast for each in rates]
    if len(rates) > 1:
        overlays.references(ax, entries, forecasts, label="forecast", dashes="--")
    elif forecasts[0] is not None:
        style.forecast_line(ax, *forecasts[0], f"forecast, {rates[0].forecast:.2f}")
    overlays.references(ax, entries, list(map(_limit_line, rates)), label=label, dashes="-")
    ax.set(xscale="log" if all(each.curve.x[0] for each in rates) else "linear", yscale="log")
    return style.finish(ax, log_y=True)


def _limit_line(found: Rate) -> overlays.Curve | None:
    """If only the slope is known, it is drawn at half height, clear of the dots."""
    curve = found.curve
    if curve.limit or not curve.x[0]:
        return curve.limit
    return curve.x, 0.5 * curve.run[-1].value * (curve.x / curve.x[-1]) ** -found.predicted


def of_a_sampler(result: Result) -> bool:
    """Its forecast is of its moves, since in stationarity its marginals are exact at any size."""
    return any(check.kind == "acceptance" for check in result.checks)


def forecast(
    result: Result | Mapping[str, Result], ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Draw how far a run is from its limit, and the forecast of that far beyond the ladder.

    Distances are divided by their tolerances, so below 1 is within tolerance. At each size the
    check that is furthest from its limit counts. The forecast knows only means and variances. A
    diamond marks the size at which an approaching result would agree, or else that by which the
    forecast is within the tolerance. For a sampler in stationarity the marginals are exact, and the
    checks of its acceptance take their place.

    Several results each get a colour and a marker, and a hollow marker in place of the diamond.

    Parameters
    ----------
    result
        A result of `compare.check` that has a forecast.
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
    >>> import compare, discrete, figures, limits
    >>> from limitcore import Quadratic, Schedule
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> schedule = Schedule(eta0=3, alpha=1, beta=0.1, gamma=1.5)
    >>> run = discrete.lpsa(problem, schedule, save_at=[100, 300, 1_000], replicas=1024, rng=0)
    >>> limit = limits.lpsa_limit(problem, schedule)
    >>> figures.forecast(compare.check(run, limit)).get_ylabel()
    'distance / tolerance'
    """
    return overlays.draw(_draw_forecasts, result, ax, label, pick=_approach, name=lambda _: "run")


class _Approach(NamedTuple):
    """A result's distances from its limit, in tolerances, and their forecast."""

    axis_label: str
    sizes: list[float]
    distances: Array
    """For each size: the largest distance, and the ends of its interval."""
    ahead: ForecastSummary
    would_agree: bool

    @property
    def falls(self) -> bool:
        return bool(self.ahead.sizes[-1] < self.ahead.sizes[0])


def _approach(result: Result) -> _Approach:
    inputs.instance("result", result, Result, "a result of compare.check")
    if (ahead := result.forecast) is None:
        raise InputError(
            "This result has no forecast. Only LPSA, update rules, populations and samplers in "
            "stationarity have one."
        )
    symbol = result.checks[0].parameter
    axis = "steps n" if symbol == "n" else f"size {symbol}"
    if ahead.sizes[-1] < ahead.sizes[0]:
        axis = f"step size {symbol}"
    kinds = {"marginal", "dynamics"}
    if of_a_sampler(result):
        axis = f"dimension {symbol}"
        kinds = {"acceptance", "dynamics"}
    ladders = [check.rungs for check in result.checks if check.kind in kinds]
    tolerance = result.checks[0].tolerance
    worst = [
        max(tuple(np.divide(e, limit)) for rung in rungs for _, e, limit in rung.against(tolerance))
        for rungs in zip(*ladders, strict=True)
    ]
    return _Approach(
        axis_label=axis,
        sizes=[rung.size for rung in ladders[0]],
        distances=np.maximum(worst, 0.05),
        ahead=ahead,
        would_agree=bool(result.would_agree_at),
    )


def _draw_forecasts(ax: Axes | None, entries: list[Entry[_Approach]]) -> Axes:
    runs = [entry.subject for entry in entries]
    is_alone = len(runs) == 1
    xlabel = overlays.either(run.axis_label for run in runs)
    ax = style.prepare(ax, "the check furthest from its limit", xlabel, "distance / tolerance")
    for entry, run in zip(entries, runs, strict=True):
        label = entry.named("95% interval" if is_alone else _arrival(run))
        style.points(ax, run.sizes, run.distances, label, entry.colour, entry.marker)
    curves = [(run.ahead.sizes, run.ahead.gaps) for run in runs]
    if is_alone:
        style.forecast_line(ax, *curves[0])
    else:
        overlays.references(ax, entries, curves, label="forecast", dashes="--", width=1.2)
    ax.axhline(1, color=style.ink(), linewidth=1, label="tolerance")
    for entry, run in zip(entries, runs, strict=True):
        if size := run.ahead.reaches_limit_at:
            height = _gap_at(size, run.ahead) if run.would_agree else 1.0
            (mark,) = ax.plot(size, height, entry.marker, color=entry.colour, zorder=4)
            if is_alone:
                mark.set(marker="D", color=style.SECOND, markersize=4, label=_arrival(run))
            else:
                mark.set(markerfacecolor="none", markersize=6)
    top = max(max(run.distances.max(), run.ahead.gaps.max(), 1) for run in runs)
    ax.set(xscale="log", yscale="log", ylim=(0.05, 3 * top))
    ax.xaxis.set_inverted(all(run.falls for run in runs))
    return style.finish(ax, log_y=True)


def _arrival(run: _Approach) -> str:
    if not (size := run.ahead.reaches_limit_at):
        return ""
    words = "would agree near" if run.would_agree else "forecast arrives by"
    return f"{words} {style.short(size)}"


def _gap_at(size: float, ahead: ForecastSummary) -> float:
    """Read the forecast's gap off its curve, but keep it on the panel."""
    order = np.argsort(ahead.sizes)
    gaps = np.log(np.clip(ahead.gaps[order], 0.06, 1e300))
    return float(np.exp(np.interp(np.log(size), np.log(ahead.sizes[order]), gaps)))
