import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import compare
from limitcore import InputError
from limitcore.laws import Simulated
from tests.families import autoregression

LAW = stats.norm()
samples = st.lists(st.integers(-20, 20).map(lambda k: k / 4), min_size=1, max_size=30)


def test_atoms_and_ties():
    assert compare.ks([0, 0, 1, 1], stats.bernoulli(0.5)).statistic == 0
    assert compare.wasserstein([0, 0, 1, 1], stats.bernoulli(0.5)).statistic == 0
    assert compare.ks([1, 1.01, 3, 4], [1.01, 0.5, 0.25]).statistic == pytest.approx(2 / 3)


@given(samples, samples)
@pytest.mark.filterwarnings("ignore:ks_2samp")
def test_two_samples_match_scipy(a, b):
    assert compare.ks(a, b).statistic == pytest.approx(stats.ks_2samp(a, b).statistic)
    assert compare.wasserstein(a, b).statistic == pytest.approx(stats.wasserstein_distance(a, b))
    gaps = np.repeat(np.sort(a), len(b)) - np.repeat(np.sort(b), len(a))
    assert compare.wasserstein(a, b, p=2).statistic == pytest.approx(np.sqrt(np.mean(gaps**2)))


def test_a_sample_against_a_law_matches_scipy_and_closed_forms():
    x = np.random.default_rng(0).normal(size=500)
    ours, theirs = compare.ks(x, stats.norm(0.1)), stats.kstest(x, stats.norm(0.1).cdf)
    assert (ours.statistic, ours.pvalue) == pytest.approx((theirs.statistic, theirs.pvalue))
    assert compare.wasserstein([0.0], stats.norm()).statistic == pytest.approx(
        (2 / np.pi) ** 0.5, rel=1e-5
    )
    assert compare.wasserstein([0.0], stats.expon(), p=2).statistic == pytest.approx(
        2**0.5, rel=1e-5
    )


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        ([1, np.nan, np.inf, np.nan], "2 NaN and 1 infinite"),
        ([], "0 draws"),
        (np.ones((4, 2)), "one number"),
    ],
)
def test_bad_samples_are_refused_on_either_side(sample, message):
    for distance in (compare.ks, compare.wasserstein):
        for pair in ((sample, [1.0]), ([1.0], sample)):
            with pytest.raises(InputError, match=message):
                distance(*pair)


def test_a_law_without_the_moment_or_with_bad_parameters_is_refused():
    with pytest.raises(InputError, match="no finite mean"):
        compare.wasserstein([0.0], stats.cauchy())
    with pytest.raises(InputError, match="invalid"):
        compare.ks([0.0], stats.norm(0, -1))


@pytest.mark.parametrize("count", [1001, 4000, 32_768])
@pytest.mark.parametrize("evidence", [1, 2.3, 20, 360])
def test_small_pvalues_of_large_samples_are_scipys(count, evidence):
    found = compare.ks(np.linspace(0, 1, count) + (evidence / count) ** 0.5, stats.uniform())
    expected = stats.kstwo.sf(found.statistic, count)
    assert found.pvalue == pytest.approx(expected, rel=1e-8, abs=1e-305)


def test_millions_of_draws():
    a, b = np.random.default_rng(0).normal(size=(2, 3_000_000))
    assert 1e-4 < compare.ks(a, b).pvalue <= 1
    assert compare.wasserstein(a, b[1:]).confidence_interval().high < 0.005


@pytest.mark.slow
@pytest.mark.parametrize(
    "law", [stats.norm, stats.expon, stats.t(5)], ids=["normal", "expon", "t5"]
)
@pytest.mark.parametrize("shift", [0, 0.3])
@pytest.mark.parametrize("two_samples", [False, True])
def test_intervals_cover(law, shift, two_samples):
    rng, repeats = np.random.default_rng(0), 200
    law = law() if callable(law) else law
    grid = np.linspace(-5, 5, 100_001)
    truths = {compare.ks: (law.cdf(grid) - law.cdf(grid - shift)).max(), compare.wasserstein: shift}
    for distance, truth in truths.items():
        covered = narrow = 0
        for _ in range(repeats):
            other = law.rvs(3000, rng) if two_samples else law
            found = distance(law.rvs(1000, rng) + shift, other)
            low, high = found.confidence_interval()
            covered += low <= truth <= high
            narrow += abs(found.statistic - truth) <= (high - found.statistic) / 4
        assert stats.binom.cdf(covered, repeats, 0.95) > 1e-4
        if shift == 0:  # Where the radius is needed in full.
            assert stats.binom.cdf(narrow, repeats, 0.95) < 1e-4


