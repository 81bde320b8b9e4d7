"""Steps that shorten where the drift is steep, stiff or singular."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from limitcore import DivergenceError, Maximum
from limitcore.engine.streams import Source
from limits import Jump, JumpDiffusion, Stable, solve
from limits.sde.integration import Integration
from tests.limits.sde.test_closed_forms import ends, law_z
from tests.sampling import Z, mean_z

PLAIN = {"compiled": False, "replicas": 2048}
WELL = JumpDiffusion(drift="x - x**3", diffusion=1)


def untraced(function):
    return lambda t, x: function(t, np.asarray(x, float))


@pytest.mark.slow
@pytest.mark.parametrize("drift", ["-x**3", untraced(lambda t, x: -(x * x * x))])
def test_a_far_start_comes_down(drift):
    """Splitting with the drift's exact flow gives the mean 0.549."""
    x = ends(JumpDiffusion(drift=drift, diffusion=1), 1e4, dt=0.02, compiled=False, replicas=1024)
    assert mean_z(x, 0.549) < Z < mean_z(x, 0.42)


def test_the_brownian_bridge_ends_where_it_is_pinned():
    bridge = JumpDiffusion(drift="-x/(1 - t)", diffusion=1)
    x = solve(bridge, x0=0, save_at=[0.9, 1], dt=0.01, rng=0, **PLAIN).values
    assert mean_z(x[:, 0] ** 2, 0.09) < Z < mean_z(x[:, 0] ** 2, 0.11)
    assert np.abs(x[:, 1]).max() < 1e-5


@pytest.mark.parametrize(
    ("drift", "right"),
    [
        ("1/(2*sqrt(1 - t))", 1),
        ("1/(2*sqrt(t))", 1),
        ("1/sqrt(abs(t - 0.3))", 2 * (0.3**0.5 + 0.7**0.5)),
        ("1000*exp(-((t - 0.333)*1000)**2)", np.pi**0.5),
        (lambda t, x: 0 * x + (math.fabs(t - 0.333) < 0.001) * 1000, 2),
    ],
)
def test_poles_and_pulses_in_time_are_integrated(drift, right):
    x = ends(JumpDiffusion(drift=drift), 0, dt=0.01, compiled=False, replicas=2)
    assert x == pytest.approx(right, rel=1e-3)


def test_a_pulse_of_jumps_in_a_function_that_is_not_traced_counts_in_full():
    sde = JumpDiffusion(jump_rate=lambda t, x: 1000 * (math.fabs(t - 3.3) < 0.001), jump_size=1)
    x = ends(sde, 0, t=10, dt=0.1, replicas=4096)
    assert mean_z(x, 2) < Z < mean_z(x, 2.45)


@pytest.mark.parametrize(
    ("drift", "dim", "dt"),
    [(lambda t, x: -25 * x, 65, 0.1), ("-(1 + 60*sin(pi*t)**2)*x", 1, 0.05)],
)
def test_stiffness_anywhere_is_followed_by_default_and_refused_by_a_named_scheme(drift, dim, dt):
    options = {"x0": np.ones(dim), "dt": dt, "replicas": 8, "compiled": False}
    assert np.abs(ends(JumpDiffusion(drift=drift), **options)).max() < 1e-9
    with pytest.raises(DivergenceError, match="unstable"):
        ends(JumpDiffusion(drift=drift), solver="heun", **options)


def test_a_named_scheme_keeps_a_long_step_that_is_stable():
    x = ends(JumpDiffusion(drift="-15*x"), 1.0, dt=0.1, solver="euler", **PLAIN)
    assert x == pytest.approx(0.5**10)


@pytest.mark.parametrize(
    ("drift", "solver", "message"),
    [
        ("x**9", None, r"blows up at time 0\.125"),
        ("x**2", "euler", "may explode"),
        ("1/(1 - t)", None, "pole at time 1 "),
        ("x/(1 - t)", None, "at time 1"),
        pytest.param("1e12*(x - x**3)", None, "too stiff", marks=pytest.mark.slow),
    ],
)
def test_what_cannot_be_followed_is_an_error(drift, solver, message):
    with pytest.raises(DivergenceError, match=message):
        ends(JumpDiffusion(drift=drift), 1.0, t=1.2, dt=0.1, solver=solver, compiled=False)


def test_the_rest_of_a_step_is_halved_after_a_jump_to_where_the_drift_is_steep():
    """Between resets to 10, x is 1/√(2s + 1/100) at the age s, which is exponential."""
    sde = JumpDiffusion(drift="-x**3", jump_rate=2, jump_size="10 - x")
    age = (ends(sde, 10.0, t=0.25, dt=0.125, replicas=512, compiled=False) ** -2 - 1 / 100) / 2
    assert mean_z(age < 0.2, 1 - np.exp(-0.4)) < Z < mean_z(age < 0.2, 1 - np.exp(-0.8))


@pytest.mark.parametrize("drift", ["-x*mean(x**2)", lambda t, x: -x * (x * x).mean()])
def test_a_mean_field_from_a_far_start_shares_its_steps(drift):
    x = ends(JumpDiffusion(drift=drift), 100.0, dt=0.05, compiled=False, replicas=16)
    assert x == pytest.approx(2.0001**-0.5, rel=2e-3)


def test_means_that_become_fast_later_are_noticed():
    sde = JumpDiffusion(drift="-100*t**4*mean(x)")
    assert 0 < ends(sde, 1.0, dt=0.05, compiled=False, replicas=16).max() < 1e-8


