"""Noise that a few rows carry, and errors too small for floating-point numbers."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from compare.measures import Tolerance
from compare.projected.noise import slow_approach
from limitcore import Gaussian, LeastSquares, Logistic, Quadratic, Run, Schedule
from tests.reference import QUADRATIC, anes, lpsa_case, schedule

PLAN = Schedule(eta0=1, alpha=0.7)
RNG = np.random.default_rng(0)
ROWS = np.vstack([[1.5, 1.5], RNG.normal(size=(19_999, 2))])
ONE_LABEL = np.append(150, (ROWS.sum(axis=1) + RNG.normal(size=20_000))[1:])
HARD = {
    "one label": (LeastSquares(ROWS, ONE_LABEL, ridge=0.01), PLAN),
    "t(2.2)": (LeastSquares(ROWS, RNG.standard_t(2.2, 20_000), ridge=0.01), PLAN),
    "clients": (LeastSquares(ROWS, ONE_LABEL, np.arange(20_000) % 2, ridge=0.01, batch=2), PLAN),
    "rare class": (
        Logistic(np.column_stack([np.ones(20_000), ROWS[:, 0]]), np.arange(20_000) < 6, ridge=0.01),
        Schedule(eta0=20, alpha=0.7),
    ),
}


@cache
def hard_case(name):
    problem, plan = HARD[name]
    return lpsa_case(plan, 0, problem, replicas=4096)


@pytest.mark.slow
@pytest.mark.parametrize("name", HARD)
def test_rare_rows_are_named_and_do_not_refute_the_theorem(name):
    result = compare.check(*hard_case(name))
    assert result.verdict != "disagrees"
    assert any("dominated by rare rows" in x and "needs about n = " in x for x in result.notes)


@pytest.mark.slow
def test_the_same_holds_for_iterates_that_a_user_supplies():
    run, limit = hard_case("one label")
    result = compare.check(Run(run.values, run.times), limit)
    assert result.verdict != "disagrees"
    assert "rare rows" in result.checks[0].reason


@pytest.mark.slow
def test_rare_rows_do_not_delay_a_wrong_variance_or_clock():
    run, limit = hard_case("one label")
    ou = limit.u_process
    fast = limits.OrnsteinUhlenbeck(2 * ou.mean_reversion, 2 * ou.noise_cov)
    for claim in (Gaussian([0, 0], 2 * limit.u.cov()), fast):
        assert compare.check(run, claim).verdict == "disagrees"


@pytest.mark.slow
def test_the_computed_gap_and_the_named_size_are_those_of_a_run():
    """2¹⁶ replicas measure W₁ to about 0.005."""
    problem = LeastSquares(np.ones((20, 1)), np.append(12, np.linspace(-1, 1, 19)), ridge=0)
    plan, first = Schedule(eta0=0.5, alpha=0.7), 100
    limit = limits.lpsa_limit(problem, plan)
    delay = slow_approach(limit, np.ones(1), [first], 0.0, Tolerance())
    run = discrete.lpsa(problem, plan, save_at=[first, delay.closes_at], replicas=2**16, rng=0)
    normal = stats.norm.ppf((np.arange(2**16) + 0.5) / 2**16)
    early, named = (np.abs(np.sort(stats.zscore(x)) - normal).mean() for x in run.values[..., 0].T)
    assert delay.gaps[0] == pytest.approx(early, rel=0.15)
    assert named == pytest.approx(0.025, abs=0.01)


def test_gaussian_and_ordinary_noise_get_no_delay():
    for problem in (QUADRATIC, anes()):
        limit = limits.lpsa_limit(problem, schedule(0.8, 0, 1))
        assert slow_approach(limit, None, [10_000], 0.5, Tolerance()) is None


def far_off(centre, noise=1.0):
    """With x* = (centre, centre), and g = (0, 1)."""
    hessian = np.array([[2.0, 1], [1, 2]])
    linear = [0, 1] - hessian @ [centre, centre]
    return Quadratic(hessian, linear, [[0, 1]], rhs=[centre], noise_cov=noise)


@pytest.mark.parametrize(("centre", "noise", "beta"), [(1, 1e-30, 0), (1e15, 1, 0), (1e13, 1, 0.7)])
def test_an_error_below_the_precision_of_x_is_named(centre, noise, beta):
    plan, problem = schedule(0.7, beta, 0.5, 1), far_off(centre, noise)
    result = compare.check(*lpsa_case(plan, 0, problem, x0=[centre] * 2, replicas=1024))
    assert result.verdict == "inconclusive"
    assert "below the precision of x" in result.checks[0].reason
    assert "fault" not in str(result)


@pytest.mark.parametrize(("centre", "noise", "beta"), [(0, 1e-30, 0), (1e11, 1, 0), (1e11, 1, 0.7)])
def test_an_error_that_x_can_hold_is_judged(centre, noise, beta):
    plan, problem = schedule(0.7, beta, 0.5, 1), far_off(centre, noise)
    run, limit = lpsa_case(plan, 0, problem, x0=[centre] * 2, replicas=1024)
    result = compare.check(run, limit)
    assert limit.gradient == pytest.approx([0, 1], abs=1e-3)
    assert (result.verdict != "disagrees", result.forecast.matches) == (True, True)
