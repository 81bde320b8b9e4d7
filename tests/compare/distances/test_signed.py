import numpy as np
import pytest
from scipy import stats

import compare


def last_rung(draws, law, **options):
    return compare.judge(draws, law, **options).checks[0].rungs[-1]


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_gaps_of_a_shift_and_of_a_stretch_are_those_of_the_formulas(unit):
    """A standard normal law has the mean absolute deviation √(2/π)."""
    z, law = np.random.default_rng(0).normal(size=200_000), stats.norm(5 * unit, unit)
    shifted, stretched = (last_rung(unit * (5 + x), law) for x in (z - 0.1, 1.1 * z))
    assert shifted.mean_gap.value == pytest.approx(-0.1, abs=0.007)
    assert stretched.mean_gap.value == pytest.approx(0, abs=0.007)
    assert stretched.spread_gap.value == pytest.approx(0.1 * (2 / np.pi) ** 0.5, abs=0.005)


@pytest.mark.parametrize("law", [stats.norm(), stats.expon(), stats.cauchy(), stats.poisson(3)])
@pytest.mark.slow
def test_the_intervals_cover_0_for_exact_draws_and_not_for_shifted_ones(law):
    rng = np.random.default_rng(0)
    rungs = [last_rung(law.rvs(2000, rng), law) for _ in range(60)]
    covered = [gap.low <= 0 <= gap.high for r in rungs for gap in (r.mean_gap, r.spread_gap)]
    assert 0.89 <= np.mean(covered) < 1
    assert last_rung(law.rvs(2000, rng) + 1, law).mean_gap.low > 0
