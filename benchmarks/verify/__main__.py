"""`verify` with its defaults. Exits with 1 if a verdict is false, or a share is below its floor.

uv run python -m benchmarks.verify [--only PART ...] [--seed 0] [--timed]
"""

import argparse
import time
import warnings
from collections import Counter, defaultdict

import numpy as np

from benchmarks.verify import crossings, settings
from limitcore import InputError, text

OUTCOMES = ("agrees", "approaching", "inconclusive", "disagrees", "refused")
FLOORS = {"outside claims": 0.8, "their twins": 0.78, "near twins": 0.8, "samplers": 0.66}
"""For the share that gets the firm and right verdict."""


def timed(function):
    began = time.process_time()
    try:
        found = function()
    except InputError as error:
        found = error
    return found, time.process_time() - began


def verdicts(cases, against_ladders):
    tally, ratios = defaultdict(Counter), defaultdict(list)
    false = 0
    for case in cases:
        result, seconds = timed(case.verified)
        verdict = str(getattr(result, "verdict", "refused"))
        tally[case.group][verdict] += 1
        wanted, opposite = ("agrees", "disagrees") if case.is_right else ("disagrees", "agrees")
        false += verdict == opposite and case.group != "near twins"
        line = f"{case.group}: {case.name}: {verdict}, {seconds:.1f} s of CPU"
        if against_ladders and verdict == wanted:
            _, before = timed(case.checked)
            ratios[case.group].append(seconds / before)
            line += f", against {before:.1f}"
        if verdict != "refused":
            line += f", {result.sizes}, {result.replicas}"
        print(line, flush=True)
        if verdict != wanted:
            print("   ", getattr(result, "summary", result), flush=True)
    rows = []
    for group, counts in tally.items():
        ratio = f"{np.median(ratios[group]):.2f}" if ratios[group] else "–"
        rows.append((group, *(str(counts[each]) for each in OUTCOMES), ratio))
    print(text.table([("", *OUTCOMES, "median time over the ladder's"), *rows]))
    shares = {
        group: counts["disagrees" if "twins" in group else "agrees"] / counts.total()
        for group, counts in tally.items()
    }
    return not false and all(shares[group] >= FLOORS.get(group, 0) for group in shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*settings.PARTS, "crossings"])
    parser.add_argument("--names", nargs="+", help="Run only the cases of these names.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timed", action="store_true", help="Also check each fixed ladder.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    passed = True
    for part in options.only or [*settings.PARTS, "crossings"]:
        if part == "crossings":
            passed &= crossings.measured(options.seed)
            continue
        cases = settings.PARTS[part](options.seed)
        chosen = (case for case in cases if case.name in (options.names or [case.name]))
        passed &= verdicts(chosen, options.timed)
    raise SystemExit(not passed)


if __name__ == "__main__":
    main()
