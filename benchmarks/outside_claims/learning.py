"""Optimisers, consensus and reinforcement learning."""

import numpy as np
from scipy import stats

from benchmarks.outside_claims.claim import (
    REPLICAS,
    Chain,
    Claim,
    at,
    over_root,
    runs,
    samples,
    skewed,
)
from limits import JumpDiffusion, OrnsteinUhlenbeck

FINER = (0.04, 0.004, 0.0004)
"""For a coordinate without noise in the limit, whose own noise is about √h."""
ONES = np.ones((2, 2))


def gossip(*curvatures):
    """Two agents take a gradient step, and then give each other a weight of ¼."""

    def move(state, h, rng):
        a, b = (x - h * (c * x + skewed(x, rng)) for x, c in zip(state, curvatures, strict=True))
        return 0.75 * a + 0.25 * b, 0.25 * a + 0.75 * b

    return move


def failing_link(state, n, rng):
    """Two random walks, which are averaged whenever their link is up."""
    a, b = (x + rng.uniform(-(3**0.5), 3**0.5, len(x)) for x in state)
    transfer = (b - a) / 2 * (rng.random(len(a)) < 0.5)
    return a + transfer, b - transfer


def flock(state, agents, rng):
    """Agents with dxᵢ = (their mean − xᵢ) dt + dWᵢ: exact steps of the mean, and of x₁ less it."""
    mean, offset = state
    noise = rng.standard_normal((2, len(mean)))
    spread = (-np.expm1(-0.2) / 2 * (1 - 1 / agents)) ** 0.5
    return mean + (0.1 / agents) ** 0.5 * noise[0], np.exp(-0.1) * offset + spread * noise[1]


def momentum(state, h, rng):
    x, v = state
    v = 0.5 * v + x + skewed(x, rng)
    return x - h * v, v


def underdamped(state, h, rng):
    """The momentum's decay is 1 − h, so that it stays in the limit."""
    x, v = state
    v = v - h * (v + x) + (2 * h) ** 0.5 * skewed(x, rng)
    return x + h * v, v


def langevin(friction):
    return OrnsteinUhlenbeck([[0, -1], [1, friction]], np.diag([0, 2 * friction]))


def adam(state, h, rng):
    """The learning rate is √h, both decay rates are 1 − h, and the noise has the variance 1/h."""
    x, m, v = state
    gradient = x + rng.standard_normal(len(x)) / h**0.5
    m, v = m + h * (gradient - m), v + h * (gradient**2 - v)
    return x - h**0.5 * m / np.sqrt(v), m, v


def adam_start(h, replicas, rng):
    return at(1, 0, 2 / h)(h, replicas, rng)


def adam_sde(decay):
    drift = ["-x[1]/sqrt(x[2])", "x[0] - x[1]", "c*(1 - x[2])"]
    return JumpDiffusion(drift=drift, diffusion=[0, 1, 0], parameters={"c": decay})


def clipped(x, h, rng):
    return x - h * np.clip(x + rng.standard_normal(len(x)), -1, 1)


UNCLIPPED = 2 * stats.norm.cdf(1) - 1


def sgd(x, h, rng):
    return x - h * (x + skewed(x, rng))


def random_curvature(x, h, rng):
    return x - h * (1 + skewed(x, rng)) * x


def modified(noise):
    """The stochastic modified equation of second order, whose terms depend on the step."""
    return lambda h: JumpDiffusion(drift="-(1 + h/2)*x", diffusion=noise, parameters={"h": h})


def averaged(n, rng):
    """Polyak and Ruppert's average, for the curvature 2 and a constant step."""
    x, total = np.zeros((2, REPLICAS))
    for _ in range(n):
        x -= 0.25 * (2 * x + skewed(x, rng))
        total += x
    return total / n**0.5


class RunningMedian:
    """Robbins and Monro's search for the median of N(0, 1), with the steps 4/n."""

    def start(self, size, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, size, rng):
        return x + 4 / n * (0.5 - (rng.standard_normal(len(x)) < x))

    def clock(self, n, size):
        return np.log(max(n, 0.5))

    def rescale(self, x, n, size):
        return x * n**0.5


MOVES = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]])
FEATURES, REWARDS = np.array([[1, 0], [0.5, 1], [-0.5, 1]]), np.array([1.0, -1.0, 2.0])
VISITS = np.linalg.matrix_power(MOVES, 256)[0]
DISCOUNT = 0.5


def td_field(discount):
    """A and x*, where the mean direction of TD(0) is −A (x − x*)."""
    a = FEATURES.T * VISITS @ (FEATURES - discount * MOVES @ FEATURES)
    return a, np.linalg.solve(a, FEATURES.T @ (VISITS * REWARDS))


TD_PULL, TD_OPTIMUM = td_field(DISCOUNT)


def td_noise():
    """The covariance of one direction at x*, and the sum of the autocovariances over all lags."""
    values = FEATURES @ TD_OPTIMUM
    errors = (REWARDS - values)[:, None] + DISCOUNT * values
    directions, chances = errors[..., None] * FEATURES[:, None], VISITS[:, None] * MOVES
    ahead = np.linalg.solve(np.eye(3) - MOVES + VISITS, np.einsum("st,sti->si", MOVES, directions))
    one = np.einsum("st,sti,stj->ij", chances, directions, directions)
    later = np.einsum("st,sti,tj->ij", chances, directions, ahead)
    return one, one + later + later.T


