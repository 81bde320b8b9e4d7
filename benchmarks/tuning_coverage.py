"""How often the intervals of `tune` cover the truth, which quadrature gives.

uv run python -m benchmarks.tuning_coverage [seeds]

Exits with 1 if under 90% of the intervals of a kind cover it, over all the cases.
"""

import sys

import numpy as np

import compare
from limitcore import text
from tests.compare.metropolis.tuning import oracles
from tests.compare.metropolis.tuning.oracles import best_of

ON_A_LINE = {
    "Student's t(5)": (lambda x: -3 * np.log(1 + x[:, 0] ** 2 / 5), 200),
    "Gamma(5)": (lambda x: 4 * np.log(x[:, 0]) - x[:, 0], 50),
    "modes at ±4": (lambda x: np.logaddexp(-((x - 4) ** 2) / 2, -((x + 4) ** 2) / 2)[:, 0], 15),
}
"""Each with the reach of its quadrature."""


def gaussian(x):
    return -(x**2).sum(axis=1) / 2


def cases():
    for dim in (1, 2, 3, 5, 10):
        truth = best_of(oracles.gaussian_walk(dim), 0.1, 5)
        yield f"RWM, N(0, I), d = {dim}", gaussian, {"x0": np.zeros(dim)}, truth
    for dim in (1, 10):
        truth = best_of(oracles.gaussian_leapfrog(dim), 0.5, 2.5)
        yield f"MALA, N(0, I), d = {dim}", gaussian, {"x0": np.zeros(dim), "sampler": "mala"}, truth
    options = {"x0": np.zeros(10), "sampler": "hmc", "length": 4}
    yield "HMC, N(0, I), d = 10, length 4", gaussian, options, oracles.best_hamiltonian(10, 4)
    for name, (density, reach) in ON_A_LINE.items():
        yield (
            f"RWM, {name}",
            density,
            {"x0": [4]},
            best_of(oracles.line_walk(density, reach), 1, 30),
        )


def main(seeds=200):
    rows = [("case", "best step", "worst error", "step", "acceptance", "efficiency")]
    shares = []
    for number, (name, density, options, truth) in enumerate(cases()):
        runs = [compare.tune(density, rng=number * seeds + k, **options) for k in range(seeds)]
        values, lows, highs = np.array([(x.step, x.acceptance, x.efficiency) for x in runs]).T
        wanted = np.array(truth)[:, None]
        shares.append(np.mean((lows <= wanted) & (wanted <= highs), axis=1))
        worst = np.abs(values[0] / truth[0] - 1).max()
        rows.append((name, f"{truth[0]:.4g}", f"{worst:.1%}", *(f"{x:.1%}" for x in shares[-1])))
        print(*rows[-1], sep="  ", file=sys.stderr)
    overall = np.mean(shares, axis=0)
    print(text.table([*rows, ("all", "", "", *(f"{x:.1%}" for x in overall))]))
    raise SystemExit(int(overall.min() < 0.9))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
