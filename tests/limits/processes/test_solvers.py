import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

import limits
from limitcore import DivergenceError, Gaussian, InputError
from limits import Jump, JumpDiffusion, solve
from limits.sde.clock.grid import Grid
from tests.sampling import Z, mean_z, moments_z

BROWNIAN = JumpDiffusion(drift="0", diffusion="1")
WELL = JumpDiffusion(drift="x - x**3", diffusion="1")
CROSSED = JumpDiffusion(diffusion=["x[1]", "x[0]"])


@pytest.mark.slow
def test_a_save_between_steps_has_the_right_variance():
    x = solve(BROWNIAN, x0=0.0, save_at=[0.5, 2], dt=1, solver="euler", rng=0).values[:, :, 0]
    assert moments_z(x, 0, [[0.5, 0.5], [0.5, 2]]) < Z < mean_z(x[:, 0] ** 2, 0.25)


def test_rounding_adds_no_step_and_drops_none():
    assert Grid(np.array([0.1 + 0.2, 0.7]), 0.1).stops.tolist() == [0, 3, 7]


def test_a_vector_diffusion_is_diagonal_and_other_shapes_are_refused():
    def run(diffusion):
        return solve(JumpDiffusion(diffusion=diffusion), x0=[0, 0], save_at=[1], dt=1, rng=0)

    assert moments_z(run(lambda t, x: np.array([1, 2])).values[:, 0], 0, np.diag([1, 4])) < Z
    for wrong in (lambda t, x: x[:, :1], lambda t, x: x[:, 0], lambda t, x: 1.0):
        with pytest.raises(InputError, match="diffusion returned shape"):
            run(wrong)


@pytest.mark.slow
def test_replicas_and_seeds_share_no_increments_and_no_jump_times():
    # The second coordinate is the time since the last jump.
    sde = JumpDiffusion(drift=[0, 1], diffusion=[1, 0], jump_rate=30, jump_size=[0, "-x[1]"])
    a, b = (solve(sde, x0=[0, 0], save_at=[1], rng=seed).values[:, 0] for seed in (0, 1))
    # A normal in single precision has a few ties by chance.
    assert len(np.unique([a, b])) > 0.9999 * 2 * a.size
    scores = [(x - [0, 1 / 30]) * [1, 30] for x in (a, b, np.roll(a, 1, axis=0))]
    assert mean_z(np.hstack([scores[0] * other for other in scores[1:]]), 0) < Z


@pytest.mark.slow
@pytest.mark.parametrize(
    ("solver", "replicas"), [("heun", 32_768), ("shark", 32_768), ("sdeint", 400)]
)
def test_general_solvers_reproduce_the_exact_ou_law(solver, replicas):
    ou = limits.OrnsteinUhlenbeck([[1, 2], [0, 1]], [[1, 0.5], [0.5, 1]])
    options = {"dt": 0.02, "solver": solver, "replicas": replicas, "rng": 0}
    x = solve(ou, x0=[1, 1], save_at=[0, 0.2, 0.5], **options).values[:, -1]
    right, wrong = ou.law(0.5, x0=[1, 1]), ou.law(0.5 + 8 / replicas**0.5, x0=[1, 1])
    assert moments_z(x, right.mean(), right.cov()) < Z < moments_z(x, wrong.mean(), wrong.cov())


@pytest.mark.slow
def test_the_general_path_has_the_reset_law_with_its_atom():
    reset = limits.PoissonReset([1.0], 10)
    x = solve(reset, x0=0.0, save_at=[0.002, 0.3], dt=0.25, solver="euler", rng=0).values[..., 0]
    assert mean_z(x[:, 0] == 0.002, 0.980) < Z < mean_z(x[:, 0] == 0.002, 0.99)
    cuts = np.linspace(0.01, 0.29, 15)
    right, wrong = reset.law(0.3).cdf(cuts), limits.PoissonReset([1.0], 11).law(0.3).cdf(cuts)
    assert mean_z(x[:, 1:] <= cuts, right) < Z < mean_z(x[:, 1:] <= cuts, wrong)


