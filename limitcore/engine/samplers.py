"""Draws that take a varying number of words: gamma, χ², Poisson and binomial.

A block draws until its last lane has a value. A lane ignores what it draws after that, which
changes no law. The parameters must be valid, or a loop may never end.
"""

import math

from limitcore.engine.draws import normal_pair, uniform
from limitcore.engine.elementary import exp, log, log1p, log_of_normal, maximum, minimum
from limitcore.engine.lanes import (
    Lanes,
    Rows,
    anywhere,
    apart,
    fabs,
    floor,
    horner,
    inline,
    spread,
    sqrt,
    where,
)

_LARGEST_INVERTED = 30.0
"""Up to this mean, summing the probabilities from 0 is faster than rejection."""
_WAITING = -1.0
"""It stands for the value of a lane that has none yet."""
_BELOW_ONE = 1 - 1e-13
"""Probabilities that were summed with rounding errors still reach it."""
_STIRLING = (1 / 1260, -1 / 360, 1 / 12)


@apart
def gamma(bits: Rows, u: Lanes, shape: Lanes) -> Lanes:
    """Draw by Marsaglia and Tsang's (2000) method. Below a shape of 1 it needs the uniform u."""
    small = shape < 1.0
    d = where(small, shape + 1.0, shape) - 1 / 3
    c = 1.0 / sqrt(9.0 * d)
    result = spread(_WAITING)
    while anywhere(result < 0.0):
        for z in normal_pair(bits):
            if anywhere(result < 0.0):
                accepted = _gamma_accepts(z, -log_of_normal(uniform(bits)), c, d)
                root = 1.0 + c * z
                result = where((result < 0.0) & accepted, d * root * root * root, result)
    if anywhere(small):
        result = where(small, result * exp(log_of_normal(u) / shape), result)
    return result


@inline
def _gamma_accepts(z: Lanes, exponential: Lanes, c: Lanes, d: Lanes) -> Lanes:
    """Tell whether d (1 + c z)³ is kept as a gamma draw of the shape d + ⅓."""
    step = maximum(c * z, spread(-0.999999))
    excess = step * (3.0 + step * (3.0 + step))  # (1 + step)³ − 1
    least = 0.5 * z * z + d * (3.0 * _log1p(step) - excess)
    return (c * z > -0.999999) & (-exponential < least)


@inline
def chi_square(bits: Rows, z: Lanes, exponential: Lanes, freedom: float) -> Lanes:
    """Draw χ² of 2 degrees of freedom or more, from a standard normal and an exponential.

    This is the first try of `gamma`. With s = c z, it is kept if the exponential is above
    ¾ d s⁴/min(1, 1 + s). At many degrees of freedom nearly all are, and no logarithm is needed.
    """
    d = freedom / 2 - 1 / 3
    c = 1 / math.sqrt(9 * d)
    step = c * z
    root = 1.0 + step
    result = 2 * d * root * root * root
    square = step * step
    if anywhere(exponential * minimum(root, spread(1.0)) <= 0.75 * d * square * square):
        result = _chi_square_again(bits, z, exponential, freedom, result)
    return result


@apart
def _chi_square_again(
    bits: Rows, z: Lanes, exponential: Lanes, freedom: float, first: Lanes
) -> Lanes:
    """Put the first try to the exact test, and draw afresh where it fails.

    Only those lanes' streams move on, so no replica's numbers depend on the rest of its block.
    """
    d = spread(freedom / 2 - 1 / 3)
    c = 1.0 / sqrt(9.0 * d)
    result = first
    waiting = ~_gamma_accepts(z, exponential, c, d)
    while anywhere(waiting):
        before = bits[0], bits[1], bits[2], bits[3]
        z = normal_pair(bits)[0]
        accepted = _gamma_accepts(z, -log_of_normal(uniform(bits)), c, d)
        for i in range(4):
            bits[i] = where(waiting, bits[i], before[i])
        root = 1.0 + c * z
        result = where(waiting, 2.0 * d * root * root * root, result)
        waiting = waiting & ~accepted
    return result


@inline
def _log1p(x: Lanes) -> Lanes:
    """Give log(1 + x) for x > −1. What the sum loses matters only where it is near 1."""
    y = 1.0 + x
    return log_of_normal(y) + (x - (y - 1.0))


@inline
def _stirling_error(reciprocal: Lanes) -> Lanes:
    """Give log Γ(z) less Stirling's formula, from 1/z. From z = 10 on it is right to 10⁻¹⁰."""
    return reciprocal * horner(reciprocal * reciprocal, _STIRLING)


