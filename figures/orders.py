"""A solver's errors against its step."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from compare.orders import Convergence, Order
from figures import overlays, style, ticks
from figures.overlays import Entry
from limitcore import inputs


def convergence(
    result: Convergence | Mapping[str, Convergence],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw a solver's strong and weak errors against its time step, on log scales.

    Each has its 95% band, and beside it a line with the slope that the solver should have.

    Several results each get a colour and a marker. The strong error is then solid and the weak one
    dashed, and the legend gives the measured orders in place of the slopes.

    Parameters
    ----------
    result
        A result of `compare.convergence`.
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
    >>> import compare, figures, limits
    >>> equation = limits.JumpDiffusion(drift="-x", diffusion="x")
    >>> study = compare.convergence(
    ...     equation, x0=1.0, until=1, dt=1 / 16, levels=3, solver="euler", replicas=4096
    ... )
    >>> figures.convergence(study).get_xlabel()
    'time step dt'
    """
    return overlays.draw(_draw, result, ax, label, pick=_checked, name=lambda each: each.solver)


def _checked(result: Convergence) -> Convergence:
    inputs.instance("result", result, Convergence, "a result of compare.convergence")
    return result


def _draw(ax: Axes | None, entries: list[Entry[Convergence]]) -> Axes:
    results = [entry.subject for entry in entries]
    solver = overlays.common(f"the {each.solver} solver" for each in results)
    weak = overlays.either(each.weak.name for each in results)
    title = ", ".join(filter(None, (solver, weak)))
    ax = style.prepare(ax, title, "time step dt", "error, with 95% band")
    errors = [error for each in results for error in (*each.strong.errors, *each.weak.errors)]
    floor = max(min(error.value for error in errors), 1e-17) / 4
    if len(entries) == 1:
        _alone(ax, entries[0], floor)
    else:
        for entry in entries:
            _among_others(ax, entry, floor)
        overlays.key(ax, "strong", "-")
        overlays.key(ax, "weak", "--")
    ax.set(xscale="log", yscale="log", ylim=(floor, None))
    steps = sorted({step for each in results for step in each.steps}, reverse=True)
    ticks.place(ax.xaxis, {step: f"{step:.3g}" for step in steps[:: 1 + len(steps) // 7]})
    return style.finish(ax, log_y=True)


def _banded(ax: Axes, result: Convergence, order: Order, floor: float, colour: str) -> Line2D:
    value, low, high = np.maximum(order.errors, floor).T
    (line,) = ax.plot(result.steps, value, color=colour, markersize=4)
    ax.fill_between(result.steps, low, high, color=colour, alpha=0.18, linewidth=0)
    return line


def _alone(ax: Axes, entry: Entry[Convergence], floor: float) -> None:
    result = entry.subject
    steps = np.array(result.steps)
    looks = (("strong", style.RUN, "o", "--"), ("weak", style.SECOND, "s", ":"))
    for order, look in zip((result.strong, result.weak), looks, strict=True):
        name, colour, marker, dashes = look
        measured = "" if order.measured is None else f"{order.measured.value:.2f}"
        label = ", ".join(filter(None, (entry.label, name, measured)))
        _banded(ax, result, order, floor, colour).set(marker=marker, label=label)
        slope = 1.5 * max(order.errors[0].value, floor) * (steps / steps[0]) ** order.declared
        ax.plot(steps, slope, dashes, color=colour, linewidth=1, label=f"slope {order.declared:g}")


def _among_others(ax: Axes, entry: Entry[Convergence], floor: float) -> None:
    result = entry.subject
    orders = {"strong": result.strong.measured, "weak": result.weak.measured}
    label = entry.named(*(f"{name} {order.value:.2f}" for name, order in orders.items() if order))
    strong = _banded(ax, result, result.strong, floor, entry.colour)
    strong.set(marker=entry.marker, linewidth=1.2, label=label)
    weak = _banded(ax, result, result.weak, floor, entry.colour)
    weak.set(marker=entry.marker, linewidth=1.2, linestyle="--", markerfacecolor="none")
