"""Where a limit goes over one lag, from one rung's states.

The limit is moved on from the run's own states where it can be, so that the checks of the dynamics
hold whatever law those states have.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from compare.distances.means import Expected, correlation_terms
from compare.distances.tails import lacks_variance
from compare.driver import axes
from compare.verdicts.comparison import Statistic
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    Gaussian,
    Simulated,
    SimulatedVector,
    VectorLaw,
    principal_axes,
)

_CLIPPED, _CLIPPED_IF_HEAVY = 0.005, 0.1
"""The share of each tail that a correlation clips, so that it needs no variance. Where there is
none, a few replicas would still decide it, and so more is clipped."""


class Residual(NamedTuple):
    """X(t) − weight · X(s) − offset, with the law that the limit gives it."""

    weight: Array
    offset: Array | float
    law: VectorLaw | Distribution

    def of(self, before: Array, after: Array) -> Array:
        return after - before @ self.weight.T - self.offset


class Move(ABC):
    """What the limit says of a later state, given the earlier one."""

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """The residuals that are checked. A further lag takes only the first."""
        return (Statistic.INCREMENT,)

    @abstractmethod
    def residual(self, statistic: Statistic) -> Residual: ...

    @abstractmethod
    def correlation(self, before: Array, after: Array, d: Array) -> tuple[Array, Expected]:
        """Give the run's terms of the correlation along d, and the limit's value."""

    @property
    def noise(self) -> VectorLaw | Distribution:
        """A law that spreads just where the move has noise."""
        return self.residual(self.statistics[0]).law

    def errors(self, before: Array, after: Array) -> tuple[Array, VectorLaw] | None:
        """Give how far each replica ends from where the limit takes it, with the limit's own error.

        That means something only along the directions in which the move has no noise.
        """
        return None

    def has_atom(self, direction: Array) -> bool:
        """As when no jump comes. There a near miss would be a full gap in KS."""
        return False

    def memory(self, before: Array) -> float:
        """Give the largest correlation that the limit keeps with the earlier state."""
        return 1.0


@dataclass(frozen=True, eq=False)
class GaussianMove(Move):
    """X(t) = carried · X(s) + offset + a normal vector. Its innovation has that very law."""

    carried: Array
    offset: Array | float
    added: Gaussian

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        return (Statistic.INNOVATION,)

    def residual(self, statistic: Statistic) -> Residual:
        return Residual(self.carried, self.offset, self.added)

    def correlation(self, before: Array, after: Array, d: Array) -> tuple[Array, Expected]:
        then, expected = before @ d, before @ (self.carried.T @ d)
        variances = then.var() * (expected.var() + self.added.project(d).var())
        cov = np.mean((then - then.mean()) * (expected - expected.mean()))
        value = float(cov / np.sqrt(variances)) if np.ptp(then) and variances else 0.0
        return correlation_terms(then, after @ d), Expected(value, 1 - value**2)

    def errors(self, before: Array, after: Array) -> tuple[Array, VectorLaw]:
        return self.residual(Statistic.INNOVATION).of(before, after), self.added

    def memory(self, before: Array) -> float:
        cov = np.atleast_2d(np.cov(before.T))
        later = np.diag(self.carried @ cov @ self.carried.T) + self.added.var()
        scales = np.sqrt(np.outer(later, np.diag(cov)))
        if not (self.added.var().any() and scales.any()):
            return 1.0
        return float(np.max(np.abs(self.carried @ cov)[scales > 0] / scales[scales > 0]))


@dataclass(frozen=True, eq=False)
class SimulatedMove(Move):
    """Draws of the later state from each of the run's states. Each is repeated at least twice."""

    before: Array
    after: Array
    states: int
    coarse: Array | None = None
    """`after` by a solver with twice the step."""
    boundary_mass: float = 0.0

    @property
    def statistics(self) -> tuple[Statistic, ...]:
        """Increments alone cannot tell a rotation from its reverse."""
        turns = self._noisy.shape[1] > 1
        return (Statistic.INCREMENT, Statistic.INNOVATION) if turns else (Statistic.INCREMENT,)

    def residual(self, statistic: Statistic) -> Residual:
        if statistic == Statistic.INCREMENT:
            return self._increment
        # A spread that vanishes gives no slope to rely on, so only the noisy directions predict.
        sizes = self.before.std(axis=0)
        sizes = np.where(sizes > 0, sizes, 1.0)
        noisy = np.linalg.qr(self._noisy / sizes[:, None])[0] / sizes[:, None]
        predictors = (self.before - self.before.mean(axis=0)) @ noisy
        slopes = noisy @ np.linalg.lstsq(predictors, self.after, rcond=1e-6)[0]
        return self._less(slopes.T)

    @cached_property
    def _increment(self) -> Residual:
        return self._less(np.eye(self.before.shape[1]))

    def _less(self, weight: Array) -> Residual:
        predicted = self.before @ weight.T
        coarse = None if self.coarse is None else self.coarse - predicted
        law = SimulatedVector(
            self.after - predicted, coarse=coarse, boundary_mass=self.boundary_mass
        )
        return Residual(weight, 0.0, law)

    @cached_property
    def _differences(self) -> Array:
        """Of two moves from each state, without their rounding errors."""
        one, other = self.after[: self.states], self.after[self.states : 2 * self.states]
        return (one - other) * (np.abs(one - other) > 1e-10 * np.abs(one))

    @cached_property
    def _noisy(self) -> Array:
        """Orthonormal columns that span the directions with noise."""
        sizes = np.sqrt(np.mean(self._differences**2, axis=0))
        scores = self._differences / np.where(sizes > 0, sizes, 1.0)
        columns = principal_axes(scores.T @ scores / len(scores), np.inf)[1]
        return np.linalg.qr(columns * sizes[:, None])[0]

    @cached_property
    def noise(self) -> VectorLaw:
        """Where the limit has no noise, an increment's spread is only the run's own."""
        if not axes.complement(self._noisy).size:
            law = self._increment.law
            assert isinstance(law, VectorLaw)
            return law
        return SimulatedVector(np.vstack([self._differences, -self._differences]))

    def correlation(self, before: Array, after: Array, d: Array) -> tuple[Array, Expected]:
        then, later = self.before @ d, self.after @ d
        ends = [_ends(x) for x in (then, later)]

        def terms(x: Array, y: Array) -> Array:
            return correlation_terms(np.clip(x, *ends[0]), np.clip(y, *ends[1]))

        own = terms(then, later)
        value = float(own.mean())
        error = 0.0 if self.coarse is None else abs(terms(then, self.coarse @ d).mean() - value)
        standard_error = float(own.std()) / len(own) ** 0.5
        return terms(before @ d, after @ d), Expected(value, 1 - value**2, error, standard_error)

    def errors(self, before: Array, after: Array) -> tuple[Array, VectorLaw]:
        coarse = self.after if self.coarse is None else self.coarse
        solver_error = np.mean(coarse - self.after, axis=0, keepdims=True)
        point = SimulatedVector(0 * solver_error, coarse=solver_error)
        return after[: self.states] - self.after[: self.states], point

    def has_atom(self, direction: Array) -> bool:
        gaps = np.abs(self._differences @ direction)
        ties = np.mean(gaps <= 1e-9 * (np.quantile(gaps, 0.9) or gaps.max()))
        return bool(ties > max(0.001, 2 * self.boundary_mass))

    def memory(self, before: Array) -> float:
        sides = [x[:, np.ptp(x, axis=0) > 0] for x in (self.before, self.after)]
        if not (all(x.size for x in sides) and self._differences.any()):
            return 1.0
        first, second = ((x - x.mean(axis=0)) / x.std(axis=0) for x in map(clipped, sides))
        return float(np.abs(first.T @ second).max() / len(first))


def clipped(x: Array) -> Array:
    """Clip each column as a correlation does."""
    return np.column_stack([np.clip(column, *_ends(column)) for column in x.T])


def _ends(x: Array) -> Array:
    share = _CLIPPED_IF_HEAVY if lacks_variance(Simulated(x)) else _CLIPPED
    ends = np.quantile(x, [share, 1 - share])
    return ends if ends[0] < ends[1] else np.array([x.min(), x.max()])
