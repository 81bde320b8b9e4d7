"""Federated softmax against JAX, and its cost in the clients. Exits with 1 if one falls short.

uv run --group benchmarks python -m benchmarks.softmax
"""

import tracemalloc

import numpy as np

import discrete
from benchmarks import softmax_peer
from benchmarks.timing import in_turns, race, seconds
from limitcore import Schedule, text
from limitcore.projected import datasets

PLAN = Schedule(eta0=0.1, alpha=0.6, beta=0.4, gamma=0.5)
NEEDED, MOST_GROWTH = 1.5, 12
CASES = [
    ("Synthetic", datasets.synthetic, 10, 2000),
    ("Synthetic", datasets.synthetic, 100, 2000),
    ("IID", datasets.iid, 6, 1000),
]


def run(problem, replicas, steps):
    options = {"save_at": [steps], "replicas": replicas, "rng": 0}
    return discrete.lpsa(problem, PLAN, record=problem.feasible.model, **options).values[:, 0]


def same_law(mine, theirs):
    """The two sides' mean models must be as close as their spreads allow."""
    gap, spread = np.sum((mine.mean(0) - theirs.mean(0)) ** 2), mine.var(0, ddof=1).sum()
    ratio = theirs.var(0, ddof=1).sum() / spread
    return gap < 5 * (1 + ratio) * spread / len(mine) and 1 / 4 < ratio < 4


def against_jax():
    rows, short = [("ns for a client-step", "limitlab", "JAX", "ratio", "range")], False
    for name, generator, replicas, steps in CASES:
        problem = generator()
        setups = softmax_peer.setups(problem, PLAN, replicas, steps)
        units = replicas * steps * problem.feasible.clients
        ratio, cells = race(lambda a=(problem, replicas, steps): run(*a), setups, units, same_law)
        rows.append((f"{name}, {replicas} replicas", *cells))
        short |= ratio < NEEDED
    print(text.table(rows))
    return short


def in_the_clients():
    rows, short = [("clients", "time", "memory")], False
    sizes = [("Synthetic", 20), ("Synthetic", 200), ("IID", 10), ("IID", 100)]
    for name, clients in sizes:
        problems = [getattr(datasets, name.lower())(clients=k * clients) for k in (1, 10)]
        calls, peaks = [lambda p=problem: run(p, 8, 1000) for problem in problems], []
        for call in calls:
            seconds(call)  # This call compiles.
            tracemalloc.start()
            call()
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        few, many = np.median(in_turns(*calls), axis=0)
        growth = many / few, peaks[1] / peaks[0]
        rows.append((f"{name}, {clients} to {10 * clients}", *(f"× {x:.1f}" for x in growth)))
        short |= max(growth) > MOST_GROWTH
    print(text.table(rows))
    return short


if __name__ == "__main__":
    raise SystemExit(bool(in_the_clients() | against_jax()))
