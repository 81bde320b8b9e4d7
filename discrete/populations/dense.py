"""Run a population with few transitions on the engine's kernel for jumps, 32 replicas at once.

Every rate is computed after every jump. N and the parameters are arguments of the kernel, so one
compilation serves all their values.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from discrete.populations.batch import END, Halt, Jumps, Task, ceiling_of
from limitcore.engine import LANES
from limitcore.engine.compiler import folder_digest
from limitcore.engine.jumps import PATIENCE, jump_kernel
from limitcore.engine.streams import Streams, aligned
from limitcore.expressions.evaluation import evaluate_all
from limitcore.expressions.graph import (
    VARIABLE,
    Expr,
    Expression,
    apply,
    fold,
    lifted,
    remade,
    substituted,
    variable,
)
from limitcore.expressions.precision import faithful
from limitcore.expressions.source import Body, source
from limitcore.inputs import Array
from limitcore.populations.model import SIZE, TIME, Population

_SIZE, _PER_TYPICAL_RATE = variable("c[0]"), variable("c[1]")
_FIRST_CONSTANT = 2


class Program:
    """The definitions for the kernel. It keeps the running sums of the rates after its own rows."""

    def __init__(self, model: Population) -> None:
        self.model = model
        self._constants: dict[Expr, Expr] = {}
        rates = fold(faithful(fold(model.rates, self._of_counts)), _by_a_reciprocal)
        # Names of the user's own must not meet the kernel's, so these stay outside it.
        self._rates = lifted(rates, {*model.parameters, SIZE}, self._constant)
        changes = model.changes.toarray().tolist()
        self.key = repr((folder_digest(Path(__file__).parent), self._rates, changes))

    def _of_counts(self, node: Expr, *operands: Expression) -> Expression:
        """Write a share as a count over N. Put in whole exponents, which make fast products."""
        if node.op == VARIABLE and node.label.startswith("x["):
            return node / variable(SIZE)
        if node.op == "power":
            exponent = substituted(operands[1], self.model.parameters)
            if isinstance(exponent, float) and exponent.is_integer():
                return apply("power", operands[0], exponent)
        return remade(node, *operands)

    def _constant(self, part: Expr) -> Expr:
        place = _FIRST_CONSTANT + len(self._constants)
        return self._constants.setdefault(part, variable(f"c[{place}]"))

    def constants(self, task: Task) -> Array:
        values = {name: np.float64(value) for name, value in self.model.parameters.items()}
        with np.errstate(all="ignore"):
            own = evaluate_all(list(self._constants), values | {SIZE: np.float64(task.size)})
        return np.array([task.size, 1 / task.typical_rate, *own], float)

    def definitions(self) -> str:
        model = self.model
        counts = [variable(f"x[{j}]") for j in range(model.dim)]
        places = {TIME: variable("t") + variable("now"), END: variable("t") + variable("h")}
        rates = [substituted(rate, places) for rate in self._rates]
        sums = _running_sums([substituted(ceiling_of(rate), places) for rate in self._rates])
        kept = [variable(f"x[{model.dim + 2 + k}]") for k in range(len(rates))]
        body = Body([_SIZE * sums[-1], _PER_TYPICAL_RATE * self._least(rates, counts), *sums])
        total, least, *each = body.results
        stores = [f"{place.label} = {value}" for place, value in zip(kept, each, strict=True)]
        ending = f"return spread({total}), spread({least})"
        # What the true rates fall short of their bounds is the chance that nothing happens.
        ends = _running_sums(rates) if model.varies_in_time else kept
        moved = self._moved(counts, ends, variable("choice") * kept[-1])
        return (
            f"SIZE = {model.dim}\n\n\n"
            + body.function("rates(t, h, now, x, y, c)", *stores, ending)
            + source("jump(t, h, now, x, choice, z, c, table, y)", moved, "y")
        )

    def _least(self, rates: Sequence[Expression], counts: Sequence[Expr]) -> Expression:
        """Give the least rate, where that of an impossible transition counts as negative."""
        changes = self.model.changes.tocoo()
        signed = list(rates)
        for k, j, change in zip(changes.row, changes.col, changes.data.tolist(), strict=True):
            if change < 0:
                is_short = apply("less", counts[j], -change)
                signed[k] = apply(
                    "where", is_short, apply("negative", apply("absolute", rates[k])), signed[k]
                )
        return reduce(lambda a, b: apply("where", apply("less", a, b), a, b), signed)

    def _moved(
        self, counts: Sequence[Expr], ends: Sequence[Expression], chosen: Expression
    ) -> list[Expression]:
        """Add the change of the first transition whose running sum is beyond the chosen value."""
        is_passed = [apply("less_equal", end, chosen) for end in ends]
        moved = []
        for count, column in zip(counts, self.model.changes.toarray().T.tolist(), strict=True):
            change: Expression = column[0]
            for passed, (this, following) in zip(is_passed, pairwise([*column, 0.0]), strict=True):
                if following != this:
                    change = apply("where", passed, following, change)
            moved.append(count + change)
        return moved


def _by_a_reciprocal(node: Expr, *operands: Expression) -> Expression:
    """A product with 1/N is faster than the quotient, which stays where its last bit counts."""
    if node.op == "divide" and operands[1] is variable(SIZE) and not node.strict:
        return operands[0] * (1.0 / operands[1])
    return remade(node, *operands)


def _running_sums(rates: Sequence[Expression]) -> list[Expression]:
    """A rate below 0 by rounding counts as 0. One that is NaN stays so."""
    clipped = (apply("where", apply("less", rate, 0.0), 0.0, rate) for rate in rates)
    return list(accumulate(clipped))


@lru_cache(maxsize=8)
def _program_of(model: Population) -> Program:
    return Program(model)


class DenseJumps(Jumps):
    def __init__(self, task: Task, streams: Streams) -> None:
        super().__init__(task, streams)
        model = task.field.model
        program = _program_of(model)
        self._dim = model.dim
        self._kernel = jump_kernel(program.key, program.definitions)
        self._constants = program.constants(task)
        self._scratch = aligned((2, model.dim, LANES))
        self._state = streams.allocate(model.dim + 2 + len(model.rates))
        self.arrays = [self._state[:, : model.dim + 2]]
        self.arrays[0][:] = streams.pack(self.first_state())
        padding = slice(streams.count - LANES * (streams.blocks - 1), None)
        self._state[-1, model.dim, padding] = np.inf

    def begin_a_step(self) -> None:
        self._state[:, self._dim + 1] = 0.0

    def run(self, t: float, h: float) -> list[Halt]:
        shared = self._scratch, self._constants, np.zeros(1)
        block = self._kernel(self.streams.bits, self._state, *shared, t, h, PATIENCE)
        if block < 0:
            return []
        lanes = self._state[block].T
        totals = self._scratch[0, 0]
        halts = (
            Halt(lane[: self._dim], lane[self._dim + 1], total)
            for lane, total in zip(lanes, totals, strict=True)
        )
        # The kernel gives a faulty lane a total that is negative or NaN. Those are looked at first.
        return sorted(halts, key=lambda halt: halt.total_rate >= 0)

    def observe(self) -> Array:
        return self.streams.unpack(self._state[:, : self._dim]) / self.task.size
