"""Hold the claimed law of a quantity against its law under the limit that is derived for the run.

Neither law comes from the run, so a difference shows however small the run's own gap is.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from compare.driver.forecasts import Moments
from compare.verdicts import thresholds
from compare.verdicts.theory import Standing
from limitcore import text
from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Covariance, Distribution, Simulated, VectorLaw

_LEVELS = midpoints(2000).clip(0.005, 0.995)
_AREA_NOISE = 2.5
"""Sampling moves W₁ by less than this times the spread, over the root of the draws."""


class _Quantiles(NamedTuple):
    """A law on the line with its far tails clipped, and a bound on its error in W₁."""

    values: Array
    error: float

    @classmethod
    def of(cls, law: Distribution) -> "_Quantiles":
        values = np.asarray(law.ppf(_LEVELS), float)
        error = 2 * getattr(law, "area_error", 0.0)
        if isinstance(law, Simulated):
            error += thresholds.DIFFERS_Z * values.std() / len(law.draws) ** 0.5
            if law.coarse is not None:
                error += 2 * _area(values, Simulated(law.coarse).ppf(_LEVELS))
        return cls(values, float(error))


@dataclass(frozen=True, eq=False)
class Rival:
    """The derived limit's law of a quantity. In the claim's scale it is shift + stretch × that."""

    law: Distribution | VectorLaw
    tolerance: float
    """Of W₁."""
    shift: Array | float = 0.0
    stretch: float = 1.0
    error: float = 0.0
    """A bound on the error of a limit that was measured, in its standard deviations."""

    @property
    def moments(self) -> Moments:
        assert isinstance(self.law, VectorLaw)
        mean = self.shift + self.stretch * self.law.mean()
        return Moments(mean, Covariance.of(self.law) * self.stretch**2)

    def along(self, direction: Array) -> "Rival":
        law = self.law.project(direction) if isinstance(self.law, VectorLaw) else self.law
        return replace(self, law=law, shift=float(np.sum(self.shift * direction)))

    def standing(
        self, name: str, claimed: Distribution, run: Array, unit: float | None
    ) -> Standing:
        """Compare two laws on the line. `unit` serves where the claim is a point."""
        assert not isinstance(self.law, VectorLaw)
        claim, own = _Quantiles.of(claimed), _Quantiles.of(self.law)
        derived = self.shift + self.stretch * own.values
        unit = float(_spread(claim.values) or unit or _spread(derived) or 1.0)
        error = claim.error + self.stretch * own.error + self.error * _spread(derived)
        # Clipping takes more from heavier tails, so the words use the whole variances.
        ratio = self.stretch**2 * self.law.var() / (claimed.var() or np.inf)
        difference = _difference(name, derived, claim.values, unit, error, ratio)

        seen = np.quantile(run, _LEVELS)
        noise = _AREA_NOISE * seen.std() / len(run) ** 0.5 + error
        reach = max(self.tolerance * unit, _area(derived, claim.values) / 2)
        is_near = _area(seen, derived) - noise <= min(reach, _area(seen, claim.values))
        return Standing(bool(difference), bool(is_near), difference)


def _difference(
    name: str, derived: Array, claimed: Array, unit: float, error: float, variance_ratio: float
) -> str:
    """Say which of the mean, the variance and the shape differs, as a clause. Or else give ""."""
    least = thresholds.ENTRY_SHARE * unit
    shift = abs(derived.mean() - claimed.mean())
    if shift > max(least, thresholds.TYPED_SHARE * abs(claimed.mean()) + error):
        own, stated = (text.resolved(_tidy(x.mean(), unit), shift) for x in (derived, claimed))
        return f"the mean of {name} is {own}, not {stated}"
    if not _spread(claimed):
        spreads = _spread(derived) > max(least, error)
        return f"{name} has the standard deviation {_spread(derived):.2g}, not 0" if spreads else ""
    if not _spread(derived):
        return f"{name} has the standard deviation 0, not {_spread(claimed):.2g}"
    # A variance changes by twice the share of its root, whose error is 0.7 times a mean's.
    change = 2 * abs(_spread(derived) - _spread(claimed))
    is_stretched = change > max(least, thresholds.TYPED_SHARE * unit + 1.4 * error)
    if is_stretched and variance_ratio > 0 and abs(variance_ratio - 1) > thresholds.ENTRY_SHARE:
        return f"the variance of {name} is {variance_ratio:.3g} times the claim"
    if (
        is_stretched
        or _area(derived - derived.mean(), claimed - claimed.mean()) > least + 2 * error
    ):
        return f"the law of {name} has another shape"
    return ""


def _spread(values: Array) -> float:
    """That of a point is exactly 0, although the rounding of its mean would leave a trace."""
    return float(values.std()) if np.ptp(values) else 0.0


def _area(one: Array, other: Array) -> float:
    return float(np.abs(one - other).mean())


def _tidy(value: float, unit: float) -> float:
    return float(value) if abs(value) > 1e-7 * unit else 0.0
