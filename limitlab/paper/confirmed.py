"""Panels of each regime at a size where its limit holds, which leaps reach on a quadratic."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from compare.checking import check
from compare.measures import Tolerance, Verdict
from compare.results import Result
from compare.verdicts.rates import mean_estimate
from discrete.projected.lpsa import lpsa
from figures.marginals import density
from figures.trajectories import paths
from limitcore import text
from limitcore.projected import Quadratic
from limitcore.schedule import Schedule
from limitlab.paper.case import Options
from limitlab.paper.findings import NOT_SHOWN, SHOWN, Finding
from limits.projected.forecast import lpsa_forecast
from limits.projected.regimes import lpsa_limit

PROBLEM = Quadratic(
    hessian=[[2, 0.5, 0], [0.5, 1.5, 0.3], [0, 0.3, 3]],
    linear=[1, -2, 0.5],
    constraints=[[1, 2, -1]],
    noise_cov=[[1, 0.2, 0], [0.2, 0.5, 0], [0.0, 0, 2]],
)
RUNS, QUICK_RUNS, QUICK_TOLERANCE = 32_768, 4096, Tolerance(ks=0.06, w1=0.15)


class Regime(NamedTuple):
    name: str
    schedule: Schedule
    size: int


DIFFUSION = Regime("Diffusion", Schedule(eta0=1.5, alpha=1, beta=0.1, gamma=2), 1000)
CRITICAL = Regime("Critical", Schedule(eta0=1.5, alpha=1, beta=0.5, gamma=2), 300_000)
JUMP = Regime("Jump", Schedule(eta0=0.5, alpha=0.8, beta=0.7, gamma=0.5), 10**13)
STALLED = Regime("Stalled", Schedule(eta0=0.5, alpha=0.8, beta=1, gamma=0.5), 10**15)


@lru_cache(maxsize=1)
def _checked(regime: Regime, options: Options) -> tuple[Result, Finding]:
    schedule, n, runs = regime.schedule, regime.size, QUICK_RUNS if options.quick else RUNS
    limit, seed, threads = lpsa_limit(PROBLEM, schedule), options.seed, options.threads
    run = lpsa(PROBLEM, schedule, save_at=[n], replicas=runs, rng=seed, threads=threads)
    result = check(run, limit, tolerance=QUICK_TOLERANCE if options.quick else None)
    level = np.sum(limit.u.var() + limit.u.mean() ** 2) * schedule.step_size(n) ** (
        2 * limit.u_power
    )
    squares = (
        np.sum((PROBLEM.feasible.model(run.values[:, 0]) - limit.optimum) ** 2, axis=1) / level
    )
    forecast = lpsa_forecast(PROBLEM, schedule, save_at=[n])
    return result, {
        "data": "a quadratic",
        **{name: getattr(schedule, name) for name in ("alpha", "beta", "eta0", "gamma")},
        "quantity": "MSE over the limit's",
        "measured": mean_estimate(squares)._asdict(),
        "forecast": float(forecast.mse[0] / level),
        "limit": 1.0,
        "tolerance": result.deciding.tolerance.w1,
        "forecast_reaches_limit_at": result.forecast and result.forecast.reaches_limit_at,
        "outcome": SHOWN if result.verdict == Verdict.AGREES else NOT_SHOWN,
        "evidence": f"At n = {text.size(n)} the verdict is “{result.verdict}”. {result.summary}",
    }


def law(ax: Axes, regime: Regime, options: Options) -> list[Finding]:
    result, finding = _checked(regime, options)
    density(result.checks[0], ax)
    _title(ax, regime)
    return [finding]


def sawtooth(ax: Axes, options: Options) -> list[Finding]:
    paths(_checked(JUMP, options)[0]._paths()[0], ax)
    _title(ax, JUMP)
    return []


def bias(ax: Axes, options: Options) -> list[Finding]:
    result = _checked(JUMP, options)[0]
    density(next(each for each in result.checks if each.quantity == "u"), ax)
    _title(ax, JUMP)
    return []


def _title(ax: Axes, regime: Regime) -> None:
    setting = f"{regime.name}, β = {regime.schedule.beta:g}"
    ax.title.set_text(": ".join(filter(None, (setting, ax.get_title()))))
