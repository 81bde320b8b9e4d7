"""Stable noise, square-root noise and pure jump processes."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import compare
from limitcore import DivergenceError, FirstPassage, InputError, TimeAverage
from limits import Jump, JumpDiffusion, Stable, solve
from tests.limits.sde.test_closed_forms import ends, law_z
from tests.sampling import Z, mean_z, moments_z

PLAIN = {"compiled": False}


@pytest.mark.parametrize("options", [{}, {"solver": "euler", "dt": 0.01, **PLAIN}])
@pytest.mark.parametrize(("alpha", "beta"), [(1.5, 0), (1, 0.7), (0.7, -0.5), (2, 0)])
def test_the_stable_ou_process_has_its_characteristic_function(alpha, beta, options):
    sde = JumpDiffusion(drift="1 - 2*x", stable=Stable(alpha, 1.5, beta))
    x, u = ends(sde, 1.0, replicas=2**14, **options), np.array([0.5, 1, 2])

    def z(scale):
        v = u * scale * np.exp(-2 * np.arange(0.0005, 1, 0.001))[:, None]
        skew = -2 / np.pi * np.log(v) if alpha == 1 else np.tan(np.pi * alpha / 2)
        exponent = 1j * u * (1 + np.exp(-2)) / 2 - (v**alpha * (1 - 1j * beta * skew)).mean(axis=0)
        wanted = np.exp(exponent)
        return max(mean_z(np.cos(u * x), wanted.real), mean_z(np.sin(u * x), wanted.imag))

    assert z(1.5) < Z < z(1.75)


def test_stable_noise_is_in_scipys_parametrisation_and_has_a_stationary_start():
    x = ends(JumpDiffusion(drift="-x", stable=Stable(1.5, beta=0.8)), "stationary", t=0.1)
    cuts = np.array([-2, -0.5, 0, 1, 3])
    right, wrong = (stats.levy_stable(1.5, b, scale=0.763143).cdf(cuts) for b in (0.8, 0.7))
    assert mean_z(x <= cuts, right) < Z < mean_z(x <= cuts, wrong)


@pytest.mark.slow
def test_the_order_with_stable_noise_can_be_measured():
    sde = JumpDiffusion(drift="-2*tanh(x)", stable=Stable(1.5))
    found = compare.convergence(sde, x0=1.0, until=1, dt=1 / 8, levels=4, solver="euler")
    for order in (found.strong, found.weak):
        assert order.measured.value == pytest.approx(order.declared, abs=0.2) == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [((0,), "above 0"), ((2.1,), "use diffusion"), ((1, 1, 2), "skewness"), (("1",), "alpha")],
)
def test_impossible_stable_noise_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Stable(*given)


def cir(kappa, sigma):
    values, c = {"k": kappa, "s": sigma}, sigma**2 * (1 - np.exp(-kappa)) / (4 * kappa)
    sde = JumpDiffusion(drift="k*(0.04 - x)", diffusion="s*sqrt(x)", parameters=values)
    return sde, stats.ncx2(0.16 * kappa / sigma**2, 0.04 * np.exp(-kappa) / c, scale=c)


@pytest.mark.parametrize(("kappa", "sigma"), [(4, 0.3), (1.5, 0.5), (1, 0.6), (0.5, 1)])
def test_cir_is_exact_whether_or_not_fellers_condition_holds(kappa, sigma):
    sde, law = cir(kappa, sigma)
    run = solve(sde, x0=0.04, save_at=[0.3, 1], dt="auto", rng=0, threads=1)
    assert law_z(x := run.values[:, 1], law) < Z < law_z(x, cir(kappa, 1.1 * sigma)[1])
    assert_array_equal(
        run.values[:99], solve(sde, x0=0.04, save_at=[0.3, 1], replicas=99, rng=0).values
    )
    ours = sde.law(1, x0=0.04)
    assert ours.cdf(0.03) == pytest.approx(law.cdf(0.03)) == 1 - ours.project([-2]).cdf(-0.06)
    assert sde.law(np.inf, x0=1).var() == pytest.approx(0.02 * sigma**2 / kappa)


def test_fellers_branching_diffusion_dies_out():
    x = ends(JumpDiffusion(diffusion="sqrt(x)", absorb=(0, None)), 0.5)
    assert mean_z(x == 0, np.exp(-1)) < Z < mean_z(x == 0, np.exp(-1.1))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("jumps", "x0", "mean", "sd"),
    [
        ([("0.1*x", 1), ("0.11*x", -1)], 100, 60.65, 22.39),
        ([("0.001*x*(x - 1)/2", -2), ("0.01*(100 - x)/2", 2)], 100, 28.54, 4.79),
        ([(1, 10), (lambda t, x: 0.4 * x[:, 0], -1)], 0, 25.00, 11.73),
    ],
)
def test_reactions_match_the_discrete_stochastic_model_test_suite(jumps, x0, mean, sd):
    """The values are those of Evans, Gillespie and Wilkinson (2008)."""
    sde = JumpDiffusion(jumps=[Jump(rate=rate, size=size) for rate, size in jumps])
    run = solve(sde, x0=x0, save_at=[50], replicas=4096, rng=0, **PLAIN)
    assert run.setup.solver == "exact"
    x = run.values[:, 0]
    assert moments_z(x, mean, sd**2) < Z < moments_z(x, mean + 0.15 * sd, sd**2)


@pytest.mark.slow
def test_the_jump_kernel_equals_its_twin():
    jumps = [
        Jump(rate="600*(1 + sign(t - 0.5))", size="mark", marks=stats.poisson(1)),
        Jump(rate="5*x", size=-1),
    ]
    sde, named = JumpDiffusion(jumps=jumps), {"hit": FirstPassage(100), "mean": TimeAverage()}
    fast, plain = (
        solve(sde, x0=3, save_at=[0, 0.4, 1], replicas=45, rng=0, functionals=named, compiled=c)
        for c in (True, False)
    )
    assert_array_equal(fast.values, plain.values)
    for name in named:
        assert_allclose(fast.quantities[name], plain.quantities[name])
    assert mean_z(fast.values[:, 2], 240 * (1 - np.exp(-2.5))) < Z


@pytest.mark.parametrize("compiled", [pytest.param(True, marks=pytest.mark.slow), False])
@pytest.mark.parametrize(
    ("rate", "error", "message"),
    [
        ("x**3", DivergenceError, "explodes"),
        ("2.5 - x", InputError, "negative"),
        ("sqrt(2.5 - x)", InputError, "undefined"),
    ],
)
def test_a_rate_that_cannot_be_used_is_named(rate, error, message, compiled):
    with pytest.raises(error, match=message):
        ends(JumpDiffusion(jump_rate=rate, jump_size=1), 1.0, t=9, replicas=9, compiled=compiled)


@pytest.mark.slow
def test_a_rate_that_rises_from_nothing_may_give_any_number_of_jumps():
    sde = JumpDiffusion(jump_rate="1 + 1e6*min(x, 1)", jump_size=1)
    x = ends(sde, 0.0, replicas=512)[:, 0] / 1e6  # The time that was left after the first jump.
    assert mean_z(x, np.exp(-1)) < Z < mean_z(x, 0.5)


@pytest.mark.parametrize("compiled", [pytest.param(True, marks=pytest.mark.slow), False])
def test_a_rate_that_varies_in_time_is_thinned_exactly(compiled):
    """Each of 10 dies at a rate with a pulse far shorter than any step would be."""
    rate = "x*(sin(40*pi*t)**2 + 500*exp(-pi*(1000*(t - 0.3))**2))"
    sde = JumpDiffusion(jump_rate=rate, jump_size=-1)
    run = solve(sde, x0=10, save_at=[1], replicas=4096, rng=0, compiled=compiled)
    assert run.setup.solver == "exact"
    x, alive = run.values[:, 0], np.exp(-1)
    assert moments_z(x, 10 * alive, 10 * alive * (1 - alive)) < Z < mean_z(x, 10 * np.exp(-1.06))


def test_a_rate_that_cannot_be_read_needs_no_dt_either():
    x = ends(JumpDiffusion(jump_rate=lambda t, x: math.pow(t, 1), jump_size=1), 0.0, replicas=4096)
    assert moments_z(x, 0.5, 0.5) < Z < mean_z(x, 0.58)
