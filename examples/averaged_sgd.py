"""Polyak–Ruppert averaging: √n (x̄ − x*) tends to N(0, H⁻¹ S H⁻¹), the sandwich covariance."""

import numpy as np

import compare
import discrete
import limitlab
import limits

H = np.array([[1.0, 0.3], [0.3, 0.8]])  # The loss is ½ xᵀHx, so x* = 0.
MIX = np.array([[1.0, 0.0], [0.5, 0.7]])  # The gradient's noise is uniform, with S = MIX MIXᵀ.


class AveragedSGD:
    def start(self, size, replicas, rng):
        return np.zeros((replicas, 2)), np.zeros((replicas, 2))

    def step(self, state, n, size, rng):
        x, total = state
        x = x - n**-0.55 * (x @ H + rng.uniform(-(3**0.5), 3**0.5, x.shape) @ MIX.T)
        return x, total + x

    def clock(self, n, size):
        return np.log(n)

    def rescale(self, state, n, size):
        return state[1] / np.sqrt(n)


# The sum tends to a Brownian motion, which on the clock log n is this OU process.
sandwich = np.linalg.inv(H) @ MIX @ MIX.T @ np.linalg.inv(H)
limit = limits.OrnsteinUhlenbeck(mean_reversion=np.eye(2) / 2, noise_cov=sandwich)

if __name__ == "__main__":
    runs = discrete.simulate(AveragedSGD(), over="steps", sizes=[100, 1_000, 10_000], lag=1, rng=0)
    print(result := compare.assert_agrees(runs, limit))
    print(limitlab.save({"Averaged SGD": result}, "averaged-sgd"))
