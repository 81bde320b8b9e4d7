"""Time compiled update rules against JAX and NumPy in one run. Exits with 1 if a ratio is too low.

uv run --group benchmarks python -m benchmarks.rules

Our time is measured again beside each peer, and the table has the mean of the two. With only AVX2,
as on Zen 3, a block of 32 replicas takes half of the vector registers for each value. So a step
with many values, such as TD's, spends much of its time moving them to memory and back.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

import discrete
from benchmarks import peers
from benchmarks.speed import same_law
from benchmarks.timing import least_seconds, race
from limitcore import Quadratic, Schedule, rules, text
from tests import rules as known
from tests.rules import FEATURES, MOVES, REWARDS, H

REPLICAS, STEPS, ETA = 32_768, 2048, 0.01
FLOORS = {
    "JAX": {"Adam": 3.7, "RMSProp": 8.8, "TD(0)": 1.4, "Gossip": 7.8},
    "NumPy": {"Adam": 3.6, "RMSProp": 4.6, "TD(0)": 5.8, "Gossip": 3.8},
}
"""The least ratios. They are a fifth below what a CPU without AVX-512 gives."""
TRIAL_STEPS = 64
"""On which the peer's fastest set-up is chosen."""
RING = (2 * np.eye(4) + np.roll(np.eye(4), 1, 0) + np.roll(np.eye(4), -1, 0)) / 4
CURVATURES = np.array([0.5, 1.0, 2.0, 4.0])
BELOW = MOVES.cumsum(axis=1)

# A peer's step is written for replicas along the last axis, which is the faster layout for both.
# Each takes the array library, the state, the noise, and a way to look up a table of three.


def adam(xp, state, noise, look_up):
    x, m, v = state
    gradient = H @ x + (noise - 1)
    m, v = 0.8 * m + 0.2 * gradient, 0.9 * v + 0.1 * gradient**2
    return x - ETA * m / (xp.sqrt(v) + 1e-8), m, v


def rmsprop(xp, state, noise, look_up):
    x, v = state
    gradient = CURVATURES[:, None] * x + noise
    v = 0.9 * v + 0.1 * gradient**2
    return x - ETA * gradient / (xp.sqrt(v) + 1e-8), v


def td(xp, state, noise, look_up):
    x, here = state
    there = (noise > look_up(BELOW[:, 0], here)).astype(int) + (noise > look_up(BELOW[:, 1], here))
    now, then = ([look_up(column, s) for column in FEATURES.T] for s in (here, there))
    error = look_up(REWARDS, here) + sum((0.5 * then[j] - now[j]) * x[j] for j in range(2))
    return x + ETA * error * xp.stack(now), there


def gossip(xp, state, noise, look_up):
    """The state is (coordinates, agents, replicas), after the agents' mean."""
    x = state[1]
    x = RING @ (x - ETA * ((H @ x.reshape(2, -1)).reshape(x.shape) + noise))
    return state[0], x


def filled(count, *shapes_and_values):
    return tuple(np.full((*shape, count), value) for shape, value in shapes_and_values)


CASES = {
    "Adam": (
        known.ADAM,
        adam,
        lambda n: (np.tile([[1.0], [0.0]], n), *filled(n, ((2,), 0.0), ((2,), 1.0))),
        ("exponential", (2,)),
        lambda state: state[0][0],
    ),
    "RMSProp": (
        rules.rmsprop(Quadratic(np.diag(CURVATURES), noise_cov=1.0), 0.9),
        rmsprop,
        lambda n: filled(n, ((4,), 0.0), ((4,), 0.0)),
        ("normal", (4,)),
        lambda state: state[0][0],
    ),
    "TD(0)": (
        known.td(),
        td,
        lambda n: filled(n, ((2,), 0.0), ((), 0)),
        ("uniform", ()),
        lambda state: state[0][0],
    ),
    "Gossip": (
        rules.gossip(Quadratic(H, noise_cov=1.0), RING),
        gossip,
        lambda n: filled(n, ((0,), 0.0), ((2, 4), 0.0)),
        ("normal", (2, 4)),
        lambda state: state[1][0].mean(axis=0),
    ),
}


def jax_setups(steps, step, start, noise, result):
    draw, shape = getattr(jax.random, noise[0]), noise[1]
    look_ups = {
        "gather": lambda table, s: jnp.asarray(table)[s],
        "select": lambda table, s: jnp.where(s == 0, table[0], jnp.where(s == 1, *table[1:])),
    }

    def scanned(look_up, key, count):
        def one(state, k):
            return step(jnp, state, draw(k, (*shape, count)), look_up), None

        return result(jax.lax.scan(one, start(count), jax.random.split(key, steps))[0])

    def in_batches(look_up, size, key, count):
        keys = jax.random.split(key, max(count // size, 1))
        return jax.lax.map(lambda k: scanned(look_up, k, min(size, count)), keys).ravel()

    ways = look_ups.items() if step is td else [("scan", None)]
    batches = {
        f"{name}, batches of {size}": partial(in_batches, look_up, size)
        for (name, look_up), size in product(ways, (1024, REPLICAS))
    }
    return peers.jax_setups(batches, REPLICAS)


def numpy_setups(steps, step, start, noise, result):
    method = {"uniform": "random"}.get(noise[0], f"standard_{noise[0]}")

    def batch(seed, count):
        draw = getattr(np.random.Generator(np.random.SFC64(seed)), method)
        state, drawn = start(count), np.empty((*noise[1], count))
        for _ in range(steps):
            state = step(np, state, draw(out=drawn), np.ndarray.take)
        return result(state)

    def run(pieces):
        with threadpool_limits(1), ThreadPoolExecutor(peers.CORES) as pool:
            return np.concatenate(
                list(pool.map(batch, range(pieces), [REPLICAS // pieces] * pieces))
            )

    return {
        f"{k * peers.CORES} batches on threads": partial(run, k * peers.CORES) for k in (1, 2, 4)
    }


def ours(rule):
    """The whole public call, which also traces the rule and checks its kernel."""
    run = discrete.iterate(rule, Schedule.constant(ETA), save_at=[STEPS], replicas=REPLICAS, rng=0)
    return run.values[:, 0, 0]


def main():
    rows, short = (
        [("a replica's step", "peer", "limitlab, ns", "peer, ns", "ratio", "range")],
        False,
    )
    for (name, (rule, *parts)), (peer, setups) in product(
        CASES.items(), {"JAX": jax_setups, "NumPy": numpy_setups}.items()
    ):
        print(name, peer)
        trials = {label: least_seconds(each) for label, each in setups(TRIAL_STEPS, *parts).items()}
        best = min(trials, key=trials.get)
        fastest = {best: setups(STEPS, *parts)[best]}
        ratio, cells = race(partial(ours, rule), fastest, REPLICAS * STEPS, same_law)
        rows.append((name, peer, *cells))
        short |= ratio < FLOORS[peer][name]
    print(text.table(rows))
    raise SystemExit(bool(short))


if __name__ == "__main__":
    main()
