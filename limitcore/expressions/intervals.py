"""Interval arithmetic: the ends between which a result stays while its operands stay in theirs.

Each rule takes the operation's NumPy function, and then an interval for each operand. The ends may
be numbers, arrays or symbols. An end that is not known is not finite.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

Function = Callable[..., Any]


class Interval(NamedTuple):
    low: Any
    high: Any


def point(x: Any) -> Interval:
    """Make a value into an interval that holds only it. An interval stays as it is."""
    return x if isinstance(x, Interval) else Interval(x, x)


def unbounded(function: Function, *operands: Interval) -> Interval:
    return Interval(-np.inf, np.inf)


def rising(function: Function, *operands: Interval) -> Interval:
    """Bound a function that does not fall in any operand."""
    return Interval(*(function(*ends) for ends in zip(*operands, strict=True)))


def monotone(function: Function, *operands: Interval) -> Interval:
    """Bound a function that is monotone in each operand, by its values at the corners."""
    ends = (each[:1] if each.low is each.high else each for each in operands)
    return _hull(*(function(*corner) for corner in product(*ends)))


def falling(function: Function, x: Interval) -> Interval:
    return Interval(function(x.high), function(x.low))


def difference(function: Function, a: Interval, b: Interval) -> Interval:
    return Interval(a.low - b.high, a.high - b.low)


def even(function: Function, *operands: Interval) -> Interval:
    """Bound a function that rises with the size of each operand."""
    return rising(function, *map(_size, operands))


def rising_from_zero(function: Function, x: Interval) -> Interval:
    return rising(function, _positive(x))


def quotient(function: Function, a: Interval, b: Interval) -> Interval:
    corners = monotone(np.divide, a, b)
    has_no_pole = np.less(0.0, b.low * b.high)
    low = np.where(has_no_pole, corners.low, -np.inf)
    high = np.where(has_no_pole, corners.high, np.inf)
    return Interval(low, high)


def remainder(function: Function, a: Interval, b: Interval) -> Interval:
    """A remainder lies between 0 and its divisor."""
    return _hull(0.0, *b)


def power(function: Function, base: Interval, exponent: Interval) -> Interval:
    n = exponent.low
    if not (n is exponent.high and isinstance(n, float)):
        # The exponent may be whole, and then a negative base has a power of either sign.
        sizes = monotone(function, _size(base), exponent)
        return Interval(np.where(np.less(base.low, 0.0), -sizes.high, sizes.low), sizes.high)
    if not n.is_integer():
        return monotone(function, _positive(base), exponent)
    if n < 0:
        return quotient(np.divide, point(np.ones(1)), power(function, base, point(-n)))
    return rising(function, base if n % 2 else _size(base), exponent)


def wave(function: Function, x: Interval) -> Interval:
    """Bound a sine or a cosine, whose slope is at most 1."""
    middle = function((x.low + x.high) * 0.5)
    radius = (x.high - x.low) * 0.5
    return Interval(np.maximum(middle - radius, -1.0), np.minimum(middle + radius, 1.0))


def tangent(function: Function, x: Interval) -> Interval:
    return quotient(np.divide, wave(np.sin, x), wave(np.cos, x))


def comparison(function: Function, a: Interval, b: Interval) -> Interval:
    """A comparison has one answer where its two sides stay apart, and otherwise may have both."""
    apart = np.less(0.0, np.maximum(b.low - a.high, a.low - b.high))
    answer = function(a.low, b.low)
    return Interval(np.logical_and(apart, answer), np.logical_or(~apart, answer))


def true_or_false(function: Function, *operands: Interval) -> Interval:
    return Interval(False, True)


def choice(function: Function, condition: Interval, yes: Interval, no: Interval) -> Interval:
    """Bound the branches that the condition can take."""
    return _hull(*(np.where(end, *pair) for end in condition for pair in zip(yes, no, strict=True)))


def _hull(*values: Any) -> Interval:
    return Interval(reduce(np.minimum, values), reduce(np.maximum, values))


def _size(x: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0.0), np.maximum(-x.low, x.high))


def _positive(x: Interval) -> Interval:
    """An interval can stray outside a function's domain although its formula never does."""
    return Interval(np.maximum(x.low, 0.0), x.high)
