"""The search, on algorithms whose law is known at every size."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from scipy import stats

import limitlab as ll
from compare.inquiry import Inquiry
from compare.pairing import Request
from compare.search import crossing
from compare.search.budget import Budget, OverBudgetError
from compare.search.climb import Search, error_share, usual_replicas
from limitlab.own.subject import FourMethods
from tests.known_crossings import KNOWN, OneDraw

NORMAL = stats.norm()
SLOW = OneDraw(lambda n: stats.norm(20 / n**0.5))


def verified(algorithm, **options):
    options = {"over": "horizon", "rng": 0, "progress": False} | options
    return ll.verify(algorithm, NORMAL, **options)


@pytest.mark.parametrize("name", KNOWN)
def test_the_size_from_which_it_agrees_is_the_true_crossing(name):
    result = verified(KNOWN[name])
    true = KNOWN[name].crossing()
    low, high = result.agrees_from_interval
    assert result.verdict == "agrees"
    assert true / 2 < result.agrees_from < 2 * true
    assert low <= result.agrees_from <= high <= result.sizes[-1]
    assert f"(95%: {low:,} to {high:,})" in result.summary


def test_an_algorithm_that_is_exact_has_no_crossing():
    result = verified(OneDraw(lambda n: NORMAL))
    assert result.agrees_from_interval == (None, result.agrees_from)
    assert result.agrees_from <= result.sizes[0]
    assert "and perhaps before" in result.summary


@pytest.mark.parametrize(
    "law",
    [
        lambda n: stats.norm(0.3 + 1 / n),
        lambda n: stats.norm(1 / n**0.5, 1.04),
        lambda n: stats.norm(0.04 - 0.6 / n**0.5),  # It is exact near n = 200.
    ],
    ids=["far off", "within the tolerance", "passing through the claim"],
)
@pytest.mark.slow
def test_a_wrong_claim_is_followed_until_it_disagrees(law):
    result = verified(OneDraw(law))
    assert (result.verdict, result.agrees_from) == ("disagrees", None)
    assert result.search.stopped_by == "verdict"


def test_only_the_last_rungs_get_many_replicas():
    result = verified(KNOWN["a shift of 3/√n"])
    assert result.replicas[0] == 4096
    assert result.replicas[-1] >= 32_768
    assert "n = 20 (4,096); 200 (4,096)" in repr(result)


def test_the_threads_and_a_larger_budget_change_nothing():
    one, other = (verified(KNOWN["a shift of 40/n"], threads=k, budget=60 * k) for k in (1, 3))
    assert repr(one) == repr(other)
    assert repr(one) != repr(verified(KNOWN["a shift of 40/n"], rng=1))


def test_ctrl_c_keeps_what_is_known():
    def interrupt(stage):
        if "n = 200,000" in stage:
            raise KeyboardInterrupt

    result = verified(SLOW, progress=interrupt)
    assert (result.verdict, result.sizes) == ("approaching", (20, 200, 2000))
    assert result.search.stopped_by == "interrupt"
    with pytest.raises(KeyboardInterrupt):
        verified(SLOW, progress=interrupt, sizes=[200, 200_000])


def test_a_spent_budget_says_what_would_come_next():
    result = verified(SLOW, budget=1e-6)
    assert (result.verdict, result.search.stopped_by) == ("approaching", "budget")
    assert "The search would next try n = 200,000, with 4,096 replicas" in result.summary


def test_a_simulation_is_stopped_by_its_own_pace():
    """Each report comes a second later, and one hundredth further."""
    watch = Budget(50, count().__next__).watching(lambda share: None, 1.0, is_first=False)
    watch(0.01)
    with pytest.raises(OverBudgetError) as stopped:
        watch(0.02)
    assert stopped.value.seconds == pytest.approx(100)
    watch = Budget(200, count().__next__).watching(lambda share: None, 1.0, is_first=False)
    for share in np.arange(1, 101) / 100:
        watch(share)


@pytest.mark.slow
def test_each_rung_has_fresh_noise_and_the_looks_share_the_error_rate():
    seeds = []
    experiment = FourMethods(algorithm=OneDraw(lambda n: stats.norm(0, 1.03)), over="horizon")
    experiment = experiment._experiment(None)

    def run(order, seed, where):
        seeds.append(seed)
        return experiment.run(order, seed, where)

    search = Search(
        replace(experiment, run=run), Inquiry(Request([], NORMAL)), 32_768, Budget(60), 0, {}
    )
    assert search.result().verdict == "disagrees"
    assert len(set(seeds)) == len(seeds) > 3
    rates = [error_share(number, is_scout=kind) for number in range(1, 999) for kind in (0, 1)]
    assert 0.99 < sum(rates) <= 1


def test_the_replicas_follow_the_tolerance():
    tolerances = (ll.Tolerance(), ll.Tolerance(ks=0.01), ll.Tolerance(ks=0.04, w1=0.1))
    assert list(map(usual_replicas, tolerances)) == [32_768, 131_072, 8192]


def test_a_hump_before_the_crossing_is_not_fitted():
    shares = {1: 0.5, 10: 6.0, 100: 4.0, 1000: 4 / 10**0.5, 10_000: 0.4}
    found = crossing.estimate([crossing.Point(n, share, 0.05) for n, share in shares.items()])
    assert found.low < 1600 < found.high < 2 * found.low


def test_nor_is_one_after_it_that_stays_within_the_tolerance():
    shares = {3: 9.0, 30: 0.9, 300: 0.2, 3000: 0.85, 30_000: 0.7}
    found = crossing.estimate([crossing.Point(n, share, 0.05) for n, share in shares.items()])
    assert found.low < 27 < found.high < 2 * found.low


@pytest.mark.slow
def test_a_gap_that_falls_like_one_over_the_logarithm_is_not_refuted():
    """Between the last three rungs its fall is lost in the noise, and its twin has settled."""
    quantiles = NORMAL.ppf((np.arange(2**17) + 0.5) / 2**17)
    sizes = [8 * 4**k for k in (0, 1, 4, 7, 10, 12, 13, 14)]

    def judged(gap):
        draws = {n: quantiles + gap(n) for n in sizes}
        return ll.judge(draws, NORMAL, over="dimension", expected_rate=0.5).verdict

    assert judged(lambda n: 1 / np.log(n)) == "inconclusive"
    assert judged(lambda n: 0.046 + n**-0.5) == "disagrees"


def test_a_size_that_the_algorithm_is_not_meant_for_is_passed_over():
    narrowing = OneDraw(lambda n: stats.norm(0, 1 - 100 / n))  # SciPy refuses a negative scale.
    result = verified(narrowing)
    assert (result.verdict, result.sizes[0]) == ("agrees", 200)
    with pytest.raises(ValueError, match="Domain error"):
        verified(narrowing, sizes=[20, 200])


def test_the_flat_top_of_a_hump_refutes_nothing():
    """The gap is the same on the second rung and the third, and gone on the fourth."""
    sizes, gaps = np.log([20, 200, 2000, 20_000]), [-0.1, 0.08, 0.08, 0]
    hump = OneDraw(lambda n: stats.norm(np.interp(np.log(n), sizes, gaps)))
    assert verified(hump).verdict == "agrees"
