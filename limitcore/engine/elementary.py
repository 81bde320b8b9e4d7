"""The quick forms of the elementary functions, on lanes.

The C library's versions are scalar. These agree with NumPy to a few units in the last place, on
negatives, zeros, subnormals, infinities and NaN too. Only `erf`, `erfc` and huge angles go to the C
library, lane by lane.
"""

import math
from fractions import Fraction

from limitcore.engine.lanes import (
    Lanes,
    anywhere,
    apart,
    as_bits,
    as_float,
    fabs,
    floor,
    horner,
    inline,
    libm,
    sqrt,
    where,
)

__all__ = [
    "at_least",
    "at_most",
    "atanh",
    "cbrt",
    "copysign",
    "cos",
    "cosh",
    "erf",
    "erfc",
    "exp",
    "exp2",
    "expit",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "maximum",
    "minimum",
    "power",
    "sign",
    "sin",
    "sinh",
    "tan",
    "tanh",
]

ONE_BITS = 0x3FF0000000000000
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LEAST_BITS, _GREATEST_BITS = 0x0200000000000000, 0x7FEFFFFFFFFFFFFF  # 5e-299 and 1.8e308
_MANTISSA = 2**52 - 1
_SIZE_BITS = 2**63 - 1
_TWO_52_BITS = 0x4330000000000000
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which lands in the low bits.

# Each leading part has trailing zero bits, so its product with a whole number is exact.
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_HALF_PI = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21)
_LARGEST_ANGLE = 1e6


def _economised(taylor: list[Fraction], reach: Fraction, terms: int) -> tuple[float, ...]:
    """A Taylor series cut to fewer terms with near-minimax error on [0, reach], highest first.

    Each leading term is cancelled by a Chebyshev polynomial. Exact arithmetic makes the
    coefficients the same on every machine.
    """
    series = list(taylor)
    for n in range(len(series) - 1, terms - 1, -1):
        chebyshev = [
            Fraction(math.comb(n + k, 2 * k), n + k) * (-4 / reach) ** k for k in range(n + 1)
        ]
        series = [series[k] - series[n] / chebyshev[n] * chebyshev[k] for k in range(n)]
    return tuple(map(float, reversed(series)))


def atanh_series(terms: int) -> tuple[float, ...]:
    """2 atanh(s)/s as a polynomial in s², where s = (m − 1)/(m + 1) and √½ ≤ m ≤ √2."""
    return _economised([Fraction(2, 2 * k + 1) for k in range(13)], Fraction(295, 10_000), terms)


def sine_series(terms: int, *, cosine: bool = False) -> tuple[float, ...]:
    """sin(x)/x or cos x as a polynomial in x², for |x| ≤ π/2."""
    taylor = [Fraction((-1) ** k, math.factorial(2 * k + 1 - cosine)) for k in range(14)]
    return _economised(taylor, Fraction(247, 100), terms)


def _exp_series(first: int, terms: int) -> tuple[float, ...]:
    """sinh(r)/r if `first` is 1, or (cosh r − 1)/r² if it is 2, in r², for |r| ≤ (log 2)/2."""
    taylor = [Fraction(1, math.factorial(2 * k + first)) for k in range(10)]
    return _economised(taylor, Fraction(121, 1000), terms)


