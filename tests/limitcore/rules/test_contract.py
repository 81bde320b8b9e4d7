"""A function that breaks the contract of a rule is refused, with its cause."""

import itertools
import random
from functools import partial

import numpy as np
import pytest
from scipy import stats

import discrete
from limitcore import InputError, Schedule, UpdateRule
from limitcore.rules.contract import checked_layout
from limitcore.rules.programs import prepare
from tests.rules import memoryless, normal

OWN = np.random.default_rng(0)


def counting():
    calls = 0

    def direction(x, rng):
        nonlocal calls
        calls += 1
        return normal(x, rng) - x * (1 if calls < 400 else 2)

    return direction


class Counting:
    def __init__(self, count):
        self.count = count

    def __call__(self, x, rng):
        return normal(x, rng) - x * (1 if self.count() < 400 else 2)


def logging():
    log = []
    return Counting(lambda: log.append(0) or len(log))


def clipped(x, rng, most=50, draw=normal):
    gradient = x + draw(x, rng)
    return -gradient * np.minimum(1, most / np.linalg.norm(gradient))


def remembering(direction, **memory):
    return UpdateRule(lambda x, m, eta, rng: direction(x, m), [1.0, 1.0], memory)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (memoryless(lambda x, rng: np.random.normal(size=x.shape), [0]), "outside rng"),  # noqa: NPY002
        (memoryless(lambda x, rng: x + (random.random() < 1e-9), [0]), "outside rng"),
        (memoryless(lambda x, rng: normal(x, OWN), [0]), "outside rng"),
        (memoryless(lambda x, rng: normal(x, np.random.default_rng(1)), [0]), "outside rng"),
        (memoryless(lambda x, rng: rng.normal() - x, [0]), "same noise"),
        (memoryless(lambda x, rng: rng.normal(size=2) + normal(x, rng), [0, 0]), "same noise"),
        (
            memoryless(lambda x, rng: normal(x, rng) + 20 * (rng.random() < 1e-4), [0]),
            "rng.random once",
        ),
        (memoryless(lambda x, rng: x.missing, [0]), "AttributeError"),
        (memoryless(lambda x, rng: -x / np.linalg.norm(x), [1]), "x of others"),
        (memoryless(clipped, [0]), "x of others"),
        (
            memoryless(partial(clipped, most=1e5, draw=lambda x, r: r.vonmises(x, 1)), [0]),
            "x of others",
        ),
        (memoryless(lambda x, rng: (z := normal(x, rng)) - z.mean() - x, [0]), "their noise"),
        (memoryless(lambda x, rng: np.roll(x, 1) - 2 * x, [0]), "x of others"),
        (memoryless(counting(), [0]), "state of its own"),
        (memoryless(logging(), [0]), "state of its own"),
        (memoryless(Counting(partial(next, itertools.count())), [0]), "state of its own"),
        (memoryless(lambda x, rng: -x[:, 0], [1]), r"shape \(31,\).*\(31, 1\)"),
        (memoryless(lambda x, rng: 1j * x, [1]), "real numbers"),
        (memoryless(lambda x, rng: x @ np.eye(3), [1]), "failed on an array of shape"),
        (memoryless(lambda x, rng: 1 / x, [0]), "infinite or NaN"),
        (remembering(lambda x, m: -x), "and the new memory"),
        (remembering(lambda x, m: (-x, {}), v=[0, 0]), "Return every entry"),
        (remembering(lambda x, m: (m["w"], m), v=[0, 0]), "asks for 'w'"),
        (remembering(lambda x, m: (-x, {"v": x}), v=0), r"memory\['v'\].*shape"),
    ],
)
def test_a_broken_contract_is_named(rule, words):
    with pytest.raises(InputError, match=words):
        prepare(rule)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((3, [0]), "must be a function"),
        ((lambda x, rng: x, [0]), r"\(x, memory, eta, rng\)"),
        ((print, [[0], [1]]), "x0 must be a list"),
        ((print, [0], [1]), "must be a dict"),
        ((print, [0], {"v": "a"}), "real numbers"),
        ((print, [0], {"v": np.zeros(2**16)}), "the limit is"),
    ],
)
def test_bad_arguments_are_refused(arguments, words):
    with pytest.raises(InputError, match=words):
        UpdateRule(*arguments)


def test_the_memory_has_the_types_that_the_function_needs():
    def in_place(x, memory):
        memory["v"] *= 0.5
        return -x, memory

    rule = remembering(lambda x, m: (-x, {"v": m["v"] + x, "k": m["k"] + 1}), v=[0, 0], k=0)
    assert [each.dtype.kind for each in checked_layout(rule).memory.values()] == ["f", "i"]
    assert checked_layout(remembering(in_place, v=[0, 0])).memory["v"].dtype == float


@pytest.mark.parametrize(
    "draw",
    [
        lambda x, rng: normal(x, np.random.default_rng(rng.integers(2**62))),
        lambda x, rng: np.array([[rng.normal()] for _ in x]),
        lambda x, rng: stats.gamma(2).rvs(x.shape, random_state=rng),
    ],
)
def test_other_ways_to_draw_for_each_replica_are_taken(draw):
    assert prepare(memoryless(draw, [1.0]), compiled=False).layout.width == 2


def test_a_sampler_that_rejects_is_no_interaction():
    rule = memoryless(lambda x, rng: rng.poisson(30 * x) + normal(x, rng) - 40 * x, [1.0])
    assert prepare(rule, compiled=False).layout.width == 2


def test_a_mean_over_the_replicas_that_cancels_is_no_interaction():
    def softmax(x, rng):
        weights = np.exp(x - x.max())
        return normal(x, rng) - weights / weights.sum(axis=1, keepdims=True)

    with pytest.warns(UserWarning, match="across the replicas"):
        assert not prepare(memoryless(softmax, [0.0, 1.0])).compiled


def test_scratch_space_and_caches_are_no_state():
    buffers = {}

    def direction(x, rng):
        out = buffers.setdefault(x.shape, np.empty(x.shape))
        return np.subtract(normal(x, rng), x, out=out)

    assert prepare(memoryless(direction, [0.0]), compiled=False).layout.dim == 1


def test_draws_with_the_replicas_last_are_no_interaction_in_a_square():
    rule = memoryless(lambda x, rng: rng.normal(size=x.shape[::-1]).T - x, np.zeros(8))
    run = discrete.iterate(
        rule, Schedule(eta0=1, alpha=0.7), save_at=[5], average=True, replicas=8, compiled=False
    )
    assert run.values.shape == (8, 1, 8)
