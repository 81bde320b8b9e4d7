"""The refined mean of a quantity: E g(x) = g + (∇g · b + ½ ∇²g : V)/N + smaller terms."""

import re
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.expressions.graph import Expression, nodes_of, substituted, variable
from limitcore.formulas.calculus import partial_derivatives
from limitcore.formulas.formula import Formula, as_parsed, coordinate_names, evaluate_at
from limitcore.inputs import Array
from limitcore.populations.corners import ON_IT, gap_of
from limitcore.populations.model import Population

_ROUNDING = 1e-8
"""A term that is this share of the parts that it sums is 0."""
_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?![\w\[])")


class Quantity:
    """A formula in the shares, with its exact derivatives."""

    def __init__(self, of: str, model: Population) -> None:
        names = model.names
        inputs.instance("of", of, str, f'a formula in the shares, such as "{names[0]}"')
        places = coordinate_names(len(names)) | {name: j for j, name in enumerate(names)}
        Formula(of, (*places, *model.parameters), "of")  # A fault is named in the user's words.
        self.text = _with_numbers(of, model.parameters)
        expr = Formula(self.text, tuple(places), "of").expr
        self._of = of
        self._expr = substituted(expr, {name: variable(f"x[{j}]") for name, j in places.items()})
        coordinates = {f"x[{j}]": j for j in range(len(names))}
        self._slopes_of = partial(partial_derivatives, coordinates=coordinates, between_kinks=True)
        self._gradient = self._slopes_of(self._expr)
        self._hessian = {
            j: self._slopes_of(slope)
            for j, slope in enumerate(self._gradient)
            if not isinstance(slope, float)
        }

    def value(self, x: Array) -> float:
        return float(evaluate_at(self._expr, x))

    def _gaps(self) -> Iterator[Expression]:
        """List what is 0 on each of its corners and jumps."""
        for node in nodes_of([self._expr]):
            if (gap := gap_of(node)) is not None:
                yield gap

    def _refuse_a_corner(self, x: Array) -> None:
        for gap in self._gaps():
            slopes = np.array([evaluate_at(slope, x) for slope in self._slopes_of(gap)])
            if abs(evaluate_at(gap, x)) <= ON_IT * np.abs(slopes * x).sum():
                raise InputError(
                    f"of = {self._of!r} has a corner or a jump at the limit, so its mean has no "
                    "term in 1/N. Choose a quantity that is smooth there."
                )

    def coefficient(self, x: Array, cov: Array, bias: Array) -> float:
        """Give N times what the mean exceeds the value at x by."""
        self._refuse_a_corner(x)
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


def _with_numbers(of: str, parameters: Mapping[str, float]) -> str:
    """Write out the parameters, which a run does not know by name."""
    numbers = {as_parsed(name): f"({value!r})" for name, value in parameters.items()}
    return _NAME.sub(lambda name: numbers.get(as_parsed(name[0]), name[0]), of)
