import numpy as np
import pytest
from scipy import stats

from compare.distances.sums import Terms, gap_from_normal, size_needed

GRID = np.linspace(-30, 60, 90_001)


def distances(cdf):
    gaps = np.abs(cdf - stats.norm.cdf(GRID))
    return gaps.max(), gaps.sum() * (GRID[1] - GRID[0])


@pytest.mark.parametrize("rate", [1e-4, 0.05, 3, 400])
@pytest.mark.slow
def test_a_poisson_number_of_jumps_has_its_mixtures_distances(rate):
    """Half of the variance is in the jumps. At the lowest rate they lie far off the grid."""
    jump, counts = (0.5 / rate) ** 0.5, np.arange(600)[:, None]
    chances = stats.poisson.pmf(counts, rate)
    counts, chances = counts[chances > 1e-12][:, None], chances[chances > 1e-12]
    ks, w1 = distances(chances @ stats.norm.cdf(GRID, (counts - rate) * jump, 0.5**0.5))
    found = gap_from_normal(Terms(np.array([jump]), np.array([rate])), normal_variance=0.5)
    assert found == pytest.approx((ks, w1), rel=0.02)


@pytest.mark.parametrize("mean", [0, 0.3, -20])
def test_a_sum_of_exponential_terms_has_the_gamma_laws_distances(mean):
    x = stats.expon.ppf((np.arange(10**5) + 0.5) / 10**5)
    terms = Terms((x - x.mean()) / 4, np.full(len(x), 16 / len(x)))
    exact = distances(stats.gamma.cdf(4 * (GRID - mean) + 16, 16))
    assert gap_from_normal(terms, mean=mean, trials=16) == pytest.approx(exact, rel=0.03)
    if mean == 0:
        fewer = Terms(terms.values * 2**0.5, terms.counts / 2)
        assert gap_from_normal(fewer, trials=8) != pytest.approx(exact, rel=0.03)


def test_the_size_needed_is_where_the_shortfall_ends():
    assert size_needed(lambda n: (6500 / n) ** 0.5, 10, 1e12) == 7000
    assert size_needed(lambda n: 2.0, 10, 1e12) == np.inf
