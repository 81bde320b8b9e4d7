"""Verdicts on update rules: the measured limit agrees, and natural mistakes do not."""

from functools import cache

import numpy as np
import pytest

import compare
import discrete
import limits
from limitcore import InputError, Run, Schedule
from limits import JumpDiffusion, OrnsteinUhlenbeck, rule_limit
from tests import rules as known
from tests.rules import linear, memoryless, normal

SHEAR = np.array([[-1, -1.8], [0, -1]])
RULE = linear(SHEAR, [2, 2], 1, names=["a", "b"])
SMALL, WIDE = {"replicas": 8192, "rng": 0}, {"tolerance": 0.05}


@cache
def runs():
    return discrete.iterate(RULE, step_sizes=[0.05, 0.005], **SMALL)


def verdict(found, limit):
    return compare.check(found, limit, **WIDE).verdict


@pytest.mark.slow
def test_td_agrees_and_the_covariance_of_one_step_does_not():
    rule = known.td()
    found = discrete.iterate(rule, step_sizes=[0.1, 0.01, 0.001], rng=0)
    assert compare.check(found, rule_limit(rule)).verdict == "agrees"
    wrong = compare.check(found, OrnsteinUhlenbeck(-known.TD_JACOBIAN, known.TD_ONE_STEP))
    assert wrong.verdict == "disagrees"
    assert "Σ[1, 1] is 4.4" in wrong.summary
    assert "mean reversion" not in wrong.summary
    rows = {row.name: row for row in wrong.moments}
    assert rows["mean reversion M[0, 1]"].measured.value == pytest.approx(-0.0522, abs=0.002)
    assert rows["noise covariance Σ[0, 0]"].claimed == 0.73227


@pytest.mark.slow
def test_adam_agrees_and_centring_on_the_minimum_does_not():
    found = discrete.iterate(known.ADAM, step_sizes=[0.02, 0.002, 0.0002], rng=0)
    assert compare.check(found, rule_limit(known.ADAM)).verdict == "agrees"
    wrong = compare.check(found[:2], rule_limit(known.ADAM, optimum=[0, 0]))
    assert wrong.verdict == "disagrees"
    assert "the optimum x*[1] is" in wrong.summary
    assert wrong.moments[1].measured.value == pytest.approx(0.0460, abs=4e-4)


@pytest.mark.slow
def test_exact_algebra_agrees_and_is_listed_beside_the_measured_values():
    result = compare.check(runs(), OrnsteinUhlenbeck(-SHEAR, np.eye(2)), **WIDE)
    assert result.summary.startswith("Within 0.05 in KS")
    assert "differs" not in result.summary
    assert [row.kind for row in result.moments[:7]] == 4 * ["mean reversion"] + 3 * [
        "noise covariance"
    ]
    assert any(" a " in check.name for check in result.checks)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("claim", "named"),
    [
        (lambda: OrnsteinUhlenbeck(-2 * SHEAR, 2 * np.eye(2)), "M[0, 0] is 1, not 2"),
        (lambda: rule_limit(RULE, jacobian=SHEAR.T), "M[1, 0] is 0, not 1.8"),
        (lambda: rule_limit(RULE, optimum=[1, 1.02]), "x*[1]"),
        (lambda: rule_limit(linear(SHEAR / 2, [2, 2], 1)), "M[0, 0] is 1, not 0.5"),
    ],
)
def test_a_wrong_claim_disagrees_even_on_a_short_ladder(claim, named):
    result = compare.check(runs(), claim(), **WIDE)
    assert result.verdict == "disagrees"
    assert named in result.summary


@pytest.mark.slow
def test_the_same_rule_written_twice_has_the_same_limit():
    twin = memoryless(lambda x, rng: normal(x, rng) - (1 - x) @ SHEAR.T, [0, 0])
    assert verdict(runs(), rule_limit(twin, rng=5)) == "agrees"
    assert verdict(runs(), rule_limit(RULE, optimum=[1, 1], jacobian=SHEAR)) == "agrees"


@pytest.mark.slow
def test_a_slow_approach_is_told_from_a_wrong_limit():
    schedule, far = Schedule(eta0=0.7, alpha=1), linear([[-1.0]], [20.0])
    run = discrete.iterate(far, schedule, save_at=[10, 100, 1000], **SMALL)
    result = compare.check(run, rule_limit(far, schedule), **WIDE)
    assert (result.verdict, result.forecast.matches) == ("approaching", True)
    assert result.forecast.reaches_limit_at > 10**7
    assert verdict(run, rule_limit(far)) == "disagrees"  # Without the correction for α = 1.


