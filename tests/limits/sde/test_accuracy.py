"""An accuracy that is promised is kept, or refused."""

import re

import numpy as np
import pytest

import compare
from limitcore import InputError
from limits import JumpDiffusion, solve
from limits.sde.accuracy import twins
from limits.sde.accuracy.gaps import law_gap
from tests.sampling import Z, mean_z

CUBIC = JumpDiffusion(drift="-x**3", diffusion=1)


def test_a_gap_is_measured_in_the_spread_however_far_from_the_origin():
    a = 1e4 + np.random.default_rng(0).normal(size=(20_000, 1))
    assert law_gap(a, a + 0.1, ranges=1e6).clear == pytest.approx(0.1, rel=0.05)


def test_a_gap_shows_in_any_coordinate_and_in_the_narrowest_direction():
    rng = np.random.default_rng(0)
    a = rng.normal(size=(20_000, 30))
    assert law_gap(a, a + 0.1 * np.eye(30)[17]).clear > 0.09
    close, further = (a[:, :1] + size * a[:, 1:3] for size in (0.01, 0.012))
    assert law_gap(close, further).clear > 0.1


def test_samples_of_one_law_have_no_clear_gap():
    a, b = np.random.default_rng(0).normal(size=(2, 20_000, 3))
    gap = law_gap(a, b)
    assert gap.clear == 0 < gap.whole


@pytest.mark.slow
@pytest.mark.parametrize("solver", [None, "tamed"])
def test_a_far_start_gets_the_promised_accuracy(solver):
    run = solve(CUBIC, x0=1e6, save_at=[1], dt="auto", accuracy=0.005, solver=solver, rng=0)
    assert mean_z(run.values, 0.548) < Z < mean_z(run.values, 0.52)


@pytest.mark.slow
def test_an_accuracy_out_of_reach_is_an_error_that_names_one_in_reach(monkeypatch):
    monkeypatch.setitem(twins._MOST_WORK, True, 3e7)
    sde = JumpDiffusion(drift="-x**3", diffusion="1 + abs(x)/2")
    with pytest.raises(InputError, match=r"0\.002 is out of reach") as caught:
        sde.law(4, x0=1)
    accuracy = float(re.search(r"accuracy=([\d.]+) ", str(caught.value))[1])
    assert 0.002 < accuracy < 0.3
    assert sde.law(4, x0=1, accuracy=accuracy).std() > 0.5

    paths = solve(sde, x0=1, save_at=[4], dt=0.005, rng=0)
    result = compare.check(paths, sde)
    assert result.verdict == "inconclusive"
    assert "had not settled" in result.summary


def test_an_accuracy_beside_a_fixed_step_is_refused():
    with pytest.raises(InputError, match='only to dt="auto"'):
        solve(CUBIC, x0=0, save_at=[1], dt=0.1, accuracy=0.01)
