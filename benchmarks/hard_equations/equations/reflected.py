"""Equations with several reflecting walls, where the joint law tells more than the marginals."""

import math

import numpy as np
from scipy import stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def twins():
    """Two coordinates share one noise and one start, so they must stay equal.

    Each is a reflected Brownian motion with the drift −1, whose law comes from the reflection
    principle and Girsanov's theorem. Their difference is in units of its standard deviation.
    """
    x0 = 0.2

    def cdf(x):
        return stats.norm.cdf(x - x0 + 1) - np.exp(-2 * x) * stats.norm.cdf(-x - x0 + 1)

    each = laws.Law(cdf, 0, 7)
    return Case(
        terms={"drift": [-1, -1], "diffusion": [[1], [1]], "reflect": (0, None)},
        x0=[x0, x0],
        t=1.0,
        quantities={"x[0]": each, "x[0] - x[1]": laws.Point(0, scale=each.sd)},
    )


def correlated_corner():
    """Two noises with the correlation −½ are reflected along the axes of a quadrant.

    The stationary density is 8 (exp(−4x − 2y) − 2 exp(−4x − 4y) + exp(−2x − 4y)), as it solves the
    adjoint equation and both its boundary conditions. Each marginal is exponential whatever the
    correlation, so only the sum and the minimum show it.
    """

    def sum_cdf(s):
        return 1 - 4 * np.exp(-2 * s) + (3 + 4 * s) * np.exp(-4 * s)

    def minimum_cdf(m):
        return 1 - 2 * np.exp(-6 * m) + np.exp(-8 * m)

    return Case(
        terms={
            "drift": [-1, -1],
            "diffusion": [[1, 0], [-0.5, math.sqrt(0.75)]],
            "reflect": (0, None),
        },
        x0=[0.5, 0.5],
        t=np.inf,
        quantities={
            "x[1]": laws.from_scipy(stats.expon(scale=0.5)),
            "x[0] + x[1]": laws.Law(sum_cdf, 0, 13),
            "minimum(x[0], x[1])": laws.Law(minimum_cdf, 0, 4),
        },
    )


def tandem():
    """Two queues in tandem are reflected obliquely, since an idle first queue starves the second.

    The covariance Γ and the directions R satisfy 2Γ = RD + DRᵀ, where D is Γ's diagonal. So the
    stationary coordinates are independent exponentials with the rates −2D⁻¹R⁻¹μ = (1, 1).
    """
    return Case(
        terms={
            "drift": [-1, 0],
            "diffusion": [[1, -1, 0], [0, 1, -1]],
            "reflect": (0, None),
            "reflect_along": [[1, 0], [-1, 1]],
        },
        x0=[1.0, 1.0],
        t=np.inf,
        quantities={
            "x[0]": laws.from_scipy(stats.expon()),
            "x[1]": laws.from_scipy(stats.expon()),
            "x[0] + x[1]": laws.from_scipy(stats.gamma(2)),
            "x[0] - x[1]": laws.from_scipy(stats.laplace()),
        },
    )


def ranked_gaps():
    """The gaps between four ranked Brownian particles start in the corner of three oblique walls.

    A collision pushes each of its two particles by half, which narrows the neighbouring gaps. At
    t = 1 the particles are the order statistics of four standard normals, so the law of a gap and
    that of the range are each one quadrature.
    """
    z, dz = np.linspace(-8, 8, 321, retstep=True)
    weights = stats.norm.pdf(z) * dz
    below = stats.norm.cdf(z)

    def gap(rank):
        def cdf(width):
            above = stats.norm.sf(z + width[:, None])
            ways = rank * math.comb(4, rank)
            return 1 - ways * (below ** (rank - 1) * above ** (4 - rank)) @ weights

        return laws.tabulated(cdf, 0, 8)

    def range_cdf(width):
        within = stats.norm.cdf(z + width[:, None]) - below
        return 4 * within**3 @ weights

    return Case(
        terms={
            "drift": [0, 0, 0],
            "diffusion": [[-1, 1, 0, 0], [0, -1, 1, 0], [0, 0, -1, 1]],
            "reflect": (0, None),
            "reflect_along": [[1, -0.5, 0], [-0.5, 1, -0.5], [0, -0.5, 1]],
        },
        x0=[0.0, 0.0, 0.0],
        t=1.0,
        quantities={"x[0]": gap(1), "x[1]": gap(2), "sum(x)": laws.tabulated(range_cdf, 0, 10)},
    )


def corridor():
    """A geometric motion starts on one of two walls, and its noise triples between them.

    log X is a Brownian motion without drift on [0, log 3], whose law is a sum of images.
    """
    t = 0.3
    images = 2 * np.log(3) * np.arange(-4, 5)[:, None]

    def cdf(x):
        free = stats.norm(images, np.sqrt(t))
        return (free.cdf(np.log(x)) - free.cdf(-np.log(x))).sum(axis=0)

    return Case(
        terms={"drift": "x / 2", "diffusion": "x", "reflect": (1, 3)},
        x0=[1.0],
        t=t,
        quantities={"x": laws.tabulated(cdf, 1, 3)},
    )


EQUATIONS = (twins, correlated_corner, tandem, ranked_gaps, corridor)
