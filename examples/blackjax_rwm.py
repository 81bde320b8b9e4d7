"""Judge an independent sampler, BlackJAX's random walk, against limitlab's limit.

uv run --group benchmarks python examples/blackjax_rwm.py
"""

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import compare
import limits
from limitcore import ProductTarget, Run

jax.config.update("jax_enable_x64", True)
ELL, X0, TIMES, CHAINS = 1.0, 2.0, (0.5, 1.0), 32_768


def blackjax_run(dim):
    walk = blackjax.additive_step_random_walk.normal_random_walk(
        lambda x: -jnp.sum(x**4 / 4 - x**2 / 2), ELL * np.sqrt(2 / dim)
    )

    def step(state, key):
        return walk.step(key, state)[0], None

    def half_a_unit_of_time(state, key):
        state = jax.lax.scan(step, state, jax.random.split(key, dim // 2))[0]
        # Keep two coordinates, so that their independence is checked too.
        return state, state.position[:2]

    def chain(key):
        keys = jax.random.split(key, len(TIMES))
        return jax.lax.scan(half_a_unit_of_time, walk.init(jnp.full(dim, X0)), keys)[1]

    keys = jax.random.split(jax.random.key(dim), CHAINS)
    return Run(np.asarray(jax.lax.map(chain, keys, batch_size=64)), TIMES, size=dim)


runs, target = [blackjax_run(dim) for dim in (16, 64, 256)], ProductTarget("x**4/4 - x**2/2")
right = compare.check(runs, limits.rwm_limit(target, ell=ELL, x0=X0))
wrong = compare.check(runs, limits.rwm_limit(target, ell=ELL * 2**0.5, x0=X0))
print(f"{right}\nWith the classical ell in place of ours: {wrong.verdict}.")
raise SystemExit((right.verdict, wrong.verdict) != ("agrees", "disagrees"))
