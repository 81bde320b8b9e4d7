"""What the two kernels share: their steps, their constants and the bounds on their rates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from discrete.populations.faults import explosion, fault_at, unbounded_rates
from discrete.populations.grid import Grid
from limitcore.engine.jumps import MOST_IN_ALL
from limitcore.engine.streams import Streams
from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.graph import Expression, variables_in
from limitcore.expressions.intervals import Interval
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.model import TIME
from limitcore.tracing.array import entries_in, symbols

END = "end"
"""The variable for the end of the step, in a bound."""
_UNEXPECTED = 100
"""Times the ODE's highest rate. A replica beyond that has left it."""


@dataclass(frozen=True, eq=False)
class Task:
    """One size's simulation."""

    field: MeanField
    size: int
    counts: Array
    grid: Grid
    typical_rate: float
    """A rate that is negative by a tiny share of this is taken for 0."""
    peak_rate: float
    """The most jumps in a unit of time that the ODE leads one to expect."""


class Halt(NamedTuple):
    """A replica at which a kernel stopped."""

    counts: Array
    elapsed: float
    """In the step."""
    total_rate: float


class Jumps(ABC):
    """A group of replicas. Each holds its counts, its clock, and its time in the step."""

    def __init__(self, task: Task, streams: Streams) -> None:
        self.task = task
        self.streams = streams

    def first_state(self) -> Array:
        """The clock is the integral of the total rate that is left until the next jump."""
        clocks = -np.log(self.streams.uniforms(1))
        return np.hstack([np.tile(self.task.counts, (len(clocks), 1)), clocks, 0 * clocks])

    @abstractmethod
    def begin_a_step(self) -> None: ...

    @abstractmethod
    def run(self, t: float, h: float) -> list[Halt]:
        """Go on to the end of the step, or else give the replicas that may have stopped it."""

    def advance(self, start: int, stop: int) -> None:
        for k in range(start, stop):
            t, h = self.task.grid.step(k)
            self.begin_a_step()
            while halts := self.run(t, h):
                for halt in halts:
                    self._require_to_go_on(halt, t + halt.elapsed)

    def _require_to_go_on(self, halt: Halt, t: float) -> None:
        """A replica that is only busy goes on, as in a fast reaction at the start."""
        task = self.task
        if fault := fault_at(task.field, task.size, halt.counts, t):
            raise fault
        if not 0 <= halt.total_rate < np.inf:
            raise unbounded_rates(t)
        jumps_left = halt.total_rate * (task.grid.times[-1] - t)
        if halt.total_rate > _UNEXPECTED * task.peak_rate and jumps_left > MOST_IN_ALL:
            raise explosion(halt.total_rate, t)


def ceiling_of(rate: Expression) -> Expression:
    """Bound a rate from above between the times t and `END`, while the state stays as it is."""
    if TIME not in (names := variables_in(rate)):
        return rate
    values: dict[str, object] = {name: symbols([name]) for name in names}
    values[TIME] = Interval(symbols([TIME]), symbols([END]))
    with np.errstate(all="ignore"):
        return entries_in(enclosure(rate, values).high)[0]
