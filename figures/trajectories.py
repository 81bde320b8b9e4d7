"""Sample paths of both sides."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from compare.summaries import Paths
from figures import overlays, style
from figures.overlays import Entry
from limitcore import inputs


def paths(
    sample: Paths | Mapping[str, Paths], ax: Axes | None = None, *, label: str | None = None
) -> Axes:
    """Draw a few rescaled paths of the algorithm, and a few of its limit.

    The two sides share no noise, so compare how the paths look, and not where they go.

    Several samples each get a colour and a marker, and show one path of each side.

    Parameters
    ----------
    sample
        The result of `compare.sample_paths`.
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
    >>> figures.paths(compare.sample_paths(run, limit)).get_ylabel()
    'rescaled value'
    """
    return overlays.draw(_draw, sample, ax, label, pick=_checked, name=lambda each: each.quantity)


def _checked(sample: Paths) -> Paths:
    inputs.instance("sample", sample, Paths, "the result of compare.sample_paths")
    return sample


def _draw(ax: Axes | None, entries: list[Entry[Paths]]) -> Axes:
    samples = [entry.subject for entry in entries]
    title = overlays.common(sample.quantity for sample in samples)
    xlabel = overlays.either(sample.clock for sample in samples)
    ax = style.prepare(ax, title, xlabel, overlays.either(sample.scale for sample in samples))
    if len(entries) == 1:
        _alone(ax, entries[0])
        return style.finish(ax)
    limits = []
    for entry, sample in zip(entries, samples, strict=True):
        label = entry.named("" if title else sample.quantity)
        overlays.curve(ax, entry, sample.times, sample.run[0], label=label)
        limits.append(None if sample.limit is None else (sample.times, sample.limit[0]))
    overlays.references(ax, entries, limits, label="limit", dashes="--", width=0.6)
    return style.finish(ax)


def _alone(ax: Axes, entry: Entry[Paths]) -> None:
    sample = entry.subject
    sides = ((entry.named(), sample.run, style.RUN, 1.4), ("limit", sample.limit, style.ink(), 0.6))
    for name, values, colour, width in sides:
        if values is not None:
            lines = ax.plot(sample.times, values.T, color=colour, linewidth=width, alpha=0.75)
            label = f"{name}, {len(values)} paths" if len(values) > 1 else name
            lines[0].set_label(label)
