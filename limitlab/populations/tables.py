"""The tables of a study of a population."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from discrete.populations.setup import PopulationSetup
from discrete.populations.simulator import checked_sizes, checked_times
from limitcore import inputs
from limitcore.engine.executor import Execution, stages
from limitcore.errors import InputError
from limitcore.populations.model import Population, Transition
from limitcore.run import Run
from limitlab.populations.subject import PopulationSubject
from limitlab.schema.base import (
    START_KEYS,
    AlgorithmTable,
    AnyAlgorithm,
    ClaimTable,
    Given,
    LadderTable,
    ProblemTable,
)
from limits.populations.limit import PopulationLimit, population_limit

_EXAMPLE = '{ change = { S = -1, I = 1 }, rate = "beta * S * I" }'
_STATES_A_SAVE = 6
"""A run keeps a save, one state before it, and a few more before the last."""


def _transitions(listed: object) -> list[Transition]:
    if not isinstance(listed, list):
        raise InputError(f"transitions must list tables such as {_EXAMPLE}.")
    for k, each in enumerate(listed):
        if not isinstance(each, dict) or set(each) != {"change", "rate"}:
            raise InputError(
                f"transitions[{k}] must have a change and a rate, and nothing else, as in "
                f"{_EXAMPLE}. It is {inputs.shown(each)}."
            )
    return [(each["change"], each["rate"]) for each in listed]


class PopulationTable(ProblemTable):
    start: Given[Mapping[str, float]] = Field(validation_alias=START_KEYS)
    transitions: Given[object]
    parameters: dict[str, float] = Field({})

    def build(self, folder: Path) -> Population:
        return Population(self.start, _transitions(self.transitions), self.parameters)

    def data_read(self, model: object) -> Sequence[ArrayLike]:
        """A checkpoint's columns are in the order of the species, which the settings lose."""
        assert isinstance(model, Population)
        return [np.frombuffer(model.identity.encode(), np.uint8)]


class GillespieTable(AlgorithmTable[Population]):
    problems = ("population",)
    derives_limit = True
    replicas_by_rung = True

    burn_in: float | None = None

    def pilot(self, table: LadderTable) -> LadderTable:
        return table.model_copy(update={"sizes": [min(table.sizes)]})

    def experiment(self, model: Population, table: LadderTable) -> Experiment:
        _refuse_other_keys(table)
        return PopulationSubject(model, self.burn_in)._experiment(table.times)

    def _setups(self, model: Population, table: LadderTable) -> list[PopulationSetup]:
        times, wait = checked_times(table.times, self.burn_in, "[ladder] times")
        inputs.increasing("[ladder] sizes", table.sizes)
        sizes = checked_sizes(model, table.sizes)
        return [PopulationSetup.of(model, size, times, wait) for size in sizes]

    def ladder(self, model: Population, table: LadderTable, replicas: int) -> Ladder:
        _refuse_other_keys(table)
        setups = self._setups(model, table)
        saves = _STATES_A_SAVE * sum(len(setup.times) for setup in setups)
        inputs.within_memory(replicas, saves, model.dim)
        setups[-1].require_few_enough_jumps(setups[-1].end)
        return Ladder.of([setup.size for setup in setups], PopulationSetup.over, "N")

    def limit(self, model: Population, seed: int) -> PopulationLimit:
        return population_limit(model)

    def run(
        self,
        model: Population,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> list[Run]:
        rungs = list(zip(self._setups(model, table), table.counts(replicas), strict=True))
        reports = stages(where.get("progress"), [setup.size * count for setup, count in rungs])
        return [
            setup.run(count, seed, where | Execution(progress=report))
            for (setup, count), report in zip(rungs, reports, strict=True)
        ]


def _refuse_other_keys(table: LadderTable) -> None:
    table.refuse(("modes", "points"), "a sampler, such as rwm")
    table.refuse(("functionals",), "an update rule, a sampler or four methods")


class OtherPopulationTable(ClaimTable):
    """The limit of a population that differs from the study's in what is given here."""

    start: Given[Mapping[str, float] | None] = Field(None, validation_alias=START_KEYS)
    transitions: Given[object] = None
    parameters: dict[str, float] = Field({})

    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> PopulationLimit:
        if not isinstance(model, Population):
            raise InputError('A [limit] of the kind "population" is for a [problem] of that kind.')
        x0 = dict(zip(model.names, model.x0.tolist(), strict=True))
        inputs.instance("start in [limit]", self.start, Mapping | None, "shares by name")
        _require_known("species", self.start or {}, x0)
        transitions: Sequence[Transition] = model.transitions
        if self.transitions is None:
            _require_known("parameter", self.parameters, model.parameters)
        else:
            transitions = _transitions(self.transitions)
        parameters = {**model.parameters, **self.parameters}
        return population_limit(Population({**x0, **(self.start or {})}, transitions, parameters))


def _require_known(kind: str, given: Mapping[str, float], known: Mapping[str, float]) -> None:
    """A misspelt name would leave the claim as the derived limit, which then agrees."""
    if unknown := [name for name in given if name not in known]:
        hint = inputs.suggestion(unknown[0], known) if known else "It has none."
        raise InputError(f"[limit] gives {unknown[0]}, which is no {kind} of the [problem]. {hint}")
