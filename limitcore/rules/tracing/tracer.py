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
from limitcore.rules.tracing import operations
from limitcore.rules.tracing.indexing import Tables
from limitcore.rules.tracing.noise import Noise, Shape
from limitcore.rules.tracing.symbols import Symbols, Untraceable, entries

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
    tables, draws = Tables(), Counter[str]()

    def draw(kind: str, shape: Shape) -> Symbols:
        first, draws[kind] = draws[kind], draws[kind] + int(np.prod(shape))
        if draws.total() > MOST_OPERATIONS:
            raise Untraceable(f"a step of over {MOST_OPERATIONS:,} draws", _TOO_LARGE)
        nodes = [Node(_ROWS[kind].format(i)) for i in range(first, draws[kind])]
        return Symbols(np.reshape(np.array(nodes), shape), float, tables)

    state = np.array([[Node(f"s[{i}]") for i in range(layout.width)]])
    x, memory = layout.split(Symbols(state, float, tables))
    eta, moving = (Symbols(Node(f"spread({name})"), float, tables) for name in ("eta", "moving"))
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
    after = before + moving * eta * move
    total = total + eta.each(operations.where, moving, after, move, dtype=float)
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
    return Trace(counts + body, numbers, tables.flat, draws)


def _place(error: Exception) -> str:
    ours = str(Path(__file__).parents[2]), str(Path(np.__file__).parent.parent)
    frames = traceback.extract_tb(error.__traceback__)[1:]
    users = [frame for frame in frames if not frame.filename.startswith(ours)] or frames[:1]
    if not users:
        return ""
    return f", in `{users[-1].line}`" if users[-1].line else f", in line {users[-1].lineno}"
