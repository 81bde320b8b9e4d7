"""Run a population with many transitions, at a cost that only the affected ones add to.

The kernel holds the forms of the rates. Everything else is in tables, so a model that grows by more
of the same transitions needs no new compilation.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from discrete.populations.batch import END, Halt, Jumps, Task, ceiling_of
from discrete.populations.sparse_kernel import FAN
from limitcore.engine.compiler import folder_digest, kernel
from limitcore.engine.jumps import PATIENCE
from limitcore.engine.streams import BITS, Streams
from limitcore.errors import InputError
from limitcore.expressions.graph import VARIABLE, Expr, Expression, fold, nodes_of, real
from limitcore.expressions.precision import faithful, quickened
from limitcore.expressions.source import literal
from limitcore.inputs import Array
from limitcore.populations.field import MeanField
from limitcore.populations.model import SIZE, TIME

_WHOLE, _REAL = "int64[::1]", "float64[::1]"
_TABLES = f"Tuple((int64[:, ::1], {_WHOLE}, {_REAL}, {_WHOLE}, {_REAL}, {_WHOLE}, {_WHOLE}))"
_SIGNATURE = (
    f"int64({BITS}, float64[:, ::1], {_TABLES}, UniTuple(float64, 2), {_REAL}, float64, float64, "
    "int64)"
)
_MOST_OPERATIONS = 5000
"""In all the forms together. More would take many minutes to compile."""
_CALLS = {"where": "{1} if {0} else {2}", "erf": "math.erf({})", "erfc": "math.erfc({})"}
"""The operations that NumPy has no function for, on plain numbers."""


class Program:
    def __init__(self, field: MeanField) -> None:
        self.field = field
        self._exprs = [form.expr for form in field.forms]
        if sum(len(nodes_of([expr])) for expr in self._exprs) > _MOST_OPERATIONS:
            raise InputError(
                f"The rates have {len(self._exprs):,} different forms, which are too long to "
                "compile. Write similar rates in the same way, so that they differ only in their "
                "species and their numbers."
            )
        self.key = repr((folder_digest(Path(__file__).parent), self._exprs))
        self.tables = (*self._of_each_transition(), *self._readers())

    def _of_each_transition(self) -> tuple[np.ndarray, ...]:
        """Give the places, and the flat lists that they point into.

        A transition's row has its form, and where its species, constants and changes begin.
        """
        changes = self.field.model.changes
        places = np.zeros((changes.shape[0] + 1, 4), np.int64)
        places[:, 3] = changes.indptr
        species, constants = np.empty(0, np.int64), np.empty(0)
        for number, form in enumerate(self.field.forms):
            members = np.arange(len(form.transitions))
            places[form.transitions, 0] = number
            places[form.transitions, 1] = len(species) + members * form.species.shape[1]
            places[form.transitions, 2] = len(constants) + members * form.constants.shape[1]
            species = np.append(species, form.species)
            constants = np.append(constants, form.constants)
        return places, species, constants, changes.indices.astype(np.int64), changes.data

    def _readers(self) -> tuple[np.ndarray, ...]:
        """List for each species the transitions whose rates read it, or that take from it."""
        changes = self.field.model.changes.tocoo()
        species = [changes.col[changes.data < 0]]
        transitions = [changes.row[changes.data < 0]]
        for form in self.field.forms:
            species.append(form.species.ravel())
            transitions.append(form.transitions.repeat(form.species.shape[1]))
        pairs = np.concatenate(species), np.concatenate(transitions)
        graph = csr_array((np.ones(len(pairs[0])), pairs), shape=changes.shape[::-1])
        return graph.indptr.astype(np.int64), graph.indices.astype(np.int64)

    def definitions(self) -> str:
        rates = faithful(self._exprs)
        return (
            f"import numpy as np\n\nVARYING = {self.field.model.varies_in_time}\n\n\n"
            + _by_form("rate_of", rates)
            + _by_form("ceiling_of", list(map(ceiling_of, rates)))
        )


def _by_form(name: str, exprs: Sequence[Expression]) -> str:
    """Write a function on plain numbers, with a branch for each form."""
    lines = [f"@inline\ndef {name}(form, x, species, i, constants, j, {SIZE}, {TIME}, {END}):"]

    def read(operand: str | float) -> str:
        return operand if isinstance(operand, str) else literal(operand)

    def line(node: Expr, *operands: str | float) -> str:
        if node.op == VARIABLE:
            code = _reading(node.label)
        else:
            call = f"np.{node.op}({', '.join(['{}'] * len(operands))})"
            code = _CALLS.get(node.op, call).format(*map(read, operands))
        result = f"_{len(lines)}"
        lines.append(f"    {result} = {code}")
        return result

    for number, expr in enumerate(exprs):
        lines.append(f"if form == {number}:")
        (result,) = fold(quickened([real(expr)]), line)
        lines.append(f"    return {read(result)}")
    return "\n    ".join([*lines, "return math.nan"]) + "\n\n\n"


def _reading(name: str) -> str:
    if name in (SIZE, TIME, END):
        return name
    return (
        f"x[species[i + {name[1:]}]] / {SIZE}" if name[0] == "s" else f"constants[j + {name[1:]}]"
    )


@lru_cache(maxsize=8)
def _program_of(field: MeanField) -> Program:
    return Program(field)


class SparseJumps(Jumps):
    def __init__(self, task: Task, streams: Streams) -> None:
        super().__init__(task, streams)
        program = _program_of(task.field)
        template = "discrete.populations.sparse_kernel"
        self._kernel = kernel(
            template, "one_by_one", _SIGNATURE, key=program.key, definitions=program.definitions
        )
        leaves = FAN
        while leaves < len(task.field.model.rates):
            leaves *= FAN
        self._tree = np.zeros(leaves + (leaves - 1) // (FAN - 1))
        self._shared = program.tables, (float(task.size), task.typical_rate), self._tree
        self._state = self.first_state()
        self.arrays = [self._state]

    def begin_a_step(self) -> None:
        self._state[:, -1] = 0.0

    def run(self, t: float, h: float) -> list[Halt]:
        patience = max(PATIENCE, 64 * len(self._tree))
        replica = self._kernel(self.streams.bits, self._state, *self._shared, t, h, patience)
        if replica < 0:
            return []
        row = self._state[replica]
        return [Halt(row[:-2], row[-1], self.task.size * self._tree[0])]

    def observe(self) -> Array:
        return self._state[:, :-2] / self.task.size
