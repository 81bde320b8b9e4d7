"""Equations that stop at a wall, so that their laws have atoms."""

import math

import numpy as np
from scipy import special, stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def _absorbed_bessel(dim, x0, t):
    """Make the CDF of a Bessel process of a dimension under 2 that stops at 0.

    P(X > x) is the noncentral χ² CDF at x₀²/t, with 2 − dim degrees of freedom and the
    noncentrality x²/t.
    """
    return lambda x: stats.ncx2.sf(x0**2 / t, 2 - dim, x**2 / t)


def fixation():
    """The Wright–Fisher diffusion is absorbed at two edges where its noise vanishes.

    Inside, the density is Kimura's series in the derivatives of Legendre's polynomials. The atoms
    follow from the total mass and from the mean, which stays at x₀.
    """
    x0 = 0.2
    t = 0.8
    n = np.arange(1, 40)[:, None]
    slopes = special.eval_gegenbauer(n - 1, 1.5, 1 - 2 * x0)
    decays = np.exp(-n * (n + 1) * t / 2)
    weights = 2 * x0 * (1 - x0) * (2 * n + 1) / (n * (n + 1)) * slopes * decays
    lost = 1 - x0 - weights.sum()
    fixed = x0 + (weights * (-1) ** n).sum()

    def cdf(x):
        return lost + (weights * (1 - special.eval_legendre(n, 1 - 2 * x))).sum(axis=0)

    return Case(
        terms={"diffusion": "sqrt(x * (1 - x))", "absorb": (0, 1)},
        x0=[x0],
        t=t,
        quantities={"x": laws.tabulated(cdf, 0, 1, atoms={0: lost, 1: fixed})},
    )


def elastic_variance():
    """The noise X^(3/4) vanishes faster than a square root, and yet the path reaches 0.

    4 X^(1/4) is a Bessel process of the dimension −2.
    """
    x0 = 0.1
    bessel = _absorbed_bessel(dim=-2, x0=4 * x0**0.25, t=1)
    law = laws.Law(lambda x: bessel(4 * x**0.25), 0, 20, atoms={0: bessel(0.0)})
    return Case(
        terms={"diffusion": "x**0.75", "absorb": (0, None)},
        x0=[x0],
        t=1.0,
        quantities={"x": law},
    )


def sink():
    """The drift into the wall is infinite at the wall. It is a Bessel process of dimension 0."""
    cdf = _absorbed_bessel(dim=0, x0=1, t=1)
    return Case(
        terms={"drift": "-1 / (2 * x)", "diffusion": 1, "absorb": (0, None)},
        x0=[1.0],
        t=1.0,
        quantities={"x": laws.Law(cdf, 0, 8, atoms={0: cdf(0.0)})},
    )


def stopwatch():
    """A clock stops with an Ornstein–Uhlenbeck process, so it needs the time within a step.

    exp(2t) X is a Brownian motion on the clock (exp(4t) − 1)/4, and the wall stays at 0. The
    reflection principle gives both laws.
    """
    until = 0.75

    def spread(t):
        return np.sqrt(np.expm1(4 * t) / 4)

    def stopped_by(t):
        with np.errstate(divide="ignore"):
            return special.erfc(1 / (np.sqrt(2) * spread(t)))

    def position_cdf(x):
        free = stats.norm(1, spread(until))
        level = x * np.exp(2 * until)
        return free.cdf(level) + free.cdf(-level)

    stopped = stopped_by(until)
    return Case(
        terms={"drift": ["-2 * x[0]", 1], "diffusion": [1, 0], "absorb": ([0, -np.inf], None)},
        x0=[1.0, 0.0],
        t=until,
        quantities={
            "x[0]": laws.Law(position_cdf, 0, 4, atoms={0: stopped}),
            "x[1]": laws.Law(stopped_by, 0, until, atoms={until: 1 - stopped}),
        },
    )


def wedge():
    """Two noises with the correlation −½ stop at the first wall of a quadrant that they meet.

    Where the noise is isotropic the quadrant is a wedge of 60°, so the survivors' density is a
    signed sum of six normal images. Their mass above a corner is a quadrature over one coordinate.
    """
    a = 1.0
    b = 0.6
    t = 0.5
    even = [(a, b), (b, -a - b), (-a - b, a)]
    odd = [(-a, a + b), (a + b, -b), (-b, -a)]
    offsets, weights = np.polynomial.legendre.leggauss(64)
    reach = 6

    def free_mass(start, least_x, least_y):
        x = least_x[:, None] + reach * (offsets + 1) / 2
        density = stats.norm.pdf(x, start[0], np.sqrt(t))
        mean_y = start[1] - (x - start[0]) / 2
        above = stats.norm.sf(least_y[:, None], mean_y, np.sqrt(0.75 * t))
        return (density * above) @ weights * reach / 2

    def cdf(least_x, least_y):
        added = sum(free_mass(start, least_x, least_y) for start in even)
        removed = sum(free_mass(start, least_x, least_y) for start in odd)
        return 1 - added + removed

    atoms = {0: cdf(np.zeros(1), np.zeros(1)).item()}
    return Case(
        terms={
            "drift": [0, 0],
            "diffusion": [[1, 0], [-0.5, math.sqrt(0.75)]],
            "absorb": (0, None),
        },
        x0=[a, b],
        t=t,
        quantities={
            "minimum(x[0], x[1])": laws.tabulated(lambda m: cdf(m, m), 0, 4, atoms),
            "x[0] * (x[1] > 0)": laws.tabulated(lambda x: cdf(x, 0 * x), 0, 6, atoms),
        },
    )


EQUATIONS = (fixation, elastic_variance, sink, stopwatch, wedge)
