"""Whatever a user may mean by a law is judged rightly."""

import math

import numpy as np
import pytest
from scipy import special, stats

import compare
import limitlab
import limits
from limitcore import InputError, ProductTarget, Run
from limitcore.engine.streams import Source, Streams
from limitcore.starts import StartLaw
from limits.sde.equations.marks import Marks


def test_a_number_is_a_point_mass():
    rng = np.random.default_rng(0)
    shares = {n: rng.binomial(n, 0.75, 2000) / n for n in (10, 1_000, 100_000)}
    right = compare.judge(shares, 0.75)
    assert (right.verdict, right.limit) == ("agrees", "Your claim: the point mass at 0.75.")
    assert compare.judge(shares, 0.6).verdict == "disagrees"
    assert compare.wasserstein([0.0, 3.0], 1).statistic == pytest.approx(1.5)


DRAWS = 32_768
new_style = pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")


class Logistic(stats.rv_continuous):
    def _cdf(self, x):
        return special.expit(x)


def mixed(rng):
    return rng.normal(size=DRAWS) + 30 * rng.integers(2, size=DRAWS)


def case(name, law, draw, *marks):
    """The law is made late, as an old SciPy lacks some. NumPy draws independently of it."""
    return pytest.param(law, draw, id=name, marks=marks)


SCALARS = [
    case("Normal", lambda: stats.Normal(mu=1, sigma=2), lambda r: r.normal(1, 2, DRAWS), new_style),
    case("Mixture", lambda: stats.Mixture([stats.Normal(), stats.Normal() + 30]), mixed, new_style),
    case(
        "exp",
        lambda: stats.exp(stats.Normal() / 2),
        lambda r: r.lognormal(0, 0.5, DRAWS),
        new_style,
    ),
    case(
        "Binomial",
        lambda: stats.Binomial(n=9, p=0.3),
        lambda r: r.binomial(9, 0.3, DRAWS),
        new_style,
    ),
    case(
        "its cdf",
        lambda: stats.Binomial(n=9, p=0.3).cdf,
        lambda r: r.binomial(9, 0.3, DRAWS),
        new_style,
    ),
    case(
        "made",
        lambda: stats.make_distribution(stats.gamma)(a=3),
        lambda r: r.gamma(3, size=DRAWS),
        new_style,
    ),
    case(
        "poisson_binom",
        lambda: stats.poisson_binom([0.2, 0.5]),
        lambda r: (r.random((DRAWS, 2)) < [0.2, 0.5]).sum(1),
        new_style,
    ),
    case("function", lambda: lambda x: 1 - np.exp(-x), lambda r: r.exponential(size=DRAWS)),
    case(
        "scalar function",
        lambda: lambda x: math.erfc(-x) / 2,
        lambda r: r.normal(0, 0.5**0.5, DRAWS),
    ),
    case(
        "steps",
        lambda: lambda x: stats.poisson.cdf(x - 0.1, 3),
        lambda r: r.poisson(3, DRAWS) + 0.1,
    ),
    case("only _cdf", lambda: Logistic(name="mine"), lambda r: r.logistic(size=DRAWS)),
    case("angles", lambda: stats.vonmises(4, loc=2), lambda r: r.vonmises(2, 4, DRAWS)),
    case("large poisson", lambda: stats.poisson(1e9), lambda r: r.poisson(1e9, DRAWS)),
    case("zipf", lambda: stats.zipf(4), lambda r: r.zipf(4, DRAWS)),
    case(
        "shifted binom",
        lambda: stats.binom(10, 0.3, loc=0.1),
        lambda r: r.binomial(10, 0.3, DRAWS) + 0.1,
    ),
    case(
        "in float32", lambda: stats.poisson(3, 0.1), lambda r: np.float32(r.poisson(3, DRAWS) + 0.1)
    ),
    case(
        "listed",
        lambda: stats.rv_discrete(values=([0.1, 0.7], [0.5, 0.5]))(0.2),
        lambda r: r.choice([0.3, 0.9], DRAWS),
    ),
]


@pytest.mark.parametrize(("law", "draw"), SCALARS)
def test_exact_draws_agree_and_shifted_ones_disagree(law, draw):
    law, x = law(), draw(np.random.default_rng(0))
    assert compare.judge(x, law).verdict == "agrees"
    assert compare.anderson_darling(x, law).pvalue > 1e-3
    assert compare.judge(x + x.std() / 3, law).verdict == "disagrees"


