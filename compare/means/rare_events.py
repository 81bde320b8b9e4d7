"""Bound what the mean of a rung may have missed, by the rare large values of the other rungs.

An event of the chance 1/n and the size 1 adds 1/n to a mean. Once n exceeds the replicas, a rung
sees none, and its own draws give no sign of the loss. But if N draws show no event, its chance is
below 3/N, at 95%. So the mean may lack 3/N times the size that the events have on other rungs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr

from limitcore.inputs import Array

_UNSEEN = 1.5
"""So many events make one standard error, since three make two."""
_ENOUGH = 10
"""A rung with so many events shows their size and their chance by itself."""
_BULK = 0.75
"""The share of the draws whose distances from the median give the width of the bulk."""
_FAR = 500
"""In widths of the bulk. Events of very unequal sizes are looked for beyond this distance."""
_BAND, _THIN = 4, 3
"""Draws beyond a distance stand apart if the band from a quarter of it up to it holds at most 3
times as many. Under a smooth tail it holds far more."""
_RARER = 1e-3
"""The chance below which one rung surely has fewer events than another."""
_LARGEST_GROWTH = 50.0
"""Of the logarithm of an event's size. It keeps an extrapolation finite."""


class _Events(NamedTuple):
    """The draws of one rung that lie far outside its bulk."""

    draws: int
    width: float
    """Of the bulk. It is 0 if most draws are equal."""
    number: int
    size: float
    """Their mean distance from the median."""


def missed_errors(
    samples: Sequence[Array], roundings: Sequence[float], reach: Array
) -> list[float]:
    """Give each rung's standard error for the events that it may not have seen."""
    if all(np.isin(each, (0, 1)).all() for each in samples):
        return [0.0 if np.ptp(each) else _UNSEEN / len(each) for each in samples]
    rungs = [_events(*each) for each in zip(samples, roundings, strict=True)]
    logs = np.log(reach)
    return [_UNSEEN * _missed_size(rungs, k, logs) / each.draws for k, each in enumerate(rungs)]


def _events(values: Array, rounding: float) -> _Events:
    distances = np.abs(values - np.median(values))
    distances[distances <= rounding] = 0.0
    width = float(np.quantile(distances, _BULK))
    for edge in (_FAR * width, distances.max() / _BAND):
        events = distances[distances > edge]
        in_the_band = np.count_nonzero(distances > edge / _BAND) - events.size
        if events.size and edge >= _BAND * width and in_the_band <= _THIN * events.size:
            return _Events(len(values), width, number=events.size, size=float(events.mean()))
    return _Events(len(values), width, number=0, size=0.0)


def _missed_size(rungs: Sequence[_Events], k: int, logs: Array) -> float:
    """Give the size that an event would have on rung k. `logs` are those of the ladder's reach."""
    own = rungs[k]
    if own.number >= _ENOUGH:
        return 0.0
    sizes = [0.0]
    lasting = []
    for j, other in enumerate(rungs):
        if j == k or not other.number:
            continue
        if own.width and other.width and not _is_rarer(own, other):
            # The two rungs may have one law but for its scale.
            sizes.append(other.size * own.width / other.width)
        else:
            sizes.append(other.size)
            lasting.append(j)
    if len(earlier := [j for j in lasting if j < k]) > 1:
        # Events may grow as they become rarer, and are then taken to go on at that power.
        first, last = earlier[0], earlier[-1]
        power = math.log(rungs[last].size / rungs[first].size) / (logs[last] - logs[first])
        growth = min(power * (logs[k] - logs[last]), _LARGEST_GROWTH)
        sizes.append(rungs[last].size * math.exp(growth))
    if not own.width and (noisy := [j for j, each in enumerate(rungs) if each.width]):
        # What is common on another rung may have become rare on this one.
        sizes.append(rungs[min(noisy, key=lambda j: abs(j - k))].width)
    return max(sizes)


def _is_rarer(own: _Events, other: _Events) -> bool:
    """Tell whether the first rung has too few of the two rungs' events to share their chance."""
    share = own.draws / (own.draws + other.draws)
    return bool(bdtr(own.number, own.number + other.number, share) < _RARER)
