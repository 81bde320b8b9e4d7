"""A limit as the driver sees it: a law at each time, and the moves between times."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from compare.driver.marginals import Geometry, OwnUnits
from compare.driver.moves import Move
from compare.driver.names import Direction
from compare.driver.runs import RescaledRuns, States, lag_partner
from compare.driver.units import Units, units_of
from compare.verdicts import thresholds
from compare.verdicts.per_rung import PerRung, each_rung
from compare.verdicts.theory import Flaw
from limitcore.inputs import Array
from limitcore.laws import Distribution, VectorLaw
from limitcore.run import Run
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.sde.equations.equation import SDE

_PATH_POINTS = 65
_FURTHER_LAGS = (2, 4, 8)
"""In the first lag, which is about half a relaxation time."""
_LONGER = 1.4
"""A lag that is not longer than the first by this factor would show nothing new."""


class Lag(NamedTuple):
    """Two states of every rung, and what the limit says of the later one."""

    earlier: list[States]
    later: list[States]
    moves: Sequence[Move]
    is_first: bool = True
    """The first lag gets every check, and a further one only the main ones."""
    with_correlation: bool = True

    @property
    def share(self) -> float:
        return 1.0 if self.is_first else thresholds.MINOR_SHARE


@dataclass(frozen=True, eq=False)
class Claim(ABC):
    """A subclass gives the laws. If it also gives `moves`, the dynamics are checked."""

    runs: RescaledRuns
    common: Geometry | None = field(default=None, kw_only=True)
    """If the coordinates share a unit. By default each has its own."""

    @abstractmethod
    def law(self, t: float, rung: int = -1) -> Distribution | VectorLaw:
        """Give the law at a time. A law on the line is that along `shown_direction`."""

    def moves(self, rung: int, since: States, times: list[float], purpose: str) -> list[Move]:
        """Give the moves from a rung's states to each of these times. `purpose` names a stream."""
        raise NotImplementedError

    def increment(self, s: float, t: float) -> Distribution | VectorLaw | None:
        """Give the law of X(t) − X(s) in the limit alone, to compare it with another limit."""
        return None

    def paths(self, times: Array) -> Array | None:
        """Give a few, as (paths, times, dim). None if the claim has none."""
        return None

    def equation(self, rung: int) -> SDE | None:
        """Give that of the paths whose functionals the runs recorded, if the claim has one."""
        return None

    @property
    def has_dynamics(self) -> bool:
        return type(self).moves is not Claim.moves

    @property
    def linear(self) -> OrnsteinUhlenbeck | None:
        """The claim as an OU process, if it is one, whose entries can then be named."""
        return None

    @property
    def complete(self) -> "Claim":
        """The claim with every coordinate that it states, where only some of them are checked."""
        return self

    @property
    def assumes_stationarity(self) -> bool:
        """Whether the limit is stationary only because the runs began at random."""
        return False

    @property
    def flaw(self) -> Flaw | None:
        """Why the laws that have been asked for so far cannot be relied on."""
        return None

    @property
    def notes(self) -> list[str]:
        """To be read once the checks have been measured."""
        return []

    @cached_property
    def geometry(self) -> Geometry:
        return self.common or OwnUnits(lambda: self.units)

    @cached_property
    def units(self) -> Units:
        runs, end = self.runs, self.runs.time(-1)
        law, states = self.law(end), runs.states(-1)
        least = runs.least_units
        if not isinstance(law, VectorLaw):
            direction = self.shown_direction.vector
            states = [(x @ direction)[:, None] for x in states]
            least = float(np.sum(least * np.abs(direction)))
        paths = self.paths(np.linspace(runs.start.time, end, _PATH_POINTS)) if runs.start else None
        travel = 0.0 if paths is None else np.ptp(paths[0], axis=0)
        return units_of(law, states, travel, least)

    @property
    def shown_direction(self) -> Direction:
        """Along which paths are drawn."""
        law = self.law(self.runs.time(-1))
        directions = self.geometry.directions(law) if isinstance(law, VectorLaw) else []
        return directions[0] if directions else Direction(np.eye(self.runs.dim)[0], coordinate=0)

    def partner(self, run: Run, i: int) -> int | None:
        """Choose the earlier save for the dynamics, if the run recorded no state for them."""
        return lag_partner(run.times[i] - run.times[:i], 0.5)

    def shorter_lag(self, lag: float) -> float:
        """Suggest a lag in place of one over which the limit forgets its state."""
        return lag / 10

    def earlier(self, i: int) -> list[States]:
        """Give the states one lag before a save, for every rung or else for none."""
        found = []
        for rung, run in enumerate(self.runs.runs):
            states = self.runs.before(i, rung)
            if states is None and (j := self.partner(run, i)) is not None:
                states = self.runs.saved(j, rung)
            if states is None:
                return []
            may_tie = run.earlier is not None and run is not self.runs.last
            if states.time >= run.times[i] and not may_tie:
                return []
            found.append(states)
        return found

    def lags(self, i: int) -> list[Lag]:
        """List the lags that end at a save. The last save also gets longer ones."""
        if not (self.has_dynamics and (earlier := self.earlier(i))):
            return []
        is_last = i == self.runs.checked[-1]
        first = self.lag_from(earlier, i)._replace(with_correlation=is_last)
        length = self.runs.time(i) - earlier[-1].time
        return [first, *self._further_lags(length)] if is_last else [first]

    def lag_from(self, earlier: list[States], i: int) -> Lag:
        later = [self.runs.saved(i, rung) for rung in range(len(earlier))]

        def move(rung: int) -> Move:
            return self.moves(rung, earlier[rung], [later[rung].time], f"increments {i}")[0]

        return Lag(earlier, later, PerRung(len(earlier), move))

    def _further_lags(self, first: float) -> list[Lag]:
        """One lag cannot tell the limit from a process that oscillates, or that never forgets."""
        recorded = self.runs.recorded()
        times = np.array([each[-1].time for each in recorded])

        def nearest(lags: Array, factor: int) -> list[int]:
            usable = (lags > _LONGER * first) & (lags < 4 * _FURTHER_LAGS[-1] * first)
            places = np.flatnonzero(usable).tolist()
            return sorted(places, key=lambda j: abs(np.log(lags[j] / first / factor)))[:1]

        if not (origin := nearest(times[-1] - times, _FURTHER_LAGS[-1])):
            return []
        earlier = recorded[origin[0]]
        ends = {j for factor in _FURTHER_LAGS for j in nearest(times - earlier[-1].time, factor)}
        later = [recorded[j] for j in sorted(ends)]
        ahead = [[states[rung].time for states in later] for rung in range(len(earlier))]
        pairs = zip(earlier, ahead, strict=True)
        if any((np.diff([then.time, *own]) <= 0).any() for then, own in pairs):
            return []  # A rung has too few steps for these lags.
        moves = PerRung(len(earlier), lambda k: self.moves(k, earlier[k], ahead[k], "lags"))
        return [
            Lag(earlier, states, each_rung(itemgetter(number), moves), is_first=False)
            for number, states in enumerate(later)
        ]
