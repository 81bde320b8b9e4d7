"""Write expressions as the source of a kernel's function, with one line for each node."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

from limitcore.expressions.graph import CALL, VARIABLE, Expr, Expression, fold, real
from limitcore.expressions.operations import OPERATIONS
from limitcore.expressions.precision import faithful, quickened


def literal(number: float) -> str:
    return f"({number!r})".replace("inf", "1e999").replace("nan", "1e999 * 0.0")


class Body:
    """The lines that compute some expressions, and the code that then reads each of them.

    Parameters
    ----------
    exprs
        What to compute.
    names
        The code that reads a variable, where that is not its name.
    constant
        It gives the code for a number.
    finite
        The variables that are known to be finite.
    """

    def __init__(
        self,
        exprs: Sequence[Expression],
        names: Mapping[str, str] | None = None,
        constant: Callable[[float], str] = literal,
        finite: Collection[Expr] = (),
    ) -> None:
        self._names = names or {}
        self._constant = constant
        self._finite = finite
        self._loops: dict[str, None] = {}
        self.lines: list[str] = []
        self.cost = 0
        self.results = list(map(self._read, fold(quickened(exprs), self._line)))

    def function(self, head: str, *ending: str) -> str:
        """Give the source of a function with these lines, and then those of the ending."""
        loops = [f'numpy_{op} = numpy_loop(OPERATIONS["{op}"].numpy)\n' for op in self._loops]
        lines = [f"@inline\ndef {head}:", *self.lines, *ending]
        return "".join(loops) + "\n    ".join(lines) + "\n\n\n"

    def _read(self, operand: str | float) -> str:
        return operand if isinstance(operand, str) else self._constant(float(operand))

    def _line(self, node: Expr, *operands: str | float) -> str:
        if node.op == VARIABLE:
            code = f"spread({self._names.get(node.label, node.label)})"
        else:
            code = self._template(node).format(*map(self._read, operands))
        name = f"_{len(self.lines)}"
        self.lines.append(f"{name} = {code}")
        return name

    def _is_a_number(self, operand: Expression) -> bool:
        return operand in self._finite if isinstance(operand, Expr) else not math.isnan(operand)

    def _template(self, node: Expr) -> str:
        if node.op == CALL:
            self.cost += OPERATIONS["exp"].cost
            return node.label
        row = OPERATIONS[node.op]
        self.cost += row.cost
        if row.with_a_bound and self._is_a_number(node.args[-1]):
            return row.with_a_bound
        if template := row.code if node.strict else row.quick or row.code:
            return template
        self._loops[node.op] = None
        return f"numpy_{node.op}({', '.join(['{}'] * len(node.args))})"


def source(
    head: str, exprs: Sequence[Expression], into: str = "", names: Mapping[str, str] | None = None
) -> str:
    """Write a function that returns the values as a tuple, or stores them in the rows `into`."""
    body = Body([real(each) for each in exprs], names)
    if into:
        return body.function(head, *(f"{into}[{i}] = {x}" for i, x in enumerate(body.results)))
    return body.function(head, f"return ({''.join(f'spread({x}), ' for x in body.results)})")


def lanes_function(head: str, names: Mapping[str, str], exprs: Sequence[Expression]) -> str:
    """Write a function that returns the values of a user's formulas, with their ties kept."""
    return source(head, faithful(exprs), names=names)
