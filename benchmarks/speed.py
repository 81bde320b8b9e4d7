"""Time the public functions against their peers in one run. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.speed [rwm] [hmc] [barker] [lpsa] [euler]

Two cores of Zen 3 draw a normal every 0.5 ns, and that is most of the simplest kernels' time. In
runs this short, up to a third of the time goes to setting up and storing the replicas.
"""

import platform
import sys
from functools import partial

from scipy import stats

import discrete
import limits
from benchmarks import peers
from benchmarks.solvers import diffrax_peer
from benchmarks.solvers.problems import PROBLEMS, UNTIL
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
FLOORS = {
    "RWM": {16: 10, 64: 10, 256: 8.4, 1024: 11, 4096: 12},
    "HMC": {16: 5.7, 256: 4, 4096: 9},
    "Barker": {16: 3.4, 256: 4.2, 4096: 5.4},
}
"""The least ratio at each N. It is a fifth below what a CPU without AVX-512 gives."""


def metropolis(dim, needed, potential="x**4/4 + x**2/2", sampler="RWM"):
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
    return "LPSA replica-step", "NumPy", 3.9, replicas * STEPS, ours, setups


def euler():
    well, paths, steps = PROBLEMS[0], 16_384, 1000
    equation = well.as_formulas()

    def ours():
        options = {"dt": UNTIL / steps, "solver": "euler", "replicas": paths, "rng": 0}
        return limits.solve(equation, x0=well.x0, save_at=[UNTIL], **options).values

    found = diffrax_peer.setups(well, "Euler", paths)
    setups = {label: partial(setup, steps) for label, setup in found.items()}
    return "Euler path-step, a double well", "diffrax", 12, paths * steps, ours, setups


def same_law(mine, theirs):
    return stats.ks_2samp(mine.ravel(), theirs.ravel()).pvalue >= 1e-4


def main():
    print(f"{peers.CORES} cores, {platform.machine()}, float64, median of {ROUNDS} rounds")
    rows, short = [("", "peer", "limitlab, ns", "peer, ns", "ratio", "range", "needed")], False
    cases = {
        name.lower(): [partial(metropolis, *pair, sampler=name) for pair in floors.items()]
        for name, floors in FLOORS.items()
    }
    cases["rwm"].append(partial(metropolis, 256, 5, "log(1 + exp(x)) + x**2/2"))
    cases |= {"lpsa": [projected], "euler": [euler]}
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
