"""Open files of draws. The contents tell the format, whatever the name is."""

import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from limitcore.errors import InputError
from limitlab.readers import coda
from limitlab.readers.arrays import Arrays
from limitlab.readers.base import DrawFile
from limitlab.readers.delimited import open_table
from limitlab.readers.hdf5 import ArviZ, open_hdf5
from limitlab.readers.textfile import read_text, unreadable

MOST_MEGABYTES = 500
_DAMAGE = (OSError, ValueError, KeyError, EOFError, RuntimeError, SyntaxError, TypeError)
"""What NumPy, zipfile and h5py raise for a damaged file."""


@contextmanager
def reading(path: Path, *, binary: bool) -> Iterator[None]:
    """Say which file an error comes from."""
    library = (
        (*_DAMAGE, tokenize.TokenError, zipfile.BadZipFile, zlib.error) if binary else (OSError,)
    )
    try:
        yield
    except InputError as error:
        named = str(path) in str(error)
        raise InputError(str(error) if named else f"In {path.name}: {error}") from None
    except library as error:
        raise unreadable(path, error) from None


def open_files(paths: Sequence[Path], group: str | None) -> list[DrawFile]:
    """A CODA index among them serves the others."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One file is named twice, so its draws would count twice. Drop one.")
    opened = {path: _binary(path, group) for path in paths}
    texts = {p: read_text(p, most_megabytes=MOST_MEGABYTES) for p in paths if opened[p] is None}
    indexes = {path: index for path, text in texts.items() if (index := coda.as_index(text))}
    if len(indexes) > 1 or len(indexes) == len(paths):
        raise InputError("CODA takes one index and its chain files. Pass those.")
    for path in (path for path in texts if path not in indexes):
        with reading(path, binary=False):
            if index := next(iter(indexes.values()), None) or coda.index_beside(path):
                opened[path] = coda.Coda(path, texts[path], index)
            elif coda.looks_like_a_chain(path, texts[path]):
                raise InputError("it looks like a CODA chain. Pass its index file too.")
            else:
                opened[path] = open_table(path, texts[path])
    return [file for file in opened.values() if file is not None]


def _binary(path: Path, group: str | None) -> DrawFile | None:
    with reading(path, binary=True):
        if path.exists() and not path.is_file():
            raise InputError("it is not a plain file. Name the files that hold the draws.")
        with path.open("rb") as file:
            start = file.read(8)
        if start.startswith((b"\x93NUMPY", b"PK\x03\x04")):
            return Arrays(path, zipped=start.startswith(b"PK"))
        if start.startswith(b"\x89HDF"):
            return open_hdf5(path, group)
        if start.startswith((b"CDF\x01", b"CDF\x02")):
            return ArviZ(path, None, "scipy")
        if start[:1] == b"\x80" and start[1:2] in b"\x02\x03\x04\x05":
            raise InputError(
                "it is a pickle, which is never loaded. Save the draws as .npy or CSV."
            )
    return None
