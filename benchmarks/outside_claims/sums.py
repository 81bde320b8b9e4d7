"""Heavy tails, extremes, urns and central limit theorems."""

import numpy as np
from scipy import stats

from benchmarks.outside_claims.claim import POPULATIONS, REPLICAS, Claim, runs, samples, skewed
from limitcore import Gaussian
from limits import OrnsteinUhlenbeck

LENGTHS = (10, 100, 1000)
CELLS = np.array([0.1, 0.2, 0.3, 0.4])


def two_sided_pareto(n, rng):
    """Each term has P(|X| > x) = 1/x."""
    return sum(1 / rng.uniform(-1, 1, REPLICAS) for _ in range(n)) / n


def one_sided_pareto(n, rng):
    """Each term has P(X > x) = 1/√x."""
    return sum(1 / (1 - rng.random(REPLICAS)) ** 2 for _ in range(n)) / n**2


def stable_sgd(h, rng):
    """SGD at the time 4, with symmetric 1.5-stable noise by Chambers, Mallows and Stuck."""
    x = np.zeros(REPLICAS)
    for _ in range(round(4 / h)):
        u, e = rng.uniform(-np.pi / 2, np.pi / 2, REPLICAS), rng.standard_exponential(REPLICAS)
        x -= h * (x + np.sin(1.5 * u) * np.cbrt(e / np.cos(u / 2) / np.cos(u) ** 2))
    return x / h ** (1 / 3)


def least(n, rng):
    """The smallest of n uniform variables."""
    return rng.beta(1, n, REPLICAS)


def polya(n, rng):
    white = np.full(REPLICAS, 2)
    for balls in range(5, n + 5):
        white += rng.random(REPLICAS) * balls < white
    return white / (n + 5)


class Friedman:
    """Each draw adds a ball of the other colour. The state is white less black, from 1 and 1."""

    def start(self, size, replicas, rng):
        return np.zeros(replicas, np.int32)

    def step(self, lead, n, size, rng):
        balls = n + 1
        white = 2 * balls * rng.random(len(lead), np.float32) < balls + lead
        return lead + 1 - 2 * white.astype(np.int32)

    def clock(self, n, size):
        return np.log(n + 2)

    def rescale(self, lead, n, size):
        return lead / (n + 2) ** 0.5


def time_positive(n, rng):
    """For any symmetric continuous walk, Sparre Andersen's theorem gives this law."""
    return stats.betabinom(n, 0.5, 0.5).rvs(REPLICAS, random_state=rng) / n


def autoregression(n, rng):
    x, total = np.zeros((2, REPLICAS))
    for _ in range(n):
        x = 0.5 * x + skewed(x, rng)
        total += x
    return total / n**0.5


def multinomial(n, rng):
    return (rng.multinomial(n, CELLS, REPLICAS) - n * CELLS) / n**0.5


CLAIMS = [
    Claim("cauchy", samples(two_sided_pareto, LENGTHS), stats.cauchy(0, np.pi / 2), stats.cauchy()),
    Claim("levy", samples(one_sided_pareto, LENGTHS), stats.levy(0, np.pi / 2), stats.levy()),
    Claim(
        "stable-sgd",
        samples(stable_sgd, (0.5, 0.05, 0.005)),
        stats.levy_stable(1.5, 0, scale=1.5 ** (-2 / 3)),
        stats.levy_stable(1.5, 0),
    ),
    Claim(
        "frechet",
        samples(lambda n, rng: (n * least(n, rng)) ** -0.5, LENGTHS),
        stats.invweibull(2),
        stats.invweibull(3),
    ),
    Claim(
        "gumbel",
        samples(lambda n, rng: -np.log(n * least(n, rng)), LENGTHS),
        stats.gumbel_r(),
        stats.norm(np.euler_gamma, np.pi / 6**0.5),  # The same mean and variance.
    ),
    Claim("polya-urn", samples(polya, LENGTHS), stats.beta(2, 3), stats.beta(4, 6)),
    Claim(
        "friedman-urn",
        runs(Friedman(), (200, 2000, 20_000), "steps", lag=0.3),
        OrnsteinUhlenbeck(1.5, 1),
        OrnsteinUhlenbeck(0.5, 1),  # That of a fair coin.
    ),
    Claim("arcsine", samples(time_positive, POPULATIONS), stats.arcsine(), stats.uniform()),
    Claim(
        "markov-clt",
        samples(autoregression, (20, 200, 2000)),
        stats.norm(0, 2),
        stats.norm(0, (4 / 3) ** 0.5),  # As if the terms were independent.
    ),
    Claim(
        "multinomial",
        samples(multinomial, POPULATIONS),
        Gaussian(0 * CELLS, np.diag(CELLS) - np.outer(CELLS, CELLS)),
        Gaussian(0 * CELLS, np.diag(CELLS * (1 - CELLS))),  # The same marginals.
    ),
    Claim(
        "pearson",
        samples(lambda n, rng: multinomial(n, rng) ** 2 @ (1 / CELLS), POPULATIONS),
        stats.chi2(3),
        stats.chi2(4),
    ),
    Claim(
        "rare-events",
        samples(lambda n, rng: rng.binomial(n, 3 / n, REPLICAS), LENGTHS),
        stats.poisson(3),
        stats.nbinom(3, 0.5),  # The same mean.
    ),
]
