"""Algorithms whose means are known exactly, for the tests and the benchmarks of expectations."""

import numpy as np

from limitcore import UpdateRule


def exponential_sgd(x, memory, eta, rng):
    """SGD on eˣ − x with unit noise, whose stationary mean is −η/4 − 7η²/48 − …."""
    return 1 - np.exp(x) + rng.standard_normal(x.shape), memory


def quadratic_sgd(x, memory, eta, rng):
    """SGD on x²/2 with unit noise. At a constant step, E x² = η/(2 − η)."""
    return -x + rng.standard_normal(x.shape), memory


EXPONENTIAL = UpdateRule(exponential_sgd, x0=[0.0])
QUADRATIC = UpdateRule(quadratic_sgd, x0=[1.0])


def mean_of_exponential_sgd(eta):
    """Solve for the stationary law on a grid, with no simulation."""
    x = np.linspace(-10, 6, 700) * eta**0.5
    moves = np.exp(-0.5 * ((x - (x + eta * (1 - np.exp(x)))[:, None]) / eta) ** 2)
    balance = (moves / moves.sum(axis=1, keepdims=True)).T - np.eye(len(x))
    balance[-1] = 1
    return np.linalg.solve(balance, np.eye(len(x))[-1]) @ x


class Langevin:
    """Unadjusted Langevin on N(0, 1), in place. Its stationary E x² is 1/(1 − h/2)."""

    def start(self, h, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, h, rng):
        x += -h * x + np.sqrt(2 * h) * rng.standard_normal(x.shape)
        return x

    def clock(self, n, h):
        return n * h

    def rescale(self, x, n, h):
        return x


def losses(mean, rng, sizes=(10, 100, 1000), replicas=32_768):
    """Draw squared normals that have this mean at each size."""
    return {n: mean(n) * rng.standard_normal(replicas) ** 2 for n in sizes}
