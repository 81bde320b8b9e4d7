"""What a limit claims about rescaled paths: a law at each time, and the moves between times."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from compare.moments import moment_rows
from compare.pairing import Request, lag_partner, match_dimensions
from compare.paths.runs import RescaledRuns, States
from compare.summaries import Moment
from compare.verdicts import vectors
from compare.verdicts.comparison import Comparison
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, VectorLaw, scalar_law
from limitcore.moment_gaps import directions
from limitcore.run import Run
from limits.sde.equation import SDE

_PATH_POINTS = 65


@dataclass(frozen=True, eq=False)
class Claim(ABC):
    runs: RescaledRuns
    derived: ClassVar[bool] = False
    """Whether the limit is one of ours, which knows its own start."""

    @abstractmethod
    def law(self, t: float, rung: int = -1) -> Distribution | VectorLaw: ...

    @abstractmethod
    def moves(self, i: int, earlier: list[States]) -> list[Comparison]:
        """Of the increments from the earlier states to save i."""

    @abstractmethod
    def paths(self, times: Array) -> Array | None:
        """A few, as (paths, times, dim). None if the claim has none."""

    def equation(self, rung: int) -> SDE | None:
        """Of the paths whose functionals the runs recorded. None if the claim has none."""
        return None

    @property
    def notes(self) -> list[str]:
        """To be read once the comparisons are made."""
        return []

    @property
    def shown_direction(self) -> tuple[str, Array]:
        """Along which paths are drawn, after the words for it."""
        return leading_axis(self.law(self.runs.time(-1)))

    def partner(self, run: Run, i: int) -> int | None:
        """The earlier save from which to check the dynamics, if the run recorded no such state."""
        return lag_partner(run.times[i] - run.times[:i], 0.5)

    def earlier(self, i: int) -> list[States]:
        """For every rung, or else for none."""
        found, dim = [], self.runs.dim
        for run in self.runs.runs:
            if run.earlier is not None and run.earlier_times is not None:
                if run.earlier_times[i] < run.times[i]:
                    found.append(States(float(run.earlier_times[i]), run.earlier[:, i, :dim]))
            elif (j := self.partner(run, i)) is not None:
                found.append(States(float(run.times[j]), run.values[:, j, :dim]))
        return found if len(found) == len(self.runs.runs) else []

    @cached_property
    def scales(self) -> vectors.Scales:
        """A unit for each coordinate, from the claim alone.

        It is the coordinate's spread. For one without noise it is the range of its path, which
        does not depend on where the origin is. For one that also stands still it is its size. A
        range or a size that is lost in the last rung's own noise counts as none.
        """
        runs, law = self.runs, self.law(self.runs.time(-1))
        spread, size = np.atleast_1d(law.std()), np.abs(np.atleast_1d(law.mean()))
        noisy = spread > np.maximum(1e-9 * size, 1e-12 * spread.max())
        lost = runs.states(-1)[-1].std(axis=0) if runs.dim == len(size) else 0.0
        times = np.linspace(runs.start.time if runs.start else 0, runs.time(-1), _PATH_POINTS)
        paths = self.paths(times) if runs.start else None
        travel = 0 * size if paths is None else np.ptp(paths[0], axis=0)
        moving = travel > np.maximum(lost, 1e-9 * size)
        found = np.select([noisy, moving, size > lost], [spread, travel, size])
        real = found > 1e-13 * found.max()
        return vectors.Scales(np.where(real, found, found.max() or 1.0), ~(real & (noisy | moving)))

    def marginals(self, i: int) -> list[Comparison]:
        t, states = self.runs.time(i), self.runs.states(i)
        about = self.runs.about(self.runs.label, t)
        laws = [self.law(t, rung) for rung in range(len(states))]
        if whole := [law for law in laws if isinstance(law, VectorLaw)]:
            return vectors.marginals(about, states, whole, scales=lambda: self.scales)
        return [vectors.along(about, states, list(map(scalar_law, laws)), self.shown_direction[1])]

    def dynamics(self, i: int) -> list[Comparison]:
        return self.moves(i, earlier) if (earlier := self.earlier(i)) else []

    def moments(self, time: float | None) -> list[Moment]:
        """At the checked save that is nearest to this time."""
        runs = self.runs
        i = min(runs.checked, key=lambda i: abs(runs.time(i) - (time or 0)))
        x, law, about = runs.states(i)[-1], self.law(t := runs.time(i)), runs.about(runs.label, t)
        if not isinstance(law, VectorLaw):
            words, direction = self.shown_direction
            x, about = (x @ direction)[:, None], about.named_for(direction, words)
            return moment_rows(about.name, x, law)
        scales = None if law.var().all() else self.scales.units
        return moment_rows(about.name, x, law, label=runs.label, names=runs.names, scales=scales)


def refuse_lost_noise(variances: Array, runs: RescaledRuns) -> None:
    """A claimed variance that rounding would take for 0, where the run shows that it is meant."""
    own = runs.states(-1)[-1].var(axis=0)
    claimed, seen = (each / (each.max() or 1.0) for each in (variances, own))
    lost = (claimed > 1e-26) & (claimed < 1e-14) & (seen > claimed / 1e3) & (seen < claimed * 1e3)
    if lost.any():
        raise InputError(
            f"The claimed noise of coordinate {lost.argmax()} is under 10⁻⁷ of the largest, so a "
            "covariance matrix loses it to rounding. Rescale the coordinates to like sizes."
        )


def leading_axis(law: Distribution | VectorLaw) -> tuple[str, Array]:
    if not isinstance(law, VectorLaw) or law.dim == 1:
        return "", np.ones(1)
    return next(iter(directions(law).items()), ("[0]", np.eye(law.dim)[0]))


@dataclass(frozen=True, eq=False)
class LawClaim(Claim):
    """One law at all times, and nothing about the dynamics."""

    stated: Sequence[Distribution | VectorLaw]
    """For each rung."""
    direction: Array | None

    @classmethod
    def of(
        cls, request: Request, runs: RescaledRuns, laws: Sequence[Distribution | VectorLaw]
    ) -> Claim:
        request.refuse("x0")
        whole = [law for law in laws if isinstance(law, VectorLaw)]
        if len(whole) < len(laws):
            direction = request.unit_direction(runs.dim)
            return cls(runs.started(), list(map(scalar_law, laws)), direction)
        for law in whole:
            match_dimensions(law.dim, runs.dim)
        request.refuse("direction")
        if isinstance(whole[-1], Gaussian):
            refuse_lost_noise(whole[-1].var(), runs)
        return cls(runs.started(), whole, None)

    @property
    def shown_direction(self) -> tuple[str, Array]:
        if self.direction is None:
            return leading_axis(self.stated[-1])
        return " along the claim’s direction" if self.runs.dim > 1 else "", self.direction

    def law(self, t: float, rung: int = -1) -> Distribution | VectorLaw:
        return self.stated[rung]

    def moves(self, i: int, earlier: list[States]) -> list[Comparison]:
        return []

    def paths(self, times: Array) -> None:
        return None
