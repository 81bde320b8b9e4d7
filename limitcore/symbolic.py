"""Formulas through SymPy: derivatives, and source code for kernels. Import it only when needed."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import sympy
from sympy.codegen.cfunctions import log1p

from limitcore.errors import InputError
from limitcore.formula import FUNCTIONS, Tree, fold

_LARGEST_WHOLE_EXPONENT = 64


def _power(base: Any, exponent: Any) -> Any:
    """Whole and half exponents stay exact, so that they compile to products and square roots."""
    if exponent.is_Float and abs(exponent) <= _LARGEST_WHOLE_EXPONENT:
        twice = 2 * float(exponent)
        if twice.is_integer():
            exponent = sympy.Rational(int(twice), 2)
    return base**exponent


_OWN_NAMES = {"abs": sympy.Abs, "log1p": log1p}
_SYMPY = {name: _OWN_NAMES.get(name) or getattr(sympy, name) for name in FUNCTIONS} | {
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


def _tree(expression: Any) -> Tree:
    if expression.is_number:
        return float(expression) if expression.is_extended_real else math.nan
    if expression.is_Symbol:
        return str(expression.name)
    operands = [_tree(operand) for operand in expression.args]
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


def _between_kinks(expression: Any) -> Any:
    """For callers that look for kinks themselves, with `smoothness`."""
    return expression.replace(sympy.DiracDelta, lambda *_: 0)


def derivative(tree: Tree, variable: str, order: int) -> Tree:
    return _tree(_between_kinks(sympy.diff(_expression(tree), _symbol(variable), order)))


def partial_derivatives(
    tree: Tree, coordinates: Mapping[str, int], *, between_kinks: bool = False
) -> list[Tree]:
    """One for each coordinate. `coordinates` may give several names to one."""
    symbols = {i: _symbol(name) for name, i in coordinates.items()}
    aliases = {_symbol(name): symbols[i] for name, i in coordinates.items()}
    expression = _expression(tree).xreplace(aliases)
    slopes = [sympy.diff(expression, symbols[i]) for i in sorted(symbols)]
    return [_tree(_between_kinks(slope) if between_kinks else slope) for slope in slopes]


def _whole_power(base: str, exponent: int, lines: list[str]) -> str:
    """Repeated squaring: a call of `pow` would be 75 times slower."""
    if exponent == 1:
        return base
    root = _assign(_whole_power(base, exponent // 2, lines), lines)
    return f"({root} * {root}{f' * {base}' if exponent % 2 else ''})"


def _assign(code: str, lines: list[str]) -> str:
    lines.append(f"_{len(lines)} = {code}")
    return f"_{len(lines) - 1}"


def _code(tree: Tree, names: Mapping[str, str], lines: list[str]) -> str:
    match tree:
        case float():
            return f"({tree!r})".replace("inf", "1e999").replace("nan", "1e999 * 0.0")
        case str():
            return names.get(tree, tree)
        case ("**", base, float() as y) if abs(y) <= _LARGEST_WHOLE_EXPONENT and 2 * y % 1 == 0:
            x = _assign(_code(base, names, lines), lines)
            factors = [_whole_power(x, int(abs(y)), lines)] if abs(y) >= 1 else []
            product = " * ".join([*factors, f"sqrt({x})"] if y % 1 else factors)
            return f"({product})" if y > 0 else f"(1.0 / ({product}))"
    operation, *operands = (tree[0], *(_code(operand, names, lines) for operand in tree[1:]))
    if operation == "**":
        return "power(spread({}), spread({}))".format(*operands)
    if operation in FUNCTIONS:
        return f"{'fabs' if operation == 'abs' else operation}({operands[0]})"
    return _assign(f" {operation} ".join(operands), lines)


def lanes_function(head: str, names: Mapping[str, str], trees: Sequence[Tree]) -> str:
    """Source of a function that returns the formulas' values, as a tuple of lanes.

    `head` is its name and arguments, and `names` gives the code that reads each variable.
    """
    shared, results = sympy.cse(list(map(_expression, trees)), sympy.numbered_symbols("shared"))
    lines: list[str] = []
    for symbol, expression in shared:
        lines.append(f"{symbol} = spread({_code(_tree(expression), names, lines)})")
    values = "".join(f"spread({_code(_tree(result), names, lines)}), " for result in results)
    return "\n    ".join([f"@inline\ndef {head}:", *lines, f"return ({values})\n\n"])
