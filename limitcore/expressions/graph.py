"""Expressions, which are numbers or nodes. Equal nodes are one object, so they share their work."""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from limitcore.expressions.operations import OPERATIONS

VARIABLE, CALL = "variable", "call"
"""The two kinds of node that have no row in the table."""

_NODES: "weakref.WeakValueDictionary[tuple[object, ...], Expr]" = weakref.WeakValueDictionary()
_LOCK = threading.RLock()
Value = TypeVar("Value")


class Expr:
    """An operation with its operands. Build one with `apply`, `variable` or `call`.

    Its own + − * / follow algebra, and so drop terms that are 0. They serve for derivatives and for
    products of matrices.

    Attributes
    ----------
    op
        The name of a row in the table of operations, or `VARIABLE` or `CALL`.
    args
        The operands.
    label
        A variable's name, or a call's code.
    strict
        Whether it must be computed to NumPy's last bit.
    """

    __slots__ = ("__weakref__", "args", "label", "op", "strict")
    __match_args__ = ("op", "args")
    op: str
    args: tuple["Expression", ...]
    label: str
    strict: bool

    def __new__(
        cls, op: str, args: tuple["Expression", ...] = (), label: str = "", strict: bool = False
    ) -> "Expr":
        # As a key, a float would confuse 0 with −0, and NaN would equal nothing.
        key = (op, label, strict, *[id(x) if isinstance(x, Expr) else x.hex() for x in args])
        with _LOCK:
            if (node := _NODES.get(key)) is None:
                node = _NODES[key] = super().__new__(cls)
                node.op = op
                node.args = args
                node.label = label
                node.strict = strict
        return node

    def __add__(self, other: "Expression") -> "Expression":
        return loosely("add", self, other)

    def __mul__(self, other: "Expression") -> "Expression":
        return loosely("multiply", self, other)

    def __sub__(self, other: "Expression") -> "Expression":
        return loosely("subtract", self, other)

    def __truediv__(self, other: "Expression") -> "Expression":
        return loosely("divide", self, other)

    def __rsub__(self, other: "Expression") -> "Expression":
        return loosely("subtract", other, self)

    def __rtruediv__(self, other: "Expression") -> "Expression":
        return loosely("divide", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        """List each node once. The text is the same in every process, so it can key a kernel."""
        return f"Expr{_listed(self)}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_list, (_listed(self),)


Expression = Expr | float


def variable(name: str) -> Expr:
    return Expr(VARIABLE, label=name)


def is_variable(expr: object) -> bool:
    return isinstance(expr, Expr) and expr.op == VARIABLE


def call(code: str, *args: Expression) -> Expr:
    """Make a node that only a kernel can compute, from code with {} for each operand."""
    return Expr(CALL, tuple(map(real, args)), code)


def is_truth(expr: object) -> bool:
    return isinstance(expr, Expr) and expr.op in OPERATIONS and OPERATIONS[expr.op].is_truth


def real(expr: Expression) -> Expression:
    """Convert to a number, where true is 1 and false is 0."""
    if not isinstance(expr, Expr):
        return float(expr)
    return Expr("where", (expr, 1.0, 0.0)) if is_truth(expr) else expr


def truth(expr: Expression) -> Expression:
    """Convert to a truth value, where all but 0 is true."""
    if not isinstance(expr, Expr):
        return float(bool(expr))
    if expr.op == "where" and expr.args[1:] == (1.0, 0.0):
        return expr.args[0]
    return expr if is_truth(expr) else Expr("not_equal", (expr, 0.0))


def apply(op: str, *args: Expression, strict: bool = False) -> Expression:
    """Apply a row of the table. Only what leaves every bit as it is gets simplified."""
    row = OPERATIONS[op]
    operands = (*map(truth, args[: row.conditions]), *map(real, args[row.conditions :]))
    if not any(isinstance(each, Expr) for each in operands):
        with np.errstate(all="ignore"):
            return float(row.numpy(*operands))
    match op, operands:
        case ("multiply", (1.0, x)) | ("multiply" | "divide" | "power", (x, 1.0)):
            return x
        case "logical_and", (float() as known, x) | (x, float() as known):
            return x if known else 0.0
        case "logical_or", (float() as known, x) | (x, float() as known):
            return 1.0 if known else x
        case "power", (_, 0.0):
            return 1.0
        case "where", (float() as condition, yes, no):
            return yes if condition else no
        case "where", (_, yes, no) if _same(yes, no):
            return yes
    return Expr(op, operands, strict=strict and row.quick is not None)


def loosely(op: str, *args: Expression) -> Expression:
    """Apply a row as in algebra, where 0 · x is 0 although x may be NaN, and x + 0 is x."""
    match op, args:
        case ("add", (0, x)) | ("add" | "subtract", (x, 0)):
            return real(x)
        case ("multiply" | "divide", (0, Expr())) | ("multiply", (Expr(), 0)):
            return 0.0
        case "maximum", (x, end) if end == -math.inf:
            return real(x)
        case "minimum", (x, end) if end == math.inf:
            return real(x)
    return apply(op, *args)


def remade(node: Expr, *args: Expression) -> Expression:
    """Make the same node on other operands."""
    if node.op in OPERATIONS:
        return apply(node.op, *args, strict=node.strict)
    return Expr(node.op, tuple(map(real, args)), node.label)


def nodes_of(exprs: Iterable[Expression]) -> list[Expr]:
    """List all the nodes, each once and after its operands."""
    done: dict[Expr, None] = {}
    waiting = [each for each in exprs if isinstance(each, Expr)][::-1]
    while waiting:
        node = waiting[-1]
        if missing := [x for x in node.args if isinstance(x, Expr) and x not in done]:
            waiting += missing[::-1]
        else:
            done[waiting.pop()] = None
    return list(done)


def fold(exprs: Sequence[Expression], combine: Callable[..., Value]) -> list[Value | float]:
    """Compute `combine(node, *operands)` once for each node. A number stands for itself."""
    values: dict[Expr, Value] = {}
    for node in nodes_of(exprs):
        values[node] = combine(node, *[values[x] if isinstance(x, Expr) else x for x in node.args])
    return [values[x] if isinstance(x, Expr) else x for x in exprs]


def variables_in(*exprs: Expression) -> set[str]:
    return {node.label for node in nodes_of(exprs) if node.op == VARIABLE}


def substituted(expr: Expression, values: Mapping[str, Expression]) -> Expression:
    """Put expressions in the place of the variables that have these names."""

    def combine(node: Expr, *args: Expression) -> Expression:
        return values.get(node.label, node) if node.op == VARIABLE else remade(node, *args)

    return fold([expr], combine)[0]


def lifted(
    exprs: Sequence[Expression], outside: set[str], stand_in: Callable[[Expr], Expr]
) -> list[Expression]:
    """Replace each largest part that reads only the variables `outside` by its stand-in.

    Such a part is the same for all replicas, so NumPy can compute it once for them all.
    """
    shared: set[Expr] = set()

    def inside(part: Expression) -> Expression:
        return stand_in(part) if isinstance(part, Expr) and part in shared else part

    def combine(node: Expr, *args: Expression) -> Expression:
        if node.op == VARIABLE:
            is_shared = node.label in outside
        else:
            is_shared = node.op != CALL and all(x in shared for x in args if isinstance(x, Expr))
        if is_shared:
            shared.add(node)
            return node
        return remade(node, *map(inside, args))

    return list(map(inside, fold(exprs, combine)))


def _same(a: Expression, b: Expression) -> bool:
    return a is b or (isinstance(a, float) and isinstance(b, float) and a.hex() == b.hex())


def _listed(expr: Expr) -> list[tuple[Any, ...]]:
    """Give a row for each node, in which a whole number stands for an earlier row."""
    places = {node: i for i, node in enumerate(nodes_of([expr]))}
    return [
        (
            node.op,
            node.label,
            node.strict,
            *(places[x] if isinstance(x, Expr) else x for x in node.args),
        )
        for node in places
    ]


def _from_list(rows: list[tuple[Any, ...]]) -> Expr:
    nodes: list[Expr] = []
    for op, label, strict, *args in rows:
        operands = tuple(nodes[x] if isinstance(x, int) else x for x in args)
        nodes.append(Expr(op, operands, label, strict))
    return nodes[-1]
