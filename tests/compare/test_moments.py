import numpy as np
import pytest
from scipy import stats

from compare.moments import moment_rows
from limitcore.laws import Simulated, SimulatedVector


def waits(count, never, seed):
    """Uniform on (0, 1), or else +inf."""
    x, kind = np.random.default_rng(seed).uniform(size=(2, count))
    return np.where(kind < never, np.inf, x)


@pytest.mark.parametrize(("never", "off"), [(0.3, False), (0.4, True), (0.0, True)])
def test_a_mass_at_infinity_has_a_row_and_leaves_the_moments_of_the_rest(never, off):
    rows = moment_rows(["T"], waits(20_000, never, 0)[:, None], Simulated(waits(10**6, 0.3, 1)))
    assert [row.name for row in rows] == [
        "chance that T is infinite",
        "mean of T where finite",
        "variance of T where finite",
    ]
    assert [row.claimed for row in rows] == pytest.approx([0.3, 1 / 2, 1 / 12], abs=0.002)
    assert [row.measured.value for row in rows] == pytest.approx([never, 1 / 2, 1 / 12], abs=0.01)
    assert [row.gap > 0.05 for row in rows] == [off, False, False]
    _, low, high = rows[1].measured
    assert high - low == pytest.approx(3.92 / (12 * 20_000 * (1 - never)) ** 0.5, rel=0.03)


def test_infinite_draws_against_a_finite_law_and_in_a_vector():
    x = np.column_stack([waits(500, 0, 0), waits(500, 1, 0)])
    (row,) = moment_rows(["T"], x[:, 1:], stats.expon())
    assert (row.measured.value, row.claimed) == (1, 0)
    law = SimulatedVector(np.column_stack([waits(500, 0, 1), waits(500, 0.5, 1)]))
    assert [row.name for row in moment_rows(["top", "hit"], x, law)] == [
        "mean of top",
        "variance of top",
        "chance that hit is infinite",
    ]
