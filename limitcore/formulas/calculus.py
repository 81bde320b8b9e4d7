"""Derivatives of a formula's tree. They share its subtrees, so nesting does not blow them up."""

import math
from collections.abc import Callable
from functools import partial

from limitcore.formulas.formula import Tree, evaluate


def _made(operation: str, *operands: Tree) -> Tree:
    """With constants folded, and without sums with 0 and products with 0 or 1."""
    match (operation, *(each if isinstance(each, float) else None for each in operands)):
        case (_, float()) | (_, float(), float()):
            return float(evaluate((operation, *operands), {}))
        case ("*", 0, _) | ("*", _, 0) | ("/", 0, _):
            return 0.0
        case ("+", 0, _) | ("*", 1, _):
            return operands[1]
        case ("+" | "-", _, 0) | ("*" | "/" | "**", _, 1):
            return operands[0]
        case ("**", _, 0):
            return 1.0
    return (operation, *operands)


_sum, _less, _times, _over, _power = (partial(_made, name) for name in ("+", "-", "*", "/", "**"))


def _bell(x: Tree, sign: float) -> Tree:
    return _times(sign * 2 / math.sqrt(math.pi), ("exp", ("negative", _times(x, x))))


_SLOPES: dict[str, Callable[[Tree, Tree], Tree]] = {
    "abs": lambda x, y: ("sign", x),
    "atan": lambda x, y: _over(1.0, _sum(1.0, _times(x, x))),
    "cos": lambda x, y: ("negative", ("sin", x)),
    "cosh": lambda x, y: ("sinh", x),
    "erf": lambda x, y: _bell(x, 1.0),
    "erfc": lambda x, y: _bell(x, -1.0),
    "exp": lambda x, y: y,
    "log": lambda x, y: _over(1.0, x),
    "log1p": lambda x, y: _over(1.0, _sum(1.0, x)),
    "negative": lambda x, y: -1.0,
    "positive": lambda x, y: 1.0,
    "sign": lambda x, y: 0.0,
    "sin": lambda x, y: ("cos", x),
    "sinh": lambda x, y: ("cosh", x),
    "sqrt": lambda x, y: _over(0.5, y),
    "tan": lambda x, y: _sum(1.0, _times(y, y)),
    "tanh": lambda x, y: _less(1.0, _times(y, y)),
}
"""The slope of y = f(x)."""


def _of_a_power(a: Tree, b: Tree, da: Tree, db: Tree, y: Tree) -> Tree:
    through_the_base = _times(_times(b, _power(a, _less(b, 1.0))), da)
    return _sum(through_the_base, _times(_times(y, ("log", a)), db))


def _of_an_extreme(sign: float, a: Tree, b: Tree, da: Tree, db: Tree, y: Tree) -> Tree:
    weight = _sum(0.5, _times(sign / 2, ("sign", _less(a, b))))
    return _sum(_times(weight, da), _times(_less(1.0, weight), db))


_RULES: dict[str, Callable[[Tree, Tree, Tree, Tree, Tree], Tree]] = {
    "+": lambda a, b, da, db, y: _sum(da, db),
    "-": lambda a, b, da, db, y: _less(da, db),
    "*": lambda a, b, da, db, y: _sum(_times(da, b), _times(a, db)),
    "/": lambda a, b, da, db, y: _over(_less(da, _times(y, db)), b),
    "**": _of_a_power,
    "max": partial(_of_an_extreme, 1.0),
    "min": partial(_of_an_extreme, -1.0),
}
"""The derivative of y = f(a, b), from those of a and b."""


def slope(tree: Tree, *variable: str) -> Tree:
    """The derivative in a variable, which may have several names. It holds between kinks."""
    found: dict[int, Tree] = {}

    def of(y: Tree) -> Tree:
        if not isinstance(y, tuple):
            return 1.0 if y in variable else 0.0
        if id(y) not in found:
            if y[0] in _RULES:
                found[id(y)] = _RULES[y[0]](y[1], y[2], of(y[1]), of(y[2]), y)
            else:
                found[id(y)] = _times(_SLOPES[y[0]](y[1], y), of(y[1]))
        return found[id(y)]

    return of(tree)
