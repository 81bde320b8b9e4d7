"""Advance groups of replicas on Dask's workers.

A task takes a group some seconds further, and hands its state back. So workers hold nothing that
cannot be made again, and need no shared disk.
"""

import hashlib
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from limitcore import inputs
from limitcore.engine import waiting
from limitcore.engine.streams import Source
from limitcore.engine.walk import Simulation, Snapshot, Stepper
from limitcore.errors import InputError, LimitWarning

_LEAST_BACKLOG = 256
"""So many tasks wait, at least, because an adaptive cluster sizes itself by them."""
_LIBRARIES = ("numba", "numpy", "scipy")
_WATCH_SECONDS = 15.0
Parcel = tuple[Simulation, Source, Sequence[int], float]
"""What to simulate, its random streams, its stops, and the seconds for which one task runs."""


class Client(Protocol):
    """A `dask.distributed.Client`. Dask is optional, so its own type cannot be named."""

    status: str
    loop: object
    submit: Callable[..., Any]

    def nthreads(self) -> dict[str, int]: ...


@cache
def source_digest(*packages: str) -> str:
    """A hash of every module in these packages of ours, so that moving a module cannot hide it."""
    root = Path(__file__).parents[2]
    paths = (path for each in packages for path in sorted((root / each).rglob("*.py")))
    return hashlib.sha256(b"".join(p.read_bytes().replace(b"\r", b"") for p in paths)).hexdigest()


@cache
def code_digest() -> str:
    """A fingerprint of all that sets a simulation's numbers, but for the kind of CPU."""
    from importlib.metadata import version

    return " ".join([source_digest("limitcore", "discrete", "limits"), *map(version, _LIBRARIES)])


def threads_of(client: Client) -> int:
    if not all(hasattr(client, name) for name in ("submit", "nthreads", "status")):
        raise InputError(
            f"client must be a dask.distributed.Client, but is {inputs.shown(client)}. Make one "
            "from the scheduler's address."
        )
    with explaining(client):
        return max(sum(waiting.result_of(client.nthreads).values()), 1)


@contextmanager
def explaining(client: Client) -> Iterator[None]:
    """Dask's failures in this block, with their remedies."""
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    try:
        yield
    except InputError:
        raise
    except KilledWorker as error:
        raise InputError(
            f"One group of replicas outlived several workers: {error} Check their memory and "
            "their logs, and that limitlab is installed there."
        ) from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        raise InputError(
            "The connection to the Dask scheduler is closed or lost. Check the scheduler, connect "
            "again, and repeat the run. A study goes on from its checkpoints."
        ) from None


@contextmanager
def _watched(client: Client) -> Iterator[None]:
    """Dask waits for workers without a word, as when a queue's jobs have run out of time."""

    def watch() -> None:
        was_idle = False
        while not over.wait(_WATCH_SECONDS):
            try:
                idle = not client.nthreads()
            except Exception:  # The run itself reports a lost scheduler.
                return
            if idle and not was_idle:
                message = "The cluster has no workers. The run waits, and goes on when one joins."
                warnings.warn(message, LimitWarning, stacklevel=1)
            was_idle = idle

    over = threading.Event()
    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        over.set()


@contextmanager
def advanced(
    client: Client, parcel: Parcel, snapshots: Sequence[Snapshot], workers: int
) -> Iterator[Iterator[tuple[Snapshot, int]]]:
    """A group's new snapshot after each task, with the steps that it took, until all finish."""
    import cloudpickle
    from distributed import as_completed

    try:  # As bytes, which Dask does not search for its own collections.
        job = cloudpickle.dumps(parcel)
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise InputError(
            f"The model cannot be sent to the workers: {error}. Use formulas, or plain functions."
        ) from None
    queue, running, arriving = iter(snapshots), set(), as_completed(loop=client.loop)

    def submit(snapshot: Snapshot) -> None:
        options = {"pure": False, "priority": int(snapshot.step > 0)}
        with warnings.catch_warnings():  # The filter holds for the watching thread too.
            warnings.filterwarnings("ignore", "Sending large graph")
            future = client.submit(_advance, code_digest(), job, pickle.dumps(snapshot), **options)
        running.add(future)
        arriving.add(future)

    def results() -> Iterator[tuple[Snapshot, int]]:
        with explaining(client):
            for snapshot in islice(queue, max(4 * workers, _LEAST_BACKLOG)):
                submit(snapshot)
            for future in arriving:
                snapshot, steps = pickle.loads(waiting.result_of(future.result))
                running.remove(future)
                unfinished = len(snapshot.stops) < len(parcel[2])
                for following in [snapshot] if unfinished else islice(queue, 1):
                    submit(following)
                yield snapshot, steps

    try:
        with _watched(client):
            yield results()
    finally:
        for future in running:
            future.release()


def _advance(digest: str, job: bytes, stored: bytes) -> bytes:
    from threadpoolctl import threadpool_limits

    if digest != code_digest():
        raise InputError(
            "A worker has other versions of limitlab, NumPy, SciPy or Numba, which could "
            "change the numbers. Install the same ones everywhere."
        )
    (simulation, source, stops, seconds), snapshot = pickle.loads(job), pickle.loads(stored)
    with threadpool_limits(1):
        out = np.empty((snapshot.count, len(stops), simulation.width))
        stepper, began = Stepper(simulation, source, stops, snapshot, out), time.monotonic()
        while not stepper.finished:
            stepper.advance()
            if stepper.can_pause and time.monotonic() - began > seconds:
                break
    return pickle.dumps((stepper.snapshot(), stepper.step - snapshot.step))
