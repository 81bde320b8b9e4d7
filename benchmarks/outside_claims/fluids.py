"""Limits with no noise, or with none between their jumps."""

import numpy as np
from scipy import stats

from benchmarks.outside_claims.claim import (
    POPULATIONS,
    REPLICAS,
    Chain,
    Claim,
    at,
    counts,
    per_head,
    runs,
    samples,
    slot,
)
from limits import JumpDiffusion


def population(move, *start, tick=slot, times=(1, 2)):
    return runs(Chain(counts(*start), move, per_head, tick), POPULATIONS, "horizon", times=times)


def death(x, n, rng):
    return rng.binomial(x, np.exp(-0.1))


def epidemic(state, n, rng):
    susceptible, infected = state
    new = rng.binomial(susceptible, -np.expm1(-2 * infected / n * slot(n)))
    return susceptible - new, infected + new - rng.binomial(infected, -np.expm1(-slot(n)))


def sir(contact):
    return JumpDiffusion(drift=["-b*x[0]*x[1]", "b*x[0]*x[1] - x[1]"], parameters={"b": contact})


def crowding(x, n, rng):
    return x + rng.poisson(x * slot(n)) - rng.binomial(x, -np.expm1(-x / n * slot(n)))


def overloaded(x, n, rng):
    """n servers, and customers who come at the rate 1.5 n."""
    return x + rng.poisson(1.5 * n * slot(n), len(x)) - rng.binomial(np.minimum(x, n), slot(n))


def heavy_ball(state, h, rng):
    x, v = state
    v = v - h * (v + x + 0.25 * rng.standard_normal(len(x)))
    return x + h * v, v


def congestion(x, h, rng):
    """A TCP window grows steadily, and is halved at a loss."""
    return np.where(rng.random(len(x)) < h * x, x / 2, x + h)


def window(cut):
    return JumpDiffusion(drift=1, jump_rate="x", jump_size="-c*x", parameters={"c": cut})


def bursts(x, n, rng):
    """Proteins decay one by one, and are made in bursts with a mean size of n."""
    x, burst = rng.binomial(x, np.exp(-slot(n))), rng.random(len(x)) < 2 * slot(n)
    x[burst] += rng.geometric(1 / n, burst.sum())
    return x


def shot_noise(rate, mean):
    marks = stats.expon(scale=mean)
    return JumpDiffusion(drift="-x", jump_rate=rate, jump_size="mark", jump_marks=marks)


def lifted(state, h, rng):
    """A Metropolis walk on N(0, 1) that keeps its direction until a move is rejected."""
    x, v = state
    accept = rng.standard_exponential(len(x)) > ((x + h * v) ** 2 - x**2) / 2
    return x + h * v * accept, np.where(accept, v, -v)


def zigzag(precision):
    return JumpDiffusion(
        drift=["x[1]", 0],
        jump_rate="p*max(0, x[0]*x[1])",
        jump_size=[0, "-2*x[1]"],
        parameters={"p": precision},
    )


CLAIMS = [
    Claim(
        "death-chain",
        population(death, 1, tick=lambda n: 0.1),
        JumpDiffusion(drift="-x"),
        JumpDiffusion(drift="-1.2*x"),
    ),
    Claim("sir", population(epidemic, 0.9, 0.1), sir(2), sir(2.6)),
    Claim(
        "logistic",
        population(crowding, 0.2),
        JumpDiffusion(drift="x*(1 - x)"),
        JumpDiffusion(drift="x*(1 - x/2)"),
    ),
    Claim(
        "queue-fluid",
        population(overloaded, 0.5),
        JumpDiffusion(drift="1.5 - min(x, 1)"),
        JumpDiffusion(drift="1.5 - x"),  # As if no customer had to wait.
    ),
    Claim(
        "momentum-ode",
        runs(Chain(at(1, 0), heavy_ball), times=[1, 2]),
        JumpDiffusion(drift=["x[1]", "-x[0] - x[1]"]),
        JumpDiffusion(drift=["x[1]", "-x[0] - 1.5*x[1]"]),
    ),
    Claim(
        "large-numbers",
        samples(lambda n, rng: rng.binomial(n, 0.75, REPLICAS) / n, POPULATIONS),
        0.75,
        2 / 3,
    ),
    Claim("tcp-window", runs(Chain(at(1), congestion), times=[1, 2]), window(0.5), window(0.35)),
    # The twin has the same mean at all times.
    Claim("gene-bursts", population(bursts, 1), shot_noise(2, 1), shot_noise(1, 2)),
    Claim("zig-zag", runs(Chain(at(0, 1), lifted), times=[1, 2]), zigzag(1), zigzag(2)),
]
