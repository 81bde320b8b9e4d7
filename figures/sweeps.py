"""The verdicts over a grid of settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch, Rectangle

from compare.results import Result, Verdict
from figures import style
from limitcore import inputs
from limitcore.errors import InputError

_LOOKS = {
    Verdict.AGREES: ("#8fd4ba", "✓", "black"),
    Verdict.APPROACHING: ("#cfe6f8", "→", "black"),
    Verdict.INCONCLUSIVE: ("#fbf7d9", "?", "black"),
    Verdict.DISAGREES: ("#a63c00", "✗", "white"),
}
_MOST_WITH_NUMBERS = 8


def verdict_map(
    results: Mapping[Any, Result], ax: Axes | None = None, *, parameters: Sequence[str]
) -> Axes:
    """`results` is keyed by the parameters' values. The first runs across, and the others up.

    A cell also gives its largest distance on the last rung, in tolerances.
    """
    inputs.instance("results", results or None, Mapping, "a dict from settings to their results")
    cells = {key if isinstance(key, tuple) else (key,): each for key, each in results.items()}
    if isinstance(parameters, str) or any(len(key) != len(parameters) for key in cells):
        raise InputError("parameters must be a list with a name for each value in a key.")
    columns, rows = (
        list(dict.fromkeys(key[part] for key in cells)) for part in (slice(1), slice(1, None))
    )
    ax = style.prepared(
        ax, "verdict, and distance in tolerances", parameters[0], ", ".join(parameters[1:])
    )
    roomy = max(len(columns), len(rows)) <= _MOST_WITH_NUMBERS
    for key, result in cells.items():
        inputs.instance("results", result, Result, "results of compare.check")
        (face, sign, ink), x, y = (
            _LOOKS[result.verdict],
            columns.index(key[:1]),
            rows.index(key[1:]),
        )
        worst = max(
            e.value / limit
            for c in result.checks
            for _, e, limit in c.rungs[-1].against(c.tolerance)
        )
        ax.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=face, edgecolor="white"))
        number = f"{worst:.0f}" if 10 <= worst < 1000 else f"{worst:.2g}"
        ax.text(
            x,
            y,
            f"{sign} {number}" if roomy else sign,
            ha="center",
            va="center",
            color=ink,
            size="small",
        )
    ax.set(xlim=(-0.5, len(columns) - 0.5), ylim=(-0.5, len(rows) - 0.5))
    for axis, keys in ((ax.xaxis, columns), (ax.yaxis, rows if parameters[1:] else [])):
        labels = [", ".join(str(value)[:24] for value in key) for key in keys]
        axis.set_ticks(
            range(len(keys)), labels, parse_math=False, size="medium" if roomy else "x-small"
        )
    style.legend(
        ax,
        [Patch(facecolor=face, label=f"{sign} {name}") for name, (face, sign, _) in _LOOKS.items()],
    )
    return ax
