"""Each row of the rule, on made-up evidence. Nothing here is simulated."""

import ast
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from compare.measures import Estimate, Rung, Tolerance
from compare.verdicts import advice, rule, thresholds
from compare.verdicts.comparison import Excuse
from compare.verdicts.evidence import Evidence
from compare.verdicts.forecast_fit import ForecastFit, MomentError
from compare.verdicts.ladder import ONE_SAMPLE, Ladder
from compare.verdicts.measurement import Measured, Measurement
from compare.verdicts.rates import Decay, Fit
from limitcore.moment_gaps import MomentGap

LONG = Ladder.of([100, 1_000, 10_000])
LONE = Ladder.of([10_000])
FLAT, FALLING, CLOSE = [0.3, 0.3, 0.3], [0.8, 0.4, 0.2], [0.3, 0.04, 0.01]


def distance(value, radius):
    """Its standard error is half the radius, and the strict interval is 1.5 times as wide."""
    estimate = Estimate(value, max(value - radius, 0), value + radius)
    return Measured(estimate, radius / 2, max(value - 1.5 * radius, 0))


def seen(w1, ladder=LONG, *, ks=None, radius=0.01, draws=30_000, rate=0.5, **known):
    """By default KS is 0.4 times W₁, so that both are equally far from their tolerances."""
    sides = {
        key: known.pop(key, False) for key in ("correlated", "against_draws", "arbitrary_unit")
    }
    sides["weights_shape"] = known.pop("weights_shape", 0.0)
    measurements = []
    for i, size in enumerate(ladder.sizes):
        area = w1 and distance(w1[i], radius)
        largest = distance(ks[i] if ks else 0.4 * w1[i], 0.004 if ks else 0.4 * radius)
        rung = Rung(size, 30_000, 1.0, largest.estimate, area and area.estimate, None, None)
        measurements.append(Measurement(rung, largest, area, draws, **sides))
    return Evidence(ladder, measurements, Tolerance(), rate, 0.01, **known)


def forecast(z=0.0, size=0.0, *, end=0.0, now=0.3, exact=True, ours=True, reliable=True):
    """The run misses it by z standard errors. Its own gap falls like n^(−½), to `end`."""
    sizes = np.geomspace(1e4, 1e12, 17)
    ahead = [MomentGap(0.0, end + now * (n / 1e4) ** -0.5) for n in sizes]
    errors = [[MomentError(z, size, reliable)]]
    return ForecastFit(exact, ours, errors, now, MomentGap(0.0, end), sizes, ahead)


def one(w1, **options):
    return seen([w1], ONE_SAMPLE, **options)


