"""What is left of the start, in the mean of a run that is taken to be stationary.

That bias is about the same on every rung, so it would pass for a wrong limit. If the mean changes
by d between two times, and the state keeps the correlation ρ, then about d ρ/(1 − ρ) is still to
come.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from compare.driver.runs import RescaledRuns
from compare.driver.stationarity import memory
from compare.verdicts import thresholds
from limitcore.averaging import TimeAverages
from limitcore.inputs import Array

_MOST_MEMORY = 0.99
_CLEAR_Z = 10.0
"""Standard errors by which two changes must stand out, for their ratio to give the decay."""
_UNSEEN_Z = 2.0


class Leftover(NamedTuple):
    """Bounds on the bias that the start leaves, in the units of the quantity."""

    seen: float = 0.0
    """From a drift that is beyond chance. It is 0 if there is none."""
    unseen: float = 0.0
    """From one that the noise could hide."""


def at_a_save(runs: RescaledRuns, save: int, quantity: Callable[[Array], Array]) -> Leftover:
    """Look at the last rung, from its earliest state to this save."""
    end = runs.saved(save, -1)
    states = [each[-1] for each in replace(runs, start=None).recorded()]
    earlier = [each for each in states if each.time < end.time - 1e-9]
    if not earlier:  # The drift after a first save shows what was left at it.
        if (later := states[-1]).time <= end.time:
            return Leftover()
        return _left(quantity(later.x) - quantity(end.x), _kept(end.x, later.x), already=1.0)
    first, middle = earlier[0], earlier[len(earlier) // 2]
    values = [quantity(each.x) for each in (first, middle, end)]
    early, late = np.diff(values, axis=0)
    if first is not middle and min(_z(early), _z(late)) > _CLEAR_Z:
        # The pace of the change dies away at a rate that needs no noise to be measured.
        pace = late.mean() / (end.time - middle.time)
        slowing = early.mean() / (middle.time - first.time) / pace
        if slowing > 1:
            rate = 2 * math.log(slowing) / (end.time - first.time)
            return _left(late, min(math.exp(-rate * (end.time - middle.time)), _MOST_MEMORY))
    return _left(values[-1] - values[0], _kept(first.x, end.x))


def in_a_window(averages: TimeAverages) -> Leftover:
    """Compare the window's two halves. The controls can hide a drift, so look without them too."""
    halves = averages.halves
    kept = _kept(halves[:, :1], halves[:, 1:])
    plain, controlled = (
        _left(each[:, 1] - each[:, 0], kept, already=0.5)
        for each in (halves, averages.controlled())
    )
    return controlled._replace(seen=max(plain.seen, controlled.seen))


def _kept(before: Array, after: Array) -> float:
    """With no noise, nothing shows how fast the start is forgotten."""
    if not np.ptp(after, axis=0).any():
        return _MOST_MEMORY
    return float(min(memory(before, after).max(), _MOST_MEMORY))


def _z(changes: Array) -> float:
    error = float(changes.std()) / len(changes) ** 0.5
    return abs(float(changes.mean())) / max(error, 1e-300)


def _left(changes: Array, kept: float, already: float = 0.0) -> Leftover:
    """`already` is the share of the change that the mean in question has not yet made."""
    factor = already + kept / (1 - kept)
    change = abs(float(changes.mean()))
    error = float(changes.std()) / len(changes) ** 0.5
    seen = factor * change if _z(changes) > thresholds.DRIFT_Z else 0.0
    return Leftover(seen, factor * (change + _UNSEEN_Z * error))
