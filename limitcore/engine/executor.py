"""Map a simulation over groups of replicas, on threads or on a cluster.

Each group runs from the first step to the last before the next one starts, so memory holds the
saved points and one group's state for each thread.
"""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import TypedDict

import numpy as np

from limitcore import inputs
from limitcore.engine import checkpoints, cluster, waiting
from limitcore.engine.streams import Source
from limitcore.engine.walk import Simulation, Snapshot, Stepper
from limitcore.inputs import Array

Progress = Callable[[float], None]
"""Called now and then, from any thread, with the share of the work that is done."""

_GRACE_SECONDS = 0.5
"""After Ctrl-C, for the threads to end their chunks. One that is compiling takes longer."""
_DEFAULT_THREADS: ContextVar[int | None] = ContextVar("threads", default=None)
_GROUP_VALUES = 2**20
_GROUPS_PER_THREAD = 2
_PORTABLE_WORK, _PORTABLE_BLOCKS = 3e9, 8
"""A long run is cut into groups of a few seconds, down to this many blocks, for later workers."""


class Execution(TypedDict, total=False):
    """Where a simulation runs, and whom it tells. None of it changes the numbers."""

    threads: int | None
    client: cluster.Client | None
    progress: Progress | None


class RunOptions(Execution, total=False):
    compiled: bool


def stages(progress: Progress | None, costs: Sequence[float]) -> list[Progress]:
    """A `Progress` for each stage of a job, which reports the share of the whole."""
    done = np.cumsum([0, *costs]) / np.sum(costs)

    def report(first: float, last: float, share: float) -> None:
        if progress is not None:
            progress(first + share * (last - first))

    return [partial(report, *pair) for pair in pairwise(done)]


@contextmanager
def default_threads(threads: int | None) -> Iterator[None]:
    """Within the block, work that names no number of threads takes this many."""
    token = _DEFAULT_THREADS.set(thread_count(threads))
    try:
        yield
    finally:
        _DEFAULT_THREADS.reset(token)


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return inputs.count("threads", threads, most=4096)
    if default := _DEFAULT_THREADS.get():
        return default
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
    client: cluster.Client | None = None,
) -> Array:
    """Observations after each of the increasing step counts `stops`: (replicas, stops, width)."""
    inputs.within_memory(replicas, len(stops), simulation.width)
    workers = thread_count(threads) if simulation.threaded else 1
    workers = workers if client is None else cluster.threads_of(client)
    store = checkpoints.active_store(source, simulation.width, stops)
    steps = stops[-1] if store or client is not None else 0
    size = _group_size(simulation, replicas, workers, steps)
    saved = np.empty((replicas, len(stops), simulation.width))
    job, unfinished = _Job(simulation, source, stops, saved, progress, store), []
    for snapshot in _with_gaps_filled(store.usable(replicas) if store else [], replicas, size):
        job.count(min(snapshot.count, replicas - snapshot.first) * min(snapshot.step, stops[-1]))
        if len(snapshot.stops) < len(stops):
            unfinished.append(snapshot)
        else:
            job.collect(snapshot)
    if store:
        store.tally(job.done * simulation.state_size, replicas * stops[-1] * simulation.state_size)
    unfinished.sort(key=lambda snapshot: -snapshot.step)
    if client is None:
        job.on_threads(unfinished, workers)
    else:
        job.on_cluster(unfinished, client, workers)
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


def _with_gaps_filled(stored: Sequence[Snapshot], replicas: int, size: int) -> list[Snapshot]:
    """The stored snapshots, and fresh ones in the gaps between them."""
    found, reached = [], 0
    for snapshot in (*stored, None):
        end = replicas if snapshot is None else snapshot.first
        found += [Snapshot(first, min(size, end - first)) for first in range(reached, end, size)]
        if snapshot is not None:
            found.append(snapshot)
            reached = snapshot.first + snapshot.count
    return found


@dataclass(eq=False)
class _Job:
    simulation: Simulation
    source: Source
    stops: Sequence[int]
    saved: Array
    progress: Progress | None
    store: checkpoints.Store | None

    def __post_init__(self) -> None:
        self.done, self._lock, self._cancelled = 0, threading.Lock(), threading.Event()

    def count(self, replica_steps: int) -> None:
        with self._lock:
            self.done += replica_steps
            if self.progress is not None and replica_steps and not self._cancelled.is_set():
                self.progress(self.done / (len(self.saved) * self.stops[-1]))

    def _rows(self, snapshot: Snapshot) -> Array:
        return self.saved[snapshot.first : snapshot.first + snapshot.count]

    def collect(self, snapshot: Snapshot) -> None:
        rows = self._rows(snapshot)
        rows[:] = snapshot.saved[: len(rows)]

    def on_cluster(
        self, snapshots: Sequence[Snapshot], client: cluster.Client, workers: int
    ) -> None:
        seconds = self.store.seconds if self.store else checkpoints.SECONDS
        parcel = self.simulation, self.source, self.stops, seconds
        with cluster.advanced(client, parcel, snapshots, workers) as results:
            for snapshot, steps in results:
                if self.store:
                    self.store.keep(snapshot)
                if len(snapshot.stops) == len(self.stops):
                    self.collect(snapshot)
                self.count(snapshot.count * steps)

    def on_threads(self, snapshots: list[Snapshot], workers: int) -> None:
        # The caller works too, so no core waits for a thread to wake. But Ctrl-C strikes it
        # in the middle of a chunk, where its state could not be kept.
        caller, queue = self.store is None, iter(snapshots)  # Threads can share a list's iterator.
        # A pool that outlived the call would hang a child process after a fork.
        pool, grace = waiting.threads(workers), math.inf
        helpers: list[Future[None]] = []
        try:
            for _ in range(min(workers, len(snapshots)) - caller):
                helpers.append(pool.submit(self._work, queue))
            if caller:
                self._work(queue)
            for helper in waiting.as_completed(helpers):
                helper.result()
        except KeyboardInterrupt:
            grace = _GRACE_SECONDS
            raise
        finally:
            self._cancelled.set()
            waiting.until_done(helpers, grace)
            pool.shutdown(wait=all(helper.done() for helper in helpers))

    def _work(self, queue: Iterator[Snapshot]) -> None:
        try:
            while not self._cancelled.is_set() and (snapshot := next(queue, None)):
                self._run_group(snapshot)
        except BaseException:  # The other threads stop after their chunk.
            self._cancelled.set()
            raise

    def _run_group(self, snapshot: Snapshot) -> None:
        stepper = Stepper(self.simulation, self.source, self.stops, snapshot, self._rows(snapshot))
        kept = time.monotonic()
        while not (stepper.finished or self._cancelled.is_set()):
            self.count(snapshot.count * stepper.advance())
            if self.store and stepper.can_pause and time.monotonic() - kept > self.store.seconds:
                self.store.keep(stepper.snapshot())
                kept = time.monotonic()
        if self.store and (stepper.finished or (stepper.can_pause and stepper.step)):
            self.store.keep(stepper.snapshot())
