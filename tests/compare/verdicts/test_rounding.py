"""Draws that were rounded are judged against a law that is rounded in the same way."""

import numpy as np
import pytest
from scipy import stats

import compare
from compare.distances.grids import Grid

DRAWS = 32_768


def rounded(x, spacing=0.2):
    return np.round(x / spacing) * spacing


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=(DRAWS, *shape))


@pytest.mark.parametrize(
    ("shape", "law"),
    [
        pytest.param((), stats.norm(), id="a law"),
        pytest.param((), normal(3, seed=1).ravel(), id="a sample"),
        pytest.param((3,), stats.multivariate_normal(np.zeros(3)), id="a vector"),
    ],
)
def test_a_grid_is_named_and_allowed_for(shape, law):
    result = compare.judge(rounded(normal(*shape)), law)
    assert result.verdict == "agrees"
    assert any("grid" in note and "0.2" in note for note in result.notes)
    assert compare.judge(rounded(1.25 * normal(*shape)), law).verdict == "disagrees"


def test_a_rounded_reference_is_allowed_for_too():
    reference = rounded(normal(3, seed=1).ravel())
    assert compare.judge(normal(), reference).verdict == "agrees"
    assert compare.judge(normal() + 0.2, reference).verdict == "disagrees"


def test_the_distance_is_that_from_the_rounded_law():
    x, points = rounded(normal()), 0.2 * np.arange(-40, 41)
    below = np.mean(x[:, None] < points + 0.1, axis=0)
    exact = np.abs(below - stats.norm.cdf(points + 0.1)).max()
    assert compare.judge(x, stats.norm()).deciding.rungs[-1].ks.value == pytest.approx(exact)
    assert compare.ks(x, stats.norm()).statistic > 0.035  # Half the heaviest cell is 0.04.


def test_a_coarse_grid_confirms_nothing():
    result = compare.judge(np.round(normal()), stats.norm())
    assert result.verdict == "inconclusive"
    assert "too coarse" in result.summary


def test_a_lattice_that_gets_finer_is_part_of_the_distance():
    rng = np.random.default_rng(0)
    sums = {n: (2 * rng.binomial(n, 0.5, DRAWS) - n) / n**0.5 for n in (4, 16, 100)}
    result = compare.judge(sums, stats.norm())
    assert result.verdict == "approaching"
    assert result.deciding.rungs[-1].ks.value == pytest.approx(0.04, abs=0.007)


def test_ties_alone_make_no_grid():
    assert Grid.of(np.sort(np.repeat(normal()[:50], 100))) is None
    assert Grid.of(np.sort(rounded(normal()) + 0.03)).spacing == pytest.approx(0.2)
