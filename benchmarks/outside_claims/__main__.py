"""Verdicts on right claims and their wrong twins. Exits with 1 if a count is out of bounds.

uv run python -m benchmarks.outside_claims [--only NAME ...] [--seed 0] [--record]
"""

import argparse
import time
import zlib
from collections import Counter

from benchmarks.outside_claims import fluids, learning, populations, reviewed, sums
from benchmarks.replay import store
from limitcore import InputError, text

PARTS = (fluids, learning, populations, sums, reviewed)
CLAIMS = {each.name: each for part in PARTS for each in part.CLAIMS}
OUTCOMES = ("agrees", "approaching", "inconclusive", "disagrees", "refused")
LEAST_SHARE = 0.9


def outcome(claim, data, twin, seed):
    """The verdict, and the result or the refusal behind it."""
    try:
        result = claim.result(data, twin=twin, seed=seed)
    except InputError as error:
        return "refused", error
    return str(result.verdict), result


def within_bounds(right, wrong):
    least = LEAST_SHARE * right.total()
    misjudged = right["disagrees"] + wrong["agrees"]
    return not misjudged and min(right["agrees"], wrong["disagrees"]) >= least


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CLAIMS), metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true", help="Store the measurements.")
    options = parser.parse_args()
    right, wrong, studies = Counter(), Counter(), []
    print(f"{'claim':<25}{'right':<14}{'twin':<14}CPU seconds")
    for name in options.only or CLAIMS:
        claim, began = CLAIMS[name], time.process_time()
        seed = zlib.crc32(f"{name} {options.seed}".encode())
        data = claim.data(seed)
        (first, why), (second, why_not) = (outcome(claim, data, t, seed) for t in (False, True))
        right[first] += 1
        wrong[second] += 1
        print(f"{name:<25}{first:<14}{second:<14}{time.process_time() - began:.1f}", flush=True)
        for verdict, result, group in (
            (first, why, "outside claims"),
            (second, why_not, "their twins"),
        ):
            if verdict != "refused":
                studies.append(store.Study.of(result, group, name, is_right=result is why))
        for missed, details in ((first != "agrees", why), (second != "disagrees", why_not)):
            if missed:
                print("    " + str(details).replace("\n", "\n    "), flush=True)
    rows = [
        [label, *(str(found[each]) for each in OUTCOMES)]
        for label, found in (("right claims", right), ("twins", wrong))
    ]
    print(text.table([["", *OUTCOMES], *rows]))
    if options.record:
        store.write("outside-claims", studies)
    raise SystemExit(not within_bounds(right, wrong))


if __name__ == "__main__":
    main()
