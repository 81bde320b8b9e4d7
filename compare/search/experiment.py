"""What a search needs of an algorithm: to run it at any size, and to know what that costs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from compare.search.landing import Clock
from compare.verdicts import thresholds
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.formulas.formula import StateFunction
from limitcore.inputs import LARGEST_SIZE
from limitcore.run import Run

FIRST_SIZES = {"steps": 30, "horizon": 20, "dimension": 8, "step size": 0.1}
"""Far enough from the limit to be cheap, and near enough for most theorems to have set in."""
_MEASURING = 5000
"""Measuring one replica, and simulating its share of a limit, costs about this much `work`."""
_LONGEST_DETOUR = 4
"""The factor by which a size's reach may grow so that its steps land on the times, unless it stays
cheap."""


class Order(NamedTuple):
    """One rung to simulate, with replicas of its own."""

    size: float
    replicas: int


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """An algorithm with all its settings but the size. A size's *reach* grows toward the limit."""

    over: str
    run: Callable[[Order, int, Execution], Sequence[Run]]
    """It also gets the seed."""
    work: Callable[[float], float]
    """Roughly one replica's steps times its numbers of state. Infinite if it cannot be run."""
    first_size: float | None = None
    """Where to begin, if the usual size does not suit the algorithm."""
    symbol: str | None = None
    """For the size, if it is not the usual one."""
    own_stride: float | None = None
    for_a_mean: "Callable[[StateFunction | None], Experiment] | None" = None
    """If there is a better way to run it for the mean of one quantity, such as averaging over
    time."""
    clock: Clock | None = None
    """For runs from a start."""
    lands_on_times: bool = False
    """Whether to prefer sizes whose steps divide the clock's times."""
    multiple_of: int = 1
    """For whole sizes, if only the multiples of a number can be run."""
    leading_digits: Sequence[float] = (1, 2, 5)
    """Of a round size. More of them suit an algorithm whose deciding rung is most of the cost."""
    known_rate: float | None = None
    """The power of the size at which a theorem says that the derived limit is approached."""

    @property
    def first(self) -> float:
        return self._landing(self.first_size or FIRST_SIZES[self.over])

    def cost(self, order: Order) -> float:
        """Give the work of simulating a rung and of measuring it."""
        return order.replicas * (self.work(order.size) + _MEASURING)

    def is_cheap(self, size: float) -> bool:
        """Tell whether simulating a size costs no more than measuring it does."""
        return self.work(size) <= _MEASURING

    def checked(self, sizes: ArrayLike) -> list[float]:
        """Put a user's sizes in order of approach to the limit, each once."""
        given = np.unique(inputs.vector("sizes", sizes))
        falling = self.over == "step size"
        return inputs.ladder("sizes", given, of_step_sizes=falling, last=LARGEST_SIZE)

    @property
    def stride(self) -> float:
        """The usual factor between two rungs. Three such rungs can refute a claim."""
        return self.own_stride or math.sqrt(thresholds.LEAST_SPAN[self.over])

    @property
    def least_reach(self) -> float:
        """A step needs one before it, and a step size has no end of its own."""
        return {"steps": 2, "step size": 0}.get(self.over, 1)

    def reach(self, size: float) -> float:
        return 1 / size if self.over == "step size" else size

    def size_from(self, reach: float) -> float:
        """Give the first round size with at least this reach, such as 2 or 5 times 1,000.

        A dimension is a power of two, since its work grows too fast for larger strides.
        """
        reach = min(max(reach, self.least_reach), 10 * LARGEST_SIZE) * (1 - 1e-9)
        if self.over == "dimension":
            return 2 ** max(math.ceil(math.log2(reach)), 0)
        power = 10.0 ** math.floor(math.log10(reach))
        rounded = next(m * power for m in (*self.leading_digits, 10) if m * power >= reach)
        if self.over == "step size":
            return float(f"{1 / rounded:.1g}")
        return self._whole(rounded)

    def size_at(self, reach: float) -> float:
        """Give the size to run for this reach."""
        return self._landing(self.rounded_size(reach))

    def rounded_size(self, reach: float) -> float:
        """Give the size that has this reach, to two digits."""
        if self.over == "step size":
            return float(f"{1 / reach:.2g}")
        return self._whole(max(float(f"{reach:.2g}"), self.least_reach))

    def further(self, size: float, factor: float) -> float:
        """Multiply a size's reach by a factor."""
        if self.over == "step size":
            digits = 14 if self.lands_on_times else 6
            return self._landing(float(f"{size / factor:.{digits}g}"))
        return self._landing(self._whole(size * factor))

    def _whole(self, size: float) -> int:
        """Round a size, and then go up to the next that can be run."""
        return -(-round(size) // self.multiple_of) * self.multiple_of

    def _landing(self, size: float) -> float:
        """Move a size toward the limit until its steps land on the times, if that costs little."""
        if not (self.lands_on_times and self.clock):
            return size
        try:
            found = self.clock.landing_size(size, is_whole=self.over != "step size")
            if found is None or found == size:
                return size
            is_near = self.reach(found) <= _LONGEST_DETOUR * self.reach(size)
            return found if is_near or self.is_cheap(found) else size
        except (ValueError, ArithmeticError):  # A user's clock need not be defined at every size.
            return size
