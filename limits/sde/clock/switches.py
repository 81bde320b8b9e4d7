"""The times at which a coefficient switches from one value to another. Steps end there.

Each step sees only its own side. Two switches within a quarter of a step do not both end one. For a
callable that is not traced, the steps shorten around them.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from limitcore.curves import bisected
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import Expr, Expression, apply, nodes_of, variables_in
from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.equations.structure import STEPS
from limits.sde.equations.terms import Terms

_SCANNED = 16_381, 2**22
HAIR = 1e-12


def within(t: Time, h: Time) -> tuple[Any, Any]:
    """The ends of a step, a hair inside it, where a coefficient has that step's own value."""
    hair = HAIR * (h + abs(t))  # type: ignore[operator]  # `abs` loses the union's type.
    return t + hair, t + h - hair


def switch_times(terms: Terms, t0: float, saves: Array, dt: float) -> Array:
    """Those that lie between the start and the last save, and are not saves themselves.

    Two that are less than a quarter of a step apart may be missed.
    """
    count = int(np.clip(4 * (saves[-1] - t0) / dt, *_SCANNED)) | 1
    times, found = np.linspace(t0, saves[-1], count), [np.empty(0)]
    for condition in _switches(terms):
        found.append(_changes(condition, terms, times))
    switches, ends = np.sort(np.concatenate(found)), np.append(t0, saves)
    after = np.searchsorted(ends, switches).clip(1, len(saves))
    room = np.minimum(ends[after] - switches, switches - ends[after - 1])
    room = np.minimum(room, np.diff(switches, prepend=t0))
    return switches[room > HAIR / 2 * np.abs(switches) + 1e-15 * (saves[-1] - t0)]


def _changes(condition: Expression, terms: Terms, times: Array) -> Array:
    def at(t: Array) -> Array:
        return evaluate(condition, {**terms.parameters, "t": t})

    values = np.nan_to_num(at(times))
    before = np.flatnonzero(np.diff(values))
    return bisected(lambda t: at(t) == values[before], times[before], times[before + 1], 60)[1]


def _switches(terms: Terms) -> Iterator[Expression]:
    """Give the step functions of time alone that decide where a value jumps."""
    for node in nodes_of(expr for term in terms for expr in term.exprs):
        if node.op in STEPS and variables_in(_step_of(node)) - set(terms.parameters) == {"t"}:
            yield _step_of(node)


def _step_of(node: Expr) -> Expression:
    """Give a function that is constant between the jumps of this one."""
    match node:
        case Expr("remainder", operands):
            return apply("floor_divide", *operands)
        case Expr("fmod", operands):
            return apply("trunc", apply("divide", *operands))
        case Expr("copysign", (_, operand)) | Expr("arctan2", (operand, _)):
            return apply("sign", operand)
    return node
