"""The record of each kind of functional: how it begins, what a step adds, and what is observed.

A record is a few columns, with a row for each replica. The solver and the algorithms share this
code, and their kernels are written by running it on symbols.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from limitcore.functionals import (
    NOT_YET,
    FirstPassage,
    Functional,
    Maximum,
    Minimum,
    Time,
    TimeAverage,
)
from limitcore.inputs import Array

LOW, HIGH = 0, 1
ROUNDING = 1e-9
"""A level that is missed by this share of the way there is met, as ten steps of 0.1 meet 1."""


class Stretch(NamedTuple):
    """A quantity over one step of length h. It has the value `first` at time t."""

    t: Time
    h: Time
    first: Array
    last: Array
    free: Array
    """Where it would have ended without walls."""
    low: Array
    high: Array
    variance: Array | float
    """The variance of its noise over the step."""
    bare: bool
    """Whether it is a coordinate with a bridge, which needs no care for rounding or a domain."""

    @classmethod
    def discrete(cls, t: Time, h: Time, value: Array) -> "Stretch":
        """Describe an algorithm's step, which ends at time t and has nothing between its ends.

        The new value stands for the whole step. So an average weighs that value alone, and a
        passage comes at the step's end.
        """
        return cls(
            t=t,
            h=h,
            first=value,
            last=value,
            free=value,
            low=value,
            high=value,
            variance=0.0,
            bare=False,
        )


@dataclass(frozen=True)
class Record(ABC):
    """What is kept of one quantity's path, from step to step."""

    @property
    def width(self) -> int:
        """Count the columns."""
        return 1

    @property
    def sides(self) -> tuple[int, ...]:
        """Say which of a step's extremes, `LOW` and `HIGH`, the solver must draw."""
        return ()

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        """Give the columns of a path that starts from this value at time t."""
        return [value]

    @abstractmethod
    def after(self, kept: Array, step: Stretch) -> list[Array]:
        """Give the columns after one more step."""

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        """Give the functional's value for each replica."""
        return kept[:, 0]


class Highest(Record):
    """It keeps the greatest value so far."""

    @property
    def sides(self) -> tuple[int, ...]:
        return (HIGH,)

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        return [np.maximum(kept, step.high)]


class Lowest(Record):
    """It keeps the least value so far."""

    @property
    def sides(self) -> tuple[int, ...]:
        return (LOW,)

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        return [np.minimum(kept, step.low)]


class Average(Record):
    """It keeps the first value, the integral of the excess over it, and the elapsed time."""

    @property
    def width(self) -> int:
        return 3

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        return [value, 0.0, 0.0]

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        start, integral, elapsed = (kept[:, j : j + 1] for j in range(3))
        excess = (step.first + step.last) * 0.5 - start
        return [start, integral + excess * step.h, elapsed + step.h]

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        start, integral, elapsed = kept.T
        return start + integral / np.maximum(elapsed, 1e-300)


@dataclass(frozen=True)
class Passage(Record):
    """It keeps the time t of the first step that met the level.

    On a bridged path, that step's length, ends and variance follow, and place the passage within
    it. On an algorithm's path, the way from the start to the level follows. Its sign tells from
    which side the replica comes, which a step with one value cannot.
    """

    level: float
    bridges: tuple[int, ...] = ()
    """The extremes of a step's bridge that may meet the level. An algorithm has none."""

    @classmethod
    def bridged(cls, level: float, start: Array) -> "Passage":
        """Meet a level below the start by a minimum, and one above it by a maximum."""
        from_above = (start > level).any()
        from_below = (start < level).any() or not from_above
        needed = {LOW: from_above, HIGH: from_below}
        return cls(level, tuple(side for side in needed if needed[side]))

    @property
    def width(self) -> int:
        return 5 if self.bridges else 2

    @property
    def sides(self) -> tuple[int, ...]:
        return self.bridges

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        time = np.where(value == self.level, t, NOT_YET)
        if self.bridges:
            return [time, 0.0, 0.0, 0.0, 0.0]
        return [time, self.level - value]

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        news = [self._time(kept, step)]
        if self.bridges:
            news += [step.h, step.first, step.free, step.variance]
        waiting = np.less_equal(NOT_YET, kept[:, :1])
        columns = [kept[:, j : j + 1] for j in range(self.width)]
        for j, new in enumerate(news):
            columns[j] = np.where(waiting, new, columns[j])
        return columns

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        """Give the time of the passage, within its step if that has a bridge.

        A bridge that meets a level does so after a share U/(1 + U) of the step, where U has an
        inverse Gaussian law. It is drawn as by Michael, Schucany and Haas (1976).
        """
        if not self.bridges:
            return kept[:, 0]
        t, h, first, last, variance = kept.T
        z, u = next(draws).T
        before = np.abs(first - self.level)
        beyond = np.abs(last - self.level)
        with np.errstate(all="ignore"):
            k = z * z * variance / (2 * before)
            root = beyond + k + np.sqrt(k * (k + 2 * beyond))
            rest = np.where(u * (root + beyond) <= root, root, beyond * beyond / root)
            return t + h * np.nan_to_num(before / (before + rest))

    def _time(self, kept: Array, step: Stretch) -> Time:
        """Give the step's time where it meets the level, and at least `NOT_YET` elsewhere."""
        time = step.t
        if not self.bridges:
            way = kept[:, 1:]
            return self._unless_short(time, step.last, direction=way, way=way)
        for side in self.bridges:
            extreme = (step.low, step.high)[side]
            if step.bare:
                lower, upper = (extreme, self.level) if side == HIGH else (self.level, extreme)
                time = np.where(np.less(lower, upper), NOT_YET, time)
            else:
                way = extreme - step.first
                time = self._unless_short(time, extreme, direction=2 * side - 1, way=way)
        return time

    def _unless_short(
        self, time: Time, value: Array, *, direction: Array | float, way: Array
    ) -> Array:
        """Keep the time where the value, which has come this way, is at the level or past it."""
        short = direction * (self.level - value - ROUNDING * way)
        # An undefined value stays one, and is then reported.
        return np.where(np.less_equal(short, 0.0), time, np.maximum(short, NOT_YET))


def record_of(functional: Functional, start: Array | None = None) -> Record:
    """Choose a functional's record. Paths with bridges give their quantity's first values."""
    match functional:
        case Maximum():
            return Highest()
        case Minimum():
            return Lowest()
        case TimeAverage():
            return Average()
        case FirstPassage(level=level):
            return Passage(level) if start is None else Passage.bridged(level, start)
    raise TypeError(f"No record keeps a {type(functional).__name__}.")
