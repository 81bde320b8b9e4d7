"""Read callables as formulas, by running them once on symbols.

They can then be compiled, and recognised as equations that have an exact solution.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from limitcore.engine.tracing import Node
from limitcore.formulas.formula import CHOICES, DEEPEST, NUMPY, Tree
from limitcore.inputs import Array
from limitcore.symbols.array import Symbols, entries
from limitcore.symbols.indexing import Tables
from limits.sde.callables import Function
from limits.sde.terms import MOST_OPERATIONS, Formulas, Term, Terms

_WIDEST = 32
_OPERATIONS = {
    **{f"{name}({{}})": name for name in NUMPY},
    **{f"{{}} {name} {{}}": name for name in "+-*/"},
    **{f"where({{}} {test} {{}}, {{}}, {{}})": test for test in CHOICES},
    "-{}": "negative",
    "fabs({})": "abs",
    "maximum(spread({}), spread({}))": "max",
    "minimum(spread({}), spread({}))": "min",
    "power(spread({}), spread({}))": "**",
}


def as_formulas(terms: Terms, times: Array, near: Array) -> Terms:
    """The same terms unless every callable can be read. `near` holds states near the start."""
    if terms.formulas or terms.dim > _WIDEST or terms.needs_all:
        return terms
    reading = _Reading(dict(terms.parameters))
    # The function ran on numbers, so a failure on symbols means only that it cannot be read.
    with suppress(Exception):
        read = terms.mapped(lambda term: reading.formulas(term, terms.dim))
        read = replace(read, parameters=reading.parameters)
        if all(_agrees(term, read, times, near) for term in read if term.function):
            domain = read.domain.implied_by(read.diffusion.trees, read.parameters)
            return replace(read, domain=domain)
    return terms


class _Reading:
    """Numbers become parameters, so that a function with new constants needs no new kernel."""

    def __init__(self, parameters: dict[str, float]) -> None:
        self.parameters, self._left = parameters, MOST_OPERATIONS

    def formulas(self, term: Term, dim: int) -> Formulas:
        if not isinstance(term, Function):
            return term
        tables = Tables()

        def row(name: str, count: int) -> Symbols:
            return Symbols([[Node(f"{name}[{i}]") for i in range(count)]], float, tables)

        marks = [row("mark", term.marks)] if term.marks else []
        returned = entries(term.given(Symbols(Node("t"), float, tables), row("x", dim), *marks))
        shaped = term.shaped(returned, np.empty((1, dim))).reshape(term.shape)
        trees = tuple(self._tree(tables.guarded(entry), 0) for entry in shaped.flat)
        return Formulas(term.name, term.shape, trees, term)

    def _tree(self, entry: Node | float, depth: int) -> Tree:
        self._left -= entry != 0
        if self._left < 0 or depth > DEEPEST:
            raise OverflowError
        if not isinstance(entry, Node):
            if entry == 0:
                return 0.0
            self.parameters[name := f"number {len(self.parameters)}"] = float(entry)
            return name
        if not entry.operands:
            return entry.form
        operation, last = _OPERATIONS[entry.form], entry.operands[-1]
        if operation == "**" and not isinstance(last, Node):
            return operation, self._tree(entry.operands[0], depth + 1), float(last)
        return operation, *(self._tree(operand, depth + 1) for operand in entry.operands)


def _agrees(term: Term, terms: Terms, times: Array, near: Array) -> bool:
    """On states of many sizes. A function can draw its own noise, or test its argument's type."""
    assert term.function is not None
    rng, count = np.random.default_rng(0), 64 + terms.dim
    x = np.resize(near[:count], (count, terms.dim))
    x = x + np.geomspace(1e-3, 30, count)[:, None] * (1 + np.abs(x)) * rng.normal(size=x.shape)
    x, plain = terms.inside(x), Formulas(term.name, term.shape, term.trees)
    marks = rng.normal(size=(count, term.function.marks)) if term.function.marks else None
    pairs = (
        (plain(t, x, terms.known(), marks), term.function(t, x, {}, marks)) for t in times.tolist()
    )
    return all(np.allclose(ours, its, 1e-9, 1e-12, equal_nan=True) for ours, its in pairs)