@pytest.mark.slow
def test_the_average_has_the_sandwich_covariance():
    schedule, rule = Schedule(eta0=1, alpha=0.6), linear([[-2.0]], [1.0], 1)
    run = discrete.iterate(rule, schedule, save_at=[100, 1000, 10_000], average=True, **SMALL)
    result = compare.check(run, rule_limit(rule, schedule), **WIDE)
    assert (result.verdict, result.marginals_only) == ("agrees", False)
    assert result.moments[1].claimed == pytest.approx(0.25, rel=0.01)
    assert verdict(run, rule_limit(rule, schedule, jacobian=[[-1.4]])) == "disagrees"


@pytest.mark.slow
def test_from_a_start_the_ode_and_its_fluctuations_agree_and_anothers_do_not():
    def logistic(rate, noise=1.0):
        return memoryless(lambda x, rng: rate * x * (1 - x) + noise * x * normal(x, rng), [0.2])

    found = discrete.iterate(logistic(1), step_sizes=[0.05, 0.005, 0.0005], times=[1, 2], **SMALL)
    assert verdict(found, rule_limit(logistic(1))) == "agrees"
    assert verdict(found, rule_limit(logistic(1.02))) == "disagrees"
    assert verdict(found, rule_limit(logistic(1, 1.5))) == "disagrees"
    assert verdict(found, JumpDiffusion(drift="x*(1 - x)")) == "agrees"


@pytest.mark.slow
def test_singular_noise_agrees():
    rule = memoryless(
        lambda x, rng: (rng.normal(size=(len(x), 1)) - x) * (1 + rng.uniform(-1, 1, (len(x), 1))),
        [1, 0],
    )
    assert (
        verdict(discrete.iterate(rule, step_sizes=[0.05, 0.002], **SMALL), rule_limit(rule))
        == "agrees"
    )


@pytest.mark.slow
def test_ojas_rule_has_no_noise_across_its_circle():
    def oja(x, rng):
        z = normal(x, rng) * np.sqrt([1, 0.3])
        y = (z * x).sum(axis=1, keepdims=True)
        return y * (z - y * x)

    limit = rule_limit(rule := memoryless(oja, [0.6, 0.8]))
    found = discrete.iterate(rule, step_sizes=[0.01, 0.001], **SMALL)
    exact = compare.check(found, OrnsteinUhlenbeck(np.diag([2, 0.7]), np.diag([0, 0.3])), **WIDE)
    assert limit.u.var() == pytest.approx([0, 0.3 / 1.4], rel=0.01, abs=1e-15)
    assert verdict(found, limit) == exact.verdict == "agrees"
    assert "differs" not in exact.summary


def test_the_limits_own_error_widens_the_intervals():
    """A small run cannot pay for a fine x*, so at a tiny step size its error is large."""
    rule = linear([[-1.0]], [1.0])
    u = np.random.default_rng(0).normal(0, 0.5**0.5, (30_000, 1))

    def result(eta):
        return compare.check(Run(u * eta**0.5, [0], size=eta), rule_limit(rule))

    assert result(1e-2).verdict == "agrees"
    rung = (tiny := result(1e-8)).checks[0].rungs[-1]
    assert tiny.verdict == "inconclusive"
    assert rung.w1.low == 0 < 0.1 < rung.w1.value


@pytest.mark.slow
def test_a_function_that_changed_since_its_run_is_noticed():
    pull = [1.0]  # It makes no difference near x0.
    rule = memoryless(lambda x, rng: np.sign(normal(x, rng) - pull[0] * x), [1e9])
    found = discrete.iterate(rule, step_sizes=[0.1], burn_in=3, replicas=100, compiled=False)
    pull[0] = 2.0
    with pytest.raises(InputError, match="has changed since"):
        compare.check(found, OrnsteinUhlenbeck(1, 1))


def test_runs_and_limits_that_do_not_fit_are_refused():
    limit = limits.rule_limit(linear([[-1.0]], [1.0]), stationary=False)
    with pytest.raises(InputError, match="dimension"):
        compare.check(runs(), limit)
    with pytest.raises(InputError, match=r"discrete\.iterate"):
        compare.check(Run(np.zeros((9, 1)), [1]), limit)
