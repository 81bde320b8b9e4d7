"""Strong order 1 on noises that act on one another."""

import numpy as np
import pytest

import limits
from limits import JumpDiffusion, solve
from limits.sde.integration import Integration
from limits.sde.schemes import areas
from tests.sampling import Z, mean_z


def test_an_area_has_levys_law_given_the_increments():
    rng, h, u = np.random.default_rng(0), 0.5, np.array([2.0, 5.0, 9.0])
    w = np.tile([0.3, 0.0, -0.9], (2**16, 1))
    drawn = areas.drawn(w, h, areas.series(3, 0.001), lambda n: rng.standard_normal((len(w), n)))

    def z(area, square):
        half = u * h / 2
        wanted = half / np.sinh(half) * np.exp(square / (2 * h) * (1 - half / np.tanh(half)))
        return mean_z(np.cos(u * area[:, None]), wanted)

    for area, square in zip(drawn.T, (0.09, 0.9, 0.81), strict=True):
        assert z(area, square) < Z < z(area, square + 0.1)


@pytest.mark.parametrize("solver", ["milstein", "milstein_heun", "euler"])
def test_one_step_draws_an_iterated_integral(solver):
    """x[1] is ∫ W₀ dW₁, whose variance is ½. Euler's scheme leaves it at 0."""
    sde = JumpDiffusion(diffusion=[[1, 0], [0, "x[0]"]])
    run = solve(sde, x0=[0, 0], save_at=[1], dt=1, solver=solver, rng=0, compiled=False)
    assert (mean_z(run.values[:, 0, 1] ** 2, 0.5) < Z) == (solver != "euler")


@pytest.mark.parametrize(
    ("diffusion", "kind"),
    [
        ([["1.5*x", "x"]], "commutative"),
        ([["x[0]", "2*x[0]"], ["3*x[1]", "x[1]"]], "commutative"),
        (lambda t, x: x[:, :, None] * [1, 2], "commutative"),
        ([["x", 1]], "general"),
        (["x[1]", "x[0]"], "general"),
    ],
)
def test_commutative_noise_is_recognised(diffusion, kind):
    sde = JumpDiffusion(diffusion=diffusion)
    assert Integration.of(sde, np.ones((9, sde.dim or 2)), np.ones(1)).noise == kind


def _two_noises(y, t):
    return np.array([[1.5 * y[0], y[0]]])


@pytest.mark.parametrize(
    ("integrate", "solver", "order"),
    [(limits.itoint, None, 1), (limits.stratint, None, 1), (limits.itoint, "euler", 0.5)],
)
def test_sdeints_calls_have_order_one_by_default(integrate, solver, order):
    dw, errors = np.random.default_rng(0).normal(0, 2048**-0.5, (1000, 512, 2)), []
    exact = np.exp(dw.sum(axis=1) @ [1.5, 1] - (3.25 / 8 if integrate is limits.itoint else 0))
    for steps in (32, 512):
        given = dw.reshape(1000, steps, -1, 2).sum(axis=2)
        times = np.linspace(0, 0.25, steps + 1)
        y = integrate(lambda y, t: 0 * y, _two_noises, [1.0], times, dW=given, solver=solver)
        errors.append(np.abs(y[:, -1, 0] - exact).mean())
    assert np.log2(errors[0] / errors[1]) / 4 == pytest.approx(order, abs=0.12)


@pytest.mark.parametrize("dim", [2, 6])
@pytest.mark.parametrize(
    "solver", [name for name, s in limits.SOLVERS.items() if len(s.orders) > 1]
)
def test_one_path_is_stepped_as_many_are(solver, dim):
    """Few coordinates go in Python's floats, and more in arrays."""
    dw = np.random.default_rng(0).normal(0, 0.3, (2, 4, dim))
    given = lambda y, t: t - y, lambda y, t: np.diag(np.cos(y)), np.ones(dim), np.arange(5) / 10
    if limits.SOLVERS[solver]._area:
        dw[1] = dw[0]
        one, both = (
            limits.itoint(*given[:3], [0, 0.1], 0, dW=w, solver=solver)
            for w in (dw[0, :1], dw[:, :1])
        )
    else:
        one, both = (limits.itoint(*given, dW=w, solver=solver) for w in (dw[0], dw))
    assert one == pytest.approx(both[0], abs=1e-6)
