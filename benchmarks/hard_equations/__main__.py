"""Whether `JumpDiffusion.law` solves each hard equation, refuses it, or gets it wrong.

uv run python -m benchmarks.hard_equations [NAME ...] [--seeds N]

The law promises an error of at most 0.002 in KS and in W₁ over the standard deviation. It is WRONG
if its draws miss the exact law by more than that plus a bound on their sampling error. Exact draws
pass all the bounds of the whole list together, but for a chance of 0.1%. A quantity that is not
random must have a relative error of at most 0.002. Any exception but an `InputError` is WRONG too.

Exits with 1 if an equation is WRONG, or if fewer than 22 of the whole list are solved.
"""

import argparse
import time
import traceback
import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.hard_equations import errors
from benchmarks.hard_equations.equations import EQUATIONS
from benchmarks.hard_equations.laws import Point
from limitcore import InputError

ACCURACY = 0.002
LEVEL = 0.001
FEWEST_SOLVED = 22
DRAWS = 2**17
"""So many are drawn from a law that is not simulated."""


class Distance(NamedTuple):
    name: str
    value: float
    limit: float

    @property
    def passes(self):
        return self.value <= self.limit

    def __str__(self):
        sign = "≤" if self.passes else ">"
        return f"{self.name} {self.value:.4f} {sign} {self.limit:.4f}"


def count_tests(cases):
    """Count the distances that have a sampling error, which share the level equally."""
    laws = [law for case in cases for law in case.quantities.values()]
    return 2 * sum(not isinstance(law, Point) for law in laws)


def distances(values, law, level):
    """Measure one quantity's errors, each beside the most that it may be."""
    if isinstance(law, Point):
        return [Distance("relative error", errors.relative_error(values, law), ACCURACY)]
    ks_limit = ACCURACY + errors.ks_sampling_bound(len(values), level)
    w1_limit = ACCURACY + errors.w1_sampling_bound(law, len(values), level)
    return [
        Distance("KS", errors.ks(values, law), ks_limit),
        Distance("W₁/sd", errors.w1(values, law), w1_limit),
    ]


def draw(case, seed):
    """Ask for the law, and give its draws as (replicas, dim). Seed 0 is the default."""
    law = case.equation().law(case.t, x0=case.x0, rng=seed)
    if hasattr(law, "draws"):
        return law.draws
    return law.rvs(DRAWS, random_state=seed)


def judge(case, seeds, level):
    """Give the verdict, the seconds for one law, and the lines that explain the verdict."""
    began = time.perf_counter()
    try:
        draws = np.concatenate([draw(case, seed) for seed in range(seeds)])
    except InputError as error:
        return "refused", time.perf_counter() - began, [str(error)]
    except Exception:  # One crash should not hide the other equations' results.
        return "WRONG", time.perf_counter() - began, traceback.format_exc(-2).splitlines()
    seconds = (time.perf_counter() - began) / seeds

    verdict = "solved"
    lines = []
    for formula, values, law in case.samples(draws):
        measured = distances(values, law, level)
        lines.append(f"{formula:<28}" + "   ".join(map(str, measured)))
        if not all(distance.passes for distance in measured):
            verdict = "WRONG"
    return verdict, seconds, lines


def report(name, case, seeds, level):
    """Print an equation's result, and give its verdict. A warning is shown but excuses nothing."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        verdict, seconds, lines = judge(case, seeds, level)
    lines += dict.fromkeys(f"Warning: {each.message}" for each in caught)
    print(f"{name:<32}{verdict:<9}{seconds:6.1f} s")
    for line in lines:
        print(f"    {line}", flush=True)
    return verdict


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="run the equations whose names contain one")
    parser.add_argument("--seeds", type=int, default=1, help="pool laws, for tighter bounds")
    options = parser.parse_args()
    parts = options.names or [""]
    chosen = [name for name in EQUATIONS if any(part in name for part in parts)]
    if not chosen:
        parser.error(f"No name matches. The names are {', '.join(EQUATIONS)}.")
    if options.seeds < 1:
        parser.error("--seeds must be at least 1.")

    cases = {name: make() for name, make in EQUATIONS.items()}
    level = LEVEL / count_tests(cases.values())
    print(f"Each limit is {ACCURACY} plus a sampling bound, at {LEVEL:.1%} for the whole list.")
    counts = Counter(report(name, cases[name], options.seeds, level) for name in chosen)
    print(f"\n{counts['solved']} solved, {counts['refused']} refused, {counts['WRONG']} WRONG")
    too_few = len(chosen) == len(EQUATIONS) and counts["solved"] < FEWEST_SOLVED
    raise SystemExit(counts["WRONG"] > 0 or too_few)


if __name__ == "__main__":
    main()
