"""The forecast's blocks of steps, against the recursion of x and its sum, step by step."""

import numpy as np
import pytest
from scipy.linalg import solve_discrete_lyapunov

import limits
from limitcore import Schedule
from limitcore.rules.step_sizes import StepSizes
from limits.rules.recursion import Recursion, rough_corrections
from tests.rules import memoryless, normal

J, NOISE = np.array([[-1, -0.8], [0.1, -0.6]]), np.array([[1, 0.3], [0.3, 2]])
BIAS, START, EYE = np.array([0.5, -2]), np.array([3.0, -1]), np.eye(2)


@pytest.mark.parametrize("alpha", [0.6, 1.0])
def test_the_moments_are_those_of_every_single_step(alpha):
    schedule, steps = Schedule(eta0=1.2, alpha=alpha), 3000
    mean, cov = np.append(START, [0, 0]), np.zeros((4, 4))
    for eta in schedule.step_size(np.arange(1, steps + 1)):
        step, both = (
            np.block([[EYE + eta * J, 0 * EYE], [EYE + eta * J, EYE]]),
            np.vstack([EYE, EYE]),
        )
        mean = step @ mean - eta**2 * both @ J @ BIAS
        cov = step @ cov @ step.T + eta**2 * both @ NOISE @ both.T
    scales = np.repeat([eta**-0.5, steps**-0.5], 2)
    found = Recursion(J, NOISE, 0 * J, BIAS, StepSizes.of(schedule, 2), True).from_a_start(
        START, [steps]
    )[steps]
    assert found[0] == pytest.approx(mean * scales, abs=0.004)
    assert found[1] == pytest.approx(cov * np.outer(scales, scales), abs=0.01)


@pytest.mark.parametrize("eta", [0.5, 1e-3])
def test_a_constant_step_has_the_discrete_lyapunov_covariance(eta):
    mean, cov = Recursion(J, NOISE, 0 * J, BIAS, StepSizes.constant(eta, 2)).stationary()
    assert cov == pytest.approx(solve_discrete_lyapunov(EYE + eta * J, eta * NOISE))
    assert mean == pytest.approx(eta**0.5 * BIAS)


def test_far_ahead_the_average_has_polyak_and_rupperts_covariance():
    recursion = Recursion(
        J, NOISE, 0 * J, 0 * BIAS, StepSizes.of(Schedule(eta0=1, alpha=0.6), 2), True
    )
    cov = recursion.from_a_start(START, [10**12])[10**12][1][2:, 2:]
    assert cov == pytest.approx(np.linalg.inv(J) @ NOISE @ np.linalg.inv(J).T, rel=0.005)


@pytest.mark.slow
def test_the_bias_is_that_of_the_curvature():
    """For h = 1 − eˣ with unit noise, E eˣ = 1, so the mean is minus half the variance η/2."""
    limit = limits.rule_limit(memoryless(lambda x, rng: 1 - np.exp(x) + normal(x, rng), [1]))
    assert rough_corrections(limit.measured).bias == pytest.approx(-0.25, abs=0.02)
