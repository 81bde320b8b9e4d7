"""Formulas through SymPy: derivatives, and source code for kernels. Import it only when needed."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import sympy
from sympy.codegen.cfunctions import log1p

from limitcore.engine import tracing
from limitcore.engine.tracing import LARGEST_WHOLE_EXPONENT
from limitcore.errors import InputError
from limitcore.formulas.formula import FUNCTIONS, NUMPY, Tree, fold


def _power(base: Any, exponent: Any) -> Any:
    """Whole and half exponents stay exact, so that they compile to products and square roots."""
    if exponent.is_Float and abs(exponent) <= LARGEST_WHOLE_EXPONENT:
        twice = 2 * float(exponent)
        if twice.is_integer():
            exponent = sympy.Rational(int(twice), 2)
    return base**exponent


_OWN_NAMES = {"abs": sympy.Abs, "log1p": log1p}
_SYMPY = {name: _OWN_NAMES.get(name) or getattr(sympy, name) for name in FUNCTIONS} | {
    "max": sympy.Max,
    "min": sympy.Min,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": _power,
    "negative": operator.neg,
    "positive": operator.pos,
}
_NAMES = {function: name for name, function in _SYMPY.items()}


def _symbol(name: str) -> Any:
    return sympy.Symbol(name, real=True)


def _expression(tree: Tree) -> Any:
    try:
        return fold(tree, _SYMPY, lambda x: _symbol(x) if isinstance(x, str) else sympy.Float(x))
    except ZeroDivisionError:
        return sympy.nan


@lru_cache(maxsize=2**14)
def _tree(expression: Any) -> Tree:
    """The cache makes equal parts one object, which `fold` evaluates once."""
    if expression.is_Symbol:
        return str(expression.name)
    operands = [_tree(operand) for operand in expression.args]
    if all(isinstance(operand, float) for operand in operands):
        return float(expression) if expression.is_extended_real else math.nan
    if expression.func is sympy.Heaviside:
        return ("+", 0.5, ("*", 0.5, ("sign", operands[0])))
    if expression.func in (sympy.Max, sympy.Min):
        return reduce(lambda a, b: (_NAMES[expression.func], a, b), operands)
    if expression.is_Add or expression.is_Mul:
        return reduce(lambda a, b: ("+" if expression.is_Add else "*", a, b), operands)
    if expression.is_Pow:
        return ("**", *operands)
    if expression.func not in _NAMES:
        raise InputError(
            "The formula is not smooth enough to differentiate. Replace abs(x) or sign(x) by a "
            "smooth function, such as sqrt(x**2 + 0.01)."
        )
    return (_NAMES[expression.func], *operands)


def _slopes(expressions: Sequence[Any], symbol: Any, *, between_kinks: bool) -> list[Any]:
    """The chain rule, once for each distinct part. `sympy.diff` would go through every copy.

    A caller that asks for slopes between kinks looks for the kinks itself, with `smoothness`.
    """

    @cache
    def slope(y: Any) -> Any:
        if not y.args:
            return sympy.Integer(y == symbol)
        inner = list(map(slope, y.args))
        if y.is_Add:
            return sympy.Add(*inner)
        return sympy.Add(*(outer(y, i) * each for i, each in enumerate(inner) if each != 0))

    def outer(y: Any, i: int) -> Any:
        if y.is_Mul:
            return sympy.Mul(*y.args[:i], *y.args[i + 1 :])
        names = [x if x.is_Number else sympy.Dummy(real=True) for x in y.args]
        found = sympy.diff(y.func(*names), names[i])
        found = found.replace(sympy.DiracDelta, lambda *_: 0) if between_kinks else found
        return found.xreplace(dict(zip(names, y.args, strict=True)))

    return list(map(slope, expressions))


def derivative(tree: Tree, variable: str, order: int) -> Tree:
    found = [_expression(tree)]
    for _ in range(order):
        found = _slopes(found, _symbol(variable), between_kinks=True)
    return _tree(found[0])


def partial_derivatives(
    tree: Tree, coordinates: Mapping[str, int], *, between_kinks: bool = False
) -> list[Tree]:
    """One for each coordinate. `coordinates` may give several names to one."""
    symbols = {i: _symbol(name) for name, i in coordinates.items()}
    aliases = {_symbol(name): symbols[i] for name, i in coordinates.items()}
    expression = _expression(tree).xreplace(aliases)
    slopes = (
        _slopes([expression], symbols[i], between_kinks=between_kinks) for i in sorted(symbols)
    )
    return [_tree(slope) for (slope,) in slopes]


def derivatives_along(vector: Sequence[Tree], variables: Sequence[str]) -> list[Tree]:
    """(v · ∇) v. The products cancel a root against its slope, which is infinite at 0."""
    v = list(map(_expression, vector))
    pairs = [(each, _symbol(x)) for each, x in zip(v, variables, strict=True) if not each.is_zero]
    terms = [[each * slope for slope in _slopes(v, x, between_kinks=True)] for each, x in pairs]
    return [_tree(sympy.Add(*(row[i] for row in terms))) for i in range(len(v))]


def lanes_function(head: str, names: Mapping[str, str], trees: Sequence[Tree]) -> str:
    """Source of a function that returns the formulas' values, as a tuple of lanes.

    `head` is its name and arguments, and `names` gives the code that reads each variable.
    """
    shared, results = sympy.cse(list(map(_expression, trees)), sympy.numbered_symbols("shared"))
    values: dict[Any, Any] = {}

    def leaf(x: Any) -> Any:
        return x if isinstance(x, float) else values.setdefault(x, tracing.symbols(names.get(x, x)))

    for symbol, expression in shared:
        values[symbol.name] = fold(_tree(expression), NUMPY, leaf)
    return tracing.source(head, [fold(_tree(result), NUMPY, leaf) for result in results])
