from functools import partial

import numpy as np
import pytest
from scipy import stats

import compare
from compare.distances.shifts import Sums
from limitcore import InputError, LimitWarning
from tests import invariant_samplers as samplers

CHANGED = "does not keep its target"
quick = partial(compare.assert_invariant, steps=20)


def normal(replicas, rng, dim=3):
    return rng.standard_normal((replicas, dim))


def refresh(x, rng):
    return 0.8 * x + 0.6 * rng.standard_normal(x.shape)


@pytest.mark.slow
@pytest.mark.parametrize("bug", [{"power": 0.9}, {"stale": 0.02}])
def test_the_defaults_catch_a_small_bug_in_many_coordinates(bug):
    with pytest.raises(AssertionError, match=r"(?s)over the coordinates.*errors.*at most 0\.1%"):
        compare.assert_invariant(*samplers.student(**bug))


@pytest.mark.slow
def test_the_same_sampler_passes_without_the_bugs():
    compare.assert_invariant(*samplers.student())


@pytest.mark.parametrize(
    ("sampler", "bug"),
    [
        (samplers.cauchy, {"power": 0.7}),
        (samplers.gibbs, {"at_once": True}),
        (partial(samplers.gibbs, 0.3), {"at_once": True}),
        (samplers.counts, {"offset": 0.5}),
    ],
)
def test_a_right_sampler_passes_and_its_twin_fails(sampler, bug):
    quick(*sampler())
    with pytest.raises(AssertionError, match=CHANGED):
        quick(*sampler(**bug))


def test_a_proposal_that_is_too_wide_passes_but_shows_in_the_acceptance():
    """On N(0, 1), proposals of width s are accepted at the rate (2/π) arctan(2/s)."""
    right, wide = (
        quick(*samplers.metropolis(lambda x: x[:, 0] ** 2 / 2, partial(normal, dim=1), width))
        for width in (2.0, 2.2)
    )
    assert right.acceptance == pytest.approx(0.5, abs=0.008)
    assert wide.acceptance == pytest.approx(2 / np.pi * np.arctan(2 / 2.2), abs=0.008)


@pytest.mark.parametrize("chance", [0.5, 0.1, 0.001])
@pytest.mark.parametrize("replicas", [100, 4096])
def test_the_evidence_has_a_mean_of_at_most_one_however_skewed_the_changes(chance, replicas):
    """d is −1 with this chance, and otherwise what makes its mean 0. The sum is exact."""
    k, rest = np.arange(replicas + 1), chance / (1 - chance)
    sums = Sums(0.0 * k, 2 * (rest * (replicas - k) - k), k + rest**2 * (replicas - k), replicas)
    right, wrong = (
        np.logaddexp.reduce(stats.binom.logpmf(k, replicas, p) + sums.log_evidence)
        for p in (chance, chance + 0.3)
    )
    assert right <= 0 < wrong


def test_one_wrong_coordinate_is_named_among_many():
    def step(x, rng):
        return refresh(x, rng) + 0.15 * (np.arange(130) == 129)

    with pytest.raises(AssertionError, match=r"What changed most is x\[129\]: .* mean rank"):
        quick(step, partial(normal, dim=130), steps=5, replicas=1024)


def test_dependence_with_no_correlation_is_seen():
    def step(x, rng):
        x = rng.standard_normal(x.shape)
        x[:, 4] = np.copysign(x[:, 1], x[:, 4])
        return x

    with pytest.raises(AssertionError, match=r"\|x\[1\] − its median\| with \|x\[4\] − its"):
        quick(step, partial(normal, dim=6), steps=1)


def test_an_error_along_a_narrow_axis_is_seen():
    shape = np.array([[1, 1], [0, 1e-4]])

    def step(x, rng, wider=1.0):
        return (normal(len(x), rng, 2) * [1, wider]) @ shape

    def draw(replicas, rng):
        return normal(replicas, rng, 2) @ shape

    quick(step, draw, steps=1)
    with pytest.raises(AssertionError, match="principal axis 2"):
        quick(partial(step, wider=1.3), draw, steps=1)


def test_a_statistic_sees_what_the_defaults_cannot():
    def step(x, rng):
        return np.round(refresh(x, rng), 2)

    quick(step, normal, statistics={"sines": np.sin})
    with pytest.raises(AssertionError, match="most is last digits"):
        quick(step, normal, statistics={"last digits": lambda x: np.cos(200 * np.pi * x[:, 0])})


