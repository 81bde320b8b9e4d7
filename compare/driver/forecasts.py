"""What a family predicts at a finite size, and how a run is held against that.

A run *follows* its forecast if each predicted moment on the last rung is within four standard
errors, or within a fifth of the W₁ tolerance. A linearised forecast is allowed the whole tolerance.
A run *misses* an exact one if a moment is off by six standard errors and by that fifth. That needs
1,000 replicas, ignores a mean square whose standard error is over 5% of it, and is never held
against a sampler of your own. An exact forecast's own error is allowed for: 10⁻⁴ of the whole
vector's root mean square, and up to 0.003 of it along a very narrow axis. For LPSA iterates that
you supply, the forecast starts from the moments of their first rung. It needs a ladder that spans a
factor of 10, and it counts as linearised. So does a forecast whose rounding errors were magnified
by unstable early steps.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison
from compare.verdicts.per_rung import PerRung
from compare.verdicts.theory import Miss, Outlook, Prediction
from limitcore.inputs import Array
from limitcore.laws import Covariance, Distribution
from limitcore.moment_gaps import MomentGap, gaps_from


class Moments(NamedTuple):
    """The mean and the covariance of a vector."""

    mean: Array
    spread: Covariance

    @classmethod
    def of(cls, mean: Array, cov: Array) -> "Moments":
        return cls(mean, Covariance(np.eye(len(mean)), cov))

    @property
    def size(self) -> float:
        return float(np.sqrt(self.mean @ self.mean + self.spread.total))

    def along(self, direction: Array) -> tuple[float, float]:
        return float(self.mean @ direction), self.spread.along(direction)


class Forecast(ABC):
    """The first two moments of a rescaled run on each rung, computed without simulation."""

    outlook: Outlook
    """How it is computed, and whether the run must follow it. Its sizes are left empty."""

    @abstractmethod
    def at(self, rung: int, t: float) -> Moments:
        """Give the moments of X at the time t."""

    @abstractmethod
    def over_a_lag(self, rung: int, s: float, t: float, weight: Array) -> Moments:
        """Give the moments of X(t) − weight · X(s)."""

    def ahead(self, t: float) -> Mapping[int, Moments]:
        """Give those of `at` for many sizes, from the first rung to far beyond the last."""
        return {}

    def ahead_over_a_lag(self, s: float, t: float, weight: Array) -> Mapping[int, Moments]:
        """Give the same for `over_a_lag`."""
        return {}


@dataclass(frozen=True, eq=False)
class VectorForecast:
    """A forecast of one vector quantity."""

    outlook: Outlook
    rungs: Sequence[Moments]
    ahead: Mapping[int, Moments] = field(default_factory=dict)
    origins: Sequence[Moments] = ()
    """If the vector is a difference, its first term on every rung. That sets its rounding."""

    def of_a_component(self, check: Comparison, direction: Array) -> Comparison:
        """Attach the forecast to the check of the vector's component along a direction."""
        if not 0 < check.laws[-1].var() < np.inf:
            return check

        def misses(rung: int) -> list[Miss]:
            mean, variance = self.rungs[rung].along(direction)
            x, unit = check.samples[rung], check.laws[rung].std() or check.laws[-1].std()
            return [mean_miss(x, mean, variance, unit), square_miss(x - mean, variance, unit)]

        def gaps(law: Distribution) -> Callable[[Moments], MomentGap]:
            gap = gaps_from(law)
            return lambda moments: gap(*moments.along(direction))

        def predicted_gap(rung: int) -> float:
            law = check.laws[rung]
            return gaps(law)(self.rungs[rung]).w1 if law.var() else 0.0

        gain = 1 / check.laws[-1].std()
        return self.attached(check, misses, predicted_gap, gaps(check.laws[-1]), gain)

    def attached(
        self,
        check: Comparison,
        misses: Callable[[int], list[Miss]],
        predicted_gap: Callable[[int], float],
        gap_ahead: Callable[[Moments], MomentGap],
        gain: float,
    ) -> Comparison:
        """`gain` is the most by which a change of the vector moves the quantity, in its unit."""

        def prediction(rung: int) -> Prediction:
            rounding = self._rounding(rung, gain)
            kept = (miss if miss.size > rounding else miss._replace(z=0.0) for miss in misses(rung))
            return Prediction(predicted_gap(rung), tuple(kept))

        gaps = tuple(map(gap_ahead, self.ahead.values()))
        outlook = replace(self.outlook, sizes=tuple(map(float, self.ahead)), gaps=gaps)
        return replace(check, outlook=outlook, predictions=PerRung(len(self.rungs), prediction))

    def _rounding(self, rung: int, gain: float) -> float:
        """Bound an exact forecast's own error. Along a narrow axis it could pass for a fault."""
        if not self.outlook.exact:
            return 0.0
        size = gain * (self.origins or self.rungs)[rung].size
        share = thresholds.VARIANCE_ROUNDING  # It grows under the square root.
        return float(size * np.clip(share * size, thresholds.MEAN_ROUNDING, share**0.5))


def mean_miss(values: Array, mean: float, variance: float, unit: float) -> Miss:
    gap = abs(values.mean() - mean)
    spread = np.sqrt(max(values.var(), variance))
    z = gap * np.sqrt(len(values)) / max(spread, 1e-300)
    return Miss(float(z), float(gap / unit), len(values) >= thresholds.FEWEST_FOR_A_FAULT)


def square_miss(values: Array, mean_square: float, unit: float) -> Miss:
    scale = max(float(np.abs(values).max()), np.sqrt(abs(mean_square)), 1e-150)
    squares = (values / scale) ** 2
    wanted = max(mean_square, 0.0) / scale**2
    error = squares.std() / np.sqrt(len(values))
    z = abs(squares.mean() - wanted) / max(error, 1e-300)
    size = abs(np.sqrt(squares.mean()) - np.sqrt(wanted)) * scale / unit
    return Miss(float(z), float(size), light_tailed(squares))


def light_tailed(squares: Array) -> bool:
    """Tell whether their mean is known to 5%, and so is not carried by a few replicas."""
    error = (squares / (squares.mean() or 1.0)).std() / np.sqrt(len(squares))
    enough = len(squares) >= thresholds.FEWEST_FOR_A_FAULT
    return bool(enough and error <= thresholds.LIGHT_TAILED_ERROR)
