"""A vector quantity on every rung with its claimed law, and the scalar checks that it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from compare.driver import axes
from compare.driver.forecasts import Moments, VectorForecast, square_miss
from compare.driver.names import Direction, Title
from compare.driver.rival import Rival
from compare.driver.units import Units
from compare.verdicts import thresholds
from compare.verdicts.comparison import Comparison, Gauge, Statistic
from compare.verdicts.per_rung import each_distinct, each_rung
from compare.verdicts.theory import Miss, Standing
from limitcore.inputs import Array
from limitcore.laws import (
    Distribution,
    Gaussian,
    Normal,
    Simulated,
    SimulatedVector,
    VectorLaw,
)
from limitcore.moment_gaps import MomentGap, mean_distance


@dataclass(frozen=True, eq=False)
class Vector:
    """Its samples have the shape (replicas, dim). A scalar law is that of the one direction."""

    about: Comparison
    """The template of its checks."""
    title: Title
    samples: Sequence[Array]
    laws: Sequence[VectorLaw | Distribution]
    forecast: VectorForecast | None = None
    rival: Rival | None = None

    @property
    def law(self) -> VectorLaw:
        law = self.laws[-1]
        assert isinstance(law, VectorLaw)
        return law

    def along(self, direction: Direction, gauge: Gauge | None = None) -> Comparison:
        """Make the check of the component along a direction."""
        vector = direction.vector

        def projected(law: VectorLaw | Distribution) -> Distribution:
            return law.project(vector) if isinstance(law, VectorLaw) else law

        named = replace(
            self.about,
            name=self.title.along(direction),
            direction=vector,
            gauge=gauge or self.about.gauge,
        )
        samples = each_rung(lambda x: x @ vector, self.samples)
        check = named.of_laws(samples, each_distinct(projected, self.laws))
        if self.forecast:
            check = self.forecast.of_a_component(check, vector)
        return self._with_standing(check, vector)

    def _with_standing(self, check: Comparison, direction: Array) -> Comparison:
        if self.rival is None:
            return check
        sides = (check.name, check.laws[-1], check.samples[-1], check.gauge.unit)
        return replace(check, standing=self.rival.along(direction).standing(*sides))

    def radius(self, pilot: VectorLaw, law_of_radius: Distribution) -> Comparison:
        """Make the check of the Mahalanobis radius, along the principal axes of the `pilot`."""
        deviations, columns = pilot.principal
        whitening = columns / deviations
        centre = pilot.mean()

        def norm(x: Array) -> Array:
            return np.linalg.norm((x - centre) @ whitening, axis=-1)

        def root_mean_square(moments: Moments) -> float:
            return float(np.sqrt(norm(moments.mean) ** 2 + moments.spread.along(whitening)))

        about = replace(self.about, name=self.title.whole(", Mahalanobis radius"))
        gain = float(np.linalg.norm(whitening, axis=0).max())
        return self._norm(about, law_of_radius, norm, root_mean_square, root_mean_square, gain)

    def distance_from_support(self, unit: float, words: str) -> Comparison:
        """Make the check of the Euclidean distance from the subspace that the law lives on."""
        columns = self.law.principal[1]
        centre = self.law.mean()

        def norm(x: Array) -> Array:
            inside = (x - centre) @ columns
            return np.linalg.norm(x - centre - inside @ columns.T, axis=-1)

        def root_mean_square(moments: Moments) -> float:
            outside = max(moments.spread.total - moments.spread.along(columns), 0.0)
            return float(np.sqrt(norm(moments.mean) ** 2 + outside))

        def mean(moments: Moments) -> float:
            return mean_distance(moments.mean - centre, moments.spread, columns)

        about = replace(self.about, name=self.title.whole(words), gauge=Gauge(unit))
        return self._norm(about, Normal(0.0, 0.0), norm, root_mean_square, mean, 1.0)

    def _norm(
        self,
        about: Comparison,
        law: Distribution,
        norm: Callable[[Array], Array],
        root_mean_square: Callable[[Moments], float],
        typical: Callable[[Moments], float],
        gain: float,
    ) -> Comparison:
        """Two moments give a norm's mean square. `typical` is the value that a run would show."""
        about = replace(about, statistic=Statistic.NORM)
        check = about.of_laws(each_rung(norm, self.samples), [law] * len(self.samples))
        unit = about.gauge.unit or law.std()
        claimed = float(np.hypot(law.mean(), law.std()))
        if self.rival:
            check = replace(check, standing=self._norm_standing(check, root_mean_square, unit))
        if (forecast := self.forecast) is None:
            return check

        def misses(rung: int) -> list[Miss]:
            wanted = root_mean_square(forecast.rungs[rung]) ** 2
            return [square_miss(check.samples[rung], wanted, unit)]

        def predicted_gap(rung: int) -> float:
            return abs(root_mean_square(forecast.rungs[rung]) - claimed) / unit

        def gap_ahead(moments: Moments) -> MomentGap:
            return MomentGap(0.0, abs(typical(moments) - claimed) / unit)

        return forecast.attached(check, misses, predicted_gap, gap_ahead, gain / unit)

    def _norm_standing(
        self, check: Comparison, root_mean_square: Callable[[Moments], float], unit: float
    ) -> Standing:
        """Compare the root mean squares, as if each law were a point."""
        assert self.rival is not None
        law, x = check.laws[-1], check.samples[-1]
        claimed = float(np.hypot(law.mean(), law.std()))
        own = root_mean_square(self.rival.moments)
        scale = max(unit, claimed)
        if abs(own - claimed) <= (thresholds.ENTRY_SHARE + self.rival.error) * scale:
            return Standing()
        seen = float(np.sqrt(np.mean(x**2)))
        reach = max(self.rival.tolerance * unit, abs(own - claimed) / 2)
        is_near = abs(seen - own) <= min(reach, abs(seen - claimed))
        difference = f"the root mean square of {check.name} is {own:.3g}, not {claimed:.3g}"
        return Standing(differs=True, run_is_near=is_near, difference=difference)

    def without_noise(self, columns: Array, units: Units) -> list[Comparison]:
        """Make the checks along directions in which the limit is one point.

        The run's spread there vanishes along the ladder, so the unit comes from the coordinates'.
        """
        parts = (units.values[:, None] * columns) ** 2
        sizes = np.sqrt(parts.sum(axis=0))
        arbitrary = units.arbitrary @ parts > sizes**2 / 2
        if len(sizes) > axes.MOST_COORDINATES:
            return [self._largest_gap(columns / sizes, Gauge(1.0, bool(arbitrary.all())))]
        return [
            self._at_a_point(
                self._named(column, number, columns.shape[1]),
                Gauge(float(sizes[number]), bool(arbitrary[number])),
            )
            for number, column in enumerate(columns.T)
        ]

    def _named(self, column: Array, number: int, count: int) -> Direction:
        words = ", across the limit’s support" if count < len(column) else ""
        if len(used := np.flatnonzero(np.abs(column) > 1e-12)) == 1:
            return Direction(np.abs(column), words, int(used[0]))
        return Direction(column, f"{words}, in direction {number + 1}" if count > 1 else words)

    def _at_a_point(self, direction: Direction, gauge: Gauge) -> Comparison:
        def point(law: VectorLaw | Distribution) -> Distribution:
            fine, coarse = (centre @ direction.vector for centre in _centres(law))
            return Simulated(np.full(2, fine), np.full(2, coarse))

        points = replace(self, laws=each_rung(point, self.laws), forecast=None)
        return points.along(direction, gauge)

    def _largest_gap(self, columns: Array, gauge: Gauge) -> Comparison:
        def largest(x: Array, rung: int) -> Array:
            return np.abs((x - _centres(self.laws[rung])[0]) @ columns).max(axis=-1)

        def point(rung: int) -> Distribution:
            solver_error = largest(_centres(self.laws[rung])[1], rung)
            return Simulated(np.zeros(2), np.full(2, solver_error))

        rungs = range(len(self.samples))
        name = self.title.whole(", largest gap across the limit’s support")
        about = replace(self.about, name=name, statistic=Statistic.NORM, gauge=gauge)
        samples = each_rung(lambda rung: largest(self.samples[rung], rung), rungs)
        return about.of_laws(samples, each_rung(point, rungs))

    def leaving_out(self, left_out: NDArray[np.bool_]) -> "Vector":
        """Take some coordinates out on both sides, so that no check sees them."""
        if not left_out.any():
            return self
        removal = removing(self.law, left_out)
        samples = each_rung(lambda x: x @ removal.T, self.samples)
        laws = each_distinct(lambda law: mapped(law, removal), self.laws)
        return replace(self, samples=samples, laws=laws, forecast=None, rival=None)


