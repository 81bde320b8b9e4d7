"""Open files of draws. The contents tell the format, whatever the name is."""

import zipfile
from collections.abc import Sequence
from pathlib import Path

from limitcore.errors import InputError
from limitlab.readers.base import Account, DrawFile, Hints
from limitlab.readers.samplers import coda, getdist, stan, tabular
from limitlab.readers.samplers.arrays import Arrays
from limitlab.readers.samplers.hdf5 import ArviZ, open_hdf5
from limitlab.readers.tables import typed
from limitlab.readers.tables.opening import (
    ZIP,
    Opener,
    by_a_library,
    first_bytes,
    parsed_json,
    reading,
)

MOST_MEGABYTES = 500


def open_files(paths: Sequence[Path], hints: Hints, wanted: Sequence[str]) -> list[DrawFile]:
    """A CODA index among them serves its chains."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("One file is named twice, so its draws would count twice. Drop one.")
    openers = {path: Opener(Account(path), hints, MOST_MEGABYTES, wanted) for path in paths}
    contents = {}
    for path, opener in openers.items():
        with reading(path):
            contents[path] = _arrays(opener.account, hints) or opener.open()
    texts = {path: each for path, each in contents.items() if isinstance(each, bytes)}
    indexes = {path: index for path, text in texts.items() if (index := coda.as_index(text))}
    if len(indexes) == len(paths):
        raise InputError("CODA takes an index and its chain files. Pass those.")
    files = []
    for path, each in contents.items():
        with reading(path):
            if isinstance(each, bytes):
                if path not in indexes:
                    files.append(_text(openers[path], each, coda.index_of(path, indexes)))
            else:
                files.append(each if isinstance(each, DrawFile) else tabular.open_table(each))
    return files


def _arrays(account: Account, hints: Hints) -> DrawFile | None:
    start = first_bytes(account.path)
    with by_a_library(account.path):
        if start.startswith(b"\x93NUMPY"):
            return Arrays(account, None)
        if start.startswith(ZIP):
            with zipfile.ZipFile(account.path) as archive:
                members = [name for name in archive.namelist() if name.endswith(".npy")]
            return Arrays(account, members) if members else None
        if start.startswith(b"\x89HDF"):
            return open_hdf5(account, hints)
        if start.startswith((b"CDF\x01", b"CDF\x02")):
            return ArviZ(account, hints, None, "scipy")
    return None


def _text(opener: Opener, text: bytes, index: coda.Index | None) -> DrawFile:
    account, hints = opener.account, opener.hints
    if index:
        return coda.Coda(account, hints, text, index)
    if coda.looks_like_a_chain(account.path, text):
        raise InputError("it looks like a CODA chain. Pass its index file too.")
    if (contents := parsed_json(text)) is not None:
        return tabular.open_table(typed.Chains(account, hints, contents))
    if stan.wrote(text):
        return stan.open_stan(opener, text)
    table = opener.delimited(text)
    return getdist.as_chain(table, opener.wanted) or tabular.open_table(table)
