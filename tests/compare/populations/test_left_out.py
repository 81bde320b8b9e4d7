"""Claims whose error lies where no run can show it, and runs in which a species dies out."""

from functools import cache

import numpy as np
import pytest

import compare
import discrete
import figures
from limitcore import Gaussian, Population, Run
from limits import Expectation, JumpDiffusion, OrnsteinUhlenbeck, population_limit
from tests.populations import birth_and_death, inflows

pytestmark = pytest.mark.slow
ENDEMIC = birth_and_death("1.2 * x * (1 - x)", "x", 0.2)


def ladder(model, sizes, replicas=8192, **options):
    return discrete.population(model, size=sizes, replicas=replicas, rng=0, **options)


def check(runs, claim):
    return compare.check(runs, claim, tolerance=0.05)


def decay(rate):
    return Population(
        {"A": 1, "B": 1}, [({"A": -1}, f"{rate} * A"), ({"B": 1}, 1), ({"B": -1}, "B")]
    )


@cache
def decays(*times):
    return ladder(decay(4), [100, 1000], save_at=times)


def test_a_species_is_checked_at_the_times_when_it_is_not_rare():
    result = check(decays(0.25, 3), population_limit(decay(4)))
    names = {each.name for each in result.checks}
    assert result.verdict == "agrees"
    assert ("A at t = 0.25" in names, "A at t = 3" in names) == (True, False)
    assert "left out of every check at t = 3." in result.summary
    assert figures.density(result.checks[0]).get_xlabel().endswith("u = √N (x − ODE)")


def test_the_ode_of_a_species_that_is_left_out_is_compared():
    result = check(decays(3), population_limit(decay(8)))
    assert result.verdict == "disagrees"
    assert "x[0] at t = 3 is 6.14e-06, not 3.78e-11" in result.summary


def test_paths_from_elsewhere_must_bear_out_that_a_species_is_rare():
    runs = [Run(run.values, run.times, size=run.size) for run in decays(0.25, 3)]
    assert check(runs, population_limit(decay(4))).verdict == "agrees"
    assert check(runs, population_limit(decay(60))).verdict != "agrees"


@pytest.mark.parametrize("times", [None, [2]])
def test_the_variance_and_the_dynamics_of_a_species_that_is_left_out_are_compared(times):
    runs = ladder(inflows(A=1, M=0.04, Z=1e-5), [500], save_at=times)
    means = np.array([1, 0.04, 1e-5])
    variances = means * (1 - np.exp(-2) if times else 1)
    for factor, verdict in ((1, "agrees"), (100, "disagrees")):
        claim = Gaussian(np.zeros(3), np.diag(variances * [1, factor, 1]))
        assert check(runs, claim).verdict == verdict
    if times:  # M has the right variance at that time, and forgets its past too fast.
        pulls = np.array([1, 5, 1])
        noises = 2 * pulls * variances / (1 - np.exp(-4 * pulls))
        result = check(runs, OrnsteinUhlenbeck(np.diag(pulls), np.diag(noises)))
        assert result.verdict == "disagrees"
        assert "V[1, 1] between t = 1.5 and 2" in result.summary


def test_a_species_that_a_conserved_total_takes_out_is_compared():
    moves = ("A", "B", "A"), ("B", "A", "B"), ("A", "Z", "1e-5 * A"), ("Z", "A", "Z")
    model = Population({"A": 0.5, "B": 0.5, "Z": 0}, [({a: -1, b: 1}, r) for a, b, r in moves])
    cov = population_limit(model).u.cov() + np.diag([24.75, 0, 0])
    result = check(ladder(model, [500]), Gaussian(np.zeros(3), cov))
    assert (result.verdict, "C[0, 0] is 0.25, not 25" in result.summary) == ("disagrees", True)


def test_another_centre_disagrees_however_near_and_an_ode_within_two_percent_does_not():
    def sis(birth):
        return birth_and_death(birth, "x", 0.2)

    runs = ladder(sis("4 * x * (1 - x)"), [200, 2000], save_at=[1])
    claims = [
        (population_limit(sis("4 * x - 4 * x * x")), "agrees"),
        (population_limit(sis("4.0001 * x * (1 - x)")), "disagrees"),
        (JumpDiffusion(drift="4 * x * (1 - x) - x"), "agrees"),
        (JumpDiffusion(drift="4.02 * x * (1 - x) - x"), "agrees"),
        (JumpDiffusion(drift="4.1 * x * (1 - x) - x"), "disagrees"),
    ]
    assert [check(runs, claim).verdict for claim, _ in claims] == [each for _, each in claims]


@pytest.mark.parametrize("burn_in", [None, 30, 1000])
def test_an_extinction_is_named_for_every_stationary_claim(burn_in):
    runs = ladder(ENDEMIC, [10, 30, 100], 4096, burn_in=burn_in)
    limit = population_limit(ENDEMIC)
    claims = limit, limit.expectation("x"), Expectation("x", 1 / 6)
    for claim in (*claims, lambda size: Gaussian(1 / 6, 1 / 1.2 / size)):
        result = compare.check(runs, claim)
        assert result.verdict in ("inconclusive", "approaching")
        assert "x has died out in" in result.summary
        assert "Raise burn_in" not in str(result)


def test_an_extinction_is_named_for_an_ode():
    runs = ladder(ENDEMIC, [10, 30, 100], 4096, save_at=[50])
    result = check(runs, JumpDiffusion(drift="1.2 * x * (1 - x) - x"))
    assert "x has died out in" in result.summary
