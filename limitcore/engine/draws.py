"""Random numbers inside a kernel. `bits` is a block's four rows of SFC64 state."""

import math
from typing import Any

import numpy as np

from limitcore.engine.elementary import ONE_BITS, atanh_series, log_of_normal, sine_series
from limitcore.engine.lanes import (
    Lanes,
    Rows,
    as_float,
    as_single,
    high_half,
    horner,
    inline,
    low_half,
    single_bits,
    single_sqrt,
    to_double,
    to_single,
)
from limitcore.engine.streams import BRANCH_ROUNDS, next_node

_next_node = inline(next_node)
_ROOT_HALF = 0x3F3504F3
"""The bits of √½ in single precision."""
_SIN, _COS = sine_series(5), sine_series(5, cosine=True)
_TWICE_ATANH = tuple(2 * each for each in atanh_series(3))
_EXPONENT = (-2 * math.log(2), 2.0**-26)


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
def branch(keys: Rows, node: Any, bits: Rows) -> None:
    """Start `bits` as the streams that `Streams.branch` gives for these keys and this node."""
    for i in range(3):
        node = _next_node(node, np.uint64(i))
        bits[i] = keys[i] + node
    bits[3] = keys[3]
    for _ in range(BRANCH_ROUNDS):
        word(bits)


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
    """Box–Muller in single precision, from one word.

    Its top 40 bits are a signed uniform u. That gives the radius its size, which so reaches 7.4,
    and its sign. The other 24 give an angle between −π/2 and π/2.
    """
    source = word(bits)
    high, low = high_half(source), low_half(source)
    finer = as_single(((low >> 9) & 0x7F8000) | 0x3F804000) - 1.0  # (bits 24 to 31 + ½)/256
    u = single_bits(to_single(high) + finer)
    radius = single_sqrt(_minus_twice_log(u & 0x7FFFFFFF))
    signed = as_single(single_bits(radius) | (u & -0x80000000))
    angle = to_single((low << 8) | 0x80) * (math.pi / 2**32)
    square = angle * angle
    sine, cosine = angle * horner(square, _SIN), horner(square, _COS)
    return to_double(signed * cosine), to_double(signed * sine)


@inline
def exponential_pair(bits: Rows) -> tuple[Lanes, Lanes]:
    """In single precision, from 31 bits of each half of one word. They reach 22."""
    source = word(bits)
    high = _minus_twice_log(single_bits(to_single(high_half(source) & 0x7FFFFFFF) + 0.5))
    low = _minus_twice_log(single_bits(to_single(low_half(source) & 0x7FFFFFFF) + 0.5))
    return to_double(high * 0.5), to_double(low * 0.5)


@inline
def _minus_twice_log(pattern: Lanes) -> Lanes:
    """−2 log(u/2³¹), from the bits of u. Where u was rounded up to 2³¹, it is still above 0."""
    shifted = pattern - (_ROOT_HALF + (31 << 23))
    m = as_single((shifted & 0x7FFFFF) + _ROOT_HALF)
    s = (1.0 - m) / (m + 1.0)
    return horner(to_single(shifted >> 23), _EXPONENT) + s * horner(s * s, _TWICE_ATANH)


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
