import numpy as np
import pytest
from scipy import stats
from scipy.integrate import solve_ivp

import limits
from limitcore import Bridge, HilbertTarget, InputError, LimitWarning
from tests.reference import LINEAR_BRIDGE, TRANSITION, transition_law
from tests.sampling import Z, moments_z

DRAWS = 2**15


def linear_mode(j, first_mean, t):
    """Mode j of the linear bridge is an OU process, whose moments follow ODEs beside S's."""
    rate = 1 + 9 / (np.pi * j) ** 2

    def rates(_, state):
        s, mean, variance = state
        d, g, _ = limits.rwm_coefficients(1, max(s, 0), 1)
        return g - 2 * s * d, -d * rate * mean, g / (np.pi * j) ** 2 - 2 * d * rate * variance

    return solve_ivp(rates, (0, t), [0, first_mean, 0], rtol=1e-9, atol=1e-12).y[1:, -1]


def test_s_follows_the_reference_table_whatever_psi_is():
    for target, x0, expected in [
        (TRANSITION, "line", [0.29844049, 0.4942052, 0.72603883, 0.91419944]),
        (HilbertTarget("j**-2"), "2/j", [3.46544572, 3.00782962, 2.29652127, 1.49205925]),
    ]:
        limit = limits.rwm_limit(target, ell=1, x0=x0)
        assert [limit.s(t) for t in (0.5, 1, 2, 4)] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("x0", "first"),
    [("sin(pi*t) + t", 4), ("2*t - 1 + t*(1 - t)", 0), (0.0, 8), ("prior", 1), (stats.expon(), 2)],
)
def test_s_starts_from_the_roughness_of_the_start(x0, first):
    # A path that misses its ends by a and b has S₀ = β (a² + b²).
    assert limits.rwm_limit(TRANSITION, ell=1, x0=x0).s(0) == pytest.approx(first, rel=0.003)


def test_s_is_found_from_a_noisy_or_a_slow_trend():
    target, j = HilbertTarget("j**-2"), np.arange(1, 1025)
    for seed in range(30):
        draw = np.random.default_rng(seed).normal(size=1024) / j
        assert target.first_s(target.start(draw)) == pytest.approx(1, abs=Z * (2 / 896) ** 0.5)
    for listed in (target, HilbertTarget(j[:256] ** -2.0)):
        for x0, first in (("1/j + 4/j**2", 1), ("1/(j + 5)", 1), ("j**-1.2", 0), ([1, 2], 0)):
            assert listed.first_s(listed.start(x0)) == pytest.approx(first, rel=0.03)


def test_a_law_that_the_solver_cannot_resolve_says_so():
    limit = limits.rwm_limit(HilbertTarget("j**-1.2", "0"), ell=1, x0="prior", particles=512)
    with pytest.warns(LimitWarning, match="did not settle"):
        limit.law(0.1, functional=lambda x: np.sum(x * x, axis=1))


def test_the_linear_bridge_follows_its_moment_equations():
    limit = limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0="sin(pi*t)", particles=DRAWS)
    for j, first_mean in ((1, 0.5**0.5), (2, 0), (3, 0)):
        draws = limit.law(1, mode=j).draws[:, None]
        assert moments_z(draws, *linear_mode(j, first_mean, 1)) < Z
        assert moments_z(draws, *linear_mode(j, first_mean, 1.2)) > Z


@pytest.mark.slow
def test_the_linear_bridge_keeps_its_closed_form_variances():
    limit = limits.rwm_limit(LINEAR_BRIDGE, ell=1.7, x0="stationary", particles=DRAWS)
    for j in (1, 2, 3):
        draws, prior = limit.law(2, mode=j).draws[:, None], (np.pi * j) ** 2
        assert moments_z(draws, 0, 1 / (prior + 9)) < Z < moments_z(draws, 0, 1 / prior)


