"""What every kind of comparison provides: a ladder, probes and paths."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from compare.results import Course, Paths, Rate, Tolerance
from compare.verdicts.comparison import Probe
from compare.verdicts.ladder import Ladder
from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import describe_law, is_law
from limitcore.run import Run
from limits.processes.simulated import Simulator

SHOWN_PATHS = 2
PATH_POINTS = 400


@dataclass(frozen=True, eq=False)
class Request:
    runs: Sequence[Run]
    claim: Any
    of: str | None = None
    direction: ArrayLike | None = None
    x0: Any = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    seed: int = 0
    parameter: str | None = None
    toward: float | None = None

    def simulator(self) -> Simulator:
        """For a claimed equation. Its errors are small beside the tolerance and the runs' own."""
        accuracy = min(self.tolerance.ks, self.tolerance.w1, 0.05) / 15
        return Simulator(self.claim, accuracy, self.seed, 8 * max(r.replicas for r in self.runs))

    def refuse(self, *options: str) -> None:
        for name in options:
            if getattr(self, name) is not None:
                raise InputError(
                    f"{name} does not apply to these runs and this limit. Leave it out."
                )

    def unit_direction(self, dim: int, default: Array | None = None) -> Array:
        if self.direction is None:
            if default is None and dim > 1:
                raise InputError(
                    f"A scalar law needs a direction of {dim} numbers to be compared along."
                )
            return np.ones(1) if default is None else default
        direction = inputs.vector("direction", self.direction, dim)
        if not direction.any():
            raise InputError("direction is zero. Give the vector to project on.")
        return direction / np.linalg.norm(direction)


class Frame(ABC):
    """Runs and a claim, brought to one scale and one clock."""

    runs: Sequence[Run]
    ladder: Ladder
    description: str
    notes: list[str]

    @property
    def forecast_method(self) -> str:
        return ""

    def rates(self) -> list[Rate]:
        return []

    def courses(self) -> list[Course]:
        return []

    @abstractmethod
    def __init__(self, request: Request) -> None: ...

    @staticmethod
    @abstractmethod
    def accepts(request: Request) -> bool: ...

    @abstractmethod
    def probes(self) -> list[Probe]: ...

    @abstractmethod
    def paths(self) -> Paths: ...


def describe(claim: Any) -> str:
    return describe_law(claim) if is_law(claim) else str(claim)


def match_dimensions(claim_dim: int, run_dim: int) -> None:
    if claim_dim != run_dim:
        raise InputError(
            f"The limit has dimension {claim_dim}, but the run has dimension {run_dim}. "
            f"State the limit for all {run_dim} coordinates."
        )


def refuse_repeats(sizes: Sequence[float]) -> None:
    if len(set(sizes)) < len(sizes):
        raise InputError(f"Two rungs have the same size, in {inputs.shown(list(sizes))}. Drop one.")


def lag_partner(lags: Array, wanted: float) -> int | None:
    """Of earlier saves at these lags, the one nearest the wanted lag, if any is short enough.

    Beyond four times that lag a process has forgotten its state, and shows no dynamics.
    """
    usable = np.flatnonzero((lags > 0) & (lags <= 4 * wanted))
    return int(usable[np.abs(np.log(lags[usable] / wanted)).argmin()]) if usable.size else None
