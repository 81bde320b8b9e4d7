"""Map a simulation over groups of replicas, on threads or on a cluster.

Each group runs from the first step to the last before the next one starts, so memory holds the
saved points and one group's state for each thread.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from limitcore import inputs
from limitcore.engine import checkpoints, cluster
from limitcore.engine.streams import Source
from limitcore.engine.walk import Piece, Simulation, Walk
from limitcore.inputs import Array

Progress = Callable[[float], None]
"""Called now and then, from any thread, with the share of the work that is done."""

_GROUP_VALUES = 2**20
_GROUPS_PER_THREAD = 2
_PORTABLE_WORK, _PORTABLE_BLOCKS = 3e9, 8
"""A long run is cut into groups of a few seconds, down to this many blocks, for later workers."""


class Execution(TypedDict, total=False):
    """Where a simulation runs, and whom it tells. None of it changes the numbers."""

    threads: int | None
    client: cluster.Client | None
    progress: Progress | None


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return inputs.count("threads", threads, most=4096)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def simulate(
    simulation: Simulation,
    stops: Sequence[int],
    *,
    replicas: int,
    source: Source,
    threads: int | None = None,
    progress: Progress | None = None,
    client: Any = None,
) -> Array:
    """Observations after each of the increasing step counts `stops`: (replicas, stops, width)."""
    inputs.within_memory(replicas, len(stops), simulation.width)
    workers = thread_count(threads) if simulation.threaded else 1
    workers = workers if client is None else cluster.threads_of(client)
    shelf = checkpoints.shelf(source, simulation.width, stops)
    steps = stops[-1] if shelf or client is not None else 0
    size = _group_size(simulation, replicas, workers, steps)
    saved = np.empty((replicas, len(stops), simulation.width))
    job, waiting = _Job(simulation, source, stops, saved, progress, shelf), []
    for piece in _pieces(shelf.usable(replicas) if shelf else [], replicas, size):
        job.count(min(piece.count, replicas - piece.first) * min(piece.step, stops[-1]))
        if len(piece.stops) < len(stops):
            waiting.append(piece)
        else:
            job.collect(piece)
    if shelf:
        shelf.tally(job.done * simulation.state_size, replicas * stops[-1] * simulation.state_size)
    waiting.sort(key=lambda piece: -piece.step)
    if client is None:
        job.on_threads(deque(waiting), workers)
    else:
        job.on_cluster(waiting, client, workers)
    return saved


def _group_size(simulation: Simulation, replicas: int, workers: int, steps: int) -> int:
    """`steps` is 0 unless the groups may outlive these workers."""
    grain, values = simulation.grain, replicas * simulation.state_size
    if simulation.whole or simulation.fixed_groups:
        return replicas if simulation.whole else grain
    groups = max(
        workers * (_GROUPS_PER_THREAD if simulation.compiled else 1),
        -(-values // _GROUP_VALUES),
        min(int(values * steps / _PORTABLE_WORK), replicas // (grain * _PORTABLE_BLOCKS)),
    )
    return grain * -(-replicas // (grain * groups))


def _pieces(stored: Sequence[Piece], replicas: int, size: int) -> list[Piece]:
    """The stored pieces, and fresh ones in the gaps between them."""
    found, reached = [], 0
    for piece in (*stored, None):
        end = replicas if piece is None else piece.first
        found += [Piece(first, min(size, end - first)) for first in range(reached, end, size)]
        if piece is not None:
            found.append(piece)
            reached = piece.first + piece.count
    return found


@dataclass(eq=False)
class _Job:
    simulation: Simulation
    source: Source
    stops: Sequence[int]
    saved: Array
    progress: Progress | None
    shelf: checkpoints.Shelf | None

    def __post_init__(self) -> None:
        self.done, self._lock, self._cancelled = 0, threading.Lock(), threading.Event()

    def count(self, replica_steps: int) -> None:
        with self._lock:
            self.done += replica_steps
            if self.progress is not None and replica_steps:
                self.progress(self.done / (len(self.saved) * self.stops[-1]))

    def _rows(self, piece: Piece) -> Array:
        return self.saved[piece.first : piece.first + piece.count]

    def collect(self, piece: Piece) -> None:
        rows = self._rows(piece)
        rows[:] = piece.saved[: len(rows)]

    def on_cluster(self, pieces: Sequence[Piece], client: Any, workers: int) -> None:
        seconds = self.shelf.seconds if self.shelf else checkpoints.SECONDS
        parcel = self.simulation, self.source, self.stops, seconds
        with cluster.advanced(client, parcel, pieces, workers) as results:
            for piece, steps in results:
                if self.shelf:
                    self.shelf.keep(piece)
                if len(piece.stops) == len(self.stops):
                    self.collect(piece)
                self.count(piece.count * steps)

    def on_threads(self, pieces: deque[Piece], workers: int) -> None:
        # The caller works too, so no core waits for a thread to wake. But Ctrl-C strikes it
        # in the middle of a chunk, where its state could not be kept.
        caller = self.shelf is None
        # A pool that outlived the call would hang a child process after a fork.
        with ThreadPoolExecutor(workers) as pool:
            try:
                count = min(workers, len(pieces)) - caller
                helpers = [pool.submit(self._work, pieces) for _ in range(count)]
                if caller:
                    self._work(pieces)
                for helper in helpers:
                    helper.result()
            finally:
                self._cancelled.set()

    def _work(self, pieces: deque[Piece]) -> None:
        try:
            while not self._cancelled.is_set() and (piece := _next(pieces)):
                self._walk(piece)
        except BaseException:  # The other threads stop after their chunk.
            self._cancelled.set()
            raise

    def _walk(self, piece: Piece) -> None:
        walk = Walk(self.simulation, self.source, self.stops, piece, self._rows(piece))
        kept = time.monotonic()
        while not (walk.finished or self._cancelled.is_set()):
            self.count(piece.count * walk.advance())
            if self.shelf and walk.can_pause and time.monotonic() - kept > self.shelf.seconds:
                self.shelf.keep(walk.piece())
                kept = time.monotonic()
        if self.shelf and (walk.finished or (walk.can_pause and walk.step)):
            self.shelf.keep(walk.piece())


def _next(pieces: deque[Piece]) -> Piece | None:
    try:
        return pieces.popleft()
    except IndexError:
        return None
