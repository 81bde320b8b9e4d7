"""Time four methods, compiled and in NumPy, in one run. Exits with 1 if a ratio is too low.

uv run python -m benchmarks.four_methods

Of SGD's 28 ms, 16 are steps. The rest is tracing, the check of the kernel and the saves, which a
longer run does not pay more of.
"""

from functools import partial

from scipy import stats

import discrete
from benchmarks.timing import race
from limitcore import text
from tests.own_algorithms import SGD, Queue, WrightFisher

REPLICAS, STEPS = 32_768, 1000
CASES = {
    "SGD": (SGD(), "step size", 1 / STEPS, 12),
    "Wright–Fisher": (WrightFisher(), "horizon", STEPS, 4.1),
    "A queue": (Queue(), "horizon", STEPS, 9.4),
}
"""Each with its kind of ladder, a size at which the time 1 takes `STEPS` steps, and its floor."""


def simulated(algorithm, over, size, *, compiled):
    options = {"over": over, "sizes": [size], "replicas": REPLICAS, "rng": 0}
    (run,) = discrete.simulate(algorithm, **options, compiled=compiled)
    assert run.setup.compiled == compiled
    return run.values.ravel()


def same_law(mine, theirs):
    return stats.ks_2samp(mine, theirs, method="asymp").pvalue >= 1e-4


def main():
    rows = [("a replica's step", "compiled, ns", "NumPy, ns", "ratio", "range", "needed")]
    short = False
    for name, (*case, needed) in CASES.items():
        ours, plain = (partial(simulated, *case, compiled=each) for each in (True, False))
        ratio, cells = race(ours, {"compiled=False": plain}, REPLICAS * STEPS, same_law)
        rows.append((name, *cells, str(needed)))
        short |= ratio < needed
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
