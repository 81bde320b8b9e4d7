"""The reference problems, and the right and wrong limits on which the verdicts are tried."""

import warnings
from functools import cache
from itertools import product

import numpy as np

import discrete
import limits
from compare.verdicts import rates
from limitcore import (
    Bridge,
    Gaussian,
    LeastSquares,
    LimitWarning,
    Logistic,
    ProductTarget,
    Quadratic,
    Schedule,
)

HESSIAN = np.array([[2, 0.5, 0], [0.5, 1.5, 0.3], [0, 0.3, 3]])
LINEAR = np.array([1, -2, 0.5])
NOISE = np.array([[1, 0.2, 0], [0.2, 0.5, 0], [0, 0, 2]])
QUADRATIC = Quadratic(hessian=HESSIAN, linear=LINEAR, constraints=[[1, 2, -1]], noise_cov=NOISE)
GAUSSIAN = ProductTarget("x**2/2")
DOUBLE_WELL = ProductTarget("x**4/4 - x**2/2")
LINEAR_BRIDGE = Bridge("3*x**2/2", beta=2, ends=[0, 0])
TRANSITION = Bridge("(x**2 - 1)**2", beta=4, ends=[-1, 1])
LONG, SHORT, QUICK = (100, 1_000, 10_000), (100, 1_000), (10, 100, 1_000)


def schedule(alpha, beta, eta0, gamma=0.5):
    return Schedule(eta0=eta0, alpha=alpha, beta=beta, gamma=gamma)


def grid(steps, betas):
    return [schedule(a, b, eta0, g) for (a, eta0), b, g in product(steps, betas, (0.5, 2))]


STEPS = [(1, 1.5), (0.8, 0.5), (0.6, 0.3)]
SETTINGS = [*grid(STEPS, (0, 0.2, 0.4, 0.5, 0.6, 0.7, 0.8)), schedule(1, 0, 1, 1)]
PAPER_GRID = [
    schedule(alpha, beta, eta0, (0.5 if beta else 0.2) / eta0**beta)
    for (alpha, eta0), beta in product(STEPS, (0, 0.2, 0.4, 0.6, 0.8))
]
VARIANTS = {
    "plain": schedule(0.8, 0.7, 0.5),
    "certain at first": schedule(0.8, 0.7, 0.5, 200),
    "debiased": Schedule(eta0=0.2, alpha=0.7, beta=0.7, gamma=1, variant="debiased"),
    "proxskip": Schedule(eta0=0.5, alpha=0.8, beta=0.6, gamma=0.5, variant="proxskip"),
    "interval": Schedule(eta0=0.5, alpha=0.8, interval=7),
    "constant": Schedule.constant(0.002, gamma=0.02),
}


@cache
def anes(batch=1):
    from statsmodels.datasets import anes96

    table = anes96.load_pandas().data
    features = ["selfLR", "age", "income"]
    return Logistic.from_table(
        table, label="vote", features=features, client="educ", ridge=0.1, batch=batch
    )


def federation(clients, weights):
    rng = np.random.default_rng(0)
    owners = np.repeat(np.arange(clients), rng.integers(2, 12, clients))
    rows = rng.normal(rng.normal(size=(clients, 4))[owners]) / 2
    return LeastSquares(rows, rng.normal(owners % 3), owners, ridge=0.5, weights=weights)


def quiet_limit(problem, plan):
    with warnings.catch_warnings(action="ignore", category=LimitWarning):
        return limits.lpsa_limit(problem, plan)


def lpsa_case(plan, seed, problem=QUADRATIC, ladder=LONG, **options):
    run = discrete.lpsa(problem, plan, save_at=ladder, rng=seed, **options)
    return run, quiet_limit(problem, plan)


def mse_slopes(problem, plan, replicas, seed=0):
    """The rate from step 200 to 2,000, as fitted to a run, by the forecast, and in the limit."""
    saves, limit = np.geomspace(200, 2000, 6).round(), quiet_limit(problem, plan)

    def square(x):
        return np.sum((problem.feasible.model(x) - limit.optimum) ** 2, axis=1)

    run = discrete.lpsa(problem, plan, save_at=saves, replicas=replicas, rng=seed, record=square)
    forecast = limits.lpsa_forecast(problem, plan, save_at=saves)
    slope = np.polyfit(np.log(saves), np.log(forecast.mse), 1)[0]
    return rates.fit(np.log(saves), list(run.values[..., 0].T)), -slope, limit.mse_rate


def chains(target, x0, seed, ell=1.0, times=(1.0,), sizes=(8, 32, 128), **options):
    options |= {"ell": ell, "x0": x0, "save_at": times, "rng": seed}
    return [discrete.rwm(target, dim=n, **options) for n in sizes]


