"""The two parts of an LPSA iterate, each with its scale and its clock.

The distances from the limit are expected to fall like n to minus these powers.

- LPSA's u, for β < ½: α(½ − β), or α/2 at β = 0.
- u, for β = ½ and β = 1: α/4.
- u, for ½ < β < 1: α min(β − ½, (1 − β)/2), or α(1 − β)/4 where u is compared at the scale √η.
- LPSA's v: α min(1 − β, β/2).

The rates for u are capped at 1 − α. For α = 1 they are capped at the rate at which the start is
forgotten.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from limitcore.inputs import Array
from limitcore.projected.feasible import Feasible
from limitcore.schedule import Schedule, clock_between
from limits.projected.regimes import rescaled_name

_ROUNDINGS = 64


@dataclass(frozen=True, eq=False)
class Rescaling:
    """(part of xₙ − centre)/ηₙ^power, on the clock Σ ηₖ^clock_power. u is one model."""

    part: str
    schedule: Schedule
    feasible: Feasible
    centre: Array
    power: float
    clock_power: float

    def error(self, x: Array, origin: Array | None = None) -> Array:
        """With an `origin`, the state is origin + x. That sum would lose digits."""
        if origin is not None:
            offset = self.error(origin)
            rounding = _ROUNDINGS * np.spacing(np.abs(origin).max())
            return self.take(x) + offset * (np.abs(offset).max() > rounding)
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

    def clock(self, n: ArrayLike, since: ArrayLike = 0) -> Array:
        return clock_between(self.schedule, since, n, self.clock_power)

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
