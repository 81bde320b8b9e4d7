"""Measure a comparison on one rung, down to the plain numbers that the rule needs.

A measurement depends on no other rung and on no error rate. So it can be stored, and it stays good
when the ladder grows.

For the signed gaps in the mean and in the spread, both sides are clipped at their 0.5% tails, or 5%
if those are heavy. Against a point, and in a check of one number, there is only the gap in the
mean.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from compare.distances import samples, signed, tails
from compare.distances.draws import Draws, like
from compare.distances.means import Expected, MeanGap
from compare.distances.samples import Sample
from compare.distances.scalar import KS, Wasserstein
from compare.distances.signed import Gap
from compare.measures import Estimate, Rung
from compare.verdicts import rounding
from compare.verdicts.comparison import Comparison, Gauge
from compare.verdicts.theory import Flaw, Prediction
from limitcore import inputs
from limitcore.adapters import Discrete
from limitcore.inputs import Array
from limitcore.laws import Distribution, Simulated

_KS_FOR_A_SHIFT = 0.4
"""Of a normal law, by one standard deviation."""
_NO_VARIANCE = (
    "The other side's tails seem too heavy for a variance. So W₁ is the area between its 5% and "
    "95% quantiles alone, in units of their distance over 3.29. KS still covers the tails."
)
_RELATIVE = "A point has no spread, so W₁ is the error relative to the claimed value."


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """All gaps but KS are in the unit of W₁."""

    rung: Rung
    ks: Gap | None = None
    w1: Gap | None = None
    mean: Gap
    spread: Gap | None = None
    """None against a point."""
    unit: float = 1.0
    deviation: float = 0.0
    """The law's mean absolute deviation, or 0 if the law has no variance to speak of."""
    width: float = 0.0
    """Of the interval to which the signed gaps were clipped."""
    effective: float
    """The independent draws on the side that has fewer."""
    correlated: bool = False
    against_draws: bool = False
    """Whether the other side is a user's sample, and not a law."""
    weights_shape: float = 0.0
    """The Pareto shape of the weights' tail, on the side where it is heavier."""
    prediction: Prediction | None = None
    flaw: Flaw | None = None


class Measured(NamedTuple):
    """A measurement, with what a result shows of it besides."""

    numbers: Measurement
    sample: Array
    law: Distribution
    notes: tuple[str, ...] = ()


class Method(NamedTuple):
    """The last rung decides how all are measured, so that their distances are of one kind."""

    gauge: Gauge
    heavy_tails: bool = False
    """Whether a law that is known through draws seems to have no variance."""
    rounded: bool = False
    """Whether a grid under the draws comes from rounding."""

    @classmethod
    def of(cls, comparison: Comparison) -> "Method":
        if comparison.expected:
            return cls(comparison.gauge)
        # A forecast is of two moments, so where there is one they exist.
        heavy = comparison.outlook is None and tails.lacks_variance(comparison.laws[-1])
        return cls(comparison.gauge, heavy, rounding.lasting_grid(comparison.samples) is not None)


class Sides(NamedTuple):
    """All that is needed to measure one check on one rung."""

    size: float
    draws: Draws
    law: Distribution
    expected: Expected | None
    error_bound: float
    prediction: Prediction | None
    time: float | None = None
    is_exact: bool = False

    @classmethod
    def of(cls, comparison: Comparison, rung: int, size: float) -> "Sides":
        draws = comparison.draws(rung)
        return cls(
            size=size,
            draws=like(draws, inputs.array(comparison.name, draws.values)),
            law=comparison.laws[rung],
            expected=comparison.expected[rung] if comparison.expected else None,
            error_bound=comparison.error_bounds[rung] if comparison.error_bounds else 0.0,
            prediction=comparison.predictions[rung] if comparison.outlook else None,
            time=comparison.times[rung] if comparison.times else None,
            is_exact=comparison.is_exact,
        )


def measure(sides: Sides, method: Method, seed: int) -> Measured:
    """Measure the distances and the signed gaps. The seed is the bootstrap's."""
    sample = Sample.of(like(sides.draws, samples.aligned(sides.draws.values, sides.law)))
    if sides.expected:
        return _of_one_number(sides, sample, sides.expected)
    return _of_a_law(sides, sample, method, seed)


def _of_one_number(sides: Sides, sample: Sample, expected: Expected) -> Measured:
    distance = MeanGap(sample, expected)
    estimate, gap = _distance(distance, expected.unit, sides.error_bound)
    side = np.sign(distance.mean.value - expected.value) * np.sign(expected.term or 1.0)
    mean = gap._replace(value=float(side * gap.value))
    rung = Rung(
        size=sides.size,
        time=sides.time,
        replicas=len(sides.draws),
        unit=expected.unit,
        ks=None,
        w1=estimate,
        w2=None,
        pvalue=None,
        mean=distance.mean,
        expected=expected.value,
        mean_gap=_interval(mean),
        limit=expected.limit,
        term=expected.term,
    )
    numbers = Measurement(
        rung=rung,
        w1=gap,
        mean=mean,
        unit=expected.unit,
        effective=np.inf if sides.is_exact else sample.effective,
        correlated=bool(sides.draws.chains),
        weights_shape=tails.shape_of_weights(sides.draws.weights),
        prediction=sides.prediction,
    )
    return Measured(numbers, sides.draws.values, sides.law)


