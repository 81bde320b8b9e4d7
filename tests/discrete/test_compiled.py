"""Four methods give the same run whether their steps are compiled or not."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import discrete
from discrete import walk
from limitcore import FirstPassage, Maximum, TimeAverage
from tests.own_algorithms import SGD, Queue, WrightFisher
from tests.tiers import quick_only


@pytest.fixture(autouse=True)
def short_runs_are_compiled(monkeypatch):
    monkeypatch.setattr(walk, "WORTH_COMPILING", 0)


def simulated(algorithm, sizes=(50,), **options):
    return discrete.simulate(algorithm, **({"over": "horizon", "sizes": sizes, "rng": 0} | options))


class Pair(NamedTuple):
    x: np.ndarray
    rest: dict


class Counted:
    """It has no noise, so both ways must give the same numbers."""

    def start(self, size, replicas, rng):
        return Pair(
            np.zeros(replicas, int),
            {"k": np.zeros((replicas, 2), int), "on": np.ones(replicas, bool)},
        )

    def step(self, state, n, size, rng):
        x, rest = state
        if n % 3 == 0:
            rest["k"][:, 1] += n
        rest["k"][rest["on"]] += 1
        return Pair(
            x + np.sin(n) * n**-0.5 + 0.1 * (rest["k"][:, 0] / 10 <= 0.3),
            rest | {"on": ~rest["on"]},
        )

    def clock(self, n, size):
        return n / size

    def rescale(self, state, n, size):
        return np.column_stack([state.x, state.rest["k"] / size])


@pytest.mark.parametrize("burn_in", quick_only([0.0, 0.02, 0.5], 0.5))
def test_a_nested_state_and_its_functionals_are_numpys(burn_in):
    watched = {"top": Maximum(0), "mean": TimeAverage("x[0]*t"), "met": FirstPassage(20.0, 2)}
    options = {"replicas": 40, "burn_in": burn_in, "times": [0.5, 2], "functionals": watched}
    (ours,), (its,) = (simulated(Counted(), compiled=each, **options) for each in (True, False))
    assert ours.setup.compiled
    assert not its.setup.compiled
    np.testing.assert_allclose(ours.values, its.values, rtol=1e-13)
    np.testing.assert_allclose(ours.earlier, its.earlier, rtol=1e-13)
    for name in watched:
        np.testing.assert_allclose(ours.quantities[name], its.quantities[name], rtol=1e-13)


CASES = {
    "SGD": (SGD(), SGD(pull=1.2), "step size", 0.02),
    "Wright–Fisher": (WrightFisher(), WrightFisher(selection=0.8), "horizon", 100),
    "queue": (Queue(), Queue(slack=0.8), "horizon", 100),
}


@pytest.mark.parametrize("name", quick_only(CASES, "SGD"))
def test_the_law_is_numpys_on_any_threads(name):
    algorithm, twin, over, size = CASES[name]
    (ours,), (alone,) = (simulated(algorithm, [size], over=over, threads=k) for k in (3, 1))
    assert ours.setup.compiled
    assert np.array_equal(ours.values, alone.values)
    right, wrong = (
        stats.ks_2samp(ours.values.ravel(), run.values.ravel(), method="asymp").pvalue
        for each in (algorithm, twin)
        for run in simulated(each, [size], over=over, compiled=False)
    )
    assert right > 1e-3 > wrong


class Remembering(SGD):
    def step(self, x, n, h, rng):
        self.latest = n
        self.calls = getattr(self, "calls", 0) + 1
        return super().step(x, n, h, rng)


class Interacting(SGD):
    def step(self, x, n, h, rng):
        return super().step(x, n, h, rng) + (n > 30) * (x.mean() - x)


class Boxed(SGD):
    def start(self, h, replicas, rng):
        return np.zeros(replicas), None

    def step(self, state, n, h, rng):
        return super().step(state[0], n, h, rng), None

    def rescale(self, state, n, h):
        return state[0]


class Twice(Boxed):
    def start(self, h, replicas, rng):
        return (np.zeros(replicas),) * 2

    def step(self, state, n, h, rng):
        state[1][...] += 1
        return state


class Snapshot(Boxed):
    def start(self, h, replicas, rng):
        return np.zeros(replicas), np.zeros(replicas)

    def step(self, state, n, h, rng):
        x, kept = state
        kept += 2.0**-n + 2**-n
        return (kept if n == 27 else x), kept


class Overflowing(SGD):
    def start(self, h, replicas, rng):
        return np.ones(replicas, int)

    def step(self, x, n, h, rng):
        return 3 * x + 1


@pytest.mark.parametrize(
    ("algorithm", "words"),
    [
        (Remembering(), "change the algorithm itself"),
        (Interacting(), "across the replicas"),
        (Boxed(), "holds a NoneType"),
        (Twice(), "twice in the state"),
        (Snapshot(), "twice in the state"),
        (Overflowing(), "a whole number outside"),
    ],
)
def test_what_cannot_be_compiled_runs_in_numpy_and_says_why(algorithm, words):
    options = {"over": "step size", "replicas": 64}
    (run,), (plain,) = (simulated(algorithm, [0.02], compiled=c, **options) for c in (True, False))
    assert words in run.setup.in_numpy
    assert np.array_equal(run.values, plain.values)


def test_python_raises_its_own_error_for_the_steps_number():
    class Pole(SGD):
        def step(self, x, n, h, rng):
            return x + np.minimum(1, 1 / (n - 27))

    with pytest.raises(ZeroDivisionError):
        simulated(Pole(), [0.02], over="step size", replicas=64)
