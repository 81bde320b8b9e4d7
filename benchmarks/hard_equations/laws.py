"""Exact scalar laws, computed with NumPy and SciPy alone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import integrate, stats

_TAIL = 1e-10
_CELLS = 2**16
_TABLE = 4001


@dataclass(frozen=True)
class Point:
    """A quantity that is not random. Its error is measured in units of `scale`."""

    value: float
    scale: float


@dataclass(frozen=True, eq=False)
class Law:
    """A law whose mass outside [lower, upper] is negligible."""

    inner_cdf: Callable
    """P(X ≤ x), atoms included. It is called only on [lower, upper]."""
    lower: float
    upper: float
    atoms: dict = field(default_factory=dict)
    """The mass at each place that has any."""

    def cdf(self, x):
        """Compute P(X ≤ x) on the whole line."""
        inner = np.clip(self.inner_cdf(np.clip(x, self.lower, self.upper)), 0, 1)
        return np.select([x < self.lower, x >= self.upper], [0.0, 1.0], inner)

    def cdf_below(self, x):
        """Compute P(X < x)."""
        return self.cdf(x) - sum(mass * (x == place) for place, mass in self.atoms.items())

    @cached_property
    def grid(self):
        """Divide the law's range into equal cells, and give their ends."""
        return np.linspace(self.lower, self.upper, _CELLS + 1)

    @cached_property
    def sd(self):
        """Compute the standard deviation, with each cell's mass at its upper end."""
        masses = np.diff(self.cdf(self.grid), prepend=0)
        mean = masses @ self.grid
        return np.sqrt(masses @ (self.grid - mean) ** 2)


def from_scipy(frozen):
    """Wrap one of SciPy's continuous laws."""
    lower, upper = frozen.support()
    if np.isinf(lower):
        lower = frozen.ppf(_TAIL)
    if np.isinf(upper):
        upper = frozen.isf(_TAIL)
    return Law(frozen.cdf, lower, upper)


def normal(mean, variance):
    """Make the normal law of this mean and variance."""
    return from_scipy(stats.norm(mean, np.sqrt(variance)))


def tabulated(cdf, lower, upper, atoms=None):
    """Interpolate a CDF that is costly, and smooth between its ends."""
    points = np.linspace(lower, upper, _TABLE)
    values = cdf(points)
    return Law(lambda x: np.interp(x, points, values), lower, upper, atoms or {})


def from_density(density, lower, upper):
    """Integrate a smooth density, which need not be normalised."""

    def cdf(points):
        masses = integrate.cumulative_simpson(density(points), x=points, initial=0)
        return masses / masses[-1]

    return tabulated(cdf, lower, upper)


def increasing_image(law, forward, inverse):
    """Make the law of forward(X), for an increasing function and an X without atoms."""
    return Law(lambda y: law.cdf(inverse(y)), forward(law.lower), forward(law.upper))


def squared_norm(dim, distance, variance):
    """Make the law of ‖X‖² for X ~ N(m, variance · I), where ‖m‖ is the distance."""
    return from_scipy(stats.ncx2(dim, distance**2 / variance, scale=variance))


def cir(x0, t, inflow, pull, sigma):
    """Make the noncentral χ² law at time t of dX = (inflow − pull X) dt + σ√X dW."""
    scale = sigma**2 * -np.expm1(-pull * t) / (4 * pull)
    centre = x0 * np.exp(-pull * t)
    return from_scipy(stats.ncx2(4 * inflow / sigma**2, centre / scale, scale=scale))


def benes(x0, t, shift=0.0, blur=0.0):
    """Make the law of X(t) + N(shift, blur), where dX = tanh X dt + dW.

    X is Brownian motion transformed by the function cosh, so its drift is +1 or −1 for ever, with
    odds of exp(2 x₀) to 1.
    """
    rising = normal(x0 + t + shift, t + blur)
    falling = normal(x0 - t + shift, t + blur)
    weight = (1 + np.tanh(x0)) / 2

    def cdf(x):
        return weight * rising.cdf(x) + (1 - weight) * falling.cdf(x)

    return Law(cdf, falling.lower, rising.upper)