def _of_a_law(sides: Sides, sample: Sample, method: Method, seed: int) -> Measured:
    law, gauge = sides.law, method.gauge
    whole, note, flaw = rounding.allow(law, (sample, *samples.reference(law)), method.rounded)
    notes = [note, _cut_off(sample, law)]
    body = whole
    spread = float(np.sqrt(law.var()))
    has_w1 = bool(np.isfinite(spread))
    heavy = not has_w1
    if method.heavy_tails and isinstance(law, Simulated) and tails.quantile_unit(law):
        heavy = True
        body = _clipped(whole, law)
        notes.append(_NO_VARIANCE)
    if heavy:
        spread = _quantile_spread(law, sample)
    unit = max(spread, gauge.least_unit) or gauge.unit or abs(float(law.mean())) or 1.0
    if not (spread or gauge.unit) and law.mean():
        notes.append(_RELATIVE)

    ks = w1 = ks_estimate = w1_estimate = w2 = pvalue = None
    # An atom that is missed by a hair would be a full gap in KS.
    if not has_w1 or (gauge.use_ks and spread > 0 and not getattr(law, "atoms", False)):
        largest = KS(*whole)
        ks_estimate, ks = _distance(largest, 1.0, _KS_FOR_A_SHIFT * sides.error_bound)
        pvalue = largest.pvalue
    if has_w1:
        area = Wasserstein(*body, 1, seed)
        w1_estimate, w1 = _distance(area, unit, sides.error_bound)
        w2 = area.of_order(2) / unit

    if spread:
        share = signed.CLIPPED_IF_HEAVY if heavy else signed.CLIPPED
        gaps = signed.signed_gaps(*whole, share=share, error_bound=sides.error_bound * unit)
        mean, spread_gap = gaps.mean.in_unit(unit), gaps.spread.in_unit(unit)
        deviation = 0.0 if heavy else gaps.deviation / unit
        width = gaps.width / unit
    else:
        assert w1 is not None
        mean = signed.gap_from_point(sample, law.mean(), 2 * w1.allowance * unit).in_unit(unit)
        spread_gap, deviation, width = None, 0.0, 0.0

    rung = Rung(
        size=sides.size,
        time=sides.time,
        replicas=len(sides.draws),
        unit=unit if has_w1 else None,
        ks=ks_estimate,
        w1=w1_estimate,
        w2=w2,
        pvalue=pvalue,
        effective=None if sample.plain else sample.effective,
        mean_gap=_interval(mean),
        spread_gap=_interval(spread_gap) if spread_gap else None,
    )
    reference = law if isinstance(law, samples.Observed) else None
    weights = (sides.draws.weights, reference.weights if reference else None)
    numbers = Measurement(
        rung=rung,
        ks=ks,
        w1=w1,
        mean=mean,
        spread=spread_gap,
        unit=unit,
        deviation=deviation,
        width=width,
        effective=min(sample.effective, reference.sample.effective if reference else np.inf),
        correlated=bool(sides.draws.chains) or bool(reference and not reference.sample.plain),
        against_draws=bool(reference),
        weights_shape=max(map(tails.shape_of_weights, weights)),
        prediction=sides.prediction,
        flaw=flaw,
    )
    shown = sides.draws.values if sample.levels is None else sample.even.values
    return Measured(numbers, shown, law, tuple(filter(None, notes)))


def _distance(
    distance: KS | Wasserstein | MeanGap, unit: float, error_bound: float
) -> tuple[Estimate, Gap]:
    """Give a distance in its unit, as an interval for people and as a gap for the rule."""
    value = distance.statistic / unit
    low, high = (end / unit for end in distance.confidence_interval())
    radius = distance._sampling_radius(0.95) / unit
    wider = float(np.hypot(radius, error_bound)) - radius  # The two errors are independent.
    estimate = Estimate(value, max(low - wider, 0.0), high + wider)
    allowance = distance.bias / unit + 2 * error_bound
    return estimate, Gap(value, distance.standard_error / unit, radius, allowance)


def _interval(gap: Gap) -> Estimate:
    radius = gap.radius + gap.allowance / 2
    return Estimate(gap.value, gap.value - radius, gap.value + radius)


def _clipped(sides: rounding.Samples, law: Simulated) -> rounding.Samples:
    sample, other, coarse = sides
    assert isinstance(other, Sample)
    coarse = tails.clipped(coarse, law) if coarse else None
    return tails.clipped(sample, law), tails.clipped(other, law), coarse


def _quantile_spread(law: Distribution, sample: Sample) -> float:
    """Stand in for the standard deviation of a law that has none, and may have mass at infinity."""
    spreads = (tails.quantile_unit(law), tails.quantile_unit(sample), np.ptp(sample.values), 1.0)
    return float(next(each for each in spreads if 0 < each < np.inf))


def _cut_off(sample: Sample, law: object) -> str:
    if not (isinstance(law, Discrete) and law.shift % 1) or (sample.values % 1).any():
        return ""
    return (
        f"The draws are whole numbers, but the law is shifted by loc = {law.shift:g}. SciPy's rvs "
        "cuts such a fraction off. If you used it, draw without loc and add that afterwards."
    )