def test_a_narrow_barrier_is_not_stepped_over():
    sde = JumpDiffusion(drift="1 - 2*exp(-(x - 0.537)**2/1e-4)")
    x = ends(sde, 0.0, t=0.6, dt=0.1, compiled=False, replicas=2)
    assert x == pytest.approx(0.537 - 0.01 * np.log(2) ** 0.5, abs=1e-4)


def test_a_narrow_peak_of_a_rate_is_not_stepped_over():
    peak = Jump(rate="exp(-(x[0] - 0.537)**2/2e-6)/sqrt(2*pi*1e-6)", size=[0, 1])
    count = ends(JumpDiffusion(drift=[1, 0], jumps=peak), [0, 0], dt=0.1, **PLAIN)[:, 1]
    assert mean_z(count, 1) < Z < mean_z(count, 0.7)


@pytest.mark.parametrize(
    ("drift", "error"), [("-20*sign(x)", 0.1), (untraced(lambda t, x: -20 * np.sign(x)), 0.3)]
)
def test_steps_shorten_at_a_jump_of_the_drift(drift, error):
    """The stationary law is Laplace's, with E|X| = 1/40, which equal steps miss several times over.

    A function shows only the jumps that a step crosses, and a formula those that it comes near.
    """
    x = ends(JumpDiffusion(drift=drift, diffusion=1), 0.0, t=0.04, dt=0.02, **PLAIN)
    assert np.abs(x).mean() == pytest.approx(1 / 40, rel=error)


@pytest.mark.slow
def test_a_pole_that_paths_come_very_near_is_not_crossed():
    x = ends(JumpDiffusion(drift="0.5/x", diffusion=1), 0.01, dt=0.05, replicas=8192)
    assert x.min() > 0
    assert law_z(x, stats.chi(2)) < Z < law_z(x, stats.chi(2.3))


@pytest.mark.parametrize(
    ("terms", "x0", "t", "dt"),
    [
        ({"drift": ["x[1]", "-2500*x[0] - x[1]"]}, [1, 0], 2, 0.01),
        ({"drift": "-x**3", "diffusion": 1}, stats.norm(0, 3), 0.3, 0.1),
    ],
)
def test_euler_is_refused_if_it_magnifies_a_rotation_or_a_few_replicas(terms, x0, t, dt):
    with pytest.raises(DivergenceError, match="unstable"):
        ends(JumpDiffusion(**terms), x0, t=t, dt=dt, solver="euler", **PLAIN)


def test_euler_may_step_up_to_a_pole_in_time():
    x = ends(JumpDiffusion(drift="(1 - x)/(1 - t)"), 0.0, dt=0.01, solver="euler", **PLAIN)
    assert x == pytest.approx(1)


def test_halving_keeps_the_brownian_path():
    """The second coordinate is W itself, whatever steps the first one asks for."""
    sde = JumpDiffusion(drift=["-x[0]**3", 0], diffusion=[[1], [1]])
    options = {"x0": [5, 0], "dt": 0.02} | PLAIN
    halved, whole = (ends(sde, solver=solver, **options) for solver in (None, "euler"))
    assert_allclose(halved[:, 1], whole[:, 1], atol=1e-12)


def test_twins_follow_one_path_below_their_grids_too():
    run = Integration.of(
        JumpDiffusion(drift="-10*x**3", diffusion=1), np.ones((256, 1)), np.ones(1)
    )
    run = replace(run, compiled=False)
    steps = run.steps(0.25, 0.2)
    coarse = run.paths(steps, Source(0, ""), cells=2)
    fine = run.paths(steps.finer(2), Source(0, ""), cells=1)
    assert np.abs(fine - coarse).mean() < 0.1 * fine.std()


@pytest.mark.slow
def test_a_replica_does_not_depend_on_its_neighbours():
    options = {"x0": 0, "save_at": [2], "dt": 0.02, "rng": 0}
    few = solve(WELL, replicas=37, threads=1, **options).values
    assert_array_equal(few, solve(WELL, replicas=500, threads=2, **options).values[:37])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("terms", "functionals"),
    [
        (
            {
                "drift": ["-x[0]**3", "t - x[1]**3"],
                "diffusion": [[1, 0], [0.5, 1]],
                "reflect": ([-1, 0], None),
                "reflect_along": [[1, 0.2], [-0.5, 1]],
                "jumps": Jump(rate="1 + x[1]", size=["mark", 0], marks=stats.norm(0, 2)),
            },
            {"top": Maximum(0)},
        ),
        ({"drift": ["-5*tanh(20*x[0])", 0], "stable": Stable(1.7, [0.5, 0])}, {}),
        ({"drift": ["0.1 - x[0]**3", "x[0] - x[1]"], "diffusion": ["sqrt(x[0])", 1]}, {}),
        ({"drift": ["x[1]**2 - x[0]**3", "1 - 300*x[1]"], "diffusion": [0, 20]}, {}),
    ],
)
def test_the_kernel_halves_as_its_numpy_twin_does(terms, functionals):
    x0, saves = np.full((70, 2), 2.0), np.array([0.0, 0.3, 0.6])
    run = Integration.of(JumpDiffusion(**terms), x0, saves, None, 0.0, functionals)
    steps = run.steps(0.1, 0.3)
    for cells in (1, 2):
        fast, plain = (
            replace(run, compiled=c).paths(steps, Source(0, ""), cells=cells) for c in (True, False)
        )
        assert_allclose(fast, plain, rtol=1e-6, atol=1e-7)
