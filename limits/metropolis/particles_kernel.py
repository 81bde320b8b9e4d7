"""Kernel template: one Euler step of the mean-field particles. A block's state is z, then V′(z)."""

from typing import Any

from limitcore.engine.draws import normal_pair, step_normals
from limitcore.engine.lanes import rows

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
        z[0] += sd * noise - drift * z[1]
        z[1], curvature = derivatives(z[0])
        total[0] += z[1] * z[1]
        total[1] += curvature
