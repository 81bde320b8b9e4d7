import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats

import compare
import limits
from limitcore import InputError
from tests.sampling import Z, mean_z, moments_z

M = np.array([[1.0, 1], [0, 1]])
OU = limits.OrnsteinUhlenbeck(mean_reversion=M, noise_cov=np.eye(2))
RESET = limits.PoissonReset(drift=[1.0, -2.0], rate=2.0)


def test_the_lyapunov_convention():
    assert_allclose(OU.stationary.cov(), [[0.75, -0.25], [-0.25, 0.5]])


def test_the_law_at_a_time_is_the_integral():
    cov = integrate.quad_vec(lambda s: linalg.expm(-M * s) @ linalg.expm(-M.T * s), 0, 3)[0]
    assert_allclose(OU.law(3, x0=[1, 2]).cov(), cov)
    assert_allclose(OU.law(3, x0=[1, 2]).mean(), linalg.expm(-3 * M) @ [1, 2])
    assert_allclose(OU.law(1e6, x0=[1, 2]).cov(), OU.stationary.cov())


def test_exact_paths_have_the_autocovariance():
    x = limits.solve(OU, x0="stationary", save_at=[0.3, 1], rng=0).values
    products, expected = x[:, 1, :, None] * x[:, 0, None, :], OU.autocovariance(0.7)
    assert_allclose(expected, linalg.expm(-0.7 * M) @ [[0.75, -0.25], [-0.25, 0.5]])
    assert mean_z(products, expected) < Z < mean_z(products, expected.T)


def test_singular_noise_that_the_drift_spreads_or_does_not():
    spread = limits.OrnsteinUhlenbeck(M, np.diag([0, 1]))
    assert_allclose(spread.stationary.cov(), [[0.25, -0.25], [-0.25, 0.5]])
    idle = limits.OrnsteinUhlenbeck(np.diag([2, -1]), np.diag([1, 0]))
    assert_allclose(idle.stationary.cov(), np.diag([0.25, 0]))
    assert not limits.solve(idle, x0=[1, 0], save_at=[5], replicas=50).values[..., 1].any()
    assert idle.stationary.project([0, 1]).var() == 0


def test_an_unstable_drift_has_no_stationary_law_but_can_be_solved():
    unstable = limits.OrnsteinUhlenbeck(-0.5, 1)
    with pytest.raises(InputError, match=r"eigenvalue -0\.5"):
        unstable.stationary.cov()
    assert unstable.law(1, x0=0).var() == pytest.approx(np.e - 1)


def test_the_stationary_reset_law_is_exponential_on_a_ray():
    levels = np.linspace(0.01, 0.99, 20)
    forward, backward = RESET.stationary.project([1, 0]), RESET.stationary.project([0, 1])
    assert_allclose(forward.ppf(levels), stats.expon(scale=0.5).ppf(levels))
    assert_allclose(backward.cdf(-levels), stats.expon.sf(levels))
    assert_allclose(RESET.stationary.cov(), [[0.25, -0.5], [-0.5, 1]])
    assert RESET.stationary.project([2, 1]).var() == 0


def reset_by_events(x0, t, count):
    """Draws every jump of every path."""
    rng = np.random.default_rng(0)
    ages = [
        t - rng.uniform(0, t, n).max() if n else np.nan for n in rng.poisson(RESET.rate * t, count)
    ]
    ages = np.array(ages)[:, None]
    return np.where(np.isnan(ages), x0 + t * RESET.drift, ages * RESET.drift)


@pytest.mark.parametrize("direction", [[1, 0], [0, 1], [2, 1], [0.3, -0.7]])
def test_the_reset_law_with_its_atom(direction):
    x0 = np.array([-0.2, 0.1])
    law, wrong = (RESET.law(t, x0=x0) for t in (0.4, 0.45))
    exact = limits.solve(RESET, x0=x0, save_at=[0.1, 0.3, 0.4], rng=0).values[:, -1]
    for draws in (reset_by_events(x0, 0.4, 32_768), exact, law.rvs(32_768, 0)):
        assert moments_z(draws, law.mean(), law.cov()) < Z
        assert compare.ks(draws @ direction, law.project(direction)).pvalue > 1e-4
        assert compare.ks(draws @ direction, wrong.project(direction)).pvalue < 1e-4
        assert (
            compare.wasserstein(draws @ direction, law.project(direction))
            .confidence_interval(0.999)
            .low
            == 0
        )


def test_most_paths_escape_a_reset_in_a_short_time():
    x = limits.solve(
        limits.PoissonReset([1.0], 10), x0=5.0, save_at=[0.002], replicas=2**18, rng=0
    ).values
    assert mean_z(x > 1, np.exp(-0.02)) < Z < mean_z(x > 1, np.exp(-0.022))


def test_copies_that_share_resets_couple_at_the_reset_rate():
    a, b = (limits.solve(RESET, x0=x0, save_at=[0.5], rng=0).values for x0 in ([0, 0], [3, 4]))
    squares = ((a - b) ** 2).sum(axis=2)
    assert mean_z(squares, 25 * np.exp(-1)) < Z < mean_z(squares, 25 * np.exp(-1.1))
