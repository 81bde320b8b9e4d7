"""Trace one step of an algorithm, for two replicas, and keep the first one's part."""

import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from limitcore.expressions.graph import (
    Expr,
    Expression,
    apply,
    lifted,
    nodes_of,
    real,
    variable,
)
from limitcore.expressions.intervals import Interval
from limitcore.expressions.precision import faithful
from limitcore.inputs import Array
from limitcore.tracing.array import Symbols, entries_in, symbols
from limitcore.tracing.branches import through_branches, tracing
from limitcore.tracing.generators import Call, Handed, Place, Traced
from limitcore.tracing.replicas import TRACED, Mixing, checked_owners, owners_of
from limitcore.tracing.step_source import DRAW_COST, KINDS, Writer
from limitcore.tracing.trace import (
    LARGEST_WHOLE,
    TOO_LARGE,
    Trace,
    Untraceable,
)

StepFunction = Callable[[list[Any], Mapping[str, Any], Any], Sequence[Any]]
"""From the state's arrays, the step's own numbers by name, and `rng`, to the new arrays."""
Reader = Callable[[list[Any]], Any]
"""What will be computed from the state's arrays later, in NumPy."""

_WIDEST = 512
_COUNTS = Interval(1.0, LARGEST_WHOLE / 2)
"""The range of a step's number."""


@dataclass(frozen=True, eq=False)
class Step:
    """A step that is ready to be compiled. A replica's state is its arrays, as one row."""

    definitions: str
    """They hold no number from the function, so a kernel cannot outlive one."""
    constants: Array
    table: Array
    shared: Sequence[Expression]
    """What depends on the step's own numbers alone. NumPy computes it once for all replicas."""
    draws: Counter[str]
    """Of a replica in each step, by kind."""
    scratch: int
    """The rows that hold the uniforms, and then what else `rng` hands out."""
    handed: dict[Place, list[Handed]]
    """Their rows count the normals and exponentials, and then those of the scratch space."""
    failures: Sequence[tuple[str, str]]
    """For each number that the kernel can stop with, less 1: the arguments of an `Untraceable`."""
    ranges: Array
    """(2, width): the ends between which each number of the state is taken to lie."""
    examples: Sequence[np.ndarray]
    """The state's arrays, for no replicas. They give its shapes and types."""
    cost: int
    """Of a replica's step, roughly, in additions."""
    cost_in_numpy: float
    """The numbers that NumPy computes for a replica's step. An index into a long array is one, but
    takes a kernel a comparison for each entry."""

    @property
    def pairs(self) -> int:
        """The draws that come two at a time, for two steps."""
        return self.draws["normal"] + self.draws["exponential"]

    @cached_property
    def identity(self) -> str:
        """It is equal for two that take the same steps."""
        text = f"{self.definitions}{self.shared}".encode()
        return hashlib.sha256(text + self.constants.tobytes() + self.table.tobytes()).hexdigest()

    def arrays_of(self, rows: Array) -> list[np.ndarray]:
        """Split rows of the state into new arrays of the right shapes and types."""
        parts = zip(_split(rows, self.examples), self.examples, strict=True)
        return [part.astype(example.dtype, "C") for part, example in parts]


