"""Time `tune` on the logistic posterior of anes96, beside the same grids of steps in BlackJAX.

uv run --group benchmarks python -m benchmarks.tuning

The peer has as many chains, and takes as many steps in each: the same number at each step size
that `tune` tried, and random-walk steps in place of all the warm-up's. Our time also holds the
warm-up's gradients, the tests of mixing and the intervals. Neither holds compilation. The peer's
fastest set-up is chosen on a tenth of the steps. Exits with 1 if a ratio is too low.
"""

import platform

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import limitlab as ll
from benchmarks import peers
from benchmarks.timing import ROUNDS, least_seconds, race
from limitcore import text

FEATURES = ["logpopul", "TVnews", "selfLR", "ClinLR", "DoleLR", "PID", "age", "educ", "income"]
FORMS = {
    "log(1 + exp(−s))": (lambda scores: -jnp.log(1 + jnp.exp(-scores)), 1.9),
    "jax.nn.log_sigmoid": (jax.nn.log_sigmoid, 8.2),
}
"""The peer's log likelihood of a row, and the least ratio. The faster one can overflow."""


def blackjax_setups(model, likelihood, states, sizes):
    """Each gives the squared jump of every chain in every step."""
    posterior = model.posterior()
    rows, states, sizes = map(jnp.asarray, (posterior.rows, states, sizes))

    def density(w):
        return jnp.sum(likelihood(rows @ w)) - posterior.precision * (w @ w) / 2

    def step(state, key_and_size):
        key, size = key_and_size
        sampler = blackjax.additive_step_random_walk.normal_random_walk(density, size)
        new, _ = sampler.step(key, state)
        return new, jnp.sum((new.position - state.position) ** 2)

    def chain(key):
        first, rest = jax.random.split(key)
        start = states[jax.random.randint(first, (), 0, len(states))]
        state = blackjax.additive_step_random_walk.init(start, density)
        return jax.lax.scan(step, state, (jax.random.split(rest, len(sizes)), sizes))[1]

    def mapped(key, size):
        return jax.vmap(chain)(jax.random.split(key, size))

    def in_batches(key, size):
        return jax.lax.map(chain, jax.random.split(key, size), batch_size=16)

    return peers.jax_setups({"vmap": mapped, "batches of 16": in_batches}, len(states))


def main():
    voters = ll.read_data("anes96")
    model = ll.Logistic.from_table(voters, label="vote", features=FEATURES, ridge=0.001)
    tuned = ll.tune(model, rng=0)
    chains = len(tuned.states)
    grids = np.repeat(*map(np.array, zip(*tuned.tried, strict=True)))
    sizes = np.append(np.full(tuned.steps - len(grids), tuned.step.value), grids)

    def same_curve(mine, theirs):
        """At each step of the scan, the mean squared jumps agree within five standard errors."""
        jumps = theirs.reshape(chains, len(sizes))
        for step, rate, jump, error in mine.curve:
            means = jumps[:, sizes == step].mean(axis=1)
            allowed = 5 * np.hypot(error, means.std() / chains**0.5)
            if rate > 0.02 and abs(means.mean() - jump) > allowed:
                return False
        return True

    print(f"{platform.processor() or platform.machine()}, {peers.CORES} cores, {ROUNDS} rounds")
    print(f"{chains} chains of {tuned.steps:,} steps, of which {len(grids):,} are on the grids.")
    rows = [("BlackJAX's likelihood", "tune, ms", "BlackJAX, ms", "ratio", "range", "floor")]
    is_too_low = False
    for name, (likelihood, floor) in FORMS.items():
        short = blackjax_setups(model, likelihood, tuned.states, sizes[::10])
        fastest = min(short, key=lambda label: least_seconds(short[label]))
        setup = blackjax_setups(model, likelihood, tuned.states, sizes)[fastest]
        ratio, row = race(lambda: ll.tune(model, rng=0), {fastest: setup}, 1e6, same_curve)
        rows.append((name, *row, f"{floor:g}"))
        is_too_low |= ratio < floor
    print(text.table(rows))
    raise SystemExit(int(is_too_low))


if __name__ == "__main__":
    main()
