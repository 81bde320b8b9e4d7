"""Error against time for the SDE solver and its peers. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.solvers [--figure solvers.png] [--only PART]

The ratio to diffrax is lowest at an error of 10⁻². Such a run has at most 44 steps, so seeding,
memory and checks weigh most there.

Callables are compiled once a run is long enough, which bends their curves back. The script stops
timing a method once a run is slow, and doubles the last time instead, so some curves miss that
bend. In the timings of one step, only the callables with jumps are compiled.

With `--only orders`, the script measures the orders of each pair of a solver and a kind of noise,
with 2²² paths and five steps from 1/8 down. It allows 0.1 from the declared order.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import compare
import limits
from benchmarks.solvers import methods
from benchmarks.solvers.problems import PROBLEMS, UNTIL
from benchmarks.timing import in_turns
from figures import style
from limitcore import text
from tests.reference import ORDER_PROBLEMS

ERRORS = (1e-2, 1e-3, 1e-4)
FLOORS = {
    "double well": (9.4, 14, 17),
    "three species": (6.3, 21, 27),
    "exp and sin": (5.1, 7.5, 7.5),
}
"""The least ratio to diffrax at each error, a fifth below what a CPU without AVX-512 gives."""
SAME_STEPS = 256
CALLABLES = "limitlab, callables"
LOOKS = {
    "limitlab": ("#0072B2", "o"),
    CALLABLES: ("#56B4E9", "s"),
    "diffrax": ("#D55E00", "^"),
    "NumPy": ("#009E73", "D"),
    "sdeint": ("#555555", "v"),
}


def best(found, library, error):
    own = [method for method in found if method.library == library]
    return min(own, key=lambda method: method.time_for(error), default=None)


def at_equal_error(name, found):
    """The two best schemes are run in turns. The slower libraries are read off their curves."""
    for error, floor in zip(ERRORS, FLOORS.get(name, (0, 0, 0)), strict=True):
        ours, rival = best(found, "limitlab", error), best(found, "diffrax", error)
        cells, ratio = ["", ""], np.inf
        if rival:
            runs = [partial(each.run, each.steps_for(error)) for each in (ours, rival)]
            own, other = np.median(in_turns(*runs), axis=0)
            ratio = other / own
            cells = [f"{rival.scheme}, {rival.steps_for(error)}", f"{ratio:.1f}"]
        for library in (CALLABLES, "NumPy", "sdeint"):
            method = best(found, library, error)
            cells.append(f"{method.time_for(error) / ours.time_for(error):.3g}" if method else "")
        time = f"{1e6 * ours.time_for(error):.3g}"
        row = name, f"{error:g}", f"{ours.scheme}, {ours.steps_for(error)}", time, *cells
        loop, callables = (best(found, k, error).time_for(error) for k in ("NumPy", CALLABLES))
        yield ratio >= floor and callables <= loop, row


def euler_steps(problem, found):
    eulers = {method.library: method for method in found if "euler" in method.scheme.lower()}
    times = in_turns(*(partial(method.run, SAME_STEPS) for method in eulers.values()))
    each = {
        library: 1e9 * time / SAME_STEPS / method.paths
        for (library, method), time in zip(eulers.items(), np.median(times, axis=0), strict=True)
    }
    return True, (problem.name, *(f"{each[k]:.3g}" if k in each else "" for k in LOOKS))


def share_in_normals(problem, found):
    """The time for Brownian motion with as many normals, over the time for the equation."""
    for method in found:
        if method.library == "limitlab":
            normals = problem.dim * (1 + (method.scheme in ("shark", "srk")))
            walk = limits.JumpDiffusion(diffusion=[1] * normals)
            steps = 4 * SAME_STEPS
            options = {"dt": UNTIL / steps, "solver": "euler", "replicas": method.paths}
            bare = partial(limits.solve, walk, x0=[0] * normals, save_at=[UNTIL], **options)
            floor, whole = np.median(in_turns(bare, partial(method.run, steps)), axis=0)
            each = f"{1e9 * whole / steps / method.paths:.2f}"
            yield True, (problem.name, method.scheme, each, f"{floor / whole:.0%}")


def draw(ax, name, found):
    """The schemes that are best at some error are bold, and named in the legend."""
    style.prepare(ax, name, "microseconds for each path", "strong error E‖X − X*‖")
    for library, (colour, marker) in LOOKS.items():
        dashes = iter(("-", "--", ":"))
        for method in (each for each in found if each.library == library):
            look = {"color": colour, "marker": marker, "markersize": 3, "linewidth": 1}
            if any(best(found, library, error) is method for error in ERRORS):
                look |= {"linestyle": next(dashes), "label": f"{library}: {method.scheme}"}
            ax.loglog(
                1e6 * method.times, method.errors, alpha=1 if "label" in look else 0.2, **look
            )
    style.finish(ax)


def speed(path, problems):
    figure = Figure(figsize=(10, 8.5), layout="constrained")
    equal = [
        (True, ("", "error", "ours", "µs", "diffrax", "× ours", "callables", "NumPy", "sdeint"))
    ]
    euler = [(True, ("ns for an Euler path-step", *LOOKS))]
    shares = [(True, ("", "solver", "ns for a path-step", "share in normals"))]
    for problem, ax in zip(problems, figure.subplots(2, 2).flat, strict=False):
        print(problem.name, flush=True)
        found = [*methods.ours(problem), *methods.peers(problem)]
        equal += at_equal_error(problem.name, found)
        euler.append(euler_steps(problem, found))
        shares += share_in_normals(problem, found)
        draw(ax, problem.name, found)
        print(text.table([row for _, row in equal[-len(ERRORS) :]]), flush=True)
    figure.savefig(path, dpi=110)
    return [equal, euler, shares]


_FIRST_CALL = """
import time, numba, limits
from benchmarks.solvers.problems import PROBLEMS
problem, began = PROBLEMS[{}], time.perf_counter()
limits.solve(problem.as_formulas(), x0=problem.x0, save_at=[1], dt=0.1, replicas=32)
print(time.perf_counter() - began)
"""


def starts():
    rows = [(True, ("seconds for the first call", "empty cache", "cached"))]
    for i, problem in enumerate(PROBLEMS):
        with tempfile.TemporaryDirectory() as cache:
            command, env = [sys.executable, "-c", _FIRST_CALL.format(i)], {"LIMITLAB_CACHE": cache}
            new, cached = (
                float(subprocess.check_output(command, env=os.environ | env)) for _ in "12"
            )
        rows.append((new < 5 and cached < 1, (problem.name, f"{new:.1f}", f"{cached:.2f}")))
    return [rows]


def orders():
    rows = [(True, ("solver", "noise", "strong", "declared", "weak", "declared"))]
    for name, solver in limits.SOLVERS.items():
        for noise in solver.orders:
            equation, x0 = ORDER_PROBLEMS[noise]
            options = {"until": 1, "dt": 1 / 8, "levels": 5, "solver": name, "replicas": 2**22}
            found = compare.convergence(equation, x0=x0, **options)
            pairs = [(order.measured.value, order.declared) for order in (found.strong, found.weak)]
            cells = [cell for got, due in pairs for cell in (f"{got:.2f}", f"{due:g}")]
            rows.append((all(abs(got - due) < 0.1 for got, due in pairs), (name, noise, *cells)))
    return [rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figure", default="solvers.png")
    parser.add_argument("--only", choices=["speed", "starts", "orders"])
    parser.add_argument("--problem", choices=[each.name for each in PROBLEMS])
    options, failed = parser.parse_args(), False
    problems = [each for each in PROBLEMS if options.problem in (None, each.name)]
    parts = {"starts": starts, "speed": partial(speed, options.figure, problems), "orders": orders}
    for name, part in parts.items():
        for table in part() if options.only in (None, name) else ():
            passes, rows = zip(*table, strict=True)
            print(text.table(rows), end="\n\n", flush=True)
            failed |= not all(passes)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
