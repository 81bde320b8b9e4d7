"""Limits that have no noise, or none along some direction, and limits for each size."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
from limitcore import InputError, Run
from limits import JumpDiffusion, OrnsteinUhlenbeck
from tests.compare.paths.algorithms import SGD, Adam, Death, Epidemic, Gossip, Momentum

POPULATIONS = {"over": "dimension", "sizes": [100, 10**4, 10**6], "replicas": 512, "rng": 0}
STEP_SIZES = {"over": "step size", "sizes": [0.1, 0.01, 0.001], "rng": 0}


def verdicts(runs, *limits, **options):
    return [compare.check(runs, limit, **options).verdict for limit in limits]


@pytest.mark.slow
def test_a_death_chain_follows_its_ode_and_no_other():
    runs = discrete.simulate(Death(), times=[0.5, 1], **POPULATIONS)
    right, wrong = JumpDiffusion(drift="-x"), JumpDiffusion(drift="-1.2*x")
    assert verdicts(runs, right, wrong) == ["agrees", "disagrees"]
    assert verdicts(runs, OrnsteinUhlenbeck(1, 0), OrnsteinUhlenbeck(1.2, 0)) == [
        "agrees",
        "disagrees",
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("origin", "unit"), [(1000, 1), (0, 1e-6)])
def test_the_gap_to_an_ode_depends_on_neither_the_origin_nor_the_unit(origin, unit):
    def gap(origin, unit):
        moved = [Run(origin + unit * run.values, run.times, size=run.size) for run in runs]
        result = compare.check(moved, JumpDiffusion(drift=f"-1.2*(x - {origin})"), x0=origin + unit)
        return result.checks[0].rungs[-1].w1.value

    runs = discrete.simulate(Death(), **POPULATIONS)
    exact = (np.exp(-1) - np.exp(-1.2)) / (1 - np.exp(-1.2))
    assert gap(origin, unit) == pytest.approx(exact, rel=0.02)


@pytest.mark.slow
def test_an_epidemic_follows_its_ode_and_the_result_uses_its_names():
    ladder = POPULATIONS | {"sizes": [10**4, 10**5, 10**6]}
    runs = discrete.simulate(Epidemic(), times=[2], names=["well", "ill"], **ladder)
    right, wrong = (
        JumpDiffusion(drift=[f"-{b}*x[0]*x[1]", f"{b}*x[0]*x[1] - x[1]"]) for b in (2, 2.4)
    )
    assert compare.check(runs, right).verdict == "agrees"
    result = compare.check(runs, wrong, parameter="people")
    assert result.verdict == "disagrees"
    assert [check.name for check in result.checks[:2]] == ["well at t = 2", "ill at t = 2"]
    assert "people = 1,000,000" in result.summary


@pytest.mark.slow
def test_momentum_follows_its_ode_and_not_one_with_more_friction():
    runs = discrete.simulate(Momentum(), times=[1, 2], replicas=512, **STEP_SIZES)
    limits = [JumpDiffusion(drift=["x[1]", f"-x[0] - {b}*x[1]"]) for b in (1, 1.4)]
    assert verdicts(runs, *limits) == ["agrees", "disagrees"]


@pytest.mark.slow
def test_gossip_has_a_singular_limit():
    runs = discrete.simulate(Gossip(), **STEP_SIZES)
    noises = np.ones((2, 2)) / 2, np.ones((2, 2)), np.eye(2)
    limits = [OrnsteinUhlenbeck(np.eye(2), each) for each in noises]
    assert verdicts(runs, *limits) == ["agrees", "disagrees", "disagrees"]


@pytest.mark.slow
def test_the_second_moment_of_adam_has_no_noise_and_is_still_checked():
    runs = discrete.simulate(Adam(), replicas=8192, **STEP_SIZES)
    limits = [
        JumpDiffusion(
            drift=["-x[1]/sqrt(x[2])", "x[0] - x[1]", f"{b}*(1 - x[2])"], diffusion=["0", "1", "0"]
        )
        for b in (1, 1.5)
    ]
    assert verdicts(runs, *limits, tolerance=0.04) == ["agrees", "disagrees"]


@pytest.mark.slow
def test_the_resting_point_of_an_ode_is_its_stationary_law():
    runs = discrete.simulate(SGD(), burn_in=8, replicas=512, **STEP_SIZES)
    limits = JumpDiffusion(drift="-x"), 0, JumpDiffusion(drift="0.3 - x"), 0.3
    assert verdicts(runs, *limits) == ["agrees", "agrees", "disagrees", "disagrees"]


@pytest.mark.slow
@pytest.mark.parametrize("saved_elsewhere", [False, True])
def test_a_random_start_that_is_not_stationary_asks_for_x0(saved_elsewhere):
    class Thinned(Death):
        def start(self, size, replicas, rng):
            return rng.binomial(int(size), 0.5, replicas)

    runs = discrete.simulate(Thinned(), times=[0.5, 1], **POPULATIONS)
    if saved_elsewhere:
        runs = [Run(run.values, run.times, size=run.size) for run in runs]
    result = compare.check(runs, JumpDiffusion(drift="-x"))
    assert result.verdict == "inconclusive"
    assert "x0" in result.summary
    assert compare.check(runs, JumpDiffusion(drift="-x"), x0=0.5).verdict == "agrees"


@pytest.mark.parametrize(
    "claim",
    [
        lambda h: OrnsteinUhlenbeck(1, h),
        lambda h: stats.norm(np.exp(-1), np.sqrt(h * (1 - np.exp(-2)) / 2)),
        pytest.param(lambda h: JumpDiffusion(drift="-x", diffusion=h**0.5), marks=pytest.mark.slow),
    ],
)
def test_a_claim_may_change_along_the_ladder(claim):
    runs = discrete.simulate(SGD(), replicas=10_000, **STEP_SIZES)
    found = verdicts(runs, claim, lambda h: claim(3 * h), tolerance=0.06)
    assert found == ["agrees", "disagrees"]


def test_a_claim_for_each_size_needs_sizes_and_one_kind_of_limit():
    runs = discrete.simulate(Death(), **POPULATIONS)
    with pytest.raises(InputError, match="needs the sizes"):
        compare.check(Run(runs[0].values, runs[0].times), lambda n: stats.norm())
    with pytest.raises(InputError, match="the same kind at every size"):
        compare.check(runs, lambda n: stats.norm() if n > 100 else OrnsteinUhlenbeck(1, 1))
