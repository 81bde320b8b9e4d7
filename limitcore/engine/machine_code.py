"""Numba's cache of a kernel, with a checksum. Numba itself would run damaged machine code."""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, serialize

from limitcore.files import read_sealed, sealed, write_whole


class CheckedCache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any], source: Path) -> None:
        super().__init__(function)
        self._cache_file = _Files(source)


class _Files:
    """One beside the kernel's source for each kind of CPU, so that there is no index to share."""

    def __init__(self, source: Path) -> None:
        self._source = source

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self._source.with_suffix(f".{digest[:16]}.nbc")

    def load(self, key: object) -> object:
        data = read_sealed(self._path(key))
        return None if data is None else pickle.loads(data)

    def save(self, key: object, compiled: object) -> None:
        with suppress(OSError):  # On a full or read-only disk the kernel serves this process only.
            write_whole(path := self._path(key), sealed(path, serialize.dumps(compiled)))
