"""Each row of the rule, on made-up evidence. Nothing here is simulated."""

import ast
import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from compare.distances.signed import Gap
from compare.judging import judge
from compare.measures import Estimate, Rung, Tolerance
from compare.verdicts import advice, mean_advice, projection, rule, sensitivity, thresholds
from compare.verdicts.evidence import Evidence, in_one_study
from compare.verdicts.ladder import ONE_SAMPLE, Ladder
from compare.verdicts.measurement import Measurement
from compare.verdicts.rates import Decay, Fit
from compare.verdicts.theory import Delay, Flaw, Miss, Outlook, Prediction, Standing
from limitcore.moment_gaps import MomentGap
from limits.expectation import Expectation

LONG, PAIR, LONE = (Ladder.of(sizes) for sizes in ([100, 1000, 10_000], [1000, 10_000], [10_000]))
FLAT, FALLING, CLOSE = [0.3, 0.3, 0.3], [0.8, 0.4, 0.2], [0.3, 0.04, 0.01]
OWN = Standing()
ANOTHER = Standing(differs=True, run_is_near=True, difference="Σ is 1, not 1.04")
FAR_FROM_BOTH = ANOTHER._replace(run_is_near=False)
BLIND = Flaw("Shorten the lag.", false_gap=0.0)
DRIFT = Flaw("Raise burn_in.", hides_gaps=False, false_gap=0.1)
OF_A_RUNG = ("correlated", "against_draws", "weights_shape")


def distance(value, radius, allowance=0.0):
    """Its standard error is half the radius."""
    reach = radius + allowance
    estimate = Estimate(value, max(value - reach, 0), value + reach)
    return estimate, Gap(value, radius / 1.96, radius, allowance)


def seen(shifts, ladder=LONG, *, spread=None, w1=None, ks=None, radius=0.01, **known):
    """A law that is shifted by so much on each rung. W₁ is that shift, and KS is 0.4 times it.

    `forecast` is what `forecast()` gives. With w1=False there is no W₁.
    """
    draws, error = known.pop("draws", 30_000), known.pop("error", 0.0)
    sides = {key: known.pop(key) for key in OF_A_RUNG if key in known}
    outlook, predictions = known.pop("forecast", (None, [None] * len(shifts)))
    measurements = []
    for i, size in enumerate(ladder.sizes):
        value = w1[i] if w1 else abs(shifts[i])
        area, area_gap = (None, None) if w1 is False else distance(value, radius, error)
        largest, ks_gap = distance(ks[i] if ks else 0.4 * value, 0.004 if ks else 0.4 * radius)
        measurement = Measurement(
            rung=Rung(size, 30_000, 1.0, largest, area, None, None),
            ks=ks_gap,
            w1=area_gap,
            mean=distance(shifts[i], radius, 2 * error)[1],
            spread=distance(spread[i] if spread else 0.0, 0.6 * radius)[1],
            deviation=0.8,
            width=5.0,
            effective=draws,
            prediction=predictions[i - len(shifts)],
            **sides,
        )
        measurements.append(measurement)
    known.setdefault("expected_rate", 0.5)
    parts = {"ladder": ladder, "measurements": tuple(measurements), "outlook": outlook}
    return in_one_study([Evidence(tolerance=Tolerance(), **parts, **known)])[0]


def forecast(z=0.0, size=0.0, *, now=0.3, exact=True, binding=True, reliable=True):
    """The run misses it by z standard errors. From the last rung on, its gap falls like n^(−½)."""
    sizes = np.geomspace(1e4, 1e12, 17)
    gaps = tuple(MomentGap(0.0, now * (n / 1e4) ** -0.5) for n in sizes)
    outlook = Outlook(exact=exact, binding=exact and binding, sizes=tuple(sizes), gaps=gaps)
    return outlook, [Prediction(now, (Miss(z, size, reliable),))] * 3


def one(shift, **options):
    return seen([shift], ONE_SAMPLE, **options)


def delay(gap):
    return (Delay("it is early", (gap,) * 3, closes_at=1e6),)


