"""Time the public functions against their peers in one run. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.speed
"""

import platform
import time

import numpy as np
from scipy import stats

import discrete
import limits
from benchmarks import peers
from limitcore import ProductTarget, text
from tests.reference import QUADRATIC, schedule

STEPS, ROUNDS = 1000, 7


def euler():
    sde, paths = limits.JumpDiffusion(drift="x - x**3", diffusion="1"), 16_384

    def ours():
        return limits.solve(sde, x0=0.0, save_at=[10.0], dt=0.01, replicas=paths, rng=0).values

    return (
        "Euler path-step",
        "diffrax",
        8,
        paths * STEPS,
        ours,
        peers.diffrax_setups(paths, STEPS, 0.01),
    )


def metropolis():
    target, dim, chains = ProductTarget("x**4/4 + x**2/2"), 256, 256

    def ours():
        return discrete.rwm(
            target, ell=1.0, dim=dim, x0=0.0, save_at=[STEPS / dim], replicas=chains, rng=0
        ).values

    setups = peers.blackjax_setups(chains, dim, STEPS, np.sqrt(2 / dim))
    return "RWM coordinate-step", "BlackJAX", 8, chains * dim * STEPS, ours, setups


def projected():
    plan, replicas = schedule(0.8, 0.7, 0.5), 32_768

    def ours():
        return discrete.lpsa(QUADRATIC, plan, save_at=[STEPS], replicas=replicas, rng=0).values[
            ..., 0
        ]

    setups = peers.numpy_lpsa_setups(QUADRATIC, plan, replicas, STEPS)
    return "LPSA replica-step", "NumPy", 10, replicas * STEPS, ours, setups


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def main():
    print(f"{peers.CORES} cores, {platform.machine()}, float64, median of {ROUNDS} rounds")
    rows, short = [("", "limitlab, ns", "peer", "peer, ns", "ratio", "range", "needed")], False
    for case in (euler, metropolis, projected):
        name, peer, needed, units, ours, setups = case()
        mine, trials = ours().ravel(), {}
        for label, setup in setups.items():
            theirs = setup().ravel()  # This call compiles.
            if theirs.dtype != np.float64 or stats.ks_2samp(mine, theirs).pvalue < 1e-4:
                raise SystemExit(f"{peer} ({label}) did not solve the same problem.")
            trials[label] = min(seconds(setup), seconds(setup))
            print(f"  {peer}, {label}: {1e9 * trials[label] / units:.1f} ns")
        fastest = setups[min(trials, key=trials.get)]
        # Taking turns exposes both sides to the same load.
        times = np.array([(seconds(ours), seconds(fastest)) for _ in range(ROUNDS)]) * 1e9 / units
        (own, other), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
        spread = f"{ratios.min():.1f} to {ratios.max():.1f}"
        rows.append(
            (name, f"{own:.2f}", peer, f"{other:.1f}", f"{other / own:.1f}", spread, str(needed))
        )
        short |= other / own < needed
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
