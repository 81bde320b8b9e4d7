import re

import numpy as np
import pytest

import compare
import discrete
import limits
from examples import averaged_sgd, momentum_sgd, unadjusted_langevin
from limitcore import DivergenceError, InputError
from limits import OrnsteinUhlenbeck

QUICK = {"replicas": 10_000, "rng": 0}


@pytest.mark.slow
def test_averaged_sgd_has_the_sandwich_covariance_and_not_the_noises():
    options = {"over": "steps", "sizes": [20, 200, 2000], "lag": 1} | QUICK
    runs = discrete.simulate(averaged_sgd.AveragedSGD(), **options)
    compare.assert_agrees(runs, averaged_sgd.limit, tolerance=0.05)
    plain = OrnsteinUhlenbeck(np.eye(2) / 2, averaged_sgd.MIX @ averaged_sgd.MIX.T)
    wrong = compare.check(runs, plain)
    assert wrong.verdict == "inconclusive"  # By n = 2,000 the correlations have not settled.
    assert re.search(r"variance of X\[1\] is 1\.[45] times the claim", wrong.summary)  # It is 1.45.


def test_momentum_speeds_up_the_clock_and_its_exponent_is_found():
    ladder = momentum_sgd.ladder | QUICK
    runs = discrete.simulate(momentum_sgd.Momentum(0.5), **ladder)
    result = compare.assert_agrees(runs, momentum_sgd.limit, tolerance=0.05)
    assert [rung.size for rung in result.checks[0].rungs] == [0.2, 0.02, 0.002]
    slow = compare.check(runs, OrnsteinUhlenbeck(0.5, 1), tolerance=0.05)
    assert {check.kind for check in slow.checks if check.verdict != "agrees"} == {"dynamics"}
    assert "as if its clock ran 2 times too fast" in slow.summary
    found = compare.exponent(discrete.simulate(momentum_sgd.Momentum(0), **ladder))
    assert 0.4 < found.low < 0.5 < found.high < 0.6


def test_too_short_a_burn_in_is_named_and_does_not_disagree():
    ladder = momentum_sgd.ladder | QUICK | {"burn_in": lambda h: 0.01, "times": [0.6]}
    result = compare.check(
        discrete.simulate(momentum_sgd.Momentum(0.5), **ladder), momentum_sgd.limit
    )
    assert result.verdict == "inconclusive"
    assert "Raise burn_in" in result.summary


@pytest.mark.slow
def test_langevin_follows_its_diffusion_from_its_start():
    ladder = unadjusted_langevin.ladder | QUICK | {"times": [1]}
    runs = discrete.simulate(unadjusted_langevin.Langevin(), **ladder)
    result = compare.assert_agrees(runs, unadjusted_langevin.limit, tolerance=0.06)
    assert result._paths()[0].run[:, 0].tolist() == [3, 3]
    cold = limits.JumpDiffusion(drift="2*tanh(2*x) - x", diffusion="1")
    assert compare.check(runs, cold, tolerance=0.03).verdict == "disagrees"


class Walk:
    """Donsker's, with a state of N coordinates."""

    def start(self, size, replicas, rng):
        return {"x": np.zeros((replicas, size))}

    def step(self, state, n, size, rng):
        state["x"][:, n % size] += rng.exponential(size=len(state["x"])) - 1
        return state

    def clock(self, n, size):
        return n / size

    def rescale(self, state, n, size):
        return state["x"].sum(axis=1) / size**0.5


def test_a_ladder_over_dimension_is_the_same_on_any_threads():
    options = {"over": "dimension", "sizes": [4, 32, 256], "replicas": 9000, "rng": 0}
    one, two = (discrete.simulate(Walk(), threads=n, **options) for n in (1, 2))
    np.testing.assert_array_equal(one[-1].values, two[-1].values)
    assert len(np.unique(one[-1].values)) == 9000
    result = compare.check(one, OrnsteinUhlenbeck(0, 1), tolerance=0.04)
    assert (result.verdict, result.checks[0].parameter) == ("agrees", "N")
    assert compare.check(one, OrnsteinUhlenbeck(0, 2)).verdict == "disagrees"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clock": None}, "needs a method clock"),
        ({"step": lambda self, state, rng: state}, r"must take \(state, n, size, rng\)"),
        ({"step": lambda *_: None}, "must return the state"),
        ({"step": lambda _, s, n, size, rng: {"x": s["x"] + rng.normal(size=size)}}, "same noise"),
        ({"clock": lambda *_: 0.0}, "does not reach"),
        ({"clock": lambda _, n, size: -n}, "must increase"),
        ({"rescale": lambda _, s, n, size: s["x"].T}, "replicas first"),
        ({"rescale": lambda _, s, n, size: s["x"]}, "same ones at every size"),
    ],
)
def test_a_slip_in_the_protocol_is_named(change, message):
    with pytest.raises(InputError, match=message):
        discrete.simulate(type("Odd", (Walk,), change)(), over="dimension", sizes=[2, 4])


def test_an_overflow_names_its_step_and_size():
    ladder = {"over": "step size", "sizes": [50], "times": [20_000], "replicas": 40}
    with pytest.raises(DivergenceError, match="at size 50"):
        discrete.simulate(unadjusted_langevin.Langevin(), **ladder)


def test_a_sampler_reports_the_log_ratio_of_the_step_before_each_save():
    class Counting(Walk):
        def step(self, state, n, size, rng):
            return super().step(state, n, size, rng) | {"q": np.array([-n, np.nan, -np.inf, 1])}

    options = {"over": "dimension", "sizes": [2, 4], "times": [1, 2], "replicas": 4, "rng": 0}
    reports = {"log_ratio": lambda state: state["q"], "step_size": lambda size: 1 / size}
    plain, runs = (discrete.simulate(Counting(), **options, **more) for more in ({}, reports))
    np.testing.assert_array_equal(runs[1].values, plain[1].values)
    assert runs[1].diagnostics.log_ratio[0].tolist() == [-4, -8]
    assert runs[0].acceptance == pytest.approx((1 + np.exp([-2, -4])) / 4)
    assert ([run.step_size for run in runs], plain[0].diagnostics) == ([0.5, 0.25], None)
    with pytest.raises(InputError, match="summed over its coordinates"):
        discrete.simulate(Counting(), **options, log_ratio=lambda state: state["x"])
