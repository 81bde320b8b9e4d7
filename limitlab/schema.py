"""The tables of a study file. A new kind of problem, algorithm or claim is a class and an entry."""

import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

import discrete
import limits
from compare.ladder import Ladder
from discrete.metropolis import LARGEST_DIMENSION
from limitcore import (
    FederatedLogistic,
    InputError,
    LimitWarning,
    ProductTarget,
    Quadratic,
    Run,
    Schedule,
    inputs,
)
from limitcore.engine.executor import Progress
from limitlab.named_laws import parse_law
from limitlab.tables import read_table
from limits.mean_field import checked_times

FORMAT = 1


class Table(BaseModel):
    """Checks keys and simple types. The models check values, as they do for Python users."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Top(Table):
    format: int = FORMAT
    title: str = ""
    seed: int = Field(0, ge=0, lt=2**63)
    replicas: float = inputs.DEFAULT_REPLICAS
    tolerance: Any = None
    expected_rate: float | None = None
    problem: dict[str, Any]
    algorithm: dict[str, Any]
    ladder: dict[str, Any]
    limit: dict[str, Any] | None = None


class LadderTable(Table):
    sizes: list[float]
    times: list[float] | None = None


class ProblemTable(Table, ABC):
    @abstractmethod
    def build(self, folder: Path) -> Any: ...


class QuadraticTable(ProblemTable):
    hessian: Any
    noise_cov: Any
    linear: Any = None
    constraints: Any = None

    def build(self, folder: Path) -> Quadratic:
        return Quadratic(**self.model_dump())


class LogisticTable(ProblemTable):
    data: str
    label: str
    features: list[str]
    client: str
    ridge: float
    standardize: bool = True
    intercept: bool = True

    def build(self, folder: Path) -> FederatedLogistic:
        table = read_table(self.data, folder, [self.label, *self.features], self.client)
        return FederatedLogistic.from_table(table, **self.model_dump(exclude={"data"}))


class ProductTable(ProblemTable):
    potential: str

    def build(self, folder: Path) -> ProductTarget:
        return ProductTarget(self.potential)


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
    problems, has_forecast = ("quadratic", "logistic"), True
    eta0: float
    alpha: float
    beta: float = 0.0
    gamma: float = 1.0
    start: Any = Field(None, validation_alias=AliasChoices("start", "x0"))

    @property
    def schedule(self) -> Schedule:
        return Schedule(**self.model_dump(exclude={"start"}))

    def ladder(self, model: Any, table: LadderTable, replicas: int) -> Ladder:
        if table.times is not None:
            raise InputError(
                "[ladder] times is for rwm. For lpsa the sizes are the steps: remove it."
            )
        sizes = inputs.steps("[ladder] sizes", table.sizes)
        inputs.within_memory(replicas, 2 * len(sizes), model.dim + 2)
        schedule = self.schedule
        expected = schedule.gamma * schedule.clock(sizes[-1], power=schedule.beta)
        if expected < 3 and model.basis.shape[1] < model.dim:
            message = f"Only {expected:.2g} projections are expected by the last step. Raise gamma."
            warnings.warn(message, LimitWarning, stacklevel=1)
        return Ladder(sizes.tolist(), "n")

    def limit(self, model: Any, seed: int) -> Any:
        return limits.lpsa_limit(model, self.schedule, rng=seed)

    def run(self, model: Any, table: LadderTable, progress: Progress, **options: Any) -> list[Run]:
        options |= {"save_at": table.sizes, "x0": self.start, "progress": progress}
        return [discrete.lpsa(model, self.schedule, **options)]


class RWMTable(AlgorithmTable):
    problems, has_forecast = ("product",), False
    ell: float
    start: Any = Field(validation_alias=AliasChoices("start", "x0"))

    def ladder(self, model: Any, table: LadderTable, replicas: int) -> Ladder:
        if table.times is None:
            raise InputError(
                "[ladder] needs times for rwm, such as times = [1, 4]. Step k is time k/N."
            )
        sizes = inputs.increasing("[ladder] sizes", table.sizes)
        times = checked_times(table.times)
        inputs.within_memory(replicas, 4 * len(times), len(sizes))
        return Ladder(
            [inputs.count("[ladder] sizes", n, most=LARGEST_DIMENSION) for n in sizes], "N"
        )

    def limit(self, model: Any, seed: int) -> Any:
        return limits.rwm_limit(model, ell=self.ell, x0=self.start, rng=seed)

    def run(self, model: Any, table: LadderTable, progress: Progress, **options: Any) -> list[Run]:
        options |= {"save_at": table.times, "x0": self.start, "ell": self.ell}
        work = np.cumsum([0, *np.square(table.sizes)]) / np.sum(np.square(table.sizes))

        def rung(i: int) -> Run:
            def report(share: float) -> None:
                progress(work[i] + share * (work[i + 1] - work[i]))

            return discrete.rwm(model, dim=int(table.sizes[i]), progress=report, **options)

        return list(map(rung, range(len(table.sizes))))


class ClaimTable(Table, ABC):
    @abstractmethod
    def build(self) -> Any: ...

    @property
    def options(self) -> dict[str, Any]:
        """Keywords for `compare.check`."""
        return self.model_dump(include={"of", "direction"})


class LawTable(ClaimTable):
    law: str
    of: str | None = None
    direction: Any = None

    def build(self) -> Any:
        return parse_law(self.law)


class OUTable(ClaimTable):
    mean_reversion: Any
    noise_cov: Any
    mean: Any = None

    def build(self) -> limits.OrnsteinUhlenbeck:
        process = limits.OrnsteinUhlenbeck(**self.model_dump())
        if process.dim == 1:  # An unstable drift is refused here; for LPSA, by the comparison.
            process.stationary.mean()
        return process


class ResetTable(ClaimTable):
    drift: Any
    rate: float

    def build(self) -> limits.PoissonReset:
        return limits.PoissonReset(self.drift, self.rate)


PROBLEMS: dict[str, type[ProblemTable]] = {
    "quadratic": QuadraticTable,
    "logistic": LogisticTable,
    "product": ProductTable,
}
ALGORITHMS: dict[str, type[AlgorithmTable]] = {"lpsa": LPSATable, "rwm": RWMTable}
CLAIMS: dict[str, type[ClaimTable]] = {"law": LawTable, "ou": OUTable, "reset": ResetTable}
