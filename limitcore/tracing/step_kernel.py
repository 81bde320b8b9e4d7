"""Kernel template: the steps of a traced function, with replicas as lanes."""

from typing import Any

from limitcore.engine.draws import exponential_pair, normal_pair, uniform
from limitcore.engine.lanes import anywhere, rows  # noqa: F401
from limitcore.engine.samplers import binomial, gamma, poisson  # noqa: F401

# Generated from the function.
NORMALS, EXPONENTIALS, UNIFORMS = 0, 0, 0
step: Any = None


def advance(
    streams: Any,
    state: Any,
    paired: Any,
    scratch: Any,
    constants: Any,
    table: Any,
    start: int,
    shared: Any,
) -> int:
    """Take a step for each row of `shared`. Give 0, or the number of a guard that failed.

    Normals and exponentials come in pairs, so an even step draws for the next one too. The scratch
    space has one block for all, or one for each if a check will read it.
    """
    pairs = NORMALS + EXPONENTIALS
    for block in range(len(state)):
        bits = rows(streams, block)
        s = rows(state, block)
        z = rows(paired, block)
        u = rows(scratch, block % len(scratch))
        for k in range(len(shared)):
            odd = (start + k) & 1
            if not odd:
                for i in range(NORMALS):
                    z[i], z[pairs + i] = normal_pair(bits)
                for i in range(NORMALS, pairs):
                    z[i], z[pairs + i] = exponential_pair(bits)
            for i in range(UNIFORMS):
                u[i] = uniform(bits)
            failed = step(bits, s, z, odd * pairs, u, constants, table, shared, k)
            if failed:
                return failed
    return 0
