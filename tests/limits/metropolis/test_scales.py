import numpy as np
import pytest
from scipy import integrate, optimize, stats
from scipy.special import ndtr

import compare
import discrete
import limitlab as ll
import limits
from limitcore import InputError, ProductTarget
from limitcore.metropolis.hamiltonian import Hamiltonian
from limitcore.metropolis.proposals import BARKER, MALA, RWM
from limits.metropolis.forecast import SamplerForecast
from tests.reference import GAUSSIAN
from tests.sampling import Z, moments_z

UNEQUAL = ProductTarget("x**2/2", scales=stats.uniform(0.5, 1))
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(48)
S, W = 1 + _POINTS / 2, _WEIGHTS / 2
"""A quadrature for those scales."""


def walk(variances, means, scales, weights):
    d, g, _ = limits.rwm_coefficients(
        1, weights @ ((variances + means**2) / scales**4), weights @ scales**-2
    )
    return d, g


def langevin(variances, means, scales, weights):
    c = weights @ ((variances + means**2) / scales**6 - scales**-4)
    speed = min(1, np.exp(c / 2))
    return speed, 2 * speed


def normals(x0, t, scales=S, weights=W, coefficients=walk):
    """Given its scale a coordinate is an OU process. Give each one's mean and variance."""

    def rates(_, y):
        means, variances = y.reshape(2, -1)
        d, g = coefficients(variances, means, scales, weights)
        return np.append(-d * means / scales**2, g - 2 * d * variances / scales**2)

    first = np.append(x0 + 0 * scales, 0 * scales)
    solved = integrate.solve_ivp(rates, (0, t), first, "LSODA", rtol=1e-9, atol=1e-12)
    return solved.y[:, -1].reshape(2, -1)


def mixture(means, variances, weights=W):
    return lambda x: ndtr((x[:, None] - means) / variances**0.5) @ weights


def ks(law, cdf):
    levels = np.linspace(0.001, 0.999, 500)
    return np.abs(cdf(law.ppf(levels)) - levels).max()


@pytest.mark.parametrize("x0", [0.0, 2.0, pytest.param(12.0, marks=pytest.mark.slow)])
def test_a_cold_start_gives_the_mixture_of_ou_processes(x0):
    law, exact = limits.rwm_limit(UNEQUAL, ell=1, x0=x0).law(2), mixture(*normals(x0, 2))
    assert ks(law, exact) < law.error < 2e-4
    assert ks(limits.rwm_limit(GAUSSIAN, ell=1, x0=x0).law(2), exact) > 0.01


def test_a_scale_that_settles_within_a_step_is_still_followed():
    scales, weights = np.array([0.02, 1]), np.array([0.001, 0.999])
    target = ProductTarget("x**2/2", scales=stats.rv_discrete(values=(scales, weights)))
    law = limits.rwm_limit(target, ell=1, x0=0.5).law(3)
    assert ks(law, mixture(*normals(0.5, 3, scales, weights), weights)) < 1e-4


def test_mala_from_a_cold_start_gives_its_mixture():
    law = limits.mala_limit(UNEQUAL, ell=1, x0=0.0, scaling="transient").law(2)
    assert ks(law, mixture(*normals(0.0, 2, coefficients=langevin))) < 2e-4


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "particles"])
def test_stationary_increments_and_correlations_are_mixtures(solver):
    """The twin is the OU process with the same variance and the same first rate of decay."""
    limit = limits.rwm_limit(UNEQUAL, ell=1, x0="stationary", solver=solver, particles=2**16)
    h = 2 * ndtr(-((W @ S**-2 / 2) ** 0.5))
    assert limit.coefficients(0).drift == pytest.approx(h)
    covariance, variance = W @ (S**2 * np.exp(-3 * h / S**2)), W @ S**2
    value, error = limit.correlation(0, 3)
    assert abs(value - covariance / variance) < error < abs(value - np.exp(-3 * h / variance))
    exact = mixture(0, -2 * S**2 * np.expm1(-3 * h / S**2))
    assert stats.kstest(limit.increment(0, 3).draws, exact).pvalue > 1e-4


@pytest.mark.slow
def test_the_chain_follows_the_mixture_and_not_the_limit_without_scales():
    run = discrete.rwm(UNEQUAL, ell=1, dim=512, keep=4, x0=2.0, save_at=[2], replicas=2048, rng=0)
    draws, plain = run.values.ravel(), limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0).law(2)
    right, wrong = (stats.kstest(draws, cdf) for cdf in (mixture(*normals(2.0, 2)), plain.cdf))
    assert right.pvalue > 1e-4 > wrong.pvalue


