"""The table of operations. A new row makes a function traceable, and compiles it.

A row needs only its NumPy function, since a kernel can call NumPy's own loop. All values are
float64 or truth values. Whole numbers are held in float64, where they are exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import special

from limitcore.expressions import intervals as bound
from limitcore.expressions.intervals import Interval


class Need(IntEnum):
    """How closely an operand must be what NumPy would compute."""

    ROUGHLY = 0
    """Its last bits may differ, since the result is continuous in it."""
    ARITHMETIC = 1
    """Its sums, products and quotients must round as NumPy's do, since the result has a pole or an
    edge. The root of 1 − x/49 at x = 49 is 0 only then."""
    EXACTLY = 2
    """Every bit counts, since the result jumps."""


@dataclass(frozen=True)
class Operation:
    numpy: Callable[..., Any]
    code: str | None = None
    """Code on lanes that gives NumPy's bits, with {} for each operand. Without it, a kernel calls
    NumPy's own loop."""
    quick: str | None = None
    """Faster code, whose last bits may differ."""
    slopes: tuple[str, ...] = ()
    """The derivative of y = f(a, b, c) in each operand, as formulas. They hold between jumps."""
    bounds: Callable[..., Interval] = bound.unbounded
    needs: tuple[Need, ...] = (Need.ROUGHLY,) * 3
    """One for each operand."""
    conditions: int = 0
    """So many of the first operands are truth values."""
    is_truth: bool = False
    """Whether the result is one."""
    cost: int = 1
    """Its time in a kernel, roughly, in additions."""
    spelt: str | None = None
    """Its name in a user's formula, if a formula may call it."""
    with_a_bound: str | None = None
    """Faster code with the same bits, for a last operand that cannot be NaN."""

    @property
    def jumps(self) -> bool:
        return Need.EXACTLY in self.needs


def within(x: Any, low: Any, high: Any) -> Any:
    """Test a parameter or a result against the ends of its domain. NaN is outside them."""
    return np.logical_and(np.less_equal(low, x), np.less_equal(x, high))


_EDGE = (Need.ARITHMETIC,) * 3
_JUMP = (Need.EXACTLY,) * 2
_SLOW = 12
# The size keeps algebra from multiplying these out, which would lose the smaller of two slopes.
_WHERE_GREATER, _WHERE_LESS = "abs(1 + sign(a - b))/2", "abs(1 - sign(a - b))/2"


def _function(numpy: Any, quick: str | None, slope: str, bounds: Any, **columns: Any) -> Operation:
    """Make the row of a function of one operand. `quick` is a name in `engine.elementary`."""
    call = quick and quick + "({})"
    return Operation(numpy, quick=call, slopes=(slope,), bounds=bounds, cost=_SLOW, **columns)


def _rounding(numpy: Any, code: str, **columns: Any) -> Operation:
    return Operation(numpy, code, slopes=("0",), bounds=bound.rising, needs=_JUMP, **columns)


def _comparison(numpy: Any, code: str) -> Operation:
    return Operation(
        numpy, code, slopes=("0", "0"), bounds=bound.comparison, needs=_JUMP, is_truth=True
    )


def _logic(numpy: Any, code: str, bounds: Any) -> Operation:
    count = numpy.nin
    return Operation(
        numpy, code, slopes=("0",) * count, bounds=bounds, conditions=count, is_truth=True
    )


