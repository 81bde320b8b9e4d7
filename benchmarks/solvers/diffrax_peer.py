"""diffrax's solvers, in every set-up that could be its fastest."""

from functools import partial
from itertools import product

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np

from benchmarks.solvers.problems import STEPS, UNTIL

CORES = jax.device_count()
_ADDITIVE = ("Euler", "Heun", "SEA", "ShARK", "SRA1")
_MULTIPLICATIVE = ("Euler", "ItoMilstein", "Heun", "SlowRK", "GeneralShARK")
_FINEST = 4 * STEPS[-1]


def schemes(problem):
    return () if problem.rate else _MULTIPLICATIVE if problem.turn else _ADDITIVE


def _solve(problem, scheme, steps, noise):
    """The end states, in the noise's shape: (dim,) or (dim, paths)."""
    solver = getattr(diffrax, scheme)()

    def stacked(function, x):
        return jnp.stack([jnp.broadcast_to(each, x.shape[1:]) for each in function(jnp, *x)])

    def drift(t, x, args):
        if problem.turn and not isinstance(solver, diffrax.AbstractItoSolver):
            return stacked(problem.drift, x) - stacked(problem.turn, x) / 2
        return stacked(problem.drift, x)

    def diffusion(t, x, args):
        if scheme == "ItoMilstein":  # It takes no linear operator.
            return jnp.diag(stacked(problem.noise, x))
        return lineax.DiagonalLinearOperator(stacked(problem.noise, x))

    terms = diffrax.MultiTerm(diffrax.ODETerm(drift), diffrax.ControlTerm(diffusion, noise))
    x0 = jnp.broadcast_to(jnp.array(problem.x0), noise.shape.shape[::-1]).T
    options = {"adjoint": diffrax.ForwardMode(), "max_steps": None, "throw": False}
    return diffrax.diffeqsolve(terms, solver, 0.0, UNTIL, UNTIL / steps, x0, **options).ys[0]


def setups(problem, scheme, paths):
    """Functions from a number of steps to the end states, (paths, dim). None compiles twice."""
    plain = scheme in ("Euler", "Heun", "ItoMilstein")
    area = diffrax.BrownianIncrement if plain else diffrax.SpaceTimeLevyArea

    def solve(key, steps, *shape):
        noise = diffrax.UnsafeBrownianPath((problem.dim, *shape), key, levy_area=area)
        return _solve(problem, scheme, steps, noise)

    def one_system(size, key, steps):
        return solve(key, steps, size).T

    def mapped(size, key, steps):
        return jax.vmap(lambda k: solve(k, steps))(jax.random.split(key, size))

    found = {}
    batches = [mapped] if scheme == "ItoMilstein" else [one_system, mapped]
    for batch, generator in product(batches, ("threefry2x32", "rbg")):
        key, name = jax.random.key(0, impl=generator), f"{batch.__name__}, {generator}"
        whole = jax.jit(partial(batch, paths))
        shared = jax.pmap(partial(batch, paths // CORES), in_axes=(0, None))
        found[f"{name}, jit"] = partial(_ends, whole, key, paths)
        found[f"{name}, pmap"] = partial(_ends, shared, jax.random.split(key, CORES), paths)
    return found


def _ends(function, key, paths, steps):
    return np.asarray(function(key, steps)).reshape(paths, -1)


class SharedPaths:
    """Brownian paths that every step size and every peer follows, for measuring errors."""

    def __init__(self, problem, count):
        self.problem, self._keys = problem, jax.random.split(jax.random.key(1), count)
        self.reference = self.solver("SlowRK" if problem.turn else "ShARK")(_FINEST)

    def _tree(self, key):
        return diffrax.VirtualBrownianTree(
            0.0, UNTIL, UNTIL / _FINEST, (self.problem.dim,), key, diffrax.SpaceTimeLevyArea
        )

    def solver(self, scheme):
        def ends(steps):
            return jax.vmap(lambda k: _solve(self.problem, scheme, steps, self._tree(k)))(
                self._keys
            )

        compiled = jax.jit(ends)
        return lambda steps: np.asarray(compiled(steps))

    def increments(self):
        """(steps, dim, paths), on the finest grid that is timed."""
        at = jax.jit(jax.vmap(lambda k, t: self._tree(k).evaluate(0.0, t), (0, None), 1))
        return np.diff([at(self._keys, t) for t in np.linspace(0, UNTIL, STEPS[-1] + 1)], axis=0)
