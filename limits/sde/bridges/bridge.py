"""The extremes of a Brownian bridge, as a quantity nearly is between the ends of a step."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from limitcore.inputs import Array
from limitcore.recording.records import HIGH, LOW, ROUNDING

_RANGE = -4.5, 6.0
_NODES = np.mean(_RANGE) + np.ptp(_RANGE) / 2 * np.cos(np.linspace(0, np.pi, 64))
_FOURTH_ROOT = np.polyfit(_NODES, (-log_ndtr(-_NODES)) ** 0.25, 12).tolist()
"""A polynomial for (−log Φ(−z))^¼. In a kernel it is ten times as fast as Φ."""


def peak(first: Array, last: Array, reach: Array, sign: Array | float = 1.0) -> Array:
    """A Brownian bridge's maximum M, or with the sign −1 its minimum.

    Its reach (M − first)(M − last) is half its variance times an exponential variable.
    """
    half = (last - first) * 0.5
    return first + half + sign * np.sqrt(half * half + reach)


def exponential_of(z: Array) -> Array:
    """Turn a standard normal into the exponential variable of the same rank, to 10⁻⁴ in rank."""
    z = further(LOW, further(HIGH, z, _RANGE[0]), _RANGE[1])
    root = reduce(lambda total, coefficient: total * z + coefficient, _FOURTH_ROOT)
    return np.square(np.square(root))


def further(side: int, a: Array, b: Array | float) -> Array:
    """The greater or the less. It is NaN only if `a` is, which makes it one instruction."""
    return np.where(np.less(a, b) if side == HIGH else np.less(b, a), b, a)


class Bridge(NamedTuple):
    """One side of some quantities over a step. With no reach, their ends are all that is known."""

    first: Array
    last: Array
    reach: Array | None
    side: int

    def extreme(self) -> Array:
        if self.reach is None:
            return further(self.side, self.last, self.first)
        return peak(self.first, self.last, self.reach, 2 * self.side - 1)

    def meets(self, level: Array | float) -> Array:
        """For a level that it does not start beyond. This needs no square root."""
        way = level - self.first
        reach = ROUNDING * way * way if self.reach is None else self.reach
        return np.less_equal(way * (level - self.last), reach)
