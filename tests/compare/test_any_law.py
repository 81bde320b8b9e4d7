"""Whatever a user may mean by a law is judged rightly."""

import numpy as np
import pytest

import compare


def test_a_number_is_a_point_mass():
    rng = np.random.default_rng(0)
    shares = {n: rng.binomial(n, 0.75, 2000) / n for n in (10, 1_000, 100_000)}
    right = compare.judge(shares, 0.75)
    assert (right.verdict, right.limit) == ("agrees", "Your claim: the point mass at 0.75.")
    assert compare.judge(shares, 0.6).verdict == "disagrees"
    assert compare.wasserstein([0.0, 3.0], 1).statistic == pytest.approx(1.5)
