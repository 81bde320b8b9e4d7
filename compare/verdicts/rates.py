"""The rate at which a mean square falls, with its interval and its verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from compare.measures import Estimate, Verdict
from compare.summaries import Curve, Rate
from compare.verdicts.thresholds import EXACT_SHARE, FAULT_Z, FEWEST_DRAWS, MATCH_Z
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
        measured = self.fit.interval()
        verdict, clause = self._decide(measured)
        reason = (
            f"It falls like {self.law}, at a rate of {measured} {self.span}. The limit's rate is "
            f"{self.predicted:.3g}{clause}"
        )
        numbers = (measured, self.predicted, self.forecast, self.tolerance)
        return Rate(self.name, verdict, reason, *numbers, self.curve)

    def _decide(self, measured: Estimate) -> tuple[Verdict, str]:
        error, slack = self.fit.error, self.tolerance
        gap = abs(measured.value - self.predicted)
        miss = np.inf if self.forecast is None else abs(measured.value - self.forecast)
        follows = miss <= max(MATCH_Z * error, slack * (EXACT_SHARE if self.exact else 1))
        forecast = f"its forecast's {self.forecast or 0.0:.3g}"
        if self.fit.replicas < FEWEST_DRAWS:
            return Verdict.INCONCLUSIVE, f". It takes {FEWEST_DRAWS} replicas to judge."
        if follows and self.true is not None and abs(self.true - self.predicted) > slack + 1e-9:
            return (
                Verdict.DISAGREES,
                f", but the run follows {forecast}, which tends to {self.true:.3g}.",
            )
        if gap + measured.high - measured.value <= slack:
            return Verdict.AGREES, f", which is within {slack:.2g} of the whole interval."
        if self.exact and min(gap, miss) > slack + FAULT_Z * error:
            return Verdict.DISAGREES, f", and a slow approach would give {forecast}."
        if measured.low <= self.predicted <= measured.high:
            return Verdict.INCONCLUSIVE, ". More replicas would narrow the interval."
        if follows:
            return Verdict.APPROACHING, f". The run follows {forecast}, which tends to it."
        return Verdict.INCONCLUSIVE, ", and no forecast explains the gap. Extend the ladder."
