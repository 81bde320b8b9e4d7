"""A forecast tells a slow approach from a wrong limit, for our samplers and for a user's own."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import ProductTarget, Run
from limitcore.run import recorded
from tests.compare.outcomes import named
from tests.reference import DOUBLE_WELL, GAUSSIAN

AT_REST = {"x0": "stationary", "rng": 0}


@cache
def langevin():
    return [discrete.mala(DOUBLE_WELL, ell=0.5, dim=n, save_at=[1], **AT_REST) for n in (8, 64)]


@pytest.mark.slow
def test_two_small_sizes_tell_a_slow_approach_from_a_wrong_ell():
    right, wrong = (
        compare.check(langevin(), limits.mala_limit(DOUBLE_WELL, ell=x)) for x in (0.5, 0.55)
    )
    assert (right.verdict, right.forecast.matches) == ("approaching", True)
    assert 512 < right.forecast.reaches_limit_at < 10**5
    assert (wrong.verdict, wrong.forecast.reaches_limit_at) == ("disagrees", None)
    assert "No size will close the gap" in wrong.summary


@pytest.mark.slow
def test_a_built_in_chain_that_misses_its_forecast_is_at_fault():
    def doctored(run):
        lowered = replace(run.diagnostics, log_ratio=run.diagnostics.log_ratio - 0.05)
        return recorded(**vars(run) | {"diagnostics": lowered})

    result = compare.check([*map(doctored, langevin())], limits.mala_limit(DOUBLE_WELL, ell=0.5))
    assert (result.verdict, result.forecast.matches) == ("disagrees", False)


@pytest.mark.slow
@pytest.mark.parametrize(("law", "ell"), [(stats.gamma(5), 2.9), (stats.beta(4, 4), 0.15)])
def test_proposals_outside_a_support_are_forecast_too(law, ell):
    runs = [discrete.rwm(law, ell=ell, dim=n, save_at=[1], **AT_REST) for n in (8, 32, 128)]
    low, high = law.support()
    assert low < runs[0].values.min() < runs[0].values.max() < high
    right, wrong = (
        compare.check(runs, limits.rwm_limit(law, ell=k * ell, x0="stationary", particles=2**16))
        for k in (1, 1.2)
    )
    assert (right.verdict, right.forecast.matches, wrong.verdict) == (
        "approaching",
        True,
        "disagrees",
    )


@pytest.mark.slow
@pytest.mark.parametrize("sampler", [discrete.rwm, discrete.hmc])
def test_compiled_and_numpy_chains_match_where_the_formula_goes_on_past_the_support(sampler):
    target = ProductTarget("x**2/2", support=(-0.5, 2))
    options = {"ell": 0.7, "dim": 3, "save_at": [6], "keep": 3, "replicas": 2048, **AT_REST}
    fast, plain = (sampler(target, compiled=each, **options).values for each in (True, False))
    np.testing.assert_allclose(fast, plain, atol=1e-9)
    assert stats.kstest(fast.ravel(), stats.truncnorm(-0.5, 2).cdf).pvalue > 1e-4


@pytest.mark.slow
def test_each_size_of_hmc_is_held_to_the_ell_that_it_rounds_to():
    runs = [
        discrete.hmc(GAUSSIAN, ell=1.5, dim=n, save_at=[1, 4], **AT_REST) for n in (16, 64, 256)
    ]
    result = compare.check(runs, limits.hmc_limit(GAUSSIAN, ell=1.5))
    assert result.verdict == "agrees"
    assert any("own ell: 2, 1.414, 1.333" in note for note in result.notes)

    def reversed_flow(run):
        """The first coordinate's sign flips at each transition, which keeps its law and Q."""
        return recorded(**vars(run) | {"earlier": -run.earlier})

    flipped = compare.check([*map(reversed_flow, runs)], limits.hmc_limit(GAUSSIAN, ell=1.5))
    assert "increment of Z" in {name[:14] for name in named(flipped, "inconclusive")}


class Walk:
    """A user's own random walk on a Gaussian, with uniform steps. It has RWM's limit."""

    def __init__(self, ell):
        self.ell = ell

    def sd(self, dim):
        return self.ell * (2 / dim) ** 0.5

    def start(self, dim, replicas, rng):
        return rng.normal(size=(replicas, dim)), None

    def step(self, state, n, dim, rng):
        x = state[0]
        y = x + self.sd(dim) * rng.uniform(-(3**0.5), 3**0.5, x.shape)
        q = np.sum(x * x - y * y, axis=1) / 2
        return np.where(np.log(rng.random((len(x), 1))) < q[:, None], y, x), q

    def clock(self, n, dim):
        return n / dim

    def rescale(self, state, n, dim):
        return state[0][:, :2]


def own(ell, sizes=(4, 16, 64), times=(0.5,), report=lambda state: state[1], **options):
    walk, ladder = Walk(ell), {"over": "dimension", "sizes": sizes, "times": times, "rng": 0}
    return discrete.simulate(walk, log_ratio=report, step_size=walk.sd, **ladder, **options)


@pytest.mark.slow
def test_an_own_sampler_gets_the_acceptance_checks_and_a_tenth_too_wide_is_caught():
    limit = limits.rwm_limit(GAUSSIAN, ell=1.68, x0="stationary")
    right = compare.check(own(1.68), limit)
    assert {"acceptance rate", "log acceptance ratio"} <= named(right, "agrees")
    assert not named(right, "disagrees")
    for factor in (1.1, 1 / 1.1):
        assert compare.check(own(1.68 * factor), limit).verdict == "disagrees"


def test_logs_of_acceptance_probabilities_are_not_taken_for_ratios():
    runs = own(1.0, sizes=(4, 8), report=lambda state: np.minimum(state[1], 0), replicas=512)
    result = compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=1.0, x0="stationary"))
    assert "acceptance rate at t = 0.5" in {check.name for check in result.checks}
    assert not any(check.name.startswith("log") for check in result.checks)
    assert any("before min(0" in note for note in result.notes)


@pytest.mark.slow
def test_an_own_hmc_may_round_its_steps_in_another_way_but_not_take_longer_ones():
    def verdict(steps_and_length):
        runs = []
        for dim in (10, 100, 600):
            steps, length = steps_and_length(dim**0.25 / 1.5)
            options = {"dim": dim, "length": length, "save_at": [1], "replicas": 8192, **AT_REST}
            run = discrete.hmc(GAUSSIAN, ell=length * dim**0.25 / steps, **options)
            reports = {"log_ratio": run.diagnostics.log_ratio, "step_size": run.step_size}
            runs.append(Run(run.values, run.times, size=dim, **reports))
        return compare.check(runs, limits.hmc_limit(GAUSSIAN, ell=1.5)).verdict

    assert verdict(lambda exact: (np.ceil(exact), 1.0)) != "disagrees"
    assert verdict(lambda exact: (round(exact), round(exact) / exact)) != "disagrees"
    assert verdict(lambda exact: (round(exact), 1.15)) == "disagrees"
