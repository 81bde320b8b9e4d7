"""Leaps against the exact moments, against real steps, and against sums written out."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import discrete
import limits
from discrete.projected import itinerary
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import route_of
from limitcore import (
    DivergenceError,
    InputError,
    LeastSquares,
    Objective,
    Quadratic,
    Schedule,
    StochasticGradient,
)
from tests.reference import HESSIAN, LINEAR, NOISE, QUADRATIC, VARIANTS, anes, schedule
from tests.sampling import Z, moments_z

RARE = VARIANTS["plain"]
FREE = Quadratic(HESSIAN, LINEAR, noise_cov=NOISE)
slow = pytest.mark.slow


def federated():
    rng, owners = np.random.default_rng(0), np.repeat([0, 1, 2], [3, 5, 9])
    rows, labels = rng.normal(size=(17, 2)), rng.normal(owners)
    noise = [[1, 0.3], [0.3, 0.5]]
    return LeastSquares(rows, labels, owners, ridge=0.5, weights="rows", noise_cov=noise)


def leaps(problem, plan, saves, replicas=8192, **options):
    options = {"rng": 0, "method": "leaps"} | options
    return discrete.lpsa(problem, plan, save_at=saves, replicas=replicas, **options)


def miss(run, problem, plan):
    """In standard errors. Whitening gives the narrow directions their say."""
    forecast, scores = limits.lpsa_forecast(problem, plan, save_at=run.times), []
    for i, (mean, cov) in enumerate(zip(forecast.mean, forecast.cov, strict=True)):
        variances, axes = np.linalg.eigh(cov)
        whitening = (axes / np.sqrt(np.abs(variances)))[:, variances > 1e-9 * variances[-1]]
        z = (run.errors[:, i] - (mean - run.optimum)) @ whitening
        scores.append(moments_z(z, 0.0, np.eye(z.shape[1])))
    return max(scores)


@pytest.mark.parametrize(
    ("problem", "plan", "saves"),
    [
        (QUADRATIC, RARE, [1, 7, 300, 10**5, 10**9]),
        (QUADRATIC, schedule(1, 0.7, 1.5, 2), [10**3, 10**6]),
        (QUADRATIC, schedule(1, 1, 1.5), [10**15]),
        (QUADRATIC, VARIANTS["constant"], [500, 10**15]),
        pytest.param(QUADRATIC, schedule(0.8, 0.8, 0.5), [10**15], marks=slow),
        pytest.param(QUADRATIC, VARIANTS["certain at first"], [10**4], marks=slow),
        pytest.param(QUADRATIC, VARIANTS["debiased"], [30, 10**4, 10**10], marks=slow),
        pytest.param(QUADRATIC, VARIANTS["interval"], [10, 5003], marks=slow),
        pytest.param(QUADRATIC, schedule(0.8, 0, 0.5, 1), [50, 10**15], marks=slow),
        pytest.param(FREE, schedule(0.5, 0.3, 0.3), [50, 10**15], marks=slow),
        pytest.param(federated(), RARE, [100, 10**10], marks=slow),
        pytest.param(federated(), VARIANTS["debiased"], [10**8], marks=slow),
    ],
)
def test_leaps_have_the_exact_moments(problem, plan, saves):
    """ProxSkip's v has tails too heavy for a z-score, so it is held against steps alone."""
    run = leaps(problem, plan, saves)
    assert run.leapt.all()
    assert miss(run, problem, plan) < Z
    assert miss(run, problem, replace_step(plan, 1.25)) > Z or plan.beta == 1


def replace_step(plan, factor):
    if plan.alpha:
        return replace(plan, eta0=factor * plan.eta0)
    return Schedule.constant(factor * plan.eta0, gamma=plan.gamma)


def least_pvalue(a, b):
    """Of each coordinate, its change since the earlier state, and the last two projections."""
    columns = (
        np.hstack([r.values[:, -1], r.values[:, -1] - r.earlier[:, -1], r.projections[:, -1]])
        for r in (a, b)
    )
    return stats.ks_2samp(*columns, method="asymp").pvalue.min()


