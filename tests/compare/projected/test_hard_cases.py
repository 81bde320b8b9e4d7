"""Right limits that look wrong, and wrong ones that look right."""

from unittest import mock

import numpy as np
import pytest

import compare
import discrete
import limits
from limitcore import DivergenceError, Gaussian, LimitWarning, Quadratic, Run
from tests.reference import (
    LONG,
    QUADRATIC,
    QUICK,
    anes,
    lpsa_case,
    quiet_limit,
    schedule,
)

IDENTITY = Quadratic(np.eye(2), [1, -2], [[1, 1]], noise_cov=np.eye(2))


def with_noise(factor):
    q = QUADRATIC
    return Quadratic(q.hessian, q.linear, q.constraints, noise_cov=factor * q.noise_cov)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "plan", "x0"),
    [
        (anes, schedule(0.8, 0, 0.1, 1), None),
        (anes, schedule(0.8, 0.7, 0.1), None),
        (anes, schedule(0.6, 0.45, 1, 0.1), None),
        (anes, schedule(1, 0, 10), [5e4] * 28),
        (lambda: QUADRATIC, schedule(1, 0, 30, 1), None),
        (lambda: QUADRATIC, schedule(1, 0, 50, 1), None),
        (lambda: QUADRATIC, schedule(0.8, 0.7, 0.5, 200), None),
        (lambda: IDENTITY, schedule(1, 1, 3, 1), None),
    ],
)
def test_slow_unstable_and_degenerate_runs_are_not_called_wrong(problem, plan, x0):
    run = discrete.lpsa(problem(), plan, x0=x0, save_at=LONG, replicas=2048, rng=0)
    assert compare.check(run, quiet_limit(problem(), plan)).verdict != "disagrees"


@pytest.mark.slow
def test_a_wide_run_that_is_still_drifting_away_is_not_called_wrong():
    """The start is forgotten more slowly than √η falls, so the rescaled error grows."""
    problem = Quadratic(np.eye(96), np.ones(96), noise_cov=np.eye(96))
    result = compare.check(*lpsa_case(schedule(0.8, 0, 0.09), 0, problem, QUICK, replicas=2048))
    gaps = [rung.w1.value for rung in result.checks[0].rungs]
    assert 1 < gaps[0] < gaps[1] < gaps[2]
    assert result.verdict == "approaching"


def test_a_forecast_spoilt_by_rounding_says_so():
    with pytest.warns(LimitWarning, match="rounding"):
        forecast = limits.lpsa_forecast(QUADRATIC, schedule(1, 0, 30, 1), save_at=[100, 10_000])
    assert forecast.reliable.tolist() == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("plan", [schedule(1, 0.45, 1.5), schedule(0.8, 0.7, 0.5, 0.1)])
def test_a_users_own_slow_run_is_not_called_wrong(plan):
    run, limit = lpsa_case(plan, 0)
    assert compare.check(Run(run.values, run.times), limit).verdict != "disagrees"


@pytest.mark.slow
def test_a_users_own_run_with_too_much_noise_disagrees():
    plan = schedule(1, 0, 1.5, 1)
    run, _ = lpsa_case(plan, 0, with_noise(1.5))
    assert (
        compare.check(Run(run.values, run.times), quiet_limit(QUADRATIC, plan)).verdict
        == "disagrees"
    )


@pytest.mark.slow
def test_a_claim_typed_to_four_digits_agrees():
    run, limit = lpsa_case(schedule(1, 0, 1.5, 1), 0)
    ou = limit.u_process
    typed = limits.OrnsteinUhlenbeck(ou.mean_reversion.round(3), ou.noise_cov.round(4))
    assert compare.check(run, typed).verdict == "agrees"
    assert compare.check(run, Gaussian([0, 0, 0], limit.u.cov().round(4))).verdict == "agrees"


@pytest.mark.slow
def test_a_point_mass_does_not_pass_for_a_small_spread():
    plan = schedule(1, 0, 1.5, 1)
    run, _ = lpsa_case(plan, 0, with_noise(1e-4))
    assert compare.check(run, quiet_limit(with_noise(0), plan)).verdict == "disagrees"


@pytest.mark.slow
def test_coordinates_in_very_different_units_are_all_simulated_and_checked():
    plan, problem = schedule(1, 0, 2, 1), Quadratic(np.eye(2), noise_cov=np.diag([1e6, 1e-6]))
    run, limit = lpsa_case(plan, 0, problem)
    assert compare.check(run, limit).verdict == "agrees"
    assert compare.check(run, Gaussian([0, 0], limit.u.cov() * [1, 2])).verdict == "disagrees"


def test_without_a_forecast_the_derived_limit_still_refutes_another():
    run, own = lpsa_case(schedule(0.8, 0.7, 0.5), 0, ladder=(100, 1000))
    with mock.patch("compare.projected.forecasts.propagate", side_effect=DivergenceError):
        wrong = compare.check(run, quiet_limit(QUADRATIC, schedule(0.8, 0.7, 0.5, gamma=2)))
        right = compare.check(run, own)
    assert (wrong.verdict, right.verdict) == ("disagrees", "approaching")


@pytest.mark.slow
def test_a_forecasts_numerical_error_along_a_very_narrow_axis_is_no_fault():
    hessian, linear = np.diag([0.1, 0.11, 0.12, 0.3, 2]), [100, -100, 100, 0, 0]
    problem = Quadratic(hessian, linear, noise_cov=np.ones((5, 5)) / 100)
    result = compare.check(*lpsa_case(schedule(0.8, 0, 0.15), 0, problem))
    assert (result.verdict != "disagrees", result.forecast.matches) == (True, True)
