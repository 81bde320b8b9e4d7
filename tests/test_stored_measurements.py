"""The rule, on what the benchmarks of verdicts measured."""

from collections import Counter
from unittest import mock

import pytest

from benchmarks.replay import store
from compare.verdicts import thresholds


def tally(name, *, is_right):
    return Counter(study.verdict for study in store.read(name) if study.is_right == is_right)


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in store.names() if not n.startswith("calibration")])
def test_no_right_claim_disagrees_and_no_twin_agrees(name):
    assert not tally(name, is_right=True)["disagrees"]
    assert not tally(name, is_right=False)["agrees"]


@pytest.mark.slow
def test_most_outside_claims_and_twins_get_the_firm_verdict():
    assert tally("outside-claims", is_right=True)["agrees"] >= 63
    assert tally("outside-claims", is_right=False)["disagrees"] >= 60


def test_a_rule_that_ignores_moves_refutes_slow_limits():
    assert not tally("unseen-claims", is_right=True)["disagrees"]
    with mock.patch.object(thresholds, "MOVES_AHEAD", 0.0):
        assert tally("unseen-claims", is_right=True)["disagrees"]
