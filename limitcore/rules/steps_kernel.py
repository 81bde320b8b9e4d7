"""Kernel template: the steps of an update rule, with replicas as lanes.

A block's state is x, then the memory, then a running sum of x or of the direction.
"""

from typing import Any

from limitcore.engine.draws import exponential, step_normals, uniform
from limitcore.engine.lanes import floor, gather, rows  # noqa: F401

# Generated from the rule.
NORMALS, UNIFORMS, EXPONENTIALS = 0, 0, 0
step: Any = None


def advance(
    streams: Any,
    state: Any,
    normals: Any,
    scratch: Any,
    constants: Any,
    table: Any,
    start: int,
    etas: Any,
    moving: float,
) -> None:
    u = rows(scratch, 0)
    for block in range(len(state)):
        bits, s, z = rows(streams, block), rows(state, block), rows(normals, block)
        for k in range(len(etas)):
            first = step_normals(bits, z, NORMALS, start + k) if NORMALS else 0
            for i in range(UNIFORMS):
                u[i] = uniform(bits)
            for i in range(UNIFORMS, UNIFORMS + EXPONENTIALS):
                u[i] = exponential(bits)
            step(s, z, first, u, constants, table, etas[k], moving)
