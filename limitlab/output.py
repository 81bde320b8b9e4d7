"""The output folder. Files are written aside and moved in only when all of them are whole."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from limitcore import InputError

FOLDERS = ("plots", "data")
FILES = ("results.json", "report.html")


def file_stems(names: Sequence[str]) -> list[str]:
    """Safe names that stay distinct, also on a file system that ignores letter case."""
    stems: list[str] = []
    for name in names:
        base = stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:50] or "study"
        copies = 1
        while stem.lower() in map(str.lower, stems):
            copies += 1
            stem = f"{base}-{copies}"
        stems.append(stem)
    return stems


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those in `out` if the block ends without an error."""
    for path in (out, *(out / name for name in FOLDERS)):
        if path.exists() and not path.is_dir():
            raise InputError(f"{path} is a file, where a folder must go. Choose another --out.")
    for path in (out / name for name in FILES):
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a file must go. Choose another --out.")
    fresh = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=out))
    try:
        for name in FOLDERS:
            (stage / name).mkdir()
        yield stage
        for name in FOLDERS:
            (out / name).mkdir(exist_ok=True)
            for path in (stage / name).iterdir():
                shutil.move(path, out / name / path.name)
        for name in FILES:
            os.replace(stage / name, out / name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if fresh:
            with suppress(OSError):  # It succeeds only if nothing was written.
                out.rmdir()
