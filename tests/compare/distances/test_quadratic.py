import numpy as np
import pytest
from scipy import stats

import compare
from tests.families import autoregression

RNG = np.random.default_rng(0)
X, Y = RNG.normal(0.1, size=300), RNG.normal(size=200)
TESTS = [compare.anderson_darling, compare.cramer_von_mises]


@pytest.mark.filterwarnings("ignore")
def test_the_statistics_equal_scipys():
    known = {"known_params": {"loc": 0, "scale": 1}, "n_mc_samples": 9}
    for ours, theirs in (
        (compare.cramer_von_mises(X, stats.norm()), stats.cramervonmises(X, "norm")),
        (compare.cramer_von_mises(X, Y), stats.cramervonmises_2samp(X, Y)),
        (compare.anderson_darling(X, stats.norm()), stats.goodness_of_fit(stats.norm, X, **known)),
        (compare.anderson_darling(X, Y), stats.anderson_ksamp([X, Y])),
    ):
        assert ours.statistic == pytest.approx(theirs.statistic)
    theirs = stats.cramervonmises(X, "norm").pvalue
    assert compare.cramer_von_mises(X, stats.norm()).pvalue == pytest.approx(theirs, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("two", [False, True])
def test_pvalues_are_uniform_and_have_power(test, two):
    rng, law = np.random.default_rng(0), stats.norm()

    def pvalues(shift):
        others = (rng.normal(size=300) if two else law for _ in range(150))
        return [test(rng.normal(shift, size=200), other).pvalue for other in others]

    assert (
        stats.kstest(pvalues(0), "uniform").pvalue
        > 1e-4
        > stats.kstest(pvalues(0.15), "uniform").pvalue
    )


@pytest.mark.parametrize("test", TESTS)
def test_atoms_weights_and_chains(test):
    assert test([0, 0, 1, 1], stats.bernoulli(0.5)).statistic == pytest.approx(0, abs=1e-12)
    assert test([0] * 80 + [1] * 20, stats.bernoulli(0.5)).pvalue < 1e-4
    assert test(X - 9, stats.expon()).pvalue < 1e-10
    even = test(X, stats.norm(), weights=np.ones(300)).statistic
    assert even == pytest.approx(test(X, stats.norm()).statistic)
    chain = autoregression(0.995, 10_000, np.random.default_rng(0))
    assert test(chain, stats.norm(), chains=1).pvalue > 1e-3 > test(chain, stats.norm()).pvalue


def test_a_nan_does_not_stop_the_correction():
    found = compare.corrected_pvalues([0.01, np.nan, 0.04, 0.03])
    np.testing.assert_allclose(found, [0.03, np.nan, 0.06, 0.06])
