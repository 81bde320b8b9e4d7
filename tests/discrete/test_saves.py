"""The plan of saves, and the earlier steps that each simulator gets from it."""

import math
from functools import partial

import mpmath
import numpy as np
import pytest

import discrete
from discrete.saves import EVERY_SAVE, LAST_SAVE, NO_SAVE, lags_from_a_start, plan_saves
from limitcore import InputError, ProductTarget, Quadratic, Schedule
from limitcore.schedule import clock_between
from tests.rules import linear

FALLING = Schedule(eta0=0.4, alpha=0.7)
RULE = linear([[-2.0]], [3.0], 1)
"""Its relaxation time is ½."""
FEW = {"replicas": 2, "rng": 0}


def tenths(first, last):
    return (last - first) * 0.1


def plan(steps, lag, earliest, **options):
    return plan_saves(tenths, np.array(steps), lag=lag, earliest=np.array(earliest), **options)


@pytest.mark.parametrize("lag", [1e-6, 0.05, 0.3, 2.0, np.inf])
def test_the_earlier_step_is_the_nearest_of_those_that_are_allowed(lag):
    steps = np.arange(1, 200)
    saves = plan_saves(partial(clock_between, FALLING), steps, lag=lag, earliest=steps // 4)
    times = np.cumsum([0, *(0.4 * steps**-0.7)])
    for n, earlier in zip(steps, saves.earlier, strict=True):
        misses = np.abs(times[n] - times[n // 4 : n] - min(lag, times[n]))
        assert earlier == n // 4 + misses.argmin()


def test_a_tie_goes_to_the_longer_lag_whatever_the_rounding():
    lags = (np.arange(1, 40) + 0.5) / 10
    saves = plan([100] * 39, lags, [0] * 39)
    assert (100 - saves.earlier).tolist() == list(range(2, 41))


def test_a_save_that_is_its_own_earliest_step_has_no_earlier_one():
    assert plan([1, 2], 0.5, [1, 1]).earlier.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("further", "history"),
    [(NO_SAVE, []), (LAST_SAVE, [[60, 70, 80]]), (EVERY_SAVE, [[8, 11, 14], [60, 70, 80]])],
)
def test_further_states_reach_back_eight_lags_or_to_the_earliest_step(further, history):
    saves = plan([20, 100], 0.5, [8, 25], further=further)
    assert saves.history.shape == (len(history), 3)
    assert saves.history.tolist() == history
    assert saves.stops.tolist() == sorted({15, 20, 95, 100}.union(*history))


def test_the_clock_is_not_read_before_the_earliest_step():
    def clock(first, last):
        assert (first >= 5).all()
        return tenths(first, last)

    saves = plan_saves(clock, np.array([9]), lag=9.0, earliest=np.array([5]), further=EVERY_SAVE)
    assert saves.stops[0] == 5


def test_a_lag_goes_at_most_half_way_back_to_the_start():
    assert lags_from_a_start(0.5, np.array([0, 0.5, 1, 4])).tolist() == [0, 0.25, 0.5, 0.5]


def test_a_lag_keeps_its_digits_at_the_largest_size():
    """The clock is near 10¹⁰ there, and its last digit is more than a step."""
    n = 10**15
    clock = partial(clock_between, Schedule(eta0=0.01, alpha=0.2))
    earlier = plan_saves(clock, np.array([n]), lag=0.25, earliest=np.array([n // 2])).earlier
    with mpmath.workdps(40):
        lag = mpmath.fsum(0.01 * mpmath.power(k, -0.2) for k in range(int(earlier[0]) + 1, n + 1))
    assert float(lag) == pytest.approx(0.25, abs=0.5e-5)


def test_lpsa_goes_back_half_its_shortest_relaxation_time_or_to_half_of_n():
    problem = Quadratic(2 * np.eye(2), [3, 0], constraints=[[1, 1]], noise_cov=1)
    schedule = Schedule(eta0=0.5, alpha=1, beta=0.9)
    run = discrete.lpsa(problem, schedule, save_at=[1, 1000, 10**15], **FEW)
    # The clock is ½ log n, so the lag ¼ is a factor of √e.
    assert run.earlier_times == pytest.approx([1, 606, 1e15 / math.e**0.5], rel=1e-13)
    assert run.history is None
    slow = discrete.lpsa(problem, Schedule(eta0=0.1, alpha=1), save_at=[1000], **FEW)
    assert slow.earlier_times.tolist() == [500]


def test_a_sampler_asks_for_the_same_earlier_times_in_every_dimension():
    options = {"ell": 1, "x0": "stationary", "compiled": False} | FEW
    target = ProductTarget("x**2/2")
    for dim in (3, 10):
        run = discrete.mala(target, dim=dim, save_at=[0, 0.5, 2], **options)
        assert run.asked_earlier_times.tolist() == [0, 0.25, 1.5]
        steps = run.earlier_times * dim ** (1 / 3)
        assert steps == pytest.approx(steps.round())
        assert run.history is None
    run = discrete.hmc(target, dim=3, save_at=[0, 1, 2, 5], **options)
    assert run.earlier_times.tolist() == [0, 0, 1, 4]


def test_the_average_of_a_rule_is_compared_with_step_half_of_n():
    steps = [1, 2, 3, 5, 100, 1001]
    run = discrete.iterate(RULE, FALLING, save_at=steps, average=True, **FEW)
    assert run.earlier_times.tolist() == [n // 2 for n in steps]
    assert run.setup.saves.history.shape == (0, 3)


def test_each_save_of_a_rule_under_falling_steps_has_further_states():
    saves = discrete.iterate(RULE, FALLING, save_at=[100, 10_000], **FEW).setup.saves
    assert clock_between(FALLING, saves.earlier, saves.steps) == pytest.approx(0.25, abs=0.01)
    assert saves.history[0, 0] == 25
    spans = clock_between(FALLING, saves.history[1], 10_000)
    assert spans == pytest.approx([2, 1.5, 1], abs=0.001)


def test_only_the_last_save_of_a_rule_at_a_constant_step_has_further_states():
    (run,) = discrete.iterate(RULE, step_sizes=[0.01], times=[0.2, 1], **FEW)
    assert run.earlier_times == pytest.approx([0.1, 0.75])
    assert run.history.times == pytest.approx([0.2, 0.4, 0.6, 1])


class Counter:
    """Its state is the number of its steps."""

    def __init__(self, clock):
        self.clock = clock

    def start(self, size, replicas, rng):
        return np.zeros(replicas)

    def step(self, x, n, size, rng):
        return x + 1

    def rescale(self, x, n, size):
        return x


def steps_kept(run):
    return [states[0, :, 0].tolist() for states in (run.earlier, run.history.values)]


@pytest.mark.parametrize(
    ("options", "earlier", "history"),
    [
        ({"times": [0.4, 1.6]}, [20, 110], [20, 55, 90, 159]),
        ({"burn_in": 4}, [450], [300, 350, 400, 499]),
        ({"burn_in": 4, "lag": 0.1}, [490], [420, 440, 460, 499]),
        ({"burn_in": 4, "lag": 3}, [300], [300, 350, 400, 499]),
    ],
)
def test_an_own_algorithm_keeps_clear_of_its_start(options, earlier, history):
    counter = Counter(lambda n, h: n * h)
    (run,) = discrete.simulate(counter, over="step size", sizes=[0.01], **options, **FEW)
    assert steps_kept(run) == [earlier, history]


@pytest.mark.parametrize(("lag", "earlier"), [(1, 368), (2, 250)])
def test_an_own_ladder_over_steps_stays_within_a_quarter_of_n(lag, earlier):
    """The clock log n would raise an error at step 0."""
    counter = Counter(lambda n, size: math.log(n))
    first, last = discrete.simulate(counter, over="steps", sizes=[2, 1000], lag=lag, **FEW)
    assert steps_kept(first) == [[1], [1, 1, 1, 1]]
    assert steps_kept(last) == [[earlier], [250, 354, 500, 999]]


@pytest.mark.parametrize("clock", [lambda n, size: 1.0, lambda n, size: -n])
def test_a_clock_that_does_not_increase_is_refused_on_a_ladder_over_steps(clock):
    with pytest.raises(InputError, match="clock must increase"):
        discrete.simulate(Counter(clock), over="steps", sizes=[10, 100], **FEW)
