"""A sampler's plan: speed against acceptance, the schedule, and the burn-in."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from compare.metropolis.burn_in import BurnInTrial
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


def efficiency(plan: SamplerPlan, ax: Axes | None = None) -> Axes:
    """The limit's speed in stationarity against the acceptance rate, as ℓ varies."""
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan or mala_plan")
    title = f"{plan.sampler} in stationarity"
    ax = style.prepared(ax, title, "acceptance rate", "speed, as a share of the best")
    ax.plot(plan.curve[:, 1], plan.curve[:, 2] / plan.speed, color=style.LIMIT, label="limit")
    label = f"best: {plan.acceptance:.3f}, ℓ = {plan.ell:.3g}"
    ax.plot(plan.acceptance, 1, "o", color=style.RUN, label=label)
    if plan.own:
        ell, acceptance, speed = plan.own
        ax.plot(
            acceptance, speed / plan.speed, "^", color=style.SECOND, label=f"own: ℓ = {ell:.3g}"
        )
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.05))
    style.legend(ax)
    return ax


def schedule(plan: SamplerPlan, ax: Axes | None = None) -> Axes:
    """ℓ against the step, as planned and as it would be otherwise."""
    _require_start(plan)
    ax = style.prepared(ax, f"step size, N = {plan.dim:,}", "step", "ℓ")
    times = np.linspace(0, 1.3 * ((plan.burn_in and plan.burn_in.time) or 1), 300)
    for name, found in plan.burn_ins.items():
        colour, dashes, _ = _LOOKS[name]
        ax.plot(times * plan.dim, ell_at(found.ell, times), dashes, color=colour, label=name)
    ax.set_ylim(bottom=0)
    style.legend(ax)
    return ax


def burn_in(
    plan: SamplerPlan, ax: Axes | None = None, *, trials: Mapping[str, BurnInTrial] | None = None
) -> Axes:
    """The distance from the target. `trials` adds chains as marks, under the names of their ℓ."""
    level = _require_start(plan)
    ax = style.prepared(ax, f"burn-in, N = {plan.dim:,}", "step", "KS distance from the target")
    for name, found in plan.burn_ins.items():
        colour, dashes, marker = _LOOKS[name]
        ax.plot(
            found.descent.times * plan.dim,
            found.descent.distances,
            dashes,
            color=colour,
            label=name,
        )
        if trial := (trials or {}).get(name):
            times, distances = trial.descent
            label = "chains" if name == next(iter(trials or ())) else None
            ax.plot(
                times * plan.dim, distances, marker, color=colour, ms=3, mfc="none", label=label
            )
    ax.axhline(level, color="grey", linewidth=0.8)
    ends = [found.steps for found in plan.burn_ins.values() if found.steps]
    ax.set(yscale="log", ylim=(level / 2, 1.15))
    if ends and max(ends) > 5 * min(ends):
        ax.set_xscale("log")
        ax.set_xlim(min(ends) / 10, 1.5 * max(ends))
    elif ends:
        ax.set_xlim(0, 1.25 * max(ends))
    else:
        ax.set_xlim(0, 100 * plan.dim)
        words = (
            "The start is within" if plan.burn_in and plan.burn_in.steps == 0 else "None reaches"
        )
        ax.text(0.5, 0.5, f"{words} the distance.", transform=ax.transAxes, ha="center")
    style.plain_log_ticks(ax)
    style.legend(ax)
    return ax


def _require_start(plan: SamplerPlan) -> float:
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan")
    if plan.distance is None:
        raise InputError("This plan has no burn-in. Give rwm_plan a start x0.")
    return plan.distance
