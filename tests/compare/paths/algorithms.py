"""Algorithms from outside our families, whose limits are textbook results."""

import numpy as np


class InStepSize:
    def clock(self, n, h):
        return n * h

    def rescale(self, x, n, h):
        return x


class Death:
    """Each of n lives on with the chance e^−0.1 in a step of 0.1, so x/n tends to e^−t."""

    def start(self, size, replicas, rng):
        return np.full(replicas, int(size))

    def step(self, x, n, size, rng):
        return rng.binomial(x, np.exp(-0.1))

    def clock(self, n, size):
        return 0.1 * n

    def rescale(self, x, n, size):
        return x / size


class Epidemic:
    """SIR in a population of `size`, with contact rate 2 and recovery rate 1."""

    def start(self, size, replicas, rng):
        return np.tile([round(0.9 * size), round(0.1 * size)], (replicas, 1))

    def step(self, x, n, size, rng):
        h = self.clock(1, size)
        caught = rng.binomial(x[:, 0], -np.expm1(-2 * h * x[:, 1] / size))
        return x + np.column_stack([-caught, caught - rng.binomial(x[:, 1], -np.expm1(-h))])

    def clock(self, n, size):
        return n / size**0.5 * 2

    def rescale(self, x, n, size):
        return x / size


class Momentum(InStepSize):
    """The heavy ball on x²/2 with noisy gradients: x′ = v, v′ = −x − v."""

    def start(self, h, replicas, rng):
        return np.tile([1.0, 0.0], (replicas, 1))

    def step(self, z, n, h, rng):
        v = z[:, 1] - h * (z[:, 0] + z[:, 1] + 0.3 * rng.normal(size=len(z)))
        return np.column_stack([z[:, 0] + h * v, v])


class Gossip(InStepSize):
    """Two agents average after each step, so their difference has no noise in the limit."""

    def start(self, h, replicas, rng):
        return np.zeros((replicas, 2))

    def step(self, x, n, h, rng):
        return (x - h * (x + rng.normal(size=x.shape))) @ [[0.75, 0.25], [0.25, 0.75]]

    def rescale(self, x, n, h):
        return x / h**0.5


class Adam(InStepSize):
    """On x²/2, scaled so that the second moment follows u′ = 1 − u without noise."""

    def start(self, h, replicas, rng):
        return np.tile([1.0, 0.0, 0.25], (replicas, 1))

    def step(self, z, n, h, rng):
        x, m, u = z.T
        g = x + rng.normal(size=len(z)) / h**0.5
        m, u = m + h * (g - m), u + h * (h * g**2 - u)
        return np.column_stack([x - h * m / u**0.5, m, u])


class SGD(InStepSize):
    """On x²/2 from 1, with no rescaling."""

    def start(self, h, replicas, rng):
        return np.ones(replicas)

    def step(self, x, n, h, rng):
        return x - h * (x + rng.normal(size=x.shape))


class WrightFisher:
    def __init__(self, clipped=0.0):
        self.clipped = clipped

    def start(self, size, replicas, rng):
        return np.full(replicas, 0.5)

    def step(self, x, n, size, rng):
        return np.clip(rng.binomial(int(size), x) / size, self.clipped, 1 - self.clipped)

    def clock(self, n, size):
        return n / size

    def rescale(self, x, n, size):
        return x


class TemporalDifference(InStepSize):
    """TD(0) with discount ½ along one path of a chain of three states."""

    MOVES = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]])
    FEATURES, REWARDS = np.array([[1, 0], [0.5, 1], [-0.5, 1]]), np.array([1, -1, 2])
    # By the chain's Poisson equation.
    BEST = np.array([0.28942, 0.81208])
    PULL = np.array([[0.37174, -0.05217], [-0.03116, 0.31449]])
    LONG_RUN = np.array([[2.65586, -0.25415], [-0.25415, 4.451]])
    ONE_STEP = np.array([[0.73227, -0.01767], [-0.01767, 1.34895]])

    def start(self, h, replicas, rng):
        return np.tile(self.BEST, (replicas, 1)), rng.integers(3, size=replicas)

    def step(self, state, n, h, rng):
        w, s = state
        after = (rng.random((len(s), 1)) > self.MOVES.cumsum(axis=1)[s, :2]).sum(axis=1)
        error = self.REWARDS[s] + np.sum(w * (self.FEATURES[after] / 2 - self.FEATURES[s]), axis=1)
        return w + h * error[:, None] * self.FEATURES[s], after

    def rescale(self, state, n, h):
        return (state[0] - self.BEST) / h**0.5


class RandomWalkMetropolis:
    """On standard normal coordinates, from stationarity, with ℓ = 1."""

    def __init__(self, width=1.0):
        self.width = width

    def start(self, size, replicas, rng):
        return rng.normal(size=(replicas, size))

    def step(self, x, n, size, rng):
        y = x + self.width * rng.normal(size=x.shape) * (2 / size) ** 0.5
        accepted = np.log(rng.random(len(x))) < (x**2 - y**2).sum(axis=1) / 2
        return np.where(accepted[:, None], y, x)

    def clock(self, n, size):
        return n / size

    def rescale(self, x, n, size):
        return x[:, 0]
