"""Time the distances and an interval against SciPy and POT. Exits with 1 if a ratio is too low.

uv run python -m benchmarks.distances
"""

from itertools import count

import numpy as np
import ot
from scipy import stats

import compare
from benchmarks.timing import race
from compare.distances.resampling import RESAMPLES
from limitcore import text


def statistics(a, b, sizes):
    def scipy_ks():
        return stats.ks_2samp(a, b, method="asymp").statistic

    yield f"KS, {sizes}", 5, lambda: compare.ks(a, b).statistic, {"SciPy": scipy_ks}
    peers = {
        "SciPy": lambda: stats.wasserstein_distance(a, b),
        "POT, wasserstein_1d": lambda: ot.wasserstein_1d(a, b, p=1),
        "POT, emd2_1d": lambda: ot.emd2_1d(a, b, metric="euclidean"),
    }
    yield f"W₁, {sizes}", 5, lambda: compare.wasserstein(a, b).statistic, peers


def interval(a, b):
    """A new seed each time, so that our table of resamples is never reused."""
    seeds = count()

    def ours():
        return compare.wasserstein(a, b, rng=next(seeds)).confidence_interval().high

    def vectorised(x, y, axis):
        return np.abs(np.sort(x, axis) - np.sort(y, axis)).mean(axis)

    def theirs():
        options = {"n_resamples": RESAMPLES, "batch": 16, "method": "percentile"}
        return stats.bootstrap((a, b), vectorised, **options).confidence_interval.high

    return f"W₁'s interval, two samples of {len(a):,}", 10, ours, {"scipy.stats.bootstrap": theirs}


def main():
    a, b = np.random.default_rng(0).normal([[0], [0.1]], size=(2, 10**6))
    cases = [
        (*case, 1e-6)
        for case in (*statistics(a, b, "10⁶ and 10⁶"), *statistics(a, b[3:], "10⁶ and 3 fewer"))
    ]
    cases.append((*interval(a[: 2**15], b[: 2**15]), 0.25))
    rows, short = [("", "limitlab, ms", "fastest peer, ms", "ratio", "range", "needed")], False
    for name, needed, ours, peers, slack in cases:
        print(name)
        setups = {label: lambda f=f: np.float64(f()) for label, f in peers.items()}
        ratio, cells = race(ours, setups, 1e6, lambda x, y, slack=slack: abs(x / y - 1) < slack)
        rows.append((name, *cells, str(needed)))
        short |= ratio < needed
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
