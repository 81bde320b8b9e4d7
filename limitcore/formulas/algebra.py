"""Collect like terms and like factors, as one would on paper.

That keeps derivatives short, shows that one is constant, and cancels √x against its own slope,
which is infinite at 0. It changes how a value rounds, so it is never applied to what a user wrote.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from limitcore.expressions.graph import Expr, Expression, apply, fold, loosely, remade

_LONGEST = 8
"""A longer sum or product is kept whole, so that its users can share it."""


class _Product(NamedTuple):
    coefficient: float
    exponents: dict[Expr, float]


def collected(exprs: Sequence[Expression]) -> list[Expression]:
    return fold(exprs, _Collector().node)


class _Collector:
    """It remembers the terms of each sum that it built, and the factors of each product."""

    def __init__(self) -> None:
        self._sums: dict[Expr, dict[Expression, float]] = {}
        self._products: dict[Expr, _Product] = {}
        self._built: dict[frozenset[object], Expression] = {}

    def node(self, node: Expr, *args: Expression) -> Expression:
        if not any(isinstance(each, Expr) for each in args):
            return remade(node, *args)
        match node.op, args:
            case "add", [a, b]:
                return self._sum((a, 1.0), (b, 1.0))
            case "subtract", [a, b]:
                return self._sum((a, 1.0), (b, -1.0))
            case "negative", [a]:
                return self._product((a, 1.0), (-1.0, 1.0))
            case "multiply", [a, b]:
                return self._product((a, 1.0), (b, 1.0))
            case "divide", [a, b]:
                return self._product((a, 1.0), (b, -1.0))
            case "sqrt", [a]:
                return self._product((a, 0.5))
            case "power", [a, float() as exponent]:
                return self._product((a, exponent))
        return remade(node, *args)

    def _sum(self, *parts: tuple[Expression, float]) -> Expression:
        weights: dict[Expression, float] = {}
        for part, sign in parts:
            for term, weight in self._terms_of(part).items():
                weights[term] = weights.get(term, 0.0) + sign * weight
        weights = {term: weight for term, weight in weights.items() if weight}
        if not weights:
            return 0.0
        if len(weights) == 1:
            ((term, weight),) = weights.items()
            return self._product((term, 1.0), (weight, 1.0))
        key = frozenset(["sum", *weights.items()])
        if key not in self._built:
            self._built[key] = total = _total(weights)
            if isinstance(total, Expr) and len(weights) <= _LONGEST:
                self._sums[total] = weights
        return self._built[key]

    def _terms_of(self, expr: Expression) -> dict[Expression, float]:
        """Give each term's weight. The constant term is that of 1."""
        if not isinstance(expr, Expr):
            return {1.0: expr}
        coefficient, exponents = self._factors_of(expr)
        term = self._built_product(_Product(1.0, exponents))
        terms = self._sums.get(term, {term: 1.0}) if isinstance(term, Expr) else {1.0: term}
        return {each: coefficient * weight for each, weight in terms.items()}

    def _factors_of(self, expr: Expression) -> _Product:
        if not isinstance(expr, Expr):
            return _Product(expr, {})
        return self._products.get(expr, _Product(1.0, {expr: 1.0}))

    def _product(self, *parts: tuple[Expression, float]) -> Expression:
        coefficient = 1.0
        exponents: dict[Expr, float] = {}
        for part, power in parts:
            factors = self._factors_of(part)
            if power % 1 and isinstance(part, Expr):  # The root of x² is not x.
                factors = _Product(1.0, {part: 1.0})
            coefficient *= float(apply("power", factors.coefficient, power))  # type: ignore[arg-type]
            for base, exponent in factors.exponents.items():
                if base.op == "absolute" and exponent * power % 2 == 0:
                    (base,) = base.args  # type: ignore[assignment]
                exponents[base] = exponents.get(base, 0.0) + exponent * power
        kept = {base: exponent for base, exponent in exponents.items() if exponent}
        return self._built_product(_Product(coefficient, kept)) if coefficient else 0.0

    def _built_product(self, product: _Product) -> Expression:
        coefficient, exponents = product
        key = frozenset(["product", *exponents.items()])
        if key not in self._built:
            above = [apply("power", base, n) for base, n in exponents.items() if n > 0]
            below = [apply("power", base, -n) for base, n in exponents.items() if n < 0]
            self._built[key] = apply("divide", _times(above), _times(below))
        whole = apply("multiply", coefficient, self._built[key])
        if isinstance(whole, Expr) and len(exponents) <= _LONGEST and math.isfinite(coefficient):
            self._products[whole] = product
        return whole


def _times(factors: Sequence[Expression]) -> Expression:
    product: Expression = 1.0
    for factor in factors:
        product = apply("multiply", product, factor)
    return product


def _total(weights: dict[Expression, float]) -> Expression:
    total: Expression = 0.0
    for term, weight in weights.items():
        if weight == -1 and total != 0:
            total = apply("subtract", total, term)
        else:
            total = loosely("add", total, apply("multiply", weight, term))
    return total
