"""HMC's rule is undecided at the edge of its band, and its figure says when it is out of reach."""

import numpy as np
import pytest
from matplotlib import pyplot
from scipy import optimize

import compare
import figures
from tests.compare.metropolis.tuning import oracles
from tests.compare.metropolis.tuning.test_tune import gaussian

pytestmark = pytest.mark.slow


def tuned_at(rate, seed=0):
    """Tune with the length at which two leapfrog steps, the best number, accept `rate`."""
    step = optimize.brentq(lambda h: oracles.gaussian_leapfrog(20, 2)(h)[0] - rate, 0.7, 0.9)
    assert oracles.best_hamiltonian(20, 2 * step)[0] == step
    options = {"sampler": "hmc", "length": 2 * step, "rng": seed, "compiled": False}
    return compare.tune(gaussian, x0=np.zeros(20), **options)


def legend_of(tuned):
    labels = [each.get_text() for each in figures.efficiency(tuned).get_legend().get_texts()]
    (label,) = [each for each in labels if each.startswith("limit's rule")]
    pyplot.close("all")
    return label


def test_the_rule_is_undecided_at_the_edge_of_its_band():
    answers = [tuned_at(0.701, seed).rule.holds for seed in range(8)]
    # Of eight intervals of 95%, more than three miss with a probability of 0.0004.
    assert answers.count(None) >= 5


def test_a_rule_within_reach_holds_and_is_drawn_with_its_cost():
    tuned = tuned_at(0.651)
    assert (tuned.rule.holds, tuned.rule.is_reachable) == (True, True)
    assert legend_of(tuned) == "limit's rule: 0.651, loses 0.0%"


def test_a_rule_out_of_reach_is_drawn_as_such():
    tuned = compare.tune(gaussian, x0=np.zeros(3), sampler="hmc", rng=0, compiled=False)
    rate = oracles.gaussian_leapfrog(3)(1.0)[0]
    assert (tuned.rule.holds, tuned.rule.is_reachable) == (False, False)
    assert abs(tuned.rule.step_acceptance - rate) < tuned.acceptance.high - tuned.acceptance.low
    label = legend_of(tuned)
    assert f"out of reach:\nthe nearest step accepts {tuned.rule.step_acceptance:.3f}" in label
    assert "loses" not in label
    assert "share lost at 0.651" not in repr(tuned)