@pytest.mark.parametrize("p", [1, 2])
def test_the_radius_is_the_plain_bootstraps(p):
    rng = np.random.default_rng(0)
    x = rng.exponential(size=2000)
    plain = [
        np.mean(np.abs(np.sort(rng.choice(x, 2000)) - np.sort(x)) ** p) ** (1 / p)
        for _ in range(2000)
    ]
    found = compare.wasserstein(x, stats.expon(), p=p)
    # A 95% point from one or two thousand resamples is good to about 2%.
    assert found.confidence_interval().high - found.statistic == pytest.approx(
        np.quantile(plain, 0.95), rel=0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("two_samples", [False, True])
def test_wasserstein_pvalues_are_uniform_and_have_power(two_samples):
    rng = np.random.default_rng(0)

    def pvalue(shift):
        other = rng.normal(size=60) if two_samples else Simulated(rng.normal(size=500))
        return compare.wasserstein(rng.normal(shift, size=40), other, rng=rng).pvalue

    assert stats.kstest([pvalue(0) for _ in range(40)], "uniform").pvalue > 1e-4
    assert pvalue(1.5) <= 0.002
    assert compare.wasserstein(rng.normal(1.5, size=40), stats.norm()).pvalue <= 0.002


@pytest.mark.slow
def test_correlated_draws_widen_the_interval():
    rng = np.random.default_rng(0)
    chains = [autoregression(0.99, 10_000, rng) for _ in range(60)]
    for distance in (compare.ks, compare.wasserstein):
        aware, naive = (
            sum(distance(x, stats.norm(), chains=k).confidence_interval().low == 0 for x in chains)
            for k in (1, None)
        )
        assert stats.binom.cdf(aware, 60, 0.95) > 1e-4 > stats.binom.cdf(naive, 60, 0.95)


def test_a_simulated_limits_own_error_enters_the_interval():
    rng = np.random.default_rng(0)
    x, draws = rng.normal(size=(2, 10_000))

    def radius(distance, law):
        found = distance(x, law)
        return found.confidence_interval().high - found.statistic

    assert radius(compare.ks, Simulated(draws)) == pytest.approx(
        2**0.5 * radius(compare.ks, stats.norm())
    )
    biased, plain = (radius(compare.wasserstein, Simulated(draws, c)) for c in (draws + 0.1, None))
    assert biased == pytest.approx(plain + 0.1)


@given(samples, samples, st.data())
def test_weights_match_scipy_and_repeated_draws(a, b, data):
    u, v = (
        data.draw(st.lists(st.integers(0, 3), min_size=len(x), max_size=len(x)).filter(any))
        for x in (a, b)
    )
    weighted, repeated = compare.Draws(b, weights=v), np.repeat(b, v)
    found = compare.wasserstein(a, weighted, weights=u).statistic
    assert found == pytest.approx(stats.wasserstein_distance(a, b, u, v), abs=1e-9)
    for distance in (compare.ks, compare.wasserstein):
        for other, twin in ((weighted, repeated), (LAW, LAW)):
            expected = distance(np.repeat(a, u), twin).statistic
            assert distance(a, other, weights=u).statistic == pytest.approx(expected, abs=1e-5)


@given(samples, samples, samples)
def test_metric_axioms_and_invariances(a, b, c):
    for distance, power in ((compare.ks, 0), (compare.wasserstein, 1)):
        ab, ba, ac, cb = (distance(*pair).statistic for pair in ((a, b), (b, a), (a, c), (c, b)))
        assert distance(a, a[::-1] * 2).statistic == 0
        assert (ab > 1e-12) == (
            np.repeat(np.sort(a), len(b)) != np.repeat(np.sort(b), len(a))
        ).any()
        assert ab == pytest.approx(ba)
        assert ab <= ac + cb + 1e-12
        moved = distance(*(3 - 2 * np.array(x) for x in (a, b))).statistic
        assert moved == pytest.approx(ab * 2**power)


@pytest.mark.parametrize("digits", [1, 12])
def test_large_samples_match_scipy(digits):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=140_001).round(digits), rng.normal(size=50_000).round(digits)
    assert compare.ks(a, b).statistic == pytest.approx(stats.ks_2samp(a, b).statistic)
    assert compare.ks(a, LAW).statistic == pytest.approx(stats.kstest(a, "norm").statistic)
    assert compare.wasserstein(b, a).statistic == pytest.approx(stats.wasserstein_distance(a, b))


@pytest.mark.slow
@pytest.mark.parametrize("distance", [compare.ks, compare.wasserstein])
def test_intervals_cover_under_importance_weights(distance):
    rng, aware, naive = np.random.default_rng(0), 0, 0
    for _ in range(100):
        x = rng.normal(1, 1.2, 2000)
        found = distance(x, LAW, weights=LAW.pdf(x) / stats.norm.pdf(x, 1, 1.2))
        plain = distance(rng.normal(size=2000), LAW)
        aware += found.confidence_interval().low == 0
        naive += found.statistic <= plain.confidence_interval().high - plain.statistic
    assert stats.binom.cdf(aware, 100, 0.95) > 1e-4 > stats.binom.cdf(naive, 100, 0.95)


def test_chains_of_unequal_length_have_their_known_worth():
    rng, lengths = np.random.default_rng(0), [30_000, 20_000, 10_001]
    x = np.concatenate([autoregression(0.8, length, rng) for length in lengths])
    worth = compare.judge(x, LAW, chains=lengths).checks[0].rungs[0].effective
    assert worth == pytest.approx(len(x) / 9, rel=0.15)


@pytest.mark.parametrize("law", [stats.lognorm(1.5), stats.pareto(2.5), stats.bernoulli(0.01)])
def test_intervals_cover_where_a_small_sample_misses_the_tail(law):
    rng = np.random.default_rng(0)
    intervals = [
        compare.wasserstein(law.rvs(100, rng), law).confidence_interval() for _ in range(100)
    ]
    assert stats.binom.cdf(sum(low == 0 for low, _ in intervals), 100, 0.95) > 1e-3
