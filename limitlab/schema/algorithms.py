"""The [algorithm] table."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

import discrete
import limits
from compare.metropolis.hilbert import MOST_MODES
from compare.verdicts.ladder import Ladder
from discrete.metropolis.samplers import DEFAULT_MODES, LARGEST_DIMENSION
from limitcore import inputs
from limitcore.engine.executor import Progress
from limitcore.errors import InputError, LimitWarning
from limitcore.metropolis.hilbert import FunctionSpace, Observables
from limitcore.metropolis.step_size import ell_at, scaled_step
from limitcore.run import Run
from limitcore.schedule import Schedule
from limitlab.schema.base import START_KEYS, LadderTable, Table
from limitlab.schema.named_laws import start_of
from limitlab.schema.problems import LPSA_PROBLEMS, TARGETS
from limits.metropolis.sampler_limit import checked_times
from limits.projected.search import steepest


class AlgorithmTable(Table, ABC):
    problems: ClassVar[tuple[str, ...]]
    has_forecast: ClassVar[bool]

    @abstractmethod
    def ladder(self, model: Any, table: LadderTable, replicas: int) -> Ladder:
        """The checked ladder."""

    @abstractmethod
    def limit(self, model: Any, seed: int) -> Any: ...

    @abstractmethod
    def run(
        self, model: Any, table: LadderTable, progress: Progress, **options: Any
    ) -> list[Run]: ...


class LPSATable(AlgorithmTable):
    problems, has_forecast = tuple(LPSA_PROBLEMS), True
    eta0: float
    alpha: float
    beta: float = 0.0
    gamma: float = 1.0
    variant: str = "plain"
    interval: float | None = None
    start: Any = Field(None, validation_alias=START_KEYS)

    @property
    def schedule(self) -> Schedule:
        return Schedule(**self.model_dump(exclude={"start"}))

    def ladder(self, model: Any, table: LadderTable, replicas: int) -> Ladder:
        _refuse_keys(table, ("times", "modes", "points", "functionals"), "a sampler, such as rwm")
        sizes = inputs.steps("[ladder] sizes", table.sizes)
        inputs.within_memory(replicas, 2 * len(sizes), model.dim + 2)
        expected = self.schedule.projections(sizes[-1])
        if expected < 3 and model.feasible.binds:
            remedy = "Shorten the interval" if self.interval else "Raise gamma"
            message = f"Only {expected:.2g} projections are expected by the last step. {remedy}."
            warnings.warn(message, LimitWarning, stacklevel=1)
        start, always = model.start(self.start), self.schedule.projections(sizes[0]) == sizes[0]
        if (gain := self.schedule.gain(sizes[0], steepest(model, start, always=always))) > 2:
            message = (
                f"The steps are still unstable on the first rung, where ηλ = {gain:.2g}. "
                + model.step_advice(start)
            )
            warnings.warn(message, LimitWarning, stacklevel=1)
        return Ladder(sizes.tolist(), "n")

    def limit(self, model: Any, seed: int) -> Any:
        return limits.lpsa_limit(model, self.schedule, rng=seed)

    def run(self, model: Any, table: LadderTable, progress: Progress, **options: Any) -> list[Run]:
        options |= {"save_at": table.sizes, "x0": self.start, "progress": progress}
        return [discrete.lpsa(model, self.schedule, **options)]


class SamplerTable(AlgorithmTable):
    has_forecast = False
    ell: Any
    start: Any = Field(validation_alias=START_KEYS)

    @abstractmethod
    def _chain(self, model: Any, table: LadderTable, dim: int, **options: Any) -> Run: ...

    def ladder(self, model: Any, table: LadderTable, replicas: int) -> Ladder:
        if table.times is None:
            raise InputError(
                "[ladder] needs times for a sampler, such as times = [1, 4]. Step k of rwm is time "
                "k/N."
            )
        sizes = inputs.increasing("[ladder] sizes", table.sizes)
        dims = [inputs.count("[ladder] sizes", n, most=LARGEST_DIMENSION) for n in sizes]
        times, width = checked_times(table.times), 4
        ell_at(scaled_step(self.ell, None, None), np.linspace(0, times[-1], 1000))
        if isinstance(model, FunctionSpace):
            model.deviations(dims[-1])
            if table.modes is not None:
                inputs.count("[ladder] modes", table.modes, most=min(dims[0], MOST_MODES))
            observables = model.quantities(Observables.of(table.points, table.functionals))
            width += (table.modes or DEFAULT_MODES) + len(observables)
        else:
            _refuse_keys(table, ("modes", "points", "functionals"), "a Hilbert target")
        inputs.within_memory(replicas, len(times), (4 + len(sizes)) * width)
        return Ladder(dims, "N")

    def run(self, model: Any, table: LadderTable, progress: Progress, **options: Any) -> list[Run]:
        options |= {
            "save_at": table.times,
            "x0": model.start(start_of(self.start)),
            "ell": self.ell,
        }
        work = np.cumsum([0, *np.square(table.sizes)]) / np.sum(np.square(table.sizes))

        def rung(i: int) -> Run:
            def report(share: float) -> None:
                progress(work[i] + share * (work[i + 1] - work[i]))

            return self._chain(model, table, int(table.sizes[i]), progress=report, **options)

        return list(map(rung, range(len(table.sizes))))


class RWMTable(SamplerTable):
    problems = tuple(TARGETS)

    def limit(self, model: Any, seed: int) -> Any:
        return limits.rwm_limit(model, ell=self.ell, x0=start_of(self.start), rng=seed)

    def _chain(self, model: Any, table: LadderTable, dim: int, **options: Any) -> Run:
        if isinstance(model, FunctionSpace):
            options |= table.model_dump(include={"points", "functionals"})
            options["keep"] = min(table.modes or DEFAULT_MODES, int(table.sizes[0]))
        return discrete.rwm(model, dim=dim, **options)


class MALATable(SamplerTable):
    problems = ("product",)

    def limit(self, model: Any, seed: int) -> Any:
        return limits.mala_limit(model, ell=self.ell, x0=self.start, rng=seed)

    def _chain(self, model: Any, table: LadderTable, dim: int, **options: Any) -> Run:
        return discrete.mala(model, dim=dim, **options)


def _refuse_keys(table: LadderTable, keys: tuple[str, ...], owner: str) -> None:
    for key in keys:
        if getattr(table, key) is not None:
            raise InputError(f"[ladder] {key} is for {owner}. Remove it.")


ALGORITHMS: dict[str, type[AlgorithmTable]] = {
    "lpsa": LPSATable,
    "rwm": RWMTable,
    "mala": MALATable,
}
