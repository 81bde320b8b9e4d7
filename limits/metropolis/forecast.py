"""What one step of a sampler does in a finite dimension N, by quadrature.

On a product target the log acceptance ratio Q is a sum of N independent terms, one for each
coordinate. The law of one term is an integral over that coordinate and its proposal.

The acceptance rate is exact, from the characteristic function of one term. So are a coordinate's
mean squared move, and the mean and the variance of Q unless rare terms carry them. The increment
and the correlation over a lag are taken to be the limit's, on a clock that runs at the speed of
that move.

The quadrature takes about 1,000 values of the coordinate and 32 of its normal, or 128 for N < 32.
Its gap from a coarser one is added to the standard error of a match. With unequal scales it
is over the scale too, and each of 12 or more scales takes about 200 values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit

from limitcore.curves import midpoints
from limitcore.inputs import Array
from limitcore.laws import Normal
from limitcore.metropolis.proposals import Proposal, normal_acceptance
from limitcore.metropolis.target import Coordinates, ProductTarget, Stratum

LARGEST_DIMENSION = 1e12
_POINTS, _REACH, _SPACING = 1024, 6.4, 0.4
"""The values that a coordinate takes. The reach and the spacing of those of its normal."""
_SCALES = 12
_FEW_DIMENSIONS = 32
"""Below this, the other terms do not smooth the corner of min(1, e^Q), so it needs more nodes."""
_REFUSED = 1e3
"""A term below minus this is a sure rejection, however far below it is."""
_LONE_REFUSAL = 8.0
_BINS_A_DOUBLING = 16
_FREQUENCIES = np.geomspace(1e-6, 1e6, 185)


@dataclass(frozen=True, eq=False)
class StepForecast:
    """The values that one coordinate's term of Q can take, with their weights and squared moves."""

    dim: int
    terms: Array
    weights: Array
    squared_moves: Array
    stationary: bool

    @cached_property
    def _losses(self) -> tuple[Array, Array]:
        """In stationarity: the terms folded to below 0, and the weights that those values have.

        By reversibility −q is e^q times as likely as q, so each node tells of both signs. Using
        that keeps the mean, which is a small difference, exact. The nodes below 0 count the more,
        the larger q is, since the others step over the rare jumps into a narrow mode.
        """
        q = self.terms
        return -np.abs(q), self.weights * np.exp(-np.maximum(q, 0)) * expit(2 * np.abs(q))

    @cached_property
    def law(self) -> tuple[Array, Array]:
        """Of one term."""
        if not self.stationary:
            return self.terms, self.weights
        q, weights = self._losses
        q, weights = np.append(q, -q), np.append(weights, weights * np.exp(q))
        q, weights = np.append(q, 0.0), np.append(weights, max(1 - weights.sum(), 0.0))
        return q, weights / weights.sum()

    @property
    def mean(self) -> float:
        """Of Q."""
        return self.dim * float(self.law[1] @ self.law[0])

    @property
    def variance(self) -> float:
        return self.dim * float(self.law[1] @ (self.law[0] - self.mean / self.dim) ** 2)

    @property
    def has_light_tails(self) -> bool:
        """Whether a sample shows Q's variance: next to none of it comes from rare, large terms."""
        q, weights = self.law
        large = np.abs(q) >= min(4 * self.variance**0.5, _REFUSED)
        return bool(self.dim * weights[large] @ q[large] ** 2 <= 1e-3 * self.variance)

    @property
    def acceptance(self) -> float:
        """E min(1, e^Q). It is exact in stationarity, and otherwise takes Q to be normal."""
        if self.stationary:
            return self._accepted[0]
        q, weights = self.law
        gain = max(self.dim * float(weights @ np.maximum(q, -_LONE_REFUSAL)), 0.0)
        usual = q > -_LONE_REFUSAL - gain  # One rarer term would refuse the proposal by itself.
        if not (share := weights[usual].sum()):
            return 0.0
        mean = weights[usual] @ q[usual] / share
        variance = weights[usual] @ (q[usual] - mean) ** 2 / share
        rest = normal_acceptance(Normal(self.dim * mean, (self.dim * variance) ** 0.5))
        return float(np.exp(-self.dim * weights[~usual].sum()) * rest)

    @property
    def jump(self) -> float:
        """In stationarity, the mean squared change of a coordinate in one step."""
        return self._accepted[1]

    @cached_property
    def _accepted(self) -> tuple[float, float]:
        """min(1, e^Q) is the mean of e^(Q/2) cos ωQ over a Cauchy law of ω with scale ½.

        For each ω that mean is a product over the coordinates, and by reversibility it is real.
        """
        q, weights = self._losses
        levels = np.floor(-_BINS_A_DOUBLING * np.log2(np.maximum(-q / _REFUSED, 1e-30)))
        bins = levels.astype(np.intp)
        counts = np.bincount(bins, weights)
        used = counts > 0
        moves = np.bincount(bins, weights * self.squared_moves)[used]
        q, counts = -np.sqrt(np.bincount(bins, weights * q * q)[used] / counts[used]), counts[used]
        tilt, turned = np.exp(q / 2), np.sin(_FREQUENCIES[:, None] * q / 2) ** 2
        loss = (np.expm1(q / 2) ** 2 + 4 * tilt * turned) @ counts
        others = (1 - loss) ** (self.dim - 1) if self.dim < 1e4 else _high_power(loss, self.dim - 1)
        cauchy = _FREQUENCIES / (_FREQUENCIES**2 + 0.25)
        factors = np.array([1 - loss, 2 * tilt * (1 - 2 * turned) @ moves])
        acceptance, jump = np.maximum(factors @ (others * cauchy) / cauchy.sum(), 0.0)
        return float(acceptance), float(jump)


