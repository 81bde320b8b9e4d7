"""Bring an Optax optimiser as an update rule, and check Adam against its limit.

uv run --group benchmarks python examples/optax_adam.py
"""

import jax
import numpy as np
import optax

import compare
import discrete
import limits
from limitcore import UpdateRule

jax.config.update("jax_enable_x64", True)  # The limit is measured by small differences.


def optax_rule(optimiser, gradient, x0):
    """Give the optimiser a learning rate of 1, since limitlab multiplies its update by η."""
    leaves, structure = jax.tree.flatten(optimiser.init(np.array(x0, float)))
    names = [f"state {i}" for i in range(len(leaves))]
    update = jax.jit(jax.vmap(optimiser.update))

    def direction(x, memory, eta, rng):
        state = jax.tree.unflatten(structure, [memory[name] for name in names])
        step, state = update(gradient(x, rng), state, x)
        return np.asarray(step), dict(zip(names, jax.tree.leaves(state), strict=True))

    return UpdateRule(direction, x0, dict(zip(names, map(np.asarray, leaves), strict=True)))


def gradient(x, rng):
    return x - 1 + rng.standard_normal(x.shape)


rule = optax_rule(optax.adam(1.0, b1=0.5, b2=0.9), gradient, x0=[0.0])
limit = limits.rule_limit(rule, compiled=False)
runs = discrete.iterate(rule, step_sizes=[0.1, 0.03, 0.01], rng=0, compiled=False)
print(limit, compare.check(runs, limit), sep="\n")