def test_a_linear_equation_is_solved_exactly_whatever_the_step():
    sde = JumpDiffusion(drift="k*(m - x)", diffusion="2", parameters={"k": 50, "m": 3})
    run = solve(sde, x0=0.0, save_at=[0.01, 5], dt=1, rng=0)
    assert run.setup.solver == "exact"
    assert moments_z(run.values[:, 0], 3 * (1 - np.exp(-0.5)), 0.04 * (1 - np.exp(-1))) < Z
    assert moments_z(run.values[:, 1], 3, 0.04) < Z < moments_z(run.values[:, 1], 3, 0.044)
    assert sde.law(np.inf, x0=0).cov() == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ({"drift": "-x", "diffusion": 1}, "exact"),
        ({"drift": 2, "diffusion": 1, "jump_rate": 1, "jump_size": "sin(x)"}, "exact"),
        ({"drift": ["x[1]", 1], "diffusion": [0, 1]}, "heun"),
        ({"drift": "-x*t", "diffusion": 1}, "heun"),
        ({"drift": "mean(x) - x", "diffusion": 1}, "heun"),
        ({"drift": "-x", "diffusion": "x"}, "platen"),
        ({"drift": lambda t, x: -x, "diffusion": lambda t, x: x}, "platen"),
        ({"drift": "1 - x", "diffusion": "sqrt(x)"}, "exact"),
        ({"drift": lambda t, x: 1 - x, "diffusion": lambda t, x: (2 * x) ** 0.5}, "exact"),
        ({"drift": "1 - x**2", "diffusion": "sqrt(x)"}, "square_root"),
        ({"drift": "1 - x", "diffusion": "sqrt(min(x, 50))"}, "square_root"),
        ({"drift": "sin(x) - 1000*x", "diffusion": 1}, "exponential"),
        ({"drift": "1 - x", "diffusion": "sqrt(x)", "absorb": (0, None)}, "euler"),
        ({"diffusion": ["x[1]", "x[0]"]}, "euler"),
        ({"diffusion": ["x[1]", "x[0]"], "interpretation": "Stratonovich"}, "heun"),
    ],
)
def test_the_default_solver_suits_the_equation(terms, expected):
    sde = JumpDiffusion(**terms)
    run = solve(sde, x0=[1.0] * (sde.dim or 1), save_at=[0.1], dt=0.1, replicas=8, compiled=False)
    assert run.setup.solver == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("x0", "mean", "cov"),
    [
        (stats.expon(), [1, 1], np.eye(2)),
        ([stats.norm(2, 3), 5], [2, 5], np.diag([9, 0])),
        (Gaussian([1, 2], [[2, 1], [1, 1]]), [1, 2], [[2, 1], [1, 1]]),
        (stats.multivariate_normal([1, 2], [[2, 1], [1, 1]]), [1, 2], [[2, 1], [1, 1]]),
    ],
)
def test_a_random_start_is_independent_of_the_noise(x0, mean, cov):
    x = solve(JumpDiffusion(diffusion=[1, 1]), x0=x0, save_at=[3], t0=2, rng=0).values[:, 0]
    assert moments_z(x, mean, cov + np.eye(2)) < Z < moments_z(x, mean, cov + 3 * np.eye(2))


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.slow
def test_a_blow_up_names_its_time_and_the_tamed_solver_recovers(compiled):
    options = {"x0": 10.0, "save_at": [8], "dt": 0.05, "replicas": 4096, "compiled": compiled}
    with pytest.raises(DivergenceError, match=r"time 0\.\d+\. .* leave solver out"):
        solve(WELL, solver="heun", rng=0, **options)
    for solver in ("tamed", "implicit"):
        assert np.abs(solve(WELL, solver=solver, rng=0, **options).values).max() < 3
        x = solve(WELL, solver=solver, rng=0, **options | {"dt": 0.01}).values[:, 0]
        assert mean_z(x**2, 0.8935) < Z < mean_z(x**2, 1)  # By quadrature of exp(x² − x⁴/2).


def test_a_stiff_drift_is_refused_by_the_tamed_solver_and_the_implicit_solver_follows_it():
    sde = JumpDiffusion(drift=["-x[0]", "1000*(sin(x[0]) - x[1])"], diffusion=[1, 0])
    options = {"x0": [1, 0], "save_at": [0.5], "dt": 0.01, "rng": 0}
    with pytest.raises(DivergenceError, match=r"too long .* rate of 1e.03.* default solver"):
        solve(sde, solver="tamed", replicas=64, compiled=False, **options)
    slow, fast = solve(sde, solver="implicit", **options).values[:, 0].T
    assert np.abs(fast - np.sin(slow)).mean() < 0.02
    assert mean_z(slow, np.exp(-0.5)) < Z < mean_z(slow, np.exp(-0.55))


