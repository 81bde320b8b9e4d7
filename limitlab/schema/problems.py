"""The [problem] table."""

import warnings
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from limitcore import inputs
from limitcore.errors import LimitWarning
from limitcore.metropolis.hilbert import Bridge, HilbertTarget
from limitcore.metropolis.target import ProductTarget
from limitcore.projected import (
    LeastSquares,
    Logistic,
    Objective,
    Quadratic,
    Regression,
    Softmax,
    datasets,
)
from limitlab.readers.table import read_table
from limitlab.schema.base import Table


class ProblemTable(Table, ABC):
    @abstractmethod
    def build(self, folder: Path) -> Any: ...


class ConstrainedTable(ProblemTable):
    constraints: Any = None
    rhs: Any = None


class QuadraticTable(ConstrainedTable):
    hessian: Any
    noise_cov: Any
    linear: Any = None

    def build(self, folder: Path) -> Quadratic:
        return Quadratic(**self.model_dump())


class FormulaTable(ConstrainedTable):
    f: str
    noise_cov: Any
    dim: int | None = None
    near: Any = None

    def build(self, folder: Path) -> Objective:
        return Objective(**self.model_dump())


class LeastSquaresTable(ConstrainedTable):
    regression: ClassVar[type[Regression]] = LeastSquares
    data: str
    label: str = "label"
    features: list[str] | None = None
    client: str | int | None = None
    ridge: float
    batch: int = 1
    weights: str = "equal"
    noise_cov: Any = None
    standardize: bool = True
    intercept: bool = True

    def build(self, folder: Path) -> Regression:
        classes = self.regression is Softmax
        client = self.client if isinstance(self.client, str) else None
        numeric = self.features and [*[self.label] * (not classes), *self.features]
        table = dict(
            read_table(self.data, folder, numeric, client, self.label if classes else None)
        )
        options = self.model_dump(exclude={"data"})
        if self.features is None:
            varied = (name for name in table if name.isdecimal() and np.ptp(table[name]))
            options["features"] = list(varied)
            options["client"] = client or ("client" if "client" in table else None)
        if isinstance(self.client, int) and self.label in table:
            rows = len(table[self.label])
            shares = np.arange(rows) * inputs.count("client", self.client, most=rows) // rows
            table["client"], options["client"] = shares, "client"
        counts = Counter(table.get(self.label, ()) if classes else ())
        if rare := [name for name, rows in counts.items() if rows == 1]:
            message = f"The class {inputs.shown(rare[0])} has one row. Correct it if it is a typo."
            warnings.warn(message, LimitWarning, stacklevel=1)
        return self.regression.from_table(table, **options)


class LogisticTable(LeastSquaresTable):
    regression = Logistic


class SoftmaxTable(LeastSquaresTable):
    regression = Softmax


class GeneratedTable(ProblemTable):
    """A key that is left out takes the generator's default."""

    generator: ClassVar[Callable[..., Softmax]]
    clients: int | None = None
    features: int | None = None
    classes: int | None = None
    rows: int | None = None
    ridge: float | None = None
    batch: int | None = None
    data_seed: int = Field(0, ge=0, lt=2**63)

    def build(self, folder: Path) -> Softmax:
        options = self.model_dump(exclude={"data_seed"}, exclude_none=True)
        return type(self).generator(rng=self.data_seed, **options)


class IIDTable(GeneratedTable):
    generator = datasets.iid
    weights: str = "equal"


class SyntheticTable(IIDTable):
    generator = datasets.synthetic
    a: float = 1.0
    b: float = 1.0


class LinconsTable(GeneratedTable):
    generator = datasets.lincons
    constraints: int | None = None


class ProductTable(ProblemTable):
    potential: str

    def build(self, folder: Path) -> ProductTarget:
        return ProductTarget(self.potential)


class HilbertTable(ProblemTable):
    eigenvalues: Any
    psi: str = "0"

    def build(self, folder: Path) -> HilbertTarget:
        return HilbertTarget(self.eigenvalues, self.psi)


class BridgeTable(ProblemTable):
    potential: str
    beta: float
    ends: Any

    def build(self, folder: Path) -> Bridge:
        return Bridge(**self.model_dump())


LPSA_PROBLEMS: dict[str, type[ProblemTable]] = {
    "quadratic": QuadraticTable,
    "formula": FormulaTable,
    "least-squares": LeastSquaresTable,
    "logistic": LogisticTable,
    "softmax": SoftmaxTable,
    "iid": IIDTable,
    "synthetic": SyntheticTable,
    "lincons": LinconsTable,
}
TARGETS: dict[str, type[ProblemTable]] = {
    "product": ProductTable,
    "hilbert": HilbertTable,
    "bridge": BridgeTable,
}
PROBLEMS = LPSA_PROBLEMS | TARGETS
