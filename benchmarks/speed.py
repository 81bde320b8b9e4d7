"""Time the public functions against their peers in one run. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.speed
"""

import platform
from functools import partial

import numpy as np
from scipy import stats

import discrete
from benchmarks import peers
from benchmarks.timing import ROUNDS, race
from limitcore import ProductTarget, text
from tests.reference import QUADRATIC, schedule

STEPS = 256


def metropolis(dim, potential="x**4/4 + x**2/2", needed=8):
    target, chains = ProductTarget(potential), max(2**16 // dim, 128)

    def ours():
        return discrete.rwm(
            target, ell=1.0, dim=dim, x0=0.0, save_at=[STEPS / dim], replicas=chains, rng=0
        ).values

    setups = peers.blackjax_setups(potential, chains, dim, STEPS, np.sqrt(2 / dim))
    name = f"RWM coordinate-step, {potential}, N = {dim}"
    return name, "BlackJAX", needed, chains * dim * STEPS, ours, setups


def projected():
    plan, replicas = schedule(0.8, 0.7, 0.5), 32_768

    def ours():
        return discrete.lpsa(QUADRATIC, plan, save_at=[STEPS], replicas=replicas, rng=0).values[
            ..., 0
        ]

    setups = peers.numpy_lpsa_setups(QUADRATIC, plan, replicas, STEPS)
    return "LPSA replica-step", "NumPy", 10, replicas * STEPS, ours, setups


def same_law(mine, theirs):
    return stats.ks_2samp(mine.ravel(), theirs.ravel()).pvalue >= 1e-4


def main():
    print(f"{peers.CORES} cores, {platform.machine()}, float64, median of {ROUNDS} rounds")
    rows, short = [("", "peer", "limitlab, ns", "peer, ns", "ratio", "range", "needed")], False
    samplers = [partial(metropolis, dim) for dim in (16, 64, 256, 1024, 4096)]
    samplers.append(partial(metropolis, 256, "log(1 + exp(x)) + x**2/2", 5))
    for case in (*samplers, projected):
        name, peer, needed, units, ours, setups = case()
        print(peer)
        ratio, cells = race(ours, setups, units, same_law)
        rows.append((name, peer, *cells, str(needed)))
        short |= ratio < needed
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
