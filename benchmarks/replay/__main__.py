"""Put today's rule to the stored measurements. Exits with 1 if right claims disagree.

uv run python -m benchmarks.replay [NAME ...] [--list VERDICT]

A benchmark stores its measurements when it is run with --record.
"""

import argparse
from collections import Counter, defaultdict

from benchmarks.replay import store
from compare import Verdict
from limitcore import text


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(store.names()))
    parser.add_argument("--list", choices=list(Verdict), help="Name the studies with this verdict.")
    options = parser.parse_args()
    tally, refuted = defaultdict(Counter), 0
    for name in options.names or store.names():
        for study in store.read(name):
            verdict = study.verdict
            tally[f"{'Right' if study.is_right else 'Wrong'}: {study.group}"][verdict] += 1
            # Of the calibration's repetitions a few may, by chance. It has its own bounds.
            if not name.startswith("calibration"):
                refuted += study.is_right and verdict == Verdict.DISAGREES
            if verdict == options.list:
                print(f"{study.group}: {study.name}")
    verdicts = list(Verdict)[::-1]
    rows = [(group, *(str(counts[v]) for v in verdicts)) for group, counts in tally.items()]
    print(text.table([("", *verdicts), *rows]))
    raise SystemExit(bool(refuted))


if __name__ == "__main__":
    main()
