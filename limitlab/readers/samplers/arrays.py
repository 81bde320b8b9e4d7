"""NumPy's .npy and .npz."""

import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from limitcore.errors import InputError
from limitlab.readers.base import Account, DrawFile, Rows, by_chain, components, within_limit
from limitlab.readers.tables.opening import by_a_library

_MOST_CHAINS_IN_ROWS = 64


class _Source(NamedTuple):
    """An array, or one field of an array of records."""

    member: str
    field: str | None
    shape: tuple[int, ...]
    record: int
    """About how many numbers one element of the array holds."""


class Arrays(DrawFile):
    """The arrays' headers are read first, so that a huge one is refused before it takes memory."""

    is_table = True

    def __init__(self, account: Account, members: Sequence[str] | None) -> None:
        """`members` are those of an .npz file."""
        super().__init__(account)
        self._zipped = members is not None
        self._places: dict[str, tuple[_Source, int, tuple[int, ...]]] = {}
        self._refused: dict[str, str] = {}
        sources = [source for member in members or ["x.npy"] for source in self._sources(member)]
        uses = Counter(source.field or source.member[:-4] for source in sources)
        for source in sources:
            array, field = source.member[:-4], source.field
            self._add(f"{array}.{field}" if field and uses[field] > 1 else field or array, source)
        self.names = [*self._places, *self._refused]

    def _sources(self, member: str) -> Iterator[_Source]:
        with self._opened(member) as file:
            version = npy.read_magic(file)
            read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read(file)
        if dtype.hasobject:
            self._refused[member[:-4]] = (
                f"{member[:-4]} holds pickled objects, which are never loaded. Save an array of "
                "numbers."
            )
            return
        record = max(len(dtype.names or ()), -(-dtype.itemsize // 8))
        if not dtype.names:
            yield _Source(member, None, shape, record)
        for field in dtype.names or ():
            # Version 3 is version 2 with its header in UTF-8, and has no public reader.
            name = field.encode("latin-1").decode() if version == (3, 0) else field
            yield _Source(member, name, shape + dtype[field].shape, record)

    def _add(self, name: str, source: _Source) -> None:
        # A few long rows are chains, and otherwise each row is a draw.
        shape = source.shape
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
            for label, index in components(name, list(map(range, rest))).items():
                self._places[label] = source, shape[0] if lead == 2 else 1, index

    @contextmanager
    def _opened(self, member: str) -> Iterator[IO[bytes]]:
        if self._zipped:
            with zipfile.ZipFile(self.path) as archive, archive.open(member) as inside:
                yield inside
        else:
            with self.path.open("rb") as file:
                yield file

    def read(self, names: Sequence[str]) -> Rows:
        loaded: dict[str, np.ndarray] = {}
        wanted = [*names, *filter(None, [self.roles.chain])]
        with by_a_library(self.path):
            grids = [self._grid(name, loaded) for name in wanted]
        if self.roles.chain:  # Labels may be words, or whole numbers too long for a float.
            grids[-1] = np.unique(grids[-1], return_inverse=True)[1].reshape(grids[-1].shape)
        rows = by_chain(wanted, grids)
        if self.roles.chain:
            return Rows(rows.values[:, :-1], rows.values[:, -1].astype(int))
        return rows

    def _grid(self, name: str, loaded: dict[str, np.ndarray]) -> np.ndarray:
        if name in self._refused:
            raise InputError(self._refused[name])
        (member, field, shape, record), chains, index = self._places[name]
        if member not in loaded:
            within_limit(member[:-4], (*shape, record))
            with self._opened(member) as file:
                loaded[member] = npy.read_array(file, allow_pickle=False)
        if chains > 1:
            what = f"{field or member[:-4]}, of shape {shape}"
            self.account.note(f"the first axis of {what}, was read as chains.")
        whole: Any = loaded[member][field] if field else loaded[member]
        values = whole[(..., *index)]
        return values.reshape(chains, values.size // chains)
