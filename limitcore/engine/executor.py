"""Map a simulation over groups of replicas, on threads and in short chunks.

Each group runs from the first step to the last before the next one starts, so memory holds the
saved points and one group's state for each thread.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from limitcore import inputs
from limitcore.engine import LANES
from limitcore.engine.streams import Source, Streams
from limitcore.errors import DivergenceError
from limitcore.inputs import Array

Progress = Callable[[float], None]
"""Called now and then, from any thread, with the share of the work that is done."""

Group = tuple[Source, int, int]
"""The arguments of `Streams`."""

_CHUNK_SECONDS = 0.1
_LONGEST_CHUNK = 2**15  # Bounds the tables of step sizes that a chunk computes.
_GROUP_VALUES = 2**20
_GROUPS_PER_THREAD = 2


class Batch(Protocol):
    """The state of a group of replicas."""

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


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return inputs.count("threads", threads, most=4096)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def split(source: Source, replicas: int, groups: int, grain: int = LANES) -> Iterator[Group]:
    """About `groups` groups of whole blocks."""
    size = grain * -(-replicas // (grain * groups))
    return ((source, first, min(size, replicas - first)) for first in range(0, replicas, size))


def simulate(
    simulation: Simulation,
    stops: Sequence[int],
    *,
    replicas: int,
    source: Source,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Observations after each of the increasing step counts `stops`: (replicas, stops, width)."""
    inputs.within_memory(replicas, len(stops), simulation.width)
    workers = thread_count(threads) if simulation.threaded else 1
    fast = simulation.threaded and simulation.compiled
    each = _GROUPS_PER_THREAD if simulation.compiled else 1
    groups = max(each * workers, -(-replicas * simulation.state_size // _GROUP_VALUES))
    if simulation.fixed_groups:
        groups = -(-replicas // simulation.grain)
    saved = np.empty((replicas, len(stops), simulation.width))
    cancelled, lock, done = threading.Event(), threading.Lock(), 0

    def run(group: Group) -> None:
        nonlocal done
        _, first, count = group
        batch, step = simulation.start(Streams(*group)), 0
        rate = 1e9 if fast else 1e6  # A first guess, in numbers of state a second.
        chunk = _CHUNK_SECONDS * rate / (max(count, simulation.grain) * simulation.state_size)
        seen = None
        for index, stop in enumerate(stops):
            while step < stop and not cancelled.is_set():
                steps, began = min(stop - step, int(chunk) + 1, _LONGEST_CHUNK), time.perf_counter()
                with np.errstate(all="ignore"):
                    batch.advance(step, step + steps)
                chunk = steps * _CHUNK_SECONDS / max(time.perf_counter() - began, 1e-6)
                seen = batch.observe()
                if not np.isfinite(seen).all():
                    raise _locate_overflow(simulation, group, stops, step, step + steps)
                step += steps
                if progress is not None:
                    with lock:
                        done += count * steps
                        progress(done / (replicas * stops[-1]))
            saved[first : first + count, index] = batch.observe() if seen is None else seen

    tasks = deque(split(source, replicas, 1 if simulation.whole else groups, simulation.grain))

    def work() -> None:
        try:
            while not cancelled.is_set() and (task := _next(tasks)):
                run(task)
        except BaseException:  # Ctrl-C too: the other threads stop after their chunk.
            cancelled.set()
            raise

    # The caller works too, so no core waits for a thread to wake. A pool that outlived the call
    # would hang a child process after a fork.
    with ThreadPoolExecutor(workers) as pool:
        helpers = [pool.submit(work) for _ in range(min(workers, len(tasks)) - 1)]
        work()
        try:
            for helper in helpers:
                helper.result()
        finally:
            cancelled.set()
    return saved


def _next(tasks: deque[Group]) -> Group | None:
    try:
        return tasks.popleft()
    except IndexError:
        return None


def _locate_overflow(
    simulation: Simulation, group: Group, stops: Sequence[int], good: int, bad: int
) -> DivergenceError:
    """Replay a group, and go through the chunk that failed one step at a time."""
    batch, step = simulation.start(Streams(*group)), 0
    marks = {
        *range(0, good, _LONGEST_CHUNK),
        *(s for s in stops if s < good),
        *range(good, bad + 1),
    }
    for mark in sorted(marks - {0}):
        with np.errstate(all="ignore"):
            batch.advance(step, mark)
        step, finite = mark, np.isfinite(batch.observe()).all(axis=1)
        if not finite.all():
            break
    replica = group[1] + int(np.argmin(finite))
    return DivergenceError(f"Replica {replica} became infinite or NaN {simulation.overflow(step)}")
