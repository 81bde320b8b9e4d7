"""The four methods of a user's own algorithm, with `step` compiled.

The other methods run in NumPy, at the start and at the saves. So does the first step, after which a
state has the types that it will keep.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from discrete.groups import Group, Watched
from discrete.protocol import SizedAlgorithm
from discrete.states import Form, assembled, form_of, leaves_of
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.tracing.array import entries_in
from limitcore.tracing.captured import captured
from limitcore.tracing.step import Step, rows_of, trace_step
from limitcore.tracing.stepping import Lanes
from limitcore.tracing.trace import Untraceable

_TRIED = (7, 251)
_ARRAYS = "Make the state an array, a tuple or a dict of arrays, each with the replicas first."


@dataclass(frozen=True, eq=False)
class Clocked:
    """What functionals need at each step."""

    recorder: Recorder
    origin: int
    times: Array
    """From the step `origin` on, at which the time is 0."""


@dataclass(frozen=True, eq=False)
class CompiledAlgorithm:
    """The arrays of its state are the user's, and then any records of functionals."""

    algorithm: SizedAlgorithm
    last_step: int
    clocked: Clocked | None

    @cached_property
    def step(self) -> Step:
        """Trace it, or raise `Untraceable`."""
        arrays = leaves_of(self._first_state)
        numbers: dict[str, type] = {"n": int}
        if self.clocked:
            arrays.append(np.zeros((len(arrays[0]), self.clocked.recorder.width)))
            numbers |= {"t": float, "dt": float}
        held = captured(self.algorithm.algorithm)
        seen = {"shared": _shares_memory(arrays), "written": False}
        step = trace_step(partial(self._watched, seen), arrays, numbers, self._read)
        if all(seen.values()):  # A kernel keeps the state's arrays apart.
            raise Untraceable(
                "an array that is twice in the state, and changes in place", "Copy it."
            )
        if held != captured(self.algorithm.algorithm):
            raise _changes_itself()
        return step

    @cached_property
    def form(self) -> Form:
        return form_of(self._first_state)

    def stepped(self, arrays: list[Any], numbers: Mapping[str, Any], rng: Any) -> list[Any]:
        sized, n = self.algorithm, numbers["n"]
        state = sized.step(assembled(self.form, iter(arrays)), n, rng)
        if form_of(state) != self.form:
            raise Untraceable("a state that changes its form", "Return it as step got it.")
        if not self.clocked:
            return leaves_of(state)
        x = np.add(sized.algorithm.rescale(state, n, sized.size), -0.0).reshape(len(arrays[0]), -1)
        records = self.clocked.recorder.stepped(arrays[-1], numbers["t"], numbers["dt"], x)
        return [*leaves_of(state), records]

    def _watched(
        self, seen: dict[str, bool], arrays: list[Any], numbers: Mapping[str, Any], rng: Any
    ) -> list[Any]:
        """Step on symbols. Note if that writes to the state, or leaves two of its arrays as one."""
        before = entries_in(*arrays)
        returned = self.stepped(arrays, numbers, rng)
        seen["written"] |= before != entries_in(*arrays)
        seen["shared"] |= _shares_memory([getattr(each, "entries", each) for each in returned])
        return returned

    def numbers(self, counts: np.ndarray) -> dict[str, Array]:
        if not self.clocked:
            return {"n": counts}
        now, before = (
            self.clocked.times[np.maximum(counts - self.clocked.origin - back, 0)]
            for back in (0, 1)
        )
        return {"n": counts, "t": now, "dt": now - before}

    def _read(self, arrays: list[Any]) -> Any:
        sized = self.algorithm
        state = assembled(self.form, iter(arrays))
        return sized.algorithm.rescale(state, self.last_step, sized.size)

    @cached_property
    def _first_state(self) -> Any:
        """Give the state after one step, of an algorithm that keeps nothing outside its state."""
        held = set()
        for seed, replicas in enumerate(_TRIED):
            rng = np.random.default_rng(seed)
            with np.errstate(all="ignore"):
                state = self.algorithm.step(self.algorithm.start(replicas, rng), 1, rng)
            for leaf in leaves_of(state):
                if type(leaf) is not np.ndarray or leaf.shape[:1] != (replicas,):
                    raise Untraceable(f"a state that holds a {type(leaf).__name__}", _ARRAYS)
                if leaf.dtype.kind not in "biu" and leaf.dtype != np.float64:
                    raise Untraceable(f"the type {leaf.dtype}", "Use float64 or whole numbers.")
            held.add(captured(self.algorithm.algorithm))
        if len(held) > 1:
            raise _changes_itself()
        return state


def _shares_memory(arrays: list[Any]) -> bool:
    return any(np.shares_memory(*pair) for pair in combinations(arrays, 2))


def _changes_itself() -> Untraceable:
    return Untraceable(
        "methods that change the algorithm itself, or take noise from outside rng",
        "Keep all that changes in the state, and draw from rng.",
    )


class CompiledGroup:
    """It steps on lanes, and hands the state to a group in NumPy to be observed."""

    def __init__(
        self,
        compiled: CompiledAlgorithm,
        in_numpy: Callable[[Streams], Group | Watched],
        streams: Streams,
    ) -> None:
        self._compiled = compiled
        self._outer = in_numpy(streams)
        self._group = self._outer.group if isinstance(self._outer, Watched) else self._outer
        self._seen = self._outer.observe()
        with np.errstate(all="ignore"):
            self._outer.advance(0, 1)
        self.lanes = Lanes(compiled.step, self._rows(), streams)
        self.arrays = self.lanes.arrays

    def advance(self, start: int, stop: int) -> None:
        origin = self._compiled.clocked.origin if self._compiled.clocked else 0
        if max(start, 1) <= origin < stop:
            self._take(start, origin)
            self._hand_over(origin)
            assert isinstance(self._outer, Watched)
            self._outer.begin()
            self.lanes.set_rows(self._rows())
            start = origin
        self._take(start, stop)
        self._group.n = stop
        if stop in self._group.stops:
            self._hand_over(stop)
        self._seen = self._outer.observe()

    def observe(self) -> Array:
        return self._seen

    def _take(self, start: int, stop: int) -> None:
        counts = np.arange(max(start, 1), stop) + 1
        if len(counts):
            self.lanes.advance(int(counts[0]) - 2, len(counts), self._compiled.numbers(counts))

    def _rows(self) -> Array:
        state = self._group.state
        arrays = leaves_of(state)
        if isinstance(self._outer, Watched):
            arrays.append(self._outer.records)
        kinds = [(np.shape(each)[1:], np.asarray(each).dtype) for each in arrays]
        traced = [(each.shape[1:], each.dtype) for each in self._compiled.step.examples]
        if form_of(state) != self._compiled.form or kinds != traced:
            raise Untraceable("a state whose form or type depends on its noise", _ARRAYS)
        return rows_of(arrays)

    def _hand_over(self, n: int) -> None:
        arrays = iter(self._compiled.step.arrays_of(self.lanes.rows()))
        self._group.state = assembled(self._compiled.form, arrays)
        self._group.n = n
        if isinstance(self._outer, Watched):
            self._outer.records = next(arrays)
