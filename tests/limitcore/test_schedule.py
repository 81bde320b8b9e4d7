import numpy as np
import pytest

from limitcore import InputError, Schedule


@pytest.mark.parametrize(
    "change", [{"alpha": 1.1}, {"alpha": 0}, {"beta": -1}, {"eta0": np.nan}, {"gamma": "1"}]
)
def test_a_bad_schedule_is_refused(change):
    with pytest.raises(InputError, match=next(iter(change))):
        Schedule(**{"eta0": 1, "alpha": 1} | change)


@pytest.mark.parametrize(("alpha", "power"), [(1, 1), (0.8, 0.7), (0.6, 0)])
def test_the_clock_is_the_sum_of_the_steps(alpha, power):
    schedule, n = Schedule(eta0=0.5, alpha=alpha), np.array([0, 1, 4096, 4097, 300_000])
    terms = schedule.step_size(np.arange(1, 300_001)) ** power
    np.testing.assert_allclose(
        schedule.clock(n, power=power), [terms[:k].sum() for k in n], rtol=1e-12
    )


@pytest.mark.parametrize("offset", [0.5, 100, 3e5, 1e13])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0.5), (0.6, 0.9)])
def test_an_offset_shifts_the_steps_the_clock_and_the_projections(alpha, beta, offset):
    schedule = Schedule(eta0=30, alpha=alpha, beta=beta, gamma=4, offset=offset)
    steps = np.arange(1, 50_001)
    etas = 30 / (steps + offset) ** alpha
    chances = np.minimum(4 * etas**beta, 1)
    n = np.array([0, 1, 300, 4096, 4097, 50_000])
    np.testing.assert_allclose(schedule.step_size(steps), etas, rtol=1e-13)
    np.testing.assert_allclose(schedule.clock(n), [etas[:k].sum() for k in n], rtol=1e-11)
    np.testing.assert_allclose(schedule.projections(n), [chances[:k].sum() for k in n], rtol=1e-11)


@pytest.mark.parametrize("offset", [-1, np.inf, "1", 1e16])
def test_a_bad_offset_is_refused(offset):
    with pytest.raises(InputError, match="offset"):
        Schedule(eta0=1, alpha=1, offset=offset)
