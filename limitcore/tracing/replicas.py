"""Prove that a traced function treats each replica alike, and on its own.

It is traced on two replicas. The second's result must be the first's, with its own variables in the
place of the first's. A sum, a mean or a norm over the replicas fails that, even while it is idle.
"""

from collections.abc import Collection, Mapping, Sequence

from limitcore.expressions.graph import VARIABLE, Expr, Expression, fold
from limitcore.tracing.trace import Untraceable

TRACED = 2
"""The number of replicas."""


class Mixing(Untraceable):
    def __init__(self) -> None:
        super().__init__(
            "a sum, a norm, an index or a draw that goes across the replicas",
            "Give each sum and norm its axis, and take all noise from rng, for each replica.",
        )


def checked_owners(
    first: Sequence[Expression],
    second: Sequence[Expression],
    partners: Mapping[Expr, Expr],
    draws: Collection[Expr] = (),
) -> dict[Expr, int]:
    """Check the two replicas' results, and say whose each variable of the state and each draw is.

    `partners` gives the second replica's variable for each of the first's state. All the other
    variables but the draws are shared.
    """
    seconds = set(partners.values())
    matched: dict[Expr, Expr] = {}
    owners = dict.fromkeys(partners, 0) | dict.fromkeys(seconds, 1)
    waiting = list(zip(first, second, strict=True))
    while waiting:
        a, b = waiting.pop()
        if not (isinstance(a, Expr) and isinstance(b, Expr)):
            alike = a == b or (a != a and b != b)
        elif a in matched:
            alike = matched[a] is b
        elif a in draws:
            alike = b in draws and a is not b and not (a in owners or b in owners)
            matched[a] = b
            owners |= {a: 0, b: 1}
        elif a.op == VARIABLE:
            alike = a not in seconds and partners.get(a, a) is b
        else:
            alike = (a.op, a.label, len(a.args)) == (b.op, b.label, len(b.args))
            matched[a] = b
            waiting += zip(a.args, b.args, strict=False)
        if not alike:
            raise Mixing
    return owners


def owners_of(exprs: Sequence[Expression], owners: Mapping[Expr, int]) -> list[int | None]:
    """Say of each expression which replica's variables it reads, if any.

    One that reads both replicas' is refused.
    """

    def replicas_read(node: Expr, *operands: int | float) -> int:
        read = 1 << owners[node] if node in owners else 0
        for operand in operands:
            read |= operand if isinstance(operand, int) else 0
        return read

    found = fold([x if isinstance(x, Expr) else 0.0 for x in exprs], replicas_read)
    if 0b11 in found:
        raise Mixing
    return [int(each) - 1 if each else None for each in found]