ROWS = {
    "wild weights": {
        "draws that look right": one(0.01, weights_shape=0.51),
        "draws that look wrong": one(0.5, weights_shape=0.51),
    },
    "refuted": {
        "strictly beyond": one(0.066),
        "by KS alone": one(0.0, ks=[0.027]),
        "few draws, by KS": one(0.5, draws=8),
        "chains worth 10, by KS": one(0.5, draws=10, correlated=True),
        "stuck chains wholly outside the law": one(9.0, ks=[0.998], draws=2, correlated=True),
    },
    "too few": {
        "49 draws that look right": seen(CLOSE, draws=49),
        "49 draws that look wrong": seen(FLAT, draws=49),
        "49 draws that miss a forecast": seen(FLAT, draws=49, forecast=forecast(9, 0.5)),
        "few draws, by W₁ alone": one(0.5, ks=[0.0], draws=49),
        "chains worth 9": one(0.5, draws=9, correlated=True),
        "stuck chains nearly outside the law": one(9.0, ks=[0.997], draws=2, correlated=True),
        "stuck, against draws": one(9.0, ks=[1.0], draws=2, correlated=True, against_draws=True),
    },
    "faulty": {
        "just past both bounds": seen(FLAT, forecast=forecast(6.1, 0.011)),
        "even if it is near the limit": seen(CLOSE, forecast=forecast(9, 0.02)),
    },
    "leads elsewhere": {
        "just past the tolerance": seen(FALLING, forecast=forecast(end=0.051)),
        "even while it passes the claim": seen(CLOSE, forecast=forecast(end=0.5)),
        "to infinity": seen(FLAT, forecast=forecast(end=np.inf)),
    },
    "may lead elsewhere": {"one size": seen([0.3], LONE, forecast=forecast(end=0.5))},
    "uninformative": {"a lag that is too long": seen(CLOSE, uninformative="Shorten the lag.")},
    "no scale": {"a gap that stays": seen([0.01] * 3, radius=1e-4, arbitrary_unit=True)},
    "within": {
        "a gap that stays, in a real unit": seen([0.01] * 3, radius=1e-4),
        "a gap that closes on a point": seen(CLOSE, radius=1e-4, arbitrary_unit=True),
        "a point, but for rounding": seen([9e-7] * 3, radius=1e-9, arbitrary_unit=True),
        "the upper end is just inside": seen([0.3, 0.3, 0.0399]),
        "50 draws": seen(CLOSE, draws=50),
        "one size": seen([0.01], LONE),
        "one sample": one(0.01),
        "weights that still have a variance": one(0.01, weights_shape=0.49),
        "a harmless miss of the forecast": seen(CLOSE, forecast=forecast(50, 0.009)),
        "a miss that chance explains": seen(CLOSE, forecast=forecast(5.9, 0.5)),
        "a miss that few replicas carry": seen(CLOSE, forecast=forecast(9, 0.5, reliable=False)),
        "a miss of a linearised forecast": seen(CLOSE, forecast=forecast(9, 0.5, exact=False)),
        "a miss at one size": seen([0.01], LONE, forecast=forecast(9, 0.5)),
        "a wrong forecast is not followed": seen(CLOSE, forecast=forecast(5, 0.5, end=0.5)),
    },
    "on its way": {
        "flat": seen(FLAT, forecast=forecast(3.9, 0.5)),
        "rising": seen(FALLING[::-1], forecast=forecast()),
        "it ends just inside the tolerance": seen(FLAT, forecast=forecast(end=0.049)),
        "linearised, to the tolerance": seen(FLAT, forecast=forecast(50, 0.049, exact=False)),
    },
    "stalled": {
        "flat": seen(FLAT),
        "rising": seen(FALLING[::-1]),
        "strictly beyond": seen([0.066] * 3),
        "falling at a fifth of the rate": seen([0.63, 0.5, 0.4]),
        "dimensions that span 16": seen(FLAT, Ladder.of([4, 16, 64], "dimension")),
        "step sizes": seen(FLAT, Ladder.of([0.1, 0.01, 0.001])),
        "beyond its allowance": seen(FLAT, stated_excuse=Excuse(0.2, "it is early")),
        "no W₁": seen(None, ks=FLAT),
        "W₁ is drowned by heavy tails": seen(FLAT, ks=FLAT, radius=0.5),
        "a lag that is too long": seen(FLAT, uninformative="Shorten the lag."),
        "a user's own run": seen(FLAT, forecast=forecast(5, 0.5, now=0.01, ours=False)),
    },
    "falling": {
        "at over half the rate": seen(FALLING),
        "slowly, as expected": seen([0.63, 0.5, 0.4], rate=0.1),
        "two sizes": seen([0.8, 0.2], Ladder.of([100, 400])),
        "KS is all that is left": seen([0.01] * 3, ks=FALLING),
        "its excuse has run out": seen(FALLING, stated_excuse=Excuse(1, "it is early", 10_000)),
    },
    "undecided": {
        "the upper end is just outside": seen([0.0401] * 3),
        "beyond, but not strictly": seen([0.064] * 3),
        "one sample, not strictly beyond": one(0.064),
        "one size": seen([0.3], LONE),
        "one size that follows a forecast": seen([0.3], LONE, forecast=forecast()),
        "two sizes": seen([0.3, 0.3], Ladder.of([1, 10_000])),
        "steps that span 99": seen(FLAT, Ladder.of([100, 1_000, 9_900])),
        "dimensions that span 15": seen(FLAT, Ladder.of([4, 16, 60], "dimension")),
        "within its allowance": seen(FLAT, stated_excuse=Excuse(0.24, "it is early")),
        "KS under a large allowance": seen([0.01] * 3, ks=FLAT, stated_excuse=Excuse(0.06, "so")),
        "a right forecast is not followed yet": seen(FLAT, forecast=forecast(4.1, 0.5)),
        "a forecast, but no gap": seen([0.03] * 3, radius=0.04, forecast=forecast()),
        "it levels off above the tolerance": seen([2.0, 0.5, 0.35], rate=0.1),
        "its fall is within the noise": seen([0.33, 0.31, 0.3], rate=0.01),
        "it falls too early": seen(FALLING, stated_excuse=Excuse(1, "it is early", 10_001)),
    },
}
VERDICTS = {
    "disagrees": ["refuted", "faulty", "leads elsewhere", "stalled"],
    "inconclusive": [
        "wild weights",
        "too few",
        "may lead elsewhere",
        "uninformative",
        "no scale",
        "undecided",
    ],
    "approaching": ["on its way", "falling"],
    "agrees": ["within"],
}


