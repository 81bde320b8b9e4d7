"""The step sizes of an update rule: one sequence for all of x, or one for each coordinate."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.step_sequences import APART, FAR, SAME, PowerLaw, StepSequence, sequence_of
from limitcore.rules.time_scales import TimeScales
from limitcore.schedule import Schedule

OneSchedule = Schedule | Callable[[float], float] | Callable[[Array], ArrayLike]
ScheduleLike = OneSchedule | Sequence[OneSchedule]
"""What a user gives as a rule's schedule."""
_MOST_TIME_SCALES = 4


@dataclass(frozen=True)
class StepSizes:
    sequences: tuple[StepSequence, ...]
    """One, or as many as x has coordinates."""
    dim: int

    @classmethod
    def of(cls, given: ScheduleLike, dim: int) -> "StepSizes":
        if not isinstance(given, list | tuple):
            return cls((sequence_of(given),), dim)
        if len(given) != dim:
            raise InputError(
                f"schedule lists {len(given)} schedules, but x has {dim} coordinates. Give one for "
                "each, as in 2 * [slow] + 3 * [fast]."
            )
        sequences = tuple(map(sequence_of, given))
        if dim > 1 and not all(each.falls for each in sequences):
            raise InputError(
                "A list of schedules takes only falling steps. For constant steps that differ by a "
                "factor, multiply the direction by it."
            )
        return cls(sequences, dim)

    @classmethod
    def constant(cls, eta: float, dim: int) -> "StepSizes":
        return cls((PowerLaw(Schedule.constant(eta)),), dim)

    @property
    def by_coordinate(self) -> bool:
        return len(self.sequences) > 1

    @property
    def falls(self) -> bool:
        return self.sequences[0].falls

    @property
    def offset(self) -> float:
        return max(each.offset for each in self.sequences)

    @property
    def first(self) -> float:
        """The first step of the first coordinate, which for constant steps is every step."""
        return float(self.sequences[0](1))

    def __call__(self, n: ArrayLike) -> Array:
        """Give the sizes of the steps n, with a last axis for the sequences."""
        sizes = {each: each(n) for each in dict.fromkeys(self.sequences)}
        return np.stack([sizes[each] for each in self.sequences], axis=-1)

    @property
    def alphas(self) -> list[float]:
        """The power of n at which each sequence falls in the end."""
        return [each.tail.alpha for each in self.sequences]

    @cached_property
    def time_scales(self) -> TimeScales:
        """Refuse steps that have no limit."""
        if len(self.alphas) == 1:
            return TimeScales.one(self.dim)
        near, far = self(FAR)
        falls = np.log(near / far)
        order = np.argsort(falls, kind="stable")
        gaps = np.diff(falls[order])
        if (unclear := (gaps > SAME) & (gaps < APART)).any():
            i, j = sorted(order[unclear.argmax() :][:2])
            raise InputError(
                f"The ratio of the steps of coordinates {i} and {j} is still changing at n = "
                f"{FAR[1]:g}, but too slowly to part their time scales. Give them the same power "
                "of n, or clearly different ones."
            )
        ranks = np.empty(self.dim, int)
        ranks[order] = np.append(0, np.cumsum(gaps > SAME))
        if ranks.max() >= _MOST_TIME_SCALES:
            raise InputError(
                f"The steps have {ranks.max() + 1} time scales, and the limit is "
                f"{_MOST_TIME_SCALES}. Let more coordinates share a power of n."
            )
        largest = np.array([far[ranks == rank].max() for rank in ranks])
        return TimeScales(tuple(ranks.tolist()), tuple((far / largest).round(12).tolist()))

    @cached_property
    def clocks(self) -> list[StepSequence]:
        """For each time scale, the largest of its steps. Their sum is its time."""
        if not self.by_coordinate:
            return [self.sequences[0]]
        scales = self.time_scales
        return [self.sequences[part[scales.rates[part].argmax()]] for part in scales.parts]

    @property
    def kappas(self) -> Array:
        """For each coordinate, κ on the clock of its time scale."""
        return np.array([self.clocks[rank].tail.kappa for rank in self.time_scales.ranks])

    @property
    def setting(self) -> object:
        """What a saved result records."""
        own = self.sequences[0]
        return own.schedule if isinstance(own, PowerLaw) and not self.by_coordinate else str(self)

    def __str__(self) -> str:
        if not self.by_coordinate:
            return f"η = {self.sequences[0]}"
        runs = [(each, len(list(same))) for each, same in groupby(self.sequences)]
        listed = (f"{each} ({count} times)" if count > 1 else str(each) for each, count in runs)
        return f"η = [{', '.join(listed)}]"
