"""The output folder. One run at a time writes aside, and moves its files in when all are whole."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from limitcore.errors import InputError
from limitlab.store import lock, set_aside
from limitlab.store.ownership import PRIVATE
from limitlab.store.publication import Instructions, publish

_FOLDERS = ("plots", "tables", "data", set_aside.FOLDER)


def make_folder(out: Path) -> None:
    """Find an unusable folder before the work, not after."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, where a folder must go. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()


@contextmanager
def locked(out: Path, *, patience: float = 0.0) -> Iterator[None]:
    """Keep other writers out. If one is there, wait for up to `patience` seconds."""
    for folder in (out, out / PRIVATE):
        make_folder(folder)
    with lock.held(out, patience):
        for leftover in list((out / PRIVATE).rglob(".partial-*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextmanager
def draft(out: Path, instructions: Instructions | None = None) -> Iterator[Path]:
    """Give a scratch folder, whose files go into a locked `out` if the block ends with no error."""
    for name in _FOLDERS:
        if (out / name).exists():
            make_folder(out / name)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out / PRIVATE) as scratch:
        yield Path(scratch)
        publish(Path(scratch), out, instructions or Instructions())
