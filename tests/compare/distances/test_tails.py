"""Samples and weights that have no variance."""

import numpy as np
import pytest
from scipy import stats

import compare
import limitlab
from compare.distances.tails import lacks_variance, pareto_shape
from limitcore.laws import Simulated

DRAWS = 32_768


@pytest.mark.parametrize("index", [0.8, 1.5, 4])
def test_the_shape_of_a_pareto_tail_is_one_over_its_index(index):
    """From 1,000 draws of the tail, its standard error is 3%."""
    sizes = 1 + np.random.default_rng(0).pareto(index, DRAWS)
    assert pareto_shape(sizes, 1000) == pytest.approx(1 / index, rel=0.12)


@pytest.mark.parametrize(
    ("law", "heavy"),
    [
        (stats.cauchy(), True),
        (stats.t(1.5), True),
        (stats.t(4), False),
        (stats.expon(), False),
        (stats.lognorm(1), False),
    ],
)
def test_a_sample_shows_whether_it_has_a_variance(law, heavy):
    assert lacks_variance(Simulated(law.rvs(DRAWS, random_state=0))) == heavy


def test_a_sample_without_a_variance_has_a_quantiles_unit():
    mine, theirs = np.random.default_rng(0).standard_cauchy((2, 2 * DRAWS))
    assert compare.judge(mine, theirs).verdict == "agrees"
    wide = compare.judge(mine, 2 * theirs)
    rung = wide.deciding.rungs[-1]
    assert wide.verdict == "disagrees"
    assert rung.w1_unit == pytest.approx(4 * stats.cauchy.ppf(0.95) / 3.29, rel=0.06)
    assert rung.w1.low > 0.1
    assert not wide.moments


def weighted(deviation, seed):
    """Draws of N(0, 1), with exact weights toward a wider normal law."""
    x = np.random.default_rng(seed).normal(size=2 * DRAWS)
    return compare.Draws(x, weights=stats.norm.pdf(x, 0, deviation) / stats.norm.pdf(x))


def test_weights_without_a_variance_give_no_verdict():
    results = [compare.judge(weighted(3, seed), stats.norm(0, 3)) for seed in range(10)]
    assert {each.verdict for each in results} == {"inconclusive"}
    assert "no variance" in results[0].summary


def test_weights_with_a_variance_give_one():
    assert compare.judge(weighted(1.1, 0), stats.norm(0, 1.1)).verdict == "agrees"
    assert compare.judge(weighted(1.1, 0), stats.norm(0, 1.4)).verdict == "disagrees"


@pytest.mark.slow
def test_a_result_against_a_stable_law_is_saved(tmp_path):
    law = stats.levy_stable(1.5, 0)
    result = compare.judge(law.rvs(DRAWS, random_state=0), law)
    limitlab.save({"stable": result}, tmp_path)
    assert result.verdict == "agrees"
    assert "agrees" in (tmp_path / "results.json").read_text().split('"')
