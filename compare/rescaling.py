"""The two parts of an LPSA iterate, each with its scale and its clock."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from limitcore import Schedule
from limitcore.inputs import Array
from limits.regimes import rescaled_name


@dataclass(frozen=True, eq=False)
class Rescaling:
    """projector (xₙ − centre)/ηₙ^power, on the clock Σ ηₖ^clock_power."""

    part: str
    schedule: Schedule
    projector: Array
    centre: Array
    power: float
    clock_power: float

    def __call__(self, x: Array, n: Any) -> Array:
        """`n` is one step, or one for each row along the last axis but one of `x`."""
        return (x - self.centre) @ self.projector / self._scale(n)[..., None]

    def cov(self, cov: Array, n: int, other: int) -> Array:
        """The covariance of the rescaled iterates at two steps, from that of the iterates."""
        return self.projector @ cov @ self.projector / (self._scale(n) * self._scale(other))

    def clock(self, n: Any) -> Array:
        return self.schedule.clock(n, power=self.clock_power)

    def _scale(self, n: Any) -> Array:
        return np.asarray(self.schedule.step_size(n) ** self.power)

    @property
    def formula(self) -> str:
        return rescaled_name(self.part, self.power)

    @property
    def clock_formula(self) -> str:
        if self.clock_power == 0:
            return "n"
        return "Σ η" if self.clock_power == 1 else f"Σ η^{self.clock_power:.3g}"
