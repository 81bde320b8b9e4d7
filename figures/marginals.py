"""The last rung's draws against the limit's law."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from compare.distances.grids import Grid
from compare.measures import Check
from compare.results import Result
from figures import masses, style
from figures.masses import Side, View
from limitcore.inputs import Array
from limitcore.laws import Simulated

_TAIL = 0.001
_LONGEST_ON_Y = 24
"""Letters. A longer name goes in the title."""


def _effective_size(check: Check) -> float:
    return check.rungs[-1].effective or check.rungs[-1].replicas


def _parts(check: Check) -> tuple[Side, Side, View]:
    run, limit = masses.sides(check.sample, check.law)
    return run, limit, View.of(run, limit, check.rungs[-1].unit)


def density(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw a histogram of the draws at the last size, with the limit's density over it.

    The band is a 95% interval for each bar by itself, so about one bar in 20 misses by chance. An
    atom, which is a value with a probability of its own, is left out of the density and drawn as a
    mass on a stem. A mass at +inf, such as a passage that has not come yet, stands at the right.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
    ax
        The Axes to draw on. By default a new figure is made.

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
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.density(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('error', 'density')
    """
    check = style.chosen(result, of_a_law=True)
    run, limit, view = _parts(check)
    spread = bool(run.rest.size or limit.rest.size)
    ax = stems = style.prepare(ax, "", check.name, "density" if spread else "probability mass")
    if spread:
        edges = _edges(run, limit, view)
        if run.rest.size:
            _bars(ax, check, run, edges)
        if limit.rest.size:
            _curve(ax, check, limit, edges)
        ax.set_ylim(bottom=0)
    handles = ax.get_legend_handles_labels()[0]
    if run.atoms.size or limit.atoms.size:
        if spread:
            ax.set_ylim(top=1.25 * ax.get_ylim()[1])  # The heaviest mass stands clear of the peak.
            stems = ax.twinx()
            stems.set_ylabel("probability mass")
            stems.spines[["top", "left", "bottom"]].set_visible(False)
            style.finish_right(ax, stems)
        handles += _stems(stems, check, run, limit, view)
    ax.set_xlim(view.limits)
    return style.finish(ax, handles, named=(view.named, {}))


def _edges(run: Side, limit: Side, view: View) -> Array:
    bins = int(np.clip(len(run.values) ** 0.4, 25, 81))
    edges = np.linspace(view.low, view.high, bins + 1)
    if limit.rest.size and run.rest.size > 1 and (lattice := Grid.of(run.rest)):
        # Bars that held unequal numbers of the grid's points would rise and fall in turn.
        width = lattice.spacing * max(round((edges[1] - edges[0]) / lattice.spacing), 1)
        first = lattice.nearest(edges[0]) - lattice.spacing / 2
        return first + width * np.arange(np.ceil((edges[-1] - first) / width) + 1)
    return edges


def _bars(ax: Axes, check: Check, run: Side, edges: Array) -> None:
    counts, count = np.histogram(run.rest, edges)[0], len(run.values)
    noise = 1.96 * np.sqrt(counts * count / _effective_size(check))
    heights, errors = (x / (count * np.diff(edges)) for x in (counts, noise))
    ax.stairs(heights, edges, fill=True, color=style.RUN, alpha=0.15, label=style.run_label(check))
    low, high = np.maximum(heights - errors, 0), heights + errors
    ax.stairs(high, edges, baseline=low, fill=True, color=style.RUN, alpha=0.35, label="95% band")
    ax.stairs(heights, edges, color=style.RUN, linewidth=0.9)


def _curve(ax: Axes, check: Check, limit: Side, edges: Array) -> None:
    law = check.law
    if np.isfinite(limit.atoms).any():
        shares = np.histogram(limit.rest, edges)[0] / len(limit.values)
    else:
        if not (isinstance(law, Simulated) or getattr(law, "atoms", False) or hasattr(law, "pmf")):
            edges = np.linspace(edges[0], edges[-1], 600)
        shares = np.diff(law.cdf(edges))
    middles = (edges[1:] + edges[:-1]) / 2
    ax.plot(middles, shares / np.diff(edges), color=style.LIMIT, linewidth=1.2, label="limit")


