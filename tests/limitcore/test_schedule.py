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