def removing(law: VectorLaw, left_out: NDArray[np.bool_]) -> Array:
    """Give the matrix that sets these coordinates to 0, and takes what they explain off the others.

    Otherwise a conserved total would show them again, as the sum of the rest.
    """
    cov, rare = law.cov(), np.flatnonzero(left_out & (law.var() > 0))
    sizes = law.std()[rare]
    correlations = cov[np.ix_(rare, rare)] / np.outer(sizes, sizes)
    removal = np.eye(law.dim)
    removal[:, rare] -= (cov[:, rare] / sizes) @ np.linalg.pinv(correlations, 1e-9) / sizes
    return removal * ~left_out[:, None]


def mapped(law: VectorLaw | Distribution, matrix: Array) -> VectorLaw:
    if isinstance(law, Gaussian):
        cov = matrix @ law.cov() @ matrix.T
        return Gaussian(matrix @ law.mean(), (cov + cov.T) / 2)
    assert isinstance(law, SimulatedVector)
    coarse = None if law.coarse is None else law.coarse @ matrix.T
    return SimulatedVector(law.draws @ matrix.T, coarse=coarse, boundary_mass=law.boundary_mass)


def _centres(law: VectorLaw | Distribution) -> tuple[Array, Array]:
    """Give a law's mean, and the same from a coarser solver if there was one."""
    mean = np.atleast_1d(law.mean())
    coarse = law.coarse if isinstance(law, SimulatedVector) else None
    return mean, mean if coarse is None else coarse.mean(axis=0)
