"""Claims whose right verdict is known, and which a simpler rule or measurement gets wrong."""

import numpy as np
import pytest
from scipy import stats

import compare
import discrete
import limits
from limitcore import Gaussian, InputError, Run, UpdateRule
from limits import JumpDiffusion

REPLICAS, SIZES = 32_768, (100, 1000, 10_000)


@pytest.mark.parametrize(("penalty", "theta"), [(300, 1), (380, 1), (300, 3)])
def test_ridge_is_not_refuted_at_the_top_of_its_hump(penalty, theta):
    """√n (n x̄/(n + λ) − θ) tends to N(0, 1), but its bias grows until n = λ."""
    rng = np.random.default_rng(0)
    errors = {
        n: n**0.5 * (n / (n + penalty) * rng.normal(theta, n**-0.5, REPLICAS) - theta)
        for n in (10, 100, 1000)
    }
    result = compare.judge(errors, stats.norm())
    assert result.verdict in ("approaching", "inconclusive")
    spreads = [rung.spread_gap.value for rung in result.checks[0].rungs]
    exact = [(n / (n + penalty) - 1) * (2 / np.pi) ** 0.5 for n in errors]
    assert spreads == pytest.approx(exact, abs=0.01)


@pytest.mark.slow
def test_a_wrong_noise_floor_does_not_agree_even_if_it_is_tiny_beside_the_path():
    """|w|²/N of an OU process in N dimensions tends to r′ = −2r + 0.001."""
    rng, times = np.random.default_rng(0), np.array([0.0, 3, 6])

    def run(dim):
        risks, added = [np.ones(1024)], 0.0005 * -np.expm1(-6)
        for _ in times[1:]:
            centre = dim * risks[-1] * np.exp(-6) / added
            risks.append(added * rng.noncentral_chisquare(dim, centre) / dim)
        return Run(np.column_stack(risks), times, size=dim)

    runs = [run(dim) for dim in SIZES]
    verdicts = [
        compare.check(runs, JumpDiffusion(drift=f"-2*x + {floor}"), over="dimension").verdict
        for floor in (0.001, 0.009, 0)
    ]
    assert verdicts == ["agrees", "inconclusive", "inconclusive"]


@pytest.mark.slow
def test_an_ode_that_slides_along_a_jump_of_its_drift_is_solved():
    """Subgradient descent on |x| tends to max(x₀ − t, 0)."""
    rng = np.random.default_rng(0)
    runs = [Run(rng.normal(0, h, (64, 1)), [1], size=h) for h in (0.1, 0.01, 0.001)]
    right, slow = (
        compare.check(runs, JumpDiffusion(drift=drift), x0=0.55)
        for drift in ("-sign(x)", "-0.5*sign(x)")
    )
    assert (right.verdict, slow.verdict) == ("agrees", "disagrees")
    assert right.moments[0].claimed == pytest.approx(0, abs=1e-3)


def test_a_wrong_number_does_not_agree_far_from_the_origin():
    rng = np.random.default_rng(0)
    kelvins = {n: 273.15 + rng.gamma(n, size=2048) / n for n in SIZES}
    assert compare.judge(kelvins, 274.15).verdict == "agrees"
    assert compare.judge(kelvins, 275.15).verdict == "inconclusive"


def test_spreads_that_floating_point_cannot_hold_together_are_refused():
    draws = np.random.default_rng(0).normal(size=(REPLICAS, 2))
    assert compare.judge(draws * [1e6, 1], Gaussian([0, 0], np.diag([1e12, 1]))).verdict == "agrees"
    with pytest.raises(InputError, match=r"sample\[1\] is 1.*Rescale"):
        compare.judge(draws * [1e9, 1], Gaussian([0, 0], np.diag([1e18, 1])))


def test_a_rare_count_does_not_come_back_as_the_sum_of_the_others():
    rng, p = np.random.default_rng(0), np.array([0.6, 0.4 - 1e-6, 1e-6])
    counts = {n: (rng.multinomial(n, p, REPLICAS) - n * p) / n**0.5 for n in SIZES}
    cov = np.diag(p) - np.outer(p, p)
    result = compare.judge(counts, Gaussian(np.zeros(3), cov))
    assert (result.verdict, "sample[2] is left out" in result.summary) == ("agrees", True)
    assert compare.judge(counts, Gaussian(np.zeros(3), 1.3 * cov)).verdict != "agrees"


def test_a_law_whose_formula_gives_a_negative_variance_has_none():
    law = stats.invweibull(1.5)
    result = compare.judge(law.rvs(REPLICAS, np.random.default_rng(0)), law)
    assert (result.verdict, result.moments, result.leading.rungs[-1].w1) == ("agrees", (), None)


@pytest.mark.slow
def test_a_drift_too_small_to_matter_is_not_blamed_and_heavy_tails_are_called_a_shape():
    """Robbins and Monro's 70% quantile of an exponential law has the limit N(0, 0.35)."""

    def direction(x, memory, eta, rng):
        return 0.7 - (rng.exponential(size=x.shape) <= x), {}

    # A fifth of the way in, the variance still lacks 9%. By the end it lacks 10⁻⁵.
    rule = UpdateRule(direction, x0=[-np.log(0.3)])
    runs = discrete.iterate(rule, step_sizes=[0.3, 0.03, 0.003], burn_in=20, rng=0)
    assert compare.check(runs, limits.rule_limit(rule)).verdict == "approaching"
    heavy = compare.check(runs, stats.t(3, scale=(0.35 / 3) ** 0.5))
    assert (heavy.verdict, "another shape" in heavy.summary) == ("disagrees", True)
