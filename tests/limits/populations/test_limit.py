"""A population's limits against published values, closed forms and the master equation."""

import numpy as np
import pytest
from scipy.integrate import quad

from limitcore import InputError, Population
from limits import population_limit
from tests.populations import birth_and_death, master_equation, sir, sirs, two_choices

BRUSSELATOR = Population(
    {"X": 1, "Y": 1},
    [
        ({"X": 1}, 1),
        ({"X": 1, "Y": -1}, "X**2 * Y"),
        ({"X": -1, "Y": 1}, "3 * X"),
        ({"X": -1}, "X"),
    ],
)


def test_sir_has_its_reference_values():
    limit = population_limit(sir())
    np.testing.assert_allclose(limit.path([0, 2]), [[0.9, 0.1], [0.45537, 0.20399]], atol=6e-6)
    cov = [[1.44161, -0.64917], [-0.64917, 0.47077]]
    np.testing.assert_allclose(limit.fluctuation(2).cov(), cov, atol=6e-6)


@pytest.mark.parametrize("levels", [9, 40])
def test_two_choices_have_their_reference_values(levels):
    limit = population_limit(two_choices(0.9, levels))
    np.testing.assert_allclose(
        limit.fixed_point[:7], 0.9 ** (2.0 ** np.arange(1, 8) - 1), rtol=1e-8
    )
    start = [0, 0.13064, 0.65861, 1.55203, 1.40535, 0.23744]
    np.testing.assert_allclose(limit.bias[:6], start, atol=6e-6)
    claim = limit.expectation(" + ".join(limit.model.names))
    means = [claim.limit + claim._term_at(size, 0.0) for size in (10, 20, 50, 100)]
    np.testing.assert_allclose(means, [2.7513, 2.5520, 2.4324, 2.3925], atol=6e-5)


def test_the_refinement_is_the_master_equations_term():
    """Pairs of different molecules react, so the rate has its own term in 1/N."""
    model = Population({"A": 1}, [({"A": -2}, "A * (A - 1/N)"), ({"A": 1}, "1 + sin(3 * t)")])
    limit = population_limit(model)
    claim = limit.expectation("A**3", times=[1])

    def excesses(n):
        def rates(t, a):
            return a * (a - 1) / n, n * (1 + np.sin(3 * t)) + 0 * a

        counts, law = master_equation([n], [[-2], [1]], rates, 3 * n, 1)
        x = counts[:, 0] / n
        variance = law @ x**2 - (law @ x) ** 2
        return n * np.array(
            [law @ x - limit.path([1]).item(), variance, law @ x**3 - claim.limit(1)]
        )

    derived = [limit.refinement([1]).item(), limit.fluctuation(1).var().item(), claim.term(1, 1)]
    np.testing.assert_allclose(2 * excesses(80) - excesses(40), derived, rtol=1e-3)


def test_a_short_pulse_in_a_rate_is_not_passed_over():
    """Arrivals that leave independently are Poisson, so the variance is the mean."""
    limit = population_limit(birth_and_death("500 * (sign(t - 1) - sign(t - 1.001))", "x", x0=0))
    mean = quad(lambda t: 1000 * np.exp(t - 2), 1, 1.001)[0]
    assert limit.path([2]).item() == pytest.approx(mean, rel=1e-7)
    assert limit.fluctuation(2).var().item() == pytest.approx(mean, rel=1e-6)


def test_a_conserved_total_gives_what_the_smaller_model_does():
    moves = [({"S": -1, "I": 1}, "3 * S * I"), ({"I": -1}, "I"), ({"S": 1}, "1 - S - I")]
    whole, part = (
        population_limit(sirs()),
        population_limit(Population({"S": 0.9, "I": 0.1}, moves)),
    )
    lift = np.array([[1, 0], [0, 1], [-1, -1]])
    np.testing.assert_allclose(whole.fixed_point, 1 / 3)
    np.testing.assert_allclose(whole.bias, lift @ part.bias)
    np.testing.assert_allclose(whole.u.cov(), lift @ part.u.cov() @ lift.T, atol=1e-12)
    np.testing.assert_allclose(whole.refinement([40])[0], whole.bias, rtol=1e-6)
    np.testing.assert_allclose(whole.fluctuation(40).cov(), whole.u.cov(), atol=1e-7)


