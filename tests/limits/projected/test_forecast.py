"""The forecast against the recursion written out in full matrices, and at the far end."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import discrete
import limits
from limitcore import DivergenceError, InputError, LimitWarning, Quadratic, Schedule
from limitcore.projected import datasets
from limits.projected.curvature import SecondOrderMean
from tests.reference import (
    HESSIAN,
    LINEAR,
    NOISE,
    QUADRATIC,
    VARIANTS,
    anes,
    federation,
    quiet_limit,
    schedule,
)


def written_out(problem, plan, saves):
    """The mean and covariance of x from 0. The state is (x − x*, ProxSkip's h, 1)."""
    found, feasible, d = quiet_limit(problem, schedule(0.8, 0, 1)), problem.feasible, problem.dim
    eye, zero, optimum = np.eye(d), np.zeros((d, d)), feasible.spread(found.optimum)
    h, noise = (f(found.optimum, eye) for f in (problem.hessian_times, problem.noise_times))
    q, z = feasible.across(eye).T, np.concatenate([-optimum, np.zeros(d), [1]])
    skip, rows = plan.variant == "proxskip", []
    kept = slice(None) if skip else np.r_[:d, -1]
    square = np.outer(z, z)[kept][:, kept]
    steps, identity = np.arange(1, saves[-1] + 1), np.eye(len(square))
    laws = (steps, plan.step_size(steps), plan.probability(steps))
    for n, eta, p in zip(*(each.tolist() for each in laws), strict=True):
        c = eta ** (1 - plan.beta) / plan.gamma * (plan.variant == "debiased")
        move, jump, ahead = identity.copy(), identity.copy(), eye + c * h
        move[:d, :d] -= eta * h @ ahead
        move[:d, -1] = -eta * ahead @ found.gradient
        jump[:d, :d] -= q
        if skip:
            move[:d, d:-1], jump[d:-1, :d] = eta * eye, zero - p / eta * q
        square = move @ square @ move.T
        square[:d, :d] += eta**2 * (noise + (c**2 * h @ noise @ h if c else 0))
        square = (1 - p) * square + p * jump @ square @ jump.T
        if n in saves:
            mean = square[:d, -1]
            rows.append((optimum + mean, square[:d, :d] - np.outer(mean, mean)))
    return map(np.array, zip(*rows, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("plan", VARIANTS.values(), ids=VARIANTS)
def test_strides_in_log_n_follow_the_recursion(plan):
    saves = [3, 500, 9001, 20_000]
    forecast, (mean, cov) = (
        limits.lpsa_forecast(QUADRATIC, plan, save_at=saves),
        written_out(QUADRATIC, plan, saves),
    )
    sizes = np.sqrt(np.trace(cov, axis1=1, axis2=2))[:, None]
    assert np.abs((forecast.mean - mean) / sizes).max() < 1e-4
    assert np.abs((forecast.cov - cov) / sizes[..., None] ** 2).max() < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("weights", ["equal", "rows"])
@pytest.mark.parametrize(("clients", "error"), [(5, 1e-9), (45, 0.01)], ids=["whole", "reduced"])
def test_many_clients_are_forecast_from_the_main_directions_of_v(clients, error, weights):
    problem, plan = federation(clients, weights), schedule(0.7, 0.6, 0.3)
    forecast, (mean, cov) = (
        limits.lpsa_forecast(problem, plan, save_at=[300]),
        written_out(problem, plan, [300]),
    )
    feasible, optimum = problem.feasible, quiet_limit(problem, plan).optimum
    u_cov = feasible.along(feasible.along(cov[0]).T)
    v_cov = feasible.across(feasible.across(cov[0]).T)
    assert ("reduced" in forecast.method) == (clients == 45)
    assert_allclose(forecast.u_mean, feasible.model(mean), atol=error * np.sqrt(u_cov.max()))
    assert feasible.square(forecast.mean - mean) < error**2 * forecast.v_square
    assert_allclose(forecast.u_cov[0], u_cov, atol=error * u_cov.max())
    assert_allclose(
        forecast.mse, np.sum((feasible.model(mean) - optimum) ** 2) + np.trace(u_cov), rtol=error
    )
    v_square = feasible.square(feasible.residual(mean)) + np.diag(v_cov) @ feasible.metric
    assert_allclose(forecast.v_square, v_square, rtol=error)


@pytest.mark.parametrize(
    "plan",
    [
        schedule(1, 0.1, 1.5),
        schedule(1, 0.5, 1.5),
        Schedule(eta0=1.5, alpha=1, interval=20),
        Schedule(eta0=1.5, alpha=1, beta=0.6, variant="proxskip"),
        Schedule(eta0=0.5, alpha=0.8, beta=0.3, gamma=0.5, variant="proxskip"),
        *(
            Schedule(eta0=1, alpha=1, beta=b, gamma=2, variant="debiased")
            for b in (0.5, 2 / 3, 0.8)
        ),
    ],
    ids=str,
)
def test_the_forecast_ends_at_the_limit(plan):
    """The slowest of these, debiased at β = 0.8, has a term of order n^(−0.1) in its mean."""
    limit, n = quiet_limit(QUADRATIC, plan), 10**12
    forecast, scale = (
        limits.lpsa_forecast(QUADRATIC, plan, save_at=[n]),
        plan.step_size(n) ** limit.u_power,
    )
    size = limit.u.var().sum()
    assert_allclose(forecast.u_cov[0] / scale**2, limit.u.cov(), atol=0.02 * size)
    assert_allclose(
        (forecast.u_mean[0] - limit.optimum) / scale, limit.u.mean(), atol=0.2 * size**0.5
    )


def test_debiasing_gives_its_claimed_rate():
    plans = (
        Schedule(eta0=1, alpha=1, beta=0.8, gamma=0.5, variant=v) for v in ("debiased", "plain")
    )
    debiased, plain = (
        limits.lpsa_forecast(QUADRATIC, p, save_at=[10**7, 10**8]).mse for p in plans
    )
    assert np.diff(np.log10(debiased)) == pytest.approx(-0.61, abs=0.005)
    assert np.diff(np.log10(plain)) > -0.4


def test_a_huge_covariance_and_endless_instability_are_refused():
    forecast = limits.lpsa_forecast(datasets.synthetic(), schedule(0.6, 0.6, 0.1), save_at=[50])
    with pytest.raises(InputError, match="Use u_cov"):
        forecast.cov  # noqa: B018
    with pytest.raises(DivergenceError, match="Lower eta0"):
        limits.lpsa_forecast(QUADRATIC, Schedule.constant(1.0), save_at=[10**9])
    with pytest.warns(LimitWarning, match="linearisation"):
        limits.lpsa_forecast(datasets.synthetic(), schedule(1, 0, 20), save_at=[10, 10**4])


@pytest.mark.slow
@pytest.mark.parametrize(
    "plan",
    [
        schedule(0.8, 0.3, 1, 0.1),
        Schedule(eta0=1, alpha=0.8, interval=60),
        Schedule(eta0=0.3, alpha=0.5, beta=0.5, gamma=0.2, variant="debiased"),
    ],
    ids=["plain", "interval", "debiased"],
)
@pytest.mark.filterwarnings("ignore:Debiased LPSA is unstable")
def test_the_gradients_curvature_corrects_the_mean_of_a_logistic_problem(plan, monkeypatch):
    """What is left is of third order, so it must be a small part of the linear forecast's miss."""
    options = {"save_at": [300]}
    run = discrete.lpsa(anes(), plan, rng=0, record=anes().feasible.model, **options)

    def miss():
        mean = limits.lpsa_forecast(anes(), plan, **options).u_mean
        return np.linalg.norm(run.values.mean(axis=0) - mean)

    corrected = miss()
    monkeypatch.setattr(SecondOrderMean, "shifts", lambda *_: 0.0)
    assert corrected < miss() / 4


@pytest.mark.parametrize(
    ("constraints", "plan"),
    [
        ([[1, 2, -1], [0, 1, 1]], Schedule(eta0=0.3, alpha=0.6, gamma=0.5, variant="proxskip")),
        ([[1, 2, -1]], Schedule.constant(0.6)),
    ],
    ids=["ProxSkip with a plane of v", "large steps"],
)
def test_rounding_errors_are_not_magnified(constraints, plan):
    problem = Quadratic(HESSIAN, LINEAR, constraints, noise_cov=NOISE)
    _, cov = written_out(problem, plan, [1500])
    found = limits.lpsa_forecast(problem, plan, save_at=[1500]).cov
    assert_allclose(found, cov, atol=1e-4 * cov.max())
