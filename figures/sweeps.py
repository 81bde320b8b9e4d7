"""The verdicts over a grid of settings."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from compare.measures import Verdict
from compare.results import Result
from figures import fitting, style, ticks
from limitcore import inputs
from limitcore.errors import InputError

_LOOKS = {
    Verdict.AGREES: ("#8fd4ba", "✓", "black"),
    Verdict.APPROACHING: ("#cfe6f8", "→", "black"),
    Verdict.INCONCLUSIVE: ("#fbf7d9", "?", "black"),
    Verdict.DISAGREES: ("#a63c00", "✗", "white"),
}
_Key = TypeVar("_Key", bound=Hashable)


def verdict_map(
    results: Mapping[_Key, Result], ax: Axes | None = None, *, parameters: Sequence[str]
) -> Axes:
    """Draw the verdicts over a grid of settings, with one coloured cell for each.

    Where there is room, a cell also gives its largest distance at the last size, divided by the
    tolerance.

    Parameters
    ----------
    results
        The result for each setting. A key is one parameter's value, or a tuple of several.
    ax
        The Axes to draw on. By default a new figure is made.
    parameters
        A name for each value in a key. The first runs across, and the others up.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import numpy as np, compare, figures
    >>> from scipy import stats
    >>> draws = np.random.default_rng(0).normal(size=4096)
    >>> results = {shift: compare.judge(draws + shift, stats.norm()) for shift in (0, 1)}
    >>> figures.verdict_map(results, parameters=["shift"]).get_xlabel()
    'shift'
    """
    inputs.instance("results", results or None, Mapping, "a dict from settings to their results")
    cells = {key if isinstance(key, tuple) else (key,): each for key, each in results.items()}
    if isinstance(parameters, str) or any(len(key) != len(parameters) for key in cells):
        raise InputError("parameters must be a list with a name for each value in a key.")
    columns = list(dict.fromkeys(key[:1] for key in cells))
    rows = list(dict.fromkeys(key[1:] for key in cells))
    title = "verdict, and largest distance / tolerance"
    ax = style.prepare(ax, title, parameters[0], ", ".join(parameters[1:]))
    size, (width, height) = fitting.SMALL * fitting.font_size(ax), fitting.room(ax)
    # The legend and the title take some of the height.
    width, height = 0.9 * width / len(columns), 0.5 * height / len(rows)
    roomy, size = fitting.width_of("→ 0.055", size) < width, min(size, width, height)
    for key, result in cells.items():
        inputs.instance("results", result, Result, "results of compare.check")
        face, sign, ink = _LOOKS[result.verdict]
        x, y = columns.index(key[:1]), rows.index(key[1:])
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=face, edgecolor="white"))
        words = f"{sign} {_largest_ratio(result)}" if roomy else sign
        ax.text(x, y, words, ha="center", va="center", color=ink, size=size)
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(rows) - 0.5))
    for axis, keys in ((ax.xaxis, columns), (ax.yaxis, rows if parameters[1:] else [])):
        labels = [", ".join(str(value)[:24] for value in key) for key in keys]
        ticks.place(axis, dict(enumerate(labels)))
    patches = [Patch(facecolor=c, label=f"{sign} {name}") for name, (c, sign, _) in _LOOKS.items()]
    return style.finish(ax, patches)


def _largest_ratio(result: Result) -> str:
    distances = (each for c in result.checks for each in c.rungs[-1].against(c.tolerance))
    ratio = max(estimate.value / tolerance for _, estimate, tolerance in distances)
    return f"{ratio:.0f}" if 10 <= ratio < 1000 else f"{ratio:.2g}"
