"""Verdicts on populations: derived limits, claims of the user's own, and slow approaches."""

from functools import cache

import numpy as np
import pytest

import compare
import discrete
from compare.populations.rarity import kept_species
from limitcore import Gaussian, InputError, Population, Run
from limits import Expectation, JumpDiffusion, OrnsteinUhlenbeck, Trajectory, population_limit
from tests.populations import birth_and_death, sir, sirs, two_choices

SIR_COV = np.array([[1.44161, -0.64917], [-0.64917, 0.47077]])
QUEUES = two_choices(0.7, 6)


def ladder(model, sizes, replicas=8192, **options):
    return discrete.population(model, size=sizes, replicas=replicas, rng=0, **options)


def check(runs, claim):
    return compare.check(runs, claim, tolerance=0.05)


@cache
def epidemics():
    return ladder(sir(), [30, 300, 3000], save_at=[2])


@cache
def queues():
    return ladder(QUEUES, [10, 100, 1000])


def ode(beta):
    return JumpDiffusion(drift=[f"-{beta} * x[0] * x[1]", f"{beta} * x[0] * x[1] - x[1]"])


def test_an_epidemic_agrees_and_follows_its_refined_mean():
    result = check(epidemics(), population_limit(sir()))
    assert (result.verdict, result.marginals_only) == ("agrees", False)
    assert "matches its forecast (to first order in 1/N)" in str(result)


def test_a_contact_rate_that_is_off_disagrees():
    result = check(epidemics(), population_limit(sir(2.1)))
    assert result.verdict == "disagrees"
    assert "follows its own derived limit" in result.summary


@pytest.mark.parametrize(("factor", "verdict"), [(1, "agrees"), (1.05, "disagrees")])
def test_a_covariance_is_held_against_the_derived_one(factor, verdict):
    assert check(epidemics(), Gaussian([0, 0], factor * SIR_COV)).verdict == verdict


@pytest.mark.slow
def test_an_ode_is_held_against_the_derived_one():
    runs = ladder(sir(), [100, 1000, 10_000], replicas=2048, save_at=[2])
    assert [check(runs, ode(beta)).verdict for beta in (2, 2.1)] == ["agrees", "disagrees"]


def test_paths_from_elsewhere_are_judged_by_their_trend():
    runs = [Run(run.values, run.times, size=run.size) for run in epidemics()]
    assert check(runs, population_limit(sir())).verdict == "agrees"
    result = check(runs, population_limit(sir(2.2)))
    assert (result.verdict, "and growing" in result.summary) == ("inconclusive", True)


@pytest.mark.slow
def test_a_conserved_total_leaves_nothing_to_check_across_it():
    result = check(ladder(sirs(), [100, 2000]), population_limit(sirs()))
    assert result.verdict == "agrees"
    assert not [each.name for each in result.checks if "support" in each.name]


@pytest.mark.slow
def test_the_tail_of_a_queue_is_left_out_and_named():
    result = check(queues(), population_limit(QUEUES))
    assert result.verdict == "agrees"
    assert "x4, x5 and x6 are too rare" in result.summary
    assert "x4 has an expected count of 4.75, and would be near normal from" in result.summary
    assert [each.name for each in result.checks[:3]] == ["x1", "x2", "x3"]
    assert "matches its forecast" in str(result)


@pytest.mark.slow
def test_wrong_claims_about_a_queue_are_named():
    limit = population_limit(QUEUES)
    claims = {
        "fixed point π[0] is 0.7, not 0.703": population_limit(two_choices(0.703, 6)),
        "mean reversion M[0, 0]": OrnsteinUhlenbeck(-1.1 * limit.jacobian, 1.1 * limit.noise_cov),
        "limit covariance C[0, 0]": Gaussian(np.zeros(6), 1.1 * limit.u.cov()),
    }
    for cause, claim in claims.items():
        result = check(queues(), claim)
        assert (result.verdict, cause in result.summary) == ("disagrees", True), result.summary