ROWS = {
    "invalid": {
        "wild weights that look right": one(0.01, weights_shape=0.51),
        "wild weights that look wrong": one(0.5, weights_shape=0.51),
        "49 draws that look right": seen(CLOSE, draws=49),
        "49 draws that look wrong": seen(FLAT, draws=49),
        "49 draws against another limit": seen(FLAT, draws=49, standing=ANOTHER),
        "few draws, by W₁ alone": one(0.5, ks=[0.0], draws=49),
        "chains worth 9": one(0.5, draws=9, correlated=True),
        "stuck chains nearly outside the law": one(9.0, ks=[0.997], draws=2, correlated=True),
        "stuck, against draws": one(9.0, ks=[1.0], draws=2, correlated=True, against_draws=True),
        "a match over too long a lag": seen(CLOSE, flaws=(BLIND,)),
        "a small gap that a drift explains": seen([0.037] * 3, flaws=(DRIFT,)),
        "a larger gap that a drift explains": seen([0.1] * 3, flaws=(DRIFT,)),
        "a limit that is too rough": seen([0.02] * 3, error=0.03),
    },
    "refuted": {
        "one sample, surely beyond": one(0.066),
        "one sample, by KS alone": one(0.0, ks=[0.027]),
        "few draws, by KS": one(0.5, draws=8),
        "chains worth 10, by KS": one(0.5, draws=10, correlated=True),
        "stuck chains wholly outside the law": one(9.0, ks=[0.998], draws=2, correlated=True),
        "a miss of an exact forecast": seen(FLAT, forecast=forecast(6.1, 0.011), standing=OWN),
        "such a miss near the limit": seen(CLOSE, forecast=forecast(9, 0.02), standing=OWN),
        "another limit, with no gap to see": seen([0.0] * 3, standing=ANOTHER),
        "another limit, at one size": seen([0.01], LONE, standing=ANOTHER),
        "another limit's forecast": seen(FALLING, forecast=forecast(), standing=FAR_FROM_BOTH),
        "another limit, and no excuse": seen(FLAT, standing=FAR_FROM_BOTH, delays=delay(1)),
        "flat": seen(FLAT),
        "flat inside the tolerance": seen([0.02] * 3, radius=1e-4),
        "flat below the claim": seen([-0.02] * 3, radius=1e-4),
        "flat in the spread alone": seen([0] * 3, spread=[0.03] * 3, radius=0.002),
        "flat in the shape alone": seen([0] * 3, w1=FLAT),
        "it rose, and has settled": seen([0.2, 0.29, 0.299]),
        "it fell, and has settled": seen([0.9, 0.36, 0.306]),
        "a move that is a twentieth of the gap": seen([3.2, 3.1, 3.0]),
        "too few replicas, and a gap beyond any unseen move": seen(
            [1.1] * 3, radius=0.03, draws=4000
        ),
        "dimensions that span 16": seen(FLAT, Ladder.of([4, 16, 64], "dimension")),
        "step sizes": seen(FLAT, Ladder.of([0.1, 0.01, 0.001])),
        "beyond its predicted gap": seen(FLAT, delays=delay(0.15)),
        "beyond what a drift explains": seen(FLAT, flaws=(DRIFT,)),
        "no W₁": seen([0] * 3, w1=False, ks=FLAT),
        "W₁ is drowned by heavy tails": seen(FLAT, ks=FLAT, radius=0.5),
        "a gap over too long a lag": seen(FLAT, flaws=(BLIND,)),
        "a user's own run": seen(FLAT, forecast=forecast(5, 0.5, now=0.01, binding=False)),
    },
    "another": {
        "it falls": seen(FALLING, standing=FAR_FROM_BOTH),
        "it passes the claim": seen(CLOSE, standing=FAR_FROM_BOTH),
    },
    "within": {
        "the gap closes": seen([0.3, 0.1, 0.03], radius=1e-3),
        "a fast term and a slow one": seen([0.218, 0.044, 0.013], radius=1e-4),
        "it swings about 0": seen([0.3, -0.1, 0.03], radius=1e-3),
        "a constant with three digits": seen([0.0049] * 3, radius=1e-6),
        "a gap that chance explains": seen([0.019] * 3),
        "a gap that the solver explains": seen([0.02] * 3, radius=1e-4, error=0.016),
        "a gap that is predicted": seen([0.035] * 3, forecast=forecast(now=0.03), standing=OWN),
        "a gap that closes on a point": seen(CLOSE, radius=1e-4, arbitrary_unit=True),
        "a point, but for rounding": seen([9e-7] * 3, radius=1e-9, arbitrary_unit=True),
        "the upper end is just inside": seen([0.9, 0.3, 0.0399]),
        "50 draws": seen(CLOSE, draws=50),
        "one size": seen([0.035], LONE),
        "one sample": one(0.035),
        "weights that still have a variance": one(0.01, weights_shape=0.49),
        "a drift that leaves no gap": seen(CLOSE, flaws=(DRIFT,)),
        "a harmless miss of the forecast": seen(CLOSE, forecast=forecast(50, 0.009)),
        "a miss that chance explains": seen(CLOSE, forecast=forecast(5.9, 0.5)),
        "a miss that few replicas carry": seen(CLOSE, forecast=forecast(9, 0.5, reliable=False)),
        "a miss of a linearised forecast": seen(CLOSE, forecast=forecast(9, 0.5, exact=False)),
    },
    "on its way": {
        "flat, as forecast": seen(FLAT, forecast=forecast(3.9, 0.5)),
        "rising, as forecast": seen([0.1, 0.2, 0.3], forecast=forecast()),
        "one size, as forecast": seen([0.3], LONE, forecast=forecast()),
        "linearised, to the tolerance": seen(FLAT, forecast=forecast(50, 0.049, exact=False)),
        "a derived limit's shape": seen(FLAT, forecast=forecast(now=0.0), standing=OWN),
        "falling at over half the rate": seen(FALLING),
        "falling slowly": seen([0.63, 0.5, 0.4]),
        "past the top of a hump": seen([0.2, 0.4, 0.37], expected_rate=0.1),
        "only its shape still moves, as for the prime factors of an integer": seen(
            [0.14] * 4,
            Ladder.of([1e3, 1e5, 1e7, 1e9]),
            spread=[0.4, 0.28, 0.275, 0.275],
            w1=[0.448, 0.389, 0.351, 0.326],
            radius=0.005,
        ),
        "falling on two sizes": seen([0.8, 0.2], PAIR),
        "KS is all that is left": seen([0.01] * 3, ks=FALLING),
        "inside the tolerance, by under a fifth": seen([0.039, 0.034, 0.0296], radius=1e-4),
    },
    "undecided": {
        "a small gap that stays, with noise": seen([0.03] * 3, expected_rate=0.1),
        "a small gap that levels off": seen([0.3, 0.057, 0.0327], radius=1e-3, expected_rate=0.1),
        "a small gap beyond 0": seen([-0.2, -0.09, 0.03], radius=1e-3),
        "a small gap on two sizes": seen([0.03] * 2, PAIR, radius=1e-4),
        "a small gap from a derived limit": seen([0.03] * 3, radius=1e-4, standing=OWN),
        "a small gap that is not the forecast's": seen(
            [0.03] * 3, forecast=forecast(now=0.0, exact=False), standing=OWN
        ),
        "a gap in a unit that is a convention": seen([1e-3] * 3, radius=1e-5, arbitrary_unit=True),
        "a derived limit": seen(FLAT, standing=OWN),
        "a right forecast is not followed yet": seen(FLAT, forecast=forecast(4.1, 0.5)),
        "flat while the spread moves": seen(FLAT, spread=[0.2, 0.13, 0.07]),
        "rising": seen([0.2, 0.4, 0.8]),
        "nearing the top of a hump": seen([0.4, 0.9, 1.0]),
        "flat while another gap falls fast": seen([0.1] * 3, spread=[20, 4, 0.8]),
        "a slow move on close rungs": seen(
            [0.3] * 8, Ladder.of(2.0 ** np.arange(1, 9)), spread=list(0.01 * np.arange(8))
        ),
        "too few replicas to show a move": seen(FLAT, radius=0.03, draws=4000),
        "a move that is clear only over both changes": seen([0.2] * 3, spread=[0.1, 0.083, 0.072]),
        "one sample, not surely beyond": one(0.062),
        "one size": seen([0.3], LONE),
        "two sizes": seen([0.3, 0.3], Ladder.of([1, 10_000])),
        "steps that span 99": seen(FLAT, Ladder.of([100, 1_000, 9_900])),
        "dimensions that span 15": seen(FLAT, Ladder.of([4, 16, 60], "dimension")),
        "within its predicted gap": seen(FLAT, delays=delay(0.2)),
        "KS under a large prediction": seen([0] * 3, w1=False, ks=FLAT, delays=delay(0.04)),
        "a forecast, but no gap": seen([0.03] * 3, radius=0.04, forecast=forecast()),
        "it levels off above the tolerance": seen([2.0, 0.5, 0.35], expected_rate=0.1),
        "its fall is within the noise": seen([0.33, 0.31, 0.3], expected_rate=0.01),
    },
}


