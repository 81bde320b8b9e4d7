"""The reduced chain's speed, and `verify` on function spaces. Exits with 1 below a floor.

uv run python -m benchmarks.function_space [--only PART ...] [--numbers 0 1 ...] [--seed 0]

Each setting's wrong twin claims an ℓ that is 10% larger, against the very runs of its verdict.
"""

import argparse
import time
from collections import Counter
from functools import partial

import limitlab as ll
from benchmarks.timing import seconds
from benchmarks.verdicts import function_spaces
from discrete import rwm
from limitcore import text
from tests.reference import TRANSITION

DIM = 20_000
SPEEDS = {
    "finitely many modes": (ll.HilbertTarget("2**-j", "10*(x[0] + x[2] - 1)**2"), 0, 1700),
    "a Gaussian product": (ll.ProductTarget("x**2/2"), 2.0, 2700),
    "a bridge": (TRANSITION, "line", 1350),
}
"""Each target with its start, and the least ratio."""
LEAST_AGREEING = {"finite": 0.8, "bridges": 0.54}


def speeds():
    """The full chain takes only the first twentieth of the steps, with fewer replicas."""
    rows, passed = [("N = 20,000", "ns a step, full", "reduced", "ratio")], True
    for name, (target, x0, least) in SPEEDS.items():
        run = partial(rwm, target, dim=DIM, x0=x0, ell=1.7, rng=0)
        costs = []
        for method, time_run, replicas in (("full", 0.05, 128), ("reduced", 1, 2048)):
            run(save_at=[1 / DIM], replicas=32, method=method)  # This call compiles.
            timed = partial(run, save_at=[time_run], replicas=replicas, method=method)
            costs.append(min(seconds(timed), seconds(timed)) * 1e9 / (time_run * DIM * replicas))
        ratio = costs[0] / costs[1]
        rows.append((name, f"{costs[0]:,.0f}", f"{costs[1]:.1f}", f"{ratio:,.0f}"))
        passed &= ratio >= least
    print(text.table(rows), flush=True)
    return passed


def verdicts(part, numbers, seed, budget):
    right, wrong = Counter(), Counter()
    for number, (target, x0, ell, observables) in enumerate(function_spaces()):
        if isinstance(target, ll.Bridge) != (part == "bridges"):
            continue
        if numbers and number not in numbers:
            continue
        began = time.perf_counter(), time.process_time()
        walk = ll.RWM(target, ell=ell, x0=x0, **observables)
        result = ll.verify(walk, rng=seed, budget=budget, progress=False)
        took = time.perf_counter() - began[0], time.process_time() - began[1]
        twin = ll.check(result._runs, ll.rwm_limit(target, ell=1.1 * ell, x0=x0, particles=2**15))
        right[str(result.verdict)] += 1
        wrong[str(twin.verdict)] += 1
        start = x0 if isinstance(x0, str | int | list) else "uniform"
        print(f"{number}: {target}, from {start}, ell = {ell}")
        print(
            f"    {result.verdict} in {took[0]:.0f} s ({took[1]:.0f} of CPU); twin {twin.verdict}"
        )
        print(f"    {result.sizes}, {result.replicas}\n    {result.summary}", flush=True)
    print(f"{part}: {dict(right)}. Their twins: {dict(wrong)}")
    enough = right["agrees"] >= LEAST_AGREEING[part] * right.total()
    return enough and not right["disagrees"] and not wrong["agrees"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=["speed", *LEAST_AGREEING])
    parser.add_argument("--numbers", nargs="+", type=int, help="Run only these settings.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=120)
    options = parser.parse_args()
    passed = True
    for part in options.only or ["speed", *LEAST_AGREEING]:
        if part == "speed":
            passed &= speeds()
        else:
            passed &= verdicts(part, options.numbers, options.seed, options.budget)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
