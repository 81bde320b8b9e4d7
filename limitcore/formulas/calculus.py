"""Derivatives of expressions, by the chain rule on the slopes in the table of operations."""

from collections.abc import Mapping, Sequence
from functools import cache

from limitcore.errors import InputError
from limitcore.expressions.graph import (
    VARIABLE,
    Expr,
    Expression,
    fold,
    loosely,
    substituted,
    variable,
)
from limitcore.expressions.operations import OPERATIONS
from limitcore.formulas.algebra import collected
from limitcore.formulas.formula import Formula

_OPERANDS = ("a", "b", "c")


def derivative(expr: Expression, name: str, order: int = 1) -> Expression:
    """Differentiate in a variable. The result holds between any kinks and jumps."""
    for _ in range(order):
        (expr,) = collected(_slopes(collected([expr]), name))
    return expr


def partial_derivatives(
    expr: Expression, coordinates: Mapping[str, int], *, between_kinks: bool = False
) -> list[Expression]:
    """Differentiate in each coordinate, which may have several names.

    A caller that asks for slopes between kinks looks for the kinks itself, with `smoothness`.
    """
    names = {i: name for name, i in coordinates.items()}
    plain = collected([substituted(expr, {k: variable(names[i]) for k, i in coordinates.items()})])
    return collected(
        [_slopes(plain, names[i], between_kinks=between_kinks)[0] for i in sorted(names)]
    )


def derivatives_along(vector: Sequence[Expression], names: Sequence[str]) -> list[Expression]:
    """Compute (v · ∇) v. The products cancel a root against its slope, which is infinite at 0."""
    v = collected(vector)
    total: list[Expression] = [0.0] * len(v)
    for component, name in zip(v, names, strict=True):
        if component != 0:
            slopes = _slopes(v, name)
            total = [
                so_far + component * slope for so_far, slope in zip(total, slopes, strict=True)
            ]
    return collected(total)


def _slopes(
    exprs: Sequence[Expression], name: str, *, between_kinks: bool = True
) -> list[Expression]:
    def slope(node: Expr, *inner: Expression) -> Expression:
        if node.op == VARIABLE:
            return float(node.label == name)
        values = {"y": node, **dict(zip(_OPERANDS, node.args, strict=False))}
        total: Expression = 0.0
        for operand, change, outer in zip(node.args, inner, _outer_slopes(node.op), strict=True):
            if not isinstance(operand, Expr) or change == 0:
                continue
            if OPERATIONS[node.op].jumps and not between_kinks:
                raise InputError(
                    "The formula is not smooth enough to differentiate. Replace abs(x) or sign(x) "
                    "by a smooth function, such as sqrt(x**2 + 0.01)."
                )
            total = loosely("add", total, loosely("multiply", substituted(outer, values), change))
        return total

    slopes = fold(exprs, slope)
    return [x if isinstance(expr, Expr) else 0.0 for expr, x in zip(exprs, slopes, strict=True)]


@cache
def _outer_slopes(op: str) -> list[Expression]:
    return [Formula(text, (*_OPERANDS, "y")).expr for text in OPERATIONS[op].slopes]
