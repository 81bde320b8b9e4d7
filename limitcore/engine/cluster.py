"""Walk groups on Dask's workers.

A task takes a group some seconds further, and hands its state back. So workers hold nothing that
cannot be made again, and need no shared disk.
"""

import hashlib
import pickle
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from limitcore import inputs
from limitcore.engine.walk import Piece, Walk
from limitcore.errors import InputError

_LEAST_BACKLOG = 256
"""Of tasks. An adaptive cluster sizes itself by them."""
_SIMULATING = ("limitcore", "discrete", "limits")
_LIBRARIES = ("numba", "numpy", "scipy", "sympy")


@cache
def code_digest() -> str:
    """Of all that sets a simulation's numbers, but for the kind of CPU."""
    from importlib.metadata import version

    root = Path(__file__).parents[2]
    sources = (path for package in _SIMULATING for path in sorted((root / package).rglob("*.py")))
    text = b"".join(path.read_bytes().replace(b"\r", b"") for path in sources)
    return hashlib.sha256(text + " ".join(map(version, _LIBRARIES)).encode()).hexdigest()


def threads_of(client: Any) -> int:
    if not all(hasattr(client, name) for name in ("submit", "nthreads")):
        raise InputError(
            f"client must be a dask.distributed.Client, but is {inputs.shown(client)}. Make one "
            "from the scheduler's address."
        )
    return max(sum(client.nthreads().values()), 1)


@contextmanager
def advanced(
    client: Any, parcel: tuple[Any, ...], pieces: Sequence[Piece], workers: int
) -> Iterator[Iterator[tuple[Piece, int]]]:
    """Each piece whenever it has moved on, with the steps that it took, until all are finished."""
    import cloudpickle
    from distributed import KilledWorker, as_completed
    from distributed.client import FutureCancelledError

    try:  # As bytes, which Dask does not search for its own collections.
        job = cloudpickle.dumps(parcel)
    except (TypeError, ValueError, pickle.PicklingError) as error:
        raise InputError(
            f"The model cannot be sent to the workers: {error}. Use formulas, or plain functions."
        ) from None
    waiting, running, arriving = iter(pieces), set(), as_completed(loop=client.loop)

    def submit(piece: Piece) -> None:
        options = {"pure": False, "priority": int(piece.step > 0)}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of a large task.
            future = client.submit(_advance, code_digest(), job, pickle.dumps(piece), **options)
        running.add(future)
        arriving.add(future)

    def results() -> Iterator[tuple[Piece, int]]:
        for piece in islice(waiting, max(4 * workers, _LEAST_BACKLOG)):
            submit(piece)
        for future in arriving:
            piece, steps = pickle.loads(future.result())
            running.remove(future)
            for following in [piece] if len(piece.stops) < len(parcel[2]) else islice(waiting, 1):
                submit(following)
            yield piece, steps

    try:
        yield results()
    except KilledWorker as error:
        raise InputError(
            f"One group of replicas outlived several workers: {error} Check their memory and "
            "their logs, and that limitlab is installed there."
        ) from None
    except FutureCancelledError as error:
        raise InputError(f"The cluster dropped the work: {error} Check the scheduler.") from None
    finally:
        for future in running:
            future.release()


def _advance(digest: str, job: bytes, stored: bytes) -> bytes:
    from threadpoolctl import threadpool_limits

    if digest != code_digest():
        raise InputError(
            "A worker has other versions of limitlab, NumPy, SciPy, SymPy or Numba, which could "
            "change the numbers. Install the same ones everywhere."
        )
    (simulation, source, stops, seconds), piece = pickle.loads(job), pickle.loads(stored)
    with threadpool_limits(1):
        out = np.empty((piece.count, len(stops), simulation.width))
        walk, began = Walk(simulation, source, stops, piece, out), time.monotonic()
        while not walk.finished:
            walk.advance()
            if walk.can_pause and time.monotonic() - began > seconds:
                break
    return pickle.dumps((walk.piece(), walk.step - piece.step))
