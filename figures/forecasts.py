"""The forecast, beside the run and the limit."""

import numpy as np
from matplotlib.axes import Axes

from compare.results import Result
from compare.summaries import ForecastSummary, Rate
from figures import style
from limitcore import inputs
from limitcore.errors import InputError


def rate(result: Result | Rate, ax: Axes | None = None) -> Axes:
    """Draw how a mean square, such as the mean squared error, falls in a run of LPSA.

    The dots are the run's, with 95% intervals, and the lines are the forecast and the limit. The
    legend gives the rate of each.

    Parameters
    ----------
    result
        One of the `rates` of a result of `compare.check`. For a whole result, its first is drawn.
    ax
        The Axes to draw on. By default a new figure is made.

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
    found = result.rates[0] if isinstance(result, Result) and result.rates else result
    inputs.instance("result", found, Rate, "a result of compare.check that has rates, or a rate")
    assert isinstance(found, Rate)
    curve = found.curve
    ax = style.prepare(ax, found.name, curve.label, "mean square, with 95% interval")
    style.points(ax, curve.x, curve.run, f"run, rate {found.measured.value:.2f}")
    if curve.forecast is not None:
        style.forecast_line(ax, *curve.forecast, f"forecast, {found.forecast:.2f}")
    if curve.limit:
        ax.plot(*curve.limit, color=style.LIMIT, lw=1, label=f"limit, {found.predicted:.2f}")
    elif curve.x[0]:  # Only the slope is known. It is drawn at half height, clear of the dots.
        slope = curve.run[-1].value * (curve.x / curve.x[-1]) ** -found.predicted * 0.5
        label = f"limit’s slope, {found.predicted:.2f}"
        ax.plot(curve.x, slope, color=style.LIMIT, lw=1, label=label)
    ax.set(xscale="log" if curve.x[0] else "linear", yscale="log")
    return style.finish(ax, log_y=True)


def of_a_sampler(result: Result) -> bool:
    """Its forecast is of its moves, since in stationarity its marginals are exact at any size."""
    return any(check.kind == "acceptance" for check in result.checks)


def forecast(result: Result, ax: Axes | None = None) -> Axes:
    """Draw how far a run is from its limit, and the forecast of that far beyond the ladder.

    Distances are divided by their tolerances, so below 1 is within tolerance. At each size the
    check that is furthest from its limit counts. The forecast knows only means and variances. A
    diamond marks the size at which an approaching result would agree, or else that by which the
    forecast is within the tolerance. For a sampler in stationarity the marginals are exact, and the
    checks of its acceptance take their place.

    Parameters
    ----------
    result
        A result of `compare.check` that has a forecast.
    ax
        The Axes to draw on. By default a new figure is made.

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
    inputs.instance("result", result, Result, "a result of compare.check")
    if (ahead := result.forecast) is None:
        raise InputError(
            "This result has no forecast. Only LPSA, update rules and samplers in stationarity "
            "have one."
        )
    falling, symbol = ahead.sizes[-1] < ahead.sizes[0], result.checks[0].parameter
    axis = f"step size {symbol}" if falling else "steps n"
    kinds = {"marginal", "dynamics"}
    if of_a_sampler(result):
        axis = f"dimension {symbol}"
        kinds = {"acceptance", "dynamics"}
    ax = style.prepare(ax, "the check furthest from its limit", axis, "distance / tolerance")
    ladders = [check.rungs for check in result.checks if check.kind in kinds]
    tolerance, sizes = result.checks[0].tolerance, [rung.size for rung in ladders[0]]
    worst = [
        max(tuple(np.divide(e, limit)) for rung in rungs for _, e, limit in rung.against(tolerance))
        for rungs in zip(*ladders, strict=True)
    ]
    shown = np.maximum(worst, 0.05)
    style.points(ax, sizes, shown, "run, 95% interval")
    style.forecast_line(ax, ahead.sizes, ahead.gaps)
    ax.axhline(1, color=style.LIMIT, linewidth=1, label="tolerance")
    if size := ahead.reaches_limit_at:
        if result.would_agree_at:
            label, height = f"would agree near {style.short(size)}", _gap_at(size, ahead)
        else:
            label, height = f"forecast arrives by {style.short(size)}", 1.0
        ax.plot(size, height, "D", color=style.SECOND, markersize=4, zorder=4, label=label)
    ax.set(xscale="log", yscale="log", ylim=(0.05, 3 * max(shown.max(), ahead.gaps.max(), 1)))
    if falling:
        ax.invert_xaxis()
    return style.finish(ax, log_y=True)


def _gap_at(size: float, ahead: ForecastSummary) -> float:
    """Read the forecast's gap off its curve, but keep it on the panel."""
    order = np.argsort(ahead.sizes)
    gaps = np.log(np.clip(ahead.gaps[order], 0.06, 1e300))
    return float(np.exp(np.interp(np.log(size), np.log(ahead.sizes[order]), gaps)))