def _stems(ax: Axes, check: Check, run: Side, limit: Side, view: View) -> list[Artist]:
    """The run's masses are dots with 95% intervals, and the limit's are rings on stems."""
    handles: list[Artist] = []
    radii = 1.96 * np.sqrt(run.masses * (1 - run.masses) / _effective_size(check))
    size = 3.5 if max(len(run.atoms), len(limit.atoms)) < 30 else 2.0
    if run.atoms.size:
        x, label = view.placed(run.atoms), "run’s mass" if run.rest.size else style.run_label(check)
        ax.vlines(x, 0, run.masses, color=style.RUN, linewidth=0.8 * size, alpha=0.3)
        ax.vlines(x, np.maximum(run.masses - radii, 0), run.masses + radii, color=style.RUN)
        handles += ax.plot(x, run.masses, "o", color=style.RUN, markersize=size, label=label)
    if limit.atoms.size:
        x, label = view.placed(limit.atoms), "limit’s mass" if limit.rest.size else "limit"
        ax.vlines(x, 0, limit.masses, color=style.LIMIT, linewidth=0.7)
        ring = {"color": style.LIMIT, "mfc": "none", "markersize": 1.9 * size, "mew": 0.8}
        handles += ax.plot(x, limit.masses, "o", label=label, **ring)  # type: ignore[arg-type]
    # Beside a density, a slight mass must not look like a large one.
    least = 0.1 if run.rest.size or limit.rest.size else 0.0
    ax.set_ylim(0, 1.12 * np.append(run.masses + radii, limit.masses).max(initial=least))
    return handles


def cdf(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw the distribution function of the draws at the last size, and that of the limit.

    With probability 95% the band holds the whole of the run's true distribution function, by the
    Dvoretzky–Kiefer–Wolfowitz inequality. The largest vertical gap is the KS distance. An atom is a
    jump, and a mass at +inf is the last jump, at the right.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
    ax
        The Axes to draw on. By default a new figure is made.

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
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.cdf(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('error', 'distribution function')
    """
    check = style.chosen(result, of_a_law=True)
    run, limit, view = _parts(check)
    ax = style.prepare(ax, "", check.name, "distribution function")
    # Each jump is drawn from just before it, and the points are dense where the draws are.
    jumps = np.concatenate([run.atoms, limit.atoms, run.values[:: len(run.values) // 256 + 1]])
    jumps = jumps[(view.low <= jumps) & (jumps <= view.high)]
    hair = 1e-4 * (view.high - view.low)
    x = np.union1d(np.linspace(view.limits[0], view.high, 400), [jumps - hair, jumps + hair])
    mine, theirs = np.searchsorted(run.values, x, side="right") / len(run.values), check.law.cdf(x)
    if view.endless:  # After a break in the curves, they jump from P(finite) to 1.
        x = np.append(x, [np.nan, view.infinity - 300 * hair, *[view.infinity] * 2])
        mine, theirs = (
            np.append(levels, [np.nan, *[np.mean(side.values < np.inf)] * 2, 1.0])
            for levels, side in ((mine, run), (theirs, limit))
        )
    radius = np.sqrt(np.log(2 / 0.05) / (2 * _effective_size(check)))
    low, high = np.clip([mine - radius, mine + radius], 0, 1)
    ax.plot(x, mine, color=style.RUN, linewidth=1.3, label=style.run_label(check))
    ax.fill_between(x, low, high, color=style.RUN, alpha=0.3, linewidth=0, label="95% band")
    ax.plot(x, theirs, "--", color=style.LIMIT, linewidth=1, label="limit")
    ax.set(xlim=view.limits, ylim=(-0.03, 1.03))
    return style.finish(ax, named=(view.named, {}))


def qq(result: Result | Check, ax: Axes | None = None) -> Axes:
    """Draw the quantiles of the draws at the last size against those of the limit.

    If the two laws are equal, the dots lie on the line. The band is a 95% interval for each
    quantile by itself. This shows a wrong tail better than a histogram does.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
    ax
        The Axes to draw on. By default a new figure is made.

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
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.qq(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('quantile of the limit', 'quantile of error')
    """
    check = style.chosen(result, of_a_law=True)
    tail = max(_TAIL, 0.5 / len(check.sample))
    levels = tail + (1 - 2 * tail) * (1 - np.cos(np.linspace(0, np.pi, 81))) / 2
    radius = 1.96 * np.sqrt(levels * (1 - levels) / _effective_size(check))
    band = np.clip([levels - radius, levels, levels + radius], 0, 1)
    quantiles = np.vstack(
        [np.quantile(check.sample, band, method="inverted_cdf"), check.law.ppf(levels)]
    )
    finite = quantiles[np.isfinite(quantiles)]
    least, most = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    view = View(least, most + (least == most), bool(np.isposinf(quantiles).any()))
    low, mine, high, theirs = view.placed(quantiles)
    # Against a point mass every quantile would fall on one vertical line.
    spreads = theirs[-1] > theirs[0]
    x, xlabel = (theirs, "quantile of the limit") if spreads else (levels, "probability")
    title, whose = (check.name, "the run") if len(check.name) > _LONGEST_ON_Y else ("", check.name)
    ax = style.prepare(ax, title, xlabel, f"quantile of {whose}")
    ax.plot(x, mine, "o", color=style.RUN, markersize=2.5, label=style.run_label(check))
    ax.fill_between(x, low, high, color=style.RUN, alpha=0.3, linewidth=0, label="95% band")
    ax.plot(x, theirs, color=style.LIMIT, linewidth=1, label="limit")
    on_x = view.named if spreads and np.isposinf(quantiles[-1, -1]) else {}
    return style.finish(ax, named=(on_x, view.named))
