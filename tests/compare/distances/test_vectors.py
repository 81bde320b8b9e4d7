import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import compare
from compare import Draws
from compare.distances import vectors
from limitcore import Gaussian, InputError

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(80, 3)), RNG.exponential(size=(50, 3))
WX, WY = RNG.dirichlet(np.ones(80)), RNG.dirichlet(np.ones(50))
VECTOR = [compare.bures, compare.sliced_wasserstein, compare.exact_wasserstein, compare.energy]
coordinates = st.integers(-8, 8).map(lambda k: k / 2)
clouds = st.lists(st.tuples(coordinates, coordinates), min_size=1, max_size=8).map(np.array)


def test_the_statistics_equal_pots_and_scipys():
    a, b, directions = Draws(X, weights=WX), Draws(Y, weights=WY), RNG.normal(size=(9, 3))
    units = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).T
    covs = np.cov(X.T, aweights=WX, ddof=0), np.cov(Y.T, aweights=WY, ddof=0)
    pairs = ((X, Y, WX, WY), (X, X, WX, WX), (Y, Y, WY, WY))
    between, *within = (u @ cdist(x, y) @ v for x, y, u, v in pairs)
    for ours, theirs in (
        (compare.bures(a, b), ot.gaussian.bures_wasserstein_distance(WX @ X, WY @ Y, *covs)),
        (compare.exact_wasserstein(a, b), ot.emd2(WX, WY, ot.dist(X, Y)) ** 0.5),
        (compare.exact_wasserstein(a, b, p=1), stats.wasserstein_distance_nd(X, Y, WX, WY)),
        (
            compare.sliced_wasserstein(a, b, directions=directions),
            ot.sliced_wasserstein_distance(X, Y, WX, WY, projections=units),
        ),
        (compare.energy(a, b), np.sqrt(2 * between - sum(within))),
    ):
        assert ours.statistic == pytest.approx(theirs, rel=1e-7)


def test_energy_in_blocks_is_scipys_on_a_line():
    x, y = RNG.normal(size=1500), RNG.normal(0.2, size=900)
    found = compare.energy(np.outer(x, [0.6, 0.8]), np.outer(y, [0.6, 0.8]))
    assert found.statistic == pytest.approx(stats.energy_distance(x, y))


def test_singular_laws():
    flat, upright = Gaussian([0, 0], np.diag([1, 0])), Gaussian([0, 0], np.diag([0, 1]))
    assert compare.bures(flat, upright).statistic == pytest.approx(2**0.5)
    assert compare.exact_wasserstein(flat, upright).statistic == pytest.approx(2**0.5)
    sliced = compare.sliced_wasserstein(flat, upright, directions=[[1, 0], [1, 1]])
    assert sliced.statistic == pytest.approx(0.5**0.5, rel=1e-3)
    assert compare.bures(X @ np.ones((3, 3)), X @ np.ones((3, 3))).statistic < 1e-12


@pytest.mark.parametrize("distance", VECTOR)
def test_pvalues_tell_the_right_singular_law_from_a_wrong_one(distance):
    right, wrong = (Gaussian([0, 0], [[1, r], [r, 1]]) for r in (1, -1))
    x, options = right.rvs(40, 0), {"directions": 2} if "sliced" in distance.__name__ else {}
    other = right if distance is compare.bures else right.rvs(40, 1)
    assert distance(x, other, **options).pvalue > 0.01
    assert distance(x, wrong.rvs(40, 1), **options).pvalue <= 0.01


