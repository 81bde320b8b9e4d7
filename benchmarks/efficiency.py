"""Do simulated efficiency curves peak where the plans say? Exits with 1 if one does not.

uv run python -m benchmarks.efficiency
"""

import numpy as np

import discrete
import limits
from limitcore import ProductTarget, text

SAMPLERS = ("rwm", "mala", "hmc", "barker")
POTENTIALS, DIMS = ("x**2/2", "x**2/2 + x**4/4"), (16, 256)
FACTORS = np.geomspace(0.7, 1 / 0.7, 7)
STEPS, COORDINATES = 8, 2**21
MOST_LOSS, FURTHEST = 0.01, 0.04
"""Of the simulated peak's height at the planned ℓ, and of the planned ℓ from the peak."""


def squared_move(sampler, target, dim, ell, clock):
    """Of a coordinate in one step, and the step size. All ℓ share their noise."""
    run = getattr(discrete, sampler)(
        target,
        ell=ell,
        dim=dim,
        x0="stationary",
        save_at=np.arange(STEPS + 1) / clock,
        keep=min(dim, 32),
        replicas=COORDINATES // max(dim, 32),
        rng=0,
    )
    return np.mean(np.diff(run.values, axis=1) ** 2), run.step_size


def peak(sampler, target, plan):
    """The simulated best ℓ, and the share of its efficiency that the planned one loses."""
    dim, planned = plan.dim, plan.at_dim.ell
    if sampler == "hmc":  # Each number of leapfrog steps, at the cost of that many gradients.
        ells = dim**0.25 / np.arange(1, 9)
        speeds = np.prod([squared_move(sampler, target, dim, ell, 1) for ell in ells], axis=1)
        return ells[speeds.argmax()], 1 - speeds[np.abs(ells - planned).argmin()] / speeds.max()
    speeds = [
        squared_move(sampler, target, dim, planned * k, plan.steps_per_time)[0] for k in FACTORS
    ]
    curve = np.polynomial.Polynomial.fit(np.log(FACTORS), np.log(speeds), 3)
    logs, heights = curve.linspace(1001)
    return planned * np.exp(logs[heights.argmax()]), -np.expm1(curve(0) - heights.max())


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
