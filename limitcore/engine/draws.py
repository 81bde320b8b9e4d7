"""Random numbers inside a kernel. `bits` is a block's four rows of SFC64 state."""

import math
from typing import Any

import numpy as np

from limitcore.engine.elementary import ONE_BITS, log_of_normal, small_sin_cos
from limitcore.engine.lanes import Lanes, Rows, as_bits, as_float, inline, sqrt, where


@inline
def word(bits: Rows) -> Lanes:
    """The next 64 bits of Doty-Humphrey's SFC64, as `numpy.random.SFC64` gives them."""
    a, b, c, counter = bits[0], bits[1], bits[2], bits[3]
    result = a + b + counter
    bits[0] = b ^ (b >> 11)
    bits[1] = c + (c << 3)
    bits[2] = ((c << 24) | (c >> 40)) + result
    bits[3] = counter + 1
    return result


@inline
def _one_to_two(source: Lanes) -> Lanes:
    return as_float((source >> 12) | ONE_BITS)


@inline
def uniform(bits: Rows) -> Lanes:
    """Uniform on the open interval (0, 1), in steps of 2^−52."""
    return _one_to_two(word(bits)) - (1.0 - 2.0**-53)


@inline
def lone_state(bits: Any) -> Any:
    return bits[0], bits[1], bits[2], bits[3]


@inline
def lone_uniform(state: Any) -> tuple[Any, float]:
    """`uniform` for one replica, whose four words of state stay in registers."""
    a, b, c, counter = state
    u = np.uint64
    result = a + b + counter
    state = (
        b ^ (b >> u(11)),
        c + (c << u(3)),
        ((c << u(24)) | (c >> u(40))) + result,
        counter + u(1),
    )
    return state, (np.int64(result >> u(12)) + 0.5) * 2.0**-52


@inline
def exponential(bits: Rows) -> Lanes:
    return -log_of_normal(uniform(bits))


@inline
def normal_pair(bits: Rows) -> tuple[Lanes, Lanes]:
    """Box–Muller. The angle lies in one quadrant, and two spare bits move it round the circle."""
    radius = sqrt(-2.0 * log_of_normal(uniform(bits)))
    source = word(bits)
    s, c = small_sin_cos((_one_to_two(source) - 1.5) * (math.pi / 2))
    signed = as_float(as_bits(radius) ^ (source << 63))
    swap = (source & 2) == 0
    return signed * where(swap, s, c), signed * where(swap, c, s)


@inline
def step_normals(bits: Rows, z: Rows, count: int, step: int) -> int:
    """Provide `count` normals for a step, and return the row of `z` at which they start.

    Normals come in pairs, so an even step draws for the next one too. `z` has 2·count rows and is
    part of the block's state, which lets a chunk end at any step.
    """
    if step % 2 == 1:
        return count
    for i in range(count):
        z[i], z[count + i] = normal_pair(bits)
    return 0
