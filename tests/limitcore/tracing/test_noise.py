"""Each method of `rng` has in a kernel the law, the type and the errors that it has in NumPy."""

import inspect

import numpy as np
import pytest
from scipy import stats

from limitcore.tracing.generators import METHODS
from limitcore.tracing.trace import Untraceable
from tests.limitcore.tracing.kernels import through_a_kernel
from tests.tiers import quick_only

COUNT = 100_000
STATE = np.random.default_rng(0).uniform(size=COUNT)
"""For parameters that differ between replicas."""
COV = [[2, 1], [1, 5]]


def coded(rows):
    """One number for each arrangement of a few small ones."""
    return rows @ 10 ** np.arange(rows.shape[1])


def rows(x, count):
    return np.tile(np.arange(count), (len(x), 1))


DRAWS = {
    "normal": [
        lambda r, x: r.standard_normal(len(x), dtype=np.float64),
        lambda r, x: r.standard_normal((2, len(x))).prod(axis=0),
        lambda r, x: r.standard_normal(size=2 * len(x)).reshape(-1, 2).sum(axis=1),
        lambda r, x: r.normal(1, 2, len(x)),
        lambda r, x: r.normal(loc=x, scale=3 * x),
        lambda r, x: r.lognormal(mean=0.5, sigma=0.5, size=x.shape),
        lambda r, x: r.multivariate_normal([0, 1], COV, len(x)).sum(axis=1),
        lambda r, x: r.multivariate_normal(
            [0, 1], COV, (len(x), 2), "raise", 1e-6, method="cholesky"
        )[:, 1].prod(1),
    ],
    "continuous": [
        lambda r, x: r.random(len(x), dtype=float),
        lambda r, x: r.uniform(low=-1, high=3 * x),
        lambda r, x: r.standard_exponential(len(x), dtype="float64", method="inv"),
        lambda r, x: r.exponential(scale=x),
        lambda r, x: r.laplace(1, 2, len(x)),
        lambda r, x: r.logistic(loc=x, scale=2),
        lambda r, x: r.gumbel(1, 2, len(x)),
        lambda r, x: r.standard_cauchy(len(x)),
        lambda r, x: r.standard_t(df=1 + 3 * x),
        lambda r, x: r.pareto(a=1.5, size=len(x)),
        lambda r, x: r.weibull(a=0.7, size=len(x)),
    ],
    "gamma": [
        *(lambda r, x, k=k: r.standard_gamma(k, len(x), dtype=float) for k in (0.05, 0.9, 1, 1e9)),
        lambda r, x: r.gamma(shape=3 * x, scale=2),
        lambda r, x: r.gamma(2, x),
        lambda r, x: r.gamma(0, size=len(x)) + r.chisquare(df=3, size=len(x)),
        lambda r, x: r.beta(a=0.5, b=1 + x),
    ],
    "counts": [
        *(lambda r, x, k=k: r.poisson(k, len(x)) for k in (0.3, 30, 30.5, 1e4, 1e12)),
        lambda r, x: r.poisson(size=len(x)) + r.poisson(0 * x),
        lambda r, x: r.poisson(lam=70 * x),
        lambda r, x: r.binomial(3, x),
        lambda r, x: r.binomial(n=(200 * x).astype(int), p=x),
        lambda r, x: r.binomial(40, np.rint(x)),
        *(
            lambda r, x, n=n, p=p: r.binomial(n, p, len(x))
            for n, p in (
                (20, 0.9),
                (60, 0.5),
                (61, 0.5),
                (1000, 0.96),
                (10**12, 0.3),
                (10**9, 1e-8),
            )
        ),
        lambda r, x: r.geometric(p=0.1 + x / 2),
    ],
    "integers": [
        lambda r, x: r.integers(-2, 3, len(x)),
        lambda r, x: r.integers(3, size=len(x), endpoint=True),
        lambda r, x: r.integers(2, size=len(x), dtype=bool),
        lambda r, x: r.integers(low=250, high=256, size=len(x), dtype=np.uint8),
        lambda r, x: r.integers(2.5, size=len(x)),
        lambda r, x: r.integers(1 + (5 * x).astype(int)),
        lambda r, x: r.integers(2**32, size=len(x)) % 4,
        lambda r, x: r.choice(a=[5, 6, 7], size=len(x), replace=True, p=[0.25, 0.7, 0.05]),
        lambda r, x: r.choice(40, len(x), shuffle=False),
        lambda r, x: r.choice(np.arange(40.0).reshape(2, 20) ** 2, len(x), axis=1).sum(axis=0),
        lambda r, x: coded(r.permuted(rows(x, 4), axis=1)),
        lambda r, x: coded(r.permuted(x=rows(x, 3) + 0 * x[:, None], axis=-1, out=None)),
        lambda r, x: coded(np.argsort(r.random((len(x), 4)), axis=1)),
    ],
}


