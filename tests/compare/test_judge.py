import numpy as np
import pytest
from scipy import stats

import compare
from limitcore import Gaussian, InputError

NORMAL = stats.norm()


def shifted(shifts, sizes=(100, 1_000, 10_000), replicas=32_768, law=NORMAL):
    rng = np.random.default_rng(0)
    return {n: law.rvs(replicas, rng) + shift for n, shift in zip(sizes, shifts, strict=True)}


@pytest.mark.parametrize(
    ("shifts", "verdict", "words"),
    [
        ((0.3, 0.01, 0), "agrees", "from n = 1,000 on"),
        ((1.6, 0.5, 0.16), "approaching", "would agree near n = "),
        ((0.4, 0.4, 0.4), "disagrees", "not closing"),
        ((0.2, 0.4, 0.8), "inconclusive", "still moving"),
        ((1.4, 0.55, 0.4), "inconclusive", "level off"),
        ((0.045, 0.045, 0.045), "inconclusive", "too near the tolerance"),
    ],
)
def test_the_four_verdicts(shifts, verdict, words):
    result = compare.judge(shifted(shifts), NORMAL)
    assert result.verdict == verdict
    assert words in result.summary
    assert "Marginals only" in result.summary


def test_the_fitted_rate_and_the_size_that_would_agree():
    check = compare.judge(shifted([16 / n**0.5 for n in (100, 1_000, 10_000)]), NORMAL).checks[0]
    assert check.rate.low < 0.5 < check.rate.high < 0.53
    # KS = 0.4 × 16/√n must come down to 0.02 less the radius of 0.0075.
    assert 0.5 < check.would_agree_at / (0.4 * 16 / 0.0125) ** 2 < 2


@pytest.mark.parametrize("sizes", [(100,), (100, 10_000), (100, 300, 1_000)])
def test_a_short_ladder_cannot_disagree_and_says_so(sizes):
    result = compare.judge(shifted([0.5] * len(sizes), sizes), NORMAL)
    assert result.verdict == "inconclusive"
    assert "too short" in result.summary


def test_a_ladder_in_the_dimension_or_towards_zero():
    dimensions = shifted([0.5] * 3, (8, 32, 128))
    assert compare.judge(dimensions, NORMAL, over="dimension").verdict == "disagrees"
    steps = shifted([0.5, 0.05, 0.005], (1, 0.1, 0.01))
    assert "from h = 0.01 on" in compare.judge(steps, NORMAL, toward=0, parameter="h").summary
    assert "and growing" in compare.judge(steps, NORMAL, toward=np.inf).summary


def test_a_small_sample_leads_with_what_it_shows_and_its_advice_works():
    result = compare.judge(shifted([0] * 3, replicas=2000), NORMAL)
    assert result.verdict == "inconclusive"
    assert "too few replicas to judge. About 23,000 replicas" in result.summary
    assert "even a perfect sample" in result.notes[0]
    assert compare.judge(shifted([0] * 3, replicas=23_000), NORMAL).verdict == "agrees"


def test_tolerance_and_expected_rate_are_used():
    closing = shifted([1, 0.32, 0.1])
    assert compare.judge(closing, NORMAL).verdict == "approaching"
    assert compare.judge(closing, NORMAL, tolerance=0.1).verdict == "agrees"
    slow = shifted([4.8, 4.4, 4.3])
    assert compare.judge(slow, NORMAL, expected_rate=0.01).verdict != "disagrees"
    assert compare.judge(slow, NORMAL, expected_rate=1).verdict == "disagrees"


def test_heavy_tails_use_ks_alone_and_a_point_mass_w1_alone():
    heavy = compare.judge(shifted([0] * 3, law=stats.cauchy()), stats.cauchy())
    assert (heavy.verdict, heavy.checks[0].rungs[-1].w1) == ("agrees", None)
    narrowing = {n: 100 + x * 100 / n**0.5 for n, x in shifted([0] * 3).items()}
    point = compare.judge(narrowing, Gaussian([100], [[0]]))
    assert (point.verdict, point.checks[0].rungs[-1].ks) == ("agrees", None)
    assert point.checks[0].rungs[-1].w1.value == pytest.approx(0.008, rel=0.02)
    assert compare.judge(shifted([100] * 3), Gaussian([100], [[0]])).verdict == "disagrees"


@pytest.mark.parametrize(
    ("cov", "culprit"),
    [
        ([[4, 0, 0], [0, 1, 0], [0, 0, 0]], None),
        ([[4, 1, 0], [1, 1, 0], [0, 0, 0]], "mix"),
        ([[4, 0, 0], [0, 1, 0], [0, 0, 0.3]], "support"),
    ],
)
def test_vectors_are_checked_between_their_axes_and_off_their_support(cov, culprit):
    draws = shifted([0] * 3, law=Gaussian([0, 0, 0], cov))
    result = compare.judge(draws, Gaussian([0, 0, 0], np.diag([4, 1, 0])), expected_rate=0.5)
    assert result.verdict == ("disagrees" if culprit else "agrees")
    assert any((culprit or "") in c.name for c in result.checks if c.verdict == result.verdict)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ({}, {}, "map each size"),
        ({0: [1.0]}, {}, "above 0"),
        ({10: [np.nan]}, {}, "n = 10 has 1 NaN"),
        ({10: [1.0]}, {"tolerance": 2}, "below 1"),
        ({10: [1.0]}, {"toward": 1}, "toward"),
    ],
)
def test_bad_arguments_are_refused(samples, options, message):
    with pytest.raises(InputError, match=message):
        compare.judge(samples, NORMAL, **options)
