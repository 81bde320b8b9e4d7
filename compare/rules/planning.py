"""From what size a rule's forecast has reached its limit, with no run."""

from typing import NamedTuple

import numpy as np

from compare.measures import Tolerance
from compare.paths.forecasts import sizes_ahead
from discrete.rules.iterate import saves_under
from limitcore.curves import crossing
from limitcore.inputs import Array
from limitcore.laws import principal_axes
from limitcore.schedule import Schedule
from limitcore.text import round_up
from limits.rules.limit import RuleLimit

_SHARE = 0.3
"""Of the tolerance. The default replicas need the rest for their sampling error and interval."""


class Approach(NamedTuple):
    sizes: Array
    """Numbers of steps, or step sizes."""
    gaps: Array
    """Of the mean and the covariance from the limit's, in W₁."""
    holds_from: float | None
    """The size from which the gap leaves room in the tolerance for an interval."""


def approach(
    limit: RuleLimit, tolerance: Tolerance, *, average: bool, times: Array | None
) -> Approach:
    """Under the limit's schedule. Without one, at constant steps: stationary, or at these times."""
    reach = np.array(sizes_ahead(1))
    with np.errstate(all="ignore"):
        if limit.schedule:
            gaps = _falling(limit, limit.schedule, reach.tolist(), average=average)
        elif times is None:
            gaps = [_stationary(limit, 1 / k) for k in reach]
        else:
            flow = limit.flow(float(times[-1]))
            covs = (flow.fluctuations.between(0.0, t)[1] for t in times)
            gaps = (
                max(_gap(flow.bias(t), c, c) for t, c in zip(times, covs, strict=True)) / reach**0.5
            )
    level = _SHARE * min(tolerance.w1, 2.5 * tolerance.ks)
    size = crossing(reach, np.array(gaps), level)
    if limit.schedule:
        return Approach(reach, np.array(gaps), size and round_up(size, 2))
    return Approach(1 / reach, np.array(gaps), size and float(f"{1 / size:.2g}"))


def _falling(
    limit: RuleLimit, schedule: Schedule, steps: list[int], *, average: bool
) -> list[float]:
    own, offset = (
        limit.recursion(schedule, average=average),
        limit.pinned.program.layout.x0 - limit.optimum,
    )
    law, found = limit.average if average else limit.u, own.from_a_start(offset, steps)
    gaps = [_gap(found[n][0][own.part], found[n][1][own.part, own.part], law.cov()) for n in steps]
    if average:
        return gaps
    earlier = saves_under(schedule, np.array(steps), limit.measured.lag).earlier.tolist()
    lags = (_over_a_lag(limit, schedule, *pair) for pair in zip(earlier, steps, strict=True))
    return list(map(max, gaps, lags))


def _stationary(limit: RuleLimit, eta: float) -> float:
    schedule, steps = Schedule.constant(eta), max(round(limit.measured.lag / eta), 1)
    marginal = _gap(*limit.recursion(schedule).stationary(), limit.u.cov())
    return max(marginal, _over_a_lag(limit, schedule, 0, steps))


def _over_a_lag(limit: RuleLimit, schedule: Schedule, first: int, last: int) -> float:
    lag, origin = float(schedule.clock(last) - schedule.clock(first)), 0 * limit.optimum
    noise = limit.recursion(schedule).over_a_lag(first, last).noise
    return _gap(origin, noise, limit.u_process.law(lag, x0=origin).cov())


def _gap(mean: Array, cov: Array, claimed: Array) -> float:
    """Along the worst direction. Stretching a normal law by 1% moves it by 0.008."""
    if not (np.isfinite(mean).all() and np.isfinite(cov).all()):
        return np.inf
    deviations, axes = principal_axes(claimed, np.inf)
    white = axes / deviations
    if not np.isfinite(scaled := white.T @ cov @ white).all():
        return np.inf
    stretch = np.abs(np.sqrt(np.linalg.eigvalsh(scaled).clip(0)) - 1).max(initial=0.0)
    return float(max(np.linalg.norm(mean @ white), 0.8 * stretch))
