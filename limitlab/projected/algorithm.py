"""The [algorithm] table of an LPSA study."""

import warnings
from typing import Unpack

from pydantic import Field

from compare.verdicts.ladder import Ladder
from discrete.projected.lpsa import LPSASetup, lpsa
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError, LimitWarning
from limitcore.projected import Problem
from limitcore.run import Run, recorded
from limitcore.schedule import Schedule
from limitlab.projected.problems import PROBLEMS
from limitlab.schema.base import (
    START_KEYS,
    AlgorithmTable,
    ClaimOptions,
    LadderTable,
    Numbers,
    Sampled,
)
from limits.projected.regimes import LPSALimit, lpsa_limit
from limits.projected.search import steepest


class LPSATable(AlgorithmTable[Problem]):
    problems, has_forecast = tuple(PROBLEMS), True

    eta0: float
    alpha: float
    beta: float = 0.0
    gamma: float = 1.0
    variant: str = "plain"
    interval: float | None = None
    start: Numbers | None = Field(None, validation_alias=START_KEYS)

    @property
    def schedule(self) -> Schedule:
        return Schedule(**self.model_dump(exclude={"start"}))

    def ladder(self, model: Problem, table: LadderTable, replicas: int) -> Ladder:
        table.refuse(("times", "modes", "points", "functionals"), "a sampler, such as rwm")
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
        return Ladder.of(sizes.tolist(), "steps")

    def limit(self, model: Problem, seed: int) -> LPSALimit:
        return lpsa_limit(model, self.schedule, rng=seed)

    def run(
        self,
        model: Problem,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> list[Run]:
        saves, schedule = table.sizes, self.schedule
        return [
            lpsa(
                model, schedule, save_at=saves, x0=self.start, replicas=replicas, rng=seed, **where
            )
        ]

    def adopt(
        self,
        model: Problem,
        table: LadderTable,
        limit: object,
        options: ClaimOptions,
        draws: Sampled,
    ) -> tuple[list[Run], ClaimOptions]:
        if not draws.sizes or draws.time is not None or draws.values[0].shape[1] != model.dim:
            raise InputError(
                f"Against an LPSA study, give the iterates as they are: {model.dim} variables, "
                "with their step n as --size or --sizes, and no --time."
            )
        runs = [Run(x[:, None], [n]) for n, x in zip(draws.sizes, draws.values, strict=True)]
        if isinstance(limit, LPSALimit):
            return runs, options
        # A stated claim takes its rescaling from the study's schedule.
        setup = LPSASetup(model, self.schedule, model.start(self.start))
        return [recorded(values=run.values, times=run.times, setup=setup) for run in runs], options
