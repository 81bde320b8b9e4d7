"""Distances on a ladder of sizes, and their trend."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq

from compare.distances import samples
from compare.distances.draws import like
from compare.distances.means import MeanGap
from compare.distances.scalar import KS, Wasserstein
from compare.results import Estimate, Rung, Tolerance
from compare.verdicts.comparison import Probe
from limitcore import inputs, text
from limitcore.errors import InputError
from limitcore.inputs import Array

_SIGNIFICANT_Z = 2.33  # One-sided, 1%.
_NEAREST_BASELINE = 2.0


@dataclass(frozen=True)
class Ladder:
    sizes: Sequence[float]
    """In order of approach to the limit."""
    parameter: str
    """Empty for a single run of no stated size."""
    toward_zero: bool = False
    exact: bool = False
    """True for one sample that should have the law itself, so that no size could close a gap."""

    @property
    def reach(self) -> Array:
        """The sizes, inverted if they tend to 0."""
        return np.array(self.sizes, float) ** (-1 if self.toward_zero else 1)

    @property
    def needed_span(self) -> int:
        return 16 if self.parameter == "N" else 100

    @property
    def can_disagree(self) -> bool:
        """Without a forecast, that is."""
        return len(self.sizes) >= 3 and self.reach[-1] >= self.needed_span * self.reach[0] * (
            1 - 1e-9
        )

    @property
    def baseline(self) -> int:
        """The rung that the last is compared with: the one before, unless that is too close."""
        far = np.flatnonzero(self.reach * _NEAREST_BASELINE <= self.reach[-1])
        return int(far[-1]) if far.size else 0

    def beyond(self, factor: float) -> float:
        return self.sizes[-1] * factor ** (-1 if self.toward_zero else 1)

    def label(self, size: float) -> str:
        return f"{self.parameter} = {text.size(size)}"

    def at(self, size: float) -> str:
        return f" at {self.label(size)}" if self.parameter else ""


def to_zero(toward: Any, sizes: Sequence[float]) -> bool:
    """With no word on it, sizes of which none is above 1 are taken for step sizes."""
    if toward is None:
        return 0 < min(sizes) < max(sizes) <= 1
    if not (isinstance(toward, numbers.Real) and toward in (0, np.inf)):
        raise InputError(f"toward must be 0 or infinity, but is {inputs.shown(toward)}.")
    return toward == 0


class Measurement:
    """One rung's distances."""

    def __init__(self, probe: Probe, index: int, size: float, seed: int) -> None:
        design = probe.designs[index] if probe.designs else None
        law, values = probe.laws[index], inputs.array(probe.name, probe.samples[index])
        if isinstance(law, samples.Observed):
            values = law.matched(values)
        self.sample = samples.Sample.of(like(design, values))
        self.effective = self.sample.effective
        """Of the side that has fewer."""
        self.correlated = bool(design and design.chains)
        self.given_as_draws = isinstance(law, samples.Observed)
        self.ks: KS | None = None
        self.w1: Wasserstein | MeanGap | None
        if expected := probe.expected:
            self.w1, self.unit = MeanGap(self.sample, expected), expected.unit
            gap, count = _estimate(self.w1, self.unit), len(self.sample.values)
            self.rung = Rung(
                size, count, self.unit, None, gap, None, None, self.w1.mean, expected.value
            )
            return
        pair = (self.sample, *samples.reference(law))
        if self.given_as_draws:
            self.effective = min(self.effective, law.sample.effective)
            self.correlated |= not law.sample.plain
        spread = float(np.sqrt(law.var()))
        # An atom that is missed by a hair is a full gap in KS. Heavy tails have no use for W₁.
        smooth = probe.use_ks and spread > 0 and not getattr(law, "atoms", False)
        self.ks = KS(*pair) if smooth or not np.isfinite(spread) else None
        self.w1 = Wasserstein(*pair, 1, seed) if np.isfinite(spread) else None
        self.unit = spread or probe.unit or abs(float(law.mean())) or 1.0
        self.rung = Rung(
            size=size,
            replicas=len(values),
            unit=self.unit if self.w1 else None,
            ks=_estimate(self.ks, 1.0) if self.ks else None,
            w1=_estimate(self.w1, self.unit) if self.w1 else None,
            w2=self.w1.of_order(2) / self.unit if self.w1 else None,
            pvalue=self.ks.pvalue if self.ks else None,
            effective=None if self.sample.plain else self.sample.effective,
        )

    def beyond(self, tolerance: Tolerance, level: float, allowance: float = 0.0) -> bool:
        """Whether a lower end is past its tolerance. A large allowance leaves it to W₁ alone."""
        ks = self.ks.confidence_interval(level).low if self.ks and allowance <= tolerance.w1 else 0
        w1 = self.w1.confidence_interval(level).low / self.unit if self.w1 else 0
        return bool(ks > tolerance.ks + allowance or w1 > tolerance.w1 + allowance)

    def radii(self) -> tuple[tuple[float, float], ...]:
        """For each distance that applies: its 95% sampling radius, and its allowance for bias."""
        both = ((self.ks, 1.0), (self.w1, self.unit))
        return tuple((d._sampling_radius(0.95) / unit, d.bias / unit) for d, unit in both if d)

    def ks_beyond(self, tolerance: Tolerance, level: float) -> bool:
        return bool(self.ks and self.ks.confidence_interval(level).low > tolerance.ks)

    @property
    def limits_error(self) -> float:
        """The claimed law's own numerical error, in the unit of W₁."""
        return self.w1.bias / self.unit if self.w1 else 0.0

    def point(self, *, ks: bool) -> tuple[float, float, bool]:
        """One distance's value, its standard error, and whether it stands clear of the noise."""
        distance, unit = (self.ks, 1.0) if (ks and self.ks) or not self.w1 else (self.w1, self.unit)
        assert distance is not None
        resolved = distance.confidence_interval().low > 0
        return distance.statistic / unit, distance.standard_error / unit, resolved


