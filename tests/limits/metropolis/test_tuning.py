from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq, minimize_scalar

import compare
import limits
from limitcore import HilbertTarget, InputError, ProductTarget
from limits.metropolis.approach import DistanceCurve, HilbertMixing
from tests.reference import GAUSSIAN


@cache
def plan(x0):
    return limits.rwm_plan(GAUSSIAN, dim=1024, x0=x0)


def exact_burn_in(ell, x0):
    """From the ODE, which the planner does not use."""
    limit, x = limits.rwm_limit(GAUSSIAN, ell=ell, x0=x0), np.linspace(-4, 4, 4001)
    return brentq(lambda t: np.abs(limit.law(t).cdf(x) - stats.norm.cdf(x)).max() - 0.05, 0.1, 30)


def test_the_best_stationary_steps_accept_0_234_and_0_574():
    walk = limits.rwm_plan(ProductTarget("2*(x - 1)**2"), dim=50)
    assert (2 * walk.ell, 4 * walk.speed, walk.acceptance) == pytest.approx(
        (1.68376443, 0.66286646, 0.23381016)
    )
    assert walk.proposal_sd == pytest.approx(2.3812 / 2 / 50**0.5, rel=1e-4)
    assert walk.curve[:, 2].max() == pytest.approx(walk.speed, rel=1e-3)
    langevin = limits.mala_plan(GAUSSIAN, dim=64)
    assert (langevin.acceptance, langevin.proposal_sd) == pytest.approx((0.574, 1.65 / 2), abs=5e-4)


@pytest.mark.parametrize(
    ("s", "ell", "acceptance"),
    [
        (0, 1, 0.36788),
        (0.25, 1.11444, 0.36664),
        (1 + 1e-5, 1.3087, 0.3548),
        (4, 1.87515, 0.31984),
        (100, 8.6563, 0.27295),
        (1e8, 8655, 0.27027),
    ],
)
def test_reference_steps_that_move_s_fastest(s, ell, acceptance):
    def slowness(x):
        d, g, _ = limits.rwm_coefficients(x, s, 1)
        return -abs(g - 2 * s * d)

    best = minimize_scalar(slowness, (ell / 2, ell * 1.1, ell * 2)).x
    found = best, limits.rwm_coefficients(best, s, 1).acceptance
    assert found == pytest.approx((ell, acceptance), rel=2e-4)


@pytest.mark.slow
def test_the_schedule_beats_the_constant_and_the_greedy_step():
    near, far = plan(2.0), plan(10.0)
    assert near.constant_burn_in.steps == pytest.approx(5329, abs=3)
    assert far.constant_burn_in.time == pytest.approx(16.4, abs=0.05)
    assert near.burn_in.time < 5.2
    assert far.burn_in.time < 11.9
    for found, x0 in ((near, 2.0), (far, 10.0)):
        assert found.burn_in.time == pytest.approx(exact_burn_in(found.schedule, x0), rel=2e-3)


@pytest.mark.slow
def test_chains_at_1024_confirm_the_burn_in_within_10_percent():
    planned, constant = (
        compare.try_burn_in(plan(10.0), of=name, replicas=64).steps.value
        for name in ("planned", "constant")
    )
    assert planned == pytest.approx(plan(10.0).burn_in.steps, rel=0.1)
    assert constant == pytest.approx(plan(10.0).constant_burn_in.steps, rel=0.1)
    assert constant > 1.25 * planned


@pytest.mark.slow
def test_a_hilbert_targets_burn_in_is_that_of_its_gaussian_modes():
    found = limits.rwm_plan(HilbertTarget("j**-2"), dim=64, x0="6/j")
    assert found.constant_burn_in.time == pytest.approx(exact_burn_in(found.ell, 6.0), rel=0.1)
    assert found.burn_in.time == pytest.approx(exact_burn_in(found.schedule, 6.0), rel=0.1)
    assert found.burn_in.time < 0.9 * found.constant_burn_in.time


@pytest.mark.slow
def test_a_later_mode_that_starts_far_from_the_target_counts():
    limit = limits.rwm_limit(HilbertTarget("j**-2", "400*(x[5] - 0.3)**2"), ell=1, x0="prior")
    assert HilbertMixing(limit, 0.05).rough(limit.dynamics, 10).distances[0] > 0.8


def test_an_arrival_is_the_last_crossing():
    descent = DistanceCurve(np.arange(5.0), np.array([1, 0.01, 0.1, 0.025, 0.01]))
    assert [descent.arrival(level) for level in (0.05, 0.001, 2)] == pytest.approx([2.5, np.inf, 0])


def test_questions_with_no_answer_are_refused():
    with pytest.raises(InputError, match="distance is in KS"):
        limits.rwm_plan(GAUSSIAN, dim=8, x0=1.0, distance=1e-6)
    with pytest.raises(InputError, match="needs a cold start"):
        compare.try_burn_in(limits.rwm_plan(GAUSSIAN, dim=8))


@pytest.mark.slow
def test_too_few_chains_cannot_confirm_a_burn_in():
    with pytest.raises(InputError, match="Use at least 25"):
        compare.try_burn_in(plan(2.0), replicas=10)
