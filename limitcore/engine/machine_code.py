"""Numba's cache of a kernel, with a checksum. Numba itself would run damaged machine code."""

import hashlib
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, dispatcher, serialize

from limitcore.errors import InputError
from limitcore.files import read_sealed, sealed, write_whole


def keep_machine_code(function: Any, source: Path) -> None:
    """Make a Numba function keep its machine code beside its source, with a checksum.

    Numba has no public way to do so. `require_known_numba` checks the two private attributes.
    """
    function._cache = caching.FunctionCache(function.py_func)
    function._cache._cache_file = _Files(source)


@cache
def require_known_numba() -> None:
    """Refuse a Numba that no longer has the private attributes that `keep_machine_code` sets."""
    users = {
        "_cache": dispatcher.Dispatcher.enable_caching,
        "_cache_file": caching.Cache.__init__,
    }
    for name, user in users.items():
        if name not in user.__code__.co_names:
            raise InputError(
                f"Numba {numba.__version__} has changed how it caches machine code: limitlab needs "
                f"its attribute {name}. Upgrade limitlab, or install the Numba that uv.lock names."
            )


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
