"""A stiff linear part is integrated exactly, so that fast modes keep their law."""

import numpy as np
import pytest
from scipy import linalg, stats

from limits import JumpDiffusion, solve
from limits.sde.integration import Integration
from tests.limits.sde.test_closed_forms import ends, law_z
from tests.sampling import Z, mean_z, moments_z

PLAIN = {"compiled": False, "replicas": 4096}


def pair(k):
    drift = ["-x[0] + x[1]**2", "-k*x[1]"]
    return JumpDiffusion(drift=drift, diffusion=[0, "sqrt(k)"], parameters={"k": k})


@pytest.mark.slow
@pytest.mark.parametrize(("k", "solver"), [(1e4, None), (1e8, None), (1e4, "implicit")])
def test_a_slow_coordinate_averages_over_a_fast_one(k, solver):
    """y² has the mean ½ and the integrated autocovariance 1/(2k), which x filters."""
    x = ends(pair(k), [0, 0], dt=0.005, solver=solver, **PLAIN)
    mean = [(1 - np.exp(-1)) / 2 - np.exp(-1) / (4 * k), 0]
    variances = np.array([(1 - np.exp(-2)) / (4 * k), 0.5])
    scores = (x - mean) / variances**0.5
    assert moments_z(scores, 0, np.eye(2)) < Z < moments_z(scores, 0, np.diag([1.25, 1]))


def test_the_steps_grow_only_like_the_logarithm_of_the_stiffness():
    runs = (Integration.of(pair(k), np.zeros((8, 2)), np.ones(1)) for k in (1e4, 1e8))
    mild, stiff = (run.steps(0.01, 0.1).grid.stops[-1] for run in runs)
    assert mild < stiff < 2 * mild


def test_two_fast_modes_with_one_noise_have_their_correlation():
    pull = np.array([[1000, 0, 0], [0, 16_000, 0], [-30, 0, 1]])
    noise = np.array([[40], [150], [0]])
    sde = JumpDiffusion(drift=lambda t, x: -np.asarray(x, float) @ pull.T, diffusion=noise)
    x = ends(sde, np.zeros(3), t=8, dt=0.5, **PLAIN)
    cov = linalg.solve_continuous_lyapunov(pull, noise @ noise.T)
    assert moments_z(x, 0, cov) < Z < moments_z(x, 0, cov + 0.15 * np.fliplr(np.eye(3)))


@pytest.mark.slow
def test_a_fast_mode_that_is_not_quite_linear_is_not_taken_for_a_linear_one():
    sde = JumpDiffusion(drift="-200*x - 15*x**3", diffusion=20)
    x = ends(sde, 0.0, t=0.05, dt=0.05, replicas=2**15, compiled=False)
    grid = np.linspace(-6, 6, 4001)
    density = np.exp(-(grid**2) / 2 - 15 * grid**4 / 800)
    right = density @ grid**2 / density.sum()
    assert mean_z(x**2, right) < Z < mean_z(x**2, 0.93 * right)


@pytest.mark.parametrize(
    ("drift", "diffusion", "name"),
    [
        (["-x[0]", "1e4*(sin(x[0]) - x[1])"], [1, 0], "heun"),
        (["-x[0]", "1e4*(sin(x[0]) - x[1])"], [1, 100], "exponential"),
        (["-x[0]", "1e6*(sin(x[0]) - x[1])"], [1, 0], "exponential"),
        (["-x[0]", "1e6*(sin(x[0]) - x[1])", "1e6*(x[1] - sin(x[0]))**2"], [1, 0, 0], "heun"),
        (["1e3*x[1]", "-1e3*x[0]", "x[0]**2"], [0, 0, 0.1], "heun"),
        (["-1e3*x[0] + 50*x[1]", "-1e3*x[1] - 50*x[0]", "x[0]*x[1]"], [30, 30, 0], "heun"),
    ],
)
def test_long_steps_are_taken_only_where_they_keep_the_law(drift, diffusion, name):
    sde = JumpDiffusion(drift=drift, diffusion=diffusion)
    run = Integration.of(sde, np.ones((8, len(drift))), np.ones(1))
    assert run.steps(0.01, 0.1).solver.name == name


def test_the_implicit_solver_hands_over_where_it_would_damp_the_noise():
    sde = JumpDiffusion(drift="-1000*sinh(x)", diffusion=1)
    run = solve(sde, x0=0, save_at=[0.1], dt=0.01, solver="implicit", rng=0, **PLAIN)
    right, damped = (stats.norm(0, variance**0.5) for variance in (1 / 2000, 1 / 12_000))
    assert run.setup.solver != "implicit"
    assert law_z(run.values[:, 0], right) < Z < law_z(run.values[:, 0], damped)


@pytest.mark.slow
def test_the_law_gets_there_by_itself():
    law = pair(1e4).law(1, x0=[0, 0])
    assert law.mean()[0] == pytest.approx(0.31605, abs=1e-4)
    assert law.var() == pytest.approx([0.2162e-4, 0.5], rel=0.02)
