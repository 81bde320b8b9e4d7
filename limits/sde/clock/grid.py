"""The time steps of a solver."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array


class Grid:
    """Equal steps of at most dt between saves, so that every save falls on the end of a step.

    `parts` cuts each of them further, which gives grids that nest. Steps end at `switches` too.
    """

    def __init__(
        self, saves: Array, dt: float, t0: float = 0.0, parts: int = 1, switches: ArrayLike = ()
    ) -> None:
        self.ends = np.concatenate([[t0], np.union1d(saves, switches)])
        if (saves[-1] - t0) * parts > dt * inputs.MOST_STEPS:
            raise InputError(f"dt = {dt:g} needs over {inputs.MOST_STEPS:.0e} steps. Raise it.")
        spans = np.diff(self.ends)
        # The factor keeps a span that is a multiple of dt up to rounding from gaining a step.
        counts = parts * np.maximum(np.ceil(spans / dt * (1 - 1e-9)), spans > 0).astype(np.int64)
        self.stops = np.concatenate([[0], np.cumsum(counts)])
        self.saves: list[int] = self.stops[1 + self.ends[1:].searchsorted(saves)].tolist()
        """The number of steps up to each save."""
        self.longest = float((spans / np.maximum(counts, 1)).max())

    def segment(self, step: int) -> tuple[float, float, int]:
        """The first time, the step length and the first step of the stretch that holds a step."""
        i = int(np.searchsorted(self.stops, step, side="right")) - 1
        length = (self.ends[i + 1] - self.ends[i]) / (self.stops[i + 1] - self.stops[i])
        return float(self.ends[i]), float(length), int(self.stops[i])

    def stretches(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """A range of steps, cut where their length changes."""
        return pairwise(
            [start, *self.stops[(self.stops > start) & (self.stops < stop)].tolist(), stop]
        )

    def time(self, steps: int) -> float:
        return float(np.interp(steps, self.stops, self.ends))
