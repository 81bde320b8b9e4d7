"""A sampler's plan: speed against acceptance, the schedule, and the burn-in."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from compare.metropolis.burn_in import BurnInTrial
from compare.metropolis.efficiency import Efficiency, EfficiencyCurve
from compare.metropolis.tuning.result import Tuning
from figures import overlays, style
from figures.overlays import Entry
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.metropolis.step_size import ell_at
from limits.metropolis.tuning import SamplerPlan

_DASHES = {"planned": "-", "constant": "--", "own": ":"}
_MARKERS = {"planned": "o", "constant": "s", "own": "^"}
_Speeds = SamplerPlan | Efficiency | Tuning


def _colour(choice: str) -> str:
    return {"planned": style.RUN, "constant": style.ink(), "own": style.SECOND}[choice]


def efficiency(
    plan: SamplerPlan | Efficiency | Tuning | Mapping[str, SamplerPlan | Efficiency | Tuning],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw the speed of a sampler against its acceptance rate, as the step size ℓ varies.

    The chain is taken to be stationary. The peak is at 0.234 for random-walk Metropolis (Roberts,
    Gelman and Gilks, 1997), and at 0.574 for MALA (Roberts and Rosenthal, 1998). A plan shows the
    limit's curve, and the forecast's in its own dimension. A tuning shows its mean squared jumps,
    its best rate, and the limit's rate as a dotted line.

    Several each get a colour and a marker, and show one curve: a plan its limit's, and a
    measurement that of its largest dimension. Each speed is a share of that sampler's own best.

    Parameters
    ----------
    plan
        A sampler's plan, the curves that `compare.efficiency` measured, or a `compare.tune`.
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
    >>> import figures, limits
    >>> from limitcore import ProductTarget
    >>> ax = figures.efficiency(limits.rwm_plan(ProductTarget("x**2/2"), dim=64))
    >>> ax.get_legend().get_texts()[1].get_text()
    'best: 0.234, ℓ = 1.68'
    """
    return overlays.draw(_draw_speeds, plan, ax, label, pick=_with_speeds, name=_sampler)


def _with_speeds(plan: _Speeds) -> _Speeds:
    inputs.instance("plan", plan, _Speeds, "a sampler's plan, or its efficiency or tuning")
    return plan


def _sampler(plan: _Speeds) -> str:
    return "measured" if isinstance(plan, Efficiency) else plan.sampler


def _draw_speeds(ax: Axes | None, entries: list[Entry[_Speeds]]) -> Axes:
    first = entries[0]
    title = "efficiency in stationarity"
    if len(entries) == 1 and not isinstance(first.subject, Efficiency):
        title = f"{first.label or first.subject.sampler} in stationarity"
    elif len(entries) == 1:
        title = first.named("measured efficiency") if first.label else "measured efficiency"
    ax = style.prepare(ax, title, "acceptance rate", "speed, as a share of the best")
    if len(entries) > 1:
        for entry in entries:
            _speed_among_others(ax, entry)
    elif isinstance(first.subject, SamplerPlan):
        _planned_speeds(ax, first.subject)
    elif isinstance(first.subject, Tuning):
        _tuned_alone(ax, first.subject)
    else:
        for curve, choice in zip(first.subject.curves[::-1], _DASHES, strict=False):
            look = (_colour(choice), _DASHES[choice], _MARKERS[choice])
            _measured_speeds(ax, curve, f"N = {curve.dim:,}", *look)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.08))
    return style.finish(ax)


def _speed_among_others(ax: Axes, entry: Entry[_Speeds]) -> None:
    plan = entry.subject
    if isinstance(plan, Efficiency):
        curve = plan.curves[-1]
        label = entry.named(f"N = {curve.dim:,}")
        _measured_speeds(ax, curve, label, entry.colour, "--", entry.marker)
        return
    if isinstance(plan, Tuning):
        label = entry.named(f"best {plan.acceptance.value:.3f}")
        _tuned_speeds(ax, plan, label, entry.colour, entry.marker)
        return
    label = entry.named(f"best {plan.acceptance:.3f}")
    overlays.curve(ax, entry, plan.curve[:, 1], plan.curve[:, 2] / plan.speed, label=label)
    ax.vlines(plan.acceptance, 0, 1, color=entry.colour, linestyle=":", linewidth=0.9)


def _planned_speeds(ax: Axes, plan: SamplerPlan) -> None:
    ax.plot(plan.curve[:, 1], plan.curve[:, 2] / plan.speed, color=style.ink(), label="limit")
    label = f"best: {plan.acceptance:.3f}, ℓ = {plan.ell:.3g}"
    ax.plot(plan.acceptance, 1, "o", color=style.ink(), label=label)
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


