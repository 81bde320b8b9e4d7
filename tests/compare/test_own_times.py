"""Whole steps miss the time that is asked for, so each rung is held to the limit at its own."""

import numpy as np
import pytest
import xarray
from scipy import stats

import compare
import discrete
import figures
import limitlab
import limits
from limitcore import HilbertTarget, InputError, Run
from tests.reference import GAUSSIAN

ASKED = [0.5, 1.0]
TIMES = {4: [0.75, 1.25], 16: [0.4, 0.85], 64: [0.6, 1.1]}


def brownian(size, claimed_times=None):
    """Exact paths, so that any gap comes from the times at which they are compared."""
    times = TIMES[size]
    steps = np.random.default_rng(size).normal(size=(2**15, 2)) * np.diff(times, prepend=0) ** 0.5
    return Run(1 + steps.cumsum(axis=1), claimed_times or times, size=size, asked_times=ASKED)


@pytest.mark.parametrize(
    "claim",
    [
        limits.OrnsteinUhlenbeck(0, 1),
        pytest.param(limits.JumpDiffusion(drift="0*x", diffusion="1"), marks=pytest.mark.slow),
    ],
)
def test_exact_paths_show_no_gap_at_their_own_times_and_one_at_the_asked_times(claim):
    result = compare.check([brownian(size) for size in TIMES], claim, x0=1.0)
    assert result.verdict == "agrees"
    assert max(rung.w1.value for check in result.checks for rung in check.rungs) < 0.025
    assert {check.time for check in result.checks} == {0.5, 1.0}
    assert "increment of X from t = 0.5 to 1" in " ".join(check.name for check in result.checks)
    assert "For t = 1 that is 1.25, 0.85, 1.1." in " ".join(result.notes)
    mistimed = compare.check([brownian(size, ASKED) for size in TIMES], claim, x0=1.0)
    assert min(rung.w1.low for rung in mistimed.checks[0].rungs) > 0.05


def test_times_that_differ_need_the_asked_ones():
    runs = [Run(np.zeros((99, 2)), times, size=size) for size, times in TIMES.items()]
    with pytest.raises(InputError, match=r"same times.*asked_times"):
        compare.check(runs, stats.norm())
    with pytest.raises(InputError, match="at least the first step"):
        Run(np.zeros((99, 2)), [0, 1], asked_times=ASKED)


def cold(target, x0, sizes, save_at, **options):
    settings = {"ell": 1, "x0": x0, "save_at": save_at, "replicas": 4096, "rng": 0}
    return [discrete.rwm(target, dim=n, **settings, **options) for n in sizes]


def test_the_acceptance_of_each_rung_is_held_to_the_limit_at_its_own_time():
    limit = limits.rwm_limit(GAUSSIAN, ell=1, x0=0.0)
    runs = cold(GAUSSIAN, 0.0, (5, 21, 85), [0.5])
    result = compare.check(runs, limit)
    rate = next(check for check in result.checks if check.quantity == "acceptance rate")
    wanted = [limit.coefficients(t).acceptance for t in (3 / 5, 11 / 21, 43 / 85)]
    assert [rung.expected for rung in rate.rungs] == pytest.approx(wanted)
    times = [line.get_xdata()[0] for line in figures.course(result).lines[:3]]
    assert times == [rung.time for rung in rate.rungs] == [3 / 5, 11 / 21, 43 / 85]
    shorter = compare.check(runs[:2], limit)
    assert [check.name for check in shorter.checks] == [check.name for check in result.checks]


@pytest.mark.slow
def test_the_modes_and_s_of_each_rung_are_held_to_the_limit_at_its_own_time():
    target = HilbertTarget("j**-2")
    limit = limits.rwm_limit(target, ell=1, x0=0, particles=2**14)
    result = compare.check(cold(target, 0, (4, 13, 47), [0.35]), limit)
    times = (1 / 4, 5 / 13, 16 / 47)
    checks = {check.quantity: check for check in result.checks}
    s = [limit.s(t) for t in times]
    assert [rung.expected for rung in checks["mean of S"].rungs] == pytest.approx(s)
    # With no Ψ, mode j has the variance S/j².
    units = [rung.unit for rung in checks[target.mode_name(1)].rungs]
    assert units == pytest.approx(np.sqrt(s) / 2, rel=0.025)


@pytest.mark.parametrize("save_at", [[0.01], [0.01, 0.02, 1], [0, 0.3, 0.31]])
def test_times_that_a_small_rung_cannot_tell_apart_are_still_checked(save_at):
    runs = cold(GAUSSIAN, 2.0, (4, 32, 256), save_at)
    result = compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert result.verdict in ("inconclusive", "approaching")
    assert np.isfinite([rung.w1 for check in result.checks for rung in check.rungs]).all()
    assert sum(check.name.startswith("increment") for check in result.checks) == sum(
        t > 0 for t in save_at
    )


@pytest.mark.slow
def test_the_law_of_stationary_mala_is_exact_at_every_dimension():
    """Lines between steps would leave gaps of up to 0.1 here, which rise and fall with N."""
    options = {"ell": 1, "x0": "stationary"}
    sizes = (16, 43, 91, 216, 500)
    runs = [discrete.mala(GAUSSIAN, dim=n, save_at=[1], rng=0, **options) for n in sizes]
    result = compare.check(runs, limits.mala_limit(GAUSSIAN, **options))
    assert max(rung.w1.low for rung in result.checks[0].rungs) < 0.005
    assert result.verdict == "approaching"
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, **options)).verdict == "disagrees"


@pytest.mark.slow
def test_a_saved_result_keeps_the_asked_time_and_those_of_the_steps(tmp_path):
    runs = cold(GAUSSIAN, 0.0, (5, 21), [0.5])
    limit = limits.rwm_limit(GAUSSIAN, ell=1, x0=0.0)
    limitlab.save({"walk": compare.check(runs, limit)}, tmp_path)
    with xarray.open_dataset(tmp_path / "data/walk.nc") as stored:
        assert stored.time.values.tolist() == [0.5]
        assert stored.step_time.values.tolist() == [[3 / 5], [11 / 21]]
        np.testing.assert_array_equal(stored.state, [run.values for run in runs])
    check = limitlab.load(tmp_path)["walk"].checks[0]
    assert (check.time, [rung.time for rung in check.rungs]) == (0.5, [3 / 5, 11 / 21])