_ROWS = (
    Operation(np.add, "{} + {}", "{} + {}", ("1", "1"), bound.rising),
    Operation(np.subtract, "{} - {}", "{} - {}", ("1", "-1"), bound.difference),
    # The quick product may be fused with the sum that follows it.
    Operation(np.multiply, "times({}, {})", "{} * {}", ("b", "a"), bound.monotone),
    Operation(
        np.divide,
        "{} / {}",
        "{} / {}",
        ("1/b", "-y/b"),
        bound.quotient,
        needs=(Need.ROUGHLY, Need.ARITHMETIC),
        cost=_SLOW,
    ),
    Operation(
        np.power,
        quick="power(spread({}), spread({}))",
        slopes=("b * a**(b - 1)", "y * log(a)"),
        bounds=bound.power,
        needs=_EDGE,
        cost=2 * _SLOW,
    ),
    Operation(np.negative, "-{}", slopes=("-1",), bounds=bound.falling),
    Operation(np.absolute, "fabs({})", slopes=("sign(a)",), bounds=bound.even, spelt="abs"),
    Operation(
        np.maximum,
        "maximum(spread({}), spread({}))",
        with_a_bound="at_least(spread({}), spread({}))",
        slopes=(_WHERE_GREATER, _WHERE_LESS),
        bounds=bound.rising,
        spelt="max",
    ),
    Operation(
        np.minimum,
        "minimum(spread({}), spread({}))",
        with_a_bound="at_most(spread({}), spread({}))",
        slopes=(_WHERE_LESS, _WHERE_GREATER),
        bounds=bound.rising,
        spelt="min",
    ),
    Operation(
        np.sqrt,
        "sqrt({})",
        slopes=("0.5/y",),
        bounds=bound.rising_from_zero,
        needs=_EDGE,
        cost=_SLOW,
        spelt="sqrt",
    ),
    _function(np.exp, "exp", "y", bound.rising, spelt="exp"),
    _function(np.exp2, "exp2", "log(2) * y", bound.rising),
    _function(np.expm1, "expm1", "y + 1", bound.rising),
    _function(np.log, "log", "1/a", bound.rising_from_zero, needs=_EDGE, spelt="log"),
    _function(np.log1p, "log1p", "1/(1 + a)", bound.rising, needs=_EDGE, spelt="log1p"),
    _function(np.log2, "log2", "1/(log(2) * a)", bound.rising_from_zero, needs=_EDGE),
    _function(np.log10, "log10", "1/(log(10) * a)", bound.rising_from_zero, needs=_EDGE),
    _function(np.cbrt, "cbrt", "1/(3 * y**2)", bound.rising, needs=_EDGE),
    _function(np.sin, "sin", "cos(a)", bound.wave, spelt="sin"),
    _function(np.cos, "cos", "-sin(a)", bound.wave, spelt="cos"),
    _function(np.tan, "tan", "1 + y**2", bound.tangent, spelt="tan"),
    _function(np.arcsin, None, "1/sqrt(1 - a**2)", bound.rising, needs=_EDGE),
    _function(np.arccos, None, "-1/sqrt(1 - a**2)", bound.falling, needs=_EDGE),
    _function(np.arctan, None, "1/(1 + a**2)", bound.rising, spelt="atan"),
    _function(np.sinh, "sinh", "cosh(a)", bound.rising, spelt="sinh"),
    _function(np.cosh, "cosh", "sinh(a)", bound.even, spelt="cosh"),
    _function(np.tanh, "tanh", "1 - y**2", bound.rising, spelt="tanh"),
    _function(np.arcsinh, None, "1/sqrt(1 + a**2)", bound.rising),
    _function(np.arctanh, "atanh", "1/(1 - a**2)", bound.rising, needs=_EDGE),
    _function(special.erf, "erf", "2/sqrt(pi) * exp(-a**2)", bound.rising, spelt="erf"),
    _function(special.erfc, "erfc", "-2/sqrt(pi) * exp(-a**2)", bound.falling, spelt="erfc"),
    _function(special.expit, "expit", "y * (1 - y)", bound.rising),
    _function(special.logit, None, "1/(a * (1 - a))", bound.rising, needs=_EDGE),
    _function(special.ndtr, None, "exp(-a**2/2)/sqrt(2*pi)", bound.rising),
    _function(special.ndtri, None, "exp(y**2/2) * sqrt(2*pi)", bound.rising, needs=_EDGE),
    Operation(
        np.logaddexp,
        quick="logaddexp(spread({}), spread({}))",
        slopes=("exp(a - y)", "exp(b - y)"),
        bounds=bound.rising,
        cost=2 * _SLOW,
    ),
    Operation(
        np.hypot,
        quick="hypot(spread({}), spread({}))",
        slopes=("a/y", "b/y"),
        bounds=bound.even,
        cost=_SLOW,
    ),
    Operation(np.arctan2, slopes=("b/(a**2 + b**2)", "-a/(a**2 + b**2)"), needs=_JUMP, cost=_SLOW),
    _rounding(np.sign, "sign({})", spelt="sign"),
    _rounding(np.floor, "floor({})"),
    _rounding(np.ceil, "ceil({})"),
    _rounding(np.trunc, "trunc({})"),
    _rounding(np.rint, "rint({})"),
    Operation(
        np.copysign,
        "copysign(spread({}), spread({}))",
        slopes=("sign(a * y)", "0"),
        needs=(Need.ROUGHLY, Need.EXACTLY),
    ),
    Operation(np.floor_divide, slopes=("0", "0"), needs=_JUMP, cost=_SLOW),
    Operation(np.remainder, None, None, ("1", "(y - a)/b"), bound.remainder, _JUMP, cost=_SLOW),
    Operation(np.fmod, slopes=("1", "(y - a)/b"), needs=_JUMP, cost=_SLOW),
    _comparison(np.less, "{} < {}"),
    _comparison(np.less_equal, "{} <= {}"),
    _comparison(np.equal, "{} == {}"),
    _comparison(np.not_equal, "{} != {}"),
    Operation(
        within,
        "(spread({1}) <= {0}) & (spread({0}) <= {2})",
        slopes=("0", "0", "0"),
        bounds=bound.true_or_false,
        needs=_EDGE,
        is_truth=True,
    ),
    _logic(np.logical_and, "{} & {}", bound.rising),
    _logic(np.logical_or, "{} | {}", bound.rising),
    _logic(np.logical_not, "~{}", bound.falling),
    Operation(np.where, "where({}, {}, {})", None, ("0", "a", "1 - a"), bound.choice, conditions=1),
)
OPERATIONS = {row.numpy.__name__: row for row in _ROWS}
"""Each row under the name of its NumPy function."""