def _high_power(loss: Array, power: int) -> Array:
    return np.exp(power * np.log1p(-np.minimum(loss, 0.5)))


@dataclass(frozen=True, eq=False)
class SamplerForecast:
    """For any ℓ and N, when the coordinates are independent and have the law of the `points`."""

    target: ProductTarget
    proposal: Proposal
    points: Coordinates
    stationary: bool
    spacing: float

    @classmethod
    def of(
        cls,
        target: ProductTarget,
        proposal: Proposal,
        strata: Sequence[Stratum] | None = None,
        *,
        coarse: bool = False,
        count: int = _POINTS,
    ) -> Self:
        """From the many points of some strata, or else in stationarity."""
        spacing, scales = _SPACING, max(_SCALES, min(target.node_count, 4 * _SCALES))
        if coarse:
            count, spacing, scales = count // 2, spacing * 4 / 3, scales * 2 // 3
        points = target.quadrature(count, strata or target.strata(target.scaling.nodes(scales)))
        return cls(target, proposal, points, strata is None, spacing)

    @property
    def slope(self) -> Array:
        """The first derivative in x of V(x/s), at the points."""
        return self.target.slope(self.points.u) / self.points.scales

    @property
    def curvature(self) -> Array:
        """The second derivative."""
        return self.target.curvature(self.points.u) / self.points.scales**2

    def step(self, ell: float, dim: float) -> StepForecast:
        finer = 4 if self.stationary and dim < _FEW_DIMENSIONS else 1
        noise = _REACH * (2 * midpoints(round(2 * _REACH / self.spacing) * finer) - 1)
        chances = np.exp(-(noise**2) / 2)
        x, z = (each.reshape(-1, 1) for each in np.meshgrid(self.points.x, noise, indexing="ij"))
        energy = self.target.energy(np.repeat(self.points.scales, len(noise))[:, None])
        size = self.proposal.size(ell, round(dim))
        with np.errstate(all="ignore"):
            y, correction, density = self.proposal.outcomes(energy, x, z, size)
            q = np.repeat(self.target(self.points.u), len(noise)) - energy.value(y) + correction
            q = np.clip(np.nan_to_num(q, nan=-_REFUSED), -_REFUSED, _REFUSED)
            squares = np.where(q > -_REFUSED, (y - x)[:, 0] ** 2, 0.0)
        weights = np.outer(self.points.weights, chances / chances.sum()).ravel() * density
        return StepForecast(round(dim), q, weights, squares, self.stationary)

    def limit(self, ell: float, dim: float) -> Normal:
        """Of Q, for the ℓ that the chain really takes in this dimension."""
        if self.stationary:
            a = b = self.target.information
        else:
            _, scales, weights = self.points
            steepness = self.proposal.steepness(self.target, self.points.u)
            a = float(weights @ (steepness / scales**self.proposal.steepness_order))
            b = float(weights @ self.curvature)
        return self.proposal.log_ratio(self.target, self.proposal.ell_in(ell, round(dim)), a, b)

    def speed(self, ell: float, step: StepForecast) -> float:
        """In stationarity. It tends to the speed of the limit."""
        return self.proposal.speed(self.target, ell, step.dim, step.jump)
