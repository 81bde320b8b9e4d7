"""What a step of a continuous path adds to each kind of functional. A record is a few columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from limitcore.functionals import (
    NOT_YET,
    ROUNDING,
    FirstPassage,
    Functional,
    Maximum,
    Minimum,
    TimeAverage,
)
from limitcore.inputs import Array
from limits.sde.equations.callables import Time

LOW, HIGH = 0, 1


class Stretch(NamedTuple):
    """A quantity over one step, which begins at time t and lasts h."""

    t: Time
    h: Time
    first: Array
    last: Array
    free: Array
    """Where it would have ended without walls."""
    low: Array
    high: Array
    variance: Array | float
    """Of its noise over the step."""
    bare: bool
    """Whether it is a coordinate with a bridge, which needs no care for rounding or a domain."""


@dataclass(frozen=True)
class Record(ABC):
    sides: tuple[int, ...]
    """Which of the step's extremes it needs."""
    width: ClassVar[int] = 1

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        return [value]

    @abstractmethod
    def after(self, kept: Array, step: Stretch) -> list[Array]: ...

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        return kept[:, 0]


class Highest(Record):
    def after(self, kept: Array, step: Stretch) -> list[Array]:
        return [np.maximum(kept, step.high)]


class Lowest(Record):
    def after(self, kept: Array, step: Stretch) -> list[Array]:
        return [np.minimum(kept, step.low)]


class Average(Record):
    """The value at the start, the integral of the excess over it, and the time that has passed."""

    width = 3

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        return [value, 0.0, 0.0]

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        excess = (step.first + step.last) * 0.5 - kept[:, :1]
        return [kept[:, :1], kept[:, 1:2] + excess * step.h, kept[:, 2:] + step.h]

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        return kept[:, 0] + kept[:, 1] / np.maximum(kept[:, 2], 1e-300)


@dataclass(frozen=True)
class Passage(Record):
    """The step in which the level was met: its time, its length, its two ends and its variance."""

    level: float
    width = 5

    def begun(self, t: float, value: Array) -> Sequence[Array | float]:
        return [np.where(value == self.level, t, NOT_YET), 0.0, 0.0, 0.0, 0.0]

    def after(self, kept: Array, step: Stretch) -> list[Array]:
        time = step.t
        for side in self.sides:
            sign, extreme = 2 * side - 1, (step.low, step.high)[side]
            if step.bare:
                below, above = np.less(extreme, self.level), np.less(self.level, extreme)
                time = np.where(below if side == HIGH else above, NOT_YET, time)
                continue
            short = sign * (self.level - extreme - ROUNDING * (extreme - step.first))
            # An undefined value stays one, and is then reported.
            time = np.where(np.less_equal(short, 0.0), time, np.maximum(short, NOT_YET))
        news = time, step.h, step.first, step.free, step.variance
        waiting = np.less_equal(NOT_YET, kept[:, :1])
        return [np.where(waiting, new, kept[:, [j]]) for j, new in enumerate(news)]

    def observed(self, kept: Array, draws: Iterator[Array]) -> Array:
        """A bridge that meets a level does so after a share U/(1 + U) of the step, where U has an
        inverse Gaussian law. It is drawn as by Michael, Schucany and Haas (1976)."""
        (t, h, first, last, variance), (z, u) = kept.T, next(draws).T
        before, beyond = np.abs(first - self.level), np.abs(last - self.level)
        with np.errstate(all="ignore"):
            k = z * z * variance / (2 * before)
            root = beyond + k + np.sqrt(k * (k + 2 * beyond))
            rest = np.where(u * (root + beyond) <= root, root, beyond * beyond / root)
            return t + h * np.nan_to_num(before / (before + rest))


def _passage(functional: FirstPassage, start: Array) -> Passage:
    """A level below the start is met by a minimum, and one above it by a maximum."""
    above = (start > functional.level).any()
    below = (start < functional.level).any() or not above
    sides = tuple(side for side, needed in ((LOW, above), (HIGH, below)) if needed)
    return Passage(sides, functional.level)


_RECORDS: dict[type, Callable[[Any, Array], Record]] = {
    Maximum: lambda functional, start: Highest((HIGH,)),
    Minimum: lambda functional, start: Lowest((LOW,)),
    TimeAverage: lambda functional, start: Average(()),
    FirstPassage: _passage,
}


def record_of(functional: Functional, start: Array) -> Record:
    """`start` holds the quantity's first values."""
    return _RECORDS[type(functional)](functional, start)
