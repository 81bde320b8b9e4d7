"""A sampler's plan: speed against acceptance, the schedule, and the burn-in."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from compare.metropolis.burn_in import BurnInTrial
from compare.metropolis.efficiency import Efficiency
from figures import style
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.metropolis.step_size import ell_at
from limits.metropolis.tuning import SamplerPlan

_LOOKS = {
    "planned": (style.RUN, "-", "o"),
    "constant": (style.LIMIT, "--", "s"),
    "own": (style.SECOND, ":", "^"),
}


def efficiency(plan: SamplerPlan | Efficiency, ax: Axes | None = None) -> Axes:
    """Draw the speed of a sampler against its acceptance rate, as the step size ℓ varies.

    The chain is taken to be stationary. The peak is at 0.234 for random-walk Metropolis (Roberts,
    Gelman and Gilks, 1997), and at 0.574 for MALA (Roberts and Rosenthal, 1998). A plan shows the
    limit's curve, and the forecast's in its own dimension.

    Parameters
    ----------
    plan
        A sampler's plan, or the curves that `compare.efficiency` measured.
    ax
        The Axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import figures, limits
    >>> from limitcore import ProductTarget
    >>> ax = figures.efficiency(limits.rwm_plan(ProductTarget("x**2/2"), dim=64))
    >>> ax.get_legend().get_texts()[1].get_text()
    'best: 0.234, ℓ = 1.68'
    """
    inputs.instance("plan", plan, SamplerPlan | Efficiency, "a sampler's plan, or its efficiency")
    if isinstance(plan, Efficiency):
        return _measured(plan, ax)
    title = f"{plan.sampler} in stationarity"
    ax = style.prepare(ax, title, "acceptance rate", "speed, as a share of the best")
    ax.plot(plan.curve[:, 1], plan.curve[:, 2] / plan.speed, color=style.LIMIT, label="limit")
    label = f"best: {plan.acceptance:.3f}, ℓ = {plan.ell:.3g}"
    ax.plot(plan.acceptance, 1, "o", color=style.LIMIT, label=label)
    if best := plan.at_dim:
        rates, speeds = best.curve[:, 1], best.curve[:, 2] / best.speed
        # HMC has only a few steps to choose from, since a whole number must fill its length.
        line = "--" if len(rates) > 20 else ".--"
        label = f"N = {plan.dim:,}: {best.acceptance:.3f}, ℓ = {best.ell:.3g}"
        ax.plot(rates, speeds, line, color=style.RUN, linewidth=1, label=label)
        ax.plot(best.acceptance, 1, "s", color=style.RUN, mfc="none", ms=8)
    if plan.own:
        ell, acceptance, speed = plan.own
        label = f"own: ℓ = {ell:.3g}"
        ax.plot(acceptance, speed / plan.speed, "^", color=style.SECOND, label=label)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.05))
    return style.finish(ax)


def _measured(found: Efficiency, ax: Axes | None) -> Axes:
    """The largest dimensions, each with its fitted curve and the interval of its peak."""
    ax = style.prepare(
        ax, "measured efficiency", "acceptance rate", "speed, as a share of the best"
    )
    for curve, (colour, dashes, marker) in zip(found.curves[::-1], _LOOKS.values(), strict=False):
        _, rates, errors, speeds = curve.rows.T
        ax.plot(*curve.fitted.T, dashes, color=colour, linewidth=1)
        ax.plot(rates, speeds, marker, color=colour, ms=4, label=f"N = {curve.dim:,}")
        radii = 1.96 * errors * speeds / np.maximum(rates, 1e-12)
        ax.vlines(rates, speeds - radii, speeds + radii, color=colour)
        if curve.acceptance:
            ax.axvspan(*curve.acceptance[1:], color=colour, alpha=0.15, linewidth=0)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.08))
    return style.finish(ax)


def schedule(plan: SamplerPlan, ax: Axes | None = None) -> Axes:
    """Draw a sampler's planned step size ℓ against the step number, over the burn-in.

    Beside it are the constant ℓ that is best in stationarity, and your own if the plan has one.

    Parameters
    ----------
    plan
        The result of `limits.rwm_plan` or `mala_plan`, with a start `x0` that is not stationary.
    ax
        The Axes to draw on. By default a new figure is made.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import figures, limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=64, x0=0.0, distance=0.1)
    >>> figures.schedule(plan).get_title()
    'step size, N = 64'
    """
    _require_start(plan)
    ax = style.prepare(ax, f"step size, N = {plan.dim:,}", "step", "scaled step size ℓ")
    times = np.linspace(0, 1.3 * ((plan.burn_in and plan.burn_in.time) or 1), 300)
    for name, found in plan.burn_ins.items():
        colour, dashes, _ = _LOOKS[name]
        ax.plot(
            times * plan.steps_per_time, ell_at(found.ell, times), dashes, color=colour, label=name
        )
    ax.set_ylim(bottom=0)
    return style.finish(ax)


def burn_in(
    plan: SamplerPlan, ax: Axes | None = None, *, trials: Mapping[str, BurnInTrial] | None = None
) -> Axes:
    """Draw the KS distance from the target that a sampler's limit predicts at each step.

    There is a curve for each of the plan's choices of the step size ℓ. The burn-in ends where a
    curve falls below the grey line, which is the plan's distance.

    Parameters
    ----------
    plan
        The result of `limits.rwm_plan` or `mala_plan`, with a start `x0` that is not stationary.
    ax
        The Axes to draw on. By default a new figure is made.
    trials
        Results of `compare.try_burn_in`, keyed by "planned", "constant" or "own". They are drawn
        as marks on their curves.

    Returns
    -------
    Axes
        The Axes that was drawn on.

    Examples
    --------
    >>> import figures, limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=64, x0=0.0, distance=0.1)
    >>> figures.burn_in(plan).get_ylabel()
    'KS distance from the target'
    """
    level = _require_start(plan)
    ax = style.prepare(ax, f"burn-in, N = {plan.dim:,}", "step", "KS distance from the target")
    for name, found in plan.burn_ins.items():
        colour, dashes, marker = _LOOKS[name]
        times, distances = found.descent
        ax.plot(times * plan.steps_per_time, distances, dashes, color=colour, label=name)
        if trials and (trial := trials.get(name)):
            steps, distances = trial.descent.times * plan.steps_per_time, trial.descent.distances
            label = "chains" if name == next(iter(trials)) else None
            ax.plot(steps, distances, marker, color=colour, ms=3, mfc="none", label=label)
    ax.axhline(level, color="grey", linewidth=0.8)
    ends = [found.steps for found in plan.burn_ins.values() if found.steps]
    ax.set(yscale="log", ylim=(level / 2, 1.15))
    if ends and max(ends) > 5 * min(ends):
        ax.set_xscale("log")
        ax.set_xlim(min(ends) / 10, 1.5 * max(ends))
    elif ends:
        ax.set_xlim(0, 1.25 * max(ends))
    else:
        ax.set_xlim(0, 100 * plan.steps_per_time)
        within = plan.burn_in and plan.burn_in.steps == 0
        words = "The start is already close enough." if within else "No ℓ comes close enough."
        ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center")
    return style.finish(ax, log_y=True)


def _require_start(plan: SamplerPlan) -> float:
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan")
    if plan.distance is None:
        raise InputError("This plan has no burn-in. Give rwm_plan or mala_plan a start x0.")
    return plan.distance
