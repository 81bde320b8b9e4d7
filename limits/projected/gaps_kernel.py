"""Kernel template: the recursion for the gaps between projections."""

from typing import Any


def gaps(ticks: Any, chances: Any, moments: Any) -> None:
    """The first two moments of the time since the last projection, then of the last whole gap."""
    age, age2, gap, gap2 = moments
    for k in range(len(ticks)):
        tick, p = ticks[k], chances[k]
        age, age2 = age + tick, age2 + tick * (2 * age + tick)
        gap, gap2 = gap + p * (age - gap), gap2 + p * (age2 - gap2)
        age, age2 = (1 - p) * age, (1 - p) * age2
    moments[0], moments[1], moments[2], moments[3] = age, age2, gap, gap2
