"""NumPy's ufuncs on single entries, each a number or a node of a kernel.

A kernel has only floats. Whole numbers are exact in them, and true and false are 1 and 0.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from limitcore.engine.tracing import Node, apply
from limitcore.formulas.formula import CHOICES

Entry = Any
"""A number or a `Node`."""
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to the nearest even whole number.

add, subtract, multiply, negative, floor, exp, log, maximum, minimum = (
    partial(apply, getattr(np, name))
    for name in "add subtract multiply negative floor exp log maximum minimum".split()  # noqa: SIM905
)


def select(a: Entry, test: str, b: Entry, yes: Entry = 1.0, no: Entry = 0.0) -> Entry:
    if not (isinstance(a, Node) or isinstance(b, Node)):
        return yes if CHOICES[test](a, b) else no
    if yes is no or (not isinstance(yes, Node) and yes == no):
        return yes
    return Node(f"where({{}} {test} {{}}, {{}}, {{}})", (a, b, yes, no))


@dataclass(frozen=True, eq=False)
class Bounded(Node):
    """A whole number that is known to lie in a range."""

    low: float = -math.inf
    high: float = math.inf


def bounds(entry: Entry, depth: int = 12) -> tuple[float, float]:
    """As far as sums of choices among numbers show them."""
    if not isinstance(entry, Node):
        return entry, entry
    if isinstance(entry, Bounded):
        return entry.low, entry.high
    if depth and (entry.form == "{} + {}" or entry.form.startswith("where(")):
        (a, b), (c, d) = (bounds(each, depth - 1) for each in entry.operands[-2:])
        return (a + c, b + d) if entry.form == "{} + {}" else (min(a, c), max(b, d))
    return -math.inf, math.inf


def where(condition: Entry, yes: Entry, no: Entry) -> Entry:
    return select(condition, "!=", 0.0, yes, no)


def truth(x: Entry) -> Entry:
    return select(x, "!=", 0.0)


def quotient(a: Entry, b: Entry) -> Entry:
    """Correctly rounded, as a product with the reciprocal is not."""
    exact = isinstance(a, Node) and not isinstance(b, Node)
    return Node("{} / {}", (a, b)) if exact else apply(np.divide, a, b)


def ceil(x: Entry) -> Entry:
    return negative(floor(negative(x)))


def trunc(x: Entry) -> Entry:
    if isinstance(x, Bounded):
        return x
    return select(x, "<", 0.0, ceil(x), floor(x))


def _expm1(x: Entry) -> Entry:
    half = multiply(0.5, maximum(x, -80.0))
    return multiply(multiply(2.0, apply(np.sinh, half)), exp(half))


def _logaddexp(a: Entry, b: Entry) -> Entry:
    gap = apply(np.absolute, subtract(a, b))
    return add(maximum(a, b), apply(np.log1p, exp(negative(gap))))


def _both(a: Entry, b: Entry) -> Entry:
    return where(a, truth(b), 0.0)


def _either(a: Entry, b: Entry) -> Entry:
    return where(a, 1.0, truth(b))


def _one_of(a: Entry, b: Entry) -> Entry:
    return select(truth(a), "!=", truth(b))


def _neither(x: Entry) -> Entry:
    return select(x, "==", 0.0)


_IN_THE_ENGINE = (
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive, np.absolute),
    *(np.square, np.sqrt, np.power, np.exp, np.log, np.log1p, np.sign, np.floor),
    *(np.sin, np.cos, np.tan, np.arctan, np.sinh, np.cosh, np.tanh, np.maximum, np.minimum),
    *(special.erf, special.erfc),
)
UFUNCS: dict[str, Callable[..., Entry]] = {
    **{ufunc.__name__: partial(apply, ufunc) for ufunc in _IN_THE_ENGINE},
    "less": lambda a, b: select(a, "<", b),
    "less_equal": lambda a, b: select(a, "<=", b),
    "greater": lambda a, b: select(b, "<", a),
    "greater_equal": lambda a, b: select(b, "<=", a),
    "equal": lambda a, b: select(a, "==", b),
    "not_equal": lambda a, b: select(a, "!=", b),
    "logical_and": _both,
    "logical_or": _either,
    "logical_xor": _one_of,
    "logical_not": _neither,
    "isnan": lambda x: select(x, "!=", x),
    "isfinite": lambda x: select(apply(np.absolute, x), "<", math.inf),
    "fabs": partial(apply, np.absolute),
    "float_power": partial(apply, np.power),
    "reciprocal": partial(apply, np.divide, 1.0),
    "ceil": ceil,
    "trunc": trunc,
    "rint": lambda x: subtract(add(x, _ROUNDER), _ROUNDER),
    "floor_divide": lambda a, b: floor(quotient(a, b)),
    "remainder": lambda a, b: subtract(a, multiply(b, floor(quotient(a, b)))),
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "fmax": lambda a, b: select(a, "!=", a, b, select(a, "<", b, b, a)),
    "fmin": lambda a, b: select(a, "!=", a, b, select(b, "<", a, b, a)),
    "heaviside": lambda x, middle: select(x, "==", 0.0, middle, select(0.0, "<", x)),
    "copysign": lambda a, b: multiply(apply(np.absolute, a), select(b, "<", 0.0, -1.0, 1.0)),
    "hypot": lambda a, b: apply(np.sqrt, add(multiply(a, a), multiply(b, b))),
    "cbrt": lambda x: multiply(apply(np.sign, x), apply(np.power, apply(np.absolute, x), 1 / 3)),
    "exp2": lambda x: exp(multiply(x, math.log(2))),
    "log2": lambda x: multiply(log(x), 1 / math.log(2)),
    "log10": lambda x: multiply(log(x), 1 / math.log(10)),
    "expm1": _expm1,
    "logaddexp": _logaddexp,
    "arctanh": lambda x: multiply(0.5, subtract(apply(np.log1p, x), apply(np.log1p, negative(x)))),
    "expit": lambda x: apply(np.divide, 1.0, add(1.0, exp(negative(x)))),
    "ndtr": lambda x: multiply(0.5, apply(special.erfc, multiply(x, -(0.5**0.5)))),
}
ON_BOOLEANS: dict[str, Callable[..., Entry]] = {
    "add": _either,
    "bitwise_and": _both,
    "bitwise_or": _either,
    "bitwise_xor": _one_of,
    "invert": _neither,
}
"""What these mean when their result is true or false."""
ON_WHOLE_NUMBERS: dict[str, Callable[..., Entry]] = {"divide": quotient}
