"""The quantity whose mean is claimed, as a function that takes numbers or symbols."""

import keyword
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import Expression, variables_in
from limitcore.formulas.formula import Formula, StateFunction, coordinate_names


def quantity_of(
    of: StateFunction | None, dim: int, names: Sequence[str] | None = None
) -> Callable[[Any], Any]:
    """Make a function from (replicas, dim) to (replicas,). `names` are those of the coordinates."""
    if callable(of):
        return _OfAFunction(of)
    if of is None and dim > 1:
        raise InputError(
            f'The state has {dim} coordinates. Say whose mean you claim, as in of="x[0]".'
        )
    own = {
        name: j
        for j, name in enumerate((names or ())[:dim])
        if name.isidentifier() and not keyword.iskeyword(name)
    }
    places = coordinate_names(dim) | own
    expr = Formula("x[0]" if of is None else of, tuple(places), "of").expr
    return _OfAFormula(expr, {name: places[name] for name in variables_in(expr)})


@dataclass(frozen=True, eq=False)
class _OfAFormula:
    expr: Expression
    places: dict[str, int]

    def __call__(self, x: Any) -> Any:
        known = {name: x[:, j] for name, j in self.places.items()}
        return evaluate_all([self.expr], known)[0] + np.zeros(len(x))


@dataclass(frozen=True, eq=False)
class _OfAFunction:
    function: Callable[[Any], Any]

    def __call__(self, x: Any) -> Any:
        if type(x) is not np.ndarray:
            return 1.0 * np.reshape(self.function(x.copy()), len(x))
        return inputs.called("of", self._flattened, x.shape[:1], x)

    def _flattened(self, x: Any) -> Any:
        """In one dimension, a function such as x**2 gives a column."""
        values = np.asarray(self.function(x))
        return values[:, 0] if values.shape == (len(x), 1) else values