@pytest.mark.slow
def test_the_sde_carries_the_line_to_the_law_of_transition_paths():
    limit = limits.rwm_limit(TRANSITION, ell=1.7, x0="line", particles=DRAWS)
    draws = limit.law(10, point=0.3).draws
    assert stats.kstest(draws, transition_law(0.3, beta=4)).pvalue > 1e-4
    assert stats.kstest(draws, transition_law(0.3, beta=3)).pvalue < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "x0"),
    [(TRANSITION, "3*sin(pi*t)"), (HilbertTarget("j**-2", "30*(x[0]**2 - 1)**2"), [1])],
)
def test_a_steep_start_or_a_stiff_well_is_resolved(target, x0):
    limit = limits.rwm_limit(target, ell=1, x0=x0, particles=4096)
    law = limit.law(0.5)
    assert np.abs(law.draws - law.coarse).mean() < 0.02 * law.std()


@pytest.mark.slow
@pytest.mark.parametrize("gradient", [None, lambda x: 4 * x**3 * (np.arange(x.shape[1]) == 0)])
def test_a_callable_psi_has_the_formulas_limit(gradient):
    own = HilbertTarget(lambda j: j**-2, lambda x: x[:, 0] ** 4, gradient=gradient)
    mine, right, wrong = (
        limits.rwm_limit(target, ell=1, x0=[0.8], particles=count).law(0.5).draws
        for target, count in (
            (own, 500),
            (HilbertTarget("j**-2", "x[0]**4"), 500),
            (HilbertTarget("j**-2"), 500),
        )
    )
    assert stats.ks_2samp(mine, right).pvalue > 1e-4 > stats.ks_2samp(mine, wrong).pvalue


@pytest.mark.parametrize(
    ("target", "x0", "message"),
    [
        (lambda: HilbertTarget("1/j"), 0, r"no finite sum.*can run.*does not apply"),
        (lambda: HilbertTarget("1/(j*log(j + 1))"), 0, "no finite sum"),
        (lambda: HilbertTarget(np.ones(64)), 0, "no finite sum"),
        (lambda: HilbertTarget("j**-2", "abs(x[1])"), 0, r"not smooth.*can run"),
        (lambda: HilbertTarget("j**-2", "-x[0]**2"), 0, "cannot be normalised"),
        (lambda: HilbertTarget("j**-2", "-3*x[0]*x[1]"), 0, "cannot be normalised"),
        (lambda: HilbertTarget("j**-2"), "j**-0.9", "is infinite"),
        (lambda: HilbertTarget("j**-2"), 1.0, r"S₀.* is infinite.*can run"),
        (lambda: HilbertTarget("j**-2", "-log(x[0])"), [-1], "outside the target's support"),
        (lambda: HilbertTarget("j**-2", "-log(x[0])"), [1], r"whole space.*can run"),
        (lambda: HilbertTarget("3 - j"), 0, "number 4 is -1"),
        (lambda: HilbertTarget("j**-2", lambda x: x.sum(axis=1), gradient=abs), 0, "not psi's"),
        (lambda: Bridge("abs(x)", beta=1, ends=[-1, 2]), "line", "not smooth at x = 0"),
        (lambda: Bridge("x**2", beta=1, ends=[0, 1, 2]), "line", "two numbers"),
        (lambda: TRANSITION, "cold", '"line"'),
    ],
)
def test_what_is_outside_the_theorem_is_named(target, x0, message):
    with pytest.raises(InputError, match=message):
        limits.rwm_limit(target(), ell=1, x0=x0)


def test_only_a_gradient_that_is_not_lipschitz_gets_a_note():
    assert "not Lipschitz" in limits.rwm_limit(TRANSITION, ell=1, x0="line").notes[0]
    assert limits.rwm_limit(LINEAR_BRIDGE, ell=1, x0="line").notes == ()
    assert limits.rwm_limit(HilbertTarget("j**-1.05", "cos(x[0])"), ell=1, x0=0).notes == ()


@pytest.mark.slow
def test_a_stiff_target_in_stationarity_forgets_at_its_closed_form_pace():
    # Mode 1 is an OU process of the rate 13 D. A coarse step keeps its law, but not its pace.
    limit = limits.rwm_limit(
        HilbertTarget("2**-j", "12*x[0]**2"), ell=1.7, x0="stationary", particles=DRAWS
    )
    exact = np.exp(-13 * limit.coefficients(0).drift * 0.25)
    value, error = limit.correlation(0.25, 0.5)
    assert abs(value - exact) < Z / DRAWS**0.5
    assert error < 0.04
