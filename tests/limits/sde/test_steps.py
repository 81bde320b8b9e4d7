import math
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from limitcore.engine.streams import Source
from limits import SOLVERS, Jump, JumpDiffusion, solve
from limits.sde import events
from limits.sde.field import Field
from limits.sde.integration import Integration
from tests.reference import ORDER_PROBLEMS
from tests.sampling import Z, moments_z

OPTIONS = {"x0": [0.5, 1], "save_at": [0, 0.25, 1], "dt": 0.1, "replicas": 45, "rng": 0}
JUMPS = [
    Jump(rate="k*(2 + sin(x[0] + t))", size=["mark[0]", "mark[1] - x[1]"], marks=[
        stats.uniform(-1, 2), stats.poisson(1)
    ]),
    Jump(rate=5, size=["-x[0]/2", "t*mark"], marks=stats.norm(1, 2)),
]  # fmt: skip


@pytest.mark.parametrize("solver", SOLVERS)
def test_kernels_equal_their_numpy_twins(solver):
    kind = list(SOLVERS[solver].orders)[-1]
    diffusion = {
        "additive": [[1, "t"], [0.5, 0]],
        "diagonal": ["tanh(x[0])", "t + cos(x[1])/k"],
        "general": [[1, 0, "t"], ["tanh(x[0])", "x[1]/k", 0]],
    }[kind]
    sde = JumpDiffusion(
        drift=["x[1]*sin(t)", "mean(x[1]**2)/9 - x[0]"],
        diffusion=diffusion,
        jumps=JUMPS if solver in ("euler", "srk") else (),
        parameters={"k": 4},
    )
    fast, plain = (solve(sde, solver=solver, compiled=c, **OPTIONS).values for c in (True, False))
    assert_allclose(fast, plain, atol=1e-6 if solver == "implicit" else 1e-9)


@pytest.mark.parametrize("solver", ["heun", "shark"])
@pytest.mark.parametrize("compiled", [True, False])
def test_a_coarse_grid_follows_a_fine_ones_brownian_path_through_its_jumps(solver, compiled):
    # Both schemes are exact for W at the jumps, and ShARK for its integral too.
    sde = JumpDiffusion(
        drift=[0, "x[0]", 0], diffusion=[1, 0, 0], jump_rate=9, jump_size=[0, 0, "x[0]"]
    )
    run = Integration.of(sde, np.zeros((40, 3)), np.ones(1), solver)
    run = Integration(**vars(run) | {"compiled": compiled})
    coarse, fine = (run.paths(run.grid(0.5, 8 // k), Source(0, ""), cells=k) for k in (8, 1))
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
    expected = solve(formulas, compiled=False, **OPTIONS).values
    assert_allclose(solve(callables, **OPTIONS).values, expected, atol=1e-10)


def test_a_replica_does_not_depend_on_the_threads_or_on_how_many_others_there_are():
    sde = JumpDiffusion(drift=["x[1]", "-x[0]"], diffusion=[1, 1], jumps=JUMPS, parameters={"k": 4})
    few, many = (
        solve(sde, **OPTIONS | {"replicas": replicas, "threads": threads}).values
        for replicas, threads in ((45, 1), (300, 2))
    )
    assert_array_equal(few, many[:45])


@pytest.mark.parametrize(
    ("solver", "noise"), [(name, noise) for name in SOLVERS for noise in SOLVERS[name].orders]
)
def test_one_steps_weak_error_is_one_order_above_the_declared(solver, noise):
    """By Gauss–Hermite quadrature over the draws of two half steps, so with no sampling error."""
    equation, x0 = ORDER_PROBLEMS[noise]
    run = Integration.of(equation, np.atleast_2d(x0), np.ones(1), solver)
    field, step = Field(run.terms, {}, run.solver._stratonovich), run.solver._step
    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    picks = np.array(list(product(range(8), repeat=4)))
    (first, second), weight = np.hsplit(nodes[picks], 2), weights[picks].prod(axis=1)

    def moved(t, h, x, z):
        return step(field, t, h, x, h**0.5 * z[:, : x.shape[1]], (h / 12) ** 0.5 * z[:, 1:])

    def error(h):
        x = np.tile(x0, (len(picks), 1))
        whole, halves = (
            moved(0, h, x, first),
            moved(h / 2, h / 2, moved(0, h / 2, x, first), second),
        )
        return weight @ (np.exp(whole.sum(axis=1) / 2) - np.exp(halves.sum(axis=1) / 2))

    order = np.log2(error(4e-4) / error(2e-4)) - 1
    assert order == pytest.approx(SOLVERS[solver].orders[noise].weak, abs=0.05)
