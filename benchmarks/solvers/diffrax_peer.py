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


class _Stored(diffrax.AbstractBrownianPath):
    """W and its integral over time, on the finest grid."""

    w: jax.Array
    integral: jax.Array
    levy_area = diffrax.SpaceTimeLevyArea
    t0, t1 = 0.0, UNTIL

    @property
    def shape(self):
        return jax.ShapeDtypeStruct(self.w.shape[1:], float)

    def evaluate(self, t0, t1=None, left=True, use_levy=False):
        i, j = (jnp.round(t * (_FINEST / UNTIL)).astype(int) for t in (t0, t1))
        h, w = jnp.asarray(t1 - t0, float), self.w[j] - self.w[i]
        area = (self.integral[j] - self.integral[i]) / jnp.maximum(h, 1e-9) - self.w[i] - w / 2
        return diffrax.SpaceTimeLevyArea(dt=h, W=w, H=area) if use_levy else w


class SharedPaths:
    """Brownian paths that every step size and every peer follows, for measuring errors."""

    def __init__(self, problem, count):
        self.problem, h = problem, UNTIL / _FINEST
        dw, area = np.random.default_rng(1).normal(0, h**0.5, (2, _FINEST, problem.dim, count))
        self._w = np.cumsum(np.insert(dw, 0, 0, axis=0), axis=0)
        pieces = h * (self._w[:-1] + dw / 2 + area / 12**0.5)
        self._path = jnp.array(self._w), jnp.cumsum(np.insert(pieces, 0, 0, axis=0), axis=0)
        self.reference = self.solver("SlowRK" if problem.turn else "ShARK")(_FINEST)

    def solver(self, scheme):
        def end(steps, *path):
            return _solve(self.problem, scheme, steps, _Stored(*path))

        compiled = jax.jit(jax.vmap(end, (None, 2, 2)))
        return lambda steps: np.asarray(compiled(steps, *self._path))

    def increments(self):
        """(steps, dim, paths), on the finest grid that is timed."""
        return np.diff(self._w[:: _FINEST // STEPS[-1]], axis=0)
