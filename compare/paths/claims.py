"""What a limit claims about rescaled paths: a law at each time, and the moves between times."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from compare.pairing import Request, lag_partner, match_dimensions
from compare.paths.runs import RescaledRuns
from compare.verdicts import thresholds, vectors
from compare.verdicts.comparison import Comparison
from limitcore.engine.streams import Source
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.laws import Distribution, Gaussian, SimulatedVector, VectorLaw, is_law, scalar_law
from limitcore.run import SHOWN_PATHS, InitialCondition, Run
from limits.processes.ornstein_uhlenbeck import OrnsteinUhlenbeck
from limits.processes.poisson_reset import PoissonReset
from limits.processes.solvers import solve

_LIMIT_COPIES = 4
"""Transitions of the limit from each of the run's states, to keep the limit's own error small."""


class Earlier(NamedTuple):
    """One rung's states a short lag before a save."""

    time: float
    x: Array


@dataclass(frozen=True, eq=False)
class Claim(ABC):
    runs: RescaledRuns
    derived: ClassVar[bool] = False
    """Whether the limit is one of ours, which knows its own start."""

    @abstractmethod
    def law(self, t: float) -> Distribution | VectorLaw: ...

    @abstractmethod
    def moves(self, i: int, about: Comparison, earlier: list[Earlier]) -> list[Comparison]:
        """Of the increments from the earlier states to save i."""

    @abstractmethod
    def paths(self, times: Array) -> Array | None:
        """A few, as (paths, times, dim). None if the claim has none."""

    @property
    def notes(self) -> list[str]:
        """To be read once the comparisons are made."""
        return []

    @property
    def shown_direction(self) -> tuple[str, Array]:
        """Along which paths are drawn, after the words for it."""
        return leading_axis(self.law(self.runs.time(-1)))

    def partner(self, run: Run, i: int) -> int | None:
        """The earlier save from which to check the dynamics, if the run recorded no such state."""
        return lag_partner(run.times[i] - run.times[:i], 0.5)

    def earlier(self, i: int) -> list[Earlier]:
        """For every rung, or else for none."""
        found, dim = [], self.runs.dim
        for run in self.runs.runs:
            if run.earlier is not None and run.earlier_times is not None:
                if run.earlier_times[i] < run.times[i]:
                    found.append(Earlier(float(run.earlier_times[i]), run.earlier[:, i, :dim]))
            elif (j := self.partner(run, i)) is not None:
                found.append(Earlier(float(run.times[j]), run.values[:, j, :dim]))
        return found if len(found) == len(self.runs.runs) else []

    def marginals(self, i: int) -> list[Comparison]:
        about, states = self.runs.about(self.runs.label, i), self.runs.states(i)
        if isinstance(law := self.law(self.runs.time(i)), VectorLaw):
            return vectors.marginals(about, states, law)
        return [vectors.along(about, states, [law] * len(states), self.shown_direction[1])]

    def dynamics(self, i: int) -> list[Comparison]:
        if not (earlier := self.earlier(i)):
            return []
        name = f"increment of {self.runs.label}"
        return self.moves(i, self.runs.about(name, i, "dynamics", earlier[-1].time), earlier)

    def increments(self, i: int, earlier: list[Earlier]) -> list[Array]:
        return [x - then.x for x, then in zip(self.runs.states(i), earlier, strict=True)]

    def forgetting(self, lag: float, before: Array, after: Array, shorter: float) -> str:
        """A warning if the limit forgets its state within a lag that the user chose."""
        sides = [x[:, np.ptp(x, axis=0) > 0] for x in (before, after)]
        if self.runs.last.earlier is None or not all(x.size for x in sides):
            return ""
        first, second = ((x - x.mean(axis=0)) / x.std(axis=0) for x in sides)
        if (memory := np.abs(first.T @ second).max() / len(first)) >= thresholds.LEAST_CORRELATION:
            return ""
        return (
            f"Over a lag of {lag:.2g} the limit keeps a correlation of only {memory:.2f}, so any "
            f"faster process would agree too. Use a shorter one, such as lag={shorter:.1g}."
        )


def leading_axis(law: Distribution | VectorLaw) -> tuple[str, Array]:
    if not isinstance(law, VectorLaw) or law.dim == 1:
        return "", np.ones(1)
    return next(iter(vectors.directions(law).items()), ("[0]", np.eye(law.dim)[0]))


