"""A result says what is off, and what would settle it."""

import re

import numpy as np
import pytest
from scipy import linalg, stats

import compare
import discrete
import limits
from limitcore import InputError, Run
from limits import OrnsteinUhlenbeck
from tests.compare.paths.algorithms import TemporalDifference
from tests.reference import LONG, QUADRATIC, quiet_limit, schedule


@pytest.mark.slow
def test_a_short_ladder_tells_a_wrong_covariance_from_the_right_one():
    td, ladder = TemporalDifference(), {"over": "step size", "sizes": [0.2, 0.1, 0.05]}
    runs = discrete.simulate(td, burn_in=12, replicas=8192, rng=0, names=["a", "b"], **ladder)
    wrong, right = (
        compare.check(runs, OrnsteinUhlenbeck(td.PULL, noise))
        for noise in (td.ONE_STEP, td.LONG_RUN)
    )
    assert wrong.verdict == right.verdict == "inconclusive"
    assert "At this size the variance of a at t = 1 is 3." in wrong.summary
    assert "clearly off" not in right.summary
    claimed = linalg.solve_continuous_lyapunov(td.PULL, td.ONE_STEP)
    rows = {row.name.partition(" at t")[0]: row for row in wrong.moments}
    assert rows["covariance of a and b"].claimed == pytest.approx(claimed[0, 1])
    measured = np.cov(runs[-1].values[:, 0].T, bias=True)[0, 1]
    assert rows["covariance of a and b"].measured.value == pytest.approx(measured)
    assert "covariance of a and b" in str(wrong)


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        (OrnsteinUhlenbeck(0.5, 1), "its clock ran (1.9|2|2.1) times too fast"),
        (OrnsteinUhlenbeck(2, 4), "its clock ran (1.9|2|2.1) times too slowly"),
        (OrnsteinUhlenbeck(1, 2 / 2.2), "is 2.2 times the claim"),
    ],
)
def test_what_is_off_is_put_into_words(claim, words):
    times = np.arange(5) / 2
    run = limits.solve(
        OrnsteinUhlenbeck(1, 2), x0="stationary", save_at=times, replicas=30_000, rng=0
    )
    assert re.search(words, compare.check(Run(run.values, times), claim).summary)


@pytest.mark.slow
def test_the_intervals_of_the_moments_cover_at_their_stated_rate():
    rng, law = np.random.default_rng(0), stats.gamma(8)
    rows = [compare.judge(law.rvs(1000, rng), law).moments for _ in range(200)]
    covered = np.mean([[m.measured.low < m.claimed < m.measured.high for m in r] for r in rows], 0)
    assert covered == pytest.approx([0.95, 0.95], abs=0.04)


def test_lpsa_with_few_replicas_is_told_so_first_and_gets_its_moments():
    plan = schedule(0.8, 0, 1)
    run = discrete.lpsa(QUADRATIC, plan, save_at=LONG, replicas=256, rng=0)
    result = compare.check(run, quiet_limit(QUADRATIC, plan))
    assert result.deciding.reason.startswith("Too few replicas")
    assert {row.kind for row in result.moments} == {"mean", "variance", "covariance", "correlation"}
    assert max(row.gap for row in result.moments) < 0.1


@pytest.mark.parametrize(("rate", "warned"), [(0.07, True), (0.3, False)])
def test_a_very_slow_approach_is_said_to_mean_little(rate, warned):
    z = np.random.default_rng(0).normal(size=30_000)
    draws = {n: z + 4 * n**-rate for n in (100, 1_000, 10_000)}
    result = compare.judge(draws, stats.norm())
    assert result.verdict == "approaching"
    assert ("means little" in result.summary) == warned


def test_a_rung_gives_the_unit_of_w1():
    rung = compare.judge(stats.norm(0, 3).rvs(500, 0), stats.norm(0, 3)).checks[0].rungs[0]
    assert rung.w1_unit == 3


@pytest.mark.parametrize("names", [["a"], ["a", "a"], ["a", ""], "ab", [1, 2], 3])
def test_names_must_name_each_coordinate_once(names):
    with pytest.raises(InputError, match="names must list 2 different names"):
        Run(np.zeros((4, 1, 2)), [1], names=names)
