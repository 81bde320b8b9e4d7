"""What every scheme must satisfy. The cases come from `SOLVERS`, so a new one is tested too."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import compare
import limits
from limitcore import InputError
from limits import SOLVERS, JumpDiffusion, solve
from limits.sde.integration import Integration
from limits.sde.schemes.classical import MIXED
from limits.sde.schemes.field import Field
from tests.limits.sde.test_steps import JUMPS, OPTIONS
from tests.reference import ORDER_PROBLEMS
from tests.tiers import quick_only


@pytest.mark.parametrize("solver", quick_only(SOLVERS, "heun"))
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


@pytest.mark.parametrize(
    ("solver", "noise"), [(name, noise) for name in SOLVERS for noise in SOLVERS[name].orders]
)
def test_one_steps_weak_error_is_one_order_above_the_declared(solver, noise):
    """By Gauss–Hermite quadrature over the draws of two half steps, so with no sampling error."""
    equation, x0 = ORDER_PROBLEMS[noise]
    run = Integration.of(equation, np.atleast_2d(x0), np.ones(1), solver)
    field, step, noises = (
        Field(run.terms, {}, run.solver._stratonovich),
        run.solver._step,
        run.terms.noises,
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(8)
    picks = np.array(list(product(range(8), repeat=4)))
    (first, second), weight = np.hsplit(nodes[picks], 2), weights[picks].prod(axis=1)

    def moved(t, h, x, z):
        more = (h / 12) ** 0.5 * z[:, 1:] if run.solver._area else None
        more = z[:, :0] if run.solver._iterated and noise in MIXED else more
        return step(field, t, h, x, h**0.5 * z[:, :noises], more)

    def error(h):
        x = np.tile(x0, (len(picks), 1))
        whole, halves = (
            moved(0, h, x, first),
            moved(h / 2, h / 2, moved(0, h / 2, x, first), second),
        )
        return weight @ (np.exp(whole.sum(axis=1) / 2) - np.exp(halves.sum(axis=1) / 2))

    order = np.log2(error(4e-4) / error(2e-4)) - 1
    assert order == pytest.approx(SOLVERS[solver].orders[noise].weak, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("solver", SOLVERS)
def test_measured_orders_are_within_a_tenth_of_the_declared(solver):
    noise = list(SOLVERS[solver].orders)[-1]
    equation, x0 = ORDER_PROBLEMS[noise]
    found = compare.convergence(
        equation, x0=x0, until=1, dt=1 / 8, levels=4, solver=solver, replicas=2**20
    )
    assert (found.strong.declared, found.weak.declared) == SOLVERS[solver].orders[noise]
    for order in (found.strong, found.weak):
        value, _, high = order.measured
        assert high - value < 0.06
        assert value == pytest.approx(order.declared, abs=0.1 + high - value)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_scheme_takes_the_noise_that_it_has_orders_for_and_no_other(solver):
    assert SOLVERS[solver].orders.keys() <= ORDER_PROBLEMS.keys()
    options = {"save_at": [0.1], "dt": 0.1, "replicas": 2, "solver": solver, "compiled": False}
    for noise, (equation, x0) in ORDER_PROBLEMS.items():
        if noise in SOLVERS[solver].orders:
            assert solve(equation, x0=x0, **options).setup.solver == solver
        else:
            with pytest.raises(InputError, match="takes additive"):
                solve(equation, x0=x0, **options)


def test_an_unknown_scheme_is_refused_wherever_one_can_be_named():
    equation, x0 = ORDER_PROBLEMS["additive"]
    for call in (
        partial(solve, equation, x0=x0, save_at=[1], dt=0.1),
        partial(compare.convergence, equation, x0=x0, until=1),
        partial(limits.itoint, lambda y, t: -y, lambda y, t: 1.0, x0, [0, 1]),
    ):
        with pytest.raises(InputError, match="leapfrog"):
            call(solver="leapfrog")
