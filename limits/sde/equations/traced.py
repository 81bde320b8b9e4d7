"""Read callables as formulas, by running them on symbols.

They can then be compiled, and recognised as equations that have an exact solution.

- Size. Formulas in over eight dimensions are compiled only once a run is long enough to repay it,
  and never if a step has over 4,000 operations.
- Tracing. Callables are run on symbols. If all of them can be followed, in up to 32 dimensions, and
  the result gives their values on trial states, they count as formulas. They are compiled once a
  run is long enough to repay it: 2 × 10⁷ steps of one replica, or an eighth of that with jumps, and
  always for a pure jump process. `math.sin(t)` or a mean over the replicas stops the tracing. The
  callables then run in NumPy, as do very long formulas, and are tried out near the start to learn
  their kind of noise. They get one thread, unless you pass `threads=` to promise that they keep no
  state.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from limitcore.expressions.graph import (
    CALL,
    Expr,
    Expression,
    fold,
    nodes_of,
    remade,
    variable,
)
from limitcore.expressions.precision import loosened
from limitcore.inputs import Array
from limits.sde.equations.callables import Function
from limits.sde.equations.terms import MOST_OPERATIONS, Formulas, Term, Terms

_WIDEST = 32


def as_formulas(terms: Terms, times: Array, near: Array) -> Terms:
    """Give the same terms unless every callable can be read. `near` holds states near the start."""
    if terms.formulas or terms.dim > _WIDEST or terms.needs_all:
        return terms
    if any(isinstance(term, Function) and term.exprs_read is None for term in terms):
        return terms
    read = terms.mapped(_as_read).faithful()
    nodes = nodes_of(expr for term in read for expr in term.exprs)
    if len(nodes) > MOST_OPERATIONS or any(node.op == CALL for node in nodes):
        return terms
    parameters = dict(terms.parameters)
    read = read.mapped(lambda term: _with_parameters(term, parameters))
    read = replace(read, parameters=parameters)
    rng = np.random.default_rng(0)
    x = np.resize(near[: 64 + terms.dim], (64 + terms.dim, terms.dim))
    x = x + np.geomspace(1e-3, 30, len(x))[:, None] * (1 + np.abs(x)) * rng.normal(size=x.shape)
    if not agrees(read, ((t, x) for t in times.tolist())):
        return terms
    return replace(read, domain=read.domain.implied_by(read.diffusion.exprs, parameters))


def agrees(terms: Terms, points: Iterable[tuple[float, Array]]) -> bool:
    """Say whether the formulas give what their callables give, at these times and states.

    They may not, since a function can draw its own noise, or test its argument's type.
    """
    rng = np.random.default_rng(0)
    with suppress(Exception), np.errstate(all="ignore"):
        for t, x in points:
            inside, known = terms.inside(x), terms.known(t, x)
            for term in terms:
                if (function := term.function) is None:
                    continue
                marks = rng.normal(size=(len(x), function.marks)) if function.marks else None
                ours = Formulas(term.name, term.shape, term.exprs)(t, inside, known, marks)
                if not np.allclose(ours, function(t, inside, {}, marks), 1e-9, 1e-12, True):
                    return False
        return True
    return False


def _as_read(term: Term) -> Term:
    if not isinstance(term, Function):
        return term
    assert term.exprs_read is not None
    return Formulas(term.name, term.shape, term.exprs_read, term)


def _with_parameters(term: Term, parameters: dict[str, float]) -> Term:
    """Make its numbers parameters, so that a function with new constants needs no new kernel."""

    def parameter(operand: Expression) -> Expression:
        if isinstance(operand, Expr) or operand == 0:
            return operand
        parameters[name := f"number {len(parameters)}"] = operand
        return variable(name)

    def combine(node: Expr, *operands: Expression) -> Expression:
        is_truth_as_a_number = node.op == "where" and operands[1:] == (1.0, 0.0)
        if node.op == "power" or is_truth_as_a_number:
            return remade(node, parameter(operands[0]), *operands[1:])
        return remade(node, *map(parameter, operands))

    if not isinstance(term, Formulas) or term.function is None:
        return term
    return replace(term, exprs=tuple(map(parameter, fold(loosened(term.exprs), combine))))
