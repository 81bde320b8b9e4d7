"""Algorithms that are written as four methods, for the tests and the benchmarks."""

import numpy as np


class SGD:
    """On x²/2, with a constant step h."""

    def __init__(self, pull=1.0):
        self.pull = pull

    def start(self, h, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, h, rng):
        return x - h * (self.pull * x + rng.standard_normal(x.shape))

    def clock(self, n, h):
        return n * h

    def rescale(self, x, n, h):
        return x / np.sqrt(h)


class WrightFisher:
    """The copies of an allele among N, with selection and mutation of the order 1/N."""

    def __init__(self, selection=0.5):
        self.selection = selection

    def start(self, size, replicas, rng):
        return np.full(replicas, size // 2)

    def step(self, count, n, size, rng):
        share = count / size
        drift = self.selection * share * (1 - share) + (1 - 2 * share)
        return rng.binomial(size, share + drift / size)

    def clock(self, n, size):
        return n / size

    def rescale(self, count, n, size):
        return count / size


class Queue:
    """Poisson arrivals and one service in each slot, in heavy traffic."""

    def __init__(self, slack=1.0):
        self.slack = slack

    def start(self, size, replicas, rng):
        return np.zeros(replicas, int)

    def step(self, length, n, size, rng):
        return np.maximum(length + rng.poisson(1 - self.slack / size**0.5, length.shape) - 1, 0)

    def clock(self, n, size):
        return n / size

    def rescale(self, length, n, size):
        return length / size**0.5
