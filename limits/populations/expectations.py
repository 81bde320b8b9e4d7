"""The refined mean of a quantity: E g(x) = g + (∇g · b + ½ ∇²g : V)/N + smaller terms."""

from collections.abc import Sequence

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.graph import substituted, variable
from limitcore.formulas.calculus import partial_derivatives
from limitcore.formulas.formula import Formula, coordinate_names, evaluate_at
from limitcore.inputs import Array

_ROUNDING = 1e-8
"""A term that is this share of the parts that it sums is 0."""


class Quantity:
    """A formula in the shares, with its exact derivatives."""

    def __init__(self, of: str, names: Sequence[str]) -> None:
        inputs.instance("of", of, str, f'a formula in the shares, such as "{names[0]}"')
        places = coordinate_names(len(names)) | {name: j for j, name in enumerate(names)}
        expr = Formula(of, tuple(places), "of").expr
        self._of = of
        self._expr = substituted(expr, {name: variable(f"x[{j}]") for name, j in places.items()})
        coordinates = {f"x[{j}]": j for j in range(len(names))}
        self._gradient = partial_derivatives(self._expr, coordinates)
        self._hessian = {
            j: partial_derivatives(slope, coordinates)
            for j, slope in enumerate(self._gradient)
            if not isinstance(slope, float)
        }

    def value(self, x: Array) -> float:
        return float(evaluate_at(self._expr, x))

    def coefficient(self, x: Array, cov: Array, bias: Array) -> float:
        """Give N times what the mean exceeds the value at x by."""
        gradient = np.array([evaluate_at(slope, x) for slope in self._gradient])
        hessian = np.zeros_like(cov)
        for j, row in self._hessian.items():
            hessian[j] = [evaluate_at(each, x) for each in row]
        if not np.isfinite([self.value(x), *gradient, *hessian.ravel()]).all():
            raise InputError(
                f"of = {self._of!r} or its derivatives are not finite at the limit, so its mean "
                "has no term in 1/N. Choose a quantity that is smooth there."
            )
        parts = np.append(gradient * bias, hessian * cov / 2)
        total = float(parts.sum())
        return total if abs(total) > _ROUNDING * np.abs(parts).sum() else 0.0
