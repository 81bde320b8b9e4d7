"""Interval arithmetic: ends between which a formula stays while its variables stay in theirs."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from limitcore.formulas.formula import CHOICES, NUMPY, Tree, fold
from limitcore.inputs import Array


class Interval(NamedTuple):
    low: Array
    high: Array


def enclosure(tree: Tree, values: Mapping[str, object]) -> Interval:
    """A variable's value is an array or an `Interval`. A bound that is not found is not finite."""
    return _widened(fold(tree, _OPERATIONS, lambda leaf: values.get(leaf, leaf)))


def _widened(x: Interval | Array) -> Interval:
    return x if isinstance(x, Interval) else Interval(x, x)


def _hull(*values: Array) -> Interval:
    return Interval(reduce(np.minimum, values), reduce(np.maximum, values))


def _corners(name: str, *operands: Interval) -> Interval:
    """For an operation that is monotone in each operand."""
    ends = (each[:1] if each.low is each.high else each for each in operands)
    return _hull(*(NUMPY[name](*corner) for corner in product(*ends)))


def _rising(name: str, *operands: Interval) -> Interval:
    return Interval(*(NUMPY[name](*ends) for ends in zip(*operands, strict=True)))


def _size(x: Interval) -> Interval:
    return Interval(np.maximum(np.maximum(x.low, -x.high), 0.0), np.maximum(-x.low, x.high))


def _positive(x: Interval) -> Interval:
    """An interval can stray outside a function's domain although its formula never does."""
    return Interval(np.maximum(x.low, 0.0), x.high)


def _quotient(a: Interval, b: Interval) -> Interval:
    found, apart = _corners("/", a, b), np.less(0.0, b.low * b.high)
    return Interval(np.where(apart, found.low, -np.inf), np.where(apart, found.high, np.inf))


def _power(base: Interval, exponent: Interval) -> Interval:
    n = exponent.low
    if not (n is exponent.high and isinstance(n, float) and n.is_integer()):
        return _corners("**", _positive(base), exponent)
    if n < 0:
        return _quotient(_widened(np.ones(1)), _power(base, _widened(-n)))
    return _rising("**", base if n % 2 else _size(base), exponent)


def _wave(name: str, x: Interval) -> Interval:
    """Its slope is at most 1."""
    middle, radius = NUMPY[name]((x.low + x.high) * 0.5), (x.high - x.low) * 0.5
    return Interval(np.maximum(middle - radius, -1.0), np.minimum(middle + radius, 1.0))


def _choice(test: str, a: Interval, b: Interval, yes: Interval, no: Interval) -> Interval:
    """One branch where the two sides of the test stay apart, and otherwise both."""
    apart = np.less(0.0, np.maximum(b.low - a.high, a.low - b.high))
    decided = (NUMPY[test](a.low, b.low, *pair) for pair in zip(yes, no, strict=True))
    return Interval(
        *(np.where(apart, *pair) for pair in zip(decided, _hull(*yes, *no), strict=True))
    )


_RISING = "+ max min positive atan erf exp floor log1p sign sinh tanh"
_RULES: dict[str, Callable[..., Interval]] = {
    **{name: partial(_rising, name) for name in _RISING.split()},
    **{name: partial(_corners, name) for name in ("*", "erfc")},
    "-": lambda a, b: Interval(a.low - b.high, a.high - b.low),
    "negative": lambda x: Interval(-x.high, -x.low),
    **{name: partial(_choice, name) for name in CHOICES},
    "/": _quotient,
    "**": _power,
    "abs": _size,
    "cosh": lambda x: _rising("cosh", _size(x)),
    "log": lambda x: _rising("log", _positive(x)),
    "sqrt": lambda x: _rising("sqrt", _positive(x)),
    "sin": partial(_wave, "sin"),
    "cos": partial(_wave, "cos"),
    "tan": lambda x: _quotient(_wave("sin", x), _wave("cos", x)),
}


def _applied(name: str, *operands: Interval | Array) -> Interval | Array:
    if not any(isinstance(each, Interval) for each in operands):
        return NUMPY[name](*operands)
    return _RULES[name](*map(_widened, operands))


_OPERATIONS = {name: partial(_applied, name) for name in NUMPY}
