"""Judge BlackJAX's HMC by its log acceptance ratios, and measure its best step.

uv run --group benchmarks python examples/blackjax_hmc.py
"""

from functools import partial

import blackjax
import jax
import jax.numpy as jnp
import numpy as np

import compare
import limits
from limitcore import ProductTarget, Run

jax.config.update("jax_enable_x64", True)
TARGET, ELL, LENGTH = ProductTarget("x**2/2 + x**4/4"), 1.0, 1.0


def log_density(x):
    return -jnp.sum(x**2 / 2 + x**4 / 4)


@partial(jax.jit, static_argnames="transitions")
def chains(starts, keys, step, leapfrog_steps, transitions):
    sampler = blackjax.hmc(log_density, step, jnp.ones(starts.shape[1]), leapfrog_steps)

    def transition(state, key):
        after, info = sampler.step(key, state)
        # info.acceptance_rate stops at 1, so the ratio is taken from the two energies.
        log_ratio = jnp.sum(info.momentum**2) / 2 - state.logdensity - info.energy
        squared_jump = jnp.sum((after.position - state.position) ** 2)
        return after, (after.position[:2], log_ratio, squared_jump)

    def chain(start_and_key):
        start, key = start_and_key
        return jax.lax.scan(transition, sampler.init(start), jax.random.split(key, transitions))[1]

    return jax.lax.map(chain, (starts, keys), batch_size=64)


def blackjax_run(dim, leapfrog_steps, replicas, transitions=2, too_wide=1.0):
    step, seed = too_wide * LENGTH / leapfrog_steps, dim + leapfrog_steps
    starts = TARGET.law.rvs((replicas, dim), random_state=seed)
    keys = jax.random.split(jax.random.key(seed), replicas)
    records = chains(starts, keys, step, leapfrog_steps, transitions)
    values, ratios, jumps = map(np.asarray, records)
    times = np.arange(1, transitions + 1)
    return Run(values, times, size=dim, log_ratio=ratios, step_size=step, squared_jump=jumps)


# In N = k⁴ dimensions, k steps of ELL/N^(1/4) fill the length exactly.
limit = limits.hmc_limit(TARGET, ell=ELL, length=LENGTH)
right, wrong = (
    compare.check(
        [blackjax_run(k**4, k, 16_384, too_wide=factor) for k in (2, 4, 6)], limit, tolerance=0.03
    )
    for factor in (1.0, 1.1)
)
print(f"{right}\n\nWith steps 1.1 times too long: {wrong.verdict}. {wrong.summary}\n")

steps = {256: (2, 3, 4, 6), 1296: (3, 4, 5, 6, 8), 6561: (5, 6, 7, 9, 12)}
runs = [blackjax_run(dim, count, 1024, 4) for dim, counts in steps.items() for count in counts]
measured = compare.efficiency(runs, power=1)  # A transition costs 1/h gradients.
print(f"{measured}\nThe plan: {limits.hmc_plan(TARGET, dim=6561, length=LENGTH)}")
raise SystemExit((right.verdict, wrong.verdict) != ("agrees", "disagrees"))