def test_a_cycle_is_seen_although_it_ends_where_it_began():
    quick(lambda x, rng: -x, normal)
    with pytest.raises(AssertionError, match="by step 1,"):
        quick(lambda x, rng: -x, lambda replicas, rng: rng.exponential(size=replicas))


def test_a_doubtful_change_gets_more_replicas():
    with pytest.raises(AssertionError, match=r"with (?!4,096)[\d,]+ replicas"):
        quick(lambda x, rng: refresh(x, rng) + 0.045, lambda n, rng: rng.normal(size=n), steps=1)


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_rounding_is_not_a_change(kind):
    """A walk on a lattice of tenths, beside a constant and a coordinate that keeps a sum at 1."""

    def draw(replicas, rng):
        x = rng.integers(-2, 3, replicas) / 10
        return np.column_stack([x, 1 - x, np.full(replicas, 0.7)]).astype(kind)

    def step(x, rng):
        move = rng.choice([-0.1, 0.1], len(x))
        return x + np.outer(move * (np.abs(x[:, 0] + move) < 0.25), [1, -1, 0]).astype(kind)

    quick(step, draw, steps=100, statistics={"sum": lambda x: x.sum(axis=1)})
    with pytest.raises(AssertionError, match=CHANGED):
        quick(lambda x, rng: step(x, rng) + np.array([0, 0.001, 0], kind), draw)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda x, rng: x, "does not move: no replica"),
        (lambda x, rng: np.where([1, 0, 1], refresh(x, rng), x), r"does not move x\[1\]:"),
        (lambda x, rng: x + 1e-9 * rng.standard_normal(x.shape), "hardly moves"),
    ],
)
def test_a_sampler_must_move(step, message):
    with pytest.raises(AssertionError, match=message):
        quick(step, normal)


def test_one_slow_coordinate_is_a_warning():
    keep = np.array([0.5, 0.5, 1 - 1e-8])
    with pytest.warns(LimitWarning, match=r"little about x\[2\]"):
        quick(lambda x, rng: keep * x + np.sqrt(1 - keep**2) * normal(len(x), rng), normal)


def test_a_shared_choice_of_coordinate_is_allowed():
    def step(x, rng):
        x[:, rng.integers(3)] = rng.standard_normal(len(x))
        return x

    assert np.abs(quick(step, normal, steps=50).correlation).max() < 4 / 4096**0.5


def shared_threshold(x, rng):
    y = x + rng.standard_normal(x.shape)
    return np.where((y**2 - x**2).sum(axis=1, keepdims=True) / 2 < rng.exponential(), y, x)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda x, rng: 0.8 * x + 0.6 * rng.standard_normal(3)}, "same noise"),
        ({"step": shared_threshold}, "same noise"),
        ({"step": lambda x, rng: None}, "step returns must hold real numbers"),
        ({"step": lambda x, rng: (x, x[:, 0])}, "step returns must hold real numbers"),
        ({"step": lambda x, rng: x[:, 0]}, r"step returned shape \(4096,\)"),
        ({"step": lambda x, rng: np.log(x)}, "NaN or infinite at step 1"),
        ({"step": lambda x: x}, r"must take \(x, rng\)"),
        ({"step": normal, "draw": refresh}, "step first"),
        ({"draw": np.zeros((4096, 3))}, "draw must be a function"),
        ({"draw": lambda n, rng: normal(n, rng).T}, r"draw returned shape \(3, 4096\)"),
        ({"draw": lambda n, rng: np.full((n, 3), np.nan)}, "NaN"),
        ({"draw": lambda n, rng: np.tile(rng.random(3), (n, 1))}, "the same point"),
        ({"draw": lambda n, rng: normal(n, np.random.default_rng(1))}, "same draws twice"),
        ({"statistics": [np.square]}, "must be a dict"),
        ({"statistics": {"mean": np.mean}}, r"'mean' returned shape \(\)"),
        ({"statistics": {"log": np.log}}, "'log' returns has .* NaN"),
        ({"steps": 0}, "steps must be"),
        ({"replicas": 10}, "almost any bug"),
    ],
)
def test_bad_input_is_explained(changes, message):
    with pytest.raises(InputError, match=message):
        quick(**{"step": refresh, "draw": normal} | changes)
