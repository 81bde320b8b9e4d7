"""What a slow coordinate feels of a fast Ornstein–Uhlenbeck one, over a step that outlasts it.

The trapezoidal rule would sample the fast coordinate only at the step's ends. That has the right
mean, but far too much variance. So the drift is fitted by a parabola in the standardised fast
coordinate z, and the step's averages of z and z² − 1 are drawn. What the parabola leaves out is
still sampled at the ends, so its error shows when the step is halved.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import Terms
from limits.sde.schemes.field import Field
from limits.sde.schemes.linear_part import LinearPart

_MOST = 4
"""Fast coordinates to average over. Each takes six more values of the drift in a step."""
_NODE = 3**0.5
"""Gauss and Hermite's three nodes are 0 and ±√3."""


class Weights(NamedTuple):
    """For one fast coordinate and one length of step. In a kernel each is a symbol."""

    centre: float
    spread: float
    of_noise: float
    of_change: float
    """The equation itself gives the average of z, from the step's noise and its change of z."""
    of_ends: float
    """In the mean of that average, given the ends."""
    variance: float
    """Of the rest of it."""
    of_squares: float
    """In the mean of the average of z² − 1, given the ends."""
    of_normal: float
    of_normal_squared: float
    """These give the rest of that one its variance and its skewness."""


@dataclass(frozen=True)
class FastCoordinate:
    """dY = −rate (Y − centre) dt + noise."""

    coordinate: int
    rate: float
    centre: float
    spread: float
    """The stationary standard deviation."""

    def weights(self, h: float) -> Weights:
        lasts = self.rate * h
        if lasts < 1e-3:  # The formulas would cancel, and the trapezoidal rule is as good.
            return Weights(self.centre, self.spread, 0.0, 0.0, 0.5, 0.0, 0.5, 0.0, 0.0)
        of_ends = np.tanh(lasts / 2) / lasts
        of_squares = np.tanh(lasts) / (2 * lasts)
        variance = 2 / lasts * (1 - 2 * of_ends)
        rest = 2 / lasts * (1 - 2 * of_squares) - 2 * variance**2
        # Over a long step the average of z² is inverse Gaussian, with the skewness 3 √rest.
        bend = rest**0.5 / 2
        size = (rest / (1 + 2 * bend**2)) ** 0.5
        return Weights(
            centre=self.centre,
            spread=self.spread,
            of_noise=1 / (self.spread * lasts),
            of_change=1 / lasts,
            of_ends=of_ends,
            variance=variance,
            of_squares=of_squares,
            of_normal=size / h**0.5,
            of_normal_squared=size * bend / h,
        )


class Averages(NamedTuple):
    """Of one fast coordinate over one step."""

    coordinate: int
    weights: Weights
    mean: Array
    """Of z."""
    square: Array
    """Of z² − 1."""

    @classmethod
    def drawn(
        cls, coordinate: int, k: Weights, h: Time, ends: tuple[Array, Array], noise: Array, w: Array
    ) -> "Averages":
        """`noise` is the coordinate's b ΔW, and w is the increment of another Brownian motion."""
        first, last = ((x[:, [coordinate]] - k.centre) / k.spread for x in ends)
        expected = k.of_ends * (first + last)
        exact = k.of_noise * noise - k.of_change * (last - first)
        rest = np.where(np.less(0.0, k.variance), exact - expected, 0.0)
        square = k.of_squares * (first * first + last * last - 2) + (rest * rest - k.variance)
        square = square + k.of_normal * w + k.of_normal_squared * (w * w - h)
        return cls(coordinate, k, expected + rest, square)

    def correction(self, f: Field, t: Time, x: Array, slopes: Array) -> Array:
        """Give the drift's average less its value at x. `slopes` is what L has already averaged."""
        k = self.weights
        is_fast = np.arange(x.shape[1]) == self.coordinate
        below, middle, above = (
            f.a(t, np.where(is_fast, k.centre + node * k.spread, x)) for node in (-_NODE, 0, _NODE)
        )
        linear = (above - below) / (2 * _NODE) - slopes * k.spread
        quadratic = (above + below - 2 * middle) / 6
        z = (x[:, [self.coordinate]] - k.centre) / k.spread
        return linear * (self.mean - z) + quadratic * (self.square - (z * z - 1))


def fast_coordinates(terms: Terms, part: LinearPart, t: float) -> list[FastCoordinate]:
    """List the stiff coordinates that are independent OU processes, and that slow ones read."""
    found: list[FastCoordinate] = []
    pushes = terms.drift(t, np.zeros((1, terms.dim)), terms.known())[0]
    later = terms.drift(t + 0.618, np.zeros((1, terms.dim)), terms.known())[0]
    covariance = part.noise @ part.noise.T
    for j in np.flatnonzero(part.stiff & part.nonlinear[~part.stiff].any(axis=0)).tolist():
        rate = -part.matrix[j, j]
        is_alone = np.count_nonzero(part.matrix[j]) == 1 and not part.nonlinear[j].any()
        is_independent = not any(covariance[j, each.coordinate] for each in found)
        is_ou = is_alone and rate > 0 and covariance[j, j] > 0 and pushes[j] == later[j]
        if is_ou and is_independent:
            spread = (covariance[j, j] / (2 * rate)) ** 0.5
            found.append(FastCoordinate(j, rate, pushes[j] / rate, spread))
    return found[:_MOST]
