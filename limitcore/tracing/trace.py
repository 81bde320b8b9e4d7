"""What one run on symbols has learnt besides its result."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from limitcore.expressions.graph import Expr, Expression, apply, is_truth, nodes_of, truth
from limitcore.expressions.intervals import Interval
from limitcore.expressions.precision import finite_nodes, nodes_in
from limitcore.tracing.aliases import Aliases

LARGEST_FLOAT = sys.float_info.max
LARGEST_WHOLE = 2.0**52
"""Whole numbers up to this size, and the sum of any two of them, are exact in float64."""
MOST_OPERATIONS = 4000
"""In a compiled step. Compiling takes a few seconds for each thousand."""
REWRITE = "Write it with arithmetic, np.where and NumPy's elementary functions."
TOO_LARGE = "NumPy is nearly as fast on so large a step, so there is nothing to change."
_MOST_ENTRIES = 12 * MOST_OPERATIONS
"""That a trace may compute. It follows two replicas, and some of its work is repeated or unused."""
_MOST_DECISIONS = 24


class Untraceable(Exception):
    """Something that a kernel cannot follow exactly, so that the function must run in NumPy."""

    def __init__(self, operation: str, remedy: str = REWRITE) -> None:
        super().__init__(operation, remedy)
        self.operation = operation
        self.remedy = remedy

    @property
    def reason(self) -> str:
        return f"What cannot be compiled is {self.operation}. {self.remedy}".strip()


class TooLarge(Untraceable):
    def __init__(self, entries: int = 0) -> None:
        super().__init__(f"a step of over {MOST_OPERATIONS:,} operations", TOO_LARGE)
        self.entries = entries
        """The size of the array at which the trace gave up."""


@dataclass(eq=False)
class Path:
    """One way through a function's branches."""

    forced: list[bool]
    """How to take the first branches. Those that follow are taken as true."""
    taken: dict[Expr, bool] = field(default_factory=dict)


@dataclass(eq=False)
class Trace:
    budget: float = _MOST_ENTRIES
    computed: int = 0
    """The entries that arithmetic has made so far."""
    guards: dict[Expression, tuple[str, str]] = field(default_factory=dict)
    """Conditions without which NumPy would raise an error or do otherwise than the kernel. Each has
    the arguments of the `Untraceable` that tells of its failure."""
    ranges: dict[Expr, Interval] = field(default_factory=dict)
    """Of the nodes that are whole numbers."""
    tables: dict[object, tuple[int, np.ndarray]] = field(default_factory=dict)
    """Each table's first place in the kernel's one flat table, and the table."""
    paths: list[Path] = field(default_factory=list)
    """One for each function that is being followed through its branches, the innermost last."""
    aliases: Aliases = field(default_factory=Aliases)

    def spend(self, entries: int) -> None:
        """Give up before the work is done, since a large array takes long and gains nothing."""
        self.budget -= entries
        if self.budget < 0:
            raise TooLarge(entries)

    def compute(self, entries: int) -> None:
        self.computed += entries
        self.spend(entries)

    def require(self, condition: Expression, failure: str, remedy: str = "Correct it.") -> None:
        """Make the kernel stop wherever it comes this way and the condition is false."""
        holds = apply("logical_or", apply("logical_not", self.reached), condition)
        if holds == 0:
            raise Untraceable(failure, remedy)
        if holds != 1:
            self.guards.setdefault(holds, (failure, remedy))

    def require_at_most(
        self, entries: Sequence[Expression], size: float, failure: str, remedy: str = "Correct it."
    ) -> None:
        """Guard against a NaN or a larger size, in each entry that is not finite by its form."""
        nodes = nodes_in(entries)
        finite = finite_nodes(nodes_of(nodes))
        for node in nodes:
            if node not in finite:
                self.require(apply("within", node, -size, size), failure, remedy)

    def range_of(self, entry: Expression) -> Interval:
        """Give the range of an entry that is a whole number or a truth value."""
        if not isinstance(entry, Expr):
            return Interval(float(entry), float(entry))
        if is_truth(entry):
            return Interval(0.0, 1.0)
        if entry not in self.ranges and entry.op == "where":
            yes, no = map(self.range_of, entry.args[1:])
            self.ranges[entry] = Interval(min(yes.low, no.low), max(yes.high, no.high))
        return self.ranges.get(entry, Interval(-LARGEST_WHOLE, LARGEST_WHOLE))

    def whole(self, entry: Expression, found: Interval, dtype: np.dtype) -> Expression:
        """Note the range of a whole number. If that may leave its type, guard against it."""
        least = max(float(np.iinfo(dtype).min), -LARGEST_WHOLE)
        most = min(float(np.iinfo(dtype).max), LARGEST_WHOLE)
        low = -math.inf if math.isnan(found.low) else float(found.low)
        high = math.inf if math.isnan(found.high) else float(found.high)
        if low < least or high > most:
            self.require(
                apply("within", entry, least, most),
                f"a whole number outside {least:.3g} to {most:.3g}",
                "Use floats, or take remainders sooner.",
            )
        if isinstance(entry, Expr) and not self.is_branching:
            self.ranges[entry] = Interval(max(low, least), min(high, most))
        return entry

    @property
    def flat_table(self) -> np.ndarray:
        return np.concatenate([[0.0], *(table.ravel() for _, table in self.tables.values())])

    @property
    def is_branching(self) -> bool:
        """Whether the present line is not always reached, so that its guards may not hold."""
        return any(path.taken for path in self.paths)

    @property
    def reached(self) -> Expression:
        """The condition under which the function comes to its present line."""
        found: Expression = 1.0
        for path in self.paths:
            for condition, taken in path.taken.items():
                literal = condition if taken else apply("logical_not", condition)
                found = apply("logical_and", found, literal)
        return found

    def decide(self, entry: Expression) -> bool:
        """Answer an `if`. The function will be run again with the other answer."""
        condition = truth(entry)
        if not isinstance(condition, Expr):
            return bool(condition)
        for path in self.paths:
            if condition in path.taken:
                return path.taken[condition]
        if not self.paths or len(self.paths[-1].taken) >= _MOST_DECISIONS:
            raise Untraceable("a loop or a branch on the state", "Use np.where in place of if.")
        path = self.paths[-1]
        count = len(path.taken)
        path.taken[condition] = path.forced[count] if count < len(path.forced) else True
        return path.taken[condition]
