"""Measure a comparison's distances on one rung, down to the plain numbers that the rule needs."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from compare.distances import samples, tails
from compare.distances.draws import like
from compare.distances.means import MeanGap
from compare.distances.scalar import KS, Wasserstein
from compare.measures import Estimate, Rung
from compare.verdicts import rounding
from compare.verdicts.comparison import Comparison
from limitcore import inputs
from limitcore.adapters import Discrete
from limitcore.inputs import Array
from limitcore.laws import Simulated

_KS_FOR_A_SHIFT = 0.4
"""Of a normal law, by one standard deviation."""
_NO_VARIANCE = (
    "The other side's tails seem too heavy for a variance. So W₁ is the area between its 5% and "
    "95% quantiles alone, in units of their distance over 3.29. KS still covers the tails."
)


class Measured(NamedTuple):
    """One distance on one rung, in its unit."""

    estimate: Estimate
    standard_error: float
    at_least: float
    """The lower end of an interval at the strict level that `disagrees` needs."""
    radius: float = 0.0
    """The part of the 95% interval's radius that comes from sampling."""
    bias: float = 0.0
    """The part that comes from the limit's own numerical error."""


@dataclass(frozen=True, eq=False)
class Measurement:
    rung: Rung
    ks: Measured | None
    w1: Measured | None
    effective: float
    """The independent draws on the side that has fewer."""
    correlated: bool = False
    against_draws: bool = False
    """Whether the other side is a user's sample, and not a law."""
    sample: Array = field(default_factory=lambda: np.empty(0))
    """For pictures."""
    weights_shape: float = 0.0
    """The Pareto shape of the weights' tail, on the side where it is heavier."""
    notes: tuple[str, ...] = ()
    uninformative: str = ""
    """Why an agreement on this rung would show nothing, and what to do."""
    against_a_point: bool = False
    arbitrary_unit: bool = False


def measure(
    comparison: Comparison, index: int, size: float, level: float, seed: int
) -> Measurement:
    """`level` is the strict one."""
    design, law = comparison.designs[index] if comparison.designs else None, comparison.laws[index]
    values = inputs.array(comparison.name, comparison.samples[index])
    drawn = law if isinstance(law, samples.Observed) else None
    sample = samples.Sample.of(like(design, samples.aligned(values, law)))

    both = (design.weights if design else None, drawn.weights if drawn else None)
    weights_shape = max(map(tails.shape_of_weights, both))

    def measured(distance: KS | Wasserstein | MeanGap, unit: float) -> Measured:
        doubt = comparison.doubts[index] if comparison.doubts else 0.0
        doubt *= _KS_FOR_A_SHIFT if isinstance(distance, KS) else 1.0
        radius = distance._sampling_radius(0.95) / unit
        wider = float(np.hypot(radius, doubt)) - radius if doubt else 0.0  # They are independent.
        value, low, high = (x / unit for x in (distance.statistic, *distance.confidence_interval()))
        at_least = max(distance.confidence_interval(level).low / unit - 2 * doubt, 0.0)
        estimate = Estimate(value, max(low - wider, 0.0), high + wider)
        return Measured(
            estimate, distance.standard_error / unit, at_least, radius, distance.bias / unit
        )

    if comparison.expected:
        expected = comparison.expected[index]
        gap = measured(mean := MeanGap(sample, expected), unit := expected.unit)
        rung = Rung(
            size, len(values), unit, None, gap.estimate, None, None, mean.mean, expected.value
        )
        return Measurement(
            rung, None, gap, sample.effective, sample=values, weights_shape=weights_shape
        )
    sides, note, coarse = rounding.allow(comparison.samples, law, (sample, *samples.reference(law)))
    spread, notes, body = float(np.sqrt(law.var())), [note], sides
    # The last rung decides for all, so that distances along the ladder are of one kind.
    if isinstance(law, Simulated) and _lacks_variance(comparison) and tails.quantile_unit(law):
        (mine, theirs, twin), spread = sides, tails.quantile_unit(law)
        assert isinstance(theirs, samples.Sample)
        body = (
            tails.clipped(mine, law),
            tails.clipped(theirs, law),
            twin and tails.clipped(twin, law),
        )
        notes.append(_NO_VARIANCE)
    unit = max(spread, comparison.least_unit) or comparison.unit or abs(float(law.mean())) or 1.0
    if not (spread or comparison.unit or comparison.forecast) and law.mean():
        notes.append("A point has no spread, so W₁ is the error relative to the claimed value.")
    # An atom that is missed by a hair is a full gap in KS. Heavy tails have no use for W₁.
    smooth = comparison.use_ks and spread > 0 and not getattr(law, "atoms", False)
    largest = KS(*sides) if smooth or not np.isfinite(spread) else None
    area = Wasserstein(*body, 1, seed) if np.isfinite(spread) else None
    ks, w1 = measured(largest, 1.0) if largest else None, measured(area, unit) if area else None
    rung = Rung(
        size=size,
        replicas=len(values),
        unit=unit if w1 else None,
        ks=ks.estimate if ks else None,
        w1=w1.estimate if w1 else None,
        w2=area.of_order(2) / unit if area else None,
        pvalue=largest.pvalue if largest else None,
        effective=None if sample.plain else sample.effective,
    )
    effective = min(sample.effective, drawn.sample.effective if drawn else np.inf)
    correlated = bool(design and design.chains) or bool(drawn and not drawn.sample.plain)
    shown = values if sample.levels is None else sample.even.values
    return Measurement(
        *(rung, ks, w1, effective, correlated, bool(drawn), shown, weights_shape),
        notes=(*notes, _cut_off(sample, law)),
        uninformative=coarse,
        against_a_point=not spread,
        arbitrary_unit=comparison.arbitrary_unit,
    )


def _lacks_variance(comparison: Comparison) -> bool:
    """A forecast is of two moments, so where there is one they exist."""
    return comparison.forecast is None and tails.lacks_variance(comparison.laws[-1])


def _cut_off(sample: samples.Sample, law: object) -> str:
    if not (isinstance(law, Discrete) and law.shift % 1) or (sample.values % 1).any():
        return ""
    return (
        f"The draws are whole numbers, but the law is shifted by loc = {law.shift:g}. SciPy's rvs "
        "cuts such a fraction off. If you used it, draw without loc and add that afterwards."
    )
