import _thread
import multiprocessing
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import discrete
import limits
from limitcore import DivergenceError, InputError, ProductTarget
from limitcore.engine import checkpoints, executor, waiting, walk
from limitcore.engine.streams import Source
from tests.processes import until
from tests.reference import DOUBLE_WELL, GAUSSIAN, QUADRATIC, TRANSITION, anes, schedule

SDE = limits.JumpDiffusion(drift="x - x**3", diffusion="1", jump_rate=3, jump_size="-x/2")
OU = limits.OrnsteinUhlenbeck([[1, 1], [0, 1]], np.eye(2))
UNEQUAL = ProductTarget("x**2/2", scales=stats.uniform(0.5, 1))
PLAN = schedule(0.8, 0.3, 0.5)
SIMULATIONS = {
    "quadratic": lambda **k: discrete.lpsa(QUADRATIC, PLAN, save_at=[7, 33], **k),
    "federated": lambda **k: discrete.lpsa(anes(), PLAN, save_at=[7, 33], **k),
    "leaps": lambda **k: discrete.lpsa(
        QUADRATIC, schedule(0.8, 0.8, 0.5), save_at=[7, 10**7], method="leaps", **k
    ),
    "rwm": lambda **k: discrete.rwm(
        DOUBLE_WELL, ell=1, dim=7, x0="stationary", save_at=[1, 3.3], **k
    ),
    "bridge": lambda **k: discrete.rwm(
        TRANSITION, ell="1 + t", dim=7, x0="stationary", save_at=[1, 3.3], **k
    ),
    "scales": lambda **k: discrete.rwm(
        UNEQUAL, ell=1, dim=7, x0="stationary", save_at=[1, 3.3], **k
    ),
    "reduced": lambda **k: discrete.rwm(
        GAUSSIAN, ell=1, dim=9, x0=stats.expon(), keep=2, save_at=[1, 3.3], **k
    ),
    "reduced bridge": lambda **k: discrete.rwm(
        TRANSITION,
        ell=1,
        dim=24,
        x0="stationary",
        save_at=[1],
        points=[0.3],
        method="reduced",
        psi_modes=16,
        **k,
    ),
    "euler": lambda **k: limits.solve(SDE, x0=0.0, save_at=[0.07, 0.4], dt=0.01, **k),
    "exact": lambda **k: limits.solve(OU, x0=[1, 2], save_at=[0.07, 0.4], **k),
}
each_simulation = pytest.mark.parametrize("simulate", SIMULATIONS.values(), ids=SIMULATIONS)


@each_simulation
def test_same_numbers_on_any_number_of_threads(simulate):
    one, two, five = (simulate(replicas=1001, rng=3, threads=n).values for n in (1, 2, 5))
    assert np.array_equal(one, two)
    assert np.array_equal(one, five)
    assert not np.array_equal(one, simulate(replicas=1001, rng=4).values)


@each_simulation
@pytest.mark.parametrize("length", [1, 3])
def test_chunking_changes_nothing(simulate, length, monkeypatch):
    whole = simulate(replicas=70, rng=3).values
    monkeypatch.setattr(walk, "LONGEST_CHUNK", length)
    assert np.array_equal(whole, simulate(replicas=70, rng=3).values)


@each_simulation
def test_more_replicas_leave_the_first_alone(simulate):
    few, many = (simulate(replicas=n, rng=3).values for n in (5, 200))
    np.testing.assert_allclose(few, many[:5], rtol=1e-13)


def test_a_generator_gives_a_seed_that_repeats_the_run():
    simulate, generator = SIMULATIONS["euler"], np.random.default_rng(0)
    first, second = (simulate(replicas=9, rng=generator) for _ in range(2))
    assert not np.array_equal(first.values, second.values)
    assert np.array_equal(first.values, simulate(replicas=9, rng=first.seed).values)


def total(seed):
    return SIMULATIONS["euler"](replicas=500, rng=seed, threads=2).values.sum()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_children_and_calling_threads_get_the_same_numbers():
    expected = [total(0), total(1)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(total, [0, 1]).get(120) == expected
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(total, [0, 1])) == expected


def test_progress_rises_to_one_and_can_stop_the_run():
    shares = []
    SIMULATIONS["rwm"](replicas=500, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1

    def interrupt(share):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        discrete.lpsa(QUADRATIC, PLAN, save_at=[10**11], threads=2, progress=interrupt)


def test_nothing_is_allocated_for_each_step():
    discrete.lpsa(QUADRATIC, PLAN, save_at=[2], replicas=1)
    tracemalloc.start()
    discrete.lpsa(QUADRATIC, PLAN, save_at=[4_000_000], replicas=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4_000_000  # Under one byte for each step.


@pytest.mark.parametrize("compiled", [True, False])
def test_an_overflow_names_its_step(compiled):
    doubling = limits.JumpDiffusion(drift="x", diffusion="0")
    with pytest.raises(
        DivergenceError, match=r"Replica 0 .* step 1,024, time 1024\. .* smaller dt"
    ):
        limits.solve(
            doubling,
            x0=1.0,
            save_at=[500, 3000],
            dt=1,
            solver="euler",
            replicas=3,
            compiled=compiled,
        )


def test_too_much_output_is_refused_before_it_is_allocated():
    with pytest.raises(InputError, match="GiB"):
        discrete.lpsa(QUADRATIC, PLAN, save_at=range(1, 1000), replicas=10**8)


def test_ctrl_c_is_answered_while_a_thread_is_busy(tmp_path):
    """`interrupt_main` wakes no wait on a lock, and neither does Ctrl-C on Windows."""
    answered, in_time = threading.Event(), []

    def compile_slowly(streams):
        time.sleep(0.05)  # The main thread now waits.
        _thread.interrupt_main()
        in_time.append(answered.wait(30))
        raise ValueError

    simulation = walk.Simulation(compile_slowly, width=1, state_size=1, overflow=str)
    with checkpoints.kept_in(tmp_path, 10), pytest.raises(KeyboardInterrupt):
        executor.simulate(simulation, [1], replicas=1, source=Source(0, "test"))
    assert waiting.left_behind()
    answered.set()
    until(lambda: not waiting.left_behind())
    assert in_time == [True]
