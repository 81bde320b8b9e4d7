"""The known reasons why a population is still far from its Gaussian limit."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from compare.driver.runs import RescaledRuns
from compare.measures import Tolerance
from compare.populations.course import Course, centre_of
from compare.populations.extinction import SEEN, Extinction
from compare.populations.rarity import FEW, Counts
from compare.populations.rescaling import is_stationary
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Statistic
from compare.verdicts.theory import Delay
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.corners import corners_of
from limitcore.run import Run
from limits.populations.limit import PopulationLimit

_CLEAR_OF_A_CORNER = 3.0
"""In standard deviations. From here on, about one replica in a thousand is beyond the corner."""


@dataclass(frozen=True, eq=False)
class Delays:
    """Those of the checks at one save."""

    shares: RescaledRuns
    """The runs as they were simulated."""
    save: int
    course: Course
    kept: Sequence[int]
    tolerance: Tolerance

    def __call__(self, check: Comparison) -> list[Delay]:
        weights = self._weights(check)
        return [*self._of_a_species(weights), *self._near_a_corner]

    @property
    def _time(self) -> float:
        return self.shares.time(self.save)

    @property
    def _sizes(self) -> Array:
        return self.shares.ladder.reach

    @cached_property
    def _counts(self) -> Counts:
        return Counts.at(self.course, self._time)

    @cached_property
    def _extinct(self) -> Extinction:
        is_checked = np.isin(np.arange(self.shares.dim), self.kept) & (self._counts.spreads > 0)
        rungs = self.shares.ladder.sizes, self.shares.states(self.save)
        return Extinction(self.course.field, self._time, *rungs, is_checked, self.tolerance)

    def _weights(self, check: Comparison) -> Array:
        """Say how much of a check's spread each species makes up. A radius has all of each."""
        weights = np.zeros(self.shares.dim)
        if check.direction is None or check.statistic == Statistic.NORM:
            weights[self.kept] = 1.0
            return weights
        weights[self.kept] = check.direction
        spread = math.sqrt(max(float(weights @ self.course.cov(self._time) @ weights), 1e-300))
        return np.minimum(np.abs(weights) * self._counts.spreads / spread, 1.0)

    def _of_a_species(self, weights: Array) -> Iterator[Delay]:
        """An extinction takes the place of rarity as the cause, since it is the plainer one."""
        counts, size = self._counts, self._sizes[-1]
        gaps = np.array([counts.gaps(each)[1] for each in self._sizes])
        is_rare = counts.is_small | (size * counts.shares < FEW)
        j = int((weights * is_rare * gaps[-1]).argmax())
        needed = counts.normal_from(self.tolerance)
        if extinction := self._extinction(needed):
            yield extinction
        if weights[j] * is_rare[j] * gaps[-1, j] > SEEN * self.tolerance.w1:
            closes_at = text.round_up(weights[j] ** 2 * needed[j], 2)
            if extinction:
                closes_at = min(closes_at, extinction.closes_at)
            yield Delay(self._rarity(j), tuple((weights[j] * gaps[:, j]).tolist()), closes_at)

    def _rarity(self, j: int) -> str:
        name, share, size = (
            self.course.field.model.names[j],
            self._counts.shares[j],
            self._sizes[-1],
        )
        cause = (
            f"{name} is rare: its expected count{self._when} is {text.amount(size * share)} at "
            f"N = {text.size(size)}"
        )
        if not 0 < size * share < FEW:
            return f"{cause}, which is still skewed"
        enough = text.size(text.round_up(FEW / share, 2))
        return f"{cause}. A count is far from normal until that is {FEW}, at N = {enough}"

    def _extinction(self, needed: Array) -> Delay | None:
        """It moves every species, so it counts for every check."""
        counts, extinct = self._counts, self._extinct
        if not extinct.is_seen:
            return None
        j = extinct.species
        distances = np.maximum(counts.shares[j] * np.sqrt(self._sizes) / counts.spreads[j], 1.0)
        return extinct.delay(extinct.shares * distances, needed[j])

    @cached_property
    def _near_a_corner(self) -> list[Delay]:
        field, t = self.course.field, self._time
        found = []
        for corner in corners_of(field):
            distances = corner.distances(t, self._counts.shares, self.course.cov(t))
            # A corner at a share of 0 is the edge that a rare species already accounts for.
            distances[~(np.abs(corner.sides(t, self._counts.shares)) > 0)] = np.inf
            nearest = distances.min()
            gaps = np.exp(-(nearest**2) * self._sizes / 2)
            if nearest and gaps[-1] > thresholds.NEGLIGIBLE_SHARE * self.tolerance.w1:
                cause = (
                    f"{field.model.title_of(corner.first_of(distances == nearest))} has a corner "
                    f"within {nearest * self._sizes[-1] ** 0.5:.2g} standard deviations of the "
                    f"limit{self._when}, at N = {text.size(self._sizes[-1])}"
                )
                closes_at = text.round_up((_CLEAR_OF_A_CORNER / nearest) ** 2, 2)
                found.append(Delay(cause, tuple(gaps.tolist()), closes_at))
        return found[:1]

    @property
    def _when(self) -> str:
        return f" at t = {self._time:g}" if self._time else ""


def extinction_in(
    own: PopulationLimit, runs: Sequence[Run], save: int, tolerance: Tolerance
) -> Callable[[Comparison], list[Delay]]:
    """Give the delays of a claim about the shares themselves, on rungs with these runs.

    The absence of a species counts if the limit expects at least one of it on the last rung.
    """
    last, sizes = runs[-1], [run.size or 1.0 for run in runs]
    t = float(last.times[save])
    try:
        centre = centre_of(own, None if is_stationary(last) else float(last.times[-1]))(t)
    except InputError:
        return lambda check: []
    states = [run.values[:, save] for run in runs]
    return Extinction(own.field, t, sizes, states, sizes[-1] * centre >= 1, tolerance).delays_of
