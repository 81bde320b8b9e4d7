"""The plan of saves: which earlier steps a run keeps, for the checks of its dynamics.

Before each save, a run keeps the state of one lag before. The *lag* is a time on the limit's clock,
and is best about half the limit's relaxation time. Some saves also keep three further states, from
up to eight lags before, to show that the run forgets its past at the right rate.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array

Counts = NDArray[np.int64]
"""Numbers of steps."""
Clock = Callable[[Counts, Counts], Array]
"""The limit's time that passes from each of some steps to each of some later ones.

A clock is given both ends, because the difference of two large times would lose digits of the lag.
"""
EVERY_SAVE = slice(None)
LAST_SAVE = slice(-1, None)
NO_SAVE = slice(0)

_LONGEST_SPAN = 8
"""The further states reach back at most this many lags."""
_SHARES_OF_SPAN = (1.0, 0.75, 0.5)
"""Over a full span, the first is then 2, 4 and 8 lags before the other two and the save."""
_TIE = 1e-6
"""In steps: a time this close to midway between two steps counts as midway."""


@dataclass(frozen=True, eq=False)
class Saves:
    """The steps at which one simulation keeps its state."""

    steps: Counts
    """The saves themselves."""
    earlier: Counts
    """The step one lag before each save."""
    history: Counts
    """The three further steps of each save that has them, as (such saves, 3), the oldest first."""

    @classmethod
    def only(cls, step: int) -> "Saves":
        """Plan one save, with no earlier state."""
        return cls(np.array([step]), np.array([step]), np.empty((0, 3), np.int64))

    @property
    def stops(self) -> Counts:
        """All of these steps, in order and each once."""
        return np.unique(np.concatenate([self.steps, self.earlier, self.history.ravel()]))


def plan_saves(
    clock: Clock, steps: Counts, *, lag: float | Array, earliest: Counts, further: slice = NO_SAVE
) -> Saves:
    """Choose the earlier steps to keep for the saves at `steps`.

    `lag` is one time for all the saves, or one for each. No step before a save's `earliest` is
    chosen, and the clock is never read there. The saves in `further` also keep further states.
    """
    lags = np.broadcast_to(lag, steps.shape)
    earlier = _steps_before(clock, steps, lags, earliest)

    ends = steps[further]
    starts = earliest[further]
    spans = np.minimum(_LONGEST_SPAN * lags[further], clock(starts, ends))
    history = [_steps_before(clock, ends, share * spans, starts) for share in _SHARES_OF_SPAN]
    return Saves(steps=steps, earlier=earlier, history=np.stack(history, axis=1))


def earliest_over_steps(steps: Counts) -> Counts:
    """Give the earliest step for each save n of a ladder over steps, which is n/4.

    A much earlier step would be a smaller size, at which the limit holds less well.
    """
    return steps // 4


def nearest_steps(times: Array, steps_per_time: float) -> Counts:
    """Give the step nearest to each time, on a clock that starts at 0 and has equal steps.

    A tie goes to the later step. A time after the start gets the first step at least, since the
    start itself shows nothing of the algorithm.
    """
    nearest = np.floor(times * steps_per_time + 0.5 + _TIE)
    return np.maximum(nearest, times > 0).astype(np.int64)


def lags_from_a_start(lag: float, times: Array) -> Array:
    """Shorten the lag of each save, so that it goes at most half way back to the start at time 0.

    An increment from the start itself would only repeat the check of the law at the save.
    """
    return np.minimum(lag, times / 2)


def _steps_before(clock: Clock, steps: Counts, lags: Array, earliest: Counts) -> Counts:
    """Find by bisection the step whose time is nearest to one lag before each of `steps`.

    A tie goes to the longer lag. The result is at least one step back, if `earliest` allows it.
    """
    low = earliest
    high = steps
    while (high - low > 1).any():
        middle = (low + high) // 2
        far_enough = clock(middle, steps) >= lags
        low = np.where(far_enough, middle, low)
        high = np.where(far_enough, high, middle)
    excess = clock(low, steps) - lags
    low_is_nearer = excess <= (0.5 + _TIE) * clock(low, high)
    return np.where(low_is_nearer | (high == steps), low, high)
