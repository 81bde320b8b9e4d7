"""The tables that every study has, and what a family's own tables must provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypedDict, TypeVar, Unpack

from numpy.typing import ArrayLike
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, GetPydanticSchema

from compare.measures import Tolerance, ToleranceLike
from compare.search.experiment import Experiment
from compare.verdicts.ladder import Ladder
from limitcore import inputs
from limitcore.engine.executor import Execution
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.run import Run

FORMAT = 1
NO_PROBLEM = "none"
"""The kind of a [problem] that is left out, as for an algorithm that brings its own."""
START_KEYS = AliasChoices("start", "x0")
Model = TypeVar("Model")
Given = Annotated[Model, GetPydanticSchema(lambda _, handler: handler(object))]
"""A value that a table passes on unchecked. Its model checks it, as it does for Python users."""
Numbers = Given[ArrayLike]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Say which study an error comes from."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


class Table(BaseModel):
    """Checks keys and simple types."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Top(Table):
    format: int = FORMAT
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**63)
    replicas: float = inputs.DEFAULT_REPLICAS
    tolerance: Given[ToleranceLike] = None
    expected_rate: float | None = None
    budget: float | None = None
    problem: dict[str, object] = Field({"kind": NO_PROBLEM})
    algorithm: dict[str, object]
    ladder: dict[str, object] = Field({})
    limit: dict[str, object] | None = None


class LadderTable(Table):
    sizes: list[float] = Field([])
    """Empty if they are left to a search."""
    replicas: list[float] | None = None
    times: list[float] | None = None
    modes: int | None = None
    points: list[float] | None = None
    functionals: dict[str, str] | None = None

    def counts(self, replicas: int) -> list[int]:
        """Each rung's replicas, which are the study's unless the ladder has its own."""
        if self.replicas is None:
            return [replicas] * len(self.sizes)
        if len(self.replicas) != len(self.sizes):
            raise InputError(
                f"[ladder] has {len(self.sizes)} sizes, but {len(self.replicas)} numbers of "
                "replicas. Give one for each size."
            )
        return [inputs.count("[ladder] replicas", each) for each in self.replicas]

    def refuse(self, keys: Sequence[str], owner: str) -> None:
        if given := [key for key in keys if getattr(self, key) is not None]:
            raise InputError(f"[ladder] {given[0]} is for {owner}. Remove it.")


class ProblemTable(Table):
    """By default its keys are the arguments of `model`."""

    model: ClassVar[type]
    scalars: ClassVar[tuple[str, ...]] = ()
    """Keys of the other tables for which, on this problem, a flat list can only be a sweep."""

    def build(self, folder: Path) -> object:
        return self.model(**self.model_dump())

    def data_read(self, model: object) -> Sequence[ArrayLike]:
        """What the model took from files. A checkpoint holds only while that stays the same."""
        return ()


class NoProblem(ProblemTable):
    def build(self, folder: Path) -> None:
        return None


class ClaimOptions(TypedDict, total=False):
    """Keywords for `compare.check`."""

    of: str | None
    direction: ArrayLike | None
    x0: object
    over: str


class Sampled(NamedTuple):
    """Draws that another program made, on their way to a study's limit."""

    sizes: Sequence[float]
    """Empty for one sample of no stated size."""
    values: Sequence[Array]
    """For each size, as (draws, variables)."""
    time: float | None


class ChosenSizes(NamedTuple):
    sizes: Sequence[int]
    note: str
    """What they are, and what they will cost."""


class AlgorithmTable(Table, ABC, Generic[Model]):
    problems: ClassVar[tuple[str, ...]]
    """The kinds of [problem] that it runs on."""
    derives_limit: ClassVar[bool] = False
    """Whether a claim is held against a derived limit, and so can disagree on any ladder."""
    replicas_by_rung: ClassVar[bool] = False
    """Whether `run` follows the ladder's `counts`."""

    @property
    def code(self) -> str | None:
        """The file of code that the table names. `build` runs it, if the user allows that."""
        return None

    def build(self, problem: object, folder: Path) -> object:
        """The model that the other methods get."""
        return problem

    def data_read(self, model: Model) -> Sequence[ArrayLike]:
        """What `build` took from files. A checkpoint holds only while that stays the same."""
        return ()

    def pilot(self, table: LadderTable) -> LadderTable:
        """The cheapest ladder of this kind."""
        return table.model_copy(update={"sizes": [1]})

    def experiment(self, model: Model, table: LadderTable) -> Experiment:
        """Say how to run any size, for a study that leaves its sizes to a search."""
        raise InputError("This algorithm cannot choose its own ladder. Give [ladder] sizes.")

    def choose_sizes(self, model: Model, replicas: int, tolerance: Tolerance) -> ChosenSizes:
        """For `sizes = "auto"`."""
        raise InputError(
            'This algorithm cannot choose its own ladder. In place of "auto", list the sizes.'
        )

    @abstractmethod
    def ladder(self, model: Model, table: LadderTable, replicas: int) -> Ladder:
        """Refuse a ladder that cannot be run, and warn of one that should not be."""

    @abstractmethod
    def limit(self, model: Model, seed: int) -> object: ...

    @abstractmethod
    def run(
        self, model: Model, table: LadderTable, replicas: int, seed: int, **where: Unpack[Execution]
    ) -> list[Run]: ...

    def review(self, limit: object) -> Sequence[str]:
        """Warn of a limit that will show little. Returns what to remark on after the verdict."""
        return ()

    def adopt(
        self, model: Model, table: LadderTable, limit: object, options: ClaimOptions, draws: Sampled
    ) -> tuple[list[Run], ClaimOptions]:
        """Another program's draws as runs of this algorithm, and the options to check them with."""
        raise InputError("Draws cannot be compared with this kind of study. Give a law instead.")


AnyAlgorithm = AlgorithmTable[Any]
"""Of any family. `problems` sees to it that the model suits it."""


class ClaimTable(Table, ABC):
    @abstractmethod
    def build(self, model: object, algorithm: AnyAlgorithm, seed: int) -> object: ...

    @property
    def options(self) -> ClaimOptions:
        return {}