def test_stiff_rates_have_the_multinomial_law():
    moves = ("A", "B", "1e6 * A"), ("B", "A", "1e6 * B"), ("B", "C", "B"), ("C", "B", "C")
    model = Population({"A": 1, "B": 0, "C": 0}, [({a: -1, b: 1}, rate) for a, b, rate in moves])
    limit = population_limit(model)
    for law, p in ((limit.u, np.full(3, 1 / 3)), (limit.fluctuation(1), limit.path([1])[0])):
        np.testing.assert_allclose(law.cov(), np.diag(p) - np.outer(p, p), atol=1e-6)


def test_the_fixed_point_is_the_one_that_the_start_leads_to():
    """The drift is −(x − 1)(x − 2)(x − 3)."""
    models = (birth_and_death("6 + 6 * x**2", "11 * x + x**3", x0) for x0 in (1.999, 2.001))
    np.testing.assert_allclose([population_limit(each).fixed_point for each in models], [[1], [3]])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sir(), "comes to rest at S = 0.1717, I = 0, but that point is not stable"),
        pytest.param(BRUSSELATOR, "may be on a cycle", marks=pytest.mark.slow),
        (birth_and_death(0, "x**2"), "not stable"),
        (birth_and_death("2 * x", "x"), "grows without bound"),
        (birth_and_death("1 + sin(t)", "x"), "vary in time"),
        (birth_and_death(1, "min(x, 1)", x0=0), r"transitions\[1\].*corner.*Halfin–Whitt"),
    ],
)
def test_without_a_stable_smooth_point_only_the_stationary_limit_is_refused(model, message):
    limit = population_limit(model)
    for name in ("u", "bias"):
        with pytest.raises(InputError, match=message):
            getattr(limit, name)
    assert limit.fluctuation(1).var().min() > 0
    assert "The ODE of the population" in repr(limit)


def test_the_halfin_whitt_regime_is_named_from_a_start_too():
    limit = population_limit(birth_and_death("1 - 1/sqrt(N)", "min(x, 1)"))
    assert limit.path([3]).item() == limit.fixed_point.item() == pytest.approx(1)
    with pytest.raises(InputError, match=r"a corner on which the ODE stays.*Halfin–Whitt"):
        limit.fluctuation(1)


def test_passing_a_corner_costs_only_the_refinement():
    limit = population_limit(birth_and_death(2, "min(x, 1)", x0=0))
    assert limit.fluctuation(2).var().item() == pytest.approx(1 + 3 * (2 - np.log(2)))
    assert limit.refinement([0.6]).item() == pytest.approx(0, abs=1e-9)
    with pytest.raises(InputError, match=r"corner that the ODE meets near t = 0\.69"):
        limit.refinement([2])


@pytest.mark.parametrize(
    ("birth", "death", "message"),
    [
        (0, 1, r"transitions\[1\].*goes on where x is 0"),
        (1, "1.5 - x", r"transitions\[1\].*has the rate -"),
        ("x**2", 0, "cannot be followed beyond the time 1"),
        ("N * x", "x", r"transitions\[0\].*does not settle as N grows"),
        ("1 + 1/sqrt(N)", "x", "more slowly than 1/N"),
        ("4 + sign(x - 2)", "x", "has a jump that the ODE meets"),
        ("sqrt(x - 1)", 0, "no finite slope"),
    ],
)
def test_rates_with_no_gaussian_limit_are_refused(birth, death, message):
    with pytest.raises(InputError, match=message):
        population_limit(birth_and_death(birth, death)).fluctuation(2)


def test_linear_rates_give_a_mean_with_no_term():
    limit = population_limit(birth_and_death(2, "x"))
    assert (limit.expectation("x").term, limit.expectation("x", [1]).term) == (None, None)
    assert limit.expectation("x**2").term == "2/N"
