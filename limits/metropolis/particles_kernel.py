"""Kernel template: one Euler step of the mean-field particles. A block's state is z, then V′(z)."""

from typing import Any

from limitcore.engine.draws import normal_pair, step_normals
from limitcore.engine.elementary import maximum, minimum
from limitcore.engine.lanes import rows, spread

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
        bits, z, spare = rows(streams, block), rows(state, block), rows(normals, block)
        if doubled:
            first, second = normal_pair(bits)
            noise = (first + second) * 0.5**0.5
        else:
            noise = spare[step_normals(bits, spare, 1, step)]
        if BOUNDED:  # See `_NumPyParticles`.
            most = spread(MOST_PUSH * sd)
            moved = z[0] + sd * noise - maximum(minimum(drift * z[1], most), -most)
            moved += 2.0 * (maximum(LOW - moved, 0.0 * most) - maximum(moved - HIGH, 0.0 * most))
            z[0] = moved
        else:
            z[0] += sd * noise - drift * z[1]
        z[1], curvature = derivatives(z[0])
        total[0] += z[1] * z[1]
        total[1] += curvature
