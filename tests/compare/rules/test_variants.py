"""Verdicts with a prox, on two time scales, with noise that cancels, and with no derived limit."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limitlab as ll
from tests.rules import CONSTRAINED, COUPLED, DISC, SLOW_AND_FAST, H, linear, noisy, normal

pytestmark = pytest.mark.slow
QUIET = {"rng": 0, "progress": False, "tolerance": 0.05}
SMALL, WIDE = {"replicas": 8192, "rng": 0}, {"tolerance": 0.05}


@pytest.mark.parametrize("name", CONSTRAINED)
def test_a_constrained_rule_agrees_and_its_active_constraints_are_named(name):
    result = ll.verify(CONSTRAINED[name][0], **QUIET)
    assert (result.verdict, result.marginals_only) == ("agrees", False)
    assert result.forecast.matches
    assert "is held at" in result.summary


def test_the_disc_disagrees_with_the_claim_that_leaves_out_its_curvature():
    result = ll.verify(DISC, ll.rule_limit(DISC, jacobian=-np.eye(2)), **QUIET)
    assert result.verdict == "disagrees"
    assert "M[1, 1] is 2, not 1" in result.summary


def test_a_reflected_rule_agrees_with_the_half_normal_law_and_not_the_normal_one():
    rule = noisy(lambda x: -x, [1], prox=ll.prox.box(0))
    runs = discrete.iterate(rule, step_sizes=[0.01, 0.0002], **SMALL)
    claims = (ll.rule_limit(rule), stats.halfnorm(0, 0.5**0.5), ll.OrnsteinUhlenbeck(1, 1))
    verdicts = [compare.check(runs, claim, **WIDE).verdict for claim in claims]
    assert verdicts == ["agrees", "agrees", "disagrees"]


def test_from_a_start_the_projected_ode_agrees_and_the_free_one_does_not():
    rule = noisy(lambda x: np.array([2, -1]) - x @ H, [0, 1], prox=ll.prox.box(0))
    runs = discrete.iterate(rule, step_sizes=[0.1, 0.01, 0.001], times=[0.3, 2], **SMALL)
    assert compare.check(runs, ll.rule_limit(rule, stationary=False)).verdict == "agrees"
    free = ll.JumpDiffusion(drift=["2 - 2*x[0] - x[1]/2", "-1 - x[0]/2 - x[1]"])
    assert compare.check(runs, free).verdict == "disagrees"


@cache
def on_two_scales():
    return discrete.iterate(COUPLED, SLOW_AND_FAST, save_at=[100, 10_000], **SMALL)


def test_two_time_scales_follow_their_forecast_each_on_its_own_clock():
    result = compare.check(on_two_scales(), ll.rule_limit(COUPLED, SLOW_AND_FAST))
    assert (result.verdict, result.forecast.matches) == ("approaching", True)
    quantities = {check.quantity for check in result.checks if check.kind == "dynamics"}
    assert {"increment of the fast part of u", "increment of the slow part of u"} <= quantities
    rows = {row.name: row.measured for row in result.moments}
    assert rows["variance of u[0]"].value == pytest.approx(1.148, abs=0.06)


@pytest.mark.parametrize(
    ("claim", "named"),
    [
        (ll.Gaussian([0, 0], np.eye(2) / 2), "C[0, 0] is 1, not 0.5"),
        (ll.OrnsteinUhlenbeck(np.diag([2, 1]), np.diag([4, 1])), "M[0, 0] is 1, not 2"),
        (ll.OrnsteinUhlenbeck([[2, 1], [1, 1]], np.eye(2)), "M[0, 1] is 0, not 1"),
    ],
)
def test_a_wrong_claim_about_two_time_scales_is_named_by_its_entry(claim, named):
    result = compare.check(on_two_scales(), claim)
    assert result.verdict == "disagrees"
    assert named in result.summary


def test_a_function_of_n_has_the_correction_of_its_kappa():
    def steps(n):
        return 1 / (n + 3 * n**0.25)

    rule = linear([[-1.0]], [0.0])
    run = discrete.iterate(rule, steps, save_at=[100, 5000], **SMALL)
    assert compare.check(run, ll.OrnsteinUhlenbeck(0.5, 1), **WIDE).verdict == "agrees"
    assert compare.check(run, ll.OrnsteinUhlenbeck(1, 1), **WIDE).verdict == "disagrees"


def test_rungs_below_the_offset_do_not_refute_a_true_mean():
    schedule = ll.Schedule(eta0=100, alpha=1, offset=1e6)
    run = discrete.iterate(noisy(lambda x: -x, [1]), schedule, save_at=[1, 10, 100, 1000], **SMALL)
    assert compare.check(run, ll.Expectation(of="x[0]")).verdict in ("approaching", "inconclusive")


def reshuffled(x, memory, eta, rng):
    place = (memory["count"] % 4)[:, None]
    order = np.where(place == 0, np.argsort(rng.random((len(x), 4)), axis=1), memory["order"])
    return np.take_along_axis(order, place, 1) - x, {"count": memory["count"] + 1, "order": order}


def cyclic(x, memory, eta, rng):
    return memory["count"][:, None] % 5 - x, {"count": memory["count"] + 1}


@pytest.mark.parametrize(
    "rule",
    [
        ll.UpdateRule(reshuffled, [0.0], {"count": 0, "order": [0, 1, 2, 3]}),
        ll.UpdateRule(cyclic, [0.0], {"count": 0}),
    ],
)
def test_noise_that_cancels_is_explained(rule):
    result = ll.verify(rule, **QUIET)
    assert result.verdict == "agrees"
    assert "The noise cancels over time" in result.summary
    assert "Expectation" in result.summary


def test_noise_that_vanishes_at_the_optimum_is_not_said_to_cancel():
    def direction(x, memory, eta, rng):
        v = (memory["v"] + (1 - x) * (1 + normal(x, rng))) / 2
        return v, {"v": v}

    limit = ll.rule_limit(ll.UpdateRule(direction, [0.0], {"v": [0.0]}))
    assert not limit.noise_cov.any()
    assert "cancels" not in str(limit.description)


def test_a_rule_with_no_derived_limit_is_checked_against_a_claim_in_full():
    def direction(x, memory, eta, rng):
        y = x + eta * (np.array([2, -1]) - x @ H + normal(x, rng))
        return (np.maximum(y, 0) - x) / eta, memory

    rule = ll.UpdateRule(direction, [1.0, 1.0])
    for variance, verdict in ((1, "agrees"), (2, "disagrees")):
        stated = {
            "optimum": [1, 0],
            "jacobian": -2 * np.eye(2),
            "noise_cov": np.diag([variance, 0]),
        }
        result = ll.verify(rule, ll.rule_limit(rule, **stated), rng=0, progress=False)
        assert result.verdict == verdict
        assert any("against the runs alone" in note for note in result.notes)


def test_at_a_kink_the_users_own_law_is_checked():
    """The density of u is e^(−u²) below 0, and e^(−4u²) above."""

    def cdf(u):
        below, above = stats.norm.cdf(2**0.5 * u), stats.norm.cdf(8**0.5 * u)
        return np.where(u < 0, 4 * below, 1 + 2 * above) / 3

    rule = noisy(lambda x: -x - 3 * np.maximum(x, 0), [1])
    runs = discrete.iterate(rule, step_sizes=[0.02, 0.002], burn_in=8, **SMALL)
    with pytest.raises(ll.InputError, match=r"a kink.*state its centre too"):
        compare.check(runs, cdf)
    assert compare.check(runs, ll.rule_limit(rule, optimum=0, u=cdf), **WIDE).verdict == "agrees"
    averaged = discrete.iterate(rule, ll.Schedule(eta0=1, alpha=0.7), save_at=[9], average=True)
    with pytest.raises(ll.InputError, match="hold averages"):
        compare.check(averaged, ll.rule_limit(rule, optimum=0, u=cdf))


def test_steps_that_count_visits_keep_the_checks_of_their_dynamics():
    """The shares sum to 1, so their noise is singular."""

    def direction(state, memory, eta, rng):
        x, share = state[:, :2], state[:, 2:]
        visited = (rng.random((len(x), 1)) < 0.3) == [True, False]
        return np.hstack([visited * (normal(x, rng) - x) / share**0.7, visited - share]), memory

    rule = ll.UpdateRule(direction, [0, 0, 0.5, 0.5])
    steps = [ll.Schedule(eta0=1, alpha=alpha, offset=2) for alpha in (0.7, 0.7, 1, 1)]
    limit = ll.rule_limit(rule, steps)
    assert limit.u.var() == pytest.approx([0.3**-0.7 / 2, 0.7**-0.7 / 2, 0.21, 0.21], rel=0.01)
    result = compare.check(
        discrete.iterate(rule, steps, save_at=[100, 3000], **SMALL), limit, **WIDE
    )
    assert (result.verdict, result.marginals_only) == ("agrees", False)
