"""Timing two sides fairly.

A least ratio guards against regression, and is about a fifth below what Zen 3 gives.
"""

import time

import numpy as np

ROUNDS = 7


def seconds(function):
    began = time.perf_counter()
    function()
    return time.perf_counter() - began


def least_seconds(function, patience=0.2):
    """After a call that may compile. A short call is repeated for `patience` seconds."""
    function()
    times = [seconds(function)]
    while sum(times) < patience:
        times.append(seconds(function))
    return min(times)


def in_turns(*functions):
    """Taking turns exposes all of them to the same load."""
    return np.array([list(map(seconds, functions)) for _ in range(ROUNDS)])


def race(ours, setups, units, same_law):
    """The ratio to the peer's fastest set-up. Then, as text: both times, it and its range."""
    mine, trials = ours(), {}
    for label, setup in setups.items():
        theirs = setup()  # This call compiles.
        if theirs.dtype != np.float64 or not same_law(mine, theirs):
            raise SystemExit(f"The peer ({label}) did not solve the same problem.")
        trials[label] = min(seconds(setup), seconds(setup))
        print(f"  {label}: {1e9 * trials[label] / units:.1f}", flush=True)
    times = in_turns(ours, setups[min(trials, key=trials.get)]) * 1e9 / units
    (own, other), ratios = np.median(times, axis=0), times[:, 1] / times[:, 0]
    spread = f"{ratios.min():.1f} to {ratios.max():.1f}"
    return other / own, (f"{own:.3g}", f"{other:.3g}", f"{other / own:.1f}", spread)
