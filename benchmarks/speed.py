"""Time the public functions against their peers in one run. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.speed [rwm] [hmc] [barker] [lpsa]
"""

import platform
import sys
from functools import partial

from scipy import stats

import discrete
from benchmarks import peers
from benchmarks.timing import ROUNDS, race
from limitcore import ProductTarget, text
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.proposals import BARKER, RWM
from tests.reference import QUADRATIC, schedule

STEPS = 256


SAMPLERS = {
    "RWM": (RWM, 1.0, 0.0, STEPS),
    "HMC": (Hamiltonian(1.0), 1.0, 0.7, 32),
    "Barker": (BARKER, 0.3, 0.7, 32),
}
"""Each with its ℓ, a start from which it moves, and its number of steps."""


def metropolis(dim, potential="x**4/4 + x**2/2", needed=8, sampler="RWM"):
    target, chains = ProductTarget(potential), max(2**16 // dim, 128)
    proposal, ell, x0, steps = SAMPLERS[sampler]
    function, save_at = getattr(discrete, sampler.lower()), [steps / proposal.steps_per_time(dim)]

    def ours():
        return function(
            target, ell=ell, dim=dim, x0=x0, save_at=save_at, replicas=chains, rng=0
        ).values

    setups = peers.blackjax_setups(
        potential, chains, dim, steps, proposal.size(ell, dim), sampler, x0
    )
    name = f"{sampler} coordinate-step, {potential}, N = {dim}"
    return name, "BlackJAX", needed, chains * dim * steps, ours, setups


def projected():
    plan, replicas = schedule(0.8, 0.7, 0.5), 32_768

    def ours():
        return discrete.lpsa(QUADRATIC, plan, save_at=[STEPS], replicas=replicas, rng=0).values[
            ..., 0
        ]

    setups = peers.numpy_lpsa_setups(QUADRATIC, plan, replicas, STEPS)
    return "LPSA replica-step", "NumPy", 10, replicas * STEPS, ours, setups


def same_law(mine, theirs):
    return stats.ks_2samp(mine.ravel(), theirs.ravel()).pvalue >= 1e-4


def main():
    print(f"{peers.CORES} cores, {platform.machine()}, float64, median of {ROUNDS} rounds")
    rows, short = [("", "peer", "limitlab, ns", "peer, ns", "ratio", "range", "needed")], False
    samplers = [partial(metropolis, dim) for dim in (16, 64, 256, 1024, 4096)]
    samplers.append(partial(metropolis, 256, "log(1 + exp(x)) + x**2/2", 5))
    cases = {"rwm": samplers, "lpsa": [projected]}
    for other in list(SAMPLERS)[1:]:
        cases[other.lower()] = [
            partial(metropolis, dim, needed=10, sampler=other) for dim in (16, 256, 4096)
        ]
    for case in (case for name in sys.argv[1:] or cases for case in cases[name]):
        name, peer, needed, units, ours, setups = case()
        print(peer)
        ratio, cells = race(ours, setups, units, same_law)
        rows.append((name, peer, *cells, str(needed)))
        short |= ratio < needed
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
