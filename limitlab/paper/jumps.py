"""Panels of the jump regime: v's sawtooth, and u on its way to the bias."""

import numpy as np
from matplotlib.axes import Axes

from figures import style
from limitcore import text
from limitcore.curves import log_spaced
from limitlab.paper.case import Case
from limitlab.paper.findings import Finding, across_runs, ratio_finding
from limits.projected.forecast import part_moments

_SAWTOOTH_SAVES = 800
_MOST_TEETH = 40
"""With more in the window, only its end is drawn."""


def sawtooth(ax: Axes, case: Case, window: tuple[int, int], runs: int) -> list[Finding]:
    """v along −g. In the limit it rises at the slope ‖g‖ from each projection."""
    schedule, feasible, g = case.schedule, case.problem.feasible, case.limit.gradient
    slope, (first, last) = float(np.linalg.norm(g)), window
    drawn_from = max(first, last - _MOST_TEETH / float(schedule.probability(last)))
    spans = (np.linspace(start, last, _SAWTOOTH_SAVES) for start in (first, drawn_from))
    saves = np.union1d(*(span.round() for span in spans))
    run = case.run(saves, runs, lambda x: feasible.residual(x) @ g / -slope)
    assert run.projections is not None
    values = run.values[..., 0] / schedule.step_size(saves) ** (1 - case.beta)
    clock = schedule.clock(saves, power=case.beta)
    teeth = slope * (clock - schedule.clock(run.projections[..., 1], power=case.beta))

    shown = saves >= drawn_from
    label = f"clock Σ η^{case.beta:g}, steps {text.size(saves[shown][0])} to {text.size(last)}"
    style.prepare(ax, case.title, label, f"v/η^{1 - case.beta:.1f} along −g")
    ax.plot(clock[shown], values[0, shown], color=style.RUN, linewidth=1.4, label="one run")
    ax.plot(clock[shown], teeth[0, shown], color="0.45", lw=0.6, zorder=1, label="limit: slope ‖g‖")
    # Teeth that bend early would be lost under the limit's.
    drawn = values[0, shown]
    ax.set_ylim(min(drawn.min(), 0), 1.05 * min(teeth[0, shown].max(), 4 * drawn.max()))
    style.finish(ax)

    middle = round(np.sqrt(first * last))
    forecast = case.forecast([middle])
    n = forecast.times
    means = np.array([part_moments(forecast, "v", i)[0] @ g for i in range(len(n))])
    ratios = -means / (slope**2 * schedule.lookahead(n))
    weights = np.gradient(saves) / saves
    measured = across_runs(values @ weights / (teeth @ weights))
    return [ratio_finding(case, "height of the teeth over the limit's", measured, forecast, ratios)]


def bias(ax: Axes, case: Case, steps: int, runs: int) -> list[Finding]:
    """The rescaled u along m, as a share of ‖m‖."""
    m, schedule, saves = case.limit.bias, case.schedule, log_spaced(10, steps, 120)
    along = m / (m @ m)
    values = case.run(saves, runs, lambda x: case.error(x) @ along).values[..., 0]
    values = values / schedule.step_size(saves) ** (1 - case.beta)
    forecast = case.forecast(np.union1d(saves[::8], steps))
    n, reliable = forecast.times, forecast.reliable
    errors = (forecast.u_mean - case.limit.optimum) @ along
    means = errors / schedule.step_size(n) ** (1 - case.beta)

    quantity = f"(u − x*)/η^{1 - case.beta:.1f} along m, over ‖m‖"
    style.prepare(ax, case.title, "steps n", quantity)
    lines = ax.plot(saves, values.T, color=style.RUN, linewidth=1, alpha=0.7)
    lines[0].set_label(f"{runs} runs")
    style.forecast_line(ax, n[reliable], means[reliable])
    ax.axhline(1, color=style.ink(), linewidth=1, label="the bias m")
    ax.set_xscale("log")
    style.finish(ax)
    measured = across_runs(values[:, -1])
    return [ratio_finding(case, "u along m, over ‖m‖", measured, forecast, means[n >= steps])]
