"""Rates, and the two answers about a forecast."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from compare.verdicts import rates
from limitcore import Objective, Quadratic, Run, Schedule, StochasticGradient
from limitcore.curves import crossing
from limitcore.projected import datasets
from tests.reference import (
    PAPER_GRID,
    QUADRATIC,
    SHORT,
    federation,
    lpsa_case,
    mse_slopes,
    quiet_limit,
    schedule,
)


@pytest.mark.slow
def test_forecast_slopes_lie_within_simultaneous_intervals_over_the_papers_grid():
    level, outside = 1 - 0.05 / len(PAPER_GRID), 0
    for plan in PAPER_GRID:
        fit, forecast, limit = mse_slopes(QUADRATIC, plan, 32_768)
        _, low, high = fit.interval(level)
        assert low <= forecast <= high
        outside += not low <= limit <= high
    assert outside > len(PAPER_GRID) / 2


def test_the_interval_covers_although_the_points_share_their_replicas():
    rng, x = np.random.default_rng(0), np.log([10, 30, 100])
    draws = (rng.normal(size=(200, 1)) + 0.5 * rng.normal(size=(200, 3)) for _ in range(300))
    fits = [rates.fit(x, list((z**2 * np.exp(-0.7 * x)).T)).interval() for z in draws]
    assert (
        stats.binomtest(sum(low <= 0.7 <= high for _, low, high in fits), 300, 0.95).pvalue > 1e-3
    )
    assert sum(low <= 0.85 <= high for _, low, high in fits) < 30


def test_three_rates_in_the_jump_regime_and_those_of_another_schedule():
    plan = schedule(1, 0.6, 1.5, 2)
    run, limit = lpsa_case(plan, 0)
    found = compare.check(run, limit).rates
    assert [rate.predicted for rate in found] == pytest.approx([0.8, 0.8, 2])
    for rate in found:
        assert rate.verdict in ("agrees", "approaching")
        assert abs(rate.measured.value - rate.forecast) < 2.3 * (
            rate.measured.high - rate.measured.value
        )
    by_beta, by_gamma = (
        compare.check(run, quiet_limit(QUADRATIC, other)).rates
        for other in (schedule(1, 0.7, 1.5, 2), schedule(1, 0.6, 1.5, 2.5))
    )
    assert [rate.verdict for rate in (*by_beta[:2], by_gamma[2])] == ["disagrees"] * 3


@pytest.mark.slow
def test_a_users_run_whose_error_falls_too_slowly_has_a_rate_that_disagrees():
    run, _ = lpsa_case(schedule(0.8, 0, 1.5, 1), 0)
    result = compare.check(
        Run(run.values, run.times), quiet_limit(QUADRATIC, schedule(1, 0, 1.5, 1))
    )
    assert (result.rates[0].verdict, result.verdict) == ("disagrees", "disagrees")


@pytest.mark.slow
def test_without_a_gradient_at_the_optimum_v_falls_at_the_rate_of_its_noise():
    problem = Quadratic(np.eye(2), [1, -1], [[1, 1]], noise_cov=1)
    result = compare.check(*lpsa_case(schedule(1, 0.6, 1.5, 4), 0, problem))
    assert (result.rates[1].predicted, result.rates[1].verdict) == (1.4, "agrees")


@pytest.mark.slow
def test_the_forecast_names_the_size_from_which_a_run_agrees():
    plan = schedule(1, 0, 1.5, 0.8)
    early = compare.check(*lpsa_case(plan, 0, ladder=(10, 30)))
    assert (early.verdict != "agrees", early.forecast.matches) == (True, True)
    size = early.forecast.reaches_limit_at
    assert compare.check(*lpsa_case(plan, 0, ladder=[round(size / 2)])).verdict != "agrees"
    assert compare.check(*lpsa_case(plan, 0, ladder=[round(size * 10)])).verdict == "agrees"


def test_matching_the_forecast_and_reaching_the_limit_are_told_apart():
    run, limit = lpsa_case(schedule(0.6, 0.8, 0.3), 0, ladder=SHORT)
    slow = compare.check(run, limit).forecast
    assert (slow.matches, slow.reaches_limit_at) == (True, None)
    assert "tend to the limit's, but at n = 10¹⁵" in slow.reach_summary
    wrong = compare.check(run, limits.PoissonReset(limit.gradient, 0.5)).forecast
    assert wrong.matches
    assert "do not tend" in wrong.reach_summary


def uniform_noise(x, rng):
    return x - [1, 3] + rng.uniform(-1, 1, x.shape)


CASES = {
    "formula": (
        lambda: Objective(
            "log(cosh(x[0])) + (x[1] - x[0])**2/2", noise_cov=1, constraints=[[1, 1]], rhs=[1]
        ),
        {},
    ),
    "own gradient": (
        lambda: StochasticGradient(uniform_noise, dim=2, mean=lambda x: x - [1, 3]),
        {},
    ),
    "interval": (lambda: QUADRATIC, {"interval": 2}),
    "proxskip": (lambda: QUADRATIC, {"beta": 0.6, "gamma": 3, "variant": "proxskip"}),
    "debiased": (lambda: QUADRATIC, {"beta": 0.4, "gamma": 3, "variant": "debiased"}),
}


@pytest.mark.slow
@pytest.mark.parametrize(("problem", "options"), CASES.values(), ids=CASES)
@pytest.mark.filterwarnings("ignore:Debiased LPSA is unstable")
def test_other_problems_and_variants_agree_with_their_limits(problem, options):
    problem, plan = problem(), Schedule(eta0=1.5, alpha=1, **options)
    pilot = discrete.lpsa(problem, plan, save_at=[100], replicas=2, rng=0)
    ahead = compare.check(pilot, quiet_limit(problem, plan)).forecast
    # A quarter of the tolerance leaves room for the sampling error.
    last = max(crossing(ahead.sizes, ahead.gaps, 0.25), 1000)
    run, limit = lpsa_case(plan, 0, problem, (round(last / 10), round(last)))
    assert compare.check(run, limit).verdict == "agrees"
    ou = limit.u_process
    wrong = limits.OrnsteinUhlenbeck(ou.mean_reversion, 1.4 * ou.noise_cov)
    assert compare.check(run, wrong).verdict == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize("linear", [True, False], ids=["least squares", "softmax"])
def test_a_large_federation_is_checked_and_a_wrong_rate_of_averaging_is_found(linear):
    problem = federation(45, "rows") if linear else datasets.synthetic()
    plan, other = (schedule(0.8, 0.6, 0.1, gamma) for gamma in (2, 3))
    run = discrete.lpsa(problem, plan, save_at=[300, 3000], replicas=512, rng=0)
    result = compare.check(run, limits.lpsa_limit(problem, plan))
    assert result.verdict != "disagrees"
    assert result.forecast.matches
    assert compare.check(run, limits.lpsa_limit(problem, other)).verdict == "disagrees"


def test_rungs_on_which_every_step_is_projected_give_v_no_rate():
    result = compare.check(*lpsa_case(schedule(0.6, 0.6, 1, 6), 0, ladder=SHORT))
    assert result.verdict != "disagrees"
    rarer = compare.check(*lpsa_case(schedule(0.6, 0.6, 1, 1), 0, ladder=SHORT, replicas=2048))
    of_u, of_v, *_ = (rate.name for rate in rarer.rates)
    assert {of_u, of_v} & {rate.name for rate in result.rates} == {of_u}


def test_runs_from_different_starts_each_have_their_own_forecast():
    plan, starts = Schedule(eta0=0.3, alpha=0.7), {30: [20, -10, 0], 300: None}
    runs = [discrete.lpsa(QUADRATIC, plan, save_at=[n], x0=x, rng=0) for n, x in starts.items()]
    assert compare.check(runs, quiet_limit(QUADRATIC, plan)).rates[0].verdict == "approaching"
