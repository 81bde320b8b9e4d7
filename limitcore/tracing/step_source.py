"""Write a traced step as the function that `step_kernel` calls."""

from collections import Counter

from limitcore.expressions.graph import Expr, Expression, apply, real
from limitcore.expressions.source import Body
from limitcore.tracing.trace import MOST_OPERATIONS, TooLarge

KINDS = ("normal", "exponential", "uniform")
"""The basic draws, in the order of their rows."""
DRAW_COST = 12
"""In additions."""
_HEAD = "step(bits, s, z, first, u, c, table, shared, k)"


class Writer:
    """It gives each draw a row and each constant a place, and writes the kernel's function."""

    def __init__(self, draws: list[Expr], counts: Counter[str]) -> None:
        self._counts = counts
        self._pairs = len(draws) - counts["uniform"]
        self._rows: dict[Expression, int] = {draw: i for i, draw in enumerate(draws)}
        self._names = {draw.label: self._code(i) for i, draw in enumerate(draws)}
        self.stored: list[Expression] = []
        self.constants: dict[str, int] = {}

    def row_of(self, expr: Expression) -> int:
        """Give the row in which a check will find a value that `rng` handed out."""
        if expr not in self._rows:
            self._rows[expr] = len(self._rows)
            self.stored.append(expr)
        return self._rows[expr]

    def source(
        self, after: list[Expression], guards: list[Expression], shared: set[Expr]
    ) -> tuple[str, int]:
        """Give the definitions, and the cost of a step. What all replicas share is finite."""
        broken = [apply("logical_not", guard) for guard in guards]
        switches, values = zip(*(_switched(each, i) for i, each in enumerate(after)), strict=True)
        body = Body(
            [*self.stored, *broken, *map(real, values)], self._names, self._constant, shared
        )
        if len(body.lines) + len(self._rows) > MOST_OPERATIONS:
            raise TooLarge
        results = iter(body.results)
        ending = [f"{self._code(self._rows[each])} = {next(results)}" for each in self.stored]
        tests = [f"if anywhere({next(results)}): return {i}" for i in range(1, len(guards) + 1)]
        stores: dict[str, list[str]] = {}
        for i, (switch, code) in enumerate(zip(switches, results, strict=True)):
            stores.setdefault(switch, []).append(f"s[{i}] = {code}")
        always = stores.pop("", [])
        # LLVM moves what only such a store needs into its branch.
        ending += [f"if {switch} != 0.0: {'; '.join(lines)}" for switch, lines in stores.items()]
        ending += always
        counts = f"NORMALS, EXPONENTIALS, UNIFORMS = {tuple(self._counts[kind] for kind in KINDS)}"
        definitions = f"{counts}\n\n\n{body.function(_HEAD, *ending, *tests, 'return 0')}"
        return definitions, body.cost + len(body.lines) + DRAW_COST * self._counts.total()

    def _code(self, row: int) -> str:
        return f"z[first + {row}]" if row < self._pairs else f"u[{row - self._pairs}]"

    def _constant(self, number: float) -> str:
        if number.hex() in ((0.0).hex(), (1.0).hex()):  # They are what true and false are made of.
            return repr(number)
        return f"c[{self.constants.setdefault(number.hex(), len(self.constants))}]"


def _switched(after: Expression, column: int) -> tuple[str, Expression]:
    """Find a number of the state that changes only in some steps, alike for all replicas.

    Give the code that says whether it does, or "" if that is not so, and then its new value.
    """
    match after:
        case Expr("where", (Expr("not_equal", (Expr() as switch, 0.0)), new, Expr() as old)):
            if old.label == f"s[{column}]" and switch.label.startswith("shared"):
                return switch.label, new
    return "", after
