"""Samplers that keep their targets, each with a bug that can be switched on.

Each function returns `step` and `draw`, as `compare.assert_invariant` takes them.
"""

import numpy as np


def metropolis(potential, draw, width, *, power=1.0, stale=0.0):
    """Random-walk Metropolis with a cached potential. Its log ratio is multiplied by `power`, and
    a share `stale` of the rejections leave the proposal's potential in the cache."""
    cache = {}

    def step(x, rng):
        here = cache["potential"] if cache.get("x") is x else potential(x)
        y = x + width * rng.standard_normal(x.shape)
        there = potential(y)
        accept = rng.exponential(size=len(x)) > power * (there - here)
        cache["potential"] = np.where(accept | (rng.random(len(x)) < stale), there, here)
        cache["x"] = np.where(accept[:, None], y, x)
        return cache["x"]

    return step, draw


def student(df=5, dim=64, ell=1.0, scales=1.0, **bugs):
    return metropolis(
        lambda x: (df + 1) / 2 * np.log1p((x / scales) ** 2 / df).sum(axis=1),
        lambda replicas, rng: scales * rng.standard_t(df, (replicas, dim)),
        scales * ell * (2 / dim) ** 0.5,
        **bugs,
    )


def cauchy(**bugs):
    """Eight coordinates, whose scales span sixteen powers of ten."""
    return student(df=1, dim=8, ell=2.0, scales=np.logspace(-8, 8, 8), **bugs)


def gibbs(rho=0.9, *, at_once=False):
    """A systematic scan, which is not reversible. Updating both coordinates from the old state
    keeps each marginal and loses their correlation."""

    def draw(replicas, rng):
        return rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], replicas)

    def step(x, rng):
        noise, old = (1 - rho**2) ** 0.5 * rng.standard_normal(x.shape), x[:, 0].copy()
        x[:, 0] = rho * x[:, 1] + noise[:, 0]
        x[:, 1] = rho * (old if at_once else x[:, 0]) + noise[:, 1]
        return x

    return step, draw


def counts(mean=3.0, dim=4, *, offset=0.0):
    """A walk on Poisson counts, one coordinate at a time. `offset` is an error in the ratio."""

    def step(x, rng):
        rows, which = np.arange(len(x)), rng.integers(dim, size=len(x))
        k, up = x[rows, which], rng.random(len(x)) < 0.5
        ratio = np.where(up, mean / (k + 1 + offset), k / mean)
        x[rows, which] += np.where(up, 1, -1) * (rng.random(len(x)) < ratio)
        return x

    return step, lambda replicas, rng: rng.poisson(mean, (replicas, dim))
