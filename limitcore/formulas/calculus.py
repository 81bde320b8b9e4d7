"""Derivatives of expressions, by the chain rule on the slopes in the table of operations."""

from collections.abc import Mapping, Sequence
from functools import cache

from limitcore.errors import InputError
from limitcore.expressions.graph import (
    VARIABLE,
    Expr,
    Expression,
    apply,
    fold,
    loosely,
    nodes_of,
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


def reverse_gradient(expr: Expression, names: Sequence[str]) -> list[Expression]:
    """Differentiate in all the variables in one backward pass, which holds between any kinks.

    The result is a few times the size of `expr`, whatever the number of variables.
    """
    nodes = nodes_of([expr])
    adjoints: dict[Expr, Expression] = dict.fromkeys(nodes[-1:], 1.0)
    in_a_branch: set[Expr] = set()
    for node in reversed(nodes):
        adjoint = adjoints.get(node, 0.0)
        if node.op == VARIABLE or adjoint == 0:
            continue
        values = {"y": node, **dict(zip(_OPERANDS, node.args, strict=False))}
        for operand, outer in zip(node.args, _outer_slopes(node.op), strict=True):
            if not isinstance(operand, Expr):
                continue
            slope = substituted(outer, values)
            term = loosely("multiply", adjoint, slope)
            if node in in_a_branch and isinstance(slope, Expr):
                # The slope of a branch that is not taken may be NaN.
                term = apply("where", adjoint, term, 0.0)
            if node in in_a_branch or node.op in ("where", "maximum", "minimum"):
                in_a_branch.add(operand)
            adjoints[operand] = loosely("add", adjoints.get(operand, 0.0), term)
    return [adjoints.get(variable(name), 0.0) for name in names]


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
