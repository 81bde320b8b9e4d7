"""LPSA's regimes and rates over (α, β)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from figures import style
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.projected import Problem
from limitcore.schedule import PowerLaws, Schedule
from limits.projected.linearisation import linearise
from limits.projected.regimes import regime_of, u_power

_LEVELS: dict[str, Any] = {
    "step": np.arange(0, 1.01, 0.1),
    "projection": [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3],
}


def phases(
    problem: Problem,
    ax: Axes | None = None,
    *,
    per: str = "step",
    variant: str = "plain",
    marks: Mapping[str, Schedule] | None = None,
) -> Axes:
    """r in MSE ∝ (steps)^(−r) in the limit, or with `per="projection"` in (projections)^(−r)."""
    local = linearise(problem)
    if per not in _LEVELS:
        raise InputError(
            f"per cannot be {inputs.shown(per)}. {inputs.suggestion(str(per), _LEVELS)}"
        )
    Schedule(eta0=1, alpha=1, variant=variant)
    ax = style.prepared(ax, f"MSE ∝ ({per}s)^(−r), {variant} LPSA", "β", "α")
    alphas, betas = np.linspace(0.005, 1, 200)[:, None], np.linspace(0, 0.999, 201)
    laws = [PowerLaws(eta0=1, alpha=1, beta=beta, variant=variant) for beta in (*betas, 0.5, 1)]
    rates = 2 * alphas * [u_power(local, law) for law in laws[:-2]]
    if per == "projection":
        rates /= 1 - alphas * betas
    grid, levels = (betas, alphas[:, 0], rates), _LEVELS[per]
    filled = ax.contourf(*grid, levels, cmap="Blues", alpha=0.6, extend="max")
    ax.clabel(ax.contour(*grid, levels[1:], colors=style.RUN, linewidths=0.5), fontsize=7, fmt="%g")
    ax.figure.colorbar(filled, ax=ax, label="rate r")
    below, above, middle, last = (regime_of(problem, laws[i]) for i in (0, -3, -2, -1))
    words: dict[str, Any] = {"ha": "center", "fontsize": "small"}
    ax.text(0.25 if below != above else 0.5, 0.04, below, color=style.LIMIT, **words)
    if below != above:
        ax.text(0.75, 0.04, above, **words)
        ax.axvline(0.5, color=style.LIMIT, linewidth=1, label=middle * (middle == "critical"))
    if last == "stalled":
        ax.axvline(1, color=style.LIMIT, linestyle=":", linewidth=2, clip_on=False, label=last)
    for marker, (name, schedule) in zip("*oDs^v", (marks or {}).items(), strict=False):
        size = 12 if marker == "*" else 6
        look: dict[str, Any] = {
            "color": style.SECOND,
            "markeredgecolor": "white",
            "markersize": size,
            "zorder": 5,
        }
        ax.plot(schedule.beta, schedule.alpha, marker, clip_on=False, label=name, **look)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    if ax.get_legend_handles_labels()[0]:
        style.legend(ax)
    return ax