@pytest.mark.parametrize(
    ("derive", "variance"),
    [
        (limits.rwm_limit, 2 * W @ S**-2),
        (limits.mala_limit, 8 / 16 * W @ S**-6),
        (limits.barker_limit, 8 * 15 / 16 * W @ S**-6),
        (limits.hmc_limit, W @ (np.sin(1 / S) ** 2 / S**4) / 16),
    ],
)
def test_the_log_ratio_has_its_closed_form_in_stationarity(derive, variance):
    law = derive(UNEQUAL, ell=1, x0="stationary").log_ratio(0)
    assert [law.mean(), law.var()] == pytest.approx([-variance / 2, variance], rel=1e-3)


def test_hmc_follows_each_scales_own_flow():
    limit = limits.hmc_limit(UNEQUAL, ell=1.0, length=2.0)
    chance = limit.coefficients(0).acceptance
    right, wrong = (2 * chance * W @ (S**2 * (1 - np.cos(angle))) for angle in (2 / S, 2))
    draws = limit.increment(0, 1).draws[:, None]
    assert moments_z(draws, 0, right) < Z < moments_z(draws, 0, wrong)


def test_one_scale_is_a_stretched_potential_with_a_stretched_support():
    scaled = ProductTarget(stats.gamma(9), scales=3)
    first, second = (
        limits.rwm_limit(target, ell=5, x0=stats.uniform(9, 6))
        for target in (scaled, stats.gamma(9, scale=3))
    )
    assert ks(first.law(1), second.law(1).cdf) < 1e-4
    assert first.coefficients(0) == pytest.approx(second.coefficients(0), rel=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("proposal", "sampler", "ell"),
    [
        (RWM, discrete.rwm, 1.5),
        (MALA, discrete.mala, 0.8),
        (BARKER, discrete.barker, 0.8),
        (Hamiltonian(1.0), discrete.hmc, 1.0),
    ],
)
def test_the_forecast_gives_a_small_chains_acceptance(proposal, sampler, ell):
    run = sampler(UNEQUAL, dim=8, ell=ell, x0="stationary", save_at=[1], replicas=2**16, rng=0)
    chances = np.exp(np.minimum(run.diagnostics.log_ratio[:, 0], 0))
    right, wrong = (
        SamplerForecast.of(target, proposal).step(ell, 8).acceptance
        for target in (UNEQUAL, GAUSSIAN)
    )
    assert abs(chances.mean() - right) < Z * stats.sem(chances) < abs(chances.mean() - wrong)


@pytest.mark.slow
def test_the_plan_shrinks_the_step_and_keeps_the_acceptance_rate():
    """In one dimension a step σ at the scale s is accepted at the rate (2/π) arctan(2s/σ)."""
    plan = limits.rwm_plan(UNEQUAL, dim=1)
    assert [plan.ell, plan.acceptance] == pytest.approx([1.68376443 * 0.75**0.5, 0.23381016])
    rate = 2 / np.pi * W @ np.arctan(2 * S / plan.at_dim.proposal_sd)
    assert plan.at_dim.acceptance == pytest.approx(rate, abs=1e-3)


@pytest.mark.slow
def test_the_plans_burn_in_is_that_of_the_mixture():
    plan, x = limits.rwm_plan(UNEQUAL, dim=256, x0=0.0, ell=1), np.linspace(0, 4, 2001)

    def excess(t):
        return np.abs(mixture(*normals(0.0, t))(x) - mixture(0, S**2)(x)).max() - 0.05

    assert plan.own_burn_in.time == pytest.approx(optimize.brentq(excess, 0.1, 10), rel=0.01)
    assert plan.burn_in.time <= plan.constant_burn_in.time
    trial = compare.try_burn_in(plan, of="own")
    assert trial.steps.low < plan.own_burn_in.steps < trial.steps.high


@pytest.mark.parametrize(
    ("derive", "scales", "x0", "message"),
    [
        (limits.rwm_limit, stats.uniform(0, 1), "stationary", r"1/s\^2.*away from 0"),
        (limits.rwm_limit, stats.gamma(2), 0.0, r"1/s\^2"),
        (limits.rwm_limit, stats.gamma(4), 1.0, "near 0 for this start.*E V′² is infinite"),
        (limits.rwm_limit, stats.gamma(4), stats.norm(), "near 0 for this start"),
        (limits.hmc_limit, stats.gamma(4), "stationary", r"1/s\^4"),
        (limits.mala_limit, stats.gamma(6), "stationary", r"1/s\^6"),
        (limits.barker_limit, stats.gamma(6), "stationary", r"1/s\^6"),
    ],
)
def test_scales_without_the_needed_moment_have_no_limit(derive, scales, x0, message):
    with pytest.raises(InputError, match=message):
        derive(ProductTarget("x**2/2", scales=scales), ell=1, x0=x0)


@pytest.mark.slow
def test_verify_confirms_the_limit_and_check_refutes_the_one_without_scales():
    assert ll.verify(ll.RWM(UNEQUAL, ell=1), times=[1], rng=0).verdict == "agrees"
    options = {"ell": 1, "x0": "stationary"}
    runs = [discrete.rwm(UNEQUAL, dim=n, save_at=[1], rng=0, **options) for n in (16, 64)]
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, **options)).verdict == "disagrees"