@pytest.mark.parametrize(
    ("problem", "plan"),
    [
        (QUADRATIC, RARE),
        *(
            pytest.param(QUADRATIC, VARIANTS[name], marks=slow)
            for name in ("debiased", "proxskip", "interval")
        ),
        pytest.param(FREE, RARE, marks=slow),
        pytest.param(federated(), RARE, marks=slow),
    ],
)
def test_leaps_and_steps_are_two_samples_of_one_law(problem, plan):
    steps = leaps(problem, plan, [3000], 16_384, method="steps")
    assert not steps.leapt.any()
    assert least_pvalue(leaps(problem, plan, [3000], 16_384), steps) > 1e-4
    assert least_pvalue(leaps(problem, replace_step(plan, 0.75), [3000], 16_384), steps) < 1e-4


@pytest.mark.parametrize("variant", ["plain", pytest.param("debiased", marks=slow)])
def test_with_no_noise_and_no_projection_a_leap_is_the_product_written_out(variant):
    problem = Quadratic(HESSIAN, LINEAR, [[1, 2, -1]], noise_cov=0)
    plan, n = Schedule(eta0=1e-10, alpha=0.3, beta=1, gamma=1, variant=variant), 10**5
    plan = replace(plan, eta0=3e-4, gamma=1e-9) if variant == "plain" else plan
    rates, axes = np.linalg.eigh(HESSIAN)
    kept = np.exp(np.log1p(-plan.gain(np.arange(1, n + 1)[:, None], rates)).sum(axis=0))
    expected = axes @ ((kept - 1) * (LINEAR @ axes) / rates)
    assert_allclose(leaps(problem, plan, [n], 1).values[0, 0], expected, rtol=3e-6)


def test_a_start_that_is_remembered_is_not_skipped():
    plan, x0 = schedule(1, 0.8, 0.1), 1e3 * np.array([1, 0, 1.0])
    run = leaps(QUADRATIC, plan, [10**12], 2048, x0=x0)
    with_start, without = (
        limits.lpsa_forecast(QUADRATIC, plan, save_at=[10**12], x0=x) for x in (x0, None)
    )
    assert moments_z(run.values[:, 0], with_start.mean[0], with_start.cov[0]) < Z
    assert moments_z(run.values[:, 0], without.mean[0], without.cov[0]) > Z