@pytest.mark.slow
def test_a_species_that_most_replicas_lack_says_from_what_size_it_counts():
    """With three others, the driver also searches for a dependence between them."""
    inflows = {"A": 1, "B": 1, "C": 1, "D": 0.0005}
    transitions = [({x: 1}, rate) for x, rate in inflows.items()] + [({x: -1}, x) for x in inflows]
    model = Population(inflows, transitions)
    result = check(ladder(model, [40, 400]), population_limit(model))
    assert result.verdict == "agrees"
    assert "D has an expected count of 0.2, and would be near normal from" in result.summary


def test_a_total_that_holds_a_rare_species_takes_out_one_more():
    is_rare = np.array([False, True, False, False])
    assert kept_species(is_rare, np.array([[1.0, 1, 1, 0]])) == [0, 3]
    assert kept_species(is_rare, np.array([[1.0, 0, 1, 0]])) == [0, 2, 3]


@pytest.mark.slow
def test_a_rare_species_is_a_slow_approach():
    transitions = [({"A": 1}, 1), ({"A": -1}, "A"), ({"B": 1}, "0.002 * A"), ({"B": -1}, "B")]
    model = Population({"A": 1, "B": 0}, transitions)
    runs = ladder(model, [10, 100, 1000])
    result = check(runs, population_limit(model))
    assert result.verdict == "approaching"
    assert "B is rare: its expected count is 2 at N = 1,000" in result.summary
    assert "until that is 10, at N = 5,000" in result.summary


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "sizes", "times", "cause"),
    [
        (sir(infected=0.01), [100, 200, 400], [2], "I has died out in"),
        (birth_and_death("1.3 * x * (1 - x)", "x", 0.1), [10, 30, 100], None, "x has died out in"),
        (birth_and_death(0.95, "min(x, 1)"), [20, 60, 200], None, "has a corner within 0.73"),
    ],
)
def test_extinction_and_a_near_corner_are_slow_approaches(model, sizes, times, cause):
    result = check(ladder(model, sizes, save_at=times), population_limit(model))
    assert (result.verdict, cause in result.summary) == ("approaching", True), result.summary


@pytest.mark.slow
def test_a_corner_is_named_and_its_own_diffusion_agrees():
    model = birth_and_death(1, "min(x, 1) + 3 * max(x - 1, 0)")
    runs = ladder(model, [5, 50, 500], replicas=16_384, burn_in=5)  # Enough to show a settled law.
    with pytest.raises(InputError, match="Halfin–Whitt"):
        check(runs, population_limit(model))
    diffusion = JumpDiffusion(drift="-min(x, 0) - 3 * max(x, 0)", diffusion=2**0.5)
    assert check(runs, diffusion).verdict == "agrees"
    assert check(runs, OrnsteinUhlenbeck(2, 2)).verdict == "disagrees"


@pytest.mark.slow
def test_a_term_that_varies_in_time_is_held_against_the_derived_one():
    model = sir()
    runs = discrete.population(model, size=[100, 200], save_at=[2], replicas=2**19, rng=0)
    right = population_limit(model).expectation("S", [2])
    wrong = Expectation("S", right.limit, lambda size, t: right.term(size, t) * t)
    assert compare.check(runs, right, tolerance=0.25).verdict == "agrees"
    result = compare.check(runs, wrong, tolerance=0.25)
    assert (result.verdict, result.leading.mismatch) == ("disagrees", "constant")


def test_runs_and_limits_that_do_not_fit_are_refused():
    swapped = Population({"I": 0.1, "S": 0.9}, sir().transitions, {"beta": 2})
    other = discrete.population(sir(3), size=10, save_at=[2], replicas=2)
    stationary = discrete.population(sir(), size=10, burn_in=1, replicas=2)
    cases = {
        "in the same order": (epidemics(), population_limit(swapped)),
        "has dimension 3": (epidemics(), population_limit(sirs())),
        "must share their population": ([other, *epidemics()], population_limit(sir())),
        r"size=N\)": (Run(other.values, [2]), population_limit(sir())),
        "needs runs from x0": (stationary, Trajectory(["t", "t"])),
    }
    for message, pair in cases.items():
        with pytest.raises(InputError, match=message):
            compare.check(*pair)
