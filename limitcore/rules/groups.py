"""A group of replicas of a rule, as the engine steps it: on lanes, or in NumPy."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from limitcore import inputs
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.rules.contract import Layout, mapped
from limitcore.rules.independence import refuse_interaction
from limitcore.rules.one_replica import OneByOne
from limitcore.rules.rule import Memory, UpdateRule, moved
from limitcore.tracing.step import Step
from limitcore.tracing.stepping import Lanes

_FIRST_LOOK = 128
"""At this step, at each later power of 2 and at a run's last, a rule in NumPy is tried for
interaction again."""


@dataclass(frozen=True, eq=False)
class Steps:
    """What the replicas of one simulation do."""

    start: Array
    """A row of the layout, or one for each replica."""
    etas: Callable[[Array], Array]
    """Of the steps numbered n = 1, 2, …: for each a number, or a row for the coordinates."""
    moving: bool
    """If not, x is held still, and the running sum is of the direction and not of x."""
    observed: slice | list[int]
    summing: bool = True
    """If not, a kernel leaves the running sum as it is."""

    def rows_of_etas(self, counts: np.ndarray) -> Array:
        return np.array(self.etas(counts * 1.0), float).reshape(len(counts), -1)

    def numbers(self, counts: np.ndarray) -> dict[str, Array]:
        return {
            **{f"eta{j}": etas for j, etas in enumerate(self.rows_of_etas(counts).T)},
            "moving": np.array(self.moving),
            "summing": np.array(self.summing),
        }

    def start_of(self, streams: Streams) -> Array:
        own = slice(streams.first, streams.first + streams.count)
        return self.start if self.start.ndim == 1 else self.start[own]


def number_types(layout: Layout) -> dict[str, type]:
    """List what a step of a rule is given besides the state."""
    etas = {f"eta{j}": float for j in range(np.size(layout.trial_eta))}
    return {**etas, "moving": bool, "summing": bool}


def stepped(
    rule: UpdateRule,
    layout: Layout,
    state: list[Any],
    numbers: Mapping[str, Any],
    rng: Any,
) -> list[Any]:
    """Take a step as it is traced. The state is x, the memory's arrays and the running sum."""
    x, *memory, total = state
    names, moving, eta = list(layout.memory), numbers["moving"], numbers["eta0"]
    if layout.by_coordinate:
        eta = np.stack([numbers[f"eta{j}"] for j in range(layout.dim)])
    step, kept = rule.direction(x.copy(), dict(zip(names, memory, strict=True)), eta, rng)
    if rule.prox:
        after = np.where(moving, moved(x, step, eta, rule.prox), x)
    else:  # A factor that all replicas share is cheaper than a choice in each.
        after = moved(x, step, eta * np.where(moving, 1.0, 0.0), None)
    total = np.where(numbers["summing"], total + np.where(moving, after, step), total)
    return [after, *(kept[name] for name in names), total]


class InLanes:
    def __init__(self, step: Step, steps: Steps, streams: Streams) -> None:
        self._steps = steps
        self.lanes = Lanes(step, steps.start_of(streams), streams)
        self.arrays = self.lanes.arrays

    def advance(self, start: int, stop: int) -> None:
        self.lanes.advance(start, stop - start, self._steps.numbers(np.arange(start, stop) + 1))

    def observe(self) -> Array:
        return self.lanes.rows(self._steps.observed)


class InNumPy:
    """Between two chunks, all that the steps change lies in `arrays`, types and all."""

    def __init__(
        self, rule: UpdateRule, layout: Layout, steps: Steps, last: int, streams: Streams
    ) -> None:
        self._last = last if steps.moving else None
        self._direction = rule.direction
        self._prox = rule.prox
        self._layout = layout
        self._steps = steps
        self._is_tried = streams.first == 0 and not isinstance(rule.direction, OneByOne)
        self._bits = np.random.SFC64(streams.generator().integers(2**63))
        self._rows = np.broadcast_to(steps.start_of(streams), (streams.count, layout.width)).copy()
        self._words = np.zeros(6, np.uint64)
        self._types = np.zeros(len(layout.memory), np.uint8)
        self._whole = np.zeros(self._rows[:, layout.remembered].shape, np.int64)
        """The memory's whole numbers, of which the rows hold only 53 bits."""
        self.arrays = [self._rows, self._words, self._types, self._whole]
        self._keep_generator()
        self._keep_memory(self._first_memory())

    def advance(self, start: int, stop: int) -> None:
        layout, rows = self._layout, self._rows
        x = rows[:, : layout.dim].copy()
        total = rows[:, -layout.dim :].copy()
        memory: Mapping[str, Any] = self._memory()
        rng = self._generator()
        sizes = self._steps.rows_of_etas(np.arange(start, stop) + 1)
        etas = inputs.frozen(sizes) if layout.by_coordinate else sizes[:, 0].tolist()
        for n, eta in enumerate(etas, start + 1):
            own = {name: np.array(each) for name, each in memory.items()}
            if self._is_tried and (n == self._last or (n >= _FIRST_LOOK and n.bit_count() == 1)):
                refuse_interaction(self._direction, x, own, eta)
            with inputs.users_code("direction", x, "It must work at every x that the run reaches."):
                step, memory = self._direction(x.copy(), own, eta, rng)
                if self._steps.moving:
                    x += eta * np.asarray(step)
            if self._steps.moving and self._prox:
                x = mapped(self._prox, x, eta)
            total += x if self._steps.moving else np.asarray(step)
        rows[:, : layout.dim] = x
        rows[:, -layout.dim :] = total
        self._keep_memory(memory)
        self._keep_generator()

    def observe(self) -> Array:
        return self._rows[:, self._steps.observed]

    def _columns(self) -> list[tuple[str, slice]]:
        ends = np.cumsum([0, *(each.size for each in self._layout.memory.values())]).tolist()
        return list(zip(self._layout.memory, map(slice, ends, ends[1:]), strict=True))

    def _first_memory(self) -> Memory:
        """A start that an earlier run reached may have fractions where the layout has none."""
        memory = self._layout.split(self._rows)[1]
        for name, columns in self._columns():
            given = self._rows[:, self._layout.remembered][:, columns].reshape(memory[name].shape)
            if not np.array_equal(given, memory[name]):
                memory[name] = given.copy()
        return memory

    def _keep_memory(self, memory: Mapping[str, Any]) -> None:
        for i, (name, columns) in enumerate(self._columns()):
            values = np.reshape(memory[name], (len(self._rows), -1))
            self._types[i] = ord(values.dtype.char)
            self._rows[:, self._layout.remembered][:, columns] = values
            if values.dtype.kind in "iu":
                self._whole[:, columns] = values

    def _memory(self) -> Memory:
        memory = {}
        for code, (name, columns) in zip(self._types, self._columns(), strict=True):
            dtype = np.dtype(chr(code))
            kept = self._whole if dtype.kind in "iu" else self._rows[:, self._layout.remembered]
            shape = (len(kept), *self._layout.memory[name].shape)
            memory[name] = kept[:, columns].reshape(shape).astype(dtype)
        return memory

    def _keep_generator(self) -> None:
        state: Any = self._bits.state
        self._words[:4] = state["state"]["state"]
        self._words[4:] = state["has_uint32"], state["uinteger"]

    def _generator(self) -> np.random.Generator:
        state: Any = self._bits.state
        state["state"]["state"] = self._words[:4]
        state["has_uint32"], state["uinteger"] = self._words[4:].tolist()
        self._bits.state = state
        return np.random.Generator(self._bits)
