"""The refined mean field beside rmftool, exact runs beside rebop, and the cost of a large model."""

import argparse
import time
from functools import partial
from operator import itemgetter

import numpy as np

import discrete
import limits
from limitcore import Population, text
from tests.populations import SIMULATED_QUEUES, sir, two_choices

LOAD = 0.9


def cpu_seconds(function):
    """Both sides run on one thread, and a shared machine disturbs this clock least."""
    began = time.process_time()
    result = function()
    return time.process_time() - began, result


def peers_bias(levels):
    import rmftool

    def level(x, i):
        return 1 if i < 0 else x[i] if i < levels else 0

    model = rmftool.DDPP()
    for i, change in enumerate(np.eye(levels)):
        model.add_transition(change, lambda x, i=i: LOAD * (level(x, i - 1) ** 2 - x[i] ** 2))
        model.add_transition(-change, lambda x, i=i: x[i] - level(x, i + 1))
    model.set_initial_state(np.zeros(levels))
    return model.meanFieldExpansionSteadyState(order=1)[1]


def our_bias(levels):
    """Each call reads the formulas anew, and so reuses nothing."""
    return limits.population_limit(two_choices(LOAD, levels)).bias


def refinement():
    yield True, ("two choices", "limitlab: s", "rmftool: s", "× ours", "largest gap in b")
    peers_bias(3), our_bias(3)  # The imports are no part of either time.
    for levels, floor in ((50, 25), (100, 125)):
        other, theirs = cpu_seconds(partial(peers_bias, levels))
        own, ours = sorted(
            (cpu_seconds(partial(our_bias, levels)) for _ in range(3)), key=itemgetter(0)
        )[1]
        gap = np.abs(ours - theirs).max()
        cells = f"{own:.3f}", f"{other:.1f}", f"{other / own:.0f}", f"{gap:.0e}"
        yield other >= floor * own and gap < 1e-4, (f"{levels} levels", *cells)


def queues():
    yield True, ("servers", "mean queue", "published", "z", "refined mean field")
    model = two_choices(LOAD, 24)  # Among 10 servers, nine levels would turn jobs away.
    limit = limits.population_limit(model)
    for size, published in SIMULATED_QUEUES.items():
        run = discrete.population(model, size=size, burn_in=400, replicas=2**21 // size, rng=0)
        lengths = run.values[:, -1].sum(axis=1)
        error = lengths.std() / len(lengths) ** 0.5
        z = (lengths.mean() - published) / np.hypot(error, 0.001)
        refined = limit.fixed_point.sum() + limit.bias.sum() / size
        cells = f"{lengths.mean():.4f} ± {error:.4f}", f"{published}", f"{z:.1f}", f"{refined:.4f}"
        yield abs(z) < 4, (str(size), *cells)


def epidemic():
    import rebop

    yield True, ("one thread", "ms for a path", "rebop", "× ours", "z of the means")
    size, until = 100_000, 10
    peer = rebop.Gillespie()
    peer.add_reaction(2 / size, ["S", "I"], ["I", "I"])
    peer.add_reaction(1, ["I"], [])
    start = {"S": 9 * size // 10, "I": size // 10}

    def theirs():
        runs = (peer.run(start, tmax=until, nb_steps=1, rng=seed) for seed in range(96))
        return np.array([run["S"].values[-1] for run in runs]) / size

    def ours():
        run = discrete.population(
            sir(), size=size, save_at=[until], replicas=1024, rng=0, threads=1
        )
        return run.values[:, 0, 0]

    a, b = ours(), theirs()
    turns = [[cpu_seconds(side)[0] for side in (ours, theirs)] for _ in range(5)]
    own, other = np.median(turns, axis=0) / [len(a), len(b)]
    z = abs(a.mean() - b.mean()) / (a.std() * (1 / len(a) + 1 / len(b)) ** 0.5)
    cells = f"{1e3 * own:.3f}", f"{1e3 * other:.2f}", f"{other / own:.1f}", f"{z:.1f}"
    # The same kernel is 4 times as fast as rebop without AVX-512, as in `benchmarks.paths`.
    yield other >= 3 * own and z < 4.5, ("SIR among 100,000", *cells)


def ring(sites):
    """Members hop to the next site, and each hop changes two rates."""
    hops = [({f"s{i}": -1, f"s{(i + 1) % sites}": 1}, f"s{i}") for i in range(sites)]
    return Population({f"s{i}": 1 for i in range(sites)}, hops)


def many_transitions():
    yield True, ("transitions", "ns for a jump", "× the cost among 200")
    jumps, replicas = 200_000, 32
    runs = {
        sites: partial(
            discrete.population, ring(sites), size=jumps // sites, save_at=[1], threads=1, rng=0
        )
        for sites in (5, 20, 200, 1000, 5000)
    }
    for run in runs.values():
        run(replicas=1)
    turns = [
        [cpu_seconds(partial(run, replicas=replicas))[0] for run in runs.values()] for _ in range(5)
    ]
    costs = dict(zip(runs, 1e9 * np.median(turns, axis=0) / (jumps * replicas), strict=True))
    for sites, cost in costs.items():
        yield cost <= 2 * costs[200], (f"{sites:,}", f"{cost:.1f}", f"{cost / costs[200]:.2f}")


def main():
    from threadpoolctl import threadpool_limits

    parts = {part.__name__: part for part in (refinement, queues, epidemic, many_transitions)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    passes = []
    with threadpool_limits(1):
        for name in [only] if only else parts:
            results = list(parts[name]())
            print(text.table([row for _, row in results]), end="\n\n", flush=True)
            passes += [has_passed for has_passed, _ in results]
    raise SystemExit(not all(passes))


if __name__ == "__main__":
    main()
