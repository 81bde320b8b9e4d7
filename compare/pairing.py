"""What `check` asks of a family, and what the family answers."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from compare.measures import Tolerance
from compare.summaries import LeapSummary, MeanPaths, Moment, Paths, Rate, ReductionSummary
from compare.verdicts.comparison import Comparison
from compare.verdicts.ladder import Ladder
from compare.verdicts.theory import Flaw
from limitcore import inputs
from limitcore.description import Description, detail, sentences, words
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import describe_law, from_scipy, is_law
from limitcore.run import Run, Setup
from limits.processes.process import Process
from limits.processes.simulated import FEWEST_DRAWS, Simulator
from limits.sde.accuracy.twins import unresolved
from limits.sde.equations.equation import SDE
from limits.trajectory import Trajectory

_TIMES_FINER, _LOOSEST = 15, 0.3
"""A limit is solved so many times more finely than the tolerance, or than this if that is less."""


@dataclass(frozen=True, eq=False)
class ForEachSize:
    """A claim that depends on the rung, as a stochastic modified equation does."""

    function: Callable[[float | None], object]


def _describe(claim: object) -> Description:
    """Name what a user claims, in a phrase that follows "the"."""
    if isinstance(claim, Process | SDE):
        return claim.description
    if isinstance(claim, Trajectory):
        return claim._description
    return describe_law(claim) if is_law(claim) else words(str(claim))


def your_claim(claim: Description) -> Description:
    """Make a sentence of a phrase that names the user's own law or process."""
    return sentences(words(detail("Your claim: the ", short="The "), claim))


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `check`."""

    runs: Sequence[Run]
    limit: object
    of: str | None = None
    direction: ArrayLike | None = None
    x0: object = None
    over: str | None = None
    parameter: str | None = None
    toward: float | None = None
    tolerance: Tolerance = field(default_factory=Tolerance)
    seed: int = 0
    roughness: float = 1.0
    """A first look at a few replicas lets a simulated limit have this many times its errors."""
    kept: dict[Hashable, object] = field(default_factory=dict)
    """Work that a family may use again in later looks at the same algorithm and claim."""

    @property
    def claim_in_words(self) -> Description:
        """A claim for each size is described by what it is on the rung nearest the limit."""
        if not isinstance(self.limit, ForEachSize):
            return _describe(self.limit)
        sizes = [run.size for run in self.runs if run.size] or [1.0]
        over = (self.runs[0].setup or Setup()).over or self.over
        size = Ladder.of(sizes, over, toward=self.toward).sizes[-1]
        last = _describe(from_scipy(self.limit.function(size)))
        return words(last, " at the last size, and its like at the others")

    def simulator(self, equation: SDE) -> Simulator:
        """Its errors are small beside the tolerance and the runs' own."""
        accuracy = min(self.tolerance.ks, self.tolerance.w1, _LOOSEST) / _TIMES_FINER
        draws = max(8 * max(run.replicas for run in self.runs), FEWEST_DRAWS)
        rough_draws = int(draws / self.roughness**2)
        return Simulator(equation, self.roughness * accuracy, self.seed, rough_draws, atoms=False)

    def refuse(self, *options: str) -> None:
        if given := [name for name in options if getattr(self, name) is not None]:
            raise InputError(
                f"{given[0]} does not apply to these runs and this limit. Leave it out."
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


@dataclass(frozen=True, eq=False)
class Findings:
    """The checks of a study before they are measured, and all that goes with them."""

    comparisons: Sequence[Comparison]
    notes: Callable[[], list[str]] = list
    """To be called once the checks are measured, since they tell how the limit was solved."""
    rates: Sequence[Rate] = ()
    moments: Callable[[float | None], list[Moment]] = lambda time: []
    """Of the last rung, at the time of the check that decides."""
    remarks: Sequence[str] = ()
    """Sentences for the result's first line."""
    leaps: LeapSummary | None = None
    reduction: ReductionSummary | None = None
    mean_paths: Callable[[], list[MeanPaths]] = list
    """For runs from a start."""

    def noting(self, *notes: str) -> "Findings":
        """Add some notes of a family's own."""
        return replace(self, notes=lambda: [*self.notes(), *notes])


@dataclass(frozen=True, eq=False)
class Pairing:
    """Runs and a limit that suit each other. Making one is quick: the functions do the work."""

    runs: Sequence[Run]
    ladder: Ladder
    replicas: Sequence[int]
    """On each rung."""
    description: Description
    compare: Callable[[], Findings]
    paths: Callable[[], Paths] | None = None
    """None if the claim says nothing of paths."""
    more_paths: Callable[[], list[Paths]] = list
    """For a report."""

    def remarking(self, remarks: Callable[[], Sequence[str]]) -> "Pairing":
        """Add some sentences of a family's own to the result's first line, once it is compared."""

        def compare() -> Findings:
            found = self.compare()
            return replace(found, remarks=(*found.remarks, *remarks()))

        return replace(self, compare=compare)


def unsettled(simulator: Simulator) -> Flaw | None:
    """A limit that missed its accuracy can neither confirm a claim nor refute it."""
    if not simulator.refinements or (worst := simulator.worst).gap <= simulator.accuracy:
        return None
    remedy = "Check at earlier times."
    if worst.gap < _LOOSEST / _TIMES_FINER:
        remedy = (
            f"Check at earlier times, or with tolerances of {1.2 * _TIMES_FINER * worst.gap:.2g}."
        )
    return Flaw(f"{unresolved(worst.dt, worst.gap)} {remedy}")


def match_dimensions(claim_dim: int, run_dim: int) -> None:
    if claim_dim != run_dim:
        raise InputError(
            f"The limit has dimension {claim_dim}, but the run has dimension {run_dim}. "
            f"State the limit for all {run_dim} coordinates."
        )
