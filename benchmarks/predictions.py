"""The forecast and the planner against simulations. Exits with 1 if a promise is broken.

uv run python -m benchmarks.predictions
"""

import warnings
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

import compare
import discrete
import limits
from compare.verdicts import rates
from limitcore import LimitWarning, Schedule, text
from tests.reference import PAPER_GRID, QUADRATIC, anes, mse_slopes, quiet_limit

TARGETS, PRICES, ALLOWED = (1e-2, 1e-3, 1e-4), (1, 10, 100, 1000), 0.15


def slopes():
    rows, outside = [("α", "β", "measured, simultaneous 95%", "forecast", "limit")], 0
    for plan in PAPER_GRID:
        fit, forecast, limit = mse_slopes(QUADRATIC, plan, 2**17)
        interval = fit.interval(1 - 0.05 / len(PAPER_GRID))
        outside += not interval.low <= forecast <= interval.high
        rows.append(
            (
                *map(text.numbers, (plan.alpha, plan.beta)),
                str(interval),
                f"{forecast:.3f}",
                f"{limit:.2f}",
            )
        )
    print(f"MSE rates on the reference quadratic\n{text.table(rows)}\n{outside} outside\n")
    return outside


def plans():
    rows, missed = [("problem", "target", *(f"price {price}" for price in PRICES))], 0
    for (name, problem), target in product(
        {"quadratic": QUADRATIC, "anes96": anes()}.items(), TARGETS
    ):
        found = (limits.lpsa_plan(problem, target=target, projection_price=p) for p in PRICES)
        gaps = [compare.try_plan(plan, replicas=2**14).cost.value / plan.cost - 1 for plan in found]
        missed += sum(abs(gap) > ALLOWED for gap in gaps)
        rows.append((name, f"{target:g}", *(f"{gap:+.1%}" for gap in gaps)))
    print(f"Simulated cost against the plan's\n{text.table(rows)}\n{missed} beyond 15%\n")
    return missed


def debiasing():
    rows, saves = (
        [("", "β", "run, to 10⁶", "forecast, to 10⁶", "to 10⁸", "to 10¹²", "limit")],
        [10**5, 10**6],
    )
    for beta, variant in product((0.6, 0.8), ("plain", "debiased")):
        plan = Schedule(eta0=1, alpha=1, beta=beta, gamma=0.5, variant=variant)
        limit = quiet_limit(QUADRATIC, plan)
        with warnings.catch_warnings(action="ignore", category=LimitWarning):
            run = discrete.lpsa(QUADRATIC, plan, save_at=saves, replicas=4096, rng=0)
            mse = limits.lpsa_forecast(QUADRATIC, plan, save_at=10 ** np.arange(5, 13)).mse
        squares = np.sum((QUADRATIC.feasible.model(run.values) - limit.optimum) ** 2, axis=2)
        measured = rates.fit(np.log(saves), list(squares.T)).interval()
        ahead = (*-np.diff(np.log10(mse))[[0, 2, 6]], limit.mse_rate)
        rows.append((variant, str(beta), str(measured), *(f"{rate:.3f}" for rate in ahead)))
    print(f"MSE rates over the last decade\n{text.table(rows)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        broken = slopes() + plans()
        debiasing()
    raise SystemExit(bool(broken))
