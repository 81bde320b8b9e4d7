"""Algorithms whose law at each size is known, and so also where it comes within the tolerance."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

_GRID = np.linspace(-12, 12, 48_001)


@dataclass(frozen=True)
class OneDraw:
    """One step draws from the law at the size, so any size costs the same."""

    law: object
    """From the size to a frozen SciPy law, which tends to N(0, 1) or near it."""

    def start(self, size, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, size, rng):
        return self.law(size).rvs(len(x), random_state=rng)

    def clock(self, n, size):
        return float(n)

    def rescale(self, x, n, size):
        return x

    def share(self, size):
        """The larger true distance from N(0, 1), in default tolerances."""
        gaps = np.abs(self.law(size).cdf(_GRID) - stats.norm.cdf(_GRID))
        return max(gaps.max() / 0.02, gaps.sum() * (_GRID[1] - _GRID[0]) / 0.05)

    def crossing(self):
        return np.exp(optimize.brentq(lambda u: self.share(np.exp(u)) - 1, 0.7, 25))


KNOWN = {
    "sums of exponentials": OneDraw(lambda n: stats.gamma(n, loc=-(n**0.5), scale=n**-0.5)),
    "a shift of 3/√n": OneDraw(lambda n: stats.norm(3 / n**0.5)),
    "a shift of 40/n": OneDraw(lambda n: stats.norm(40 / n)),
    "a spread of 1 + n^(−1/3)": OneDraw(lambda n: stats.norm(0, 1 + n ** (-1 / 3))),
    "a shift and a spread": OneDraw(lambda n: stats.norm(1 / n**0.5, 1 + 100 / n)),
    "Student's law": OneDraw(lambda n: stats.t(n + 2)),
}
