"""Equations whose drift or noise grows faster than the state."""

import numpy as np
from scipy import integrate, sparse, stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def far_cubic():
    """A cubic drift brings the state in from 10⁴.

    Until t = 0.02 the noise is a small perturbation of the flow 1/√(2t), and X is normal with the
    variance t/4 and a mean that is lower by t√t/√32. From there the Fokker–Planck equation is
    solved by central differences, with an error under 10⁻⁴ in the CDF.
    """
    early = 0.02
    mean = 1 / np.sqrt(2 * early) - early**1.5 / np.sqrt(32)
    x, h = np.linspace(-4, 6, 2501, retstep=True)
    start = stats.norm.pdf(x, mean, np.sqrt(early / 4))
    upwards = 1 / (2 * h**2) - x**3 / (2 * h)
    downwards = 1 / (2 * h**2) + x**3 / (2 * h)
    diagonals = [upwards[:-1], -(upwards + downwards), downwards[1:]]
    forward = sparse.diags_array(diagonals, offsets=[-1, 0, 1], format="csc")
    solution = integrate.solve_ivp(
        lambda t, density: forward @ density,
        (early, 1),
        start,
        method="BDF",
        t_eval=[1],
        jac=forward,
        rtol=1e-7,
        atol=1e-9,
    )
    law = laws.from_density(lambda y: np.interp(y, x, solution.y[:, 0]), -4, 4)
    return Case(terms={"drift": "-x**3", "diffusion": 1}, x0=[1e4], t=1.0, quantities={"x": law})


def three_halves():
    """The 3/2 model of volatility starts a hundred times above its level.

    Y = 1/X is the CIR process dY = (5 − 4Y) dt − √Y dW.
    """
    inverse = laws.cir(x0=0.01, t=0.5, inflow=5, pull=4, sigma=1)
    law = laws.Law(lambda x: 1 - inverse.cdf(1 / x), 1 / inverse.upper, 30)
    return Case(
        terms={"drift": "4 * x * (1 - x)", "diffusion": "x * sqrt(x)"},
        x0=[100.0],
        t=0.5,
        quantities={"x": law},
    )


def twist():
    """A spiral turns at the rate ‖x‖², so a step along its tangent gains energy.

    The rotation leaves the radius alone, which is thus that of a plane Ornstein–Uhlenbeck process.
    """
    radius = laws.squared_norm(2, distance=10 * np.exp(-1), variance=(1 - np.exp(-2)) / 2)
    speed = "(x[0]**2 + x[1]**2)"
    return Case(
        terms={
            "drift": [f"-x[0] - {speed} * x[1]", f"-x[1] + {speed} * x[0]"],
            "diffusion": [1, 1],
        },
        x0=[10.0, 0.0],
        t=1.0,
        quantities={"x[0]**2 + x[1]**2": radius},
    )


def inverse_bessel():
    """The noise X² makes a strict local martingale, whose mean falls although it has no drift.

    1/X is the distance from the origin of a Brownian motion in three dimensions. X has no third
    moment, so W₁ is measured on 1/X.
    """
    square = laws.squared_norm(3, distance=1, variance=1)
    return Case(
        terms={"diffusion": "x**2"},
        x0=[1.0],
        t=1.0,
        quantities={"1 / x": laws.increasing_image(square, np.sqrt, np.square)},
    )


def ginzburg_landau():
    """A cubic drift with proportional noise settles from a start at 1,000.

    The stationary density is exp(∫ 2a/b²)/b², which is proportional to x exp(−x²).
    """
    return Case(
        terms={"drift": "1.5 * x - x**3", "diffusion": "x"},
        x0=[1e3],
        t=np.inf,
        quantities={"x": laws.from_scipy(stats.rayleigh(scale=np.sqrt(0.5)))},
    )


EQUATIONS = (far_cubic, three_halves, twist, inverse_bessel, ginzburg_landau)
