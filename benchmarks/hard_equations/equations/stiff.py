"""Equations with a time scale far shorter than the time that is asked for."""

import math

import numpy as np
from scipy import stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def fast_square():
    """A slow coordinate integrates the square of a fast one, and so needs its variance.

    The slow one is ∫ w y² ds with w = exp(s − 1), for an Ornstein–Uhlenbeck process y. Its mean is
    elementary. Its higher cumulants come from the generating function ∫ (k − √(k² − 2kθw))/2 ds,
    with a relative error of order 1/k. Pearson's type III law matches three of them, which leaves
    an error under 10⁻⁴ in the CDF.
    """
    k = 1e4
    mean = (1 - np.exp(-1)) / 2 - np.exp(-1) / (2 * (2 * k - 1))
    variance = (1 - np.exp(-2)) / (4 * k)
    third = (1 - np.exp(-3)) / (2 * k**2)
    sd = np.sqrt(variance)
    slow = stats.pearson3(third / sd**3, loc=mean, scale=sd)
    return Case(
        terms={
            "drift": ["-x[0] + x[1]**2", "-k * x[1]"],
            "diffusion": [0, "sqrt(k)"],
            "parameters": {"k": k},
        },
        x0=[0.0, 0.0],
        t=1.0,
        quantities={
            "x[0]": laws.Law(slow.cdf, mean - 8 * sd, mean + 8 * sd),
            "x[1]": laws.normal(0, 0.5),
        },
    )


def curved_valley():
    """The state is held near a parabola, so the stiff direction turns as the state moves.

    By Itô's formula, u = x₀ and v = x₁ − x₀² are independent Ornstein–Uhlenbeck processes with the
    rates 1 and k. Only v shows the valley's width, which is 0.1. The law of x₁ = u² + v is a
    quadrature over u.
    """
    slow = stats.norm(np.exp(-1), np.sqrt((1 - np.exp(-2)) / 2))
    u = np.linspace(-5, 5, 1001)
    weights = slow.pdf(u) * (u[1] - u[0])

    def height_cdf(y):
        return stats.norm.cdf(y[:, None] - u**2, scale=0.1) @ weights

    return Case(
        terms={
            "drift": ["-x[0]", "-k * (x[1] - x[0]**2) - 2 * x[0]**2 + 1"],
            "diffusion": [[1, 0], ["2 * x[0]", "0.1 * sqrt(2 * k)"]],
            "parameters": {"k": 500.0},
        },
        x0=[1.0, 3.0],
        t=1.0,
        quantities={
            "x[0]": laws.from_scipy(slow),
            "x[1]": laws.tabulated(height_cdf, -0.7, 18),
            "x[1] - x[0]**2": laws.normal(0, 0.01),
        },
    )


def rod():
    """Heat flows along 24 noisy sites with free ends, and their mean temperature feeds itself.

    The mean m solves dm = tanh m dt + dW. The Laplacian's other modes are Ornstein–Uhlenbeck
    processes with rates from 1.7 to 398, independent of m and of one another.
    """
    sites = 24
    conductance = 100
    x0 = np.where(np.arange(sites) < sites // 2, 2.0, -1.0)
    total = " + ".join(f"x[{i}]" for i in range(sites))
    drift = []
    for i in range(sites):
        left = max(i - 1, 0)
        right = min(i + 1, sites - 1)
        flow = f"{conductance} * (x[{left}] - 2 * x[{i}] + x[{right}])"
        drift.append(f"{flow} + tanh(({total}) / {sites})")

    angles = np.pi * np.arange(1, sites) / sites
    modes = np.sqrt(2 / sites) * np.cos(np.outer(angles, np.arange(sites) + 0.5))
    rates = 2 * conductance * (1 - np.cos(angles))
    means = np.exp(-rates) * (modes @ x0)
    variances = sites * -np.expm1(-2 * rates) / (2 * rates)

    def moments(direction):
        loadings = modes @ direction
        return loadings @ means, loadings**2 @ variances

    axes = np.eye(sites)
    alternating = (-1.0) ** np.arange(sites)
    return Case(
        terms={"drift": drift, "diffusion": [math.sqrt(sites)] * sites},
        x0=x0.tolist(),
        t=1.0,
        quantities={
            "x[0]": laws.benes(x0.mean(), 1, *moments(axes[0])),
            f"sum(x) / {sites}": laws.benes(x0.mean(), 1),
            "x[12] - x[11]": laws.normal(*moments(axes[12] - axes[11])),
            "sum(x[::2]) - sum(x[1::2])": laws.normal(*moments(alternating)),
        },
    )


def moving_well():
    """A stiff quartic well moves, and is given as a callable that `math.sin` keeps from tracing.

    Y = X − sin 10t solves dY = −100 (Y + Y³) dt + 10 dW. After 30 relaxation times it has the
    Gibbs density, which is proportional to exp(−y² − y⁴/2).
    """
    until = 0.3
    centre = math.sin(10 * until)

    def drift(t, x):
        y = x - math.sin(10 * t)
        return 10 * math.cos(10 * t) - 100 * y * (1 + y * y)

    def density(x):
        y = x - centre
        return np.exp(-(y**2) - y**4 / 2)

    return Case(
        terms={"drift": drift, "diffusion": 10},
        x0=[3.0],
        t=until,
        quantities={"x": laws.from_density(density, centre - 3, centre + 3)},
    )


def kaps():
    """Kaps's nonlinear ODE has the solution (exp(−2t), exp(−t)) however stiff it is."""
    return Case(
        terms={
            "drift": ["-(k + 2) * x[0] + k * x[1]**2", "x[0] - x[1] - x[1]**2"],
            "parameters": {"k": 1e5},
        },
        x0=[1.0, 1.0],
        t=1.0,
        quantities={
            "x[0]": laws.Point(np.exp(-2), scale=np.exp(-2)),
            "x[1]": laws.Point(np.exp(-1), scale=np.exp(-1)),
        },
    )


EQUATIONS = (fast_square, curved_valley, rod, moving_well, kaps)
