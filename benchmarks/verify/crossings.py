"""How near `agrees_from` comes to a crossing that is known."""

import numpy as np
from scipy import stats

import limitlab as ll
from limitcore import text
from tests.known_crossings import KNOWN

REPEATS = 20
LEAST_SHARE = 0.9


def measured(seed):
    rows = [("algorithm", "true crossing", "median", "within a factor of 2", "interval covers")]
    hits = []
    for name, algorithm in KNOWN.items():
        true = algorithm.crossing()
        found, covered = [], 0
        for repeat in range(REPEATS):
            options = {"over": "horizon", "rng": 1000 * seed + repeat, "progress": False}
            result = ll.verify(algorithm, stats.norm(), **options)
            found.append(result.agrees_from or np.inf)
            low, high = result.agrees_from_interval or (np.inf, 0)
            covered += (low or 0) <= true <= high
        near = np.abs(np.log(np.array(found) / true)) <= np.log(2)
        hits += near.tolist()
        counts = (f"{count} of {REPEATS}" for count in (near.sum(), covered))
        rows.append((name, f"{true:.0f}", f"{np.median(found):.0f}", *counts))
    print(text.table(rows))
    return np.mean(hits) >= LEAST_SHARE
