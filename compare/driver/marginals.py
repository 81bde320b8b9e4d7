"""The checks of a vector's law at one time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from compare.distances.samples import ObservedVector
from compare.driver import axes, rare, search
from compare.driver.names import Direction
from compare.driver.units import Units
from compare.driver.vector import Vector
from compare.verdicts import rounding
from compare.verdicts.comparison import Comparison, Gauge
from compare.verdicts.theory import Flaw
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Gaussian, VectorLaw


class Geometry(ABC):
    """How the coordinates of a vector may be compared with one another."""

    @abstractmethod
    def directions(self, law: VectorLaw, *, mixes: bool = True) -> list[Direction]:
        """List the directions along which the law has noise, and is checked."""

    @abstractmethod
    def directions_over_a_lag(self, state: VectorLaw, move: VectorLaw) -> list[Direction]:
        """List the same for a move, given the law of the state and that of the move."""

    @abstractmethod
    def outside(self, vector: Vector, support: Array) -> list[Comparison]:
        """Make the checks across these orthonormal columns, where the law has no noise."""

    @abstractmethod
    def coordinate_units(self) -> Units | None:
        """Give a unit for each coordinate, if they have their own."""


@dataclass(frozen=True, eq=False)
class OwnUnits(Geometry):
    """Each coordinate has a unit of its own, as a user's may. No check depends on those units."""

    find_units: Callable[[], Units]
    """It is called only if the limit lacks noise somewhere."""

    @cached_property
    def units(self) -> Units:
        return self.find_units()

    def directions(self, law: VectorLaw, *, mixes: bool = True) -> list[Direction]:
        return axes.standardised(law, mixes=mixes)

    def directions_over_a_lag(self, state: VectorLaw, move: VectorLaw) -> list[Direction]:
        return self.directions(move, mixes=False)

    def outside(self, vector: Vector, support: Array) -> list[Comparison]:
        if vector.about.kind == "marginal":
            _refuse_lost_coordinates(vector, support)
        return vector.without_noise(axes.across(support, self.units.values), self.units)

    def coordinate_units(self) -> Units:
        return self.units


@dataclass(frozen=True, eq=False)
class OneUnit(Geometry):
    """The coordinates are those of one Euclidean space, as where an algorithm projects."""

    unit_at_origin: float
    """Of the distance from a point mass at 0, which has no scale of its own."""
    point: str = "the limit"
    """What to call a point mass."""

    def directions(self, law: VectorLaw, *, mixes: bool = True) -> list[Direction]:
        return axes.principal(law, mixes=mixes)

    def directions_over_a_lag(self, state: VectorLaw, move: VectorLaw) -> list[Direction]:
        """A move's own narrow axes would be far narrower than the state's, and slow to agree."""
        return self.directions(state, mixes=False)

    def outside(self, vector: Vector, support: Array) -> list[Comparison]:
        """The state's own distance from the support bounds that of a move, which needs no check."""
        if vector.about.kind != "marginal":
            return []
        deviations = vector.law.principal[0]
        unit = np.linalg.norm(deviations) or np.linalg.norm(vector.law.mean())
        words = f", distance from {'the limit’s support' if deviations.size else self.point}"
        return [vector.distance_from_support(float(unit or self.unit_at_origin), words)]

    def coordinate_units(self) -> None:
        return None


def at_one_time(
    vector: Vector, geometry: Geometry, line: Direction, left_out: NDArray[np.bool_]
) -> list[Comparison]:
    """Make the marginal checks. A law on the line is that along `line`.

    Coordinates that are `left_out` are too rare to move, and enter no check.
    """
    law = vector.laws[-1]
    if isinstance(law, VectorLaw) and left_out.all():
        vector = replace(vector, about=vector.about.flawed(Flaw(rare.NOTHING_LEFT)))
        return _of_a_vector(vector, geometry)
    if isinstance(law, VectorLaw):
        return _of_a_vector(vector.leaving_out(left_out), geometry)
    if law.var():
        return [vector.along(line)]
    if law.mean():  # A number is held to a relative error, which depends on the origin.
        return [vector.along(line, Gauge(arbitrary=True))]
    units = geometry.coordinate_units()
    return [vector.along(line, Gauge(units.values[0], units.arbitrary[0]) if units else None)]


def _of_a_vector(vector: Vector, geometry: Geometry) -> list[Comparison]:
    """Check some fixed directions, any that a search finds, the radius, and the support."""
    vector = _unrounded(vector)
    pilot = law = vector.law
    if isinstance(law, ObservedVector):
        pilot, law = law.parts()
        vector = replace(vector, laws=[law] * len(vector.samples))
    deviations, support = pilot.principal
    directions = geometry.directions(pilot)
    if vector.rival and len(deviations) >= search.LEAST_RANK:
        directions += search.by_moments(vector.rival.moments, law)
    checks = [vector.along(direction) for direction in directions]
    if vector.forecast is None:
        checks += search.by_draws(vector, pilot) + search.dependence(vector, pilot)
    if len(deviations) >= 2 and (law_of_radius := law._radius()) and vector.laws[0] is law:
        checks.append(vector.radius(pilot, law_of_radius))
    is_known = not isinstance(pilot, ObservedVector) or pilot.spans_its_support
    if len(deviations) < law.dim and is_known:
        outside = geometry.outside(vector, support)
        checks += [each for each in outside if not checks or leaves_support(each, vector)]
    return checks


def _refuse_lost_coordinates(vector: Vector, support: Array) -> None:
    """A spread that is lost in the rounding of another coordinate's would be taken for none."""
    claimed, seen = vector.law.std(), vector.samples[-1].std(axis=0)
    kept = np.linalg.norm(support * vector.law.principal[0], axis=1) if support.size else 0.0
    is_real = (seen < 3 * claimed) & (claimed < 3 * seen)
    if (lost := is_real & (kept < claimed / 2)).any():
        j = int(lost.argmax())
        raise InputError(
            f"The spread of {vector.title.coordinate(j, len(seen))} is {claimed[j]:.2g}, and that "
            f"of another coordinate is {claimed.max():.2g}. Floating point cannot hold both in one "
            "law. Rescale the coordinates so that their spreads differ by less than 10⁶."
        )


def leaves_support(check: Comparison, vector: Vector) -> bool:
    """Where the rescaling itself keeps a run on the support, there is nothing to check."""
    gaps = np.abs(check.samples[-1] - check.laws[-1].mean())
    weights = 1.0 if check.direction is None else check.direction
    largest = np.max(np.abs(vector.samples[-1]).max(axis=0) * np.abs(weights))
    return bool(gaps.max() > 1e-7 * (check.gauge.unit or 0.0) + 1e-12 * largest)


def _unrounded(vector: Vector) -> Vector:
    law = vector.law
    if (
        not isinstance(law, Gaussian)
        or law.dim == 1
        or vector.forecast
        or vector.laws[0] is not law
    ):
        return vector
    if (smoothed := rounding.allow_in_vectors(vector.samples, law)) is None:
        return vector
    about = replace(vector.about.flawed(smoothed.flaw), note=smoothed.note)
    laws = [smoothed.law] * len(smoothed.samples)
    return replace(vector, about=about, samples=smoothed.samples, laws=laws, rival=None)
