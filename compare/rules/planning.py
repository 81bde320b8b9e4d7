"""From what size a rule's forecast has reached its limit, with no run."""

from typing import NamedTuple

import numpy as np

from compare.measures import Tolerance
from compare.paths.forecasts import sizes_ahead
from discrete.rules.iterate import saves_under
from limitcore.curves import crossing
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import principal_axes
from limitcore.rules.step_sizes import StepSizes
from limitcore.text import round_up
from limits.rules.limit import RuleLimit

_SHARE = 0.3
"""Of the tolerance. The default replicas need the rest for their sampling error and interval."""
_OVERSHOOT = 0.97
"""Steps that stop at a wall lie as if it were 0.58 of their noise further out (Siegmund, 1979). A
reflected normal law has 0.6 of the spread that it would have without the wall."""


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
            gaps = _falling(limit, reach.tolist(), average=average)
        elif times is None:
            gaps = [_stationary(limit, 1 / k) for k in reach]
        elif limit.pinned.program.has_prox:
            raise InputError(
                "With a prox, the approach to the projected ODE has no forecast. Leave out times "
                "to plan the stationary limit, or run the study, which finds the size itself."
            )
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


def _falling(limit: RuleLimit, steps: list[int], *, average: bool) -> list[float]:
    schedule = limit.schedule
    assert schedule is not None
    own = limit.recursion(schedule, average=average)
    law = limit.average if average else limit.free_process.stationary
    states = own.from_a_start(limit.first_error, steps)
    gaps = [
        _at_rest(limit, mean[own.part] - law.mean(), cov[own.part, own.part], law.cov())
        + _at_walls(limit, float(schedule.clocks[0](n)))
        for n, (mean, cov) in states.items()
    ]
    for rank, clock in enumerate([] if average else schedule.clocks):
        earlier = saves_under(clock, np.array(steps), limit.measured.lags[rank]).earlier.tolist()
        pairs = zip(earlier, steps, strict=True)
        gaps = list(map(max, gaps, (_over_a_lag(limit, schedule, *each, rank) for each in pairs)))
    return gaps


def _stationary(limit: RuleLimit, eta: float) -> float:
    schedule = StepSizes.constant(eta, limit.pinned.dim)
    steps = max(round(limit.measured.lags[0] / eta), 1)
    claimed = limit.free_process.stationary.cov()
    marginal = _at_rest(limit, *limit.recursion(schedule).stationary(), claimed)
    return max(marginal + _at_walls(limit, eta), _over_a_lag(limit, schedule, 0, steps))


def _at_rest(limit: RuleLimit, mean: Array, cov: Array, claimed: Array) -> float:
    """The distance from the active constraints counts too, in the unit that a check gives it."""
    if limit.face is None or not (np.isfinite(mean).all() and np.isfinite(cov).all()):
        return _gap(mean, cov, claimed)
    outside = np.eye(len(mean)) - limit.linear.along
    across = np.sqrt(abs(np.trace(outside @ (cov + np.outer(mean, mean)) @ outside.T)))
    return max(
        _gap(mean, cov, claimed), float(across / (np.trace(claimed) ** 0.5 or limit.face.spread))
    )


def _at_walls(limit: RuleLimit, eta: float) -> float:
    linear = limit.linear
    shares = (linear.noise_of_u[j, j] / (linear.cov[j, j] or np.inf) for j, *_ in limit.walls)
    return _OVERSHOOT * float(np.sqrt(eta * max(shares, default=0.0)))


def _over_a_lag(
    limit: RuleLimit, schedule: StepSizes, first: int, last: int, rank: int = 0
) -> float:
    part, origin = limit.pinned.scales.parts[rank], 0 * limit.optimum
    lag, block = float(schedule.clocks[rank].between(first, last)), np.ix_(part, part)
    noise = limit.recursion(schedule).over_a_lag(first, last).noise
    claimed = limit.free_process.law(lag, x0=origin).cov()
    return _gap(origin[part], noise[block], claimed[block])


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
