import numpy as np
import pytest

import discrete
import limits
from limitcore import DivergenceError, Quadratic
from limits.forecast import gap_moments
from tests.reference import HESSIAN, QUADRATIC, anes, schedule
from tests.sampling import Z, mean_z, moments_z

PLAN = schedule(0.8, 0.7, 0.5)
PROBLEMS = {
    "reference": lambda: QUADRATIC,
    "singular noise": lambda: Quadratic(HESSIAN, [1, 0, 0], [[1, 1, 0]], noise_cov=np.ones((3, 3))),
    "no noise": lambda: Quadratic(HESSIAN, [1, 0, 0], [[1, 1, 0]], noise_cov=np.zeros((3, 3))),
    "anes96": anes,
}


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_the_kernel_equals_the_numpy_path(problem):
    fast, plain = (
        discrete.lpsa(problem(), PLAN, save_at=[1, 2, 7, 101], replicas=45, rng=0, compiled=flag)
        for flag in (True, False)
    )
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-12)
    np.testing.assert_allclose(fast.earlier, plain.earlier, atol=1e-12)
    assert np.array_equal(fast.projections, plain.projections)


def test_moments_match_the_exact_forecast():
    run = discrete.lpsa(QUADRATIC, PLAN, x0=[1, 0, 1], save_at=[1000], replicas=2**17, rng=0)
    steps = [run.earlier_times[0], 1000]
    right, wrong = (
        limits.lpsa_forecast(QUADRATIC, plan, x0=[1, 0, 1], save_at=steps)
        for plan in (PLAN, schedule(0.8, 0.7, 0.5, gamma=0.55))
    )
    both = np.hstack([run.earlier[:, 0], run.values[:, 0]])

    def score(f):
        cross = f.cross_cov(1, 0)
        return moments_z(both, f.mean.ravel(), np.block([[f.cov[0], cross.T], [cross, f.cov[1]]]))

    assert score(right) < Z < score(wrong)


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


def test_a_federated_step_has_the_gradients_mean_and_covariance():
    problem, x0 = anes(), np.tile([0.3, -0.2, 0.5, 0.1], 7)
    never = schedule(1, 0, 1, gamma=1e-12)
    steps = x0 - discrete.lpsa(problem, never, x0=x0, save_at=[1], rng=0).values[:, 0]
    assert moments_z(steps, problem.gradient(x0), problem.noise_cov_at(x0)) < Z
    assert moments_z(steps, problem.gradient(x0), problem.noise_cov_at(0 * x0)) > Z


def test_unstable_early_steps_name_the_remedy():
    with pytest.raises(DivergenceError, match=r"at step \d+.*Lower eta0"):
        discrete.lpsa(QUADRATIC, schedule(0.1, 0, 100), save_at=[10_000], replicas=40, rng=0)
