"""Choose sizes whose whole steps land on the times that are asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from limitcore.run import SAME_TIME

_MOST_PARTS = 10_000
"""Times have a common divisor if the first is at most about so many of it."""
_MOST_TRIES = 10_000
"""The counts of steps that are tried, in search of one that a whole size gives."""


@dataclass(frozen=True)
class Clock:
    """The clock of runs from a start, whose steps are taken to be equal."""

    times: Sequence[float]
    step: Callable[[float], float]
    """The time that one step takes, at a size."""

    @cached_property
    def divisor(self) -> float | None:
        """The longest time of which each of the times is a multiple, if there is one."""
        times = [t for t in self.times if t > 0]
        if not times:
            return None
        first = times[0]
        ratios = [Fraction(t / first).limit_denominator(_MOST_PARTS) for t in times]
        parts = math.lcm(*(ratio.denominator for ratio in ratios))
        if parts <= _MOST_PARTS and all(_is_whole(parts * t / first) for t in times):
            return first / parts
        return None

    def landing_size(self, size: float, *, is_whole: bool) -> float | None:
        """Give the first size, from this one toward the limit, whose step divides the times.

        The step is taken to be a power of the size. None if no such size is found.
        """
        step = self.step(size)
        if self.divisor is None or not step > 0:
            return None
        count = self.divisor / step
        if is_whole and _is_whole(count):
            return size
        factor = 2 if is_whole else 0.5
        nearer = self.step(factor * size)
        if not 0 < nearer < step:
            return None
        power = math.log(nearer / step) / math.log(factor)
        fewest = math.ceil(count * (1 - SAME_TIME))
        for steps in range(fewest, fewest + (_MOST_TRIES if is_whole else 1)):
            exact = size * (count / steps) ** (1 / power)
            if is_whole and not _is_whole(exact):
                continue
            # Fourteen digits leave the same size, whichever size the search began from.
            found = round(exact) if is_whole else float(f"{exact:.14g}")
            return found if _is_whole(self.divisor / self.step(found)) else None
        return None


def _is_whole(count: float) -> bool:
    return math.isclose(count, round(count), rel_tol=SAME_TIME / 2)
