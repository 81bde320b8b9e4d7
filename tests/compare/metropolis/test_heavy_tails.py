import re

import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import HilbertTarget
from tests.reference import GAUSSIAN


@pytest.mark.slow
@pytest.mark.parametrize("target", [GAUSSIAN, HilbertTarget("j**-2")], ids=["product", "hilbert"])
def test_a_heavy_starts_limit_is_slow_but_not_refuted_and_another_steps_is(target):
    start = stats.t(2.05)
    options = {"ell": 1, "x0": start, "save_at": [2], "replicas": 8192, "rng": 0}
    runs = [discrete.rwm(target, dim=dim, **options) for dim in (32, 128, 512)]
    right, wrong = (
        compare.check(runs, limits.rwm_limit(target, ell=ell, x0=start, particles=2**15))
        for ell in (1, 0.5)
    )
    assert (right.verdict, wrong.verdict) == ("inconclusive", "disagrees")
    share = int(re.search(r"heavy tails: (\d+)%", str(right)).group(1)) / 100
    cut = start.isf(1 / 1024)
    assert share == pytest.approx(1 - start.expect(lambda x: x**2, lb=-cut, ub=cut) / 41, abs=0.04)
