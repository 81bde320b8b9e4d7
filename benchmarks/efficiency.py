"""Do simulated efficiency curves peak where the plans say? Exits with 1 if one does not.

uv run python -m benchmarks.efficiency
"""

import numpy as np

import compare
import discrete
import limits
from limitcore import ProductTarget, text

SAMPLERS = ("rwm", "mala", "hmc", "barker")
POTENTIALS, DIMS = ("x**2/2", "x**2/2 + x**4/4"), (16, 256)
FACTORS = np.geomspace(0.7, 1 / 0.7, 7)
STEPS, COORDINATES = 8, 2**21
MOST_LOSS, FURTHEST = 0.01, 0.04
"""Of the simulated peak's height at the planned ℓ, and of the planned ℓ from the peak."""


def chain(sampler, target, dim, ell, clock):
    """A few steps in stationarity. All ℓ share their noise."""
    options = {"ell": ell, "dim": dim, "x0": "stationary", "save_at": [STEPS / clock], "rng": 0}
    return getattr(discrete, sampler)(target, replicas=COORDINATES // max(dim, 32), **options)


def peak(sampler, target, plan):
    """The best ℓ by `compare.efficiency`, and the share of its efficiency that the plan loses."""
    dim, planned = plan.dim, plan.at_dim.ell
    if sampler == "hmc":  # Only a whole number of leapfrog steps can be chosen.
        ells = dim**0.25 / np.arange(8, 0, -1)
        (curve,) = compare.efficiency([chain(sampler, target, dim, ell, 1) for ell in ells]).curves
        speeds = curve.rows[:, 3]
        return ells[speeds.argmax()], 1 - speeds[np.abs(ells - planned).argmin()] / speeds.max()
    runs = [chain(sampler, target, dim, planned * k, plan.steps_per_time) for k in FACTORS]
    (curve,) = compare.efficiency(runs).curves
    middle = len(FACTORS) // 2
    step, rate = curve.rows[middle, :2]
    return planned * curve.step.value / step, 1 - np.interp(rate, *curve.fitted[::-1].T)


def main():
    rows, failed = [("", "V", "N", "limit's ell", "plan's at N", "simulated", "loss")], False
    for sampler in SAMPLERS:
        for potential in POTENTIALS:
            for dim in DIMS:
                target = ProductTarget(potential)
                plan = getattr(limits, f"{sampler}_plan")(target, dim=dim)
                best, loss = peak(sampler, target, plan)
                failed |= loss > MOST_LOSS or abs(best / plan.at_dim.ell - 1) > FURTHEST
                ells = (f"{ell:.3f}" for ell in (plan.ell, plan.at_dim.ell, best))
                rows.append((plan.sampler, potential, str(dim), *ells, f"{loss:.2%}"))
    print(text.table(rows))
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
