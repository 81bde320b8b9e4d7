"""Time the confirmation of a bias. Exits with 1 if it is too slow, or the controls gain too little.

uv run python -m benchmarks.expectations

The rule is SGD on eˣ − x with unit noise, whose bias is −η/4. The time is that of a first call in a
new process, with an empty cache of kernels. So it includes the imports and all compiling.
"""

import os
import subprocess
import sys
import tempfile
import time

from scipy import stats

from discrete.rules.time_averages import AveragedRule
from limitcore import text
from tests.means import EXPONENTIAL, mean_of_exponential_sgd

MOST_SECONDS = 10
LEAST_GAIN = 125
"""The factor by which the control variates must cut the variance of a time average at η = 0.05."""
FIRST_CALL = """
import limitlab as ll
from tests.means import EXPONENTIAL

claim = ll.Expectation(of="x[0]", term=lambda eta: -eta / 4)
print(ll.verify(EXPONENTIAL, claim, rng=0, progress=False).verdict)
"""


def first_call(cache):
    """Give the verdict, the seconds and the CPU seconds of a new process."""
    environment = os.environ | {"LIMITLAB_CACHE": cache}
    began, before = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-c", FIRST_CALL]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return done.stdout.strip(), time.perf_counter() - began, sum(os.times()[2:4]) - before


def main():
    rows = [("η", "E x/η, exact", "time average", "with controls", "variance, times less")]
    for eta in (0.2, 0.1, 0.05):
        averages = AveragedRule(EXPONENTIAL, "x[0]", None).run(eta, 8192, 0, {}).time_averages
        both = [each.mean(axis=1) / eta for each in (averages.halves, averages.controlled())]
        gain = both[0].var() / both[1].var()
        cells = (f"{each.mean():.4f} ± {stats.sem(each):.4f}" for each in both)
        rows.append((str(eta), f"{mean_of_exponential_sgd(eta) / eta:.4f}", *cells, f"{gain:.0f}"))
    print(text.table(rows))
    with tempfile.TemporaryDirectory() as cache:
        cold, warm = first_call(cache), first_call(cache)
    for name, (verdict, seconds, cpu) in (("With compiling", cold), ("From the cache", warm)):
        print(f"{name}: {verdict} in {seconds:.1f} s, and {cpu:.1f} s of CPU time.")
    raise SystemExit(bool(cold[0] != "agrees" or cold[1] > MOST_SECONDS or gain < LEAST_GAIN))


if __name__ == "__main__":
    main()
