"""The [problem] table of an LPSA study."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from limitcore import inputs
from limitcore.errors import LimitWarning
from limitcore.projected import (
    LeastSquares,
    Logistic,
    Objective,
    Quadratic,
    Regression,
    Softmax,
    datasets,
)
from limitlab.readers.base import Hints
from limitlab.schema.base import Numbers, ProblemTable


class ConstrainedTable(ProblemTable):
    constraints: Numbers | None = None
    rhs: Numbers | None = None


class QuadraticTable(ConstrainedTable):
    hessian: Numbers
    noise_cov: Numbers
    linear: Numbers | None = None
    model = Quadratic


class FormulaTable(ConstrainedTable):
    f: str
    noise_cov: Numbers
    dim: int | None = None
    near: Numbers | None = None
    model = Objective


class LeastSquaresTable(ConstrainedTable):
    model: ClassVar[type[Regression]] = LeastSquares
    data: str
    label: str = "label"
    features: list[str] | None = None
    client: str | int | None = None
    ridge: float
    batch: int = 1
    weights: str = "equal"
    noise_cov: Numbers | None = None
    standardize: bool = True
    intercept: bool = True
    sheet: str | None = None
    header: int | None = None
    decimal: str | None = None

    def build(self, folder: Path) -> Regression:
        from limitlab.readers.data import read_table

        classes = self.model is Softmax
        client = self.client if isinstance(self.client, str) else None
        numeric = self.features and (self.features if classes else [self.label, *self.features])
        hints = Hints(self.sheet, self.header, self.decimal, prefix="")
        label = self.label if classes else None
        table, notes = read_table(self.data, folder, numeric, client, label, hints)
        options = self.model_dump(exclude={"data", "sheet", "header", "decimal"})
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
        problem = self.model.from_table(table, **options)
        problem.__dict__["summary"] = " ".join([problem.summary, *notes])
        return problem

    def data_read(self, model: object) -> Sequence[ArrayLike]:
        assert isinstance(model, Regression)
        return model.features, model.targets, model.offsets


class LogisticTable(LeastSquaresTable):
    model = Logistic


class SoftmaxTable(LeastSquaresTable):
    model = Softmax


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


PROBLEMS: dict[str, type[ProblemTable]] = {
    "quadratic": QuadraticTable,
    "formula": FormulaTable,
    "least-squares": LeastSquaresTable,
    "logistic": LogisticTable,
    "softmax": SoftmaxTable,
    "iid": IIDTable,
    "synthetic": SyntheticTable,
    "lincons": LinconsTable,
}
