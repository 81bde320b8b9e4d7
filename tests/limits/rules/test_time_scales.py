"""Limits and forecasts under a schedule for each coordinate."""

import numpy as np
import pytest

import limits
from limitcore import InputError, Schedule, UpdateRule
from limitcore.rules.step_sizes import StepSizes
from limits.rules.recursion import Recursion
from tests.rules import COUPLED, SLOW_AND_FAST, linear, noisy, normal

J = np.array([[-2.0, -1], [-1, -1]])


def exact_cov(jacobian, steps, last):
    """Of u, by every single step from x*, with unit noise."""
    cov = 0 * jacobian
    for eta in StepSizes.of(steps, len(jacobian))(np.arange(1, last + 1)) + 0 * jacobian[0]:
        step = np.eye(len(eta)) + eta[:, None] * jacobian
        cov = step @ cov @ step.T + np.diag(eta**2)
    return cov / np.sqrt(np.outer(eta, eta))


def forecast(jacobian, steps, last):
    zeros = np.zeros(len(jacobian))
    sizes = StepSizes.of(steps, len(jacobian))
    recursion = Recursion(jacobian, np.eye(len(zeros)), 0 * jacobian, zeros, sizes)
    return recursion.from_a_start(zeros, [last])[last][1]


def test_the_forecast_is_the_exact_recursion():
    exact = exact_cov(J, SLOW_AND_FAST, 10_000)
    assert exact == pytest.approx(np.array([[1.148, -0.399], [-0.399, 0.606]]), abs=6e-4)
    assert forecast(J, SLOW_AND_FAST, 10_000) == pytest.approx(exact, abs=2e-3)


def test_the_forecast_follows_a_function_through_a_warm_up_and_a_drop():
    def steps(n):
        return min((n - 1) / 50, 1) * (0.3 if n > 500 else 1) / n**0.6

    start, sizes = np.array([1.0, 0.0]), StepSizes.of(steps, 2)
    mean = start
    for eta in sizes(np.arange(1, 41))[:, 0]:
        mean = mean + eta * J @ mean
    found = Recursion(J, 0 * J, 0 * J, 0 * start, sizes).from_a_start(start, [40])[40][0]
    assert found == pytest.approx(mean / eta**0.5, rel=0.002)
    assert forecast(J, steps, 3000) == pytest.approx(exact_cov(J, steps, 3000), rel=0.02)


@pytest.mark.slow
def test_the_slow_part_feels_the_noise_of_the_fast_one():
    limit = limits.rule_limit(COUPLED, SLOW_AND_FAST)
    assert limit.u_process.mean_reversion == pytest.approx(np.eye(2))
    assert limit.u_process.noise_cov == pytest.approx(np.diag([2, 1]), rel=0.005)


@pytest.mark.slow
def test_only_each_part_needs_to_be_stable():
    """J itself has the eigenvalues 1 ± i√2."""
    rule = linear([[3, -3], [2, -1]], [1, 1])
    assert limits.rule_limit(rule, SLOW_AND_FAST).u.var() == pytest.approx([10 / 6, 0.5], rel=0.005)
    with pytest.raises(InputError, match=r"coordinates \[0\], the drift has the eigenvalue 3"):
        limits.rule_limit(rule, SLOW_AND_FAST[::-1])


@pytest.mark.slow
def test_three_parts_with_unequal_steps_are_where_the_recursion_ends():
    jacobian = np.array(
        [[-2, 0.5, 0.3, 0], [0.2, -1.5, 0.4, 0.5], [0.5, 0, -1, 0.3], [0, 1, 0.4, -2]]
    )
    steps = [lambda n: 3 / (n + 9), lambda n: 1 / (n + 9), lambda n: n**-0.7, lambda n: n**-0.4 / 4]
    cov = limits.rule_limit(linear(jacobian, np.zeros(4)), steps).u.cov()
    assert cov == pytest.approx(forecast(jacobian, steps, 10**18), abs=0.008)


def adagrad(state, memory, eta, rng):
    x, square = state[:, :1], state[:, 1:]
    gradient = x + normal(x, rng)
    return np.hstack([-gradient / np.sqrt(square), gradient**2 - square]), memory


@pytest.mark.slow
def test_the_fast_noise_moves_adagrads_running_mean():
    """E g² − 1 = η/2 = 1/√n, whose mean over n steps is 2/√n."""
    rule, mean = UpdateRule(adagrad, [1.0, 1.0]), Schedule(eta0=1, alpha=1)
    u = limits.rule_limit(rule, [Schedule(eta0=2, alpha=0.5), mean]).u
    assert u.mean() == pytest.approx([0, 2], abs=0.03)
    assert not limits.rule_limit(rule, [Schedule(eta0=2, alpha=0.6), mean]).u.mean().any()
    with pytest.raises(InputError, match="outgrows the root of its own step"):
        limits.rule_limit(rule, [Schedule(eta0=2, alpha=0.4), mean])


@pytest.mark.slow
def test_a_bias_of_the_second_order_in_a_very_slow_fast_step_is_not_missed():
    """E w⁴ is of the order γ², which here is as large as the slow part's spread."""
    steps = [Schedule(eta0=1, alpha=1, offset=9), Schedule(eta0=0.5, alpha=0.25, offset=9)]
    with pytest.raises(InputError, match="even the square of the fast step"):
        limits.rule_limit(noisy(lambda x: x[:, ::-1] ** 4 * [1, 0] - x, [0, 0]), steps)
    assert not limits.rule_limit(linear(-np.eye(2), [0, 0]), steps).u.mean().any()
