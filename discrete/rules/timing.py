"""At which steps a rule's run is saved. Its burn-in and its lags come from the Jacobian J."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import expm

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.measuring.equilibrium import Equilibrium
from limitcore.schedule import Schedule

Counts = NDArray[np.int64]
USUAL_LAG = 0.5
"""For a rule with no stable zero to measure J at."""
_LAGS_BACK, _BACK = 8, np.array([1, 0.75, 0.5])
"""Further states are kept at these shares of so many lags, for the checks at several lags."""
_LEFT = 0.03
"""The share of the start that a burn-in leaves. The variance then lacks only its square."""
_SHIFT = 0.002
"""In standard deviations: what a burn-in may leave of the error of the x* that it starts at."""


@dataclass(frozen=True, eq=False)
class Saves:
    """In steps."""

    steps: Counts
    earlier: Counts
    """One lag before each."""
    history: Counts
    """Three further steps before each save that has them, as (saves, 3)."""

    @property
    def stops(self) -> Counts:
        return np.unique(np.concatenate([self.steps, self.earlier, self.history.ravel()]))


def over_steps(schedule: Schedule, steps: Counts, lag: float) -> Saves:
    """Much earlier steps would be a smaller size, so none goes back beyond n/4."""
    first, now = steps // 4, schedule.clock(steps)

    def nearest(times: Array) -> Counts:
        low, high = first, steps
        while (high - low > 1).any():
            middle = (low + high) // 2
            early = schedule.clock(middle) <= times
            low, high = np.where(early, middle, low), np.where(early, high, middle)
        return low

    span = np.minimum(_LAGS_BACK * lag, now - schedule.clock(first))
    return Saves(steps, nearest(now - lag), np.stack([nearest(now - k * span) for k in _BACK], 1))


def of_the_average(steps: Counts) -> Saves:
    """Its limit runs on the clock log n."""
    return Saves(steps, steps // 2, np.empty((0, len(_BACK)), np.int64))


def at_one_step_size(eta: float, times: Array, lag: float, settling: int = 0) -> Saves:
    if times[-1] / eta > inputs.MOST_STEPS:
        raise InputError(
            f"The step size {eta:g} needs over {inputs.MOST_STEPS:.0e} steps to reach the time "
            f"{times[-1]:.3g}. Use larger step sizes."
        )
    steps = np.maximum(np.rint(times / eta), 1).astype(np.int64) + settling

    def before(lags: Array | float, later: Counts) -> Counts:
        return later - np.clip(np.rint(np.divide(lags, eta)), 1, later).astype(np.int64)

    span = min(_LAGS_BACK * lag, 0.8 * times[-1])
    earlier = before(np.minimum(lag, times / 2), steps)
    return Saves(steps, earlier, before(_BACK * span, steps[-1:])[None])


def burn_in(found: Equilibrium, eta: float) -> float:
    """The time in which a start at the measured x* is forgotten."""
    rate = -np.linalg.eigvals(found.jacobian).real.max()
    # Measuring x* is a run of its own, whose error is √(2/(λ η draws)) standard deviations.
    wanted = min(_LEFT, _SHIFT / (3 * np.sqrt(2 / (rate * eta * found.draws))))
    sizes = np.sqrt(np.abs(found.stationary_cov.diagonal()))
    sizes = np.where(sizes > 1e-6 * sizes.max(), sizes, sizes.max() or 1.0)
    time = -np.log(wanted) / rate
    # If J is not symmetric, an error can grow for a while before it falls.
    while np.linalg.norm(expm(time * found.jacobian) * sizes / sizes[:, None], 2) > 1.5 * wanted:
        time *= 1.1
    return float(time)