@pytest.mark.slow
def test_unstable_first_steps_are_taken_and_not_skipped():
    """The weak direction still remembers x0 at n = 10¹⁰."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 2)) * [2, 0.1]
    problem = LeastSquares(rows, rows @ [1, 10], ridge=0, batch=64)
    plan, x0, n = Schedule(eta0=0.6, alpha=0.9), np.zeros(2), 10**10
    assert plan.gain(1, problem.minimum.curvatures[-1]) > 2
    run = leaps(problem, plan, [n], 256, x0=x0)
    assert run.leapt.all()
    expected = limits.lpsa_forecast(problem, plan, save_at=[n], x0=x0).mean[0, 1]
    assert 3 < expected < 6
    assert run.values[:, 0, 1].mean() == pytest.approx(expected, rel=0.01)


def test_a_start_that_is_too_late_would_be_seen(monkeypatch):
    monkeypatch.setattr(itinerary, "_FORGOTTEN", 0.1)
    assert miss(leaps(QUADRATIC, RARE, [10**9]), QUADRATIC, RARE) > Z


def test_saves_on_both_sides_of_the_first_leap_lie_on_one_path():
    plan, saves = schedule(1, 0.7, 0.5), [20_000, 31_000]
    run = leaps(QUADRATIC, plan, [*saves, 10**6], 4096, method="auto")
    assert run.leapt.tolist() == [False, True, True]
    forecast = limits.lpsa_forecast(QUADRATIC, plan, save_at=saves)
    x, cross = run.values[:, :2].reshape(-1, 6), forecast.cross_cov(0, 1)
    for share, right in ((1, True), (0, False)):
        cov = np.block([[forecast.cov[0], share * cross], [share * cross.T, forecast.cov[1]]])
        assert (moments_z(x, forecast.mean.ravel(), cov) < Z) == right


def test_errors_keep_their_digits_far_from_the_origin():
    shift = 1e11 * np.array([1, 0, 1.0])
    far = Quadratic(HESSIAN, LINEAR - HESSIAN @ shift, [[1, 2, -1]], noise_cov=NOISE)
    plan = schedule(0.8, 0.8, 0.5)
    here, there = (leaps(each, plan, [10**15], 32) for each in (QUADRATIC, far))
    scale = np.abs(here.errors).max()
    assert np.abs(there.errors - here.errors).max() < 1e-3 * scale
    assert len(np.unique(there.errors)) == there.errors.size
    assert np.array_equal(there.values, there.errors + there.optimum)


def test_a_record_is_of_the_same_path_whoever_runs_it():
    options = {"saves": [100, 10**7], "method": "auto"}
    whole = leaps(QUADRATIC, RARE, replicas=70, record=lambda x: x, threads=2, **options)
    part = leaps(QUADRATIC, RARE, replicas=33, record=lambda x: x[:, 1], threads=1, **options)
    assert np.array_equal(whole.values[:33, :, 1:2], part.values)
    assert np.array_equal(whole.projections[:33], part.projections)


def leapt(problem, plan, saves, replicas=32_768):
    route = route_of(LPSASetup(problem, plan, problem.start(None)), np.array(saves), replicas)
    return [n > route.steps for n in saves]


def test_auto_leaps_only_where_that_is_exact_or_steps_are_out_of_reach():
    saves, plan = [10**4, 10**6, 10**10], schedule(1, 0.7, 10)
    assert leapt(QUADRATIC, RARE, saves) == [False, True, True]
    assert leapt(anes(), plan, saves) == [False, False, True]
    assert leapt(anes(), plan, saves, replicas=32) == [False, False, False]
    assert leapt(anes(batch=1024), plan, saves) == [False, True, True]
    assert leapt(QUADRATIC, schedule(1, 0, 1.5), saves) == [False] * 3  # Half are projected.


@pytest.mark.parametrize(
    ("problem", "plan", "options", "message"),
    [
        (QUADRATIC, RARE, {"method": "leap"}, "Did you mean 'leaps'"),
        (QUADRATIC, RARE, {"compiled": False}, "compiled=False"),
        (QUADRATIC, RARE, {"saves": [10**13], "method": "steps"}, "out of reach"),
        (QUADRATIC, RARE, {"saves": [2 * 10**15]}, r"from 1 to 1e\+15"),
        (QUADRATIC, schedule(1, 0, 1.5), {"saves": [10**15], "method": "auto"}, "gain little"),
        (Objective(lambda x: x[:, 0] ** 2, dim=1, noise_cov=1), RARE, {}, "Python function"),
        (StochasticGradient(lambda x, rng: x, dim=1), RARE, {}, "Python function"),
        (
            Objective("x[0]**2 + exp(x[1]) - x[1]", constraints=[[1, 1]], noise_cov=1),
            Schedule(eta0=50, alpha=1, beta=0.7, variant="proxskip"),
            {"saves": [10**15]},
            "first steps are unstable",
        ),
        (Quadratic([[0]], [1], noise_cov=1), RARE, {}, "no minimum"),
    ],
)
def test_leaps_that_cannot_be_taken_are_refused_with_the_cause(problem, plan, options, message):
    with pytest.raises(InputError, match=message):
        leaps(problem, plan, **({"saves": [100]} | options))


@pytest.mark.slow
def test_unstable_leaps_name_their_step():
    with pytest.raises(DivergenceError, match=r"by step \d+: the steps are unstable. Lower eta0"):
        leaps(QUADRATIC, schedule(0.3, 0.7, 500), [5000], 32)