def _estimate(distance: Any, unit: float) -> Estimate:
    return Estimate(*(x / unit for x in (distance.statistic, *distance.confidence_interval())))


class Trend:
    """Of W₁, because KS saturates near 1. It is KS's where there is no W₁, or with `ks=True`."""

    def __init__(self, ladder: Ladder, measurements: Sequence[Measurement], *, ks: bool = False):
        self.ladder, self.reach = ladder, ladder.reach
        self.values, errors, resolved = np.array([m.point(ks=ks) for m in measurements]).T
        self.errors = np.maximum(errors, 1e-9 * self.values + 1e-300)
        self.resolved = resolved.astype(bool)

    def excess(self, rate: float) -> float:
        """The z-score by which the last rung lies above a fall at this rate from the baseline."""
        i = self.ladder.baseline
        factor = (self.reach[-1] / self.reach[i]) ** -rate
        error = np.hypot(self.errors[-1], factor * self.errors[i])
        return float((self.values[-1] - factor * self.values[i]) / error)

    def falls(self) -> bool:
        return self.excess(0.0) < -_SIGNIFICANT_Z

    def levels_off_above(self, tolerance: float) -> bool:
        """Whether c + b size^(−r) through three rungs has c above the tolerance.

        Each rung is first moved by its standard error, in the direction that lowers c.
        """
        middle = self.ladder.baseline
        if middle == 0:
            return False
        rungs = [Ladder(self.reach[: middle + 1].tolist(), "").baseline, middle, -1]
        first, second, last = self.values[rungs] + np.array([-1, 1, -1]) * self.errors[rungs]
        early, late = np.diff(np.log(self.reach[rungs]))
        if not first > second > last or (second - last) / late >= (first - second) / early:
            return False

        def misfit(r: float) -> float:
            return (first - second) * -np.expm1(-r * late) - (second - last) * np.expm1(r * early)

        fastest = 200 / early
        if misfit(1e-9) <= 0:
            return False
        rate = brentq(misfit, 1e-9, fastest)
        return bool(last - (second - last) / np.expm1(min(rate * late, 700)) > tolerance)

    def fitted_rate(self) -> Estimate | None:
        """Weighted least squares on log scales. A poor fit widens the interval."""
        if self.resolved.sum() < 2:
            return None
        from statsmodels.regression.linear_model import WLS

        values, errors, reach = (a[self.resolved] for a in (self.values, self.errors, self.reach))
        design = np.column_stack([np.ones(len(reach)), -np.log(reach)])
        fit = WLS(np.log(values), design, weights=(values / errors) ** 2).fit()
        scale = max(fit.ssr / fit.df_resid, 1.0) if fit.df_resid else 1.0
        rate, radius = (
            float(fit.params[1]),
            1.96 * float(np.sqrt(scale * fit.normalized_cov_params[1, 1])),
        )
        return Estimate(rate, rate - radius, rate + radius)
