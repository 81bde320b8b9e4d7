"""A value for each rung of a ladder, which is worked out only when it is first needed."""

from collections.abc import Callable, Sequence
from typing import TypeVar, overload

Value = TypeVar("Value")
Other = TypeVar("Other")


class PerRung(Sequence[Value]):
    """A rung that was measured before is never asked for, so its limit is not simulated again."""

    def __init__(self, count: int, make: Callable[[int], Value]) -> None:
        self._rungs = range(count)
        self._make = make
        self._made: dict[int, Value] = {}

    def __len__(self) -> int:
        return len(self._rungs)

    @overload
    def __getitem__(self, index: int) -> Value: ...

    @overload
    def __getitem__(self, index: slice) -> list[Value]: ...

    def __getitem__(self, index: int | slice) -> Value | list[Value]:
        if isinstance(index, slice):
            return [self[rung] for rung in self._rungs[index]]
        rung = self._rungs[index]
        if rung not in self._made:
            self._made[rung] = self._make(rung)
        return self._made[rung]


def each_rung(function: Callable[[Value], Other], values: Sequence[Value]) -> PerRung[Other]:
    """Apply a function to the value of each rung, when that rung is needed."""
    return PerRung(len(values), lambda rung: function(values[rung]))


def each_distinct(function: Callable[[Value], Other], values: Sequence[Value]) -> PerRung[Other]:
    """Do the same, but let rungs that hold the very same value share the work."""
    made: dict[int, tuple[Value, Other]] = {}

    def once(value: Value) -> Other:
        if id(value) not in made:
            made[id(value)] = value, function(value)  # The value is kept, so its id stays its own.
        return made[id(value)][1]

    return each_rung(once, values)