def _measured_speeds(
    ax: Axes, curve: EfficiencyCurve, label: str, colour: str, dashes: str, marker: str
) -> None:
    """Draw one dimension's measurements, their fitted curve and the interval of its peak."""
    _, rates, _, speeds = curve.rows.T
    ax.plot(*curve.fitted.T, dashes, color=colour, linewidth=1)
    ax.plot(rates, speeds, marker, color=colour, ms=4, label=label)
    assert curve.errors is not None
    radii = 1.96 * curve.errors
    ax.vlines(rates, speeds - radii, speeds + radii, color=colour)
    if curve.acceptance:
        ax.axvspan(*curve.acceptance[1:], color=colour, alpha=0.15, linewidth=0)


def _tuned_alone(ax: Axes, tuned: Tuning) -> None:
    _tuned_speeds(ax, tuned, "measured", style.RUN, "o")
    best = tuned.acceptance.value
    label = f"best: {best:.3f}, step {tuned.step.value:.3g}"
    ax.plot(best, 1, "s", color=style.ink(), mfc="none", ms=8, label=label)
    rule = tuned.rule
    nearest = f"the nearest step accepts {rule.step_acceptance:.3f}"
    outcome = {
        True: f"loses {rule.cost.value:.1%}",
        False: f"out of reach:\n{nearest}",
        None: f"at the edge of reach:\n{nearest}",
    }
    label = f"limit's rule: {rule.acceptance}, {outcome[rule.is_reachable]}"
    ax.vlines(rule.acceptance, 0, 1.08, color=style.SECOND, linestyle=":", label=label)


def _tuned_speeds(ax: Axes, tuned: Tuning, label: str, colour: str, marker: str) -> None:
    """Draw the scan of steps with its 95% band, and the interval of the best rate."""
    _, rates, jumps, errors = tuned.curve.T
    speeds = jumps / tuned.efficiency.value
    radii = 1.96 * errors / tuned.efficiency.value
    ax.plot(rates, speeds, marker=marker, color=colour, ms=4, linewidth=1, label=label)
    ax.fill_between(rates, speeds - radii, speeds + radii, color=colour, alpha=0.2, linewidth=0)
    ax.axvspan(*tuned.acceptance[1:], color=colour, alpha=0.25, linewidth=0)


def schedule(
    plan: SamplerPlan | Mapping[str, SamplerPlan],
    ax: Axes | None = None,
    *,
    label: str | None = None,
) -> Axes:
    """Draw a sampler's planned step size ℓ against the step number, over the burn-in.

    Beside it are the constant ℓ that is best in stationarity, and your own if the plan has one.

    Several plans each get a colour and a marker, and the style of a line tells its choice of ℓ.

    Parameters
    ----------
    plan
        The result of `limits.rwm_plan` or `mala_plan`, with a start `x0` that is not stationary.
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
    >>> import figures, limits
    >>> from limitcore import ProductTarget
    >>> plan = limits.rwm_plan(ProductTarget("x**2/2"), dim=64, x0=0.0, distance=0.1)
    >>> figures.schedule(plan).get_title()
    'step size, N = 64'
    """
    return overlays.draw(_draw_schedules, plan, ax, label, pick=_cold_start, name=_cold_sampler)


class _ColdStart(NamedTuple):
    """A plan that has a burn-in."""

    plan: SamplerPlan
    distance: float
    trials: Mapping[str, BurnInTrial]


def _cold_start(plan: SamplerPlan, trials: Mapping[str, BurnInTrial] | None = None) -> _ColdStart:
    inputs.instance("plan", plan, SamplerPlan, "the result of rwm_plan")
    if plan.distance is None:
        raise InputError("This plan has no burn-in. Give rwm_plan or mala_plan a start x0.")
    return _ColdStart(plan, plan.distance, trials or {})


def _cold_sampler(start: _ColdStart) -> str:
    return start.plan.sampler


def _dimension(entries: Sequence[Entry[_ColdStart]]) -> str:
    return overlays.common(f"N = {entry.subject.plan.dim:,}" for entry in entries)


def _title(words: str, entries: Sequence[Entry[_ColdStart]]) -> str:
    name = entries[0].label if len(entries) == 1 else ""
    return ", ".join(filter(None, (name, words, _dimension(entries))))


