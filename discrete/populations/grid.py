"""Cut a run's time into steps. They change nothing in its law, and only divide the work."""

from dataclasses import dataclass

import numpy as np

from discrete.saves import Counts
from limitcore.inputs import Array
from limitcore.populations.field import MeanField

JUMPS_A_STEP = 1024
"""A block waits for its slowest replica at the end of each step, which then costs about 6%."""
_JUMPS_A_RATE = 8
"""Each step begins by computing every rate, so it should hold several times as many jumps."""
_LEAST_STEPS_IN_TIME = 256
"""Rates that vary in time are bounded over a step, and a short one has a close bound."""


@dataclass(frozen=True, eq=False)
class Grid:
    times: Array
    """Those at which the state is kept."""
    stops: Counts
    """The number of steps up to each."""

    @classmethod
    def of(cls, field: MeanField, times: Array, jumps: float) -> "Grid":
        """`jumps` is how many one replica is expected to make."""
        steps = jumps / max(JUMPS_A_STEP, _JUMPS_A_RATE * len(field.model.rates))
        steps = max(steps, _LEAST_STEPS_IN_TIME if field.model.varies_in_time else 1)
        shares = np.diff(times, prepend=0.0) / times[-1]
        return cls(times, np.ceil(steps * shares).astype(np.int64).cumsum())

    def step(self, k: int) -> tuple[float, float]:
        """Give the time at which step k begins, and its length."""
        i = int(self.stops.searchsorted(k, side="right"))
        start, first = (self.times[i - 1], self.stops[i - 1]) if i else (0.0, 0)
        length = (self.times[i] - start) / (self.stops[i] - first)
        return float(start + (k - first) * length), float(length)