@pytest.mark.parametrize(("row", "case"), [(row, case) for row in ROWS for case in ROWS[row]])
def test_the_row_that_decides(row, case):
    found = rule.decide(evidence := ROWS[row][case])
    assert found.name == row
    assert row in VERDICTS[found.verdict]
    assert advice.REASONS[row](evidence).endswith(".")


def test_every_row_has_cases_and_a_sentence():
    assert [row.name for row in rule.RULE] == list(ROWS) == list(advice.REASONS)


def test_agreement_starts_after_the_last_size_that_is_outside():
    assert seen([0.01, 0.3, 0.01]).agrees_from == 10_000
    assert seen([0.3, 0.01, 0.01]).agrees_from == 1_000


def test_the_size_that_would_agree_is_extrapolated_or_read_off_the_forecast():
    """A gap of 0.2 that falls like n^(−½) must come down to 0.04, and a forecast's 0.3 too."""
    assert seen([2.0, 0.2 * 10**0.5, 0.2]).would_agree_at() == 300_000  # 250,000, rounded up.
    assert seen(FLAT, forecast=forecast()).would_agree_at() == 570_000  # 562,500, rounded up.
    assert seen(FALLING, radius=0.06).would_agree_at() is None


@pytest.mark.parametrize(
    ("measured", "error", "changes", "verdict"),
    [
        (1.0, 0.01, {"replicas": 49}, "inconclusive"),
        (1.0, 0.01, {"forecast": 1.0, "true": 0.8}, "disagrees"),
        (0.975, 0.01, {}, "agrees"),
        (0.88, 0.01, {"forecast": 1.0, "exact": True}, "disagrees"),
        (0.9, 0.01, {"forecast": 1.0, "exact": True}, "inconclusive"),
        (0.97, 0.03, {"forecast": 0.97}, "inconclusive"),
        (0.8, 0.01, {"forecast": 0.84}, "approaching"),
        (0.8, 0.01, {"forecast": 0.86}, "inconclusive"),
        (0.8, 0.01, {}, "inconclusive"),
    ],
)
def test_the_rule_for_a_rate_whose_limit_is_1(measured, error, changes, verdict):
    known = {"true": 1.0, "forecast": None, "exact": False, "replicas": 10_000} | changes
    fit = Fit(measured, error, known.pop("replicas"))
    decay = Decay("x", "n^(−rate)", "", fit, 1.0, tolerance=0.05, curve=None, **known)
    assert decay.judged().verdict == verdict


def test_every_threshold_is_followed_by_its_reason():
    body = ast.parse(Path(thresholds.__file__).read_text(encoding="utf-8")).body
    followers = [b for a, b in pairwise([*body, None]) if isinstance(a, ast.Assign)]
    assert {type(each) for each in followers} == {ast.Expr}
