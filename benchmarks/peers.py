"""The peers, each in every set-up that could be its fastest. All work in float64 on all cores.

A set-up is a function of no arguments that returns the final states as a NumPy array.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

CORES = jax.device_count()


def jax_setups(batches, count):
    """Each batch(key, size), with each generator, on one XLA device and on one for each core."""
    setups = {}
    for (name, batch), generator in product(batches.items(), ("threefry2x32", "rbg")):
        key = jax.random.key(0, impl=generator)
        whole = jax.jit(lambda k, batch=batch: batch(k, count))
        shared = jax.pmap(lambda k, batch=batch: batch(k, count // CORES))
        keys = jax.random.split(key, CORES)
        setups[f"{name}, {generator}, jit"] = lambda f=whole, k=key: np.asarray(f(k))
        setups[f"{name}, {generator}, pmap"] = lambda f=shared, k=keys: np.asarray(f(k))
    return setups


POTENTIALS = {
    "x**4/4 + x**2/2": lambda x: x**4 / 4 + x**2 / 2,
    "log(1 + exp(x)) + x**2/2": lambda x: jnp.log(1 + jnp.exp(x)) + x**2 / 2,
}


SAMPLERS = {
    "RWM": lambda density, dim, sd: blackjax.additive_step_random_walk.normal_random_walk(
        density, sd
    ),
    "Barker": lambda density, dim, sd: blackjax.barker(density, sd),
    "HMC": lambda density, dim, h: blackjax.hmc(density, h, jnp.ones(dim), round(1 / h)),
}
"""Each from its step size. HMC's leapfrog steps fill a length of 1."""


def blackjax_setups(potential, chains, dim, steps, sd, name="RWM", x0=0.0):
    sampler = SAMPLERS[name](lambda x: -jnp.sum(POTENTIALS[potential](x)), dim, sd)

    def chain(key):
        def step(state, k):
            return sampler.step(k, state)[0], None

        return jax.lax.scan(step, sampler.init(jnp.full(dim, x0)), jax.random.split(key, steps))[
            0
        ].position[0]

    def mapped(key, size):
        return jax.vmap(chain)(jax.random.split(key, size))

    def in_batches(key, size):
        return jax.lax.map(chain, jax.random.split(key, size), batch_size=16)

    return jax_setups({"vmap": mapped, "batches of 16": in_batches}, chains)


def numpy_lpsa_setups(problem, schedule, replicas, steps):
    """A loop over steps with no temporaries that can be avoided, and NumPy's fastest generator."""
    n = np.arange(1, steps + 1)
    etas, chances = schedule.step_size(n), schedule.probability(n)
    dim, projector = problem.dim, problem.feasible.projector
    # One product gives the whole step, from the stacked state, noise and constant.
    pull = np.hstack(
        [problem.hessian, np.linalg.cholesky(problem.noise_cov), problem.linear[:, None]]
    )
    updates = np.eye(dim, 2 * dim + 1) - etas[:, None, None] * pull

    def batch(seed, size):
        rng = np.random.Generator(np.random.SFC64(seed))
        now, after, coins = (
            np.ones((2 * dim + 1, size)),
            np.ones((2 * dim + 1, size)),
            np.empty(size),
        )
        now[:dim] = 0
        for update, chance in zip(updates, chances, strict=True):
            rng.standard_normal(out=now[dim:-1])
            np.matmul(update, now, out=after[:dim])
            hit = np.flatnonzero(rng.random(out=coins) < chance)
            after[:dim, hit] = projector @ after[:dim, hit]
            now, after = after, now
        return now[0]

    def run(pieces):
        with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
            return np.concatenate(
                list(pool.map(batch, range(pieces), [replicas // pieces] * pieces))
            )

    return {
        f"{pieces} batches on threads": lambda p=pieces: run(p) for pieces in (1, CORES, 2 * CORES)
    }
