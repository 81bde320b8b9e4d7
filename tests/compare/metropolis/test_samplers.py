from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import (
    InputError,
    ProductTarget,
    Run,
)
from limitcore.run import recorded
from limits import JumpDiffusion
from tests.compare.outcomes import named, verdicts
from tests.reference import (
    DOUBLE_WELL,
    GAUSSIAN,
    TRANSITION,
    chains,
)


@cache
def walks():
    return chains(GAUSSIAN, 2.0, 0, keep=2)


def test_the_further_checks_agree_and_each_rejects_a_wrong_ell():
    result = compare.check(walks(), limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    further = {"acceptance rate", "log acceptance ratio"}
    assert result.verdict == "agrees"
    assert further | {"dependence of two coordinates in size"} < named(result, "agrees")
    wrong = compare.check(walks(), limits.rwm_limit(GAUSSIAN, ell=2.5, x0=2.0))
    assert further <= named(wrong, "disagrees")


@pytest.mark.slow
def test_the_autocorrelation_sees_a_clock_that_is_a_fifth_too_fast():
    runs, speed = chains(GAUSSIAN, "stationary", 0), 1.2 * 0.4795
    right, fast = (
        compare.check(runs, limits.rwm_limit(GAUSSIAN, x0="stationary", **pace))
        for pace in ({"ell": 1}, {"coefficients": (speed, 2 * speed)})
    )
    found = next(check for check in right.checks if check.name.startswith("correlation"))
    assert found.rungs[-1].expected == pytest.approx(np.exp(-0.5 * 0.479500122187))
    assert right.verdict == "agrees"
    assert "correlation of Z with its value" in named(fast, "disagrees")


def test_a_wrong_acceptance_rate_alone_decides_and_is_quoted():
    def doctored(run):
        lowered = replace(run.diagnostics, log_ratio=run.diagnostics.log_ratio - 1)
        return recorded(**vars(run) | {"diagnostics": lowered})

    result = compare.check([*map(doctored, walks())], limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert result.verdict == "inconclusive"  # No trend refutes the run's own derived limit.
    assert "acceptance rate" in named(result, "inconclusive")
    undecided = named(result, "inconclusive") | named(result, "approaching")
    assert undecided == {"acceptance rate", "log acceptance ratio"}
    rate = next(check for check in result.checks if check.name.startswith("acceptance"))
    expected = limits.rwm_coefficients(1, 3.00782962, 1).acceptance
    assert rate.rungs[-1].expected == pytest.approx(expected)
    assert f"against {expected:.3g}" in rate.reason


@pytest.mark.parametrize(
    ("second", "caught"),
    [
        (lambda x, y: y, set()),
        (lambda x, y: y + 0.3 * x, {"dependence of two coordinates"}),
        (lambda x, y: (y - 1.5) * abs(x - 1.5), {"dependence of two coordinates in size"}),
    ],
)
def test_coordinates_that_stay_dependent_disagree(second, caught):
    def own(run):
        x, y = np.moveaxis(run.values, -1, 0)
        return Run(np.stack([x, second(x, y)], axis=-1), run.times, size=run.size)

    result = compare.check([*map(own, walks())], limits.rwm_limit(GAUSSIAN, ell=1, x0=2.0))
    assert caught <= named(result, "disagrees")
    assert result.verdict == ("disagrees" if caught else "agrees")


@pytest.mark.slow
def test_a_schedule_from_a_law():
    ell, x0 = [[0, 1.5], [1, 0.6]], stats.uniform(1, 2)
    runs = chains(GAUSSIAN, x0, 0, ell)
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=ell, x0=x0)).verdict == "agrees"
    assert compare.check(runs, limits.rwm_limit(GAUSSIAN, ell=1.5, x0=x0)).verdict == "disagrees"


@pytest.mark.parametrize(
    "target",
    [GAUSSIAN, pytest.param(ProductTarget("log(cosh(x)) + x**2/4"), marks=pytest.mark.slow)],
)
@pytest.mark.slow
def test_mala_agrees_with_its_limit_and_not_with_the_walks(target):
    options = {"ell": 0.9, "x0": "stationary"}
    runs = [
        discrete.mala(target, dim=n, save_at=[1], replicas=8192, rng=0, **options)
        for n in (64, 512, 1728)
    ]
    right, wrong = (
        compare.check(runs, limit(target, **options), tolerance=0.045)
        for limit in (limits.mala_limit, limits.rwm_limit)
    )
    assert (right.verdict, wrong.verdict) == ("agrees", "disagrees")


def test_runs_and_limits_that_do_not_belong_together_are_refused():
    options = {"dim": 4, "x0": "prior", "save_at": [1], "replicas": 9, "compiled": False}
    product = limits.rwm_limit(DOUBLE_WELL, ell=1, x0=0.0)
    with pytest.raises(InputError, match="same target"):
        compare.check(discrete.rwm(TRANSITION, ell=1, **options), product)
    with pytest.raises(InputError, match="count steps"):
        compare.check(discrete.pcn(TRANSITION, step=1, **options), product)
    with pytest.raises(InputError, match=r"only from.*can run"):
        limits.mala_limit(GAUSSIAN, ell=1, x0=0.0)


@pytest.mark.slow
def test_metropolis_in_stationarity_agrees_with_its_limit():
    runs = chains(DOUBLE_WELL, "stationary", 0, sizes=(16, 64, 256))
    result = compare.check(runs, limits.rwm_limit(DOUBLE_WELL, ell=1, x0="stationary"))
    assert verdicts(result, "marginal") == verdicts(result, "dynamics") == {"agrees"}
    wrong = compare.check(runs, limits.rwm_limit(DOUBLE_WELL, ell=0.5, x0="stationary"))
    assert "disagrees" in verdicts(wrong, "dynamics")


def test_a_chain_that_has_hardly_moved_is_not_called_wrong():
    result = compare.check(
        chains(GAUSSIAN, 0.0, 0, ell=3), limits.rwm_limit(GAUSSIAN, ell=3, x0=0.0)
    )
    assert result.verdict == "inconclusive"
    assert "The limit needs about N" in result.summary
    assert "clearly off" not in result.summary


def test_a_narrow_claim_far_from_the_chain_disagrees():
    claim = limits.rwm_limit(GAUSSIAN, ell=0.1, x0=-5.0)
    assert compare.check(chains(GAUSSIAN, 2.0, 0), claim).verdict == "disagrees"


@pytest.mark.slow
def test_a_stationary_law_and_its_clock():
    runs = chains(DOUBLE_WELL, "stationary", 0, sizes=(16, 64, 256))
    a, b = limits.rwm_limit(DOUBLE_WELL, ell=1, x0="stationary").coefficients(0)[:2]

    def claim(speed):
        values = {"a": speed * a, "b": speed * b}
        return JumpDiffusion(drift="a*(x - x**3)", diffusion="sqrt(b)", parameters=values)

    assert compare.check(runs, claim(1)).verdict == "agrees"
    fast = compare.check(runs, claim(2))
    assert [c.verdict for c in fast.checks] == ["agrees", "disagrees", "disagrees"]
    assert compare.sample_paths(runs, claim(1)).limit.shape[0] == 2
