"""Run one of an equation's callables on symbols, to learn the formulas that it computes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from limitcore.expressions.graph import Expression, apply, real, variable, variables_in
from limitcore.tracing.array import Symbols, symbols
from limitcore.tracing.branches import through_branches, tracing
from limitcore.tracing.replicas import TRACED, checked_owners, owners_of
from limitcore.tracing.trace import Trace


def expressions_of(
    function: Callable[..., object], dim: int, marks: int, shape: tuple[int, ...]
) -> tuple[Expression, ...]:
    """Give one replica's value, which has this shape, or raise `Untraceable`."""
    trace = Trace()
    time = Symbols(variable("t"), float, trace, is_python=True)

    def rows(name: str, count: int) -> Symbols:
        names = [[f"{whose}{name}[{i}]" for i in range(count)] for whose in ("", "other ")]
        return symbols(names, trace)

    given = [rows("x", dim), *([rows("mark", marks)] if marks else [])]

    def returned() -> list[Any]:
        result = time.wrapped(function(time, *(each.copy() for each in given))).astype(float)
        # One value for all the replicas stands for a row of each.
        return [np.broadcast_to(result.reshape(-1, math.prod(shape)), (TRACED, math.prod(shape)))]

    with tracing(trace):
        (result,) = through_branches(trace, returned)
    first, second = (list(map(real, row)) for row in result.entries)
    partners = dict(pair for each in given for pair in zip(*each.entries, strict=True))
    owners = checked_owners(first, second, partners)
    for guard, owner in zip(trace.guards, owners_of(list(trace.guards), owners), strict=True):
        if owner != 1:
            first = _guarded(first, guard)
    return tuple(first)


def _guarded(exprs: list[Expression], guard: Expression) -> list[Expression]:
    """Make a value NaN where NumPy would raise an error or overflow, which stops the solver.

    If possible it is one that reads the guard's variables anyway, so the noise keeps its kind.
    """
    read = variables_in(guard)
    best = max(range(len(exprs)), key=lambda i: (read <= variables_in(exprs[i]), exprs[i] != 0))
    flagged = apply("add", exprs[best], apply("where", guard, 0.0, np.nan))
    return [*exprs[:best], flagged, *exprs[best + 1 :]]
