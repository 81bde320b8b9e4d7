import numpy as np
import pytest
from scipy import stats

import compare


@pytest.mark.parametrize("law", [stats.norm(), stats.cauchy()], ids=["normal", "cauchy"])
def test_the_exponents_interval_covers_despite_a_bias(law):
    rng, covered, naive = np.random.default_rng(0), 0, 0
    for _ in range(100):
        errors = {n: law.rvs(4000, rng) * n**-0.3 * (1 + 2 * n**-0.5) for n in (10, 100, 1000)}
        found = compare.exponent(errors)
        covered += found.low <= 0.3 <= found.high
        naive += found.slopes[-1].low <= 0.3 <= found.slopes[-1].high
    assert stats.binom.cdf(covered, 100, 0.95) > 1e-4 > stats.binom.cdf(naive, 100, 0.95)