def _choice_curve(
    ax: Axes, entries: Sequence[Entry[_ColdStart]], index: int, choice: str, times: Array, y: Array
) -> tuple[str, str]:
    """Draw one plan's curve for one choice of ℓ, and give the colour and marker that it has."""
    entry = entries[index]
    plan = entry.subject.plan
    steps = times * plan.steps_per_time
    if len(entries) == 1:
        ax.plot(steps, y, _DASHES[choice], color=_colour(choice), label=choice)
        return _colour(choice), _MARKERS[choice]
    label = entry.named("" if _dimension(entries) else f"N = {plan.dim:,}")
    overlays.curve(ax, entry, steps, y, label=label, dashes=_DASHES[choice])
    return entry.colour, entry.marker


def _name_choices(ax: Axes, entries: Sequence[Entry[_ColdStart]]) -> None:
    for choice, dashes in _DASHES.items():
        if len(entries) > 1 and any(choice in entry.subject.plan.burn_ins for entry in entries):
            overlays.key(ax, choice, dashes)


def _draw_schedules(ax: Axes | None, entries: list[Entry[_ColdStart]]) -> Axes:
    ax = style.prepare(ax, _title("step size", entries), "step", "scaled step size ℓ")
    for entry in entries:
        plan = entry.subject.plan
        times = np.linspace(0, 1.3 * ((plan.burn_in and plan.burn_in.time) or 1), 300)
        for choice, found in plan.burn_ins.items():
            _choice_curve(ax, entries, entry.index, choice, times, ell_at(found.ell, times))
    _name_choices(ax, entries)
    ax.set_ylim(bottom=0)
    return style.finish(ax)


def burn_in(
    plan: SamplerPlan | Mapping[str, SamplerPlan],
    ax: Axes | None = None,
    *,
    trials: Mapping[str, BurnInTrial] | None = None,
    label: str | None = None,
) -> Axes:
    """Draw the KS distance from the target that a sampler's limit predicts at each step.

    There is a curve for each of the plan's choices of the step size ℓ. The burn-in ends where a
    curve falls below the grey line, which is the plan's distance.

    Several plans each get a colour and a marker, and the style of a line tells its choice of ℓ.

    Parameters
    ----------
    plan
        The result of `limits.rwm_plan` or `mala_plan`, with a start `x0` that is not stationary.
        Several go in a dict, keyed by their labels.
    ax
        The Axes to draw on. By default a new figure is made.
    trials
        Results of `compare.try_burn_in`, keyed by "planned", "constant" or "own". They are drawn
        as marks on their curves.
    label
        Its name in the legend. What a later call draws on the same Axes is set beside it.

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
    if trials and isinstance(plan, Mapping):
        raise InputError(
            "trials belong to one plan. Call burn_in for each plan, with its own trials and label "
            "and the same ax."
        )
    pick = partial(_cold_start, trials=trials)
    return overlays.draw(_draw_burn_ins, plan, ax, label, pick=pick, name=_cold_sampler)


def _draw_burn_ins(ax: Axes | None, entries: list[Entry[_ColdStart]]) -> Axes:
    ax = style.prepare(ax, _title("burn-in", entries), "step", "KS distance from the target")
    for entry in entries:
        plan, _, trials = entry.subject
        for choice, found in plan.burn_ins.items():
            colour, marker = _choice_curve(ax, entries, entry.index, choice, *found.descent)
            if trial := trials.get(choice):
                steps = trial.descent.times * plan.steps_per_time
                (marks,) = ax.plot(steps, trial.descent.distances, marker, color=colour)
                marks.set(markersize=3, markerfacecolor="none", label="chains")
    _name_choices(ax, entries)
    levels = sorted({entry.subject.distance for entry in entries})
    for level in levels:
        ax.axhline(level, color="grey", linewidth=0.8)
    ax.set(yscale="log", ylim=(levels[0] / 2, 1.15))
    _show_ends(ax, [entry.subject.plan for entry in entries])
    return style.finish(ax, log_y=True)


def _show_ends(ax: Axes, plans: Sequence[SamplerPlan]) -> None:
    """Choose the steps in view so that the end of every burn-in shows."""
    ends = [found.steps for plan in plans for found in plan.burn_ins.values() if found.steps]
    if ends and max(ends) > 5 * min(ends):
        ax.set_xscale("log")
        ax.set_xlim(min(ends) / 10, 1.5 * max(ends))
    elif ends:
        ax.set_xlim(0, 1.25 * max(ends))
    else:
        ax.set_xlim(0, 100 * max(plan.steps_per_time for plan in plans))
        words = overlays.common(
            "The start is already close enough."
            if plan.burn_in and plan.burn_in.steps == 0
            else "No ℓ comes close enough."
            for plan in plans
        )
        ax.text(0.5, 0.5, words, transform=ax.transAxes, ha="center")
