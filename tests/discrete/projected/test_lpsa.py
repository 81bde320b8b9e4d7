from dataclasses import replace

import numpy as np
import pytest

import discrete
from limitcore import (
    DivergenceError,
    LeastSquares,
    LimitWarning,
    Logistic,
    Objective,
    Quadratic,
    Softmax,
)
from limits.projected.gaps import gap_moments
from tests.reference import HESSIAN, QUADRATIC, anes, schedule
from tests.sampling import Z, mean_z, moments_z
from tests.tiers import quick_only

PLAN = schedule(0.8, 0.7, 0.5)
RNG = np.random.default_rng(0)
ROWS, OWNERS = RNG.normal(size=(40, 19)) / 3, np.repeat([0, 1, 2], [30, 9, 1])
CLASSES, FEW = RNG.integers(3, size=40), ROWS[:, :2]
PROBLEMS = {
    "reference": lambda: QUADRATIC,
    "singular noise": lambda: Quadratic(HESSIAN, [1, 0, 0], [[1, 1, 0]], noise_cov=np.ones((3, 3))),
    "no noise": lambda: Quadratic(HESSIAN, [1, 0, 0], [[1, 1, 0]], noise_cov=0, rhs=[2]),
    "anes96": anes,
    "formula": lambda: Objective(
        "cosh(x[0]) + x[1]**2", noise_cov=1, constraints=[[1, 1]], rhs=[1]
    ),
    "softmax": lambda: Softmax(FEW, CLASSES, OWNERS, ridge=0.1, batch=3, weights="rows"),
    "full gradients": lambda: LeastSquares(FEW, CLASSES, OWNERS, ridge=0.1, noise_cov=0.5),
    "wide softmax": lambda: Softmax(ROWS, CLASSES, OWNERS, ridge=0.1, batch=5, weights="rows"),
    "wide logistic": lambda: Logistic(
        ROWS, CLASSES % 2, ridge=0.1, constraints=ROWS[:6], rhs=CLASSES[:6]
    ),
    "wide least squares": lambda: LeastSquares(ROWS, CLASSES, OWNERS, ridge=0, batch=2),
}


def assert_the_kernel_equals_the_numpy_path(problem, plan):
    options = {"save_at": [1, 2, 7, 101], "replicas": 45, "rng": 0}
    fast, plain = (discrete.lpsa(problem, plan, compiled=flag, **options) for flag in (True, False))
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-12)
    np.testing.assert_allclose(fast.earlier, plain.earlier, atol=1e-12)
    assert np.array_equal(fast.projections, plain.projections)


@pytest.mark.parametrize("name", quick_only(PROBLEMS, "reference", "anes96"))
def test_the_kernel_equals_the_numpy_path(name):
    assert_the_kernel_equals_the_numpy_path(PROBLEMS[name](), PLAN)


@pytest.mark.parametrize("name", ["anes96", pytest.param("softmax", marks=pytest.mark.slow)])
def test_a_federated_step_has_the_gradients_mean_and_covariance(name):
    problem, never = PROBLEMS[name](), schedule(1, 0, 1, gamma=1e-12)
    u = np.linspace(-1, 2, problem.feasible.size)
    x0, eye = problem.feasible.spread(u), np.eye(problem.dim)
    steps = x0 - discrete.lpsa(problem, never, x0=u, save_at=[1], rng=0).values[:, 0]
    right, wrong = (problem.noise_times(at, eye) for at in (u, 0 * u))
    gradient = problem.gradient(x0)
    assert moments_z(steps, gradient, right) < Z < moments_z(steps, gradient, wrong)


@pytest.mark.slow
def test_a_wide_run_does_not_depend_on_threads_or_on_what_is_saved():
    problem, options = PROBLEMS["wide softmax"](), {"replicas": 5, "rng": 0}
    whole = discrete.lpsa(problem, PLAN, save_at=[300], threads=1, **options)
    some = discrete.lpsa(problem, PLAN, save_at=[7, 300], record=lambda x: x[:, :4], **options)
    assert np.array_equal(whole.values[:, 0, :4], some.values[:, 1])
    assert np.array_equal(whole.projections[:, 0], some.projections[:, 1])


def test_debiased_steps_that_blow_up_are_warned_of():
    with pytest.warns(LimitWarning, match="unstable up to step"):
        discrete.lpsa(QUADRATIC, replace(PLAN, variant="debiased"), save_at=[5], replicas=1)


def test_recorded_projections_are_the_steps_at_which_the_iterate_is_feasible():
    run = discrete.lpsa(QUADRATIC, PLAN, save_at=range(1, 61), replicas=40, rng=0)
    for path, recorded in zip(run.values, run.projections[:, -1], strict=True):
        feasible = 1 + np.flatnonzero(np.abs(path @ [1, 2, -1]) < 1e-12)
        assert [0, 0, *feasible][-2:] == recorded.tolist()


def test_gaps_have_their_exact_moments():
    run = discrete.lpsa(QUADRATIC, PLAN, save_at=[30], rng=0)
    gaps = np.diff(PLAN.clock(run.projections[:, 0], power=PLAN.beta))
    ((mean, variance),) = gap_moments(PLAN, run.times)
    assert moments_z(gaps, mean, variance) < Z < mean_z(gaps, 1 / PLAN.gamma)


def test_unstable_early_steps_name_the_remedy():
    with pytest.raises(DivergenceError, match=r"at step \d+.*Lower eta0"):
        discrete.lpsa(QUADRATIC, schedule(0.1, 0, 100), save_at=[10_000], replicas=40, rng=0)
