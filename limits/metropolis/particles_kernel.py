"""Kernel template: one Euler step of the mean-field particles.

A block's state is u = z/s, V′(u), V″(u) and 1/s.
"""

from typing import Any

from limitcore.engine.draws import normal_pair, step_normals
from limitcore.engine.elementary import maximum, minimum
from limitcore.engine.lanes import rows, where

LOW, HIGH, BOUNDED, MOST_PUSH = 0.0, 0.0, False, 0.0  # Generated from the support.
derivatives: Any = None  # Generated from the formula: x ↦ (V′(x), V″(x)).


def advance(
    streams: Any,
    state: Any,
    normals: Any,
    sums: Any,
    step: int,
    doubled: bool,
    drift: float,
    sd: float,
) -> None:
    total = rows(sums, 0)
    total[0], total[1] = 0.0, 0.0
    for block in range(len(state)):
        bits, own, spare = rows(streams, block), rows(state, block), rows(normals, block)
        if doubled:
            first, second = normal_pair(bits)
            noise = (first + second) * 0.5**0.5
        else:
            noise = spare[step_normals(bits, spare, 1, step)]
        pace = own[3] * own[3]
        stiffness = drift * pace * own[2]
        push = drift * pace * own[1] / where(stiffness > 1.0, stiffness, 1.0)
        if BOUNDED:  # See `_NumPyParticles`.
            most = MOST_PUSH * sd * own[3]
            moved = own[0] + sd * own[3] * noise - maximum(minimum(push, most), -most)
            moved += 2.0 * (maximum(LOW - moved, 0.0 * most) - maximum(moved - HIGH, 0.0 * most))
            own[0] = moved
        else:
            own[0] += sd * own[3] * noise - push
        own[1], own[2] = derivatives(own[0])
        total[0] += pace * own[1] * own[1]
        total[1] += pace * own[2]
