"""Time a rule's step with a prox against the same step without. Exits with 1 if one is too dear.

uv run python -m benchmarks.prox

The rule is SGD on a diagonal quadratic, whose plain step is about as cheap as a step can be.
"""

from functools import partial

import numpy as np

import discrete
from benchmarks.timing import in_turns
from limitcore import Schedule, UpdateRule, prox, text

REPLICAS, STEPS = 32_768, 4096
MAPS = {
    "box": prox.box(-0.05, 0.05),
    "soft threshold": prox.soft_threshold(0.5),
    "ball": prox.ball(0.1),
    "simplex": prox.simplex(),
}
MOST = {"box": 1.5, "soft threshold": 1.5, "ball": 1.9, "simplex": 3.1}
"""The greatest cost of a step, in plain ones."""


def run(dim, projection):
    curvatures = np.linspace(1, 2, dim)

    def sgd(x, memory, eta, rng):
        return rng.standard_normal(x.shape) - curvatures * x, memory

    rule = UpdateRule(sgd, np.zeros(dim), prox=projection)
    schedule = Schedule.constant(0.01)
    return partial(discrete.iterate, rule, schedule, save_at=[STEPS], replicas=REPLICAS, rng=0)


def seconds(dim, projection):
    """Each is called twice, so that the timed call finds its kernel and its lag."""
    plain, other = run(dim, None), run(dim, projection)
    return in_turns(plain, plain, other, other)[:, 1::2]


def main():
    rows = [("prox", "dim", "plain, ns", "with prox, ns", "ratio", "range")]
    is_dear = False
    for name, projection in MAPS.items():
        for dim in (2, 8):
            times = seconds(dim, projection) * 1e9 / (REPLICAS * STEPS)
            (plain, other), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
            spread = f"{ratios.min():.2f} to {ratios.max():.2f}"
            rows.append(
                (name, f"{dim}", f"{plain:.3g}", f"{other:.3g}", f"{other / plain:.2f}", spread)
            )
            is_dear |= other / plain > MOST[name]
    print(text.table(rows))
    raise SystemExit(bool(is_dear))


if __name__ == "__main__":
    main()
