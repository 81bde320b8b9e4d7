import pickle

import numpy as np
import pytest
from scipy import integrate, stats

import discrete
from limitcore import InputError, ProductTarget
from limitcore.engine.streams import Source, Streams
from limitcore.metropolis.proposals import RWM
from tests.reference import GAUSSIAN
from tests.sampling import Z

UNIFORM = stats.uniform(0.5, 1)
UNEQUAL = ProductTarget("x**2/2", scales=UNIFORM)


@pytest.mark.parametrize("scales", [UNIFORM, stats.lognorm(0.7), stats.gamma(3)])
def test_the_law_is_the_mixture_over_the_scales(scales):
    target, shape = ProductTarget(stats.gamma(5), scales=scales), stats.gamma(5)
    x = target.law.ppf([0.01, 0.3, 0.8, 0.99])
    exact = [integrate.quad(lambda q, y=y: shape.cdf(y / scales.ppf(q)), 0, 1)[0] for y in x]
    assert exact == pytest.approx([0.01, 0.3, 0.8, 0.99], abs=1e-5)
    assert target.law.var() == pytest.approx(30 * scales.moment(2) - 25 * scales.mean() ** 2, 1e-5)
    assert target.information == pytest.approx(scales.expect(lambda s: s**-2) / 3, rel=1e-3)


@pytest.mark.parametrize(
    ("scales", "inverse_square"),
    [
        (2, 1 / 4),
        ([1, 1, 2], 3 / 4),
        (stats.randint(1, 3), 5 / 8),
        (stats.rv_discrete(values=([0.5, 2], [0.2, 0.8])), 1),
        (np.linspace(0.5, 1.5, 10_001), 4 / 3),
        (stats.Uniform(a=0.5, b=1.5), 4 / 3),
    ],
)
def test_each_kind_of_scales_gives_its_information(scales, inverse_square):
    target = ProductTarget("x**2/2", scales=scales)
    assert target.information == pytest.approx(inverse_square, rel=1e-4)
    assert not target.is_gaussian


def test_targets_are_equal_only_if_their_scales_are():
    again = ProductTarget("x**2/2", scales=stats.uniform(loc=0.5, scale=1))
    others = [GAUSSIAN, *(ProductTarget("x**2/2", scales=s) for s in (2, [1, 2], [1, 2, 2]))]
    assert len({UNEQUAL, again, pickle.loads(pickle.dumps(UNEQUAL)), *others}) == 5
    assert ProductTarget("x**2/2", scales=1) == GAUSSIAN
    assert "uniform(0.5, 1)" in str(UNEQUAL.description)


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        (stats.norm(10, 0.1), "can give 0 or less.*positive numbers"),
        (stats.uniform(-1e-12, 1), "can give 0 or less"),
        (stats.poisson(40), "can give 0 or less"),
        ([1, 0], "one is 0"),
        (-1, "one is -1"),
        ([1, np.nan], "one is nan"),
        ([], "a list of equally likely values"),
        ([[1, 2]], "a list of equally likely values"),
        ("uniform(0.5, 1)", "scipy.stats.uniform"),
        (stats.gamma, "Freeze it"),
    ],
)
def test_scales_that_are_not_positive_numbers_are_refused(scales, message):
    with pytest.raises(InputError, match=message):
        ProductTarget("x**2/2", scales=scales)


def test_a_start_must_lie_in_the_support_at_every_scale():
    target = ProductTarget(stats.beta(4, 4), scales=[0.5, 2])
    assert target.start(0.4) == 0.4
    with pytest.raises(InputError, match="support at some of its scales"):
        target.start(0.6)


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [discrete.rwm, discrete.mala, discrete.barker, discrete.hmc])
def test_the_compiled_chain_is_its_twin_and_one_scale_is_a_stretched_potential(sampler):
    options = {"dim": 27, "ell": 0.7, "save_at": [2], "replicas": 70, "rng": 0, "keep": 27}
    fast, plain = (sampler(UNEQUAL, x0="stationary", compiled=c, **options) for c in (True, False))
    np.testing.assert_allclose(fast.values, plain.values, atol=1e-10)
    scaled = sampler(ProductTarget("x**2/2", scales=0.5), x0=1.0, **options)
    stretched = sampler(ProductTarget(lambda x: 2 * x**2), x0=1.0, **options)
    np.testing.assert_allclose(scaled.values, stretched.values, atol=1e-6)
    assert np.ptp(scaled.values) > 0


def test_a_replicas_scales_do_not_depend_on_its_group_and_its_jumps_are_those_of_x():
    start = UNEQUAL.chains(RWM, "stationary", 5, compiled=True)
    whole, part = (start(Streams(Source(0, "test"), *group)) for group in ((0, 96), (64, 32)))
    before = whole.state().copy()
    for chain in (whole, part):
        chain.advance(np.array([0.3]))
    np.testing.assert_array_equal(whole.state()[64:], part.state())
    np.testing.assert_allclose(whole.squared_jumps(), np.sum((whole.state() - before) ** 2, axis=1))


def test_each_coordinate_of_each_replica_has_its_own_scale():
    """Scales that two coordinates shared would correlate their sizes."""
    target = ProductTarget("x**2/2", scales=[0.1, 1])
    run = discrete.rwm(target, dim=2, keep=2, x0="stationary", ell=0.3, save_at=[2], rng=0)
    first, second = np.abs(run.values[:, 0].T)
    assert abs(np.corrcoef(first, second)[0, 1]) < Z / len(first) ** 0.5
    right = stats.kstest(first, lambda x: stats.norm.cdf(x) + stats.norm.cdf(10 * x) - 1)
    assert right.pvalue > 1e-4 > stats.kstest(first, stats.halfnorm.cdf).pvalue
