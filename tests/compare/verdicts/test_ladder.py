"""What a ladder runs over changes its verdict. Its label does not."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import InputError, Run
from tests.reference import GAUSSIAN

SIZES = (4, 16, 64)
"""Long enough to disagree for a dimension, and too short for steps."""
SHIFTED = {n: np.random.default_rng(n).normal(1.5, 1, 4000) for n in SIZES}


@pytest.mark.parametrize("label", ["n", "N", "d"])
@pytest.mark.parametrize(
    ("over", "verdict"), [("dimension", "disagrees"), ("steps", "inconclusive")]
)
def test_samples_and_paths_say_what_their_sizes_are(over, verdict, label):
    options = {"over": over, "parameter": label, "expected_rate": 0.5}
    runs = [Run(x[:, None], [1], size=n) for n, x in SHIFTED.items()]
    for result in (
        compare.judge(SHIFTED, stats.norm(), **options),
        compare.check(runs, stats.norm(), **options),
    ):
        assert (result.verdict, result.checks[0].parameter) == (verdict, label)


@pytest.mark.parametrize("label", [None, "n", "d"])
def test_runs_know_their_ladder_whatever_it_is_called(label):
    options = {"ell": 1.0, "x0": "stationary", "save_at": [1], "replicas": 4000, "rng": 0}
    runs = [discrete.rwm(GAUSSIAN, dim=n, **options) for n in SIZES]
    wide = limits.OrnsteinUhlenbeck(0.48, 2.0)
    assert compare.check(runs, wide, parameter=label).verdict == "disagrees"
    with pytest.raises(InputError, match='This ladder is over="dimension"'):
        compare.check(runs, wide, over="steps")


def test_step_sizes_tend_to_zero_even_above_1():
    result = compare.judge(SHIFTED, stats.norm(), over="step size")
    assert [rung.size for rung in result.checks[0].rungs] == [64, 16, 4]


def test_an_unknown_ladder_is_refused():
    with pytest.raises(InputError, match=r"no ladder over 'dimensions'.*'dimension'"):
        compare.judge(SHIFTED, stats.norm(), over="dimensions")
