from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import Logistic, Quadratic, Run
from limitcore.run import recorded
from tests import reference
from tests.compare.outcomes import verdicts
from tests.reference import (
    QUADRATIC,
    SHORT,
    anes,
    lpsa_case,
    schedule,
)

PLANS = [*reference.SETTINGS, *reference.grid(reference.STEPS[:2], [1])]
FEW, WIDE, NEAR = 2048, 0.125, 1 / 3
"""Replicas, and a tolerance at which they agree if the true gap is at most this share of it."""


def verdicts_that_the_forecast_allows(result, plan):
    """From the gap that the exact mean and variance leave on the last rung, in tolerances."""
    last, forecast = result.checks[0].rungs[-1], result.forecast
    assert last.replicas >= replicas_to_agree()
    gap = np.interp(np.log(last.size), np.log(forecast.sizes), forecast.gaps)
    if gap <= NEAR:
        return {"agrees"}
    if gap > 1 and plan.beta <= 0.5:  # The limit is Gaussian, so two moments give the distance.
        return {"approaching"}
    return {"agrees", "approaching", "inconclusive"}


@cache
def replicas_to_agree():
    return compare.replicas_needed(WIDE, checks=10, gap=NEAR)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("plan", "ladder", "replicas"),
    [
        *((plan, reference.LONG, FEW if i % 12 else 32_768) for i, plan in enumerate(PLANS)),
        *((plan, SHORT, 32_768) for plan in PLANS[1::6]),
    ],
    ids=str,
)
def test_no_right_limit_disagrees_and_its_dynamics_are_checked(plan, ladder, replicas):
    """`benchmarks.verdicts` runs them all with the full replicas."""
    run, limit = lpsa_case(plan, 0, ladder=ladder, replicas=replicas)
    result = compare.check(run, limit)
    assert result.verdict != "disagrees"
    assert (result.forecast.matches, result.marginals_only) == (True, False)
    if replicas == FEW:  # Too few ever to agree at the default tolerance.
        wide = compare.check(run, limit, tolerance=WIDE)
        assert wide.verdict in verdicts_that_the_forecast_allows(wide, plan)
        if plan.beta < 1:  # Only a stalled run is slow to take on the limit's clock.
            # A move less its drift still carries the bias, which is slow to go near β = ½.
            slow = {"approaching"} if plan.beta == 0.4 else set()
            assert verdicts(wide, "dynamics") - slow == {"agrees"}


@pytest.mark.parametrize(("beta", "verdict"), [(0, "agrees"), (0.4, "approaching")])
def test_a_right_limit_agrees_once_the_bias_has_died_away(beta, verdict):
    """The rescaled bias is of order η^(1/2 − β), which near β = 1/2 takes very long to fall."""
    plan = schedule(1, beta, 1.5)
    result = compare.check(*lpsa_case(plan, 0, replicas=FEW), tolerance=WIDE)
    assert {result.verdict} == verdicts_that_the_forecast_allows(result, plan) == {verdict}


# The references are rounded to 0.01 or 0.001. A KS value has a standard error below 0.003, and so
# do they, so four standard errors of the difference are 0.016.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("problem", "plan", "ladder", "expected"),
    [
        (lambda: QUADRATIC, schedule(0.8, 0.7, 0.5), (10**3, 10**4, 10**5), (0.18, 0.10, 0.06)),
        (lambda: QUADRATIC, schedule(0.6, 0.8, 0.3), (10**3, 10**4), (0.43, 0.34)),
        (anes, schedule(1, 0.7, 10), reference.LONG, (0.158, 0.057, 0.026)),
    ],
)
def test_reference_distances_of_the_reset_limit(problem, plan, ladder, expected):
    check = compare.check(*lpsa_case(plan, 0, problem(), ladder)).checks[0]
    assert [rung.ks.value for rung in check.rungs] == pytest.approx(expected, abs=0.016)
    assert check.verdict == "approaching"


@pytest.mark.slow
def test_anes96_with_frequent_averaging_agrees():
    plan = schedule(1, 0, 10)
    run, limit = lpsa_case(plan, 0, anes())
    rescaled = (run.values.reshape(-1, 3, 7, 4).mean(axis=2) - limit.optimum) / plan.step_size(
        run.times
    )[:, None] ** 0.5
    laws = [stats.norm(0, sd) for sd in limit.u.std()[:4]]
    worst = [
        max(stats.kstest(x, law.cdf).statistic for x, law in zip(rung.T, laws, strict=False))
        for rung in rescaled.swapaxes(0, 1)
    ]
    assert worst == pytest.approx([0.054, 0.011, 0.005], abs=0.016)
    assert compare.check(run, limit).verdict == "agrees"


@pytest.mark.slow
def test_the_stalled_limit_of_a_logistic_problem():
    features = [[1.0], [2.0], [0.5], [3.0], [1.0], [2.5]]
    problem = Logistic(features, [1, 1, 0, 0, 0, 1], list("aaabbb"), ridge=0.3)
    run, limit = lpsa_case(schedule(1, 1, 3), 0, problem)
    assert compare.check(run, limit).verdict != "disagrees"
    assert (
        compare.check(run, limits.lpsa_limit(problem, schedule(1, 1, 3, gamma=1))).verdict
        == "disagrees"
    )


@pytest.mark.slow
@pytest.mark.parametrize("linear", [[1, -1], [1, 0]], ids=["g=0", "PHg=0"])
def test_degenerate_cases_agree_at_the_diffusive_scale(linear):
    problem = Quadratic(np.eye(2), linear, [[1, 1]], noise_cov=np.eye(2))
    result = compare.check(*lpsa_case(schedule(1, 0.6, 3), 0, problem))
    assert result.verdict != "disagrees"
    assert {check.verdict for check in result.checks if "u along" in check.name} == {"agrees"}


def test_a_run_that_misses_its_exact_forecast_is_called_a_fault():
    run, limit = lpsa_case(schedule(0.8, 0.7, 0.5), 0, ladder=SHORT)
    faulty = recorded(**vars(run) | {"values": run.values * 1.05})
    result = compare.check(faulty, limit)
    assert result.verdict == "disagrees"
    assert "fault in the simulation" in result.summary


def test_the_limit_of_another_problem_disagrees():
    plan = schedule(0.8, 0, 0.5)
    other = Quadratic(
        QUADRATIC.hessian,
        QUADRATIC.linear + 0.001,
        QUADRATIC.constraints,
        noise_cov=QUADRATIC.noise_cov,
    )
    run, _ = lpsa_case(plan, 0, ladder=SHORT)
    assert compare.check(run, limits.lpsa_limit(other, plan)).verdict == "disagrees"


def test_one_run_for_each_rung_is_the_same_ladder():
    plan = schedule(0.8, 0.2, 0.5)
    run, limit = lpsa_case(plan, 0, ladder=SHORT)
    apart = [discrete.lpsa(QUADRATIC, plan, save_at=[n], rng=0) for n in SHORT[::-1]]
    assert repr(compare.check(apart, limit)) == repr(compare.check(run, limit))


def test_a_users_own_lpsa_iterates_with_and_without_dynamics():
    plan = schedule(1, 0, 2, 1)
    run, limit = lpsa_case(plan, 0, ladder=(92, 100, 920, 1000))
    dense = compare.check(Run(run.values, run.times), limit)
    assert (dense.verdict, dense.marginals_only) == ("agrees", False)
    assert [rung.size for rung in dense.checks[0].rungs] == [100, 1000]
    assert compare.check(Run(run.values[:, 1::2], SHORT), limit).marginals_only
