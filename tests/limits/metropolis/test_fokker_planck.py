from itertools import islice

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import InputError, ProductTarget
from limits.metropolis.dynamics import Dynamics
from limits.metropolis.fokker_planck import Evolution
from tests.reference import DOUBLE_WELL

LEVELS = np.linspace(1e-6, 1 - 1e-6, 20_001)


def ks(law, exact):
    return np.abs(law.cdf(exact.ppf(LEVELS)) - LEVELS).max()


@pytest.mark.parametrize(
    ("potential", "x0", "ell"),
    [
        ("x**2/2", 0.0, 1),
        ("x**2/2", 2.0, 1),
        ("x**2/2", 100.0, 0.05),
        ("x**2/2", 10.0, [[0, 9], [2, 4], [2.01, 0.5]]),
        ("x**2/2", 3.0, "1 + sin(t)**2"),
        ("5e5*(x - 40)**2", stats.norm(40.01, 0.004), 0.002),
    ],
)
def test_within_1e_4_of_the_gaussian_solution_and_of_its_own_estimate(potential, x0, ell):
    exact, solved = (
        limits.rwm_limit(ProductTarget(potential), ell=ell, x0=x0, solver=solver)
        for solver in ("exact", "fokker-planck")
    )
    for t in (0.5, 1, 2, 4):
        law = solved.law(t)
        assert law.error / 10 < ks(law, exact.law(t)) < law.error < 1e-4
        assert solved.coefficients(t) == pytest.approx(exact.coefficients(t), rel=1e-3)
    assert ks(solved.law(0.5), exact.law(0.51)) > 1e-4


@pytest.mark.slow
def test_double_well_reference_table():
    limit = limits.rwm_limit(DOUBLE_WELL, ell=1, x0=2.0)
    laws = [limit.law(t) for t in (0.5, 1, 2, 4)]
    assert [law.mean() for law in laws] == pytest.approx([1.858, 1.716, 1.444, 0.978], abs=0.005)
    squares = [law.var() + law.mean() ** 2 for law in laws]
    assert squares == pytest.approx([3.562, 3.145, 2.423, 1.496], abs=0.005)


@pytest.mark.parametrize(
    ("potential", "x0"),
    [("50*(x**2 - 1)**2", 0.1), ("exp(x) - x", 6.0), ("log(cosh(x))", stats.bernoulli(0.3))],
)
def test_every_step_conserves_mass_and_stays_positive(potential, x0):
    target = ProductTarget(potential)
    states = list(
        islice(Evolution(target, target.start(x0), Dynamics(target, 0.1), 0).states(), 150)
    )
    assert states[-1].t > 1
    assert min(state.mass.min() for state in states) >= 0
    assert [state.mass.sum() for state in states] == pytest.approx([1] * 150, abs=1e-11)


@pytest.mark.slow
@pytest.mark.parametrize("x0", [2.0, stats.uniform(-1, 4), "2*sin(pi*t)"])
def test_particles_are_its_cross_check(x0):
    options = {"x0": x0, "solver": "particles", "particles": 2**16}
    draws = limits.rwm_limit(DOUBLE_WELL, ell=1, **options).law(1).draws
    right, wrong = (limits.rwm_limit(DOUBLE_WELL, ell=ell, x0=x0).law(1) for ell in (1, 0.7))
    assert stats.kstest(draws, right.cdf).pvalue > 1e-4 > stats.kstest(draws, wrong.cdf).pvalue


@pytest.mark.slow
@pytest.mark.parametrize(
    ("potential", "x0"),
    [
        ("sqrt(x**2 + 1e-8)", stats.norm(0, 0.3)),
        ("-log(exp(-(x - 2)**2/2) + exp(-(x + 2)**2/2))", 30.0),
    ],
    ids=["a narrow peak of the curvature", "a curvature that underflows"],
)
def test_it_follows_a_chain_where_the_formula_for_the_curvature_misleads(potential, x0):
    target = ProductTarget(potential)
    options = {"dim": 512, "keep": 32, "x0": x0, "save_at": [0.5], "replicas": 256, "rng": 0}
    draws = discrete.rwm(target, ell=1, **options).values.ravel()
    right, wrong = (limits.rwm_limit(target, ell=ell, x0=x0).law(0.5) for ell in (1, 0.3))
    assert stats.kstest(draws, right.cdf).pvalue > 1e-4 > stats.kstest(draws, wrong.cdf).pvalue


@pytest.mark.slow
def test_it_ends_at_the_target():
    law = limits.rwm_limit(ProductTarget("exp(x) - x"), ell=1.5, x0=3.0).law(60)
    assert ks(law, stats.gumbel_l()) < 1e-4


@pytest.mark.slow
def test_a_law_does_not_depend_on_what_was_asked_before():
    first, second = (limits.rwm_limit(DOUBLE_WELL, ell=1, x0=2.0) for _ in range(2))
    first.law(3)
    assert np.array_equal(first.law(0.7).masses, second.law(0.7).masses)


def test_its_error_widens_an_interval():
    law = limits.rwm_limit(DOUBLE_WELL, ell=1, x0=2.0).law(1)
    found = compare.ks(law.rvs(1000, rng=0), law)
    radius = found.confidence_interval().high - found.statistic
    assert radius - np.sqrt(np.log(40) / 2000) == pytest.approx(law.error)
    assert law.error > 0


@pytest.mark.parametrize("x0", [stats.t(5), "tan(pi*(t - 0.5))", "t**-0.2"])
def test_a_start_with_heavy_tails_is_refused(x0):
    with pytest.raises(InputError, match=r"too heavy.*theorem does not apply"):
        limits.rwm_limit(DOUBLE_WELL, ell=1, x0=x0)
