"""Limits whose rates have pulses, troughs, slow swings, or terms in N that show only at times."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from limitcore import InputError, Population
from limitcore.formulas.quantities import quantity_of
from limits import population_limit
from tests.populations import birth_and_death, sir

pytestmark = pytest.mark.slow


def demography(births, contacts, recovery):
    transitions = [
        ({"S": 1}, births),
        ({"S": -1}, f"{births} * S"),
        ({"S": -1, "I": 1}, f"{contacts} * S * I"),
        ({"I": -1}, f"{recovery} * I"),
    ]
    return population_limit(Population({"S": 0.999, "I": 0.001}, transitions))


@pytest.mark.parametrize(
    "birth",
    [
        "1 + sin(pi * t)/sqrt(N)",
        "1 + max(t - 2, 0)/sqrt(N)",
        "1 + exp(-((t - 2.7)/1e-5)**2)/sqrt(N)",
        "3 + max(x - 2, 0)/sqrt(N)",
    ],
)
def test_a_slow_term_is_found_wherever_it_acts(birth):
    with pytest.raises(InputError, match="more slowly than 1/N"):
        population_limit(birth_and_death(birth, "x")).fluctuation(4)


def test_a_term_in_n_counts_only_from_when_it_acts():
    limit = population_limit(birth_and_death("1 + max(t - 2, 0)/sqrt(N)", "x"))
    assert limit.fluctuation(1).var().item() == pytest.approx(1 - np.exp(-2))
    with pytest.raises(InputError, match="does not settle as N grows"):
        population_limit(birth_and_death("1 + max(t - 2, 0) * log(N)", "x")).path([4])


@pytest.mark.parametrize("half", [5000, 5e6])
def test_a_rate_that_saturates_in_the_count_has_its_term(half):
    limit = population_limit(birth_and_death(f"N * x/(N * x + {half})", "x"))
    assert limit.bias.item() == pytest.approx(-half, rel=1e-4)


@pytest.mark.parametrize(
    ("rate", "total"),
    [
        ("exp(-(t - 30.3)**2)/sqrt(pi)", 1),
        ("exp(-((t - 100.3)/1e-3)**2)/1e-3", np.pi**0.5),
        ("1 + cos(2 * pi * t/73) + 0.01 * exp(-((t - 100.3)/0.01)**2)", 365 + 1e-4 * np.pi**0.5),
        ("tanh(1000 * (t - 30.3)) - tanh(1000 * (t - 30.31))", 0.02),
        ("1e4 * (1 + sign(1e-4 - abs(t - 30.3)))", 4),
        ("1 + (t - min(t, 400))**2", 365),
    ],
)
def test_arrivals_in_a_pulse_are_all_counted(rate, total):
    """Their number is Poisson."""
    limit = population_limit(Population({"x": 0}, [({"x": 1}, rate)]))
    assert limit.path([365]).item() == pytest.approx(total, rel=2e-8, abs=1e-9)
    assert limit.fluctuation(365).var().item() == pytest.approx(total, rel=1e-5)


def test_an_epidemic_returns_from_a_trough():
    def in_logs(t, y):
        return (1 - y[0]) / 70 - 36 * y[0] * np.exp(y[1]), 36 * y[0] - 12

    times, start = [20, 60], [0.999, np.log(0.001)]
    exact = solve_ivp(in_logs, (0, 60), start, "DOP853", times, rtol=1e-11, max_step=0.1).y
    limit = demography(1 / 70, 36, 12)
    np.testing.assert_allclose(limit.path(times).T, [exact[0], np.exp(exact[1])], rtol=1e-4)
    np.testing.assert_allclose(limit.fixed_point, [1 / 3, 1 / 70 / 18])
    with pytest.raises(InputError, match=r"I grows back from a trough of \d\.\de-50"):
        limit.fluctuation(60)


def test_a_trough_that_cannot_be_followed_is_named():
    limit = demography(1 / 70, 100, 50)
    for part in (lambda: limit.path([100]), lambda: limit.fixed_point):
        with pytest.raises(InputError, match="I falls into a trough below 1e-130 by t = 13"):
            part()


def test_the_variance_keeps_its_digits_through_a_trough():
    """Deaths until t = 30 leave a binomial count, which pure births then bring back."""
    model = birth_and_death("x * (1 + sign(t - 30))/2", "x * (1 - sign(t - 30))/2")
    limit = population_limit(model)
    assert limit.path([60]).item() == pytest.approx(1, rel=1e-7)
    assert limit.fluctuation(60).var().item() == pytest.approx(2 * np.expm1(30), rel=1e-5)


def test_a_species_that_only_decays_is_in_no_trough():
    model = Population({"A": 1, "B": 1e-12}, [({"A": -1}, "100 * A"), ({"B": 1}, "B")])
    np.testing.assert_allclose(
        population_limit(model).path([20]), [[0, 1e-12 * np.exp(20)]], atol=1e-11
    )


def test_a_fitter_strain_counts_only_if_it_can_appear():
    def strains(*mutation):
        births = [({"A": 1}, "2 * A * (1 - A - B)"), ({"B": 1}, "3 * B * (1 - A - B)")]
        transitions = [*births, ({"A": -1}, "A"), ({"B": -1}, "B"), *mutation]
        return population_limit(Population({"A": 0.1, "B": 0}, transitions))

    limit = strains()
    np.testing.assert_allclose([limit.fixed_point, limit.bias], [[0.5, 0], [-1, 0]])
    for law in (limit.u, limit.fluctuation(2000)):
        np.testing.assert_allclose(law.var(), [0.5, 0], atol=1e-7)
    late = strains(({"B": 1}, "1e-20 * max(A - 0.45, 0)"))
    np.testing.assert_allclose(late.fixed_point, [0, 2 / 3], atol=1e-9)


def test_slowly_damped_swings_reach_their_fixed_point():
    transitions = [({"X": 1, "Y": -1}, "X**2 * Y"), ({"X": -1, "Y": 1}, "1.999 * X")]
    model = Population({"X": 1, "Y": 1.99}, [({"X": 1}, 1), ({"X": -1}, "X"), *transitions])
    np.testing.assert_allclose(population_limit(model).fixed_point, [1, 1.999])


def test_no_share_is_printed_below_zero():
    assert sir().in_words(np.array([1.0, -1e-13])) == "S = 1, I = 0"


def test_a_quantity_need_be_smooth_only_at_the_limit_and_may_hold_parameters():
    limit = population_limit(birth_and_death("b", "min(x, 1)", b=0.8))
    claim = limit.expectation("min(x, 1)**2 / b")
    assert (claim.limit, claim.term) == (pytest.approx(0.8), "1/N")
    assert quantity_of(claim.of, 1)(np.array([[2.0]])) == 1.25
    assert "the mean of min(x, 1)**2 / b is" in repr(claim)
    with pytest.raises(InputError, match="has a corner or a jump at the limit"):
        limit.expectation("min(x, b)")
