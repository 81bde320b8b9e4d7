import pickle

import numpy as np
import pytest
from scipy import stats

import compare
from limitcore.curves import midpoints
from limitcore.inversion import tabulate
from limitcore.laws import from_scipy

LEVELS = midpoints(10_000)


@pytest.mark.parametrize(
    "law",
    [
        stats.norm(1e6, 1e-3),
        stats.expon(0, 1e-20),
        stats.t(3),
        stats.beta(0.5, 0.5),
        stats.geom(0.1),
    ],
    ids=lambda law: law.dist.name,
)
def test_a_table_is_within_its_stated_errors_and_they_are_small(law):
    table, exact = tabulate(law.cdf), law.ppf(LEVELS)
    assert np.abs(table.cdf(exact) - law.cdf(exact)).max() <= table.error + 1e-15 < 1e-4
    assert np.abs(table.ppf(LEVELS) - exact).mean() <= table.area_error < 1e-3 * law.std()
    assert table.moments() == pytest.approx((law.mean(), law.var()), rel=0.01, abs=1e-3 * law.std())


@pytest.mark.parametrize(
    ("df", "finite"), [(1, [False, False]), (2, [True, False]), (2.5, [True] * 2)]
)
def test_a_table_knows_which_moments_exist(df, finite):
    assert np.isfinite(tabulate(stats.t(df).cdf).moments()).tolist() == finite


def test_a_verdict_takes_few_values_of_a_slow_function_and_counts_the_tables_error():
    sizes = []

    def cdf(x):
        sizes.append(x.size)
        return stats.norm.cdf(x)

    law, x = from_scipy(cdf), np.random.default_rng(0).normal(size=32_768)
    assert compare.judge(x, law).verdict == "agrees"
    assert sum(sizes) < 2000
    assert compare.ks(x, law).bias == law.error > 0
    assert compare.wasserstein(x, law).bias == law.area_error > 0


@pytest.mark.parametrize(
    "law", [stats.poisson(40, 0.5), stats.betabinom(30, 2, 3), stats.dlaplace(0.3), stats.zipf(4)]
)
def test_discrete_quantiles_and_moments_are_scipys(law):
    adapted, levels = pickle.loads(pickle.dumps(from_scipy(law))), LEVELS[::100]
    assert (adapted.ppf(levels) == law.ppf(levels)).all()
    assert (adapted.mean(), adapted.var()) == pytest.approx((law.mean(), law.var()))
    assert (adapted.pmf(adapted.rvs(100, 0)) > 0).all()
    assert adapted.pmf(law.median() + 0.01) == 0
