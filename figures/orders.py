"""A solver's errors against its step."""

import numpy as np
from matplotlib.axes import Axes

from compare.orders import Convergence
from figures import style
from limitcore import inputs


def convergence(result: Convergence, ax: Axes | None = None) -> Axes:
    """Draw a solver's strong and weak errors against its time step, on log scales.

    Each has its 95% band, and beside it a line with the slope that the solver should have.

    Parameters
    ----------
    result
        A result of `compare.convergence`.
    ax
        The Axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import compare, figures, limits
    >>> equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    >>> study = compare.convergence(
    ...     equation, x0=1.0, until=1, dt=1 / 16, levels=3, solver="euler", replicas=4096
    ... )
    >>> figures.convergence(study).get_xlabel()
    'time step dt'
    """
    inputs.instance("result", result, Convergence, "a result of compare.convergence")
    title = f"the {result.solver} solver, {result.weak.name}"
    ax = style.prepare(ax, title, "time step dt", "error, with 95% band")
    steps, orders = np.array(result.steps), (result.strong, result.weak)
    floor = max(min(e.value for order in orders for e in order.errors), 1e-17) / 4
    looks = (("strong", style.RUN, "o", "--"), ("weak", style.SECOND, "s", ":"))
    for order, (name, colour, marker, dashes) in zip(orders, looks, strict=True):
        value, low, high = np.maximum(order.errors, floor).T
        label = name if order.measured is None else f"{name}, {order.measured.value:.2f}"
        ax.plot(steps, value, color=colour, marker=marker, markersize=4, label=label)
        ax.fill_between(steps, low, high, color=colour, alpha=0.18, linewidth=0)
        slope = 1.5 * value[0] * (steps / steps[0]) ** order.declared
        ax.plot(steps, slope, dashes, color=colour, linewidth=1, label=f"slope {order.declared:g}")
    ax.set(xscale="log", yscale="log", ylim=(floor, None))
    shown = steps[:: 1 + len(steps) // 7]
    ax.set_xticks(shown, [f"{step:.3g}" for step in shown])
    ax.set_xticks([], minor=True)
    return style.finish(ax, log_y=True)
