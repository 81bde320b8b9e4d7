"""The solver's time beside that of diffrax's adaptive solvers, at equal error in law.

uv run --group benchmarks python -m benchmarks.hard_equations.speed [NAME ...]

Each side tightens its step or its tolerance along a ladder, and keeps its cheapest setting at which
every quantity is within 0.02 of its exact law in KS, with 8,192 replicas. Compilation is not timed.
Each side has 30 s for an equation. If either does not get there, the median leaves that one out.

An equation can be raced if it has formulas, a finite time, no walls or bounds, and only random
quantities. The families take turns to give their next such equation, until there are ten.

Exits with 1 if the median ratio is under the floor, or if there is no ratio.
"""

import argparse
import itertools
import math
import time
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np

import limits
from benchmarks.hard_equations import diffrax_peer, errors
from benchmarks.hard_equations.equations import EQUATIONS
from benchmarks.hard_equations.laws import Point
from benchmarks.timing import least_seconds
from limitcore import InputError, LimitWarning, text

FLOOR = 100.0
"""The least median of diffrax's time over ours. It is one of five ratios, a factor of 2 apart."""
REPLICAS = 2**13
KS_BOUND = 0.02
"""Exact draws of one quantity exceed it with a chance of 0.3%."""
PATIENCE = 30.0
"""Seconds for one side's search on one equation."""
RACES = 10
STEPS = tuple(2**k for k in range(21))
TOLERANCES = tuple(3.0**-k for k in range(13))
_ABANDON_LEVEL = 0.01


class Result(NamedTuple):
    setting: str
    seconds: float = math.inf
    ks: float = math.nan

    def cells(self):
        if math.isinf(self.seconds):
            return self.setting, "", ""
        return self.setting, f"{self.ks:.3f}", f"{self.seconds:.3g}"


NOT_REACHED = Result("did not get there")


def can_race(case):
    """Say whether diffrax can state the equation, and KS can judge it."""
    plain = case.terms.keys() <= {"drift", "diffusion", "parameters"}
    formulas = not any(map(callable, case.terms.values()))
    random = not any(isinstance(law, Point) for law in case.quantities.values())
    return plain and formulas and random and np.isfinite(case.t)


def in_turns_by_family(names):
    """Order the names with the first of each family, then the second of each, and so on."""
    groups = itertools.groupby(names, key=lambda name: name.partition("/")[0])
    rounds = itertools.zip_longest(*(list(group) for _, group in groups))
    return [name for names in rounds for name in names if name]


def worst_ks(case, draws):
    """Find the largest KS of any quantity. A lost replica counts as one that is far out."""
    return max(
        errors.ks(np.where(np.isfinite(values), values, 1e300), law)
        for _, values, law in case.samples(draws)
    )


def ours(case):
    """Halve the bound on the default solver's step until the law is close enough."""
    equation = case.equation()

    def solve(steps):
        return limits.solve(
            equation,
            x0=case.x0,
            save_at=[case.t],
            dt=case.t / steps,
            replicas=REPLICAS,
            rng=0,
            threads=diffrax_peer.CORES,
        )

    spent = 0.0
    for steps in STEPS:
        began = time.perf_counter()
        try:
            run = solve(steps)
        except InputError:  # A step that diverges or is refused is a rung that fails.
            run = None
        seconds = time.perf_counter() - began
        if run is not None and (ks := worst_ks(case, run.values[:, 0])) <= KS_BOUND:
            setting = f"{run.setup.solver}, dt = t/{steps}"
            return Result(setting, least_seconds(partial(solve, steps)), ks)
        if steps == STEPS[0]:  # That call may have compiled.
            continue
        spent += seconds
        if spent + 2 * seconds > PATIENCE:
            break
    return NOT_REACHED


def attempt(case, batch, allowed):
    """Run one setting of diffrax's in batches, and give its seconds and its KS.

    It is abandoned once its draws so far are clearly wrong. It is also abandoned, with None for
    the KS, once its fastest batch shows that the whole would take longer than is allowed.
    """
    size = diffrax_peer.CORES * diffrax_peer.BATCH
    count = math.ceil(REPLICAS / size)
    parts = []
    times = []
    for seed in range(count):
        began = time.perf_counter()
        parts.append(batch(seed))
        times.append(time.perf_counter() - began)
        if sum(times) + min(times) * (count - len(times)) > allowed:
            return sum(times), None
        draws = np.concatenate(parts)[:REPLICAS]
        ks = worst_ks(case, draws)
        if ks > KS_BOUND + errors.ks_sampling_bound(len(draws), _ABANDON_LEVEL):
            break
    return sum(times), ks


def theirs(case, stiff):
    """Tighten the tolerance of all diffrax's solvers together, and keep the fastest success.

    A solver leaves the ladder the second time that it is too slow. Once is not enough, as a loose
    tolerance can be unstable, and then costs more than a tighter one.
    """
    solvers = diffrax_peer.solvers(case, stiff)
    batches = {name: diffrax_peer.compile_batch(case, solver) for name, solver in solvers.items()}
    too_slow = dict.fromkeys(solvers, 0)
    best = NOT_REACHED
    left = PATIENCE
    for tolerance, name in itertools.product(TOLERANCES, solvers):
        if too_slow[name] == 2 or left <= 0:
            continue
        credit = diffrax_peer.credit(solvers[name])
        allowed = min(left, credit * best.seconds)
        seconds, ks = attempt(case, partial(batches[name], tolerance), allowed)
        left -= seconds
        if ks is None:
            too_slow[name] += 1
        elif ks <= KS_BOUND:
            best = Result(f"{name}, tolerance {tolerance:.2g}", seconds / credit, ks)
    return best


def race(name, case):
    """Give the ratio of diffrax's time to ours, or None, and the table's row."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LimitWarning)  # The first steps are too long on purpose.
        own = ours(case)
    other = theirs(case, stiff=name.startswith("stiff/"))
    cells = (name, *own.cells(), *other.cells())
    if math.isinf(own.seconds) or math.isinf(other.seconds):
        return None, (*cells, "")
    ratio = other.seconds / own.seconds
    return ratio, (*cells, f"{ratio:.1f}")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="race those whose names contain one, not the ten")
    parts = parser.parse_args().names
    cases = {name: make() for name, make in EQUATIONS.items()}
    eligible = [name for name, case in cases.items() if can_race(case)]
    chosen = in_turns_by_family(eligible)[:RACES]
    if parts:
        chosen = [name for name in eligible if any(part in name for part in parts)]
    if not chosen:
        parser.error(f"No name matches. These can be raced: {', '.join(eligible)}.")

    rows = [("", "ours", "KS", "seconds", "diffrax", "KS", "seconds", "× ours")]
    ratios = []
    for name in chosen:
        ratio, row = race(name, cases[name])
        print(text.table([row]), flush=True)
        rows.append(row)
        if ratio is not None:
            ratios.append(ratio)
    print(f"\n{text.table(rows)}\n")
    if not ratios:
        raise SystemExit("The two sides never both got there, so there is no ratio.")
    median = np.median(ratios)
    print(f"The median of {len(ratios)} ratios is {median:.1f}, and the floor is {FLOOR:g}.")
    raise SystemExit(bool(median < FLOOR))


if __name__ == "__main__":
    main()
