"""Two stand-ins for `rng`: one while a function is traced, and one while its kernel is checked.

They number the calls alike, so the second can hand out what the kernel drew for each.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from limitcore.expressions.graph import Expr
from limitcore.tracing.array import Symbols, symbols
from limitcore.tracing.noise import BUILD, Laws, Shape
from limitcore.tracing.trace import Trace, Untraceable

Place = tuple[int, ...]
"""A call's number. One that a single replica makes follows the number of that replica's turn."""
METHODS = {name for name in vars(Laws) if not name.startswith("_")}


@dataclass(eq=False)
class Call:
    """What one call of a method gave while it was traced."""

    results: dict[int | None, Symbols] = field(default_factory=dict)
    """For each replica that made the call on its own, or under None if it was made for all."""
    draws: dict[int | None, list[Symbols]] = field(default_factory=dict)
    """The basic draws behind each result. Their first axes are the result's."""


class Counting:
    """It knows which call comes next, and whether that is for one replica alone."""

    position: Place = (0,)
    replica: int | None = None

    def one_by_one(self, count: int) -> Iterator[int]:
        """Give each replica a turn, in which its calls are numbered from 0."""
        turn = self.next_place()
        after = self.position
        for self.replica in range(count):
            self.position = (*turn, 0)
            yield self.replica
        self.position = after
        self.replica = None

    def next_place(self) -> Place:
        place = self.position
        self.position = (*place[:-1], place[-1] + 1)
        return place


class Traced(Counting):
    """The generator that a function gets with symbols."""

    def __init__(self, trace: Trace) -> None:
        self.calls: dict[tuple[Place, Shape], Call] = {}
        self.kinds: dict[Expr, str] = {}
        """The basic draws, each with its law."""
        self._trace = trace

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name not in METHODS:
            raise Untraceable(f"rng.{name}", BUILD)
        return partial(self._call, name)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if not isinstance(x, Symbols):
            raise Untraceable("an ordinary array that is shuffled in place", "Use permutation.")
        x[...] = self.permutation(x, axis)

    def _call(self, name: str, *given: Any, **options: Any) -> Any:
        """Another branch of the function may make the same call, and then shares its draws."""
        place = self.next_place()
        draws: list[Symbols] = []

        def draw(kind: str, shape: Shape) -> Symbols:
            self._trace.spend(count := int(np.prod(shape)))
            stem = f"{kind} {len(draws)} of call {place} of {self.replica} with shape {shape}"
            fresh = symbols([f"{stem}: {i}" for i in range(count)], self._trace).reshape(shape)
            self.kinds |= dict.fromkeys(fresh.entries.flat, kind)
            draws.append(fresh)
            return fresh.copy()

        if options.get("out") is not None and name != "permuted":
            raise Untraceable(f"rng.{name} with out=", "Use its result.")
        like = Symbols(0.0, float, self._trace)
        result = like.wrapped(getattr(Laws(draw, like), name)(*given, **options))
        call = self.calls.setdefault((place, result.shape), Call())
        call.draws.setdefault(self.replica, []).extend(draws)
        reached = like.like(self._trace.reached, bool)
        earlier = call.results.get(self.replica, result)
        call.results[self.replica] = np.where(reached, result, earlier)  # type: ignore[assignment]
        return result


@dataclass(frozen=True, eq=False)
class Handed:
    """Where a kernel keeps the numbers that one call gives to a replica."""

    rows: np.ndarray
    """In the shape that the call would have with one replica."""
    axis: int | None
    """Along which the replicas lie. It is None if each makes the call on its own."""


class Replay(Counting, np.random.Generator):
    """NumPy's own generator, but with the values that a kernel drew.

    So the types, the shapes and the errors are NumPy's, and not those of our imitation.
    """

    def __init__(self, handed: dict[Place, list[Handed]], numbers: np.ndarray) -> None:
        """`numbers` has a row for each replica."""
        np.random.Generator.__init__(self, np.random.SFC64(0))
        self._handed = handed
        self._numbers = numbers
        self._real = np.random.Generator(self.bit_generator)

    def __getattribute__(self, name: str) -> Any:
        if name in METHODS:
            return partial(super().__getattribute__("_call"), name)
        return super().__getattribute__(name)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        x[...] = self.permutation(x, axis)

    def _call(self, name: str, *given: Any, **options: Any) -> Any:
        real = getattr(self._real, name)(*given, **options)
        for handed in self._handed.get(self.next_place(), ()):
            values = self._values(handed)
            if values.shape != np.shape(real):
                continue
            if not isinstance(real, np.ndarray):
                return type(real)(values)
            real[...] = values
        return real

    def _values(self, handed: Handed) -> np.ndarray:
        if handed.axis is None:
            return self._numbers[self.replica, handed.rows]
        shape = list(handed.rows.shape)
        shape[handed.axis] *= len(self._numbers)
        return np.moveaxis(self._numbers[:, handed.rows], 0, handed.axis).reshape(shape)
