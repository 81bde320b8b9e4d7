"""Verdicts on rungs that were leapt."""

import numpy as np
import pytest

import compare
import discrete
import limits
from compare.projected import leap_trial
from compare.projected.rungs import rung_of
from discrete.projected import expansion
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import unchecked_leaps
from limitcore import Gaussian, Objective, Quadratic, Schedule
from limitcore.moment_gaps import DEFAULT_KS, DEFAULT_W1
from limitcore.schedule import clock_between
from limits.projected.gaps import gap_moments
from tests import reference
from tests.reference import HESSIAN, LINEAR, NOISE, QUADRATIC, lpsa_case, schedule

WIDE = compare.Tolerance(ks=0.06, w1=0.15)
RARE = schedule(0.8, 0.7, 0.5)


@pytest.mark.slow
def test_the_jump_limit_and_its_bias_are_confirmed():
    run, limit = lpsa_case(RARE, 0, ladder=[1000, 10**10], replicas=4096)
    result = compare.check(run, limit, tolerance=WIDE)
    assert (result.verdict, result.deciding.agrees_from) == ("agrees", 10**10)
    assert (result.leaps.sizes, result.leaps.exact) == ((10**10,), True)
    assert result.leaps.summary in result.notes
    assert result.forecast.matches
    wrong = Gaussian(1.3 * limit.bias, np.zeros((3, 3)))
    assert compare.check(run, wrong, of="u", tolerance=WIDE).verdict == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize(("case", "ladder"), reference.FAR_LADDERS.items())
def test_wrong_limits_are_caught_at_leapt_sizes(case, ladder):
    result = compare.check(*case(0, ladder=ladder, replicas=4096))
    assert (result.verdict, result.leaps.sizes[-1]) == ("disagrees", ladder[-1])


@pytest.mark.slow
def test_a_limit_is_confirmed_below_the_precision_of_x():
    far = Quadratic(HESSIAN, LINEAR + 1e9, noise_cov=NOISE)
    run, limit = lpsa_case(schedule(1, 0, 2), 0, far, [10**12, 10**15])
    assert np.abs(run.errors[:, -1]).mean() < np.spacing(np.abs(run.optimum)).max()
    assert compare.check(run, limit).verdict == "agrees"


def skewed():
    f = "exp(x[0]) + exp(x[1]) - 3*x[0] + (x[0] - x[1])**2/2"
    return Objective(f, constraints=[[1, -0.5]], noise_cov=1)


def tried(problem, plan, n):
    run = discrete.lpsa(problem, plan, save_at=[1000, n], replicas=8192, rng=0)
    return compare.check(run, reference.quiet_limit(problem, plan), tolerance=WIDE)


@pytest.mark.slow
def test_approximate_leaps_count_only_if_they_agree_with_steps(monkeypatch):
    monkeypatch.setattr(leap_trial, "_STEPPED_WORK", 2e9)
    result = tried(skewed(), schedule(0.8, 0.7, 0.5, 2), 10**10)
    leaps = result.leaps
    assert (result.verdict, leaps.exact, leaps.counted) == ("agrees", False, (10**10,))
    assert all(ks.high < WIDE.ks and w1.high < WIDE.w1 for ks, w1 in leaps.trial.values())
    assert "approximate leaps" in result.summary

    bends = expansion._bends
    monkeypatch.setattr(expansion, "_bends", lambda *arguments: 0.01 * bends(*arguments))
    result = tried(skewed(), schedule(0.8, 0.7, 0.5, 2), 10**10)
    assert (result.leaps.counted, result.checks[0].rungs[-1].size) == ((), 1000)
    assert result.verdict != "agrees"
    assert "do not count" in result.summary


@pytest.mark.slow
def test_leaps_about_the_wrong_well_do_not_count(monkeypatch):
    """Half of the real runs fall into the other well, of which the expansion knows nothing."""
    monkeypatch.setattr(leap_trial, "_STEPPED_WORK", 1e9)
    wells = Objective("x**4/4 - x**2/2", noise_cov=1, near=[1])
    plan = Schedule(eta0=0.1, alpha=0.6)
    run = unchecked_leaps(LPSASetup(wells, plan, np.zeros(1)), [10**12], 2048, 0)
    result = compare.check(run, limits.lpsa_limit(wells, plan), tolerance=WIDE)
    assert (result.leaps.counted, result.verdict != "agrees") == ((), True)


