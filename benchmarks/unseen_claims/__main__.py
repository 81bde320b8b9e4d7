"""Verdicts on claims that the rule was not fitted to. Exits with 1 if a count is out of bounds.

uv run python -m benchmarks.unseen_claims [--seed 0] [--record]
"""

import argparse
import zlib
from collections import Counter, defaultdict

from benchmarks.outside_claims.__main__ import OUTCOMES, outcome
from benchmarks.replay import store
from benchmarks.unseen_claims import near, slow
from limitcore import text

SLOW, TRUE, NEAR = "slow limits", "the limits beside the near twins", "twins that are 5% to 10% off"
MOST_NEAR_TWINS = 2
"""That may agree."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", action="store_true", help="Store the measurements.")
    options = parser.parse_args()
    tally, studies = defaultdict(Counter), []
    for claims, groups in ((slow.CLAIMS, [SLOW]), (near.CLAIMS, [TRUE, NEAR])):
        for claim in claims:
            seed = zlib.crc32(f"{claim.name} {options.seed}".encode())
            data = claim.data(seed)
            for group in groups:
                verdict, result = outcome(claim, data, group == NEAR, seed)
                tally[group][verdict] += 1
                words = getattr(result, "summary", result)
                print(f"{claim.name}, {group}: {verdict}. {words}", flush=True)
                if verdict != "refused":
                    studies.append(
                        store.Study.of(result, group, claim.name, is_right=group != NEAR)
                    )
    rows = [(group, *(str(counts[each]) for each in OUTCOMES)) for group, counts in tally.items()]
    print(text.table([("", *OUTCOMES), *rows]))
    if options.record:
        store.write("unseen-claims", studies)
    refuted = tally[SLOW]["disagrees"] + tally[TRUE]["disagrees"]
    raise SystemExit(bool(refuted) or tally[NEAR]["agrees"] > MOST_NEAR_TWINS)


if __name__ == "__main__":
    main()