@pytest.mark.slow
def test_the_automatic_step_is_short_enough_and_no_shorter_than_needed():
    sde = JumpDiffusion(drift="2*x", diffusion="x/4")
    rough, fine = (
        solve(sde, x0=1.0, save_at=[1], dt="auto", solver=solver, rng=0)
        for solver in ("platen", "euler")
    )
    assert rough.setup.dt > 8 * fine.setup.dt
    assert max(mean_z(run.values, np.exp(2)) for run in (rough, fine)) < Z


@pytest.mark.slow
def test_sdeint_is_imported_only_when_selected():
    program = """
import sys, limitlab.studies.runner, limits
sde = limits.JumpDiffusion(drift="-x**3", diffusion="1")
for solver in ("euler", "sdeint"):
    limits.solve(sde, x0=0.0, save_at=[0.1], dt=0.1, solver=solver, replicas=1, compiled=False)
    print("sdeint" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\nTrue\n"


@pytest.mark.parametrize(
    ("equation", "options", "message"),
    [
        (WELL, {"dt": None}, "needs a time step"),
        (WELL, {"solver": "eulr"}, "Did you mean 'euler'"),
        (WELL, {"solver": "exact"}, "no exact solver"),
        (WELL, {"x0": [0, 0]}, "x0 has dimension 2"),
        (WELL, {"x0": "stationary"}, "no closed form"),
        (WELL, {"save_at": [2, 1]}, "must increase"),
        (WELL, {"t0": 2}, "before t0"),
        (CROSSED, {"x0": [1, 1], "solver": "srk"}, "takes additive or diagonal noise"),
        (JumpDiffusion(diffusion="x"), {"solver": "shark"}, "takes additive noise.*srk"),
        (JumpDiffusion(diffusion=lambda t, x: x), {"solver": "shark"}, "takes additive noise"),
        (
            JumpDiffusion(diffusion=lambda t, x: np.maximum(np.asarray(x, float), 1)),
            {"solver": "shark", "x0": -1.0},
            "At time .* depends on x",
        ),
        (JumpDiffusion(drift="1/x"), {}, "drift is infinite or undefined at the start"),
        (JumpDiffusion(diffusion="sqrt(x)"), {"x0": -1.0}, "outside the bounds"),
        (JumpDiffusion(drift=lambda x: x), {}, r"must take \(t, x\)"),
        (limits.PoissonReset([1], 1), {"solver": "sdeint"}, "no jumps"),
        (limits.PoissonReset([1], 1e12), {"solver": "euler"}, "1.0e.12 jumps"),
    ],
)
def test_bad_arguments_are_refused(equation, options, message):
    with pytest.raises(InputError, match=message):
        solve(equation, **{"x0": 0.0, "save_at": [1], "dt": 0.1, "rng": 0} | options)


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"drift": "k*x"}, "'k' is unknown. Give its value in parameters"),
        ({"drift": "x", "parameters": {"lambda": 1}}, "cannot be called 'lambda'"),
        ({"drift": "x", "parameters": {"e": 1}}, "cannot be called 'e'"),
        ({"drift": [1, 2], "diffusion": [1]}, "drift has 2, diffusion has 1"),
        ({"diffusion": [[1, 2], [3]]}, "rows of equal length"),
        ({"drift": 1, "interpretation": "marcus"}, '"ito" or "stratonovich"'),
        ({"drift": 1, "bounds": (1, 0)}, "lower must be below upper"),
        ({"jump_rate": 1}, "need a jump_size"),
        ({"jump_size": 1}, "needs a jump_rate"),
        ({"jump_rate": -1, "jump_size": 1}, "jump_rate must be 0 or more"),
        ({"jump_rate": 1, "jump_size": "mark"}, "jump with marks"),
        ({"jumps": [Jump(rate=1, size="mark", marks="norm")]}, "frozen SciPy law"),
        ({"jumps": [Jump(rate=1, size="mark", marks=stats.zipf(1.1))]}, "over 1,000,000 values"),
        ({"jumps": [{"rate": 1}]}, "list of limits.Jump"),
    ],
)
def test_bad_equations_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        JumpDiffusion(**terms)