@inline
def _inverted(u: Lanes, first: Lanes, slope: Lanes, offset: Lanes) -> Lanes:
    """Invert the law with P(0) = first and P(k)/P(k − 1) = slope/k + offset."""
    mass = first
    left = u * _BELOW_ONE - mass
    count = spread(0.0)
    k = 0
    while anywhere(left > 0.0) and k < 200:
        for _ in range(3):
            k += 1
            going = where(left > 0.0, 1.0, 0.0)
            count += going
            mass *= going * (slope * (1 / k) + offset)
            left -= mass
    return count


@apart
def poisson(bits: Rows, u: Lanes, mean: Lanes) -> Lanes:
    """Draw by inversion of the uniform u, or for a large mean by rejection."""
    small = mean <= _LARGEST_INVERTED
    result = spread(_WAITING)
    if anywhere(small):
        own = where(small, mean, 0.0)
        result = where(small, _inverted(u, exp(-own), own, spread(0.0)), result)
    if anywhere(~small):
        result = _rejected_poisson(bits, maximum(mean, spread(_LARGEST_INVERTED)), result)
    return result


@inline
def _rejected_poisson(bits: Rows, mean: Lanes, result: Lanes) -> Lanes:
    """Fill the waiting lanes by Hörmann's (1993) transformed rejection, PTRS."""
    b = 0.931 + 2.53 * sqrt(mean)
    a = -0.059 + 0.02483 * b
    height = (1.1239 + 1.1328 / (b - 3.4)) * math.sqrt(2 * math.pi)
    per_mean = 1.0 / mean
    while anywhere(result < 0.0):
        u = uniform(bits) - 0.5
        stretch = 1.0 / (0.5 - fabs(u))
        k = floor((2.0 * a * stretch + b) * u + mean + 0.43)
        z = maximum(k, spread(0.0)) + 1.0
        hat = uniform(bits) * height * sqrt(z) / (a * stretch * stretch + b)
        # Stirling's formula is arranged so that its large terms cancel before they are rounded.
        log_mass = z - mean - k * _log1p((z - mean) * per_mean) - _stirling_error(1.0 / z)
        accepted = (k > -1.0) & (log_of_normal(hat) <= log_mass)
        result = where((result < 0.0) & accepted, k, result)
    return result


@apart
def binomial(bits: Rows, u: Lanes, n: Lanes, chance: Lanes) -> Lanes:
    """Count the rarer outcome by inversion of the uniform u, or for a large mean by rejection."""
    p = minimum(chance, 1.0 - chance)
    small = n * p <= _LARGEST_INVERTED
    result = spread(_WAITING)
    if anywhere(small):
        own = where(small, p, 0.0)
        odds = own / (1.0 - own)
        count = _inverted(u, exp(n * log1p(-own)), (n + 1.0) * odds, -odds)
        result = where(small, minimum(count, n), result)
    if anywhere(~small):
        result = _rejected_binomial(bits, where(small, 100.0, n), where(small, 0.5, p), result)
    return where(chance > 0.5, n - result, result)


@inline
def _rejected_binomial(bits: Rows, n: Lanes, p: Lanes, result: Lanes) -> Lanes:
    """Fill the waiting lanes by Hörmann's (1993) transformed rejection, BTRS."""
    deviation = sqrt(n * p * (1.0 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    height = (2.83 + 5.1 / b) * deviation
    mode = floor((n + 1.0) * p)
    per_success = 1.0 / (mode + 1.0)
    per_failure = 1.0 / (n - mode + 1.0)
    tilt = log(p * (n - mode + 1.0) * per_success / (1.0 - p))
    at_the_mode = _stirling_error(per_success) + _stirling_error(per_failure)
    while anywhere(result < 0.0):
        u = uniform(bits) - 0.5
        stretch = 1.0 / (0.5 - fabs(u))
        proposed = floor((2.0 * a * stretch + b) * u + n * p + 0.5)
        k = minimum(maximum(proposed, spread(0.0)), n)
        hat = uniform(bits) * height / (a * stretch * stretch + b)
        way = k - mode
        # This is log P(k)/P(mode), by Stirling's formula.
        per_both = 1.0 / ((k + 1.0) * (n - k + 1.0))
        errors = _stirling_error(per_both * (k + 1.0)) + _stirling_error(per_both * (n - k + 1.0))
        log_ratio = way * tilt + at_the_mode - errors
        log_ratio -= (k + 0.5) * _log1p(way * per_success)
        log_ratio -= (n - k + 0.5) * _log1p(-way * per_failure)
        accepted = (k == proposed) & (log_of_normal(hat) <= log_ratio)
        result = where((result < 0.0) & accepted, k, result)
    return result
