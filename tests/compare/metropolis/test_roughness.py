"""Targets with a narrow mode, on which a sampler approaches its limit slowly."""

import re
from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from compare.metropolis.diagnostics import lowest_ratio
from compare.metropolis.roughness import LogRatio
from limitcore import ProductTarget
from limitcore.metropolis.proposals import MALA, RWM
from tests.reference import DOUBLE_WELL, chains

NARROW = ProductTarget("-log(exp(-x**2/2) + 0.1*exp(-200*(x-5)**2))")


@cache
def stationary_chains():
    return chains(NARROW, "stationary", 0, replicas=8192)


def limit(x0="stationary", **options):
    return limits.rwm_limit(NARROW, x0=x0, particles=2**14, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "sampler", "proposal", "ell", "dim"),
    [
        (NARROW, discrete.rwm, RWM, 1.0, 128),
        (NARROW, discrete.rwm, RWM, 1.0, 1024),
        (DOUBLE_WELL, discrete.mala, MALA, 0.5, 64),
    ],
)
def test_the_computed_gap_is_that_of_real_proposals(target, sampler, proposal, ell, dim):
    """2¹⁴ replicas measure W₁ to about 0.01."""
    step = dim**-proposal.power
    run = sampler(target, dim=dim, ell=ell, x0="stationary", save_at=[step], replicas=2**14, rng=0)
    law = proposal.log_ratio(target, ell, target.information, target.information)
    q = (np.maximum(run.diagnostics.log_ratio[:, 0], lowest_ratio(law)) - law.mean()) / law.std()
    measured = np.abs(np.sort(q) - stats.norm.ppf((np.arange(len(q)) + 0.5) / len(q))).mean()
    ratio = LogRatio.of(target, proposal, ell)
    assert ratio.gap(dim).w1 == pytest.approx(measured, abs=0.03)
    assert ratio.gap(8 * dim).w1 != pytest.approx(measured, abs=0.03)


@pytest.mark.slow
def test_a_narrow_mode_is_named_with_the_dimension_that_it_needs():
    result = compare.check(stationary_chains(), limit(ell=1))
    (check,) = (each for each in result.checks if each.name.startswith("log acceptance"))
    assert result.verdict != "disagrees"
    assert "follows its forecast" in check.reason
    assert "narrow mode" in result.summary
    assert "clearly off" not in result.summary
    assert 4096 < check.would_agree_at < 16_384


@pytest.mark.slow
def test_the_same_limit_is_excused_when_it_is_stated_by_its_coefficients():
    drift = limit(ell=1).coefficients(0).drift
    result = compare.check(stationary_chains(), limit(coefficients=(drift, 2 * drift)))
    assert result.verdict != "disagrees"
    assert "narrow mode" in result.summary


@pytest.mark.slow
@pytest.mark.parametrize("claim", [{"ell": 0.7}, {"coefficients": (1.8, 3.6)}])
def test_a_narrow_mode_does_not_excuse_another_limit(claim):
    assert compare.check(stationary_chains(), limit(**claim)).verdict == "disagrees"


@pytest.mark.slow
def test_mala_and_a_cold_start_have_their_delay_named_too():
    options = {"ell": 0.3, "x0": "stationary", "save_at": [1], "replicas": 4096, "rng": 0}
    langevin = [discrete.mala(NARROW, dim=n, **options) for n in (8, 64, 512)]
    start = stats.norm(3, 2)
    cold = chains(NARROW, start, 0, times=[0.25], replicas=4096), limit(start, ell=1)
    for runs, derived in (cold, (langevin, limits.mala_limit(NARROW, ell=0.3))):
        result = compare.check(runs, derived)
        assert result.verdict != "disagrees"
        assert re.search(r"The limit needs (about N = \d|a size beyond any)", result.summary)
