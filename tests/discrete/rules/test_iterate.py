"""Runs of an update rule: their law, and what does not change their numbers."""

import tracemalloc

import numpy as np
import pytest

import discrete
from limitcore import DivergenceError, InputError, Schedule
from limitcore.engine import checkpoints
from tests import rules as known
from tests.rules import linear, memoryless

RULE, FALLING = linear([[-2.0]], [3.0], 1), Schedule(eta0=0.4, alpha=0.7)
BOTH_WAYS = pytest.mark.parametrize("compiled", [True, False])


@BOTH_WAYS
@pytest.mark.parametrize("average", [False, True])
def test_falling_steps_have_the_exact_mean_and_variance(compiled, average):
    etas = FALLING.step_size(np.arange(1, 21))
    # Row n: the weights of x₀ − x* and of each step's noise in xₙ − x*.
    weights = np.zeros((21, 21))
    weights[0, 0] = 1
    for n, eta in enumerate(etas, 1):
        weights[n] = (1 - 2 * eta) * weights[n - 1]
        weights[n, n] = eta
    own = weights[1:].mean(axis=0) if average else weights[-1]
    run = discrete.iterate(
        RULE, FALLING, save_at=[5, 20], average=average, compiled=compiled, rng=0
    )
    x, sd = run.values[:, -1, 0], np.linalg.norm(own[1:])
    assert x.mean() == pytest.approx(1 + 2 * own[0], abs=4 * sd / 181)
    assert x.std() == pytest.approx(sd, rel=0.016)


def test_constant_steps_reach_stationarity_and_keep_a_state_half_a_relaxation_time_before():
    for run in discrete.iterate(RULE, step_sizes=[0.005, 0.05], rng=0):
        eta, (x, before) = run.size, (run.values[:, 0, 0], run.earlier[:, 0, 0])
        assert x.var() == pytest.approx(eta / (4 - 4 * eta), rel=0.03)
        assert x.mean() == pytest.approx(1, abs=4 * x.std() / 181)
        assert run.times - run.earlier_times == pytest.approx(0.25)
        assert np.corrcoef(x, before)[0, 1] == pytest.approx(
            (1 - 2 * eta) ** (0.25 / eta), abs=0.015
        )


def test_from_a_start_step_n_is_at_the_time_n_eta():
    (run,) = discrete.iterate(
        memoryless(lambda x, rng: -x, [1]), step_sizes=[0.1], times=[1, 2], replicas=2
    )
    assert run.values[0, :, 0] == pytest.approx([0.9**10, 0.9**20])


@BOTH_WAYS
def test_threads_and_checkpoints_change_no_number(compiled, tmp_path):
    def run(saves, **options):
        about = {"average": True, "replicas": 9000, "compiled": compiled, "rng": 3}
        return discrete.iterate(known.td(), FALLING, save_at=saves, **about, **options).values

    whole = run([11, 50], threads=1)
    with checkpoints.kept_in(tmp_path, 10):
        run([11])
    with checkpoints.kept_in(tmp_path, 10) as kept:
        np.testing.assert_array_equal(run([11, 50], threads=2), whole)
    assert kept.reused / kept.work == pytest.approx(11 / 50)


@pytest.mark.slow
@BOTH_WAYS
def test_a_cluster_gives_the_same_numbers(compiled):
    from distributed import Client

    options = {"save_at": [40], "replicas": 200, "compiled": compiled, "rng": 1}
    with Client(n_workers=1, threads_per_worker=1, dashboard_address="127.0.0.1:0") as client:
        there = discrete.iterate(known.td(), FALLING, client=client, **options)
    np.testing.assert_array_equal(
        there.values, discrete.iterate(known.td(), FALLING, **options).values
    )


def test_memory_does_not_grow_with_the_steps():
    def peak(steps):
        tracemalloc.start()
        discrete.iterate(RULE, FALLING, save_at=[steps], average=True, replicas=32, threads=1)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(10)
    assert peak(4 * 10**6) < 1.2 * peak(4 * 10**5)


def test_a_rule_with_no_limit_can_still_be_run():
    walk = memoryless(known.normal, [0])
    with pytest.raises(InputError, match="not stable"):
        discrete.iterate(walk, step_sizes=[0.1])
    (run,) = discrete.iterate(walk, step_sizes=[0.1], burn_in=4, rng=0)
    assert run.values.var() == pytest.approx(0.4, rel=0.03)


def test_a_step_that_is_too_long_is_named():
    with pytest.raises(DivergenceError, match="η = 2"):
        discrete.iterate(RULE, step_sizes=[2], times=[4000], replicas=2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "schedule and save_at"),
        ({"schedule": FALLING}, "schedule and save_at"),
        ({"schedule": FALLING, "save_at": [9], "step_sizes": [0.1]}, "or else"),
        ({"schedule": FALLING, "save_at": [9], "times": [1]}, "are for step_sizes"),
        ({"step_sizes": [0.1], "average": True, "times": [1]}, "in stationarity"),
        ({"step_sizes": [0.1], "times": [1], "burn_in": 1}, "not both"),
        ({"step_sizes": [0.1, -1], "times": [1]}, "above 0"),
        ({"step_sizes": [1e-13], "times": [1]}, "larger step sizes"),
    ],
)
def test_a_ladder_that_makes_no_sense_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        discrete.iterate(RULE, **options)