def as_innovation(about: Comparison) -> Comparison:
    """X_t less its mean given X_s. Increments alone cannot tell a rotation from its reverse."""
    return replace(about, name=about.name.replace("increment", "innovation", 1))


@dataclass(frozen=True, eq=False)
class LawClaim(Claim):
    """One law at all times, and nothing about the dynamics."""

    stated: Distribution | VectorLaw
    direction: Array | None

    @classmethod
    def of(cls, request: Request, runs: RescaledRuns, law: Distribution | VectorLaw) -> Claim:
        request.refuse("x0")
        if not isinstance(law, VectorLaw):
            return cls(runs.started(), scalar_law(law), request.unit_direction(runs.dim))
        match_dimensions(law.dim, runs.dim)
        request.refuse("direction")
        return cls(runs.started(), law, None)

    @property
    def shown_direction(self) -> tuple[str, Array]:
        if self.direction is None:
            return leading_axis(self.stated)
        return " along the claim’s direction" if self.runs.dim > 1 else "", self.direction

    def law(self, t: float) -> Distribution | VectorLaw:
        return self.stated

    def moves(self, i: int, about: Comparison, earlier: list[Earlier]) -> list[Comparison]:
        return []

    def paths(self, times: Array) -> None:
        return None


@dataclass(frozen=True, eq=False)
class ProcessClaim(Claim):
    """A process whose laws and transitions are exact."""

    process: OrnsteinUhlenbeck | PoissonReset

    @classmethod
    def of(
        cls, request: Request, runs: RescaledRuns, process: OrnsteinUhlenbeck | PoissonReset
    ) -> Claim:
        match_dimensions(process.dim, runs.dim)
        request.refuse("direction")
        known = runs.setup.start
        if request.x0 is None and isinstance(known, InitialCondition) and is_law(known.x0):
            raise InputError(
                "A claimed process needs a start at a point or in stationarity. From a law, "
                "claim constant coefficients of the sampler's limit instead."
            )
        return cls(runs.started(request.x0), process)

    def law(self, t: float) -> VectorLaw:
        if (start := self.runs.start) is None:
            return self.process.stationary
        return self.process.law(t - start.time, x0=np.asarray(start.x0))

    def partner(self, run: Run, i: int) -> int | None:
        wanted = 0.5 * min(self.process.relaxation_time, run.times[-1] * 2)
        return lag_partner(run.times[i] - run.times[:i], wanted)

    def moves(self, i: int, about: Comparison, earlier: list[Earlier]) -> list[Comparison]:
        """The limit moves on from the run's own states, so this holds whatever their law is."""
        process, t, laws = self.process, self.runs.time(i), []
        for rung, (s, x) in enumerate(earlier):
            copies = np.tile(x, (_LIMIT_COPIES, 1))
            source = Source(self.runs.runs[rung].seed or 0, f"limit increments {i}", rung)
            laws.append(SimulatedVector(process.after(copies, t - s, source) - copies))
        warning = self.forgetting(
            t - s, copies, copies + laws[-1].draws, process.relaxation_time / 2
        )
        # A reset process's increment has an atom, where a near miss is a full gap in KS.
        about = replace(about, uninformative=warning, use_ks=not isinstance(process, PoissonReset))
        named = vectors.directions(laws[-1], mixes=False)
        found = vectors.along_each(about, self.increments(i, earlier), laws, named)
        if not isinstance(process, OrnsteinUhlenbeck) or process.dim == 1:
            return found
        pairs, about = zip(self.runs.states(i), earlier, strict=True), as_innovation(about)
        values = [x - process.expected(then.x, t - then.time) for x, then in pairs]
        noise = [
            Gaussian(0 * process.mean, process.law(t - s, x0=process.mean).cov())
            for s, _ in earlier
        ]
        found += vectors.along_each(
            about, values, noise, vectors.directions(noise[-1], mixes=False)
        )
        return found + vectors.searched(about, values, noise)

    def paths(self, times: Array) -> Array:
        (t0, x0), seed = self.runs.start or (times[0], "stationary"), (self.runs.last.seed or 0) + 1
        return solve(
            self.process, x0=x0, save_at=times, t0=t0, replicas=SHOWN_PATHS, rng=seed
        ).values
