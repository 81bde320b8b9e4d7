"""The samplers' studies, solver, burn-in and memory. Exits with 1 if a figure is out of bounds.

uv run python -m benchmarks.samplers
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import compare
import discrete
import limits
from benchmarks.timing import seconds
from limitcore import text
from tests.reference import DOUBLE_WELL, GAUSSIAN

STUDIES = ("rwm-stationary", "rwm-double-well", "rwm-bridge-stationary", "rwm-bridge")
STUDIES += ("hmc-stationary", "mala-cold", "mala-stalled")


def studies():
    """Each is a fresh command with an empty kernel cache."""
    yield True, ("study", "verdict", "seconds", "largest interval's end, in tolerances")
    for name in (
        *STUDIES,
        *(f"wrong-{name}" for name in STUDIES),
        "rwm-hilbert",
        "mala-stationary",
    ):
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "limitlab", "run", name, "--quiet", "--out", out]
            began = time.perf_counter()
            subprocess.run(command, env=os.environ | {"LIMITLAB_CACHE": out}, check=False)
            took = time.perf_counter() - began
            study = json.loads(Path(out, "results.json").read_text())["studies"][0]
        worst = max(
            distance["high"] / check["tolerance"][kind]
            for check in study["checks"]
            for kind in ("ks", "w1")
            if (distance := check["rungs"][-1][kind])
        )
        wanted = "disagrees" if name.startswith("wrong") else "agrees"
        yield (
            study["verdict"] == wanted and took < 60,
            (name, study["verdict"], f"{took:.0f}", f"{worst:.2f}"),
        )


def fokker_planck():
    yield True, ("Fokker–Planck from", "seconds for t = 0.5 to 4", "KS error", "its own estimate")
    limits.rwm_limit(GAUSSIAN, ell=1, x0=1.0).law(1)  # Imports.
    for x0 in (0.0, 2.0, 10.0):
        exact, began = limits.rwm_limit(GAUSSIAN, ell=1, x0=x0), time.perf_counter()
        solved = limits.rwm_limit(GAUSSIAN, ell=1, x0=x0, solver="fokker-planck")
        laws = {t: solved.law(t) for t in (0.5, 1, 2, 4)}
        took, levels = time.perf_counter() - began, np.linspace(1e-6, 1 - 1e-6, 100_001)
        error = max(
            np.abs(law.cdf(exact.law(t).ppf(levels)) - levels).max() for t, law in laws.items()
        )
        estimate = max(law.error for law in laws.values())
        yield (
            error < 1e-4 and took < 1,
            (f"{x0:g}", f"{took:.2f}", f"{error:.1e}", f"{estimate:.1e}"),
        )


def burn_ins():
    yield True, ("target", "x0", "ell", "predicted steps", "chains at N = 1,024", "gap")
    for target, x0 in ((GAUSSIAN, 2.0), (GAUSSIAN, 10.0), (DOUBLE_WELL, 10.0)):
        plan = limits.rwm_plan(target, dim=1024, x0=x0)
        for name, predicted in plan.burn_ins.items():
            steps = compare.try_burn_in(plan, of=name).steps
            gap = steps.value / predicted.steps - 1
            measured = "{:,.0f} [{:,.0f}, {:,.0f}]".format(*steps)
            yield (
                abs(gap) < 0.1,
                (
                    target.potential,
                    f"{x0:g}",
                    name,
                    f"{predicted.steps:,}",
                    measured,
                    f"{gap:+.1%}",
                ),
            )


def memory():
    yield True, ("steps, for 256 chains of N = 16", "seconds", "peak of allocated memory, MB")
    peaks = []
    for steps in (16, 10**5, 10**6, 10**7):
        options = {"ell": 1, "dim": 16, "x0": 0.0, "save_at": [steps / 16], "replicas": 256}
        tracemalloc.start()
        took = seconds(lambda options=options: discrete.rwm(DOUBLE_WELL, **options))
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        if steps > 16:  # The first run compiles.
            yield peaks[-1] < 1.5 * peaks[1], (f"{steps:,}", f"{took:.1f}", f"{peaks[-1]:.2f}")


def main():
    failed = False
    for part in (fokker_planck, burn_ins, memory, studies):
        passes, rows = zip(*part(), strict=True)
        print(text.table(rows), end="\n\n", flush=True)
        failed |= not all(passes)
    raise SystemExit(failed)


if __name__ == "__main__":
    main()
