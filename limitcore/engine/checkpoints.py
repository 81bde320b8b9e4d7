"""Keep each group's progress in a file of its own, so that a run can go on after any crash."""

import io
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from limitcore.engine.streams import Source
from limitcore.engine.walk import Snapshot
from limitcore.files import read_sealed, sealed, write_whole

SECONDS = 10.0


@dataclass(eq=False)
class Checkpoints:
    folder: Path
    """It must hold the snapshots of just one model and one version of the code."""
    seconds: float
    reused: int = 0
    work: int = 0
    """The work that was reused and all the work, both in numbers of state × steps."""


_ACTIVE: ContextVar[Checkpoints | None] = ContextVar("checkpoints", default=None)


@contextmanager
def kept_in(folder: Path, seconds: float) -> Iterator[Checkpoints]:
    """Checkpoint the simulations in this block. With 0 seconds, nothing is kept or reused."""
    with active(Checkpoints(folder, seconds)) as kept:
        yield kept


@contextmanager
def active(kept: Checkpoints) -> Iterator[Checkpoints]:
    """The same, with a tally that may go on over several blocks."""
    token = _ACTIVE.set(kept if kept.seconds else None)
    try:
        yield kept
    finally:
        _ACTIVE.reset(token)


class Store:
    """The snapshots of one simulation. Those made for other stops are read, and never replaced."""

    def __init__(self, kept: Checkpoints, name: str, stops: Sequence[int]) -> None:
        self._kept, self._folder, self.seconds = kept, kept.folder / name, kept.seconds
        self._stops, self._mark = stops, zlib.crc32(np.array(stops, np.int64).tobytes())

    def usable(self, replicas: int) -> list[Snapshot]:
        """Snapshots, in order and disjoint. A finished one may reach beyond the replicas."""
        stops, stored = self._stops, filter(None, map(read, self._folder.glob("*.npz")))
        fitting = filter(None, (snapshot.for_stops(stops) for snapshot in stored))
        found, reached = [], 0
        for snapshot in sorted(
            fitting, key=lambda snapshot: (snapshot.first, -snapshot.count * snapshot.step)
        ):
            inside = snapshot.first + snapshot.count <= replicas or len(snapshot.stops) == len(
                stops
            )
            if reached <= snapshot.first < replicas and inside:
                found.append(snapshot)
                reached = snapshot.first + snapshot.count
        return found

    def keep(self, snapshot: Snapshot) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write(self._folder / f"{snapshot.first}+{snapshot.count}-{self._mark:08x}.npz", snapshot)

    def tally(self, reused: int, work: int) -> None:
        self._kept.reused += reused
        self._kept.work += work


def active_store(source: Source, width: int, stops: Sequence[int]) -> Store | None:
    if (kept := _ACTIVE.get()) is None:
        return None
    return Store(kept, f"{source.purpose}-{source.seed}-{source.rung}-{width}", stops)


def write(path: Path, snapshot: Snapshot) -> None:
    place = np.array([snapshot.first, snapshot.count, snapshot.step, *snapshot.stops], np.int64)
    np.savez(buffer := io.BytesIO(), place, snapshot.saved, *snapshot.state)
    write_whole(path, sealed(path, buffer.getvalue()))


def read(path: Path) -> Snapshot | None:
    """A damaged file's work is done again. The archive's own checksums miss its headers."""
    if (data := read_sealed(path)) is None:
        return None
    with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
        place, saved, *state = (arrays[f"arr_{i}"] for i in range(len(arrays.files)))
    first, count, step, *stops = place.tolist()
    return Snapshot(first, count, step, stops, saved, state)
