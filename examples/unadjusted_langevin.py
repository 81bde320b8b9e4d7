"""The unadjusted Langevin algorithm tends to the Langevin diffusion as its step h falls."""

import numpy as np

import compare
import discrete
import limitlab
import limits


class Langevin:
    def start(self, h, replicas, rng):
        return np.full(replicas, 3.0)

    def step(self, x, n, h, rng):
        gradient = x - 2 * np.tanh(2 * x)  # Of two Gaussian modes, at −2 and 2.
        return x - h * gradient + np.sqrt(2 * h) * rng.normal(size=x.shape)

    def clock(self, n, h):
        return n * h

    def rescale(self, x, n, h):
        return x


ladder = {"over": "step size", "sizes": [0.5, 0.05, 0.005], "times": [1, 4], "rng": 0}
limit = limits.JumpDiffusion(drift="2*tanh(2*x) - x", diffusion="sqrt(2)")

if __name__ == "__main__":
    runs = discrete.simulate(Langevin(), **ladder)
    print(result := compare.assert_agrees(runs, limit, expected_rate=1))
    print(limitlab.save({"Unadjusted Langevin": result}, "unadjusted-langevin"))
