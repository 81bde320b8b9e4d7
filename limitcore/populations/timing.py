"""Cut the time into cells, within which no rate hides a pulse or a swing.

Samples could pass over a short pulse, and interval arithmetic cannot. Each function of t within a
rate is bounded over a cell. The cell is halved while those bounds are far apart beside the largest
value of that function. So a small pulse counts as much as a large wave that it is added to.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from limitcore.expressions.evaluation import enclosure, evaluate_all
from limitcore.expressions.graph import (
    VARIABLE,
    Expr,
    Expression,
    fold,
    nodes_of,
    substituted,
    variable,
    variables_in,
)
from limitcore.expressions.intervals import Interval
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.forms import Form
from limitcore.populations.model import SIZE, TIME

_LEAST_CELLS, _MOST_HALVED = 256, 2**16
_MOST_HALVINGS = 30
_WIDEST = 0.5
"""Of a function's largest value: the most by which its bounds over a cell may differ."""
_SOME_SIZE = 1024.0
"""A finite N, at which a term that vanishes in the limit shows too."""
_MIDDLE = "middle"
_PLAIN = (VARIABLE, "add", "subtract", "multiply", "negative")
"""These make no pulse that their operands do not show."""


def cell_edges(field: MeanField, end: float, *, with_jumps: bool) -> Array:
    """List the edges from 0 to the end. Only `with_jumps` do they close in on a sign's jump."""
    even = np.linspace(0.0, end, _LEAST_CELLS + 1)
    found = [even]
    for form in field.forms:
        expr = form.expr if with_jumps else fold([form.expr], _without_a_jump)[0]
        for function in _functions_of_time(expr):
            found.append(_further_edges(function, _values(field, form, function), even))
    return np.unique(np.concatenate(found))


def _without_a_jump(node: Expr, *operands: Expression) -> Expression:
    """Hold each sign at its value in the middle of the cell."""
    if node.op == VARIABLE:
        return node
    if node.op == "sign":
        return Expr(node.op, (substituted(operands[0], {TIME: variable(_MIDDLE)}),))
    return Expr(node.op, operands)


def _functions_of_time(expr: Expression) -> Iterator[Expr]:
    for node in nodes_of([expr]):
        if node.op not in _PLAIN and TIME in variables_in(node):
            yield node


def _values(field: MeanField, form: Form, function: Expr) -> dict[str, Array]:
    """Give its other variables, with one entry for each transition in which they differ."""
    known = form.values(0.0, field.probes[0], _SOME_SIZE)
    names = sorted(variables_in(function) - {TIME, _MIDDLE} | {SIZE})
    columns = np.broadcast_arrays(*(np.atleast_1d(known[name]) for name in names))
    return dict(zip(names, np.unique(columns, axis=1), strict=True))


def _further_edges(function: Expr, values: dict[str, Array], edges: Array) -> Array:
    first, last = edges[:-1], edges[1:]
    measure = partial(_width_and_size, function, values)
    widths, largest = measure(first, last)
    rounding = 1e-12 * np.where(np.isfinite(widths), widths, 0.0).max(axis=0)
    found = [np.empty(0)]
    for _ in range(_MOST_HALVINGS):
        is_wide = (widths > _WIDEST * largest).any(axis=1)
        if not 0 < is_wide.sum() <= _MOST_HALVED:
            break
        first, last = first[is_wide], last[is_wide]
        found.append((first + last) / 2)
        first, last = np.append(first, found[-1]), np.append(found[-1], last)
        widths, sizes = measure(first, last)
        largest = np.maximum(largest, sizes)
    # The bounds of a function that is 0, as t − min(t, 10) is at first, never close.
    return np.concatenate(found) if (largest > rounding).any() else np.empty(0)


def _width_and_size(
    function: Expr, values: dict[str, Array], first: Array, last: Array
) -> tuple[Array, Array]:
    """Give the distance between the bounds on each cell, and the largest value at their ends."""
    ends = first[:, None], last[:, None]
    known = values | {_MIDDLE: (ends[0] + ends[1]) / 2}
    with np.errstate(all="ignore"):
        bounds = enclosure(function, known | {TIME: Interval(*ends)})
        sizes = np.abs(np.vstack([evaluate_all([function], known | {TIME: t})[0] for t in ends]))
        return bounds.high - bounds.low, np.where(np.isfinite(sizes), sizes, 0.0).max(axis=0)
