"""The last rung's draws against the limit's law."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from compare.distances.grids import Grid
from compare.measures import Check
from compare.results import Result
from figures import masses, overlays, style
from figures.masses import Side, View
from figures.overlays import Entry
from limitcore.inputs import Array
from limitcore.laws import Simulated

_TAIL = 0.001
_LONGEST_ON_Y = 24
"""Letters. A longer name goes in the title."""


def _effective_size(check: Check) -> float:
    return check.rungs[-1].effective or check.rungs[-1].replicas


class _Law(NamedTuple):
    """One result's draws and its limit."""

    entry: Entry[Check]
    label: str
    run: Side
    limit: Side

    @property
    def check(self) -> Check:
        return self.entry.subject


def _overlaid(
    drawer: Callable[[Axes | None, list[Entry[Check]]], Axes],
    result: object,
    ax: Axes | None,
    label: str | None,
) -> Axes:
    pick = partial(style.chosen, of_a_law=True)
    return overlays.draw(drawer, result, ax, label, pick=pick, name=lambda check: check.name)


def _quantity(entries: Sequence[Entry[Check]]) -> str:
    return overlays.common(entry.subject.name + entry.subject._meaning for entry in entries)


def _label(entry: Entry[Check], entries: Sequence[Entry[Check]]) -> str:
    """Where the results are of different quantities, the legend names them and the axis cannot."""
    check = entry.subject
    return entry.named("" if _quantity(entries) else check.name, style.last_size(check))


def _parts(entries: Sequence[Entry[Check]]) -> tuple[list[_Law], View]:
    laws = []
    for entry in entries:
        run, limit = masses.sides(entry.subject.sample, entry.subject.law)
        laws.append(_Law(entry, _label(entry, entries), run, limit))
    sides = [side for law in laws for side in (law.run, law.limit)]
    return laws, View.of(sides, laws[0].check.rungs[-1].unit)


