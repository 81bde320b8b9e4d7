"""From what the rungs so far show, the size and the replicas at which every check should agree."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from compare.search.experiment import Experiment, Order
from compare.verdicts import projection
from compare.verdicts.evidence import Evidence
from limitcore.inputs import LARGEST_SIZE
from limitcore.moment_gaps import arrival

MULTIPLES = (1, 2, 4, 8, 16, 32, 64)
"""Of the usual replicas. More of them narrow the intervals, and so let a smaller size agree."""
_GROWTH = 4
_RADII = 1.6
"""A tolerance must hold the true distance, an interval's radius, and the noise of the estimate."""
_RESOLVED = 1.3
"""Radii by which a distance stands clear of the noise, even as the largest among many checks."""
_LEAST_ROOM = 0.2
"""Of the tolerance. With less left for the true distance, more replicas are needed."""
_USUAL_ROOM = 0.5
_USUAL_RATE, _RATES = 0.5, (0.2, 1.0)
"""The power of the size at which distances fall, where it is not seen, and the range of a fit."""


class Aim(NamedTuple):
    order: Order
    by_forecast: bool
    """If so, no smaller size can agree. Otherwise the size is extrapolated, and may be far off."""


def aim(study: Sequence[Evidence], experiment: Experiment, replicas: int) -> Aim:
    """Choose the cheapest pair of a size and a multiple of the usual replicas."""
    ladder = study[0].ladder
    options = []
    # A rung's intervals say only roughly what far more replicas would give.
    most = _GROWTH * max(study[0].last.rung.replicas, replicas)
    multiples = [multiple for multiple in MULTIPLES if multiple * replicas <= most]
    for multiple in multiples:
        count = multiple * replicas
        rooms = [_rooms(seen, count) for seen in study]
        if min(min(each.values()) for each in rooms) < _LEAST_ROOM:
            if multiple < multiples[-1]:
                continue
            # No size mends intervals that are too wide. Later moves will add replicas.
            rooms = [{name: max(room, _USUAL_ROOM) for name, room in e.items()} for e in rooms]
        forecast = max(map(_reach_by_forecast, study, rooms))
        by_trend = partial(_reach_by_trend, known_rate=experiment.known_rate)
        reach = max(forecast, *map(by_trend, study, rooms))
        size = ladder.sizes[-1]
        if reach > ladder.reach[-1] * (1 + 1e-9):
            size = experiment.size_from(reach)
        work = math.inf if reach > LARGEST_SIZE else experiment.cost(Order(size, count))
        options.append((work, Aim(Order(size, count), forecast >= reach)))
    return min(options, key=lambda option: option[0])[1]


def _rooms(seen: Evidence, replicas: int) -> dict[str, float]:
    """Give the share of each tolerance that so many replicas leave for the true distance."""
    shrinks = math.sqrt(seen.last.rung.replicas / replicas)
    rooms = {}
    for name, estimate, limit in seen.distances:
        radius = projection.lasting_radius(seen, estimate, limit)
        rooms[name] = 1 - _RADII * shrinks * radius / limit
    return rooms


def _reach_by_forecast(seen: Evidence, rooms: dict[str, float]) -> float:
    """It is 0 without a forecast that the run follows."""
    if not (seen.outlook and seen.outlook.sizes and seen.follows_forecast) or seen.claim_is_another:
        return 0.0
    limits = seen.tolerance
    shares = np.zeros(len(seen.outlook.sizes))
    if "KS" in rooms:
        shares = np.array([gap.ks for gap in seen.outlook.gaps]) / (limits.ks * rooms["KS"])
    if "W₁" in rooms:
        areas = np.array([gap.w1 for gap in seen.outlook.gaps]) / (limits.w1 * rooms["W₁"])
        shares = np.maximum(shares, areas)
    sizes = np.array(seen.outlook.sizes)
    if (shares <= 1).all():
        return 0.0
    return arrival(sizes, shares) or (math.inf if sizes[-1] >= LARGEST_SIZE else 1.01 * sizes[-1])


def _reach_by_trend(seen: Evidence, rooms: dict[str, float], known_rate: float | None) -> float:
    """Follow each distance down from the last rung on which it stands clear of the noise."""
    reaches = seen.ladder.reach
    needed = 0.0
    for name, _, limit in seen.distances:
        trend = seen.trend(name)
        resolved = [gap.value > _RESOLVED * gap.radius + gap.allowance for gap in trend.gaps]
        if not any(resolved):
            continue
        rung = int(np.flatnonzero(resolved)[-1])
        gap = trend.gaps[rung]
        distance = math.sqrt(gap.value**2 - gap.radius**2 / 2)
        rate = _rate(seen, name, known_rate)
        if rung < len(reaches) - 1:  # Later rungs bound it from above.
            distance = min(distance * (reaches[rung] / reaches[-1]) ** rate, trend.last.value)
        elif _is_foreseen(seen):
            continue
        excess = distance / (limit * rooms[name])
        needed = max(needed, reaches[-1] * min(excess, 1e3) ** (1 / rate))
    return needed


def _is_foreseen(seen: Evidence) -> bool:
    """Tell whether a forecast that looks ahead accounts for the distance on the last rung."""
    looks_ahead = bool(seen.outlook and seen.outlook.sizes and seen.follows_forecast)
    gap = seen.last.prediction.gap if seen.last.prediction else 0.0
    return looks_ahead and gap > 0 and seen.is_explained(seen.trend("W₁"), gap)


def _rate(seen: Evidence, name: str, known_rate: float | None) -> float:
    """The first rungs flatten a fit, so a theorem's rate is hoped for if it is the faster one."""
    known = seen.expected_rate if seen.ladder.over == "dimension" else known_rate
    if not seen.claim_is_derived:
        known = None
    if fitted := seen.trend(name).fitted_rate():
        return max(float(np.clip(fitted.value, *_RATES)), known or 0.0)
    return known or _USUAL_RATE
