"""A ladder that grows between verdicts."""

from unittest import mock

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from compare.inquiry import Inquiry
from compare.pairing import Request
from compare.verdicts import ledger
from limitcore import InputError, Run
from limitcore.pooling import pooled
from tests.reference import GAUSSIAN, QUADRATIC, schedule

PLAN = schedule(0.8, 0, 1)


def sums(n, replicas=32_768, seed=0):
    draws = np.random.default_rng([n, seed]).gamma(n, size=(replicas, 1))
    return Run((draws - n) / n**0.5, [1], size=n)


def walk(dim, replicas=2048, seed=0, ell=1):
    return discrete.rwm(GAUSSIAN, ell=ell, dim=dim, x0=2, save_at=[1], replicas=replicas, rng=seed)


def iterates(n, replicas=2048, seed=0):
    return discrete.lpsa(QUADRATIC, PLAN, save_at=[n], replicas=replicas, rng=seed)


@pytest.fixture
def measured():
    """Gives the sizes of the rungs that were measured since it was last called."""
    with mock.patch.object(ledger, "measure", wraps=ledger.measure) as spy:

        def sizes():
            found = {call.args[0].size for call in spy.call_args_list}
            spy.reset_mock()
            return found

        yield sizes


@pytest.mark.parametrize(
    ("rung", "sizes", "limit"),
    [
        (sums, (4, 64, 1024), stats.norm()),
        (walk, (8, 32, 128), limits.rwm_limit(GAUSSIAN, ell=1, x0=2)),
        (iterates, (100, 300, 1000), limits.lpsa_limit(QUADRATIC, PLAN)),
    ],
)
def test_only_a_further_rung_is_measured_and_the_result_is_that_of_one_call(
    measured, rung, sizes, limit
):
    runs = [rung(size) for size in sizes]
    inquiry = Inquiry(Request(runs[:2], limit))
    inquiry.result()
    assert measured() == set(sizes[:2])
    inquiry.add(runs[2:])
    grown = inquiry.result()
    assert measured() == {sizes[2]}
    at_once = compare.check(runs, limit)
    assert grown.summary == at_once.summary
    assert [check.rungs for check in grown.checks] == [check.rungs for check in at_once.checks]


def test_further_replicas_settle_a_verdict_and_only_their_rung_is_measured_again(measured):
    inquiry = Inquiry(Request([sums(n, 2000) for n in (4, 64, 1024)], stats.norm()))
    assert inquiry.result().verdict == "inconclusive"
    measured()
    inquiry.add([sums(1024, 30_000, seed=1)])
    result = inquiry.result()
    assert (result.verdict, measured()) == ("agrees", {1024})
    assert [rung.replicas for rung in result.checks[0].rungs] == [2000, 2000, 32_000]


@pytest.mark.parametrize("rung", [walk, iterates])
def test_pooled_runs_have_every_record_of_both(rung):
    one, other = rung(32, 100, seed=1), rung(32, 60, seed=2)
    both = pooled(one, other)
    np.testing.assert_array_equal(both.values, np.concatenate([one.values, other.values]))
    records = [*vars(both).values(), *vars(both.diagnostics or both).values()]
    lengths = {len(x) for x in records if isinstance(x, np.ndarray) and len(x) >= 60}
    assert lengths == {160}


def test_replicas_of_one_seed_are_not_counted_twice():
    few, many = walk(8, 100), walk(8, 300)
    np.testing.assert_array_equal(few.values, many.values[:100])
    assert pooled(few, many).replicas == 300


def test_runs_with_other_settings_are_not_pooled():
    with pytest.raises(InputError, match="same settings"):
        pooled(walk(8, 100), walk(8, 100, seed=1, ell=2))


@pytest.mark.slow
def test_a_result_does_not_depend_on_the_threads():
    runs = [walk(dim) for dim in (8, 32)]
    claim = limits.JumpDiffusion(drift="-x/2", diffusion=1.0)
    one, two = (compare.check(runs, claim, x0=2, threads=count) for count in (1, 2))
    assert [check.rungs for check in one.checks] == [check.rungs for check in two.checks]
    with pytest.raises(InputError, match="threads"):
        compare.check(runs, claim, x0=2, threads=0)
