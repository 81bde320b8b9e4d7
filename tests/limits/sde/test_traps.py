"""Equations on which a plausible scheme or step is silently wrong."""

import numpy as np
import pytest

import limits
from limitcore import InputError
from limits import JumpDiffusion
from tests.sampling import Z, mean_z


def assert_mean(x, right, wrong):
    assert mean_z(x, right) < Z < mean_z(x, wrong)


def ends(sde, x0, until, dt, **options):
    options = {"replicas": 4096, "rng": 0, "compiled": False} | options
    return limits.solve(sde, x0=x0, save_at=[until], dt=dt, **options).values[:, 0, 0]


@pytest.mark.parametrize(
    "terms",
    [
        {"drift": "-0.15 - x", "diffusion": "sqrt(x)"},
        {"drift": "-0.15 - x", "diffusion": lambda t, x: np.sqrt(x), "bounds": (0, None)},
    ],
)
def test_stratonovich_cir_leaves_its_boundary(terms):
    sde = JumpDiffusion(**terms, interpretation="stratonovich")
    assert_mean(ends(sde, 0.1, 2, 0.002), 0.1, wrong=0.03)
    with pytest.raises(InputError, match="meets a bound"):
        ends(sde, 0.1, 2, 0.002, solver="heun")


@pytest.mark.slow
@pytest.mark.parametrize("compiled", [False, True])
def test_milstein_on_the_bounds_of_wright_fisher(compiled):
    sde = JumpDiffusion(drift="0.2*(0.5 - x)", diffusion="sqrt(x*(1 - x))", bounds=(0, 1))
    x = ends(sde, 0.3, 2, 0.005, solver="milstein", compiled=compiled)
    assert_mean(x, 0.5 - 0.2 * np.exp(-0.4), wrong=0.3)


@pytest.mark.slow
def test_a_step_sees_a_period_and_a_pulse():
    wave = JumpDiffusion(drift="cos(2*pi*t)", diffusion=1)
    assert_mean(ends(wave, 0, 32, "auto", compiled=True), 0, wrong=32)
    pulse = JumpDiffusion(drift=lambda t, x: 50 * np.exp(-(((t - 4.2) / 0.03) ** 2)) + 0 * x)
    assert pulse.law(10, x0=0, accuracy=0.02).mean() == pytest.approx(1.5 * np.pi**0.5, rel=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "x0"),
    [
        ({"jump_rate": 1e-4, "jump_size": "1 - 2*x"}, 0),
        ({"drift": "1e-5 * (5 - x) * (1 + x*x)"}, 1),
    ],
)
def test_slow_dynamics_are_not_taken_for_stationarity(terms, x0):
    with pytest.raises(InputError, match="has not forgotten"):
        JumpDiffusion(**terms).law(np.inf, x0=x0)


def test_the_implicit_solver_does_not_run_backwards():
    assert ends(JumpDiffusion(drift="100*(x - x**3)"), 0.1, 1, 0.02, solver="implicit").min() > 0.9
    with pytest.raises(InputError, match="itself explodes"):
        ends(JumpDiffusion(drift="x**2", diffusion=0.1), 1, 3, 0.001, solver="implicit")


@pytest.mark.parametrize(
    ("drift", "x0", "dt", "solver", "message"),
    [
        ("100*(x - x**3)", 1.0, 0.02, "heun", "unstable"),
        ("100*(x - x**3)", 0.1, 0.02, "heun", "too long for this drift"),
        ("-18*tanh(x)", 0.0, 0.2, "heun", "unstable"),
        ("-21*x", 1.0, 0.1, "heun", "unstable"),
        ("x**2", 1.0, 0.01, "tamed", "may explode"),
    ],
)
def test_finite_nonsense_is_refused(drift, x0, dt, solver, message):
    with pytest.raises(InputError, match=message):
        ends(JumpDiffusion(drift=drift, diffusion=0.1), x0, 2, dt, solver=solver, replicas=64)


@pytest.mark.parametrize(
    ("terms", "x0", "message"),
    [
        ({"drift": lambda t, x: -x[0]}, 1, r"x\[:, i\]"),
        ({"diffusion": lambda t, x: np.diag(x)}, [1, 1], r"x\[:, i\]"),
        ({"jump_rate": lambda t, x: x[0] ** 2, "jump_size": 1}, 1, r"x\[:, i\]"),
        ({"drift": lambda x, t: -x}, 1, "time second"),
        ({"drift": lambda x: -x}, 1, r"must take \(t, x\)"),
        ({"drift": "-x", "diffusion": 1}, [1, 1], r"diffusion=\[1, 1\]"),
        ({"drift": "np.sin(x)"}, 1, r"Write sin\("),
        ({"drift": "x * (t < 1)"}, 1, "sign"),
        ({"diffusion": "2 + sign(x)", "interpretation": "stratonovich"}, 1, "Smooth it"),
    ],
)
def test_a_slip_is_named(terms, x0, message):
    with pytest.raises(InputError, match=message):
        ends(JumpDiffusion(**terms), x0, 1, 0.1)
