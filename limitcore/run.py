"""Saved states of many replicas, and the settings that produced them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.metropolis.chain import Move
from limitcore.metropolis.hilbert import FunctionSpace, Watched
from limitcore.metropolis.step_size import MALA_POWER, Step, StepSchedule, deviation, ell_at
from limitcore.metropolis.target import ProductTarget
from limitcore.projected import Problem
from limitcore.schedule import Schedule

LOG_RATIO_FLOOR = -1e6
"""Of a recorded log acceptance ratio. It stands for a proposal outside the support, too."""


@dataclass(frozen=True, eq=False)
class LPSASetup:
    problem: Problem
    schedule: Schedule
    x0: Array
    """A model."""

    def __str__(self) -> str:
        return f"LPSA with {self.schedule}"


@dataclass(frozen=True, eq=False)
class MetropolisSetup:
    """RWM or MALA, which have diffusion limits."""

    target: ProductTarget | FunctionSpace
    ell: Step
    dim: int
    x0: Any
    """As the target's `start` gives it."""
    move: Move = Move.WALK
    watched: Watched = field(default_factory=Watched)

    @property
    def name(self) -> str:
        return "MALA" if self.move is Move.LANGEVIN else "RWM"

    @property
    def power(self) -> float:
        return MALA_POWER if self.move is Move.LANGEVIN else 1.0

    @property
    def steps_per_time(self) -> float:
        return round(self.dim**self.power, 10)

    @property
    def proposal_sd(self) -> float:
        """At time 0."""
        return float(deviation(ell_at(self.ell, 0.0), self.dim, self.power))

    def __str__(self) -> str:
        if isinstance(self.ell, StepSchedule):
            return f"{self.name} with N = {self.dim}, ell = {self.ell}"
        return (
            f"{self.name} with N = {self.dim}, ell = {self.ell:.4g} (classical ell "
            f"{self.ell * np.sqrt(2):.4g}), proposal_sd = {self.proposal_sd:.4g}"
        )


@dataclass(frozen=True)
class ChainSetup:
    """A sampler whose times are its steps."""

    description: str

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Of a Metropolis–Hastings chain, each as (replicas, saves)."""

    log_ratio: Array
    """Of the last proposal's acceptance. NaN before the first step."""
    s: Array | None = None
    """For a Hilbert target: (1/N) Σ xⱼ²/λⱼ²."""
    neighbour: Array | None = None
    """Otherwise: the second coordinate."""


@dataclass(frozen=True, eq=False)
class SolverSetup:
    solver: str
    x0: Array
    """One point, or one for each replica."""
    t0: float = 0.0
    dt: float | None = None
    """The longest step that was taken. None if the solver is exact."""

    def __str__(self) -> str:
        return f"the {self.solver} solver" + (f", in steps of {self.dt:.4g}" if self.dt else "")


@dataclass(frozen=True, eq=False)
class OwnSetup:
    """A user's algorithm, whose states are saved already rescaled."""

    name: str
    over: str
    parameter: str
    burn_in: float
    trace: Callable[[], tuple[Array, Array]]
    """Simulates a few paths for a picture: their times, and (paths, times, dim)."""
    x0: Array | None = None
    """Where the limit starts. None means in stationarity."""

    @property
    def toward_zero(self) -> bool:
        return self.over == "step size"

    def __str__(self) -> str:
        return f"{self.name}, on a ladder over {'its ' * (self.over != 'steps')}{self.over}"


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Run:
    """Paths of independent replicas. `values` has shape (replicas, saves, dim).

    Build one from your own paths with `Run(values, times)`; (replicas, saves) means dim 1.
    """

    values: Array
    times: NDArray[Any]
    """Steps for LPSA, pCN and Metropolis–Hastings, and time on the limit's clock otherwise."""
    size: float | None
    """This run's rung, when a ladder has one run for each size."""
    earlier: Array | None
    """The states a short lag before each save, for checks of the dynamics."""
    earlier_times: NDArray[Any] | None
    projections: NDArray[np.int64] | None
    """(replicas, saves, 2): the steps of the last projection but one, and the last. 0 for none."""
    acceptance: Array | None
    """Of a sampler: the share of its proposals accepted since the save before. NaN if none."""
    quantities: dict[str, Array] | None
    """Of a Hilbert target: the path at points, and functionals, each as (replicas, saves)."""
    diagnostics: Diagnostics | None
    setup: LPSASetup | MetropolisSetup | ChainSetup | SolverSetup | OwnSetup | None
    seed: int | None

    def __init__(self, values: ArrayLike, times: ArrayLike, *, size: float | None = None) -> None:
        paths, saves = inputs.array("values", values), inputs.increasing("times", times)
        if paths.ndim not in (2, 3) or paths.shape[1] != len(saves) or paths.size == 0:
            raise InputError(
                f"values must have shape (replicas, {len(saves)}, dim) for {len(saves)} times, "
                f"but has shape {paths.shape}. Put the replicas first."
            )
        self.__dict__.update(
            dict.fromkeys(self.__dataclass_fields__),
            values=np.atleast_3d(paths),
            times=saves,
            size=None if size is None else inputs.positive("size", size),
        )

    @property
    def replicas(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return (
            f"Run of {self.setup or 'your own paths'}\n"
            f"  values  {self.values.shape}  (replicas, saves, dim)\n"
            f"  times   {inputs.shown(self.times)}\n"
            f"  seed    {self.seed}"
        ) + (
            ""
            if self.acceptance is None
            else f"\n  accepted {inputs.shown(self.acceptance.round(3))}"
        )


def recorded(**fields: Any) -> Run:
    """A run from one of our simulators, whose values need no checking."""
    run = object.__new__(Run)
    run.__dict__.update(dict.fromkeys(Run.__dataclass_fields__), **fields)
    return run
