"""The two parts of an LPSA iterate, each with its scale and its clock."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore.inputs import Array
from limitcore.projected.feasible import Feasible
from limitcore.schedule import Schedule
from limits.projected.regimes import rescaled_name


@dataclass(frozen=True, eq=False)
class Rescaling:
    """(part of xₙ − centre)/ηₙ^power, on the clock Σ ηₖ^clock_power. u is one model."""

    part: str
    schedule: Schedule
    feasible: Feasible
    centre: Array
    power: float
    clock_power: float

    def __call__(self, x: Array, n: ArrayLike) -> Array:
        """`n` is one step, or one for each row along the last axis but one of `x`."""
        return self.error(x) * self.factor(n)[..., None]

    def error(self, x: Array) -> Array:
        if self.part == "v":
            return self.feasible.residual(x)
        return self.feasible.along(x - self.feasible.spread(self.centre))

    def factor(self, n: ArrayLike) -> Array:
        return np.asarray(self.schedule.step_size(n) ** -self.power)

    def take(self, change: Array) -> Array:
        """This part of a change of state. For u, a change of the model will do."""
        if self.part == "v":
            return self.feasible.across(change)
        whole = change.shape[-1] == self.feasible.dim
        return self.feasible.along(change) if whole else change @ self.feasible.projector

    def clock(self, n: ArrayLike) -> Array:
        return self.schedule.clock(n, power=self.clock_power)

    @property
    def dim(self) -> int:
        return len(self.centre)

    @property
    def formula(self) -> str:
        return rescaled_name(self.part, self.power)

    @property
    def clock_formula(self) -> str:
        if self.clock_power == 0:
            return "n"
        return "Σ η" if self.clock_power == 1 else f"Σ η^{self.clock_power:.3g}"
