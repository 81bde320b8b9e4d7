import numpy as np
import pytest
from numpy.testing import assert_allclose

import limits
from limitcore import InputError, LimitWarning, Quadratic
from tests.reference import HESSIAN, NOISE, QUADRATIC, anes, quiet_limit, schedule
from tests.sampling import Z, moments_z


def symmetric(upper):
    matrix = np.zeros((3, 3))
    matrix[np.triu_indices(3)] = upper
    return matrix + np.triu(matrix, 1).T


def close(actual, expected):
    assert_allclose(actual, expected, rtol=0, atol=1e-8)


def limit(alpha, beta, eta0=1.0, problem=QUADRATIC):
    return quiet_limit(problem, schedule(alpha, beta, eta0))


def test_reference_optimum():
    found = limit(0.8, 0.2)
    close(found.optimum, [-1.05832722, 0.55759354, 0.05685987])
    close(found.gradient, [-0.83785767, -1.67571533, 0.83785767])
    close(np.linalg.norm(found.gradient), 2.05232376)
    close(found.curvatures, [1.49566443, 3.0376689])


def test_reference_covariances():
    slow = symmetric([0.21256995, -0.07390524, 0.06475947, 0.08224001, 0.09057478, 0.24590904])
    harmonic = symmetric([0.31307977, -0.11881233, 0.0754551, 0.11414514, 0.10947794, 0.29441098])
    close(limit(0.8, 0.2).u.cov(), slow)
    close(limit(0.8, 0.5).u.cov(), slow)
    close(limit(1, 0.2).u.cov(), harmonic)


def test_reference_biases():
    close(limit(0.8, 0.2).u.mean(), 0)
    close(limit(0.8, 0.5).u.mean(), [-1.21099017, 0.74257671, 0.27416326])
    close(limit(0.8, 0.7).u.mean(), [-1.21099017, 0.74257671, 0.27416326])
    close(limit(1, 0.7).u.mean(), [-1.52213654, 0.91805993, 0.31398332])
    close(limit(0.8, 1).u.mean(), [-0.26600799, 0.16311556, 0.06022313])
    close(limit(0.8, 0.7).v.mean(), [1.67571533, 3.35143067, -1.67571533])


def test_regimes():
    regimes = [limit(0.8, beta).regime for beta in (0, 0.49, 0.5, 0.51, 1)]
    assert regimes == ["diffusion", "diffusion", "critical", "jump", "stalled"]
    assert limit(0.8, 0.7, problem=Quadratic(HESSIAN, noise_cov=NOISE)).regime == "diffusion"


def test_anes96_reference_values():
    frequent, rare = limit(1, 0, 10, anes()), limit(1, 0.7, 10, anes())
    close(frequent.optimum, [-0.36009227, 0.93139988, -0.03819575, 0.34430825])
    close(np.linalg.norm(frequent.gradient), 0.33566539)
    close(np.diag(frequent.u.cov()), [0.04103292, 0.03180997, 0.04419487, 0.03832164])
    close(rare.u.mean(), [0.06338349, -0.00435168, 0.06814151, -0.09022])


def test_reference_forecast():
    forecast = limits.lpsa_forecast(QUADRATIC, schedule(0.8, 0.7, 0.5), save_at=[1000])
    close(forecast.mean[0], [-1.01858697, 0.97629054, -0.08408218])
    upper = [11.2936687, 22.8270017, -10.88092843, 60.87098445, -26.61669137, 12.73126673]
    assert_allclose(1000 * forecast.cov[0], symmetric(upper), rtol=1e-8)
    assert forecast.exact


DECADES = 10 ** np.arange(3, 8)


@pytest.mark.parametrize(
    ("beta", "slopes"), [(0.6, [-0.70, -0.76, -0.79, -0.80]), (0.8, [-0.22, -0.27, -0.31, -0.34])]
)
def test_reference_slopes_of_the_mse(beta, slopes):
    mse = limits.lpsa_forecast(QUADRATIC, schedule(1, beta, 1), save_at=DECADES).mse
    assert_allclose(np.diff(np.log10(mse)), slopes, atol=0.005)


def test_reference_approach_of_the_critical_variance():
    plan, p = schedule(1, 0.5, 1), QUADRATIC.feasible.projector
    cov = limits.lpsa_forecast(QUADRATIC, plan, save_at=DECADES).cov
    ratios = (
        np.trace(p @ cov @ p, axis1=1, axis2=2)
        / plan.step_size(DECADES)
        / limit(1, 0.5).u.var().sum()
    )
    assert_allclose(ratios, [1.286, 1.139, 1.051, 1.017, 1.005], atol=0.0005)


def test_the_stalled_law_is_where_the_forecast_goes():
    found = limit(1, 1, 2)
    draws = found.u_process.stationary.draws + found.optimum
    right, wrong = (
        limits.lpsa_forecast(QUADRATIC, schedule(1, 1, 2, g), save_at=[10**6]) for g in (0.5, 0.55)
    )
    assert (
        moments_z(draws, right.mean[0], right.cov[0])
        < Z
        < moments_z(draws, wrong.mean[0], wrong.cov[0])
    )


def test_a_small_first_step_warns_and_a_smaller_one_is_refused():
    with pytest.warns(LimitWarning, match=r"2/μ = 1\.337"):
        limits.lpsa_limit(QUADRATIC, schedule(1, 0, 0.34))
    with pytest.raises(InputError, match=r"too small.*must exceed 0\.3343"):
        limits.lpsa_limit(QUADRATIC, schedule(1, 0, 0.33))
    with pytest.raises(InputError, match=r"must exceed 0\.2006"):
        limits.lpsa_limit(QUADRATIC, schedule(1, 0.7, 0.2))


def test_a_flat_direction_is_fine_only_if_nothing_acts_on_it():
    flat = np.diag([1.0, 0])
    close(limit(1, 0, 3, Quadratic(flat, [1, 0], noise_cov=flat)).u.cov(), flat / (2 - 1 / 3))
    with pytest.raises(InputError, match="unstable"):
        limit(1, 0, 3, Quadratic(flat, noise_cov=np.eye(2)))
    with pytest.raises(InputError, match="no minimum"):
        limit(1, 0, 3, Quadratic(flat, [0, 1], noise_cov=flat))


@pytest.mark.parametrize(("linear", "note"), [([1, -1], "g = 0"), ([1, 0], "PHg = 0")])
def test_degenerate_cases_are_explained(linear, note):
    found = limit(0.8, 0.6, problem=Quadratic(np.eye(2), linear, [[1, 1]], noise_cov=np.eye(2)))
    assert found.notes[0].startswith(note)
    assert found.u_power == 0.5
    close(found.u.cov(), [[0.25, -0.25], [-0.25, 0.25]])
