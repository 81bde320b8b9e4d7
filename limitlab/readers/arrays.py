"""NumPy's .npy and .npz."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from limitcore.errors import InputError
from limitlab.readers.base import Column, DrawFile, by_chain, components, within_limit

_MOST_CHAINS_IN_ROWS = 64


class Arrays(DrawFile):
    """The arrays' headers are read first, so that a huge one is refused before it takes memory."""

    binary = finds_columns = True

    def __init__(self, path: Path, *, zipped: bool) -> None:
        super().__init__(path)
        self._zipped = zipped
        self._places: dict[str, tuple[str, str | None, tuple[int, ...], tuple[int, ...]]] = {}
        members, self._refused = ["x.npy"], {}
        if zipped:
            with zipfile.ZipFile(path) as archive:
                members = [name for name in archive.namelist() if name.endswith(".npy")]
            if not members:
                raise InputError(
                    "it is an archive with no NumPy arrays. Save a spreadsheet as CSV."
                )
        for member in members:
            with self._opened(member) as file:
                old = npy.read_magic(file) == (1, 0)
                shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(
                    file
                )
            if dtype.hasobject:
                self._refused[member[:-4]] = (
                    f"{member[:-4]} holds pickled objects, which are never loaded. Save an array "
                    "of numbers."
                )
            for field in () if dtype.hasobject else dtype.names or [None]:
                self._add(member, field, shape + (dtype[field].shape if field else ()), dtype)
        self.names = [*self._places, *self._refused]

    def _add(self, member: str, field: str | None, shape: tuple[int, ...], dtype: np.dtype) -> None:
        name = field or member[:-4]
        # A few long rows are chains, and otherwise each row is a draw.
        wide = len(shape) == 2 and shape[0] <= _MOST_CHAINS_IN_ROWS and shape[0] < shape[1]
        lead = 2 if wide or len(shape) > 2 else 1
        rest = () if shape[lead:] == (1,) else shape[lead:]
        if 0 in shape:
            self._refused[name] = f"{name} is empty: it has 0 draws. Save at least one."
        elif lead == 2 and shape[0] > shape[1]:
            self._refused[name] = (
                f"{name} has shape {shape}, with more chains than draws. Save it as (chains, "
                "draws, …), or independent draws as (draws, variables)."
            )
        elif shape:
            size = (*shape, max(len(dtype.names or ()), -(-dtype.itemsize // 8)))
            for label, index in components(name, list(map(range, rest))).items():
                self._places[label] = member, field, size, (shape[0] if lead == 2 else 1, *index)

    @contextmanager
    def _opened(self, member: str) -> Iterator[IO[bytes]]:
        if self._zipped:
            with zipfile.ZipFile(self.path) as archive, archive.open(member) as inside:
                yield inside
        else:
            with self.path.open("rb") as file:
                yield file

    def read(self, names: Sequence[str]) -> list[Column]:
        loaded: dict[str, Any] = {}
        found = []
        for name in names:
            if name in self._refused:
                raise InputError(self._refused[name])
            member, field, size, (chains, *index) = self._places[name]
            if member not in loaded:
                within_limit(member[:-4], size)
                with self._opened(member) as file:
                    loaded[member] = npy.read_array(file, allow_pickle=False)
                if chains > 1:
                    self.notes.append(
                        f"{self.path.name}: the first axis of {field or member[:-4]}, of shape "
                        f"{size[:-1]}, was read as chains."
                    )
            values = loaded[member][field] if field else loaded[member]
            values = values[(..., *index)]
            found.append(by_chain(name, values.reshape(chains, values.size // chains)))
        return found
