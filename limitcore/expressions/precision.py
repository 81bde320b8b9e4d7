"""Decide which nodes must give NumPy's very bits, and make the others quick.

A node is strict if a comparison, a rounding or an index depends on it. One exception is a jump that
a fresh continuous draw decides, as in Metropolis's test. It is met with probability 0.

So `x/10 <= 0.3` holds at 3, and `floor(log10(x))` turns at 1,000, also where only a later step
compares. For that, the kernel calls NumPy's own routine for `exp`, `log` and the like. Arithmetic
below a root, a logarithm or a division also rounds as NumPy's does. So do signed zeros.

Other values may differ in their last bits, by up to 10⁻¹³ of their size for a general power. There
are two more differences:

- NumPy leaves a product of matrices to BLAS, which sums in an order of its own. A kernel sums from
  left to right, and takes the state to be finite where a matrix has a 0.
- The draws have NumPy's laws, but other values. Normals and exponentials have single precision, and
  reach 7.4 standard deviations and 22 means.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from limitcore.expressions.graph import (
    CALL,
    VARIABLE,
    Expr,
    Expression,
    apply,
    fold,
    loosely,
    nodes_of,
    remade,
)
from limitcore.expressions.intervals import Interval, point
from limitcore.expressions.operations import OPERATIONS, Need

LARGEST_WHOLE_EXPONENT = 64
_EXACT_EXPONENTS = (2.0, 0.5, -1.0)
"""NumPy itself computes these powers as a square, a root and a reciprocal."""
_FINITE = {
    *("add", "subtract", "multiply", "negative", "absolute", "maximum", "minimum", "where"),
    *("sign", "floor", "ceil", "trunc", "rint", "sin", "cos", "tanh", "arctan", "erf", "expit"),
}
_ANY = Interval(-math.inf, math.inf)
_EDGE_AT_ZERO = {"divide": 1} | dict.fromkeys(("sqrt", "log", "log2", "log10", "power"), 0)
"""The operand of each that has no edge or pole above 0."""
_ONE_TO_ONE = {"negative", "absolute", "sqrt", "exp", "log"}
"""They map a law that has no atom to one that has none."""


class _Noise(NamedTuple):
    """Two sets of continuous draws, with one bit for each draw."""

    read: int
    """The draws on which a value depends."""
    spread_by: int
    """Those that leave it with no atom, whatever the other draws are."""


_NO_NOISE = _Noise(0, 0)


def faithful(
    exprs: Sequence[Expression],
    *,
    feeds: Mapping[Expr, Sequence[Expression]] | None = None,
    draws: Collection[Expr] = (),
    exactly: Sequence[Expression] = (),
    unbounded: Collection[Expr] = (),
) -> list[Expression]:
    """Mark the nodes that must be strict, and write the other whole powers as products.

    Parameters
    ----------
    exprs
        The expressions that will be computed together.
    feeds
        For a variable of the state: those of `exprs` from which its next value comes.
    draws
        The variables that are fresh draws from a continuous law.
    exactly
        Those of `exprs` whose every bit counts.
    unbounded
        The variables that may be infinite or NaN.
    """
    nodes = nodes_of(exprs)
    noise = _noise_of(nodes, draws)
    finite = finite_nodes(nodes, unbounded)
    waiting = [(each, Need.EXACTLY) for each in exactly]
    positive = _positive_operands(nodes)
    waiting += [pair for node in nodes for pair in _needs_of(node, noise, positive)]
    needs: dict[Expr, Need] = {}
    while waiting:
        node, need = waiting.pop()
        if isinstance(node, Expr) and need > needs.get(node, Need.ROUGHLY):
            needs[node] = need
            sources = (feeds or {}).get(node, ()) if node.op == VARIABLE else _passed_on(node)
            waiting += [(each, need) for each in sources]

    def marked(node: Expr, *args: Expression) -> Expression:
        if node.op not in OPERATIONS:
            return remade(node, *args)
        need = Need.EXACTLY if node.strict else needs.get(node, Need.ROUGHLY)
        if node.op == "power":
            return _power(*args, need=need, is_finite=node.args[0] in finite)
        may_be_nan = node.op == "divide" or not finite.issuperset(nodes_in(node.args))
        if node.op in ("multiply", "divide") and 0.0 in args and may_be_nan:
            need = Need.EXACTLY  # Algebra would drop the product with 0.
        least = Need.ARITHMETIC if OPERATIONS[node.op].code else Need.EXACTLY
        return apply(node.op, *args, strict=need >= least)

    return fold(exprs, marked)


def loosened(exprs: Sequence[Expression]) -> list[Expression]:
    """Drop the sums and products with 0 that are not strict."""
    return fold(exprs, _loosened)


def quickened(exprs: Sequence[Expression]) -> list[Expression]:
    """Loosen them, and put products in the place of the divisions and powers that allow it."""

    def quick(node: Expr, *args: Expression) -> Expression:
        match node.op, args:
            case "divide", (x, float() as divisor) if 1e-300 < abs(divisor) < 1e300:
                if not node.strict:
                    return loosely("multiply", x, 1 / divisor)
                if abs(math.frexp(divisor)[0]) == 0.5:
                    return apply("multiply", x, 1 / divisor, strict=True)
            case "power", (base, exponent) if not node.strict:
                return _power(base, exponent, need=Need.ROUGHLY, is_finite=True)
        return _loosened(node, *args)

    return fold(exprs, quick)


def finite_nodes(nodes: Sequence[Expr], unbounded: Collection[Expr] = ()) -> set[Expr]:
    """Find the nodes that are finite unless a product overflows."""
    finite: set[Expr] = set()
    for node in nodes:
        operands = (x in finite if isinstance(x, Expr) else math.isfinite(x) for x in node.args)
        if node.op not in OPERATIONS:
            is_finite = node not in unbounded
        elif node.op in _FINITE or _is_scaling(node) or _is_whole_power(node):
            is_finite = all(operands)
        else:
            is_finite = OPERATIONS[node.op].is_truth
        if is_finite:
            finite.add(node)
    return finite


def nodes_in(exprs: Sequence[Expression]) -> list[Expr]:
    return [each for each in exprs if isinstance(each, Expr)]


def _loosened(node: Expr, *args: Expression) -> Expression:
    if node.strict or node.op not in OPERATIONS:
        return remade(node, *args)
    return loosely(node.op, *args)


def _is_scaling(node: Expr) -> bool:
    """Say whether it multiplies or divides by a number other than 0."""
    match node:
        case Expr("multiply", (float() as k, _)) | Expr("multiply" | "divide", (_, float() as k)):
            return k != 0 and math.isfinite(k)
    return False


def _is_whole_power(node: Expr) -> bool:
    match node:
        case Expr("power", (_, float() as exponent)):
            return exponent > 0 and exponent.is_integer()
    return False


def _noise_of(nodes: Sequence[Expr], draws: Collection[Expr]) -> dict[Expr, _Noise]:
    found = {draw: _Noise(1 << i, 1 << i) for i, draw in enumerate(draws)}
    for node in nodes if found else ():
        parts = [found.get(each, _NO_NOISE) for each in nodes_in(node.args)]
        read = 0
        for part in parts:
            read |= part.read
        if not read:
            continue
        spreads = node.op in ("add", "subtract") or node.op in _ONE_TO_ONE or _is_scaling(node)
        found[node] = _Noise(read, _spread_of_sum(parts) if spreads else 0)
    return found


def _spread_of_sum(parts: Sequence[_Noise]) -> int:
    """A draw spreads a sum of two terms if it spreads one, and the other does not read it."""
    a, b = (*parts, _NO_NOISE)[:2]
    return (a.spread_by & ~b.read) | (b.spread_by & ~a.read)


def _needs_of(
    node: Expr, noise: Mapping[Expr, _Noise], positive: set[Expr]
) -> Iterator[tuple[Expression, Need]]:
    """Give what the node needs of each operand, whatever is needed of the node itself."""
    if node.op not in OPERATIONS or _is_whole_power(node):
        return
    row = OPERATIONS[node.op]
    is_spread = _spread_of_sum([noise.get(each, _NO_NOISE) for each in nodes_in(node.args)])
    if is_spread and row.jumps and (row.is_truth or len(node.args) == 1):
        return
    for i, (operand, need) in enumerate(zip(node.args, row.needs, strict=False)):
        if not (_EDGE_AT_ZERO.get(node.op) == i and operand in positive):
            yield operand, need


def _positive_operands(nodes: Sequence[Expr]) -> set[Expr]:
    """Find the operands that stay clear of an edge at 0 for any values, as 1 + x²/5 does."""

    def bounds(node: Expr, *operands: Interval | float) -> Interval:
        if node.op == "multiply" and node.args[0] is node.args[1]:
            return Interval(0.0, math.inf)
        is_linear = node.op in ("add", "subtract", "multiply", "negative")
        if node.op not in OPERATIONS or (is_linear and _ANY in operands):
            return _ANY
        row = OPERATIONS[node.op]
        ends = (x if isinstance(x, Interval) else point(x) for x in operands)
        low, high = (np.asarray(end, float).item() for end in row.bounds(row.numpy, *ends))
        return Interval(low, high) if low <= high else _ANY

    operands = nodes_in([x.args[_EDGE_AT_ZERO[x.op]] for x in nodes if x.op in _EDGE_AT_ZERO])
    with np.errstate(all="ignore"):
        found = fold(operands, bounds)
    return {x for x, ends in zip(operands, found, strict=True) if point(ends).low > 1e-6}


def _passed_on(node: Expr) -> Sequence[Expression]:
    """Give the operands whose last bits reach the node's own."""
    if node.op == CALL:
        return ()
    row = OPERATIONS[node.op]
    is_flat = row.is_truth or row.slopes == ("0",)
    return () if is_flat else node.args


