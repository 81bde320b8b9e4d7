"""Equations whose coefficients have a pole or a narrow pulse in time."""

import numpy as np
from scipy import stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def interior_pole():
    """The drift and the noise have an integrable pole at t = 1/3, which no even grid meets.

    On the clock ∫ |t − 1/3|^(−1/2) dt the equation is dX = tanh X dt + dW.
    """
    clock = 2 * np.sqrt(1 / 3) + 2 * np.sqrt(2 / 3)
    return Case(
        terms={
            "drift": "tanh(x) / sqrt(abs(t - 1/3))",
            "diffusion": "1 / sqrt(sqrt(abs(t - 1/3)))",
        },
        x0=[0.3],
        t=1.0,
        quantities={"x": laws.benes(0.3, clock)},
    )


def pulses():
    """A pulse of growth and a later pulse of noise, each 10⁻⁴ wide, hit a geometric motion.

    The equation is linear, so log X is normal, with the variance ∫ b² dt and the mean
    ∫ (a − b²/2) dt, where a and b are the coefficients of X. The noise pulse adds to a floor of
    0.2, so its cross term counts.
    """
    width = 1e-4
    height = 30
    variance = 0.2**2 + 2 * 0.2 * height * width * np.sqrt(np.pi)
    variance += height**2 * width * np.sqrt(np.pi / 2)
    growth = 5000 * width * np.sqrt(np.pi) - 1
    law = stats.lognorm(np.sqrt(variance), scale=np.exp(growth - variance / 2))
    return Case(
        terms={
            "drift": f"(5000 * exp(-((t - 0.2718) / {width})**2) - 1) * x",
            "diffusion": f"(0.2 + {height} * exp(-((t - 0.6931) / {width})**2)) * x",
        },
        x0=[1.0],
        t=1.0,
        quantities={"x": laws.from_scipy(law)},
    )


def bessel_bridge():
    """A Bessel bridge is singular in both x and t, and is read just before its end.

    It is the norm of a Brownian bridge in three dimensions, from a unit vector to 0.
    """
    t = 0.999
    square = laws.squared_norm(3, distance=1 - t, variance=t * (1 - t))
    return Case(
        terms={"drift": "1 / x - x / (1 - t)", "diffusion": 1},
        x0=[1.0],
        t=t,
        quantities={"x": laws.increasing_image(square, np.sqrt, np.square)},
    )


def brownian_bridge():
    """A Brownian bridge is run to its very end, beside its area.

    It ends at 0, and the error there is in units of its largest standard deviation. The area is
    normal with the variance ∬ (min(s, t) − st) ds dt = 1/12.
    """
    return Case(
        terms={"drift": ["-x[0] / (1 - t)", "x[0]"], "diffusion": [1, 0]},
        x0=[0.0, 0.0],
        t=1.0,
        quantities={"x[0]": laws.Point(0, scale=0.5), "x[1]": laws.normal(0, 1 / 12)},
    )


def final_pole():
    """An ODE is run into an integrable pole. Its solution is 1 − √(1 − t)."""
    return Case(
        terms={"drift": "1 / (2 * sqrt(1 - t))"},
        x0=[0.0],
        t=1.0,
        quantities={"x": laws.Point(1, scale=1)},
    )


EQUATIONS = (interior_pole, pulses, bessel_bridge, brownian_bridge, final_pole)
