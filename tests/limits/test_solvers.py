import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

import limits
from limitcore import InputError
from limits import JumpDiffusion, solve
from limits.euler import Grid
from tests.sampling import Z, mean_z, moments_z

BROWNIAN = JumpDiffusion(drift="0", diffusion="1")


def test_formulas_and_callables_give_the_same_paths():
    formulas = JumpDiffusion(
        drift=["x[1]*sin(t)", "-x[0]"],
        diffusion=[[1, 0, "t"], ["tanh(x[0])", 1, 0]],
        jump_rate=30,
        jump_size=["-x[0]/2", "t"],
    )

    def diffusion(t, x):
        b = np.tile([[1, 0, t], [0.0, 1, 0]], (len(x), 1, 1))
        b[:, 1, 0] = np.tanh(x[:, 0])
        return b

    callables = JumpDiffusion(
        drift=lambda t, x: x[:, ::-1] * [np.sin(t), -1],
        diffusion=diffusion,
        jump_rate=30,
        jump_size=lambda t, x: x * [-0.5, 0] + [0, t],
    )
    fast, plain = (
        solve(e, x0=[0, 1], save_at=[0, 0.25, 1], dt=0.1, replicas=45, rng=0)
        for e in (formulas, callables)
    )
    assert_allclose(fast.values, plain.values, atol=1e-12)


def test_euler_has_the_schemes_exact_moments_on_geometric_brownian_motion():
    x = solve(JumpDiffusion(drift="x", diffusion="x/2"), x0=1.0, save_at=[1], dt=0.1, rng=0).values[
        :, 0
    ]
    assert moments_z(x, 1.1**10, (1.1**2 + 0.025) ** 10 - 1.1**20) < Z < mean_z(x, np.e)


def test_a_save_between_steps_has_the_right_variance():
    x = solve(BROWNIAN, x0=0.0, save_at=[0.5, 2], dt=1, rng=0).values[:, :, 0]
    assert moments_z(x, 0, [[0.5, 0.5], [0.5, 2]]) < Z < mean_z(x[:, 0] ** 2, 0.25)


def test_rounding_adds_no_step_and_drops_none():
    assert Grid(np.array([0.1 + 0.2, 0.7]), 0.1).stops.tolist() == [0, 3, 7]


def test_a_step_can_hold_many_jumps():
    counter = JumpDiffusion(drift=0, diffusion=0, jump_rate=50, jump_size=1)
    x = solve(counter, x0=0.0, save_at=[1], dt=0.1, rng=0).values[:, 0]
    assert moments_z(x, 50, 50) < Z < moments_z(x, 50, 45)


def test_a_vector_diffusion_is_diagonal_and_other_shapes_are_refused():
    def run(diffusion):
        sde = JumpDiffusion(drift=lambda t, x: 0 * x, diffusion=diffusion)
        return solve(sde, x0=[0, 0], save_at=[1], dt=1, rng=0).values[:, 0]

    assert moments_z(run(lambda t, x: np.array([1, 2])), 0, np.diag([1, 4])) < Z
    for wrong in (lambda t, x: x[:, :1], lambda t, x: x[:, 0], lambda t, x: 1.0):
        with pytest.raises(InputError, match="diffusion returned shape"):
            run(wrong)


@pytest.mark.parametrize("solver", ["euler", "sdeint"])
def test_general_solvers_reproduce_the_exact_ou_law(solver):
    ou = limits.OrnsteinUhlenbeck([[1, 2], [0, 1]], [[1, 0.5], [0.5, 1]])
    x = solve(
        ou, x0=[1, 1], save_at=[0, 0.2, 0.5], dt=0.02, solver=solver, replicas=800, rng=0
    ).values[:, -1]
    right, wrong = ou.law(0.5, x0=[1, 1]), ou.law(0.8, x0=[1, 1])
    assert moments_z(x, right.mean(), right.cov()) < Z < moments_z(x, wrong.mean(), wrong.cov())


def test_sdeint_is_imported_only_when_selected():
    program = "import sys, limitlab.runner; sys.exit('sdeint' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.parametrize(
    ("equation", "options", "message"),
    [
        (BROWNIAN, {"dt": None}, "needs a time step"),
        (BROWNIAN, {"solver": "eulr"}, "Did you mean 'euler'"),
        (BROWNIAN, {"solver": "exact"}, "no exact solver"),
        (BROWNIAN, {"x0": [0, 0]}, "x0 must be one number"),
        (BROWNIAN, {"save_at": [2, 1]}, "must increase"),
        (limits.PoissonReset([1], 1), {"solver": "sdeint"}, "jumps"),
        (limits.PoissonReset([1], 1e12), {"solver": "euler"}, "jumps in a step"),
    ],
)
def test_bad_arguments_are_refused(equation, options, message):
    with pytest.raises(InputError, match=message):
        solve(equation, **{"x0": 0.0, "save_at": [1], "dt": 0.1} | options)