@pytest.mark.slow
def test_a_few_runs_in_another_well_are_not_hidden_by_their_own_spread(monkeypatch):
    monkeypatch.setattr(leap_trial, "_STEPPED_WORK", 1e9)
    wells = Objective("x**4/4 - x**2/2", noise_cov=1, near=[1])
    plan, options = Schedule(eta0=0.1, alpha=0.6), {"x0": [0.33], "replicas": 8192, "rng": 0}
    assert 0.001 < np.mean(discrete.lpsa(wells, plan, save_at=[10**4], **options).values < 0) < 0.03
    run = unchecked_leaps(LPSASetup(wells, plan, np.array([0.33])), [10**12], 8192, 0)
    assert compare.check(run, limits.lpsa_limit(wells, plan), tolerance=WIDE).leaps.counted == ()


@pytest.mark.slow
@pytest.mark.parametrize(("beta", "counts"), [(1, False), (0.7, True)])
def test_leaps_do_not_count_where_the_iterates_stay_far_from_the_minimum(beta, counts):
    """At β = 1 the distance from the feasible set never shrinks, so a quartic term stays."""
    f = "(x[0] - 1)**2/2 + (x[1] - 1)**2/2 + 0.017*x[1]**4"
    problem, plan = Objective(f, constraints=[[0, 1]], noise_cov=1), schedule(0.8, beta, 0.5, 0.5)
    x0 = np.array([1.0, 0.0])
    run = discrete.lpsa(problem, plan, save_at=[10**12], x0=x0, replicas=256, rng=0)
    missed = leap_trial._missed(run.setup, rung_of(run, 0))
    assert (missed <= leap_trial._MAY_MISS * DEFAULT_W1) == counts


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan", [RARE, schedule(1, 0.1, 1.5, 2), schedule(1, 0.5, 1.5, 2), schedule(1, 0.6, 1.5, 2)]
)
def test_a_forecast_says_with_no_run_what_a_result_says(plan):
    found = compare.check(*lpsa_case(plan, 0, ladder=[1, 10], replicas=64)).forecast
    alone = limits.lpsa_forecast(QUADRATIC, plan, save_at=[5]).reaches_limit_at
    assert alone == (found.reaches_limit_at and pytest.approx(found.reaches_limit_at, rel=0.1))


@pytest.mark.slow
def test_the_forecast_gives_the_distance_from_the_bias_that_a_run_shows():
    result = compare.check(*lpsa_case(RARE, 0, ladder=[1000, 10**10], replicas=4096))
    ahead, measured = result.forecast, result.checks[-1].rungs[-1].w1.value
    assert 0.05 * ahead.gaps[ahead.sizes == 1e10][0] == pytest.approx(measured, rel=0.05)


def test_a_forecast_has_the_default_tolerance():
    assert compare.Tolerance(ks=DEFAULT_KS, w1=DEFAULT_W1) == compare.Tolerance()


def test_the_forecast_remembers_at_the_limits_rate_at_the_largest_size():
    plan, n = schedule(0.5, 0, 0.3, 1), 10**15
    lag = round(0.5 / plan.step_size(n))
    forecast = limits.lpsa_forecast(QUADRATIC, plan, save_at=[n - lag, n])
    expected = limits.lpsa_limit(QUADRATIC, plan).u_process.autocovariance(0.5)
    assert forecast.cross_cov(1, 0) / plan.step_size(n) == pytest.approx(expected, abs=1e-4)


def test_gaps_and_clocks_keep_their_digits_at_the_largest_size():
    plan, n = schedule(0.2, 0.9, 0.01, 2), 10**15
    assert clock_between(plan, n - 3, n) == pytest.approx(3 * plan.step_size(n), rel=1e-12)
    for each in (plan, RARE):
        assert gap_moments(each, np.array([n]))[0] == pytest.approx(
            [1 / each.gamma, (1 - each.probability(n)) / each.gamma**2], rel=3e-4
        )
