"""Run a rule's function once on symbols, and so write the source of its kernel."""

import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from limitcore.engine.tracing import Node, source
from limitcore.inputs import Array
from limitcore.rules.contract import Layout
from limitcore.rules.rule import Direction
from limitcore.rules.tracing.noise import Noise, Shape
from limitcore.symbols import operations
from limitcore.symbols.array import Symbols, Untraceable, entries
from limitcore.symbols.indexing import Tables

MOST_OPERATIONS = 4000
"""Compiling takes a few seconds for each thousand."""
_WIDEST = 512
_ROWS = {"normal": "z[first + {}]", "uniform": "u[{}]", "exponential": "u[UNIFORMS + {}]"}
_TOO_LARGE = "NumPy is nearly as fast on so large a step, so there is nothing to change."


@dataclass(frozen=True, eq=False)
class Trace:
    definitions: str
    """They hold no number from the function, so a kernel cannot outlive one."""
    constants: Array
    table: Array
    draws: Counter[str]
    """For each step of a replica, by kind."""

    @property
    def operations(self) -> int:
        """Roughly, as additions."""
        slow = ("exp(", "log", "power(", "sin", "cos", "tan", "erf", "gather(", "sqrt(", " / ")
        costly = sum(map(self.definitions.count, slow)) + self.draws.total()
        return self.definitions.count("\n") + 12 * costly


def trace(direction: Direction, layout: Layout) -> Trace:
    """Raises `Untraceable`, with the line of the user's code that it stopped at."""
    if layout.width > _WIDEST:
        raise Untraceable(f"a state of over {_WIDEST} numbers", _TOO_LARGE)
    state: list[Node] = [Node(f"s[{i}]") for i in range(layout.width)]
    found, memory = _trace(direction, layout, state)
    # A whole number that the memory always keeps in a range needs no check as an index.
    whole = [each.dtype != float for each in layout.memory.values() for _ in range(each.size)]
    for i, entry in enumerate(memory, layout.dim):
        if whole[i - layout.dim]:
            ends = *operations.bounds(entry), layout.row(layout.x0)[i]
            state[i] = operations.Bounded(state[i].form, (), min(ends), max(ends))
    return _trace(direction, layout, state)[0] if any(whole) else found


def _trace(direction: Direction, layout: Layout, nodes: list[Node]) -> tuple[Trace, list[Any]]:
    """Also gives the entries of the new memory."""
    tables, draws = Tables(), Counter[str]()

    def draw(kind: str, shape: Shape) -> Symbols:
        first, draws[kind] = draws[kind], draws[kind] + int(np.prod(shape))
        if draws.total() > MOST_OPERATIONS:
            raise Untraceable(f"a step of over {MOST_OPERATIONS:,} draws", _TOO_LARGE)
        drawn = [Node(_ROWS[kind].format(i)) for i in range(first, draws[kind])]
        return Symbols(np.reshape(np.array(drawn), shape), float, tables)

    state = np.array([nodes])
    x, memory = layout.split(Symbols(state, float, tables))
    eta = Symbols(Node("spread(eta)"), float, tables)
    moving, pinned, gain = (
        eta.like(Node(code)) for code in ("moving", "1.0 - moving", "moving * eta")
    )
    try:
        returned: Any = direction(x, memory, eta, Noise(draw))  # type: ignore[arg-type]
        step = entries(returned[0]).reshape(1, layout.dim).copy()
        kept = layout.flat({name: entries(each) for name, each in returned[1].items()}, 1)
    except Exception as error:  # It ran on numbers, so the symbols are at fault.
        found = error if isinstance(error, Untraceable) else Untraceable(f"an operation ({error})")
        raise Untraceable(found.operation + _place(error), found.remedy) from None
    step[0, 0] = tables.guarded(step[0, 0])
    move, before, total = (
        eta.like(v) for v in (step, state[:, : layout.dim], state[:, -layout.dim :])
    )
    after = before + gain * move
    total = total + moving * after + pinned * move
    constants: dict[str, int] = {}

    def constant(number: float) -> str:
        if number in (0, 1):  # They are what true and false are made of.
            return repr(number)
        return f"c[{constants.setdefault(number.hex(), len(constants))}]"

    head = "step(s, z, first, u, c, table, eta, moving)"
    body = source(head, [after.entries, *kept, total.entries], "s", constant)
    if body.count("\n") > MOST_OPERATIONS:
        raise Untraceable(f"a step of over {MOST_OPERATIONS:,} operations", _TOO_LARGE)
    counts = f"NORMALS, UNIFORMS, EXPONENTIALS = {tuple(draws[kind] for kind in _ROWS)}\n\n\n"
    numbers = np.array([*map(float.fromhex, constants), 0.0])
    return Trace(counts + body, numbers, tables.flat, draws), [
        e for each in kept for e in each.flat
    ]


def _place(error: Exception) -> str:
    ours = str(Path(__file__).parents[2]), str(Path(np.__file__).parent.parent)
    frames = traceback.extract_tb(error.__traceback__)[1:]
    users = [frame for frame in frames if not frame.filename.startswith(ours)] or frames[:1]
    if not users:
        return ""
    return f", in `{users[-1].line}`" if users[-1].line else f", in line {users[-1].lineno}"