@pytest.mark.parametrize(("row", "case"), [(row, case) for row in ROWS for case in ROWS[row]])
def test_the_row_that_decides(row, case):
    assert rule.decide(evidence := ROWS[row][case]).name == row
    assert advice.REASONS[row](evidence).endswith(".")


def test_every_row_and_every_refutation_has_cases_and_a_sentence():
    assert [row.name for row in rule.RULE] == list(ROWS) == list(advice.REASONS)
    used = {rule.refutation(evidence).name for evidence in ROWS["refuted"].values()}
    assert [row.name for row in rule.RULE] == list(mean_advice.REASONS)
    of_a_mean = judge({n: n**-0.5 for n in LONG.sizes}, Expectation(term="1/n"))
    used.add(rule.refutation(of_a_mean._evidence[0]).name)
    assert used == {each.name for each in rule.REFUTATIONS}


def test_the_tables_of_the_manual_are_those_of_the_code():
    page = (Path(__file__).parents[3] / "docs/verdicts.md").read_text(encoding="utf-8")

    def table(header):
        body = re.search(rf"^\| {header} \|.*\n.*\n((?:\|.*\n)+)", page, re.M)[1]
        return [tuple(line[2:-2].split(" | ")) for line in body.splitlines()]

    assert table("First row that holds") == [(r.condition, f"`{r.verdict}`") for r in rule.RULE]
    assert table("What is known") == [(each.known, each.refuted_by) for each in rule.REFUTATIONS]


