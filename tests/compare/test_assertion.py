import numpy as np
import pytest
from scipy import stats

import compare
import limits
from limitcore import InputError, LimitWarning, Run
from tests.families import FAMILIES, autoregression

OU, LAW = limits.OrnsteinUhlenbeck(1, 2), stats.norm()
PATHS = limits.solve(OU, x0="stationary", save_at=[1, 1.5], rng=1).values


def test_a_sampler_that_never_moves_fails_unless_marginals_are_asked_for():
    moving, frozen = Run(PATHS, [1, 1.5]), Run(PATHS[:, [0, 0]], [1, 1.5])
    assert compare.assert_agrees(moving, OU).verdict == "agrees"
    with pytest.raises(AssertionError, match="increment of X"):
        compare.assert_agrees(frozen, OU)
    for subject, claim in ((frozen, LAW), (PATHS[:, 0], LAW), ({5: PATHS[:, 0]}, LAW)):
        with pytest.raises(AssertionError, match="never moves"):
            compare.assert_agrees(subject, claim)
        compare.assert_agrees(subject, claim, marginals_only=True)
    compare.assert_agrees(frozen, OU, marginals_only=True)


def test_a_failure_shows_the_ladder_and_what_to_try():
    ladder = {n: PATHS[:, 0, 0] + n**-0.5 for n in (1, 10, 100)}
    with pytest.raises(AssertionError) as failure:
        compare.assert_agrees(ladder, LAW, marginals_only=True)
    lines = str(failure.value).splitlines()
    assert lines[0].startswith("approaching")
    assert [line.split()[0] for line in lines[1:5]] == ["n", "1", "10", "100"]
    assert "Add a size" in lines[-2]
    assert "chance of at most" in lines[-1]


def test_a_flaky_pass_warns():
    with pytest.warns(LimitWarning, match="may be flaky"):
        compare.assert_agrees(LAW.ppf(np.linspace(1e-4, 1 - 1e-4, 9000)), LAW, marginals_only=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Gaussian", "atoms: Poisson(2)"])
def test_the_replicas_needed_are_enough_and_not_far_more(name):
    law, rng = FAMILIES[name].law, np.random.default_rng(0)
    needed = compare.replicas_needed(0.1, false_failure=0.05, law=law)

    def failures(count):
        verdicts = (compare.judge(law.rvs(count, rng), law, tolerance=0.1) for _ in range(100))
        return sum(each.verdict != "agrees" for each in verdicts)

    assert stats.binom.sf(failures(needed) - 1, 100, 0.05) > 1e-4
    assert stats.binom.sf(failures(needed // 4) - 1, 100, 0.05) < 1e-4
    assert compare.replicas_needed(0.1, checks=20) > compare.replicas_needed(0.1) > needed
    with pytest.raises(InputError, match="below 1"):
        compare.replicas_needed(gap=1)


def test_one_sample_can_disagree_but_a_slow_chain_does_not():
    rng = np.random.default_rng(0)
    assert compare.judge(rng.normal(0.5, size=500), LAW).verdict == "disagrees"
    assert compare.judge(rng.normal(3, size=12), LAW).verdict == "disagrees"
    assert compare.judge(np.full(20, 50.0), LAW, chains=1).verdict == "disagrees"
    assert "no evidence of a difference" in compare.judge(rng.normal(size=500), LAW).summary
    chains = [autoregression(0.999, 10_000, rng) for _ in range(20)]
    aware, naive = ({compare.judge(x, LAW, chains=k).verdict for x in chains} for k in (1, None))
    assert aware == {"inconclusive"}
    assert "disagrees" in naive