ONE_STEP, LONG_RUN = td_noise()
BELOW = MOVES.cumsum(axis=1).T


def td_step(state, h, rng):
    x, y, here = state
    u = rng.random(len(x))
    there = (u > BELOW[0][here]).astype(int) + (u > BELOW[1][here])
    first, second = (column[here] for column in FEATURES.T)
    ahead = x * FEATURES[:, 0][there] + y * FEATURES[:, 1][there]
    error = h * (REWARDS[here] + DISCOUNT * ahead - x * first - y * second)
    return x + error * first, y + error * second, there


def td(start, scaled):
    def first(h, replicas, rng):
        return *at(*start)(h, replicas, rng), rng.choice(3, replicas, p=VISITS)

    return Chain(first, td_step, lambda state, h: scaled(np.column_stack(state[:2]), h))


def td_ode(discount):
    pull, optimum = td_field(discount)
    return OrnsteinUhlenbeck(pull, 0 * ONES, mean=optimum)


CLAIMS = [
    Claim(
        "gossip",
        runs(Chain(at(0, 0), gossip(1, 1), over_root), times=[1, 2]),
        OrnsteinUhlenbeck(np.eye(2), ONES / 2),
        OrnsteinUhlenbeck(np.eye(2), np.eye(2) / 2),  # The same marginals, and no consensus.
    ),
    Claim(
        "gossip-unequal",
        runs(
            Chain(at(0, 0), gossip(0.5, 3.5), lambda state, h: sum(state) / 2 / h**0.5),
            burn_in=2,
            times=[0.5],
            lag=0.25,
        ),
        OrnsteinUhlenbeck(2, 0.5),
        OrnsteinUhlenbeck(0.875, 0.5),  # The harmonic mean of the curvatures.
    ),
    Claim(
        "failing-link",
        runs(Chain(at(0, 0), failing_link, over_root, lambda n: 1 / n), (40, 400, 4000), "horizon"),
        OrnsteinUhlenbeck(0 * ONES, ONES / 2),
        OrnsteinUhlenbeck(0 * ONES, ONES),
    ),
    Claim(
        "flock",
        runs(
            Chain(at(0, 0), flock, lambda state, agents: sum(state), lambda agents: 0.1),
            (4, 64, 1024),
            "dimension",
            times=[1, 2],
        ),
        OrnsteinUhlenbeck(1, 1),
        OrnsteinUhlenbeck(0.5, 1),
    ),
    Claim(
        "momentum",
        runs(
            Chain(at(0, 0), momentum, lambda state, h: state[0] / h**0.5),
            burn_in=2,
            times=[0.5],
            lag=0.25,
        ),
        OrnsteinUhlenbeck(2, 4),
        OrnsteinUhlenbeck(1, 2),  # The same law, on the clock of plain SGD.
    ),
    Claim(
        "underdamped", runs(Chain(at(1, 0), underdamped), times=[1, 2]), langevin(1), langevin(2)
    ),
    Claim(
        "adam",
        runs(Chain(adam_start, adam, lambda s, h: (s[0], s[1], h * s[2])), FINER, times=[0.5, 1]),
        adam_sde(1),
        adam_sde(2),  # Wrong only in the coordinate that has no noise.
    ),
    Claim(
        "clipped-sgd",
        runs(Chain(at(0), clipped, over_root), times=[1, 2]),
        OrnsteinUhlenbeck(UNCLIPPED, 1 - 2 * stats.norm.pdf(1)),
        OrnsteinUhlenbeck(UNCLIPPED, 1),
    ),
    Claim(
        "modified-equation",
        runs(Chain(at(1), sgd), times=[1, 2]),
        lambda h: OrnsteinUhlenbeck(1 + h / 2, h),
        lambda h: OrnsteinUhlenbeck(1 + h / 2, 2 * h),
    ),
    Claim(
        "modified-multiplicative",
        runs(Chain(at(1), random_curvature), times=[1, 2]),
        modified("sqrt(h)*x"),
        modified("sqrt(h)"),
    ),
    Claim(
        "polyak-ruppert",
        samples(averaged, (20, 200, 2000)),
        stats.norm(0, 0.5),
        stats.norm(0, 0.5**0.5),
    ),
    Claim(
        "running-median",
        runs(RunningMedian(), (30, 300, 3000), "steps"),
        OrnsteinUhlenbeck(4 * stats.norm.pdf(0) - 0.5, 4),
        OrnsteinUhlenbeck(4 * stats.norm.pdf(0), 4),  # Without the ½ that rescaling by √n adds.
    ),
    Claim(
        "td",
        runs(td(TD_OPTIMUM, lambda x, h: (x - TD_OPTIMUM) / h**0.5), times=[2], lag=1),
        OrnsteinUhlenbeck(TD_PULL, LONG_RUN),
        OrnsteinUhlenbeck(TD_PULL, ONE_STEP),
    ),
    Claim("td-ode", runs(td((3, -3), lambda x, h: x), FINER), td_ode(DISCOUNT), td_ode(0)),
]
