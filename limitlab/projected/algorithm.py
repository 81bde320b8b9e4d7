"""The [algorithm] table of an LPSA study."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Unpack, cast

import numpy as np
from pydantic import Field

from compare.measures import Tolerance
from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from discrete.projected.journey import LPSASetup
from discrete.projected.lpsa import lpsa, route_of
from discrete.projected.route import MethodName
from limitcore import inputs
from limitcore.engine.executor import Execution, stages
from limitcore.errors import InputError, LimitWarning
from limitcore.projected import Problem
from limitcore.run import Run, recorded
from limitcore.schedule import Schedule
from limitlab.projected.ladder import choose_sizes
from limitlab.projected.problems import PROBLEMS
from limitlab.projected.subject import LPSA
from limitlab.schema.base import (
    START_KEYS,
    AlgorithmTable,
    ChosenSizes,
    ClaimOptions,
    LadderTable,
    Numbers,
    Sampled,
)
from limits.projected.regimes import LPSALimit, lpsa_limit
from limits.projected.search import steepest

_OF_SAMPLERS = ("times", "modes", "points", "functionals")


class LPSATable(AlgorithmTable[Problem]):
    problems, derives_limit = tuple(PROBLEMS), True
    replicas_by_rung = True

    eta0: float
    alpha: float
    offset: float = 0.0
    beta: float = 0.0
    gamma: float = 1.0
    variant: str = "plain"
    interval: float | None = None
    method: str = "auto"
    start: Numbers | None = Field(None, validation_alias=START_KEYS)

    @property
    def schedule(self) -> Schedule:
        return Schedule(**self.model_dump(exclude={"start", "method"}))

    def _setup(self, model: Problem) -> LPSASetup:
        return LPSASetup(model, self.schedule, model.start(self.start))

    def choose_sizes(self, model: Problem, replicas: int, tolerance: Tolerance) -> ChosenSizes:
        return choose_sizes(self._setup(model), replicas, tolerance, self.method)

    def experiment(self, model: Problem, table: LadderTable) -> Experiment:
        table.refuse(_OF_SAMPLERS, "a sampler, such as rwm")
        method = cast(MethodName, self.method)
        return LPSA(model, self.schedule, x0=self.start, method=method)._experiment(None)

    def ladder(self, model: Problem, table: LadderTable, replicas: int) -> Ladder:
        table.refuse(_OF_SAMPLERS, "a sampler, such as rwm")
        sizes = inputs.steps("[ladder] sizes", table.sizes, last=inputs.LARGEST_SIZE)
        route_of(self._setup(model), sizes, replicas, self.method)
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
                + model.step_advice(start, self.schedule)
            )
            warnings.warn(message, LimitWarning, stacklevel=1)
        return replace(Ladder.of(sizes.tolist(), "steps"), offset=self.schedule.offset)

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
        method, runs = cast(MethodName, self.method), []
        run = partial(lpsa, model, self.schedule, x0=self.start, rng=seed, method=method)
        if table.replicas is None:
            return [run(save_at=table.sizes, replicas=replicas, **where)]
        rungs = list(zip(table.sizes, table.counts(replicas), strict=True))
        costs = [
            r * route_of(self._setup(model), np.array([int(n)]), r, method).cost for n, r in rungs
        ]
        for (n, count), report in zip(rungs, stages(where.get("progress"), costs), strict=True):
            runs.append(run(save_at=[n], replicas=count, **(where | {"progress": report})))
        return runs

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
        setup = self._setup(model)
        return [recorded(values=run.values, times=run.times, setup=setup) for run in runs], options
