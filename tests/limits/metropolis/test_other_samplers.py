"""The limits and plans of HMC and of MALA from a cold start, and targets with an edge."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import InputError, ProductTarget
from limitcore.metropolis.proposals import BARKER
from limits.metropolis.forecast import SamplerForecast
from tests.reference import DOUBLE_WELL, GAUSSIAN
from tests.sampling import Z, mean_z

QUARTIC = ProductTarget("x**2/2 + x**4/4")
cold_limit = partial(limits.mala_limit, scaling="transient")


@pytest.mark.parametrize(
    ("target", "length", "variance"),
    [(GAUSSIAN, 1, np.sin(1) ** 2 / 16), (GAUSSIAN, 8, np.sin(8) ** 2 / 16), (QUARTIC, 1, 0.258)],
)
def test_the_variance_of_hmcs_energy_error(target, length, variance):
    law = limits.hmc_limit(target, ell=1.5, length=length).log_ratio(0)
    assert law.var() == pytest.approx(1.5**4 * variance, rel=2e-3)


def test_hmcs_limit_on_a_gaussian_is_a_lazy_autoregression():
    limit = limits.hmc_limit(GAUSSIAN, ell=2, length=1)
    p = limit.coefficients(0).acceptance
    rho, moves = 1 - p + p * np.cos(1), limit.increment(3, 4).draws
    assert max(mean_z(moves == 0, 1 - p), mean_z(moves**2, 2 - 2 * rho)) < Z
    assert mean_z(moves**2, 2 - 2 * np.cos(1)) > Z  # As if it accepted everything.
    assert limit.autocorrelation(1, 3) == pytest.approx(rho**2, abs=Z / 2**9)
    assert limits.hmc_plan(QUARTIC, dim=256).acceptance == pytest.approx(0.651, abs=5e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: limits.hmc_limit(GAUSSIAN, ell=1, length=np.pi), "errors cancel"),
        (lambda: limits.hmc_limit(GAUSSIAN, ell=1, x0=2.0), "only from"),
        (lambda: limits.hmc_limit(GAUSSIAN, ell="1 + t"), "one number"),
        (lambda: limits.hmc_limit(GAUSSIAN, ell=1, length=0), "length must be above 0"),
        (lambda: discrete.hmc(GAUSSIAN, ell=1, dim=4, x0=0, save_at=[0.5]), "transitions"),
        (lambda: limits.mala_limit(GAUSSIAN, ell=1, x0=2.0), 'scaling = "transient"'),
        (lambda: limits.mala_limit(GAUSSIAN, ell=1, scaling="cold"), "no scaling 'cold'"),
        (lambda: limits.rwm_plan(stats.expon(), dim=9), "jumps there.*0.135"),
        (lambda: limits.rwm_plan(stats.gamma(2), dim=9), "power 1, .* above 1"),
        (lambda: limits.rwm_plan(stats.beta(5, 1.5), dim=9), "edge x = 1 "),
        (lambda: limits.hmc_plan(stats.gamma(4), dim=9), "above 3"),
        (lambda: limits.mala_plan(stats.gamma(5), dim=9), "above 5"),
        (lambda: limits.rwm_plan(ProductTarget("x - 4*log(x)"), dim=9), r"support = \(0, inf\)"),
    ],
)
def test_what_has_no_limit_is_refused_with_the_reason(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_jump_in_a_callables_curvature_is_found_and_a_smooth_one_passes():
    smooth = limits.mala_plan(ProductTarget(lambda x: x * x / 2 + 0.9), dim=64)
    assert smooth.ell == pytest.approx(1.1669, abs=1e-3)
    with pytest.raises(InputError, match="V‴ is unbounded"):
        limits.mala_plan(
            ProductTarget(lambda x: np.where(abs(x) < 1, x * x / 2, abs(x) - 0.5)), dim=9
        )


@pytest.mark.slow
@pytest.mark.parametrize(("x0", "squares"), [(0.0, (0.50126, 0.78562)), (2.0, (2.10364, 1.40601))])
def test_cold_mala_on_a_gaussian_has_the_reference_values(x0, squares):
    """The callable takes the Fokker–Planck solver, and differences for V‴ and V⁗."""
    for target, error in ((GAUSSIAN, 1e-5), (ProductTarget(lambda x: x * x / 2), 1e-3)):
        laws = map(cold_limit(target, ell=1, x0=x0).law, (0.5, 1))
        assert [law.var() + law.mean() ** 2 for law in laws] == pytest.approx(squares, abs=error)


@pytest.mark.slow
def test_cold_mala_on_a_quartic_follows_its_mean_field_limit():
    """At N = 2¹⁶ an Euler step errs by δV″ = 1%, and the coordinates are pooled."""
    options = {"dim": 2**16, "x0": 0.0, "save_at": [0.25], "keep": 4096, "replicas": 64, "rng": 0}
    run = discrete.mala(QUARTIC, ell=1.4, scaling="transient", **options)
    squares = np.mean(run.values[:, 0] ** 2, axis=1)
    right = cold_limit(QUARTIC, ell=1.4, x0=0.0).law(0.25).var()
    unrejected = limits.rwm_limit(QUARTIC, coefficients=(1.96, 3.92), x0=0.0).law(0.25).var()
    allowed = Z * stats.sem(squares) + 0.01 * right
    assert abs(squares.mean() - right) < allowed < abs(squares.mean() - unrejected)


@pytest.mark.slow
@pytest.mark.parametrize(("target", "x0"), [(GAUSSIAN, 0.0), (GAUSSIAN, 10.0), (DOUBLE_WELL, 4.0)])
def test_chains_confirm_malas_burn_in(target, x0):
    plan = limits.mala_plan(target, dim=1024, x0=x0, ell=0.7)
    planned, own = (compare.try_burn_in(plan, of=of, replicas=256) for of in ("planned", "own"))
    for trial in (planned, own):
        assert trial.steps.value == pytest.approx(trial.predicted.steps, rel=0.1)
    assert planned.steps.high < own.steps.low


def test_the_best_step_in_one_dimension_is_the_known_one():
    """Gelman, Roberts and Gilks (1996) give 2.4, and the rate is (2/π) arctan(2/σ)."""
    best = limits.rwm_plan(GAUSSIAN, dim=1).at_dim
    assert best.proposal_sd == pytest.approx(2.426, abs=0.02)
    assert best.acceptance == pytest.approx(2 / np.pi * np.arctan(2 / best.proposal_sd), abs=1e-3)
    far = limits.rwm_plan(GAUSSIAN, dim=10**6)
    assert (far.at_dim.ell, far.at_dim.speed) == pytest.approx((far.ell, far.speed), rel=3e-3)


@pytest.mark.slow
def test_a_plan_reports_progress_that_rises_to_one():
    limits.rwm_plan(GAUSSIAN, dim=64, x0=0.0, distance=0.1, progress=(shares := []).append)
    assert (shares == sorted(shares), len(set(shares)) > 10, shares[-1]) == (True, True, 1)


@pytest.mark.slow
def test_real_chains_move_furthest_at_the_step_that_is_planned_for_their_dimension():
    def squares(ell):
        options = {"dim": 8, "x0": "stationary", "keep": 8, "replicas": 2**17, "rng": 0}
        run = discrete.mala(DOUBLE_WELL, ell=ell, save_at=[0, 0.5], **options)
        return np.mean(np.diff(run.values, axis=1) ** 2, axis=(1, 2))

    plan = limits.mala_plan(DOUBLE_WELL, dim=8)
    best = squares(plan.at_dim.ell)
    for other in (plan.ell, plan.at_dim.ell / 1.15, plan.at_dim.ell * 1.15):
        gains = best - squares(other)
        assert gains.mean() > Z * stats.sem(gains)


def test_barkers_constant_and_its_slow_approach_have_the_reference_values():
    for target, square in ((GAUSSIAN, 15 / 16), (QUARTIC, 81.258)):
        law = limits.barker_limit(target, ell=0.5**0.5).log_ratio(0)
        assert law.var() == pytest.approx(square, rel=1e-4)
    forecast = SamplerForecast.of(GAUSSIAN, BARKER)
    rates = [forecast.step(0.5**0.5, 2**k).acceptance for k in (9, 12, 18)]
    assert rates == pytest.approx([0.698, 0.670, 0.641], abs=2e-3)
    assert limits.barker_plan(QUARTIC, dim=256).acceptance == pytest.approx(0.574, abs=5e-4)
