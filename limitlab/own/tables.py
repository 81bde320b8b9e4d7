"""The [algorithm] table of a study that names a user's four methods."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from discrete.own import simulate
from discrete.protocol import Algorithm
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.run import Run
from limitlab.own.subject import FourMethods
from limitlab.schema import code
from limitlab.schema.base import NO_PROBLEM, AlgorithmTable, LadderTable
from limitlab.schema.functionals import parse_functionals


class StudiedMethods(NamedTuple):
    algorithm: Algorithm
    sources: Sequence[bytes]


class MethodsTable(AlgorithmTable[StudiedMethods]):
    problems = (NO_PROBLEM,)

    methods: str
    """A class, a function that makes the algorithm, or the algorithm itself, as "file.py:name"."""
    over: str
    parameters: dict[str, int | float | bool | str] = Field({})
    burn_in: float = 0.0
    lag: float = 0.5
    names: list[str] | None = None

    @property
    def code(self) -> str:
        return self.methods

    @property
    def _file_name(self) -> str:
        return Path(self.methods.rpartition(":")[0]).name

    def build(self, problem: object, folder: Path) -> StudiedMethods:
        found, sources = code.load(self.methods, folder)
        if callable(found):
            with code.blamed_on(self._file_name):
                found = found(**self.parameters)
        elif self.parameters:
            raise InputError(
                f"{self.methods} is a finished algorithm, so the parameters would be ignored. "
                "Leave them out, or name its class."
            )
        return StudiedMethods(cast(Algorithm, found), sources)

    def data_read(self, model: StudiedMethods) -> Sequence[ArrayLike]:
        return [np.frombuffer(source, np.uint8) for source in model.sources]

    def _subject(self, model: StudiedMethods, table: LadderTable) -> FourMethods:
        table.refuse(("modes", "points"), "a sampler, such as rwm")
        return FourMethods(
            algorithm=model.algorithm,
            over=self.over,
            burn_in=self.burn_in,
            lag=self.lag,
            names=self.names,
            functionals=parse_functionals(table.functionals or {}),
        )

    def pilot(self, table: LadderTable) -> LadderTable:
        return table.model_copy(update={"sizes": Ladder.of(table.sizes, self.over).sizes[:1]})

    def experiment(self, model: StudiedMethods, table: LadderTable) -> Experiment:
        return self._subject(model, table)._experiment(table.times)

    def ladder(self, model: StudiedMethods, table: LadderTable, replicas: int) -> Ladder:
        return Ladder.of(self.experiment(model, table).checked(table.sizes), self.over)

    def limit(self, model: StudiedMethods, seed: int) -> object:
        raise InputError("No limit is derived from four methods. State yours in a [limit] table.")

    def run(
        self,
        model: StudiedMethods,
        table: LadderTable,
        replicas: int,
        seed: int,
        **where: Unpack[Execution],
    ) -> list[Run]:
        options = vars(self._subject(model, table))
        with code.blamed_on(self._file_name):
            return simulate(
                sizes=table.sizes,
                times=table.times,
                replicas=replicas,
                rng=seed,
                **options,
                **where,
            )
