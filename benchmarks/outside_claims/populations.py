"""Branching processes, gene frequencies and queues."""

import numpy as np
from scipy import stats

from benchmarks.outside_claims.claim import (
    POPULATIONS,
    REPLICAS,
    Chain,
    Claim,
    counts,
    per_head,
    runs,
    samples,
    slot,
)
from limitcore import Run
from limits import JumpDiffusion, OrnsteinUhlenbeck


def generations(move, start, sizes=(5, 50, 500), **options):
    """A population of about n, for which n generations take one unit of time."""
    return runs(Chain(counts(start), move, per_head, lambda n: 1 / n), sizes, "horizon", **options)


def immigration(z, n, rng):
    return rng.poisson((1 - 1 / n) * z + 1)


def survivors(n, rng):
    """Critical branching with geometric offspring of variance 2. Generation n, given that it is
    not empty, is geometric too."""
    return rng.geometric(1 / (n + 1), REPLICAS) / n


def doubling(growth, rng):
    """Two ancestors, and a geometric number of children with the mean 2, at least one each."""
    z = np.full(REPLICAS, 2)
    for _ in range(round(np.log2(growth))):
        z += rng.negative_binomial(z, 0.5)
    return z / growth


def genes(drift=0, diffusion="sqrt(x*(1 - x))"):
    return JumpDiffusion(drift=drift, diffusion=diffusion, bounds=(0, 1))


def selection(z, n, rng):
    """The allele has the fitness 1 + 1/n."""
    return rng.binomial(n, z * (n + 1) / (n * n + z))


def never_fixed(ladder):
    return [Run(run.values.clip(0.005, 0.995), run.times, size=run.size) for run in ladder]


def selected(seed):
    """As paths that were simulated elsewhere, with their start."""
    ladder = generations(selection, 0.4, (10, 100, 1000), times=[0.5, 1])(seed)
    return [
        Run(np.insert(run.values, 0, 0.4, axis=1), [0, *run.times], size=run.size) for run in ladder
    ]


def mutation(z, n, rng):
    x = z / n
    return rng.binomial(n, x + ((1 - x) - 1.5 * x) / n)


def infinite_servers(q, n, rng):
    """An exact step of ¼."""
    stay = np.exp(-0.25)
    return rng.binomial(q, stay) + rng.poisson(n * (1 - stay), len(q))


def impatient(q, n, rng):
    """n servers and arrivals at the rate n − √n/2. Those who wait give up at the rate ¼."""
    leaving = np.minimum(q, n) + np.maximum(q - n, 0) / 4
    return q + rng.poisson((n - n**0.5 / 2) * slot(n), len(q)) - rng.poisson(leaving * slot(n))


def excess(q, n):
    return (q - n) / n**0.5


def halfin_whitt(giving_up):
    drift = "-0.5 - min(x, 0) - g*max(x, 0)"
    return JumpDiffusion(drift=drift, diffusion=2**0.5, parameters={"g": giving_up})


def waiting(idle, rng):
    """M/D/1 in equilibrium, by Pollaczek and Khinchine: a geometric sum of uniform variables."""
    terms = rng.geometric(idle, REPLICAS) - 1
    sums = np.concatenate([[0], rng.random(terms.sum()).cumsum()])
    return idle * np.diff(sums[terms.cumsum()], prepend=0)


def critical_queue(n, rng):
    """M/M/1 at the load 1, after n events from empty. Its law is by the reflection principle."""
    walk = 2 * rng.binomial(n, 0.5, REPLICAS) - n
    return np.maximum(walk, -walk - 1) / n**0.5


CLAIMS = [
    Claim(
        "feller",
        generations(lambda z, n, rng: rng.poisson(z), 1, times=[1, 2]),
        JumpDiffusion(diffusion="sqrt(x)"),
        JumpDiffusion(diffusion="sqrt(2*x)"),
    ),
    Claim(
        "immigration",
        generations(immigration, 2, times=[1, 2]),
        JumpDiffusion(drift="1 - x", diffusion="sqrt(x)"),
        JumpDiffusion(drift="1 - x", diffusion=1),
    ),
    Claim("yaglom", samples(survivors, (10, 100, 1000)), stats.expon(), stats.expon(scale=2)),
    Claim("supercritical", samples(doubling, (4, 64, 4096)), stats.gamma(2), stats.norm(2, 2**0.5)),
    Claim(
        "wright-fisher",
        generations(lambda z, n, rng: rng.binomial(n, z / n), 0.4, (10, 100, 1000), times=[0.5, 1]),
        genes(),
        genes(diffusion="sqrt(x*(1 - x)/2)"),  # n is taken for diploid individuals.
    ),
    Claim("selection", selected, genes("x*(1 - x)"), genes("x*(1 - x)"), spoil=never_fixed),
    Claim(
        "mutation",
        generations(mutation, 0.4, burn_in=2, times=[0.2], lag=0.2),
        stats.beta(2, 3),
        stats.beta(1, 1.5),
    ),
    Claim(
        "infinite-servers",
        runs(
            Chain(lambda n, r, rng: rng.poisson(n, r), infinite_servers, excess, lambda n: 0.25),
            POPULATIONS,
            "horizon",
            times=[1, 2],
        ),
        OrnsteinUhlenbeck(1, 2),
        OrnsteinUhlenbeck(2, 4),  # The same law, on a clock twice as fast.
    ),
    Claim(
        "halfin-whitt",
        runs(Chain(counts(1), impatient, excess, slot), POPULATIONS, "horizon", times=[1, 2]),
        halfin_whitt(0.25),
        halfin_whitt(1),
    ),
    Claim(
        "heavy-traffic",
        samples(waiting, (0.2, 0.02, 0.002)),
        stats.expon(scale=0.5),
        stats.expon(),  # That of M/M/1.
        options={"parameter": "1 − ρ"},
    ),
    Claim(
        "critical-queue",
        samples(critical_queue, POPULATIONS),
        stats.halfnorm(),
        stats.expon(scale=(2 / np.pi) ** 0.5),
    ),
]
