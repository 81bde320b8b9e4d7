"""Group the rates that differ only in their species and their constants.

A queue with a hundred levels has two hundred rates, but only about four *forms*. Each form is
differentiated and compiled once, and NumPy evaluates it for all its rates together.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import (
    VARIABLE,
    Expr,
    Expression,
    fold,
    substituted,
    variable,
    variables_in,
)
from limitcore.expressions.operations import OPERATIONS
from limitcore.formulas.calculus import derivative
from limitcore.formulas.formula import coordinate_of
from limitcore.inputs import Array
from limitcore.populations.model import SIZE, TIME, Population

Indices = NDArray[np.int64]
LIMIT_SIZE = 2.0**200
"""It stands for N = ∞. At infinity itself, a formula such as (N − 1)/N would be undefined."""


@dataclass(frozen=True, eq=False)
class Form:
    """One expression in the shares s0, s1, …, the constants k0, k1, …, t and N."""

    expr: Expr
    transitions: Indices
    """Those whose rates have this form."""
    species: Indices
    """For each of them, the species that s0, s1, … stand for."""
    constants: Array
    """Likewise the values of k0, k1, …."""

    @cached_property
    def shares(self) -> list[str]:
        return [f"s{a}" for a in range(self.species.shape[1])]

    @cached_property
    def slopes(self) -> list[Expression]:
        return self.gradient_of(self.expr)

    @cached_property
    def curvatures(self) -> dict[tuple[int, int], Expression]:
        """The second derivatives that are not 0, in the shares a ≤ b."""
        return {pair: each for pair, each in self._second_derivatives() if each != 0}

    def _second_derivatives(self) -> Iterator[tuple[tuple[int, int], Expression]]:
        for a, slope in enumerate(self.slopes):
            read = variables_in(slope)
            for b, name in enumerate(self.shares[a:], a):
                if name in read:
                    yield (a, b), derivative(slope, name)

    def gradient_of(self, expr: Expression) -> list[Expression]:
        return [derivative(expr, name) for name in self.shares]

    def evaluate(
        self, exprs: Sequence[Expression], t: Array | float, x: Array, size: float = LIMIT_SIZE
    ) -> list[Array]:
        """Give each expression for every transition, along a last axis. It may be one number.

        x is (…, dim), and t is a number or (…, 1).
        """
        with np.errstate(all="ignore"):
            return evaluate_all(exprs, self.values(t, x, size))

    def values(self, t: Array | float, x: Array, size: float) -> dict[str, Array | float]:
        """Give each variable by its name."""
        values: dict[str, Array | float] = {TIME: t, SIZE: size}
        values |= {f"k{j}": column for j, column in enumerate(self.constants.T)}
        return values | {name: x[..., self.species[:, a]] for a, name in enumerate(self.shares)}

    def vanishes(self, is_absent: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Mark the rates that are surely 0 without these species, whatever the rest, t and N are.

        NaN stands for a value that is not known.
        """
        values = self.values(np.nan, np.where(is_absent, 0.0, np.nan), np.nan)

        def value(node: Expr, *operands: Array | float) -> Array | float:
            if node.op == VARIABLE:
                return values[node.label]
            found = OPERATIONS[node.op].numpy(*operands)
            for factor in operands[: {"multiply": 2, "divide": 1}.get(node.op, 0)]:
                found = np.where(factor == 0, 0.0, found)
            return np.asarray(found, float)

        with np.errstate(all="ignore"):
            return np.broadcast_to(fold([self.expr], value)[0] == 0, self.transitions.shape)


def forms_of(model: Population) -> list[Form]:
    members: dict[Expr, list[tuple[int, list[int], list[float]]]] = defaultdict(list)
    for k, rate in enumerate(model.rates):
        expr, species, constants = _abstracted(substituted(rate, model.parameters))
        members[expr].append((k, species, constants))
    forms = []
    for expr, rows in members.items():
        transitions, read, values = zip(*rows, strict=True)
        indices = np.array(transitions, np.int64), np.array(read, np.int64)
        forms.append(Form(expr, *indices, constants=np.array(values, float)))
    return forms


def _abstracted(rate: Expression) -> tuple[Expr, list[int], list[float]]:
    """Name the species and the constants by their places. An exponent stays a number."""
    species: list[int] = []
    constants: list[float] = []

    def named(operand: Expression) -> Expr:
        if isinstance(operand, Expr):
            return operand
        constants.append(operand)
        return variable(f"k{len(constants) - 1}")

    def abstracted(node: Expr, *operands: Expression) -> Expr:
        if node.op == "power":
            return Expr(node.op, (named(operands[0]), operands[1]))
        if node.op != VARIABLE:
            return Expr(node.op, tuple(map(named, operands)))
        if node.label in (TIME, SIZE):
            return node
        species.append(coordinate_of(node.label))
        return variable(f"s{len(species) - 1}")

    return named(fold([rate], abstracted)[0]), species, constants