@pytest.mark.parametrize(("loc", "kind"), [(0, float), (0, np.float32), (1, float)])
def test_draws_that_underflow_agree_with_their_law_alone(loc, kind):
    x = (np.random.default_rng(0).gamma(0.003, size=2 * DRAWS) + loc).astype(kind)
    assert (x == loc).mean() > 0.1
    assert compare.judge(x, stats.gamma(0.003, loc)).verdict == "agrees"
    assert compare.judge(x, stats.gamma(0.006, loc)).verdict == "disagrees"


def test_a_distribution_function_gives_scipys_statistic():
    x = np.random.default_rng(0).normal(0.1, size=5000)
    assert compare.ks(x, special.ndtr).statistic == pytest.approx(stats.kstest(x, "norm").statistic)


@pytest.mark.parametrize(
    ("law", "message"),
    [
        (stats.norm.pdf, "not its density"),
        (lambda x: special.ndtr(x) / 2, "still 0.5"),
        (lambda x: np.sqrt(x - 1), "NaN"),
        (lambda x, y: x, "taken for a distribution function"),
        (stats.gamma, "missing"),
        (stats.dirichlet, "missing"),
        (stats.poisson([1, 2]), "vector parameters"),
        (stats.gaussian_kde([0.0, 1.0]), "sample of it"),
    ],
)
def test_what_is_no_law_is_refused(law, message):
    with pytest.raises(InputError, match=message):
        compare.judge([0.0, 1.0], law)


@pytest.mark.slow
@pytest.mark.parametrize("df", [1, 5])
def test_a_multivariate_t_is_told_from_independent_coordinates(df):
    rng, law = np.random.default_rng(0), stats.multivariate_t(np.zeros(3), df=df)
    joint = rng.normal(size=(DRAWS, 3)) / np.sqrt(rng.chisquare(df, (DRAWS, 1)) / df)
    assert compare.judge(joint, law).verdict == "agrees"
    assert compare.judge(rng.standard_t(df, (DRAWS, 3)), law).verdict == "disagrees"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("law", "draw"),
    [
        (stats.dirichlet([2, 3, 5]), lambda r, p: r.dirichlet(10 * p, DRAWS)),
        (stats.multinomial(5, [0.2, 0.3, 0.5]), lambda r, p: r.multinomial(5, p, DRAWS)),
    ],
)
def test_a_multivariate_law_that_can_draw(law, draw):
    rng = np.random.default_rng(0)
    assert compare.judge(draw(rng, np.array([0.2, 0.3, 0.5])), law).verdict == "agrees"
    assert compare.judge(draw(rng, np.array([0.3, 0.2, 0.5])), law).verdict == "disagrees"


@pytest.mark.slow
@new_style
def test_starts_marks_and_claims_take_any_law():
    law, twin = stats.Uniform(a=1, b=2), stats.uniform(1, 1)

    def follows(values):
        return stats.kstest(values.ravel(), twin.cdf).pvalue > 1e-3

    still = limits.JumpDiffusion(drift=lambda t, x: 0 * x)
    for x0 in (law, lambda x: x - 1, [law, law]):
        run = limits.solve(still, x0=x0, save_at=[1], dt=0.5, replicas=DRAWS, rng=0)
        assert follows(run.values)
    assert follows(StartLaw(law).draw(Streams(Source(0, "start"), 0, 1000), 4))
    assert repr(ProductTarget("x**2").start(law)) == "the law Uniform(a=1.0, b=2.0)"
    scores = np.random.default_rng(0).normal(size=(4000, 2))
    marks = Marks([law, 3])(scores, {})
    assert follows(marks[:, 0])
    assert not follows(marks[:, 0] + 0.1)
    assert (marks[:, 1] == 3).all()
    first = Run(values=run.values[..., :1], times=run.times)
    assert compare.check(first, law).verdict == "agrees"


@pytest.mark.slow
def test_a_stable_law_is_judged_and_saved(tmp_path):
    law = stats.levy_stable(1.5, 0.5)
    x = law.rvs(DRAWS, random_state=0)
    assert compare.judge(1.5 * x, law).verdict == "disagrees"
    limitlab.save(compare.judge(x, law), tmp_path / "out")
    assert "agrees" in (tmp_path / "out" / "results.json").read_text()
