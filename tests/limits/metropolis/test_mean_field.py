import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import limits
from limitcore import InputError, ProductTarget
from tests.reference import DOUBLE_WELL, GAUSSIAN
from tests.sampling import Z, moments_z

TIMES = (0.5, 1, 2, 4)


def moments(limit):
    laws = [limit.law(t) for t in TIMES]
    return [law.mean() for law in laws], [law.var() + law.mean() ** 2 for law in laws]


@pytest.mark.parametrize(
    "row",
    [
        (1, 1, 1, 0.479500122187, 0.959000244374, 0.479500122187),
        (1, 0, 1, 0.735758882343, 0.735758882343, 0.367879441171),
        (1, 1e-6, 1, 0.735759618102, 0.735759618102, 0.367879809051),
        (1, 0.25, 1, 0.718233285726, 0.875532492776, 0.437766246388),
        (1, 4, 1, 0.267706639851, 0.991380249683, 0.495690124842),
        (1.5, 2, -0.5, 0.460508517833, 3.36827246786, 0.748504992858),
        (2, 1e4, 1, 0.0112830864604, 3.96614942424, 0.49576867803),
        (1, 0, -1, 0, 2, 1),
        (1, 0, 0, 0, 2, 1),
    ],
)
def test_reference_coefficients(row):
    assert limits.rwm_coefficients(*row[:3]) == pytest.approx(row[3:], rel=1e-11)


def powers(low, high):
    return st.floats(low, high).map(lambda x: 10.0**x)


@given(powers(-3, 2), powers(-12, 12), powers(-8, 8), st.sampled_from([-1, 1]))
def test_coefficients_match_high_precision_arithmetic(ell, a, size, sign):
    with mpmath.workdps(80):
        s, x, b = map(mpmath.mpf, (ell, a, sign * size))
        t = mpmath.exp(s**2 * (x - b)) * mpmath.ncdf(s * (b - 2 * x) / mpmath.sqrt(2 * x))
        acceptance = t + mpmath.ncdf(-s * b / mpmath.sqrt(2 * x))
        expected = [float(v) for v in (2 * s**2 * t, 2 * s**2 * acceptance, acceptance)]
    assert limits.rwm_coefficients(ell, a, sign * size) == pytest.approx(
        expected, rel=1e-9, abs=1e-290
    )


def test_gaussian_reference_table():
    squares = moments(limits.rwm_limit(GAUSSIAN, ell=1, x0=0.0))[1]
    assert squares == pytest.approx([0.29844049, 0.4942052, 0.72603883, 0.91419944], abs=1e-8)
    means, squares = moments(limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert means == pytest.approx([1.74167267, 1.50289259, 1.08770595, 0.51079972], abs=1e-8)
    assert squares == pytest.approx([3.46544572, 3.00782962, 2.29652127, 1.49205925], abs=1e-8)


@pytest.mark.parametrize("x0", [3.0, "stationary"])
def test_particles_match_the_ode_on_a_shifted_and_scaled_gaussian(x0):
    target = ProductTarget("2*(x - 1)**2")
    particles = limits.rwm_limit(target, ell=0.7, x0=x0, solver="particles", particles=2**16)
    exact, wrong = (limits.rwm_limit(target, ell=ell, x0=x0) for ell in (0.7, 0.4))
    draws = particles.increment(1, 2).draws[:, None]
    right, other = exact.increment(1, 2), wrong.increment(1, 2)
    assert (
        moments_z(draws, right.mean(), right.var())
        < Z
        < moments_z(draws, other.mean(), other.var())
    )
    steps = np.diff(exact.sample_paths([1, 2], replicas=2**16))
    assert moments_z(steps, right.mean(), right.var()) < Z


def test_a_callable_gives_the_formulas_particles():
    callable_well = ProductTarget(lambda x: x**4 / 4 - x**2 / 2)
    fast, plain = (
        limits.rwm_limit(t, ell=1, x0=2.0, solver="particles", particles=4096).law(1)
        for t in (DOUBLE_WELL, callable_well)
    )
    np.testing.assert_allclose([fast.draws, fast.coarse], [plain.draws, plain.coarse], atol=1e-6)


@pytest.mark.parametrize(
    ("potential", "message"),
    [
        ("abs(x)", r"not smooth at x = 0:.*chain can run, but the limit theorem does not apply"),
        (np.abs, "not smooth at x = 0:"),
        ("x**2/2 + 0.01*abs(x - 2)", "not smooth at x = 2:"),
        ("abs(x)**1.5", "not smooth"),
        ("x - log(x)", r"whole real line.*chain can run"),
        (lambda x: -stats.gamma(3).logpdf(x), "whole real line"),
        ("-x**2", "normalised"),
    ],
)
def test_a_potential_outside_the_theorem_is_refused(potential, message):
    with pytest.raises(InputError, match=message):
        limits.rwm_limit(ProductTarget(potential), ell=1, x0=1.0)


@pytest.mark.parametrize(
    ("potential", "proved"),
    [
        ("abs(x)**3", False),
        ("sqrt(x**2 + 0.01)", True),
        ("log(1 + x**2)", True),
        ("exp(x) - x", False),
        ("-log(exp(-(x - 2)**2/2) + exp(-(x + 2)**2/2))", True),
    ],
)
def test_a_smooth_potential_is_taken_with_a_note_if_its_curvature_is_unbounded(potential, proved):
    assert (limits.rwm_limit(ProductTarget(potential), ell=1, x0=1.0).notes == ()) == proved