def _two_to_series(terms: int) -> tuple[float, ...]:
    """2^r as a polynomial in r, for |r| ≤ ½. Its even and odd parts are economised apart."""
    taylor = [Fraction(math.log(2.0)) ** k / math.factorial(k) for k in range(20)]
    even, odd = (_economised(taylor[first::2], Fraction(1, 4), terms // 2) for first in (0, 1))
    return tuple(each for pair in zip(odd, even, strict=True) for each in pair)


_TWO_TO = _two_to_series(10)
_ATANH, _SIN = atanh_series(8), sine_series(9)
_SINH, _COSH = _exp_series(1, 6), _exp_series(2, 5)

erf, erfc = libm("erf"), libm("erfc")
_exact_sin, _exact_cos = libm("sin"), libm("cos")


@inline
def copysign(x: Lanes, y: Lanes) -> Lanes:
    return as_float((as_bits(x) & _SIZE_BITS) | (as_bits(y) >> 63 << 63))


@inline
def log_of_normal(x: Lanes) -> Lanes:
    """log x = e log 2 + 2 atanh((m − 1)/(m + 1)), for x = m 2^e positive, finite and normal."""
    shifted = as_bits(x) + (ONE_BITS - _ROOT_HALF_BITS)
    e = as_float((shifted >> 52) | _TWO_52_BITS) - (2.0**52 + 1023.0)
    m = as_float((shifted & _MANTISSA) + _ROOT_HALF_BITS)
    s = (m - 1.0) / (m + 1.0)
    return e * math.log(2.0) + s * horner(s * s, _ATANH)


@inline
def log(x: Lanes) -> Lanes:
    if not anywhere(as_bits(x) - _LEAST_BITS > _GREATEST_BITS - _LEAST_BITS):
        return log_of_normal(x)
    tiny = x < 1e-300
    y = log_of_normal(where(tiny, x * 2.0**100, x)) - where(tiny, 100 * math.log(2.0), 0.0)
    special = where(x == 0.0, -math.inf, where(x > 0.0, math.inf, math.nan))
    return where((x > 0.0) & (x < math.inf), y, special)


@inline
def log1p(x: Lanes) -> Lanes:
    y = 1.0 + x
    lost = where((y > 0.0) & (y < 4.0), (x - (y - 1.0)) / y, 0.0)
    return copysign(log(y) + lost, x)


@inline
def log2(x: Lanes) -> Lanes:
    return log(x) * (1 / math.log(2.0))


@inline
def log10(x: Lanes) -> Lanes:
    return log(x) * (1 / math.log(10.0))


@inline
def atanh(x: Lanes) -> Lanes:
    return copysign(0.5 * log1p(2.0 * fabs(x) / (1.0 - fabs(x))), x)


@inline
def _two_to(k: Lanes) -> Lanes:
    return as_float(as_bits(k + (_ROUNDER + 1023.0)) << 52)


@inline
def _reduce_exp(x: Lanes) -> tuple[Lanes, Lanes]:
    """k and q with exp x = 2^k (1 + q)."""
    k = (x * (1.0 / math.log(2.0)) + _ROUNDER) - _ROUNDER
    r = (x - k * _LN2[0]) - k * _LN2[1]
    square = r * r  # Two short series run side by side, where a long one would wait on itself.
    return k, r * (horner(square, _SINH) + r * horner(square, _COSH))


@inline
def exp(x: Lanes) -> Lanes:
    k, q = _reduce_exp(where(x > 750.0, 750.0, where(x < -750.0, -750.0, x)))
    both = as_bits(k + (_ROUNDER + 2046.0))  # Two factors reach the subnormals and infinity.
    return (1.0 + q) * as_float((both >> 1) << 52) * as_float(((both + 1) >> 1) << 52)


@inline
def exp_of_negative(x: Lanes) -> Lanes:
    """exp x for x ≤ 0, in fewer operations. It stops at exp(−200), far from the slow subnormals."""
    k, q = _reduce_exp(where(x < -200.0, -200.0, x))
    return _two_to(k) * q + _two_to(k)


@inline
def exp_of_minus_size(x: Lanes) -> Lanes:
    """exp(−|x|) to 3 × 10⁻¹⁴ of its size, in the fewest operations. It stops at exp(−200)."""
    size = fabs(x)
    size = where(size < 200.0, size, 200.0)
    rounded = _ROUNDER - size * (1.0 / math.log(2.0))
    fraction = (_ROUNDER - rounded) - size * (1.0 / math.log(2.0))
    # Adding the whole part to the bits of the exponent multiplies by its power of 2.
    return as_float(as_bits(horner(fraction, _TWO_TO)) + (as_bits(rounded) << 52))


@inline
def _expm1_capped(x: Lanes) -> Lanes:
    """exp(min(x, 40)) − 1 for x ≥ −40."""
    k, q = _reduce_exp(where(x > 40.0, 40.0, x))
    return _two_to(k) * q + (_two_to(k) - 1.0)


@inline
def expm1(x: Lanes) -> Lanes:
    small = copysign(_expm1_capped(where(x < -40.0, -40.0, x)), x)
    return where(x > 40.0, exp(x), small) if anywhere(x > 40.0) else small


@inline
def exp2(x: Lanes) -> Lanes:
    return exp(x * math.log(2.0))


@inline
def expit(x: Lanes) -> Lanes:
    return 1.0 / (1.0 + exp(-x))


@inline
def maximum(x: Lanes, y: Lanes) -> Lanes:
    return where((x > y) | (x != x), x, y)


@inline
def minimum(x: Lanes, y: Lanes) -> Lanes:
    return where((x < y) | (x != x), x, y)


@inline
def at_least(x: Lanes, bound: Lanes) -> Lanes:
    """The maximum with a bound that is not NaN, in half the instructions."""
    return where(x <= bound, bound, x)


@inline
def at_most(x: Lanes, bound: Lanes) -> Lanes:
    return where(bound <= x, bound, x)


@inline
def sign(x: Lanes) -> Lanes:
    return where(x > 0.0, 1.0, where(x < 0.0, -1.0, x + 0.0))  # NumPy's sign of −0 is 0.


@inline
def logaddexp(x: Lanes, y: Lanes) -> Lanes:
    gap = where(x == y, 0.0, fabs(x - y))  # Equal infinities have no difference.
    return maximum(x, y) + log1p(exp(-gap))


@inline
def hypot(x: Lanes, y: Lanes) -> Lanes:
    """The root of x² + y², in a unit that keeps the squares from overflowing or underflowing."""
    larger = maximum(fabs(x), fabs(y))
    scale = where(larger > 1e150, 2.0**-600, where(larger < 1e-150, 2.0**600, 1.0))
    a, b = x * scale, y * scale
    unit = where(larger > 1e150, 2.0**600, where(larger < 1e-150, 2.0**-600, 1.0))
    return where(
        (fabs(x) == math.inf) | (fabs(y) == math.inf), math.inf, sqrt(a * a + b * b) * unit
    )


@inline
def cbrt(x: Lanes) -> Lanes:
    return copysign(exp(log(fabs(x)) * (1 / 3)), x)


@inline
def tanh(x: Lanes) -> Lanes:
    q = _expm1_capped(2.0 * fabs(x))
    return copysign(q / (q + 2.0), x)


@inline
def cosh(x: Lanes) -> Lanes:
    root = exp(0.5 * fabs(x))
    return (0.5 * root) * root + 0.5 / (root * root)


@inline
def sinh(x: Lanes) -> Lanes:
    return tanh(x) * cosh(x)


@inline
def _turned_sin(x: Lanes, quarter_turns: int) -> Lanes:
    """sin(x + quarter_turns π/2), from the distance to its nearest zero."""
    rounded = x * (1.0 / math.pi) + 0.5 * quarter_turns + _ROUNDER
    k = 2.0 * (rounded - _ROUNDER) - quarter_turns
    r = ((x - k * _HALF_PI[0]) - k * _HALF_PI[1]) - k * _HALF_PI[2]
    return as_float(as_bits(r * horner(r * r, _SIN)) ^ (as_bits(rounded) << 63))


@apart
def _of_huge_angles(x: Lanes, y: Lanes, cosine: bool) -> Lanes:
    return where(fabs(x) > _LARGEST_ANGLE, _exact_cos(x) if cosine else _exact_sin(x), y)


@inline
def sin(x: Lanes) -> Lanes:
    y = where(x == 0.0, x, _turned_sin(x, 0))  # The sine of −0 is −0.
    huge = fabs(x) > _LARGEST_ANGLE
    return _of_huge_angles(x, y, False) if anywhere(huge) else y


@inline
def cos(x: Lanes) -> Lanes:
    y, huge = _turned_sin(x, 1), fabs(x) > _LARGEST_ANGLE
    return _of_huge_angles(x, y, True) if anywhere(huge) else y


@inline
def tan(x: Lanes) -> Lanes:
    return sin(x) / cos(x)


@inline
def power(x: Lanes, y: Lanes) -> Lanes:
    """x^y for any real y. Its relative error grows with |y log x|, to about 1e-13."""
    size = where((y == 0.0) | (x == 1.0) | ((x == -1.0) & (y == y)), 1.0, exp(y * log(fabs(x))))
    odd = (floor(y) == y) & (floor(0.5 * y) != 0.5 * y)
    undefined = (floor(y) != y) & (x > -math.inf)
    return where((x < 0.0) & undefined, math.nan, where(odd, copysign(size, x), size))
