import pytest

import compare
import discrete
import limitlab as ll
import limits
from limitcore import Bridge, HilbertTarget
from tests.reference import LINEAR_BRIDGE

pytestmark = pytest.mark.slow


def test_a_cold_start_agrees_at_a_size_that_only_the_reduced_chain_reaches():
    target = HilbertTarget("2**-j", "10*(x[0] + x[2] - 1)**2")
    result = ll.verify(ll.RWM(target, ell=1.7, x0=0), rng=0, progress=False)
    assert result.verdict == "agrees"
    assert result.sizes[-1] > 2000
    assert result.reduction.exact
    assert "reduced chain" in repr(result)
    twin = limits.rwm_limit(target, ell=1.87, x0=0, particles=2**15)
    assert compare.check(result._runs, twin).verdict == "disagrees"


def checked(bridge, **options):
    options |= {"ell": 1, "x0": "line", "save_at": [1], "points": [0.97], "replicas": 8192}
    runs = [discrete.rwm(bridge, dim=n, rng=0, **options) for n in (64, 1024)]
    limit = limits.rwm_limit(bridge, ell=1, x0="line", particles=2**14)
    return compare.check(runs, limit, tolerance=0.05)


def test_an_approximate_chain_counts_after_its_trials_which_are_stored(tmp_path):
    result = checked(LINEAR_BRIDGE)
    found = result.reduction
    assert result.verdict == "agrees"
    assert (found.sizes, found.modes, found.exact, found.counts) == ((1024,), 16, False, True)
    assert {"path x(0.97) at t = 1", "S at t = 1"} < set(found.trial) == set(found.doubling)
    assert "agreed with the full one" in result.summary
    ll.save(result, tmp_path)
    (loaded,) = ll.load(tmp_path).values()
    assert (loaded.reduction.trial, loaded.reduction.summary) == (found.trial, found.summary)


def test_too_few_modes_give_no_verdict_and_end_the_search():
    bridge = Bridge("exp(-4*x**2)", beta=100, ends=[-5, 5.3])
    walk = ll.RWM(bridge, ell=1.2, x0="line", points=[0.5], psi_modes=16)
    result = ll.verify(walk, sizes=[64, 1024], tolerance=0.06, rng=0, progress=False)
    assert (result.sizes, result.search.stopped_by) == ((64, 1024), "flaw")
    assert (result.verdict, result.reduction.counts) == ("inconclusive", False)
    assert "does not agree with the full chain" in result.reduction.summary
    assert "does not agree with one that keeps 32" in result.reduction.summary
    assert "psi_modes = 64" in result.summary


def test_a_search_that_insists_begins_where_the_chain_can_be_reduced():
    walk = ll.RWM(HilbertTarget("j**-2", "x[9]**2"), ell=1, method="reduced")
    result = ll.verify(walk, tolerance=0.05, rng=0, progress=False)
    assert result.verdict == "agrees"
    assert result.reduction.sizes == result.sizes
    assert result.sizes[0] == 16