def _split(rows: np.ndarray, examples: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Give each array's columns of the rows, in that array's shape."""
    first = 0
    for example in examples:
        last = first + math.prod(example.shape[1:])
        yield rows[:, first:last].reshape(len(rows), *example.shape[1:])
        first = last


def rows_of(arrays: Sequence[Any]) -> Array:
    """Flatten each replica's state into a row."""
    return np.hstack([np.reshape(each, (len(each), -1)) for each in arrays], dtype=float)


def trace_step(
    function: StepFunction,
    state: Sequence[np.ndarray],
    numbers: Mapping[str, type],
    reader: Reader | None = None,
) -> Step:
    """Trace a step, or raise `Untraceable`.

    Parameters
    ----------
    function
        The step.
    state
        Arrays that it may start from, with some replicas along their first axes.
    numbers
        The type of each of the step's own numbers, such as its size η, by name.
    reader
        If it compares or rounds the state, the state is computed to the last bit.
    """
    rows = rows_of(state)
    if rows.shape[1] > _WIDEST:
        raise Untraceable(f"a state of over {_WIDEST} numbers", TOO_LARGE)
    examples = [each[:0] for each in state]
    kinds = np.concatenate([[x.dtype.kind] * int(np.prod(x.shape[1:])) for x in examples])
    is_whole = np.isin(kinds, ["i", "u"])
    ranges = np.outer([-1, 1], np.where(is_whole, LARGEST_WHOLE, np.inf))
    traced = _Tracing(function, examples, numbers, ranges)
    if is_whole.any():
        # A whole number that each step puts in a range needs no guard as an index or a factor.
        for i in np.flatnonzero(is_whole):
            ends = [*traced.trace.range_of(traced.results[0, i]), *rows[:, i]]
            ranges[:, i] = np.clip([min(ends), max(ends)], *ranges[:, i])
        if (np.abs(ranges[:, is_whole]) < LARGEST_WHOLE).any():
            traced = _Tracing(function, examples, numbers, ranges)
    return traced.step(reader)


class _Tracing:
    """One run of a step on symbols, for two replicas."""

    def __init__(
        self,
        function: StepFunction,
        examples: Sequence[np.ndarray],
        numbers: Mapping[str, type],
        ranges: Array,
    ) -> None:
        self.examples = examples
        self.numbers = numbers
        self.ranges = ranges.copy()
        self.trace = trace = Trace()
        self.rng = Traced(trace)
        names = [[f"{row}[{i}]" for i in range(ranges.shape[1])] for row in ("s", "other")]
        self.state = symbols(names, trace)
        for column, (low, high) in zip(self.state.entries.T, ranges.T.tolist(), strict=True):
            if np.isfinite(low):
                trace.ranges |= dict.fromkeys(column, Interval(low, high))
        own = {
            name: Symbols(variable(name), kind, trace, is_python=True)
            for name, kind in numbers.items()
        }
        trace.ranges |= {variable(name): _COUNTS for name, kind in numbers.items() if kind is int}

        def stepped() -> list[Symbols]:
            self.rng.position = (0,)
            returned = function(self._arrays(), own, self.rng)
            return [self._fitted(*pair) for pair in zip(returned, examples, strict=True)]

        with tracing(trace):
            arrays = through_branches(trace, stepped)
        self.cost_in_numpy = (trace.computed + DRAW_COST * len(self.rng.kinds)) / TRACED
        self.results = np.hstack([each.entries.reshape(TRACED, -1) for each in arrays])

    def _arrays(self) -> list[Symbols]:
        arrays = []
        parts = _split(self.state.entries, self.examples)
        for part, example in zip(parts, self.examples, strict=True):
            if example.dtype == bool:
                arrays.append(self.state.like(part.copy()).astype(bool))
            else:
                arrays.append(self.state.like(part.copy(), example.dtype))
        return arrays

    def _fitted(self, returned: Any, example: np.ndarray) -> Symbols:
        array = self.state.wrapped(returned)
        is_widened = array.dtype.kind in "iu" and example.dtype == float
        if array.shape != (TRACED, *example.shape[1:]):
            raise Untraceable("a state that changes its shape", "Keep the replicas first.")
        if array.dtype != example.dtype and not is_widened:
            raise Untraceable(
                f"a state that changes its type from {example.dtype} to {array.dtype}",
                "Start it in the type that it will keep.",
            )
        return array

    def step(self, reader: Reader | None) -> Step:
        """Keep the first replica's part of what was traced, and write it out."""
        first, second = (list(map(real, row)) for row in self.results)
        partners = dict(zip(*self.state.entries, strict=True))
        owners = checked_owners(first, second, partners, self.rng.kinds)
        calls = {key: _first_part(call, owners) for key, call in self.rng.calls.items()}
        given = [real(x) for part in calls.values() if part for x in part[0].flat]
        if 1 in owners_of(given, owners):
            raise Mixing
        guards = self._guards(owners)
        exprs = [*first, *given, *guards.values()]
        used = set(nodes_of(exprs))
        draws = [
            x for kind in KINDS for x, its in self.rng.kinds.items() if its == kind and x in used
        ]
        read, exactly = self._read_by(reader, first)
        feeds = {before: [after] for before, after in zip(partners, first, strict=True)}
        exprs = faithful(
            [*exprs, *read], feeds=feeds, draws=draws, exactly=exactly, unbounded=feeds
        )[: len(exprs)]
        shared: dict[Expr, Expr] = {}

        def stand_in(part: Expr) -> Expr:
            return shared.setdefault(part, variable(f"shared[k, {len(shared)}]"))

        exprs = lifted(exprs, set(self.numbers), stand_in)
        after, handed_out, holds = np.split(
            np.array(exprs, object), np.cumsum([len(first), len(given)])
        )
        counts = Counter(self.rng.kinds[each] for each in draws)
        writer = Writer(draws, counts)
        rows = iter(map(writer.row_of, handed_out))
        handed: dict[Place, list[Handed]] = {}
        for (place, _), part in calls.items():
            if part is not None:
                own = np.array([next(rows) for _ in part[0].flat], int).reshape(part[0].shape)
                handed.setdefault(place, []).append(Handed(own, part[1]))
        definitions, cost = writer.source(list(after), list(holds), set(shared.values()))
        return Step(
            definitions=definitions,
            constants=np.array([*map(float.fromhex, writer.constants), 0.0]),
            table=self.trace.flat_table,
            shared=list(shared),
            draws=counts,
            scratch=counts["uniform"] + len(writer.stored),
            handed=handed,
            failures=list(guards),
            ranges=self.ranges,
            examples=self.examples,
            cost=cost,
            cost_in_numpy=self.cost_in_numpy,
        )

    def _guards(self, owners: Mapping[Expr, int]) -> dict[tuple[str, str], Expression]:
        """Join the first replica's guards that tell of the same failure."""
        joined: dict[tuple[str, str], list[Expression]] = {}
        whose = owners_of(list(self.trace.guards), owners)
        for (condition, failure), owner in zip(self.trace.guards.items(), whose, strict=True):
            if owner != 1:
                joined.setdefault(failure, []).append(condition)
        return {
            failure: reduce(lambda a, b: apply("logical_and", a, b), conditions)
            for failure, conditions in joined.items()
        }

    def _read_by(
        self, reader: Reader | None, after: list[Expression]
    ) -> tuple[list[Expression], list[Expression]]:
        """Give what the reader computes. If that is not known, give all the state as exact."""
        if reader is None:
            return [], []
        try:
            with tracing(self.trace):
                arrays = through_branches(
                    self.trace, lambda: [self.state.wrapped(reader(self._arrays()))]
                )
        except Untraceable:
            return [], after
        return entries_in(*arrays), []


def _first_part(call: Call, owners: dict[Expr, int]) -> tuple[np.ndarray, int | None] | None:
    """Give what a call hands to the first replica, and the axis along which the replicas lie.

    It gives None for a call whose result is not used. The call's other draws get their owners too.
    """
    if None not in call.results:
        for replica, arrays in call.draws.items():
            owners.update({x: replica for draws in arrays for x in draws.entries.flat})
        return (call.results[0].entries, None) if 0 in call.results else None
    arrays = call.draws[None]
    if not any(x in owners for draws in arrays for x in draws.entries.flat):
        return None
    for draws in arrays:
        _, halves = _halved(draws.entries, lambda half, k: all(owners.get(x, k) == k for x in half))
        owners.update({x: replica for replica, half in enumerate(halves) for x in half.flat})
    axis, halves = _halved(
        call.results[None].entries, lambda half, k: set(owners_of(half, owners)) <= {k, None}
    )
    return halves[0], axis


def _halved(
    entries: np.ndarray, is_own: Callable[[list[Any], int], bool]
) -> tuple[int, list[np.ndarray]]:
    """Find the first axis along which each replica's entries are its own, and split there."""
    for axis, length in enumerate(entries.shape):
        if length % TRACED == 0:
            halves = np.split(entries, TRACED, axis)
            if all(is_own(list(half.flat), replica) for replica, half in enumerate(halves)):
                return axis, halves
    raise Untraceable("draws that have no axis of the replicas", "Draw with size=(len(x), …).")
