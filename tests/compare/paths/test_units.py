"""A verdict does not depend on the origin, or on the units of the coordinates."""

import numpy as np
import pytest
from scipy import stats

import compare
from limitcore import Gaussian, InputError, Run
from limits import JumpDiffusion, OrnsteinUhlenbeck, solve
from limits.processes.simulated import Simulator

SIZES, TIMES = (10**2, 10**4, 10**6), np.array([0.5, 1.0])


def around(path, noise=1.0):
    """Runs that tend to `path(t)`, with errors of the order n^(−½)."""
    rng, means = np.random.default_rng(0), np.array([np.atleast_1d(path(t)) for t in TIMES])
    errors = rng.normal(size=(len(SIZES), 2048, *means.shape)) * noise
    return [Run(means + e / n**0.5, TIMES, size=n) for n, e in zip(SIZES, errors, strict=True)]


@pytest.mark.parametrize(("origin", "verdict"), [(0, "disagrees"), (300, "inconclusive")])
def test_a_run_that_moves_does_not_agree_with_a_limit_at_rest(origin, verdict):
    rest = OrnsteinUhlenbeck(1, 0, mean=origin)
    assert compare.check(around(lambda t: origin), rest, x0=origin).verdict == "agrees"
    assert compare.check(around(lambda t: origin - t / 2), rest, x0=origin).verdict == verdict


def test_a_gap_that_stays_is_named_with_a_tolerance_that_shows_it():
    runs, rest = around(lambda t: 299.5), OrnsteinUhlenbeck(1, 0, mean=300)
    summary = compare.check(runs, rest, x0=300).summary
    assert "stays 0.5 from the claimed point" in summary
    assert "a tolerance of 0.0008 in W₁" in summary
    strict = compare.Tolerance(w1=0.0008)
    assert compare.check(runs, rest, x0=300, tolerance=strict).verdict == "disagrees"


def test_a_claimed_number_is_held_to_a_relative_error_and_says_so():
    result = compare.judge({run.size: run.values[:, 0, 0] for run in around(lambda t: 297)}, 300)
    assert result.deciding.rungs[-1].w1.value == pytest.approx(0.01, rel=1e-3)
    assert any("relative to the claimed value" in note for note in result.notes)


def test_a_start_a_hair_from_rest_is_judged_as_one_at_rest():
    runs = around(lambda t: 2 / 3 + np.exp(-t) / 3000)
    right, wrong = (OrnsteinUhlenbeck(1, 0, mean=rest) for rest in (2 / 3, 1 / 2))
    assert compare.check(runs, right, x0=0.667).verdict == "agrees"
    assert compare.check(runs, wrong, x0=0.667).verdict == "disagrees"


def test_a_small_coordinate_without_noise_has_its_own_unit():
    sizes = np.array([1e6, 1e-4])
    runs = around(lambda t: sizes * np.exp(-t), sizes)
    right, wrong = (OrnsteinUhlenbeck(np.diag([1, rate]), np.zeros((2, 2))) for rate in (1, 2))
    assert compare.check(runs, right, x0=sizes).verdict == "agrees"
    assert compare.check(runs, wrong, x0=sizes).verdict == "disagrees"


def test_a_slow_approach_to_an_ode_asks_for_a_size_and_not_for_replicas():
    runs = around(lambda t: np.exp(-t), noise=2000)
    result = compare.check(runs, OrnsteinUhlenbeck(1, 0), x0=1)
    assert result.verdict == "approaching"
    assert 1e9 < result.deciding.would_agree_at < 1e11


def test_an_ou_process_keeps_a_small_coordinates_variance():
    process = OrnsteinUhlenbeck(np.eye(2), [[1e6, 0.8], [0.8, 1e-6]])
    assert process.law(2, x0=[0, 0]).var()[1] == pytest.approx(1e-6 * -np.expm1(-4) / 2, rel=1e-3)


@pytest.mark.slow
def test_an_equation_with_a_small_noisy_coordinate():
    standard = solve(OrnsteinUhlenbeck(np.eye(2), np.eye(2)), x0=[0, 0], save_at=TIMES, rng=0)
    runs = [Run(standard.values * [1e4, 1e-4], TIMES, size=n) for n in SIZES]
    right, wrong = (
        JumpDiffusion(drift=["-x[0]", "-x[1]"], diffusion=[1e4, s]) for s in (1e-4, 2e-4)
    )
    assert compare.check(runs, right, x0=[0, 0]).verdict == "agrees"
    assert compare.check(runs, wrong, x0=[0, 0]).verdict == "disagrees"


def test_a_cycle_that_is_back_at_its_start_needs_no_tiny_step():
    turn = JumpDiffusion(drift=["-2*pi*x[1]", "2*pi*x[0]"])
    (law,) = (simulator := Simulator(turn, 0.002, 0)).laws(0.0, np.array([1.0, 0.0]), [1.0])
    assert law.mean() == pytest.approx([1, 0], abs=1e-3)
    assert simulator.refinements[0].dt > 1e-4
    assert "had not settled" not in simulator.note


@pytest.mark.parametrize("low", [0, 1, 2500])
def test_every_atom_of_a_discrete_law_is_checked_wherever_it_lies(low):
    rng, law = np.random.default_rng(0), stats.rv_discrete(values=([low, low + 5], [0.4, 0.6]))
    atoms, noise = law.rvs(size=32_768, random_state=rng), rng.uniform(-0.1, 0.1, 32_768)
    closing = compare.judge({n: atoms + 10 * noise / n**0.5 for n in SIZES}, law)
    assert closing.verdict == "agrees"
    assert [each.name.split()[-1] for each in closing.checks[1:]] == [str(low), str(low + 5)]
    blurred = dict.fromkeys(SIZES, atoms + noise * (atoms > low))
    assert compare.judge(blurred, law).verdict == "disagrees"


def test_atoms_that_were_written_with_four_decimals_are_still_hit():
    shares = np.round(np.random.default_rng(0).binomial(3, 0.6, 32_768) / 3, 4)
    right, wrong = (
        stats.rv_discrete(values=(np.arange(4) / 3, stats.binom.pmf(range(4), 3, p)))
        for p in (0.6, 0.5)
    )
    for draws in (shares, dict.fromkeys(SIZES, shares)):
        assert compare.judge(draws, right).verdict == "agrees"
        assert compare.judge(draws, wrong).verdict == "disagrees"


def test_a_variance_that_rounding_would_lose_is_refused():
    values = np.random.default_rng(0).normal(size=(2000, 1, 2)) * [1, 1e-8]
    for claim in (
        OrnsteinUhlenbeck(np.eye(2), np.diag([2, 9e-16])),
        Gaussian([0, 0], np.diag([1, 9e-16])),
    ):
        with pytest.raises(InputError, match="Rescale"):
            compare.check(Run(values, [1]), claim)
