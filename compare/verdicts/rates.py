"""The rate at which a mean square falls, with its interval and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from compare.distances.signed import Gap
from compare.measures import Estimate, Rung, Tolerance
from compare.summaries import Curve, Rate
from compare.verdicts import rule
from compare.verdicts.evidence import Evidence
from compare.verdicts.ladder import Ladder
from compare.verdicts.measurement import Measurement
from compare.verdicts.theory import Miss, Outlook, Prediction, Standing
from compare.verdicts.thresholds import FAULT_Z, FEWEST_DRAWS
from limitcore.inputs import Array


class Fit(NamedTuple):
    rate: float
    error: float
    replicas: int

    def interval(self, level: float = 0.95) -> Estimate:
        radius = float(stdtrit(self.replicas - 1, (1 + level) / 2)) * self.error
        return Estimate(self.rate, self.rate - radius, self.rate + radius)


def decay_rate(x: Array, means: Array) -> Array:
    """Minus the least-squares slope of log(means) against x, along the last axis."""
    centred = x - x.mean()
    return -np.log(np.maximum(means, 1e-300)) @ centred / (centred @ centred)


def fit(x: Array, squares: Sequence[Array]) -> Fit:
    """From the replicas' values at each x.

    Points that share replicas are correlated, so the error is a jackknife's over whole replicas.
    """
    count = min(map(len, squares))
    values = np.column_stack([column[:count] for column in squares])
    left_out = decay_rate(x, (values.sum(axis=0) - values) / (count - 1))
    error = float(np.sqrt(count - 1) * left_out.std())
    return Fit(float(decay_rate(x, values.mean(axis=0))), error, count)


def mean_estimate(values: Array) -> Estimate:
    """The interval is symmetric on a log scale."""
    mean, count = float(values.mean()), len(values)
    spread = (values / (mean or 1.0)).std(ddof=1) / np.sqrt(count)
    factor = float(np.exp(stdtrit(count - 1, 0.975) * spread))
    return Estimate(mean, mean / factor, mean * factor)


@dataclass(frozen=True, eq=False)
class Decay:
    """A mean square, and what each side says about its fall."""

    name: str
    law: str
    """Such as "n^(−rate)"."""
    span: str
    fit: Fit
    predicted: float
    true: float | None
    """The limit rate of the model that was run, which need not be the one that is claimed."""
    forecast: float | None
    exact: bool
    """Whether the forecast is, and the replicas are enough to hold the run to it."""
    tolerance: float
    curve: Curve

    def judged(self) -> Rate:
        """Put the rate to the rule, as a check of one number on one rung."""
        seen = self.evidence()
        row = rule.decide(seen)
        measured = self.fit.interval()
        reason = (
            f"It falls like {self.law}, at a rate of {measured} {self.span}. The limit's rate is "
            f"{self.predicted:.3g}{self._clause(row, seen)}"
        )
        return Rate(
            name=self.name,
            verdict=row.verdict,
            reason=reason,
            measured=measured,
            predicted=self.predicted,
            forecast=self.forecast,
            tolerance=self.tolerance,
            curve=self.curve,
            _evidence=seen,
        )

    def evidence(self) -> Evidence:
        """The unit is such that the rate's tolerance becomes that of W₁."""
        tolerance, measured = Tolerance(), self.fit.interval()
        unit = self.tolerance / tolerance.w1
        radius = measured.high - measured.value
        gap = Gap(measured.value - self.predicted, self.fit.error, radius).in_unit(unit)
        size = abs(gap.value)
        distance = Estimate(size, max(size - gap.radius, 0.0), size + gap.radius)
        prediction = outlook = standing = None
        if self.forecast is not None:
            miss = abs(measured.value - self.forecast)
            # Whatever its forecast, a run that falls at the limit's own rate is not at fault.
            reliable = size - FAULT_Z * gap.standard_error > tolerance.w1
            misses = (Miss(miss / max(self.fit.error, 1e-300), miss / unit, reliable),)
            prediction = Prediction(abs(self.forecast - self.predicted) / unit, misses)
            outlook = Outlook(binding=self.exact)
        if self.true is not None:
            standing = Standing(differs=abs(self.true - self.predicted) > self.tolerance + 1e-9)
        measurement = Measurement(
            rung=Rung(1, self.fit.replicas, unit, ks=None, w1=distance, w2=None, pvalue=None),
            w1=gap._replace(value=size),
            mean=gap,
            effective=self.fit.replicas,
            prediction=prediction,
        )
        return Evidence(
            ladder=Ladder([1]),
            measurements=(measurement,),
            tolerance=tolerance,
            outlook=outlook,
            standing=standing,
        )

    def _clause(self, row: rule.Row, seen: Evidence) -> str:
        forecast = f"its forecast's {self.forecast or 0.0:.3g}"
        own = f"{self.true or 0.0:.3g}"
        refuted = f", and a slow approach would give {forecast}."
        if seen.claim_is_another and seen.follows_derived:
            refuted = f", but the run follows {forecast}, which tends to {own}."
        undecided = ". More replicas would narrow the interval."
        if seen.shows_a_gap:
            undecided = ", and no forecast explains the gap. Extend the ladder."
        return {
            "invalid": f". It takes {FEWEST_DRAWS} replicas to judge.",
            "refuted": refuted,
            "another": f", but the limit that is derived for the run has {own}.",
            "within": f", which is within {self.tolerance:.2g} of the whole interval.",
            "on its way": f". The run follows {forecast}, which tends to it.",
            "undecided": undecided,
        }[row.name]
