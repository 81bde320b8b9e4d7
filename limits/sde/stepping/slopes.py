"""What the derivatives of an equation's formulas tell of its steepness, and of its poles."""

from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from limitcore.expressions.evaluation import enclosure
from limitcore.expressions.graph import (
    Expr,
    Expression,
    apply,
    loosely,
    nodes_of,
    variables_in,
)
from limitcore.expressions.intervals import Interval
from limitcore.formulas.calculus import partial_derivatives
from limitcore.formulas.formula import coordinate_of
from limits.sde.equations.structure import STEPS, reads_x
from limits.sde.equations.terms import MOST_OPERATIONS, Formulas, Term, Terms

_EVERYWHERE = Interval(-1e30, 1e30)


class Derived(NamedTuple):
    """What the formulas of an equation tell of its steepness."""

    squared_rate: Formulas
    poles: Formulas
    """Expressions at whose zeros the drift may be infinite."""
    is_singular: bool
    """Whether the rate may be infinite at some state."""
    jumps: bool
    """Whether the drift may be discontinuous in x."""


def derived(terms: Terms) -> Derived | None:
    """Give None if the drift is not a formula, or too long a one to differentiate."""
    if not isinstance(terms.drift, Formulas):
        return None
    return _derived(terms.drift, terms.diffusion if terms.diffusion.exprs else None)


def has_poles(terms: Terms) -> bool:
    """Whether the drift may be infinite at some state."""
    return (found := derived(terms)) is None or bool(found.poles.exprs)


def is_constant(terms: Terms) -> bool:
    """Whether the rate is the same at all states and times."""
    found = derived(terms)
    return bool(found and variables_in(*found.squared_rate.exprs) <= set(terms.parameters))


def greatest_rate(terms: Terms, t0: float, end: float) -> float:
    """Bound the rate over all states and times. It is infinite if no bound is found."""
    if (found := derived(terms)) is None:
        return np.inf
    (expr,) = found.squared_rate.exprs
    values: dict[str, object] = dict.fromkeys(variables_in(expr), _EVERYWHERE)
    ends = terms.domain.ends.clip(*_EVERYWHERE).T
    values |= {f"x[{i}]": Interval(*pair) for i, pair in enumerate(ends)}
    with np.errstate(all="ignore"):
        high = enclosure(expr, {**values, **terms.known(), "t": Interval(t0, end)}).high
    return float(high) ** 0.5 if 0 <= high < 1e50 else np.inf


@lru_cache(maxsize=32)
def _derived(drift: Formulas, diffusion: Term | None) -> Derived | None:
    noise = diffusion.exprs if diffusion else ()
    if len(nodes_of([*drift.exprs, *noise])) > MOST_OPERATIONS:
        return None
    slopes = {(i, j): s for i, a in enumerate(drift.exprs) for j, s in _slopes(a).items()}
    rows = _squared_rates(slopes, len(drift.exprs))
    width = len(noise) // len(rows)
    for k, entry in enumerate(noise):
        slope = _slopes(entry).get(k // width, 0.0)
        # A root's slope is infinite at its edge, which has a step of its own.
        if not _poles([slope]):
            rows[k // width] += _square(_square(slope)) * 0.25
    distinct = dict.fromkeys(row for row in rows if row != 0)
    square = reduce(lambda a, b: apply("maximum", a, b), distinct or [0.0])
    poles = _poles(drift.exprs)
    is_singular = bool(_poles([square]))
    return Derived(
        Formulas("rate", (1,), (square,)),
        Formulas("poles", (len(poles),), poles),
        is_singular=is_singular,
        jumps=any(node.op in STEPS and reads_x(node) for node in nodes_of(drift.exprs)),
    )


def _slopes(expr: Expression) -> dict[int, Expression]:
    names = sorted((name for name in variables_in(expr) if name[:2] == "x["), key=coordinate_of)
    places = {name: coordinate_of(name) for name in names}
    slopes = partial_derivatives(expr, places, between_kinks=True) if names else []
    return {j: slope for j, slope in zip(places.values(), slopes, strict=True) if slope != 0}


def _squared_rates(slopes: dict[tuple[int, int], Expression], dim: int) -> list[Expression]:
    """Give Gershgorin's bound for each row, in a form that the coordinates' units do not change.

    Two coordinates that act on each other count by the product of their slopes. A slope that acts
    one way only counts if it closes a loop, for otherwise it changes no eigenvalue.
    """
    places = np.array(list(slopes), int).reshape(-1, 2).T
    graph = coo_array((np.ones(len(slopes)), tuple(places)), shape=(dim, dim))
    loops = connected_components(graph, connection="strong")[1]
    links: list[list[Expression]] = [[] for _ in range(dim)]
    for (i, j), slope in slopes.items():
        if i != j and loops[i] == loops[j]:
            links[i].append(
                apply("absolute", loosely("multiply", slope, slopes.get((j, i), slope)))
            )
    return [
        _square(slopes.get((i, i), 0.0)) + sum(links[i], 0.0) * float(len(links[i]))
        for i in range(dim)
    ]


def _square(expr: Expression) -> Expression:
    return loosely("multiply", expr, expr)


def _poles(exprs: tuple[Expression, ...] | list[Expression]) -> tuple[Expression, ...]:
    """List what these divide by, or take the logarithm of, unless it is never 0."""
    found: dict[Expression, None] = {}
    for node in nodes_of(exprs):
        match node:
            case Expr("divide", (_, operand)) | Expr("log", (operand,)):
                found |= dict.fromkeys(_factors(operand))
            case Expr("power", (base, float() as exponent)) if exponent < 0:
                found |= dict.fromkeys(_factors(base))
    return tuple(each for each in found if reads_x(each) and _may_vanish(each))


def _factors(expr: Expression) -> list[Expression]:
    match expr:
        case Expr("multiply", (first, second)):
            return _factors(first) + _factors(second)
        case Expr("power" | "absolute" | "sqrt" | "cbrt" | "negative", (base, *_)):
            return _factors(base)
    return [expr]


def _may_vanish(expr: Expression) -> bool:
    with np.errstate(all="ignore"):
        low, high = enclosure(expr, dict.fromkeys(variables_in(expr), _EVERYWHERE))
    return not (low > 0 or high < 0)
