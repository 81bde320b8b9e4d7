"""The output folder. Files are written aside and moved in only when all of them are whole."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from limitcore import InputError

FOLDERS = ("plots", "tables", "data")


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


def is_stem(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,60}", name))


def make_folder(out: Path) -> None:
    """Find an unusable folder before the work, not after."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file, where a folder must go. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out).close()


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """A scratch folder whose files replace those in `out` if the block ends without an error."""
    fresh = not out.exists()
    for path in (out, *(out / name for name in FOLDERS if (out / name).exists())):
        make_folder(path)
    stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=out))
    try:
        for name in FOLDERS:
            (stage / name).mkdir()
        yield stage
        _publish(stage, out)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
        if fresh:
            with suppress(OSError):  # It succeeds only if nothing was written.
                out.rmdir()


def _publish(stage: Path, out: Path) -> None:
    """Move every file in, or if one move fails, none."""
    names = [path.relative_to(stage) for folder in FOLDERS for path in (stage / folder).iterdir()]
    names += sorted(Path(path.name) for path in stage.iterdir() if path.is_file())
    with ExitStack() as undo:
        for index, name in enumerate(names):
            target, kept = out / name, stage / f"replaced-{index}"
            target.parent.mkdir(exist_ok=True)
            if target.is_dir():
                raise InputError(
                    f"{target} is a folder, where a file must go. Choose another --out."
                )
            if target.exists():
                shutil.move(target, kept)
                undo.callback(shutil.move, kept, target)
            undo.callback(target.unlink, missing_ok=True)
            shutil.move(stage / name, target)
        undo.pop_all()