def gap(ours, its):
    """The KS distance over its critical value at the level 10⁻⁶, which also holds with ties."""
    distance = stats.ks_2samp(ours * 1.0, its * 1.0, method="asymp").statistic
    return distance / np.sqrt(np.log(2e6) / COUNT)


@pytest.mark.parametrize("kind", quick_only(DRAWS, "integers"))
def test_each_draw_has_numpys_law(kind):
    def all_of_them(rng, x):
        return [draw(rng, x) for draw in DRAWS[kind]]

    found = through_a_kernel(all_of_them, STATE, checked=True)
    wanted = all_of_them(np.random.default_rng(1), STATE)
    for i, (ours, its) in enumerate(zip(found, wanted, strict=True)):
        twin = np.where(np.arange(COUNT) % 4, ours, np.maximum(ours, np.roll(ours, 1)))
        assert gap(ours, its) < 1 < gap(twin, its), i


def test_every_method_and_option_is_numpys_and_is_tried():
    from limitcore.tracing.noise import Laws

    tried = inspect.getsource(inspect.getmodule(gap))
    for name in METHODS:
        assert f"r.{name}(" in tried, name
        head = getattr(np.random.Generator, name).__doc__.partition("\n\n")[0]
        for parameter in list(inspect.signature(getattr(Laws, name)).parameters)[1:]:
            assert parameter in head, (name, parameter)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "law", "twin"),
    [
        (lambda r, x: r.poisson(31 + 0 * x), stats.poisson(31), stats.poisson(31.05)),
        (lambda r, x: r.poisson(29 + 0 * x), stats.poisson(29), stats.poisson(29.05)),
        (
            lambda r, x: r.binomial(100, 0.31 + 0 * x),
            stats.binom(100, 0.31),
            stats.binom(99, 31 / 99 + 4e-4),
        ),
        (
            lambda r, x: r.binomial(100, 0.71 + 0 * x),
            stats.binom(100, 0.71),
            stats.binom(100, 0.7105),
        ),
    ],
)
def test_counts_have_each_probability_on_both_sides_of_the_switch_to_rejection(draw, law, twin):
    (counts,) = through_a_kernel(lambda r, x: [draw(r, x)], np.zeros(2_000_000))
    edges = np.arange(*law.ppf([1e-5, 1 - 1e-5]))
    seen = np.bincount(np.searchsorted(edges, counts))
    chances = (np.diff([0, *each.cdf(edges), 1]) for each in (law, twin))
    right, wrong = (stats.chisquare(seen, len(counts) * each).pvalue for each in chances)
    assert right > 1e-4 > wrong


def shuffled(r, x):
    values = np.arange(3.0) + 0 * x
    r.shuffle(values)
    return values


@pytest.mark.slow
def test_one_replicas_arrangements_have_numpys_law():
    from limitcore.rules.one_replica import OneByOne

    def arranged(x, memory, eta, r):
        table = np.arange(6).reshape(2, 3)
        draws = [
            r.permutation(4),
            r.permutation(table, axis=1).ravel(),
            r.permuted(table[:, :2]).ravel(),
            r.choice(5, 2, replace=False),
            r.choice(3, 1, p=np.array([x, 1 - x, 0.0])),
            shuffled(r, x),
        ]
        return [coded(each[None])[0] for each in draws], {}

    def all_of_them(rng, x):
        return [OneByOne(arranged)(x, {}, 0.0, rng)[0]]

    (found,) = through_a_kernel(all_of_them, STATE[:5000], checked=True)
    (wanted,) = all_of_them(np.random.default_rng(1), STATE[:5000])
    for ours, its in zip(found.T, wanted.T, strict=True):
        assert set(ours) == set(its)
        assert stats.ks_2samp(ours, its, method="asymp").pvalue > 1e-4
        assert stats.ks_2samp(np.maximum(ours, np.roll(ours, 1)), its, method="asymp").pvalue < 1e-4


@pytest.mark.parametrize(
    "draw",
    [
        lambda r, x: r.integers(0, 2**62, len(x)) % 2,
        lambda r, x: r.integers(2**40, size=len(x)),
        lambda r, x: r.random(len(x), dtype=np.float32) * x,
        lambda r, x: r.standard_normal(out=np.empty(len(x))),
        lambda r, x: r.permutation(len(x)),
        lambda r, x: r.normal() + x,
    ],
)
def test_what_a_kernel_cannot_draw_is_not_compiled(draw):
    with pytest.raises(Untraceable):
        through_a_kernel(lambda r, x: [draw(r, x)], STATE[:100])
