"""Sample paths of both sides."""

from matplotlib.axes import Axes

from compare.summaries import Paths
from figures import style
from limitcore import inputs


def paths(sample: Paths, ax: Axes | None = None) -> Axes:
    """Draw a few rescaled paths of the algorithm, and a few of its limit.

    The two sides share no noise, so compare how the paths look, and not where they go.

    Parameters
    ----------
    sample
        The result of `compare.sample_paths`.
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
    >>> figures.paths(compare.sample_paths(run, limit)).get_ylabel()
    'rescaled value'
    """
    inputs.instance("sample", sample, Paths, "the result of compare.sample_paths")
    ax = style.prepare(ax, sample.quantity, sample.clock, sample.scale)
    sides = (("run", sample.run, style.RUN, 1.4), ("limit", sample.limit, style.LIMIT, 0.6))
    for name, values, colour, width in sides:
        if values is not None:
            lines = ax.plot(sample.times, values.T, color=colour, linewidth=width, alpha=0.75)
            label = f"{name}, {len(values)} paths" if len(values) > 1 else name
            lines[0].set_label(label)
    return style.finish(ax)