@pytest.mark.parametrize("distance", VECTOR)
@given(clouds, clouds, clouds)
def test_metric_axioms_and_invariances(distance, a, b, c):
    def d(x, y):
        return distance(
            x, y, **({"directions": 3} if "sliced" in distance.__name__ else {})
        ).statistic

    ab, power = d(a, b), 0.5 if distance is compare.energy else 1
    assert d(a, a[::-1]) == pytest.approx(0, abs=1e-6)
    assert ab <= d(a, c) + d(c, b) + 1e-6
    for same in (d(b, a), d(a + 3, b + 3), d(4 * a, 4 * b) / 4**power, d(np.tile(a, (2, 1)), b)):
        assert same == pytest.approx(ab, abs=1e-6)
    if distance is not compare.sliced_wasserstein:
        turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
        assert d(a @ turn, b @ turn) == pytest.approx(ab, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("distance", "options", "truth"),
    [
        (compare.bures, {}, 1),
        (compare.sliced_wasserstein, {"directions": [[1, 0]], "p": 1}, 1),
        # On a line, E|X − Y| is the mean of a folded normal law.
        (
            compare.energy,
            {},
            (2 * 2**0.5 * (stats.foldnorm.mean(2**-0.5) - stats.halfnorm.mean())) ** 0.5,
        ),
    ],
)
def test_an_interval_covers_the_true_distance_and_not_a_wrong_one(distance, options, truth):
    """At 95%, over four misses in 40 have a chance of 5%."""
    cov = np.diag([1, 0 if distance is compare.energy else 1])
    rng, law, misses, others = np.random.default_rng(0), Gaussian([0, 0], cov), 0, 0
    for shift in (0, 1) * 20:
        x = law.rvs(100, rng) + np.array([shift, 0])
        low, high = distance(x, law, rng=rng, **options).confidence_interval()
        misses += not low <= shift * truth <= high
        others += low <= (shift + 2) * truth <= high
    assert misses <= 4
    assert others <= 4


def test_the_radius_is_the_error_of_a_mean_with_its_margin():
    """On a line, Bures² is the sum of the squared errors of the mean and of the deviation."""
    x = np.random.default_rng(0).normal(size=(10_000, 1))
    found = compare.bures(x, Gaussian(5, 1))
    errors = np.hypot(*np.random.default_rng(0).normal(0, [[1], [0.5**0.5]], (2, 10**5))) / 100
    for level in (0.5, 0.95):
        radius = found.confidence_interval(level).high - found.statistic
        assert radius == pytest.approx(1.2 * np.quantile(errors, level), rel=0.15)
    assert compare.bures(Gaussian(0, 1), Gaussian(5, 1)).confidence_interval() == (5, 5)


@pytest.mark.parametrize(
    ("sample", "level", "message"),
    [(X[:49], 0.95, "at least 50"), (Draws(X, chains=2), 0.95, "independent"), (X, 0.999, "0.995")],
)
def test_an_interval_that_cannot_be_trusted_is_refused(sample, level, message):
    with pytest.raises(InputError, match=message):
        compare.bures(sample, Y).confidence_interval(level)


def test_exact_transport_says_why_it_has_no_interval():
    with pytest.raises(InputError, match="resampling cannot measure"):
        compare.exact_wasserstein(X, Y).confidence_interval()


def test_an_unfinished_transport_is_retried_or_refused(monkeypatch):
    right = compare.exact_wasserstein(X, Y).statistic
    monkeypatch.setattr(vectors, "_ITERATIONS", (5, 10**6))
    assert compare.exact_wasserstein(X, Y).statistic == right
    monkeypatch.setattr(vectors, "_ITERATIONS", (5,))
    with pytest.raises(InputError, match="did not finish"):
        compare.exact_wasserstein(X, Y)


@pytest.mark.parametrize(
    ("distance", "pair", "message"),
    [
        (compare.bures, (X, Y[:, :2]), "dimension 3, and other has 2"),
        (compare.bures, (X, stats.norm()), "scalar law"),
        (compare.energy, (X * np.nan, Y), "240 NaN"),
        (compare.exact_wasserstein, (np.ones((6000, 2)),) * 2, "limit of 5,000"),
        (compare.energy, (np.ones((40_000, 2)),) * 2, "Thin them"),
    ],
)
def test_bad_input(distance, pair, message):
    with pytest.raises(InputError, match=message):
        distance(*pair)