def transition_law(t, beta):
    """The distribution function of the double well's bridge at time t, by a chain on a grid."""
    from scipy.linalg import expm

    x = np.linspace(-2.5, 2.5, 501)
    rises = np.diff((x**2 - 1) ** 2) * beta / 2
    rates = (np.diag(np.exp(-rises), 1) + np.diag(np.exp(rises), -1)) / (beta * 0.01**2)
    generator = rates - np.diag(rates.sum(axis=1))
    mass = expm(t * generator)[150] * expm((1 - t) * generator)[:, 350]
    return lambda y: np.interp(y, x + 0.005, np.cumsum(mass) / mass.sum())


def gaussian_chains(x0, seed, ladder=LONG, **options):
    return chains(
        GAUSSIAN, x0, seed, sizes=(4, 16, 64) if ladder == QUICK else (8, 32, 128), **options
    )


def no_step_size_term(seed, **scale):
    run, limit = lpsa_case(schedule(1, 0, 1, 1), seed, **scale)
    p = QUADRATIC.feasible.projector
    return run, limits.OrnsteinUhlenbeck(p @ HESSIAN @ p, limit.u_process.noise_cov)


def reset_drift_reversed(seed, **scale):
    run, limit = lpsa_case(schedule(0.8, 0.7, 0.5), seed, **scale)
    return run, limits.PoissonReset(limit.gradient, 0.5)


def fast_ou_clock(seed, **scale):
    run, limit = lpsa_case(schedule(0.8, 0, 0.5), seed, **scale)
    ou = limit.u_process
    return run, limits.OrnsteinUhlenbeck(2 * ou.mean_reversion, 2 * ou.noise_cov)


def fast_clock_of_sgd(seed, **scale):
    run, limit = lpsa_case(schedule(0.8, 0, 0.5, 1), seed, **scale)
    ou = limit.u_process
    return run, limits.OrnsteinUhlenbeck(2 * ou.mean_reversion, 2 * ou.noise_cov)


def fast_reset_clock(seed, **scale):
    run, limit = lpsa_case(schedule(1, 0.6, 1.5, 2), seed, **scale)
    return run, limits.PoissonReset(-2 * limit.gradient, 4)


def fast_metropolis_clock(seed, **scale):
    speed = 2 * limits.rwm_coefficients(1, 1, 1).drift
    return gaussian_chains("stationary", seed, **scale), limits.OrnsteinUhlenbeck(speed, 2 * speed)


def gaussian_for_reset(seed, **scale):
    run, limit = lpsa_case(schedule(1, 0.6, 1.5, 2), seed, **scale)
    return run, Gaussian(limit.v.mean(), limit.v.cov())


def diffusion_equal_to_drift(seed, **scale):
    speed = limits.rwm_coefficients(1, 1, 1).drift
    return gaussian_chains("stationary", seed, **scale), limits.OrnsteinUhlenbeck(speed, speed)


def langevin_from_cold_start(seed, **scale):
    speed = limits.rwm_coefficients(1, 1, 1).drift
    return gaussian_chains(2.0, seed, **scale), limits.OrnsteinUhlenbeck(speed, 2 * speed)


WRONG_LIMITS = [
    no_step_size_term,
    reset_drift_reversed,
    fast_ou_clock,
    fast_reset_clock,
    fast_metropolis_clock,
    gaussian_for_reset,
    diffusion_equal_to_drift,
    langevin_from_cold_start,
]
FAR_LADDERS = {
    no_step_size_term: (10**4, 10**9, 10**15),
    reset_drift_reversed: (10**4, 10**9, 10**13),
    fast_clock_of_sgd: (10**4, 10**9, 10**15),
    fast_reset_clock: (10**4, 10**6, 10**8),
    gaussian_for_reset: (10**4, 10**6, 10**8),
}
"""LPSA's wrong limits, each with a ladder as far as its leaps are cheap."""


ORDER_PROBLEMS = {
    "additive": (limits.JumpDiffusion(drift="2*sin(x) - x", diffusion="1 + t/2"), 1.0),
    "diagonal": (limits.JumpDiffusion(drift="x + sin(x)/2", diffusion="sqrt(1 + x**2)*0.7"), 1.0),
    "commutative": (
        limits.JumpDiffusion(drift="x/2", diffusion=[["0.6*sqrt(1 + x**2)", "0.4*sqrt(1 + x**2)"]]),
        1.0,
    ),
    "general": (
        limits.JumpDiffusion(drift=["x[0]/2", "x[1]/2"], diffusion=["x[1]", "x[0]"]),
        [1.0, 0.5],
    ),
}
"""An equation and a start for each kind of noise."""
