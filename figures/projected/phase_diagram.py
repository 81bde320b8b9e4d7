"""LPSA's regimes and rates over (α, β)."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from figures import fitting, style
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.projected import Problem
from limitcore.schedule import PowerLaws, Schedule
from limits.projected.linearisation import linearise
from limits.projected.regimes import regime_of, u_power

_ROOM_FOR_NUMBERS = 170
"""Points. In a smaller panel, only the colour bar gives the levels."""
_LEVELS = {
    "step": np.arange(0, 1.01, 0.1),
    "projection": np.array([0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 3]),
}


def phases(
    problem: Problem,
    ax: Axes | None = None,
    *,
    per: str = "step",
    variant: str = "plain",
    marks: Mapping[str, Schedule] | None = None,
) -> Axes:
    """Draw LPSA's regimes, and the rate r at which its mean squared error falls, over α and β.

    The step size is η = η₀ n^(−α), and a step ends in a projection with probability γ η^β. Plain
    LPSA tends to a diffusion for β < ½, and to a jump process for β > ½ (Liang, Han, Li and Zhang,
    2022). The rates are the limit's, so nothing is simulated.

    Parameters
    ----------
    problem
        The problem, such as a `limitcore.Quadratic`.
    ax
        The Axes to draw on. By default a new figure is made.
    per
        "step" for r in MSE ∝ (steps)^(−r), or "projection" for r in MSE ∝ (projections)^(−r).
    variant
        The variant of LPSA, as for `limitcore.Schedule`.
    marks
        Up to six schedules to mark at their α and β, keyed by their names in the legend.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import figures
    >>> from limitcore import Quadratic
    >>> problem = Quadratic(
    ...     hessian=[[2, 0.5], [0.5, 1]],
    ...     linear=[1, -2],
    ...     constraints=[[1, 1]],
    ...     noise_cov=[[1, 0], [0, 1]],
    ... )
    >>> figures.phases(problem, per="projection").get_title()
    'MSE ∝ (projections)^(−r), plain LPSA'
    """
    local = linearise(problem)
    if per not in _LEVELS:
        hint = inputs.suggestion(str(per), _LEVELS)
        raise InputError(f"per cannot be {inputs.shown(per)}. {hint}")
    Schedule(eta0=1, alpha=1, variant=variant)  # It refuses an unknown variant.
    title = f"MSE ∝ ({per}s)^(−r), {variant} LPSA"
    ax = style.prepare(ax, title, "β, in the chance γ η^β of projecting", "α, in η ∝ n^(−α)")
    alphas, betas = np.linspace(0.005, 1, 200)[:, None], np.linspace(0, 0.999, 201)
    laws = [PowerLaws(eta0=1, alpha=1, beta=beta, variant=variant) for beta in (*betas, 0.5, 1)]
    rates = 2 * alphas * [u_power(local, law) for law in laws[:-2]]
    if per == "projection":
        rates /= 1 - alphas * betas
    grid, levels = (betas, alphas[:, 0], rates), _LEVELS[per]
    filled = ax.contourf(*grid, levels, cmap="Blues", alpha=0.6, extend="max")
    contours = ax.contour(*grid, levels[1:], colors=style.RUN, linewidths=0.5)
    if min(fitting.room(ax)) > _ROOM_FOR_NUMBERS:
        ax.clabel(contours, fontsize=7, fmt="%g")
    style.finish_right(ax, ax.figure.colorbar(filled, ax=ax, label="rate r").ax)
    below, above, middle, last = (regime_of(problem, laws[i]) for i in (0, -3, -2, -1))
    for x, regime in [(0.5, below)] if below == above else [(0.25, below), (0.75, above)]:
        ax.text(x, 0.04, regime, ha="center", fontsize="small")
    if below != above:
        label = middle if middle == "critical" else ""
        ax.axvline(0.5, color=style.ink(), linewidth=1, label=label)
    if last == "stalled":
        ax.axvline(1, color=style.ink(), linestyle=":", linewidth=2, clip_on=False, label=last)
    for marker, (name, schedule) in zip("*oDs^v", (marks or {}).items(), strict=False):
        (mark,) = ax.plot(schedule.beta, schedule.alpha, marker, color=style.SECOND, label=name)
        mark.set(mec="white", markersize=12 if marker == "*" else 6, zorder=5, clip_on=False)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    return style.finish(ax)
