"""A mean that is no gradient: its Jacobian is not symmetric."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import compare
import discrete
import limits
from limitcore import InputError, Schedule, StochasticGradient

SHEAR, TURN = np.array([[1, 1.8], [0, 1]]), np.array([[0.5, -3], [3, 0.5]])
WIDE, SLOPE = np.array([[1, 1.8, 0.3], [0, 1, -1], [0.5, 1, 2]]), np.array([1, -2, 0.5])
ROW = np.array([1.0, 2, -1])
PLAN = Schedule(eta0=1, alpha=0.7)


def field(matrix, offset=0.0, *, known=True, **options):
    def mean(x):
        return x @ np.transpose(matrix) + offset

    def sample(x, rng):
        return mean(x) + rng.normal(size=x.shape)

    return StochasticGradient(sample, dim=len(matrix), mean=mean if known else None, **options)


@cache
def constrained():
    return field(WIDE, SLOPE, constraints=[ROW])


@pytest.mark.parametrize("known", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_a_shear_has_the_covariance_of_its_own_jacobian(known):
    limit = limits.lpsa_limit(field(SHEAR, 1.0, known=known), PLAN)
    assert_allclose(limit.optimum, [0.8, -1], atol=0.002)
    assert_allclose(limit.u.cov(), [[1.31, -0.45], [-0.45, 0.5]], atol=0.005)


@pytest.mark.slow
def test_the_zero_of_a_curved_field_is_found():
    def mean(x):
        a, b = x.T
        return np.column_stack([a**3 + a + 2 * np.sin(b) - 3, np.tanh(b) - a / 2 + 0.2])

    problem = StochasticGradient(
        lambda x, rng: mean(x) + rng.normal(size=x.shape), dim=2, mean=mean
    )
    limit = limits.lpsa_limit(problem, PLAN)
    a, b = limit.optimum
    assert_allclose(mean(limit.optimum[None]), 0, atol=1e-9)
    assert_allclose(limit.hessian, [[3 * a * a + 1, 2 * np.cos(b)], [-0.5, np.cosh(b) ** -2]], 1e-6)


def stepped_moments(matrix, offset, projector, plan, steps):
    """Of x from 0, by the recursion itself."""
    eye = np.eye(len(matrix))
    mean, square = np.zeros(len(matrix)), 0 * eye
    for n in range(1, steps + 1):
        eta, p = plan.step_size(n), plan.probability(n)
        keep, push = eye - eta * matrix, -eta * offset
        cross = np.outer(keep @ mean, push)
        square = keep @ square @ keep.T + cross + cross.T + np.outer(push, push) + eta**2 * eye
        mean = keep @ mean + push
        mean = (1 - p) * mean + p * projector @ mean
        square = (1 - p) * square + p * projector @ square @ projector
    return mean, square - np.outer(mean, mean)


@pytest.mark.slow
@pytest.mark.parametrize("turning", [True, False])
def test_the_forecast_is_the_recursion_and_tends_to_the_limit(turning):
    plan = Schedule(eta0=0.1, alpha=0.5, beta=0.5, gamma=2)
    problem, parts = constrained(), (WIDE, SLOPE, np.eye(3) - np.outer(ROW, ROW) / 6)
    if turning:
        problem, parts = field(TURN, SLOPE[:2]), (TURN, SLOPE[:2], np.eye(2))
    forecast = limits.lpsa_forecast(problem, plan, save_at=[4000, 10**12])
    mean, cov = stepped_moments(*parts, plan, 4000)
    assert_allclose(forecast.mean[0], mean, atol=1e-3)
    assert_allclose(forecast.cov[0], cov, atol=0.005 * cov.max())
    limit, eta = limits.lpsa_limit(problem, plan), plan.step_size(10**12)
    assert_allclose(forecast.u_cov[1] / eta, limit.u.cov(), atol=0.005)
    assert_allclose((forecast.u_mean[1] - limit.optimum) / eta**0.5, limit.u.mean(), atol=0.005)


@pytest.mark.slow
@pytest.mark.parametrize(("matrix", "eta0"), [(SHEAR, 1), (TURN, 0.1)])
def test_a_run_tells_its_jacobian_from_the_transpose_and_the_symmetric_part(matrix, eta0):
    problem, plan = field(matrix), Schedule(eta0=eta0, alpha=0.6)
    run = discrete.lpsa(problem, plan, save_at=[100, 1000], replicas=4096, rng=0)
    result = compare.check(run, limits.lpsa_limit(problem, plan))
    assert (result.verdict != "disagrees", result.forecast.matches) == (True, True)
    for wrong in (matrix.T, (matrix + matrix.T) / 2):
        assert compare.check(run, limits.OrnsteinUhlenbeck(wrong, np.eye(2))).verdict == "disagrees"


@pytest.mark.parametrize(
    ("matrix", "eigenvalue"),
    [([[-1, 1.8], [0, 1]], "-1,"), ([[0, 1], [-1, 0]], "0 ± 1i"), ([[1, 1], [0, 0]], "0,")],
)
def test_an_unstable_jacobian_is_refused(matrix, eigenvalue):
    with pytest.raises(InputError, match=f"unstable.*eigenvalue {eigenvalue}"):
        limits.lpsa_limit(field(matrix), PLAN)


@pytest.mark.parametrize(
    "call",
    [
        lambda p: limits.lpsa_plan(p, target=0.01),
        lambda p: limits.lpsa_intervals(p, eta0=0.1, steps=100),
        lambda p: limits.lpsa_forecast(p, Schedule(eta0=0.5, alpha=0.7), save_at=[9]).excess_loss,
        lambda p: limits.lpsa_forecast(p, Schedule(eta0=0.5, alpha=0.7, interval=3), save_at=[9]),
        lambda p: limits.lpsa_limit(p, Schedule(eta0=0.5, alpha=0.7, beta=1)),
    ],
)
def test_what_needs_a_gradient_is_refused_with_the_cause(call):
    with pytest.raises(InputError, match=r"no gradient: its Jacobian .* is not symmetric"):
        call(constrained())
