"""LPSA with the steps η₀/(n + offset)^α, against its recursion written out step by step."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import compare
import discrete
import limitlab as ll
import limits
from limitcore import DivergenceError, InputError, Quadratic, Schedule
from limitlab.studies import resumption, study
from tests.limitlab.conftest import QUADRATIC as STUDY
from tests.reference import HESSIAN, LINEAR, NOISE, QUADRATIC
from tests.sampling import Z, moments_z

NORMAL = np.array([1.0, 2.0, -1.0])
Q = np.outer(NORMAL, NORMAL) / (NORMAL @ NORMAL)
P = np.eye(3) - Q
SCHEDULES = {
    "whole": Schedule(eta0=30, alpha=1, beta=0.6, gamma=0.5, offset=100),
    "not whole": Schedule(eta0=0.5, alpha=0.8, beta=0.7, gamma=0.5, offset=2.5),
    "near n": Schedule(eta0=3, alpha=1, beta=0.6, gamma=0.5, offset=4000.5),
    "far beyond n": Schedule(eta0=30, alpha=1, beta=0.3, gamma=0.5, offset=1e9),
    "debiased": Schedule(eta0=3, alpha=1, beta=0.6, gamma=0.5, offset=2000, variant="debiased"),
    "interval": Schedule(eta0=30, alpha=1, interval=7, offset=1e5 + 0.5),
}
SAVES = (3, 200, 6000)
each_schedule = pytest.mark.parametrize("plan", SCHEDULES.values(), ids=SCHEDULES)
slow = pytest.mark.slow


@cache
def exact_moments(plan, saves):
    """List the mean and the covariance of x from 0. Nothing of `plan` is used but its numbers."""
    hessian, linear, noise = map(np.array, (HESSIAN, LINEAR, NOISE))
    mean, cov, found = np.zeros(3), np.zeros((3, 3)), []
    for n in range(1, saves[-1] + 1):
        eta = plan.eta0 / (n + plan.offset) ** plan.alpha
        p = min(plan.gamma * eta**plan.beta, 1) if not plan.interval else n % plan.interval == 0
        ahead = eta ** (1 - plan.beta) / plan.gamma * hessian * (plan.variant == "debiased")
        step = eta * (np.eye(3) + ahead)
        kept = np.eye(3) - step @ hessian
        mean = kept @ mean - step @ linear
        cov = kept @ cov @ kept.T + eta**2 * (noise + ahead @ noise @ ahead)
        cov = (1 - p) * cov + p * P @ cov @ P + p * (1 - p) * np.outer(Q @ mean, Q @ mean)
        mean = mean - p * Q @ mean
        if n in saves:
            found.append((mean, cov))
    return found


@pytest.mark.parametrize("name", SCHEDULES)
def test_the_forecast_is_the_recursion(name):
    plan = SCHEDULES[name]
    forecast = limits.lpsa_forecast(QUADRATIC, plan, save_at=SAVES)
    for i, (mean, cov) in enumerate(exact_moments(plan, SAVES)):
        assert np.abs(forecast.mean[i] - mean).max() < 1e-3 * np.sqrt(np.trace(cov))
        assert np.abs(forecast.cov[i] - cov).max() < 1e-3 * np.trace(cov)


@slow
@each_schedule
@pytest.mark.parametrize("method", ["steps", "leaps"])
def test_runs_have_the_exact_moments_and_not_those_of_another_offset(plan, method):
    run = discrete.lpsa(QUADRATIC, plan, save_at=SAVES, replicas=8192, rng=0, method=method)
    assert run.leapt.all() == (method == "leaps")

    def miss(plan):
        moments = enumerate(exact_moments(plan, SAVES))
        return max(moments_z(run.values[:, i], mean, cov) for i, (mean, cov) in moments)

    assert miss(plan) < Z < miss(replace(plan, offset=1.2 * plan.offset))


@slow
@pytest.mark.parametrize("offset", [1e6 + 0.5, 1e12])
def test_far_leaps_and_forecasts_have_the_closed_form(offset):
    """With η = 1/(n + offset) on x²/2, x is a mean in which x₀ counts `offset` times."""
    problem, plan = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=1, alpha=1, offset=offset)
    n = np.array([10**4, 10**9, 10**12, 10**15])
    mean, variance = offset / (n + offset), n / (n + offset) ** 2
    run = discrete.lpsa(problem, plan, save_at=n, x0=[1.0], rng=0, method="leaps")
    assert moments_z(((run.values[..., 0] - mean) / np.sqrt(variance)).reshape(-1, 1), 0, 1) < Z
    forecast = limits.lpsa_forecast(problem, plan, save_at=n, x0=[1.0])
    # A forecast's error is a share of the root mean square, of which the spread can be little.
    assert (np.abs(forecast.mean[:, 0] - mean) < 1e-4 * np.sqrt(mean**2 + variance)).all()
    assert_allclose(forecast.mse, mean**2 + variance, rtol=1e-3)
    assert_allclose(forecast.cov[:, 0, 0], variance, rtol=1e-2)


def test_the_limit_is_the_same_and_its_leading_term_has_the_offset():
    problem, plan = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1, offset=99.5)
    limit = limits.lpsa_limit(problem, plan)
    assert limit.u.var() == pytest.approx([3 / (2 * 3 - 1)])
    assert limit.mean_squared_error().term == "1.8 * (n + 99.5)**-1"


@slow
def test_verify_agrees_with_the_limit_and_not_with_a_wider_one():
    problem = Quadratic([[1.0]], noise_cov=1.0)
    sgd = ll.LPSA(problem, Schedule(eta0=30, alpha=1, offset=1e5 + 0.5), x0=[1.0])
    variance = 30 / (2 * 30 - 1)
    assert ll.verify(sgd, ll.OrnsteinUhlenbeck(0.5 / variance, 1), rng=0).verdict == "agrees"
    assert ll.verify(sgd, ll.OrnsteinUhlenbeck(0.5 / variance, 1.2), rng=0).verdict == "disagrees"


@slow
def test_the_rate_is_a_power_of_n_plus_the_offset():
    """Against log n, these rungs have a slope of about ½."""
    problem, plan = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=30, alpha=1, offset=3000)
    run = discrete.lpsa(problem, plan, save_at=[1000, 3000, 10_000], replicas=16_384, rng=0)
    [rate] = compare.check(run, limits.lpsa_limit(problem, plan)).rates
    assert rate.verdict == "agrees"


@slow
def test_a_mean_that_has_not_begun_to_move_refutes_nothing():
    """E|x| tends to 0, but stays at its start while n is far below the offset."""
    problem, plan = Quadratic([[1.0]], noise_cov=1.0), Schedule(eta0=3, alpha=1, offset=1e12)

    def verdict(sizes, limit):
        run = discrete.lpsa(problem, plan, save_at=sizes, x0=[1.0], rng=0, method="leaps")
        return compare.check(run, limits.Expectation(of="abs(x[0])", limit=limit)).verdict

    assert verdict([1, 10, 100, 1000], 0.0) == "inconclusive"
    assert verdict([10**13, 10**14, 10**15], 1.0) == "disagrees"


@pytest.mark.parametrize("offset", [0, 3])
def test_unstable_steps_name_an_offset_that_mends_them(offset):
    problem, plan = Quadratic([[2.0]], noise_cov=1.0), Schedule(eta0=500, alpha=1, offset=offset)
    with pytest.raises(DivergenceError, match="raise offset to about") as raised:
        limits.lpsa_forecast(problem, plan, save_at=[5000])
    advised = float(re.search(r"offset to about (\d+)", str(raised.value))[1])
    assert 2 * 500 / (1 + advised) == pytest.approx(1, rel=0.1)
    assert limits.lpsa_forecast(problem, replace(plan, offset=advised), save_at=[5000]).reliable


def test_the_table_of_intervals_takes_an_offset():
    options = {"eta0": 30, "offset": 1e5 + 0.5, "steps": 700, "intervals": [7]}
    [row] = limits.lpsa_intervals(QUADRATIC, alpha=1, **options)
    [(mean, cov)] = exact_moments(SCHEDULES["interval"], (700,))
    error = mean - QUADRATIC.minimum.point
    assert row.mse == pytest.approx(error @ error + np.trace(cov), rel=1e-4)
    with pytest.raises(InputError, match="no effect on a constant rate"):
        limits.lpsa_intervals(QUADRATIC, **options)


@slow
@pytest.mark.usefixtures("no_pictures")
def test_two_offsets_share_no_work_and_each_is_recorded(run):
    text = STUDY.replace("alpha = 1", "alpha = 1\noffset = 10")
    first = run(text, "out")[0]
    changed = text.replace("offset = 10", "offset = 10.5")
    results, printed = run(changed, "out")
    assert "has changed" in printed
    assert first != results == run(changed, "fresh")[0]
    assert json.loads(results)["studies"][0]["settings"]["algorithm"]["offset"] == 10.5


@slow
def test_an_offset_can_be_swept(tmp_path):
    path = tmp_path / "swept.toml"
    path.write_text(STUDY.replace("alpha = 1", "alpha = 1\noffset = [0, 10]"))
    studies = study.load_all([path], {})
    assert [each.algorithm.schedule.offset for each in studies] == [0, 10]
    assert len(set(map(resumption.identity, studies))) == 2


@slow
def test_a_plan_forecasts_the_study_with_its_offset(limitlab):
    Path("own.toml").write_text(STUDY.replace("alpha = 1", "alpha = 1\noffset = 10"))
    printed = " ".join(limitlab("plan", "own.toml", "--target=0.05").stdout.split())
    assert "3/(n + 10)^1" in printed
    assert "offset = 0.0" in printed
    asked = ("plan", "own.toml", "--learning-rate=2", "--offset=5")
    assert "Give --decay" in limitlab(*asked).stderr
    assert "2/(n + 5)^0.5" in " ".join(limitlab(*asked, "--decay=0.5").stdout.split())
