"""What a ufunc does to single entries, for the type in which NumPy would compute it."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from limitcore.expressions.graph import Expr, Expression, apply, real, truth
from limitcore.expressions.intervals import Interval
from limitcore.expressions.operations import OPERATIONS
from limitcore.tracing.trace import Trace, Untraceable

Entrywise = Callable[..., Expression]
_UNBOUNDED = Interval(-math.inf, math.inf)


def _is_nan(x: Expression) -> Expression:
    return apply("not_equal", x, x)


def _unless_nan(op: str, a: Expression, b: Expression) -> Expression:
    return apply("where", _is_nan(a), b, apply("where", _is_nan(b), a, apply(op, a, b)))


def _heaviside(x: Expression, middle: Expression) -> Expression:
    step = apply("where", _is_nan(x), x, apply("less", 0.0, x))
    return apply("where", apply("equal", x, 0.0), middle, step)


_ON_FLOATS: dict[str, Entrywise] = {
    **{op: partial(apply, op) for op in OPERATIONS},
    # The others are made of rows of the table, with no change to any bit.
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "logical_xor": lambda a, b: apply("not_equal", truth(a), truth(b)),
    "isnan": _is_nan,
    "isinf": lambda x: apply("equal", apply("absolute", x), math.inf),
    "isfinite": lambda x: apply("less", apply("absolute", x), math.inf),
    "signbit": lambda x: apply("less", apply("copysign", 1.0, x), 0.0),
    "positive": real,
    "conjugate": real,
    "square": lambda x: apply("multiply", x, x),
    "reciprocal": partial(apply, "divide", 1.0),
    "fabs": partial(apply, "absolute"),
    "float_power": partial(apply, "power"),
    "fmax": partial(_unless_nan, "maximum"),
    "fmin": partial(_unless_nan, "minimum"),
    "heaviside": _heaviside,
}
_ON_TRUTHS: dict[str, Entrywise] = {
    **dict.fromkeys(("add", "bitwise_or", "maximum", "fmax"), _ON_FLOATS["logical_or"]),
    **dict.fromkeys(("multiply", "bitwise_and", "minimum", "fmin"), _ON_FLOATS["logical_and"]),
    **dict.fromkeys(("absolute", "floor", "ceil", "trunc"), truth),
    "bitwise_xor": _ON_FLOATS["logical_xor"],
    "invert": _ON_FLOATS["logical_not"],
}
"""What these mean when their result is true or false."""


def entrywise(trace: Trace, name: str, result: np.dtype, *, of_whole_numbers: bool) -> Entrywise:
    """Give the function on entries for the ufunc of this name, whose result has this type."""
    if result.kind in "iu":
        function = WholeNumbers(trace, result).functions().get(name)
    elif result.kind == "b":
        function = _ON_TRUTHS.get(name) or _ON_FLOATS.get(name)
    elif name == "divide" and of_whole_numbers:
        function = partial(apply, name, strict=True)  # So that 49/49 is 1.
    else:
        function = _ON_FLOATS.get(name)
    if function is None:
        raise Untraceable(f"the function {name}{' of whole numbers' * (result.kind in 'iu')}")
    return function


class WholeNumbers:
    """Arithmetic in one of NumPy's integer types. Where that would wrap around, a guard fails."""

    def __init__(self, trace: Trace, dtype: np.dtype) -> None:
        self._trace = trace
        self._dtype = dtype

    def functions(self) -> dict[str, Entrywise]:
        rows = ("add", "subtract", "multiply", "negative", "absolute", "sign", "maximum", "minimum")
        return {
            **{op: partial(self._apply, op) for op in rows},
            **dict.fromkeys(("positive", "conjugate", "floor", "ceil", "trunc"), real),
            "fmax": partial(self._apply, "maximum"),
            "fmin": partial(self._apply, "minimum"),
            "square": lambda x: self._apply("multiply", x, x),
            "floor_divide": self._floor_divide,
            "remainder": self._remainder,
            "power": self._power,
            "bitwise_and": self._masked,
            "bitwise_or": partial(self._of_bits, "logical_or"),
            "bitwise_xor": partial(self._of_bits, "not_equal"),
        }

    def from_float(self, x: Expression, known: Interval = _UNBOUNDED) -> Expression:
        """Cut off the fraction, as `astype` does."""
        return self._noted(apply("trunc", x), known, may_be_negative_zero=True)

    def from_whole(self, x: Expression) -> Expression:
        return self._noted(real(x), self._trace.range_of(x))

    def _noted(
        self, x: Expression, found: Interval, *, may_be_negative_zero: bool = False
    ) -> Expression:
        if may_be_negative_zero:
            x = apply("add", x, 0.0, strict=True)  # Whole numbers have no −0.
        return self._trace.whole(x, found, self._dtype)

    def _apply(self, op: str, *operands: Expression) -> Expression:
        row = OPERATIONS[op]
        ranges = list(map(self._trace.range_of, operands))
        signed = op == "negative" or (op == "multiply" and min(low for low, _ in ranges) < 0)
        found = row.bounds(row.numpy, *ranges)
        return self._noted(apply(op, *operands), found, may_be_negative_zero=signed)

    def _floor_divide(self, a: Expression, b: Expression) -> Expression:
        """Below 2⁵³, a rounded quotient of whole numbers never reaches the next whole number."""
        top, bottom = map(self._trace.range_of, (a, b))
        if bottom.low <= 0 <= bottom.high:
            self._trace.require(apply("not_equal", b, 0.0), "a whole number divided by 0")
        size = max(-top.low, top.high)
        is_positive = top.low >= 0 and bottom.low > 0
        found = Interval(0.0, top.high // bottom.low) if is_positive else Interval(-size, size)
        quotient = apply("floor", apply("divide", a, b, strict=True))
        return self._noted(quotient, found, may_be_negative_zero=not is_positive)

    def _remainder(self, a: Expression, b: Expression) -> Expression:
        bottom = self._trace.range_of(b)
        left = apply("subtract", a, apply("multiply", b, self._floor_divide(a, b)))
        return self._noted(left, Interval(min(bottom.low + 1, 0.0), max(bottom.high - 1, 0.0)))

    def _power(self, base: Expression, exponent: Expression) -> Expression:
        if self._trace.range_of(exponent).low < 0:
            failure = "a whole number to a negative whole power"
            self._trace.require(apply("less_equal", 0.0, exponent), failure, "Use floats.")
        if isinstance(exponent, Expr):
            return self._noted(apply("rint", apply("power", base, exponent)), _UNBOUNDED)
        if exponent <= 1:
            return real(base) if exponent == 1 else 1.0
        root = self._power(base, exponent // 2)
        square = self._apply("multiply", root, root)
        return self._apply("multiply", square, base) if exponent % 2 else square

    def _masked(self, a: Expression, b: Expression) -> Expression:
        """A mask of the lowest bits takes the remainder by a power of 2."""
        for x, mask in ((a, b), (b, a)):
            if not isinstance(mask, Expr) and mask >= 0 and int(mask + 1).bit_count() == 1:
                return self._remainder(x, mask + 1.0)
        return self._of_bits("logical_and", a, b)

    def _of_bits(self, op: str, a: Expression, b: Expression) -> Expression:
        for each in (a, b):
            low, high = self._trace.range_of(each)
            if low < 0 or high > 1:
                self._trace.require(
                    apply("within", each, 0.0, 1.0), "the bits of a whole number", ""
                )
        return real(apply(op, a, b))
