import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from limitcore.engine.streams import Source
from limits import Jump, JumpDiffusion, solve
from limits.sde.integration import Integration
from limits.sde.stepping import events
from tests.sampling import Z, moments_z

OPTIONS = {"x0": [0.5, 1], "save_at": [0, 0.25, 1], "dt": 0.1, "replicas": 45, "rng": 0}
JUMPS = [
    Jump(rate="k*(2 + sin(x[0] + t))", size=["mark[0]", "mark[1] - x[1]"], marks=[
        stats.uniform(-1, 2), stats.poisson(1)
    ]),
    Jump(rate=5, size=["-x[0]/2", "t*mark"], marks=stats.norm(1, 2)),
]  # fmt: skip


@pytest.mark.parametrize("solver", ["heun", "shark"])
@pytest.mark.parametrize("compiled", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_coarse_grid_follows_a_fine_ones_brownian_path_through_its_jumps(solver, compiled):
    # Both schemes are exact for W at the jumps, and ShARK for its integral too.
    sde = JumpDiffusion(
        drift=[0, "x[0]", 0], diffusion=[1, 0, 0], jump_rate=9, jump_size=[0, 0, "x[0]"]
    )
    run = Integration.of(sde, np.zeros((40, 3)), np.ones(1), solver)
    run = Integration(**vars(run) | {"compiled": compiled})
    coarse, fine = (run.paths(run.steps(0.5).finer(8 // k), Source(0, ""), cells=k) for k in (8, 1))
    same = np.isclose(coarse, fine, atol=1e-10).all(axis=(0, 1))
    assert same.tolist() == [True, solver == "shark", True]


def test_the_bridge_leaves_two_independent_pieces_of_brownian_motion():
    z = np.random.default_rng(0).standard_normal((4, 100_000))
    w = 2**0.5 * z[0]
    integral = 2 * (w / 2 + (2 / 12) ** 0.5 * z[1])
    first, own, rest = events.divide_with_area(2.0, 0.6, w, integral, z[2], z[3])

    def cov(a, b):
        blocks = [[[s, s**2 / 2], [s**2 / 2, s**3 / 3]] for s in (a, b)]
        return np.kron(np.diag([1, 0]), blocks[0]) + np.kron(np.diag([0, 1]), blocks[1])

    pieces = np.column_stack([first, own, w - first, rest])
    assert moments_z(pieces, 0, cov(0.6, 1.4)) < Z < moments_z(pieces, 0, cov(0.65, 1.35))


def _in_place(t, x):
    x *= -np.sin(t)
    return x


@pytest.mark.parametrize(
    "drift",
    [
        lambda t, x: -np.sin(t) * x,
        lambda t, x: -math.sin(t) * x,
        lambda t, x: np.column_stack([-np.sin(t) * x[:, 0], -np.sin(t) * x[:, 1]]),
        _in_place,
    ],
)
def test_callables_give_the_formulas_paths_however_they_use_the_time(drift):
    law = stats.expon()
    formulas = JumpDiffusion(
        drift=["-sin(t)*x[0]", "-sin(t)*x[1]"],
        diffusion=["cos(x[0])", "cos(x[1])"],
        jumps=Jump(rate="9/(1 + x[0]**2)", size=["mark*t", "mark*t"], marks=law),
    )
    jump = Jump(
        rate=lambda t, x: 9 / (1 + x[:, 0] ** 2), size=lambda t, x, m: m * t + 0 * x, marks=law
    )
    callables = JumpDiffusion(drift=drift, diffusion=lambda t, x: np.cos(x), jumps=jump)
    options = OPTIONS | {"solver": "platen"}  # Only formulas would halve their steps at the peak.
    expected = solve(formulas, compiled=False, **options).values
    # One that takes a single time is interpolated within a step that a jump cuts.
    error = 1e-3 if "math" in drift.__code__.co_names else 1e-10
    assert_allclose(solve(callables, **options).values, expected, atol=error)


@pytest.mark.slow
def test_a_replica_does_not_depend_on_the_threads_or_on_how_many_others_there_are():
    sde = JumpDiffusion(drift=["x[1]", "-x[0]"], diffusion=[1, 1], jumps=JUMPS, parameters={"k": 4})
    few, many = (
        solve(sde, **OPTIONS | {"replicas": replicas, "threads": threads}).values
        for replicas, threads in ((45, 1), (300, 2))
    )
    assert_array_equal(few, many[:45])
