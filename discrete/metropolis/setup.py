"""A sampler that has a limit, with its settings, and the run that they make."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from discrete.metropolis.recording import Sampler, SavedSteps
from discrete.metropolis.reduced.choice import TAIL_WORK, Method, Reduction, choose
from discrete.metropolis.reduced.sampler import reduced_sampler
from discrete.saves import lags_from_a_start, nearest_steps, plan_saves
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.engine.streams import Source
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array, Seed
from limitcore.metropolis import step_size
from limitcore.metropolis.chain import Move
from limitcore.metropolis.hilbert import Observables
from limitcore.metropolis.hilbert.base import Point
from limitcore.metropolis.proposals import Proposal, Target
from limitcore.metropolis.step_size import (
    Step,
    StepLike,
    StepSchedule,
    ell_at,
)
from limitcore.metropolis.target import TargetLike
from limitcore.run import PATH_POINTS, SHOWN_PATHS, InitialCondition, Run, Setup
from limitcore.starts import StartLaw

LARGEST_DIMENSION = 2**20


@dataclass(frozen=True, eq=False)
class MetropolisSetup(Setup):
    """A sampler that has a limit, on that limit's clock."""

    proposal: Proposal
    target: Target
    ell: Step
    dim: int
    x0: float | Literal["stationary"] | StartLaw | Point
    """The start, as the target's `start` method has checked it."""
    observables: Observables = field(default_factory=Observables)
    method: Method = field(default_factory=Method)
    over = "dimension"

    @cached_property
    def reduction(self) -> Reduction | None:
        """None for the full chain."""
        return choose(self.method, self.proposal, self.target, self.x0, self.dim)

    def work(self, time: float) -> float:
        """Give one replica's steps up to a time, times the coordinates that each step moves."""
        moved = self.dim if self.reduction is None else self.reduction.active + TAIL_WORK
        return time * self.steps_per_time * moved

    @property
    def steps_per_time(self) -> float:
        return self.proposal.steps_per_time(self.dim)

    @property
    def proposal_sd(self) -> float:
        """At time 0."""
        return float(self.proposal.size(ell_at(self.ell, 0.0), self.dim))

    @property
    def start(self) -> InitialCondition | Literal["stationary"]:
        """Where the first coordinate starts."""
        match self.x0:
            case "stationary":
                return "stationary"
            case StartLaw(law=law):
                return InitialCondition(0.0, law)
            case Point(modes=modes):
                return InitialCondition(0.0, modes(1))
        return InitialCondition(0.0, np.array([float(self.x0)]))

    @property
    def clock(self) -> str:
        return self.proposal.clock(self.dim)

    @property
    def settings(self) -> dict[str, object]:
        return super().settings | {"target": self.target, "ell": self.ell, "x0": self.x0}

    def trace(self, run: Run) -> tuple[Array, Array]:
        last = np.rint(run.times[-1] * self.steps_per_time)
        times = np.unique(np.linspace(0, last, PATH_POINTS).round()) / self.steps_per_time
        bare = replace(self, observables=Observables())
        return times, bare.run(times, keep=1, replicas=SHOWN_PATHS, rng=run.seed).values

    def run(
        self,
        save_at: ArrayLike,
        *,
        keep: int | None = None,
        replicas: int,
        rng: Seed,
        compiled: bool = True,
        **execution: Unpack[Execution],
    ) -> Run:
        saves = self._saved_steps(self.proposal.checked_times(save_at))
        seed = inputs.seed(rng)
        clock = self.steps_per_time

        def sizes(steps: Array) -> Array:
            return self.proposal.size(ell_at(self.ell, steps / clock), self.dim)

        sizes(np.linspace(0, max(saves.steps[-1] - 1, 0), 1000).round())  # Fail early.
        kept = kept_coordinates(self.target, self.dim, self.x0, keep)
        arguments = self.target, sizes, self.dim, self.x0, kept, self.observables, compiled
        if self.reduction is None:
            sampler = full_sampler(self.proposal, *arguments)
            source = Source(seed, self.proposal.name.lower(), self.dim)
        else:
            sampler = reduced_sampler(self.reduction, *arguments)
            source = Source(seed, f"reduced to {self.reduction.modes}", self.dim)
        return sampler.run(
            self,
            saves,
            source,
            replicas=replicas,
            step_size=None if isinstance(self.ell, StepSchedule) else self.proposal_sd,
            **execution,
        )

    def _saved_steps(self, times: Array) -> SavedSteps:
        """Choose the step nearest to each time, and the step nearest to one lag before that."""
        clock = self.steps_per_time
        if times[-1] * clock > inputs.MOST_STEPS:
            raise InputError(f"save_at is beyond {inputs.MOST_STEPS:.0e} steps. Stop sooner.")
        steps = nearest_steps(times, clock)
        lags = lags_from_a_start(self.proposal.lag, times)
        plan = plan_saves(
            lambda first, last: (last - first) / clock, steps, lag=lags, earliest=0 * steps
        )
        if not self.proposal.diffuses:  # The limit takes the same steps, so none misses its time.
            return SavedSteps(steps, plan.earlier, clock)
        return SavedSteps(steps, plan.earlier, clock, times, times - lags)

    def __str__(self) -> str:
        lead = f"{self.proposal.name} with N = {self.dim}, ell = {step_size.shown(self.ell)}"
        if not isinstance(self.ell, StepSchedule):
            lead += f" {self.proposal.settings(self.ell, self.dim)}"
        return lead if self.reduction is None else f"{lead}, as {self.reduction}"


def set_up(
    proposal: Proposal,
    given: TargetLike | Target,
    dim: int,
    x0: object,
    ell: StepLike | None,
    proposal_sd: float | None = None,
    observables: Observables | None = None,
    method: Method | None = None,
) -> MetropolisSetup:
    """Any proposal's chain, from a user's arguments as `rwm` takes them."""
    target = proposal.checked_target(given)
    dim = inputs.count("dim", dim, most=LARGEST_DIMENSION)
    step = proposal.scaled(ell, proposal_sd, dim)
    return MetropolisSetup(
        proposal,
        target,
        step,
        dim,
        target.start(x0),
        observables or Observables(),
        method or Method(),
    )


def kept_coordinates(target: Target, dim: int, x0: object, keep: int | None) -> int:
    """Check that there is a target to sample, and give the number of coordinates to save."""
    try:
        target.require_density()
    except InputError as error:
        if x0 == "stationary":
            raise
        warnings.warn(f"{error} The chain can run, but it drifts for ever.", LimitWarning, 4)
    return min(dim, target.default_keep) if keep is None else inputs.count("keep", keep, most=dim)


def full_sampler(
    move: Move,
    target: Target,
    sizes: Callable[[Array], Array],
    dim: int,
    x0: object,
    keep: int,
    observables: Observables,
    compiled: bool,
) -> Sampler:
    start = target.chains(move, x0, dim, compiled=compiled)
    quantities = target.quantities(observables)
    return Sampler(start, sizes, dim, keep, target.is_formula, target.deviations(dim), quantities)
