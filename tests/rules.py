"""Update rules whose limits are known, for the tests and the benchmarks."""

import numpy as np

from limitcore import Lookup, Schedule, UpdateRule, prox

H = np.array([[2, 0.5], [0.5, 1]])
MOVES = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.25, 0.05, 0.7]])
FEATURES, REWARDS = np.array([[1, 0], [0.5, 1], [-0.5, 1]]), np.array([1.0, -1.0, 2.0])
# Exact, by the chain's Poisson equation, for the discount ½.
TD_OPTIMUM = np.array([0.28942, 0.81208])
TD_JACOBIAN = np.array([[-0.37174, 0.05217], [0.03116, -0.31449]])
TD_NOISE = np.array([[2.65586, -0.25415], [-0.25415, 4.45100]])
TD_ONE_STEP = np.array([[0.73227, -0.01767], [-0.01767, 1.34895]])
TD_STATIONARY = np.array([[3.61916, 0.33452], [0.33452, 7.10962]])
TD_AVERAGE = np.array([[20.0489, 6.1871], [6.1871, 46.0317]])


def td(table=Lookup):
    below, features, rewards = map(table, (MOVES.cumsum(axis=1)[:, :2], FEATURES, REWARDS))

    def direction(x, memory, eta, rng):
        here = memory["state"]
        there = (rng.random((len(x), 1)) > below[here]).sum(axis=1)
        error = rewards[here] + ((0.5 * features[there] - features[here]) * x).sum(axis=1)
        return error[:, None] * features[here], {"state": there}

    return UpdateRule(direction, [0.0, 0.0], {"state": 0})


def skewed_adam(x, memory, eta, rng):
    gradient = x @ H + rng.standard_exponential(x.shape) - 1
    m, v = 0.8 * memory["m"] + 0.2 * gradient, 0.9 * memory["v"] + 0.1 * gradient**2
    return -m / (np.sqrt(v) + 1e-8), {"m": m, "v": v}


ADAM = UpdateRule(skewed_adam, [1.0, 0.0], {"m": [0.0, 0.0], "v": [1.0, 1.0]})


def memoryless(direction, x0, **options):
    """`direction(x, rng)`."""
    return UpdateRule(lambda x, memory, eta, rng: (direction(x, rng), {}), x0, **options)


def normal(x, rng):
    return rng.standard_normal(x.shape)


def linear(jacobian, x0, optimum=0.0, **options):
    """With unit noise."""
    return memoryless(
        lambda x, rng: (x - optimum) @ np.transpose(jacobian) + normal(x, rng), x0, **options
    )


def noisy(field, x0, **options):
    """The mean field with unit noise."""
    return memoryless(lambda x, rng: field(x) + normal(x, rng), x0, **options)


DISC = noisy(lambda x: np.array([2, 0]) - x, [0, 0], prox=prox.ball(1))
CONSTRAINED = {
    "disc": (DISC, [1, 0], -2, np.diag([0, 0.25])),
    "orthant": (
        noisy(lambda x: np.array([2, -1]) - x @ H, [0, 0], prox=lambda y, eta: np.maximum(y, 0)),
        [1, 0],
        -2,
        np.diag([0.25, 0]),
    ),
    "simplex": (
        noisy(lambda x: np.array([0.8, 0.6, -1]) - x, [0, 0, 1], prox=prox.simplex()),
        [0.6, 0.4, 0],
        -1,
        np.outer([1, -1, 0], [1, -1, 0]) / 4,
    ),
    "lasso": (
        noisy(lambda x: np.array([3, 0.6]) - x @ H, [0, 0], prox=prox.soft_threshold(1)),
        [1, 0],
        -2,
        np.diag([0.25, 0]),
    ),
}
"""Each rule with its x*, its J in the tangent space, and the covariance of u."""
COUPLED = linear([[-2, -1], [-1, -1]], [0, 0])
SLOW_AND_FAST = [Schedule(eta0=1, alpha=0.9, offset=10), Schedule(eta0=1, alpha=0.6, offset=10)]
