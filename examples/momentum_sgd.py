"""Momentum SGD with a constant step h: x/√h tends to an OU process, sped up by 1/(1 − β)."""

import numpy as np

import compare
import discrete
import limitlab
import limits

BETA = 0.5


class Momentum:
    def __init__(self, power):
        self.power = power

    def start(self, h, replicas, rng):
        return np.zeros(replicas), np.zeros(replicas)

    def step(self, state, n, h, rng):
        x, velocity = state
        gradient = np.tanh(x) + rng.laplace(0, 0.5**0.5, x.shape)  # Of log cosh x, with noise.
        velocity = BETA * velocity + gradient
        return x - h * velocity, velocity

    def clock(self, n, h):
        return n * h / (1 - BETA)

    def rescale(self, state, n, h):
        return state[0] / h**self.power


ladder = {"over": "step size", "sizes": [0.2, 0.02, 0.002], "burn_in": 4, "rng": 0}
limit = limits.OrnsteinUhlenbeck(mean_reversion=1, noise_cov=1 / (1 - BETA))

if __name__ == "__main__":
    print(compare.exponent(discrete.simulate(Momentum(power=0), **ladder)))  # It finds ½.
    print(result := compare.assert_agrees(discrete.simulate(Momentum(power=0.5), **ladder), limit))
    print(limitlab.save({"Momentum SGD": result}, "momentum-sgd"))
