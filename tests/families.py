"""Samples whose distances from their claimed laws are known, for calibrating the verdicts."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy import optimize, signal, stats

import compare


def autoregression(rho, size, rng):
    """Stationary, with standard normal marginals."""
    noise = rng.normal(size=size) * np.sqrt(1 - rho**2)
    return signal.lfilter([1], [1, -rho], noise, zi=[rho * rng.normal()])[0]


class Censored:
    """max(X, 0) for a normal X, which has an atom at 0."""

    def __init__(self, shift):
        self.normal = stats.norm(shift)
        density, above = self.normal.pdf(0), self.normal.sf(0)
        self.moments = shift * above + density, (1 + shift**2) * above + shift * density

    def cdf(self, x):
        return self.normal.cdf(x) * (np.asarray(x) >= 0)

    def ppf(self, q):
        return np.maximum(self.normal.ppf(q), 0)

    def rvs(self, size, random_state):
        return np.maximum(self.normal.rvs(size, random_state), 0)

    def mean(self):
        return self.moments[0]

    def var(self):
        return self.moments[1] - self.moments[0] ** 2


@dataclass(frozen=True)
class Family:
    law_at: Any
    """From a shift to a law. A larger shift is larger in law, so W₁ is the gap of the means."""
    rho: float = 0.0

    @property
    def law(self):
        return _law(self, 0.0)

    def draw(self, shift, count, rng):
        """As many as are worth about `count` independent ones."""
        if not self.rho:
            return _law(self, shift).rvs(count, rng)
        length = round(count * (1 + self.rho) / (1 - self.rho))
        return compare.Draws(autoregression(self.rho, length, rng) + shift, chains=1)

    def distances(self, shift):
        """The true KS, and W₁, which is NaN without a mean."""
        moved, grid = _law(self, shift), np.union1d(np.linspace(-8, 12, 200_001), [0, shift])
        return np.abs(self.law.cdf(grid) - moved.cdf(grid)).max(), moved.mean() - self.law.mean()

    def shift_at(self, tolerances):
        """Where the distance that decides is so many times its tolerance."""

        def excess(shift):
            ks, w1 = self.distances(shift)
            return np.fmax(ks / 0.02, w1 / np.sqrt(self.law.var()) / 0.05) - tolerances

        return optimize.brentq(excess, 0, 2)


@cache
def _law(family, shift):
    return family.law_at(shift)


FAMILIES = {
    "Gaussian": Family(stats.norm),
    "exponential": Family(stats.expon),
    "atom: max(Z, 0)": Family(Censored),
    "atoms: Poisson(2)": Family(lambda shift: stats.poisson(2 + shift)),
    "heavy: t(3)": Family(lambda shift: stats.t(3, shift)),
    "heavy: Cauchy": Family(stats.cauchy),
    "AR(1), ρ = 0.6": Family(stats.norm, 0.6),
}
