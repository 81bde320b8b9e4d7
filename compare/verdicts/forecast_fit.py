"""What a forecast says about one check: whether the run follows it, and where it leads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from compare.measures import Tolerance
from compare.verdicts import thresholds
from limitcore.inputs import Array
from limitcore.laws import Covariance, SimulatedVector, VectorLaw
from limitcore.moment_gaps import MomentGap


class MomentError(NamedTuple):
    """How far one moment of the run is from its forecast."""

    z: float
    size: float
    """As a change of mean or standard deviation, in the unit of W₁."""
    reliable: bool
    """False if a few replicas carry the moment, so that z means little."""


@dataclass(frozen=True)
class ForecastFit:
    exact: bool
    ours: bool
    """Whether our own simulator made the run, so that the theory is known to apply."""
    errors: Sequence[Sequence[MomentError]]
    """For each rung."""
    now: float
    """The gap in W₁ that the forecast's moments have left on the last rung."""
    end: MomentGap
    """The gap that they leave in the limit."""
    sizes: Array
    ahead: Sequence[MomentGap]
    """The gap at each of these sizes, which go far beyond the ladder. Step sizes are inverted."""
    binding: bool = True
    """False if a run may miss it and still have the limit. It then explains only a run that it
    matches, and a miss is neither a fault nor an excuse."""
    subject: str = "means and variances"

    @property
    def largest_error(self) -> MomentError:
        return max(self.errors[-1], key=lambda error: error.size)

    def shortfalls(self, tolerance: Tolerance) -> Array:
        """The gaps ahead, in tolerances."""
        return np.array([max(gap.ks / tolerance.ks, gap.w1 / tolerance.w1) for gap in self.ahead])

    @property
    def moment_gap(self) -> float:
        """A bound on the gap in W₁ that the run's own moments have left."""
        return self.now + self.largest_error.size

    def excuses_any_gap(self, tolerance: Tolerance) -> bool:
        """Whether the theory backs the claim, and gives no reason to expect a fall yet."""
        backed = self.binding and self.leads_to_claim(tolerance)
        return backed and (self.ours or self.now > tolerance.w1)

    def fault(self, tolerance: Tolerance) -> MomentError | None:
        """A miss of an exact forecast that is neither chance nor harmless."""
        rungs = self.errors if self.exact and self.binding else ()
        errors = (each for rung in rungs for each in rung if each.reliable)
        least = thresholds.EXACT_SHARE * tolerance.w1
        return next((e for e in errors if e.z > thresholds.FAULT_Z and e.size > least), None)

    def matched(self, tolerance: Tolerance) -> bool:
        slack = tolerance.w1 * (thresholds.EXACT_SHARE if self.exact else 1)
        return all(e.z <= thresholds.MATCH_Z or e.size <= slack for e in self.errors[-1])

    def leads_to_claim(self, tolerance: Tolerance) -> bool:
        return self.end.ks <= tolerance.ks and self.end.w1 <= tolerance.w1


class Moment(NamedTuple):
    mean: Array
    spread: Covariance

    @property
    def size(self) -> float:
        return float(np.sqrt(self.mean @ self.mean + self.spread.total))


def moment_of(law: VectorLaw) -> Moment:
    if isinstance(law, SimulatedVector):
        # Its projections are its draws', and beside a spike even their sampling error shows in KS.
        cov = np.atleast_2d(np.cov(law.draws.T, ddof=0))
        return Moment(law.draws.mean(axis=0), Covariance(np.eye(law.dim), cov))
    return Moment(law.mean(), Covariance.of(law))


@dataclass(frozen=True, eq=False)
class MomentForecast:
    """A forecast of a vector on every rung, and where it goes."""

    rungs: Sequence[Moment]
    exact: bool
    destination: Moment | None
    """None if it leaves every bounded set."""
    ours: bool = True
    """Whether our own simulator made the run."""
    ahead: Mapping[int, Moment] = field(default_factory=dict)
    """At many sizes, from the first rung to far beyond the last."""
    origins: Sequence[Moment] = ()
    """If the vector is a difference, its first term on every rung."""

    def fit(
        self,
        errors: Sequence[Sequence[MomentError]],
        gap: Callable[[Moment], MomentGap],
        gain: float,
        expected: Callable[[Moment], MomentGap] | None = None,
    ) -> ForecastFit:
        """`gain` is the most by which a change of the vector moves the quantity, in its unit.

        Where `gap` is only a bound, `expected` is the gap that a run would show.
        """
        if self.exact:  # Along a very narrow direction, its numerical error could pass for a fault.
            sizes = gain * np.array([moment.size for moment in self.origins or self.rungs])
            share = thresholds.VARIANCE_ROUNDING  # It grows under the square root.
            doubts = sizes * np.clip(share * sizes, thresholds.MEAN_ROUNDING, share**0.5)
            errors = [
                [error if error.size > doubt else error._replace(z=0.0) for error in rung]
                for rung, doubt in zip(errors, doubts, strict=True)
            ]
        end = MomentGap(np.inf, np.inf) if self.destination is None else gap(self.destination)
        ahead = (np.array(list(self.ahead), float), list(map(expected or gap, self.ahead.values())))
        return ForecastFit(self.exact, self.ours, errors, gap(self.rungs[-1]).w1, end, *ahead)


def mean_error(values: Array, mean: float, variance: float, unit: float) -> MomentError:
    gap, spread = abs(values.mean() - mean), np.sqrt(max(values.var(), variance))
    z = gap * np.sqrt(len(values)) / max(spread, 1e-300)
    return MomentError(float(z), float(gap / unit), len(values) >= thresholds.FEWEST_FOR_A_FAULT)


def square_error(values: Array, mean_square: float, unit: float) -> MomentError:
    scale = max(float(np.abs(values).max()), np.sqrt(abs(mean_square)), 1e-150)
    squares, wanted = (values / scale) ** 2, max(mean_square, 0.0) / scale**2
    error = squares.std() / np.sqrt(len(values))
    z = abs(squares.mean() - wanted) / max(error, 1e-300)
    size = abs(np.sqrt(squares.mean()) - np.sqrt(wanted)) * scale / unit
    return MomentError(float(z), float(size), light_tailed(squares))


def light_tailed(squares: Array) -> bool:
    """Whether their mean is known to 5%, and so is not carried by a few replicas."""
    error = (squares / (squares.mean() or 1.0)).std() / np.sqrt(len(squares))
    return bool(
        len(squares) >= thresholds.FEWEST_FOR_A_FAULT and error <= thresholds.LIGHT_TAILED_ERROR
    )
