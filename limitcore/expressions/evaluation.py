"""Evaluate expressions on numbers, on arrays of symbols, or on intervals."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from limitcore.expressions.graph import VARIABLE, Expr, Expression, fold, nodes_of, real
from limitcore.expressions.intervals import Interval, point
from limitcore.expressions.operations import OPERATIONS
from limitcore.expressions.precision import faithful, nodes_in
from limitcore.inputs import Array


def evaluate(expr: Expression, values: Mapping[str, Any]) -> Array:
    """Evaluate one expression under NumPy, from its variables' values by name."""
    with np.errstate(all="ignore"):
        return np.asarray(evaluate_all([expr], values)[0], float)


def evaluate_all(exprs: Sequence[Expression], values: Mapping[str, Any]) -> list[Any]:
    """Evaluate several, which share their common parts. The values may be arrays of symbols."""
    results, steps = _plan(tuple(nodes_in(exprs)))
    known: dict[Expr, Any] = {}
    for node, spent in steps:
        if node.op == VARIABLE:
            known[node] = values[node.label]
            continue
        known[node] = _computed(node, [known[x] if isinstance(x, Expr) else x for x in node.args])
        for operand in spent:
            del known[operand]
    found = (known[x] if isinstance(x, Expr) else x for x in results)
    return [next(found) if isinstance(each, Expr) else each for each in exprs]


def enclosure(expr: Expression, values: Mapping[str, Any]) -> Interval:
    """Bound an expression, some of whose variables have an `Interval` for their value."""

    def bounded(node: Expr, *operands: Any) -> Any:
        if node.op == VARIABLE:
            return values[node.label]
        if not any(isinstance(each, Interval) for each in operands):
            return _computed(node, operands)
        row = OPERATIONS[node.op]
        if node.op == "multiply" and node.args[0] is node.args[1]:
            return OPERATIONS["power"].bounds(np.power, operands[0], point(2.0))
        return row.bounds(row.numpy, *map(point, operands))

    return point(fold(_plan((expr,))[0] if isinstance(expr, Expr) else [expr], bounded)[0])


@lru_cache(maxsize=512)
def _plan(exprs: tuple[Expr, ...]) -> tuple[list[Expression], list[tuple[Expr, list[Expr]]]]:
    """Give the results, and each node with the operands whose arrays can be freed after it."""
    results = faithful([real(each) for each in exprs])
    nodes = nodes_of(results)
    last_use = {operand: node for node in nodes for operand in nodes_in(node.args)}
    spent: dict[Expr, list[Expr]] = {node: [] for node in nodes}
    kept = set(nodes_in(results))
    for operand, node in last_use.items():
        if operand not in kept:
            spent[node].append(operand)
    return results, list(spent.items())


def _computed(node: Expr, operands: Sequence[Any]) -> Any:
    for operand in operands:
        if hasattr(operand, "remade"):  # It holds symbols, which keep the node's strictness.
            return operand.remade(node, operands)
    return OPERATIONS[node.op].numpy(*operands)
