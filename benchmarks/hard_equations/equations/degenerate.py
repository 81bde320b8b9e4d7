"""Equations whose noise vanishes at an edge, or reaches some coordinate only through others."""

import numpy as np
from scipy import special, stats

from benchmarks.hard_equations import laws
from benchmarks.hard_equations.case import Case


def levy_area():
    """Lévy's area is hypoelliptic, and its two noises do not commute.

    By Lévy's formula, ½ ∫ (x dy − y dx) has the characteristic function 1/cosh(u/2) at t = 1, so
    it has the hyperbolic secant law. The squared radius is χ² with two degrees of freedom.
    """
    return Case(
        terms={"drift": [0, 0, 0], "diffusion": [[1, 0], [0, 1], ["-x[1] / 2", "x[0] / 2"]]},
        x0=[0.0, 0.0, 0.0],
        t=1.0,
        quantities={
            "x[2]": laws.from_scipy(stats.hypsecant(scale=1 / np.pi)),
            "x[0]**2 + x[1]**2": laws.from_scipy(stats.chi2(2)),
        },
    )


def jacobi():
    """A Wright–Fisher diffusion starts next to an edge at which Feller's condition barely holds.

    With the drift (a(1 − x) − bx)/2, the density is that of Beta(a, b) times a series in Jacobi
    polynomials, whose nth term decays at the rate n(n + a + b − 1)/2. Rodrigues's formula
    integrates each term.
    """
    a = 1.1
    b = 3.0
    x0 = 0.001
    t = 0.25
    n = np.arange(1, 60)[:, None]
    log_norms = special.gammaln(n + a) + special.gammaln(n + b)
    log_norms -= special.gammaln(n + a + b - 1) + special.gammaln(n + 1)
    norms = np.exp(log_norms) / (2 * n + a + b - 1)
    decays = np.exp(-n * (n + a + b - 1) * t / 2)
    weights = decays * special.eval_jacobi(n, b - 1, a - 1, 2 * x0 - 1) / norms

    def cdf(x):
        integrals = -(x**a) * (1 - x) ** b * special.eval_jacobi(n - 1, b, a, 2 * x - 1) / n
        return special.betainc(a, b, x) + (weights * integrals).sum(axis=0)

    return Case(
        terms={"drift": f"({a} * (1 - x) - {b} * x) / 2", "diffusion": "sqrt(x * (1 - x))"},
        x0=[x0],
        t=t,
        quantities={"x": laws.tabulated(cdf, 0, 1)},
    )


def heston():
    """Heston's variance breaks Feller's condition, and drives a correlated log price.

    The variance is a CIR process. The log price's CDF is Gil-Pelaez's inversion of its
    characteristic function, which solves a Riccati equation in closed form.
    """
    level = 0.09
    sigma = 0.8
    rho = -0.6
    du = 0.1
    u = np.arange(du / 2, 200, du)
    pull = 1 - 1j * rho * sigma * u
    root = np.sqrt(pull**2 + sigma**2 * (u**2 + 1j * u))
    ratio = (pull - root) / (pull + root)
    decay = np.exp(-root)
    from_start = (pull - root) * (1 - decay) / (1 - ratio * decay)
    from_inflow = pull - root - 2 * np.log((1 - ratio * decay) / (1 - ratio))
    characteristic = np.exp(level * (from_start + from_inflow) / sigma**2)

    def price_cdf(points):
        sums = [(np.exp(-1j * u * x) * characteristic / u).imag.sum() for x in points]
        return 0.5 - np.array(sums) * du / np.pi

    return Case(
        terms={
            "drift": ["-x[1] / 2", f"{level} - x[1]"],
            "diffusion": [
                [f"{rho} * sqrt(x[1])", "0.8 * sqrt(x[1])"],
                [f"{sigma} * sqrt(x[1])", 0],
            ],
        },
        x0=[0.0, level],
        t=1.0,
        quantities={
            "x[0]": laws.tabulated(price_cdf, -7, 3),
            "x[1]": laws.cir(x0=level, t=1, inflow=level, pull=1, sigma=sigma),
        },
    )


def disguised_root():
    """The noise vanishes like a square root, but of a logarithm, and Feller's condition fails.

    Y = log(1 + X) is the CIR process dY = (1/32 − Y) dt + ½√Y dW.
    """
    logarithm = laws.cir(x0=np.log1p(0.1), t=1, inflow=1 / 32, pull=1, sigma=0.5)
    return Case(
        terms={
            "drift": "(1 + x) * (1/32 - 7/8 * log1p(x))",
            "diffusion": "(1 + x) * sqrt(log1p(x)) / 2",
            "bounds": (0, None),
        },
        x0=[0.1],
        t=1.0,
        quantities={"x": laws.increasing_image(logarithm, np.expm1, np.log1p)},
    )


def rare_mutation():
    """A Wright–Fisher diffusion reaches both edges and piles up at them, but has no atom.

    The stationary density is exp(∫ 2a/b²)/b², which is that of Beta(0.2, 0.2).
    """
    return Case(
        terms={"drift": "0.1 * (1 - 2 * x)", "diffusion": "sqrt(x * (1 - x))"},
        x0=[0.5],
        t=np.inf,
        quantities={"x": laws.from_scipy(stats.beta(0.2, 0.2))},
    )


EQUATIONS = (levy_area, jacobi, heston, disguised_root, rare_mutation)
