"""Store finished work once: a checkpoint gives up the numbers that the study's data file holds.

A checkpoint's array is read as a table with a row for each replica. A column that is also one of
the data file's is replaced by its address there. Columns are matched by their contents, so this
needs to know nothing of any algorithm.
"""

import hashlib
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limitcore.engine import LANES, checkpoints
from limitcore.engine.walk import Snapshot
from limitcore.files import read_sealed, sealed, write_whole
from limitlab.store import netcdf, set_aside
from limitlab.store.results_json import data_file

_COMPACT = "compact"
"""The folder beside the whole checkpoints, in which the engine does not look."""
_OWN = -1
"""The address of a column that the data file lacks."""


def compact(folder: Path, out: Path, name: str) -> None:
    """Replace the checkpoints in `folder` by compact ones, now that study `name` has its data."""
    for path in list(folder.glob("*/*.npz")):
        if snapshot := checkpoints.read(path):
            target = path.parent / _COMPACT / path.name
            data = netcdf.read_columns(out / data_file(name), snapshot.first, snapshot.count)
            contents = sealed(target, _packed(snapshot, data, name))
            # That of a larger run may lean on data which have since been set aside.
            is_smaller = target.exists() and target.stat().st_size < len(contents)
            earlier = _unpacked(target, out) if is_smaller else None
            if earlier is None or earlier.step < snapshot.step:
                target.parent.mkdir(exist_ok=True)
                write_whole(target, contents)
        path.unlink()


def expand(folder: Path, out: Path) -> None:
    """Make the compact checkpoints in `folder` whole. The work of any that fails is done again."""
    for path in folder.glob(f"*/{_COMPACT}/*.npz"):
        whole = path.parents[1] / path.name
        if not whole.exists() and (snapshot := _unpacked(path, out)):
            checkpoints.write(whole, snapshot)


def _packed(snapshot: Snapshot, data: NDArray[Any], name: str) -> bytes:
    """Write the snapshot without those columns that are among the rows of `data`."""
    count = snapshot.count
    known = {hash(column.tobytes()): address for address, column in enumerate(data)}
    whole = [snapshot.saved, *snapshot.state]
    parts: dict[str, Any] = {}
    checksum = hashlib.sha256()
    for i, array in enumerate(whole):
        columns = _as_columns(array, count)
        addresses = np.full(len(columns), _OWN)
        for j, column in enumerate(columns[:, :count]):
            address = known.get(hash(column.tobytes()), _OWN)
            if address != _OWN and array.dtype == data.dtype:
                addresses[j] = address
                checksum.update(column.tobytes())
        parts[f"addresses {i}"] = addresses
        parts[f"own {i}"] = columns[addresses == _OWN, :count]
        parts[f"padding {i}"] = columns[:, count:]
    about = {
        "study": name,
        "place": list(map(int, [snapshot.first, count, snapshot.step, *snapshot.stops])),
        "shapes": [array.shape for array in whole],
        "checksum": checksum.hexdigest(),
    }
    np.savez(buffer := io.BytesIO(), about=json.dumps(about), **parts)
    return zlib.compress(buffer.getvalue(), level=1)  # Counts of steps shrink, and little else.


def _unpacked(path: Path, out: Path) -> Snapshot | None:
    """Give the whole snapshot, or None if it is damaged or no data file has its columns."""
    if (contents := read_sealed(path)) is None:
        return None
    with np.load(io.BytesIO(zlib.decompress(contents)), allow_pickle=False) as archive:
        parts = dict(archive)
    about = json.loads(parts["about"].item())
    first, count, step, *stops = about["place"]
    addresses = [parts[f"addresses {i}"] for i in range(len(about["shapes"]))]
    wanted = np.concatenate([each[each != _OWN] for each in addresses])
    for candidate in _candidates(out, about["study"], first, count, wanted):
        if hashlib.sha256(candidate.tobytes()).hexdigest() == about["checksum"]:
            break
    else:
        return None

    arrays = []
    for i, shape in enumerate(about["shapes"]):
        is_own = addresses[i] == _OWN
        taken, candidate = np.split(candidate, [np.count_nonzero(~is_own)])
        columns = np.empty((len(is_own), count), parts[f"own {i}"].dtype)
        columns[is_own] = parts[f"own {i}"]
        columns[~is_own] = taken
        arrays.append(_from_columns(np.hstack([columns, parts[f"padding {i}"]]), shape, count))
    return Snapshot(first, count, step, stops, arrays[0], arrays[1:])


def _candidates(
    out: Path, name: str, first: int, count: int, addresses: NDArray[np.intp]
) -> Iterator[NDArray[Any]]:
    """Give the columns at these addresses, from the study's data and then from its earlier data."""
    if not len(addresses):
        yield np.empty((0, count))
    for folder in (out, *out.glob(f"{set_aside.FOLDER}/*")):
        with suppress(OSError, LookupError, ValueError):  # It may be gone, damaged or smaller.
            yield netcdf.read_columns(folder / data_file(name), first, count)[addresses]


def _is_in_lanes(shape: tuple[int, ...], count: int) -> bool:
    return len(shape) == 3 and (shape[0], shape[2]) == (-(-count // LANES), LANES)


def _as_columns(array: NDArray[Any], count: int) -> NDArray[Any]:
    """Lay an array out as (columns, replicas), with any padding after the replicas."""
    if _is_in_lanes(array.shape, count):
        return array.transpose(1, 0, 2).reshape(array.shape[1], len(array) * LANES)
    if array.shape[:1] == (count,):
        return np.ascontiguousarray(array.reshape(count, array.size // count).T)
    # It has no axis of replicas, so it becomes the padding of one empty column.
    return np.concatenate([np.zeros(count, array.dtype), array.ravel()])[None]


def _from_columns(columns: NDArray[Any], shape: list[int], count: int) -> NDArray[Any]:
    if _is_in_lanes(tuple(shape), count):
        return columns.reshape(shape[1], shape[0], LANES).transpose(1, 0, 2)
    if shape[:1] == [count]:
        return columns.T.reshape(shape)
    return columns[0, count:].reshape(shape)