def test_a_move_in_one_check_keeps_every_other_from_being_refuted():
    flat, moving = seen(FLAT), seen([0.2, 0.13, 0.07])
    assert rule.decide(in_one_study([flat, seen(CLOSE)])[0]).name == "refuted"
    assert rule.decide(in_one_study([flat, moving])[0]).name == "undecided"
    near_an_atom = seen([0.2, 0.13, 0.07], same_on_each_rung=False)
    assert rule.decide(in_one_study([flat, near_an_atom])[0]).name == "refuted"


def test_more_checks_need_a_larger_gap_before_it_is_present():
    small = seen([0.021] * 3, expected_rate=0.1)
    assert rule.decide(small).name == "undecided"
    assert rule.decide(in_one_study([small] * 20)[0]).name == "within"


def test_agreement_starts_after_the_last_size_that_is_outside():
    assert projection.agrees_from(seen([0.01, 0.3, 0.01])) == 10_000
    assert projection.agrees_from(seen([0.3, 0.01, 0.01])) == 1_000


def test_the_size_that_would_agree_is_extrapolated_or_read_off_the_forecast():
    """A gap of 0.2 that falls like n^(−½) must come down to 0.04, and a forecast's 0.3 too."""
    assert projection.would_agree_at(seen([2.0, 0.2 * 10**0.5, 0.2])) == 300_000  # 250,000.
    assert projection.would_agree_at(seen(FLAT, forecast=forecast())) == 570_000  # 562,500.
    assert projection.would_agree_at(seen(FALLING, radius=0.06)) is None
    assert projection.would_agree_at(seen(FALLING, delays=delay(0.2))) == 1e6


@pytest.mark.parametrize("shifts", [[0.0] * 3, [0.3, 0.03, 0.003], [-0.1, -0.03, -0.01]])
def test_the_error_that_would_be_noticed_is_noticed_and_half_of_it_is_not(shifts):
    error = sensitivity.noticeable_shift(seen(shifts))

    def agreeing(size):
        both = (seen(list(np.add(shifts, sign * size))) for sign in (1, -1))
        return sum(rule.decide(each).name == "within" for each in both)

    assert (agreeing(error), agreeing(error / 2) > 0) == (0, True)


@pytest.mark.parametrize(
    ("measured", "error", "changes", "verdict"),
    [
        (1.0, 0.01, {"replicas": 49}, "inconclusive"),
        (1.0, 0.01, {"forecast": 1.0, "true": 0.8}, "disagrees"),
        (0.975, 0.01, {}, "agrees"),
        (1.0, 0.001, {"forecast": 0.8, "exact": True}, "agrees"),
        (0.88, 0.01, {"forecast": 1.0, "exact": True}, "disagrees"),
        (0.9, 0.01, {"forecast": 1.0, "exact": True}, "inconclusive"),
        (0.97, 0.03, {"forecast": 0.97}, "inconclusive"),
        (0.8, 0.01, {"forecast": 0.84}, "approaching"),
        (0.8, 0.01, {"forecast": 0.86}, "inconclusive"),
        (0.8, 0.01, {}, "inconclusive"),
    ],
)
def test_a_rate_whose_limit_is_1_goes_through_the_same_rule(measured, error, changes, verdict):
    known = {"true": 1.0, "forecast": None, "exact": False, "replicas": 10_000} | changes
    fit = Fit(measured, error, known.pop("replicas"))
    decay = Decay("x", "n^(−rate)", "", fit, 1.0, tolerance=0.05, curve=None, **known)
    assert decay.judged().verdict == rule.decide(decay.evidence()).verdict == verdict


def test_every_threshold_is_followed_by_its_reason():
    body = ast.parse(Path(thresholds.__file__).read_text(encoding="utf-8")).body
    followers = [b for a, b in pairwise([*body, None]) if isinstance(a, ast.Assign)]
    assert {type(each) for each in followers} == {ast.Expr}