def _power(base: Expression, exponent: Expression, *, need: Need, is_finite: bool) -> Expression:
    """Write a whole or half power with products and a root, which are far faster than `pow`."""
    is_small = isinstance(exponent, float) and abs(exponent) <= LARGEST_WHOLE_EXPONENT
    if not (isinstance(exponent, float) and is_small) or 2 * exponent % 1:
        return apply("power", base, exponent, strict=need == Need.EXACTLY)
    if need == Need.EXACTLY and exponent not in _EXACT_EXPONENTS:
        return apply("power", base, exponent, strict=True)
    strict = need > Need.ROUGHLY

    def to_the(n: float) -> Expression:
        if n < 0:
            return apply("divide", 1.0, to_the(-n), strict=strict)
        if n % 1:
            return apply("multiply", to_the(n - 0.5), apply("sqrt", base), strict=strict)
        if n == 0:
            return 1.0
        root = to_the(n // 2)
        square = apply("multiply", root, root, strict=strict)
        return apply("multiply", square, base if n % 2 else 1.0, strict=strict)

    product = to_the(exponent)
    if exponent % 1 == 0 or exponent == 0.5 or (exponent > 0 and is_finite and not strict):
        return product
    # At −∞ and at −0 such a power is that of the size, and the root's is not.
    at_the_ends = apply("where", apply("equal", base, -math.inf), math.inf**exponent, product)
    return apply("absolute", at_the_ends)
