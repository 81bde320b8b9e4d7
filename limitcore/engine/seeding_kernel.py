"""Kernel template: start each replica's generator from its own block of Philox4x64-10.

The numbers are those of NumPy's `Philox`, which takes a third of a short run to make them.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from limitcore.engine import LANES

_FACTORS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_KEY_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)


@intrinsic
def _product(typing: Any, a: Any, b: Any) -> Any:
    """The high and the low word."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.mul(*(builder.zext(value, ir.IntType(128)) for value in values))
        halves = builder.lshr(whole, whole.type(64)), whole
        words = [builder.trunc(half, ir.IntType(64)) for half in halves]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), lower


def seed(bits: Any, key: Any, first: int) -> None:
    """Three of the block's words become SFC64's state, and its counter starts at 1."""
    for block in range(len(bits)):
        for lane in range(LANES):
            a, k0, k1 = np.uint64(first + block * LANES + lane + 1), key[0], key[1]
            b = c = d = np.uint64(0)
            for _ in range(10):
                (high0, low0), (high1, low1) = _product(_FACTORS[0], a), _product(_FACTORS[1], c)
                a, b, c, d = high1 ^ b ^ k0, low1, high0 ^ d ^ k1, low0
                k0, k1 = k0 + _KEY_STEPS[0], k1 + _KEY_STEPS[1]
            bits[block, 0, lane], bits[block, 1, lane], bits[block, 2, lane] = a, b, c
            bits[block, 3, lane] = 1