def density(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw a histogram of the draws at the last size, with the limit's density over it.

    The band is a 95% interval for each bar by itself, so about one bar in 20 misses by chance. An
    atom, which is a value with a probability of its own, is left out of the density and drawn as a
    mass on a stem. A mass at +inf, such as a passage that has not come yet, stands at the right.

    Several results each get a colour and a marker. A limit that they share is drawn once.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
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
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=4096) - n) / n**0.5 for n in (4, 16, 64)}
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.density(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('error', 'density')
    """
    return _overlaid(_density, result, ax, label)


def _density(ax: Axes | None, entries: list[Entry[Check]]) -> Axes:
    laws, view = _parts(entries)
    spread = any(law.run.rest.size or law.limit.rest.size for law in laws)
    ylabel = "density" if spread else "probability mass"
    ax = stems = style.prepare(ax, "", _quantity(entries) or "value", ylabel)
    if spread:
        bins = int(np.clip(min(len(law.run.values) for law in laws) ** 0.4, 25, 81))
        curves = []
        for law in laws:
            edges = _edges(law.run, law.limit, view, bins)
            if law.run.rest.size:
                _bars(ax, law, edges, is_alone=len(laws) == 1)
            curves.append(_curve(law.check, law.limit, edges) if law.limit.rest.size else None)
        dashes = "-" if len(laws) == 1 else "--"
        overlays.references(ax, entries, curves, label="limit", dashes=dashes, width=1.2)
        ax.set_ylim(bottom=0)
    handles = []
    if any(law.run.atoms.size or law.limit.atoms.size for law in laws):
        if spread:
            ax.set_ylim(top=1.25 * ax.get_ylim()[1])  # The heaviest mass stands clear of the peak.
            stems = ax.twinx()
            stems.set_ylabel("probability mass")
            stems.spines[["top", "left", "bottom"]].set_visible(False)
            style.finish_right(ax, stems)
        _stems(stems, laws, view)
        if spread:
            handles = [line for line in stems.lines if style.is_labelled(line)]
    ax.set_xlim(view.limits)
    return style.finish(ax, handles, named=(view.named, {}))


def _edges(run: Side, limit: Side, view: View, bins: int) -> Array:
    edges = np.linspace(view.low, view.high, bins + 1)
    if limit.rest.size and run.rest.size > 1 and (lattice := Grid.of(run.rest)):
        # Bars that held unequal numbers of the grid's points would rise and fall in turn.
        width = lattice.spacing * max(round((edges[1] - edges[0]) / lattice.spacing), 1)
        first = lattice.nearest(edges[0]) - lattice.spacing / 2
        return first + width * np.arange(np.ceil((edges[-1] - first) / width) + 1)
    return edges


def _bars(ax: Axes, law: _Law, edges: Array, *, is_alone: bool) -> None:
    counts = np.histogram(law.run.rest, edges)[0]
    count = len(law.run.values)
    noise = 1.96 * np.sqrt(counts * count / _effective_size(law.check))
    heights, errors = (x / (count * np.diff(edges)) for x in (counts, noise))
    colour = law.entry.colour
    if is_alone:
        ax.stairs(heights, edges, fill=True, color=colour, alpha=0.15, label=law.label)
    low = np.maximum(heights - errors, 0)
    band = ax.stairs(heights + errors, edges, baseline=low, fill=True, color=colour, alpha=0.2)
    if is_alone:
        band.set(alpha=0.35, label="95% band")
        ax.stairs(heights, edges, color=colour, linewidth=0.9)
    else:
        middles = (edges[1:] + edges[:-1]) / 2
        line = overlays.curve(ax, law.entry, middles, heights, label=law.label)
        line.set(drawstyle="steps-mid", linewidth=0.9)


def _curve(check: Check, limit: Side, edges: Array) -> overlays.Curve:
    law = check.law
    if np.isfinite(limit.atoms).any():
        shares = np.histogram(limit.rest, edges)[0] / len(limit.values)
    else:
        if not (isinstance(law, Simulated) or getattr(law, "atoms", False) or hasattr(law, "pmf")):
            edges = np.linspace(edges[0], edges[-1], 600)
        shares = np.diff(law.cdf(edges))
    middles = (edges[1:] + edges[:-1]) / 2
    return middles, shares / np.diff(edges)


def _stems(ax: Axes, laws: Sequence[_Law], view: View) -> None:
    """Draw the runs' masses as dots with 95% intervals, and the limits' as rings on stems."""
    sides = [side for law in laws for side in (law.run, law.limit)]
    size = 3.5 if max(len(side.atoms) for side in sides) < 30 else 2.0
    # Beside a density, a slight mass must not look like a large one.
    top = 0.1 if any(side.rest.size for side in sides) else 0.0
    for law in laws:
        if law.run.atoms.size:
            top = max(top, _run_masses(ax, law, view, size, is_alone=len(laws) == 1))
    rings = [(view.placed(law.limit.atoms), law.limit.masses) for law in laws]
    colours = [law.entry.colour for law in laws]
    if all(overlays.coincide(each, rings[0]) for each in rings):
        rings = rings[:1]
        colours = [style.ink()]
    label = "limit’s mass" if any(law.limit.rest.size for law in laws) else "limit"
    for (x, heights), colour in zip(rings, colours, strict=True):
        if x.size:
            ax.vlines(x, 0, heights, color=colour, linewidth=0.7)
            (ring,) = ax.plot(x, heights, "o", color=colour, label=label)
            ring.set(markerfacecolor="none", markersize=1.9 * size, markeredgewidth=0.8)
            top = max(top, heights.max())
    ax.set_ylim(0, 1.12 * top)


def _run_masses(ax: Axes, law: _Law, view: View, size: float, *, is_alone: bool) -> float:
    """Draw one run's masses, and give the height that their intervals reach."""
    run = law.run
    colour = law.entry.colour
    x = view.placed(run.atoms)
    radii = 1.96 * np.sqrt(run.masses * (1 - run.masses) / _effective_size(law.check))
    label = "run’s mass" if is_alone and run.rest.size else law.label
    ax.vlines(x, 0, run.masses, color=colour, linewidth=0.8 * size, alpha=0.3)
    ax.vlines(x, np.maximum(run.masses - radii, 0), run.masses + radii, color=colour)
    ax.plot(x, run.masses, law.entry.marker, color=colour, markersize=size, label=label)
    return float(np.max(run.masses + radii))


def cdf(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw the distribution function of the draws at the last size, and that of the limit.

    With probability 95% the band holds the whole of the run's true distribution function, by the
    Dvoretzky–Kiefer–Wolfowitz inequality. The largest vertical gap is the KS distance. An atom is a
    jump, and a mass at +inf is the last jump, at the right.

    Several results each get a colour and a marker. A limit that they share is drawn once.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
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
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=4096) - n) / n**0.5 for n in (4, 16, 64)}
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.cdf(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('error', 'distribution function')
    """
    return _overlaid(_cdf, result, ax, label)


def _cdf(ax: Axes | None, entries: list[Entry[Check]]) -> Axes:
    laws, view = _parts(entries)
    ax = style.prepare(ax, "", _quantity(entries) or "value", "distribution function")
    points = _cdf_points(laws, view)
    x = points
    if view.endless:  # After a break in the curves, they jump from P(finite) to 1.
        before = view.infinity - 0.03 * (view.high - view.low)
        x = np.append(points, [np.nan, before, view.infinity, view.infinity])

    def completed(levels: Array, side: Side) -> Array:
        finite = np.mean(side.values < np.inf)
        return np.append(levels, [np.nan, finite, finite, 1.0])[: len(x)]

    for law in laws:
        counts = np.searchsorted(law.run.values, points, side="right")
        levels = completed(counts / len(law.run.values), law.run)
        radius = np.sqrt(np.log(2 / 0.05) / (2 * _effective_size(law.check)))
        low, high = np.clip([levels - radius, levels + radius], 0, 1)
        if len(laws) == 1:
            ax.plot(x, levels, color=style.RUN, linewidth=1.3, label=law.label)
        else:
            overlays.curve(ax, law.entry, x, levels, label=law.label)
        _band(ax, law.entry, x, low, high, is_alone=len(laws) == 1)
    curves = [(x, completed(law.check.law.cdf(points), law.limit)) for law in laws]
    overlays.references(ax, entries, curves, label="limit", dashes="--")
    ax.set(xlim=view.limits, ylim=(-0.03, 1.03))
    return style.finish(ax, named=(view.named, {}))


def _cdf_points(laws: Sequence[_Law], view: View) -> Array:
    """Each jump is drawn from just before it, and the points are dense where the draws are."""
    places = []
    for law in laws:
        draws = law.run.values
        places += [law.run.atoms, law.limit.atoms, draws[:: len(draws) // 256 + 1]]
    jumps = np.concatenate(places)
    jumps = jumps[(view.low <= jumps) & (jumps <= view.high)]
    hair = 1e-4 * (view.high - view.low)
    return np.union1d(np.linspace(view.limits[0], view.high, 400), [jumps - hair, jumps + hair])


def _band(
    ax: Axes, entry: Entry[Check], x: Array, low: Array, high: Array, *, is_alone: bool
) -> None:
    band = ax.fill_between(x, low, high, color=entry.colour, alpha=0.2, linewidth=0)
    if is_alone:
        band.set(alpha=0.3, label="95% band")


def qq(
    result: Result | Check | Mapping[str, Result | Check],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw the quantiles of the draws at the last size against those of the limit.

    If the two laws are equal, the dots lie on the line. The band is a 95% interval for each
    quantile by itself. This shows a wrong tail better than a histogram does.

    Several results each get a colour and a marker, and each is set against its own limit.

    Parameters
    ----------
    result
        A result of `compare.check` or `compare.judge`, or one of its checks. For a whole result,
        its `leading` check is drawn. If that has no law, the first check is.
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
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> rng = np.random.default_rng(0)
    >>> means = {n: (rng.gamma(n, size=4096) - n) / n**0.5 for n in (4, 16, 64)}
    >>> result = compare.judge(means, stats.norm(), name="error")
    >>> ax = figures.qq(result)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('quantile of the limit', 'quantile of error')
    """
    return _overlaid(_qq, result, ax, label)


def _qq(ax: Axes | None, entries: list[Entry[Check]]) -> Axes:
    tail = max(_TAIL, 0.5 / min(len(entry.subject.sample) for entry in entries))
    levels = tail + (1 - 2 * tail) * (1 - np.cos(np.linspace(0, np.pi, 81))) / 2
    quantiles = np.array([_quantiles(entry.subject, levels) for entry in entries])
    finite = quantiles[np.isfinite(quantiles)]
    least, most = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    view = View(least, most + (least == most), bool(np.isposinf(quantiles).any()))
    placed = view.placed(quantiles)
    limits = placed[:, -1]
    # Against a point mass every quantile would fall on one vertical line.
    spreads = bool(np.all(limits[:, -1] > limits[:, 0]))
    xlabel = "quantile of the limit" if spreads else "probability"
    name = _quantity(entries)
    title = name if len(name) > _LONGEST_ON_Y else ""
    ax = style.prepare(ax, title, xlabel, f"quantile of {'the run' if title or not name else name}")
    for entry, (low, mine, high, theirs) in zip(entries, placed, strict=True):
        x = theirs if spreads else levels
        label = _label(entry, entries)
        ax.plot(x, mine, entry.marker, color=entry.colour, markersize=2.5, label=label)
        _band(ax, entry, x, low, high, is_alone=len(entries) == 1)
    curves = [(levels, each) for each in limits]
    if spreads:
        diagonal = np.sort(limits, axis=None)
        curves = [(diagonal, diagonal)] * len(entries)
    overlays.references(ax, entries, curves, label="limit", dashes="-")
    on_x = view.named if spreads and np.isposinf(quantiles[:, -1, -1]).any() else {}
    return style.finish(ax, named=(on_x, view.named))


def _quantiles(check: Check, levels: Array) -> Array:
    """Give four rows: the run's lower band, quantiles and upper band, and the limit's quantiles."""
    radius = 1.96 * np.sqrt(levels * (1 - levels) / _effective_size(check))
    band = np.clip([levels - radius, levels, levels + radius], 0, 1)
    return np.vstack(
        [np.quantile(check.sample, band, method="inverted_cdf"), check.law.ppf(levels)]
    )
