"""One group of replicas, advanced in short chunks from one stop (a saved step) to the next."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from limitcore.engine import LANES
from limitcore.engine.streams import Source, Streams
from limitcore.errors import DivergenceError
from limitcore.inputs import Array

_CHUNK_SECONDS = 0.1
LONGEST_CHUNK = 2**15  # Bounds the tables of step sizes that a chunk computes.


class Batch(Protocol):
    """The state of a group of replicas.

    One that has `arrays`, the list of all that its steps change besides the streams, can be put
    aside between two steps and taken up again elsewhere.
    """

    def advance(self, start: int, stop: int) -> None:
        """Take the steps numbered `start` to `stop − 1`. No call crosses a save."""

    def observe(self) -> Array:
        """What is saved, as (replicas, width)."""


@dataclass(frozen=True)
class Simulation:
    start: Callable[[Streams], Batch]
    width: int
    """Numbers saved for each replica at each stop."""
    state_size: int
    """Numbers of state for each replica. It sets the size of a group and of its first chunk."""
    overflow: Callable[[int], str]
    """For a step count: where the overflow happened, and what to do about it."""
    threaded: bool = True
    """False for NumPy code that calls BLAS or a user's function, which may not be thread-safe."""
    compiled: bool = True
    """False if Python takes each step, which favours few large groups."""
    whole: bool = False
    """True if all replicas must be in one group."""
    grain: int = LANES
    """A group holds a multiple of this many replicas."""
    fixed_groups: bool = False
    """True if it holds just that many, because its replicas share one generator."""
    extendable: bool = False
    """True if a finished group's state is worth keeping, for later stops."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """How far the replicas `first` to `first + count` have come."""

    first: int
    count: int
    step: int = 0
    stops: Sequence[int] = ()
    saved: Array = field(default_factory=lambda: np.empty((0, 0, 0)))
    """(count, stops, width), for the stops that they have passed."""
    state: Sequence[NDArray[np.generic]] = ()

    def for_stops(self, stops: Sequence[int]) -> "Snapshot | None":
        """What is of use for these stops. None if it passed one by, or cannot go on to the rest."""
        passed = [stop for stop in stops if stop <= self.step]
        if not set(passed) <= set(self.stops) or (len(passed) < len(stops) and not self.state):
            return None
        return replace(self, stops=passed, saved=self.saved[:, np.searchsorted(self.stops, passed)])


class Stepper:
    """Advances one group from its snapshot, and records the group's state at each stop."""

    def __init__(
        self,
        simulation: Simulation,
        source: Source,
        stops: Sequence[int],
        snapshot: Snapshot,
        out: Array,
    ) -> None:
        """`out` receives the group's observations, as (count, stops, width)."""
        self._simulation, self._stops, self._out = simulation, stops, out
        self._group = source, snapshot.first, snapshot.count
        self._batch = simulation.start(streams := Streams(*self._group))
        own = getattr(self._batch, "arrays", None)
        self._arrays = [] if own is None else [streams.bits, *own]
        self.step, self._passed = snapshot.step, len(snapshot.stops)
        if snapshot.step:
            out[:, : self._passed] = snapshot.saved
            for array, stored in zip(self._arrays, snapshot.state, strict=True):
                array[...] = stored
        elif stops[0] == 0:
            self._record(self._batch.observe())
        rate = 1e9 if simulation.threaded and simulation.compiled else 1e6  # Numbers a second.
        numbers = max(snapshot.count, simulation.grain) * simulation.state_size
        self._chunk = _CHUNK_SECONDS * rate / numbers

    @property
    def finished(self) -> bool:
        return self._passed == len(self._stops)

    @property
    def can_pause(self) -> bool:
        return bool(self._arrays)

    def advance(self) -> int:
        """Take one chunk, and return its number of steps."""
        steps = min(self._stops[self._passed] - self.step, int(self._chunk) + 1, LONGEST_CHUNK)
        began = time.perf_counter()
        with np.errstate(all="ignore"):
            self._batch.advance(self.step, self.step + steps)
        self._chunk = steps * _CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
        if not np.isfinite(seen := self._batch.observe()).all():
            raise self._locate_overflow(self.step + steps)
        self.step += steps
        self._record(seen)
        return steps

    def _record(self, seen: Array) -> None:
        while not self.finished and self._stops[self._passed] == self.step:
            self._out[:, self._passed] = seen
            self._passed += 1

    def snapshot(self) -> Snapshot:
        """The group's progress. It is not a copy, so use it before the next chunk."""
        state = self._arrays if self._simulation.extendable or not self.finished else ()
        passed, (_, first, count) = slice(self._passed), self._group
        return Snapshot(first, count, self.step, self._stops[passed], self._out[:, passed], state)

    def _locate_overflow(self, bad: int) -> DivergenceError:
        """Replay the group, and go through the chunk that failed one step at a time."""
        batch, step, good = self._simulation.start(Streams(*self._group)), 0, self.step
        replayed = {*range(0, good, LONGEST_CHUNK), *self._stops[: self._passed]}
        for mark in sorted({*replayed, *range(good, bad + 1)} - {0}):
            with np.errstate(all="ignore"):
                batch.advance(step, mark)
                step, finite = mark, np.isfinite(batch.observe()).all(axis=1)
            if not finite.all():
                break
        replica, where = self._group[1] + int(np.argmin(finite)), self._simulation.overflow(step)
        return DivergenceError(f"Replica {replica} became infinite or NaN {where}")
