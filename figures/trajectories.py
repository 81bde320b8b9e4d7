"""Sample paths of both sides."""

from matplotlib.axes import Axes

from compare.results import Paths
from figures import style
from limitcore import inputs


def paths(sample: Paths, ax: Axes | None = None) -> Axes:
    """Draw the result of `compare.sample_paths`. The two sides share no noise."""
    inputs.instance("sample", sample, Paths, "the result of compare.sample_paths")
    ax = style.prepared(ax, sample.quantity, sample.clock, sample.scale)
    sides = (("run", sample.run, style.RUN, 1.4), ("limit", sample.limit, style.LIMIT, 0.6))
    for name, values, colour, width in sides:
        if values is not None:
            lines = ax.plot(sample.times, values.T, color=colour, linewidth=width, alpha=0.75)
            lines[0].set_label(
                f"{name}, {len(values)} independent paths" if len(values) > 1 else name
            )
    style.legend(ax)
    return ax
