"""The output folder. One run at a time writes aside, and moves its files in when all are whole."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from limitcore import InputError
from limitcore.files import write_whole

FOLDERS = ("plots", "tables", "data")
PRIVATE = ".limitlab"
_PLOTS = r"[\w-]*(density|qq|distances|paths|course|forecast|rate|map)(-\d+)?\.(png|pdf)"
_ALWAYS = (
    "results.json",
    "report.html",
    "junit.xml",
    *(f"tables/verdicts.{s}" for s in ("tex", "md", "csv")),
)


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
def locked(out: Path) -> Iterator[None]:
    """The system lifts the lock when its process ends, however that comes."""
    fresh, private = not out.exists(), out / PRIVATE
    for folder in (out, private):
        make_folder(folder)
    try:
        lock = FileLock(private / "lock", blocking=False).acquire()
    except Timeout:
        raise InputError(
            f"Another limitlab is writing to {out}. Wait for it, or choose another --out."
        ) from None
    with lock:
        try:
            for leftover in list(private.rglob(".partial-*")):
                shutil.rmtree(leftover, ignore_errors=True)
            yield
        finally:
            if {path.name for path in private.iterdir()} <= {"lock"}:
                shutil.rmtree(private, ignore_errors=True)
            if fresh:
                with suppress(OSError):  # It succeeds only if nothing was written.
                    out.rmdir()


@contextmanager
def staged(
    out: Path, stems: Sequence[str] = (), then: Callable[[], None] = lambda: None
) -> Iterator[Path]:
    """A scratch folder whose files replace those in `out` if the block ends without an error.

    `then` is called after that, under the same lock.
    """
    with locked(out), tempfile.TemporaryDirectory(prefix=".partial-", dir=out / PRIVATE) as scratch:
        for name in FOLDERS:
            (Path(scratch) / name).mkdir()
            if (out / name).exists():
                make_folder(out / name)
        _refuse_others_files(out, [*_ALWAYS, *(f"data/{stem}.nc" for stem in stems)])
        yield Path(scratch)
        _publish(Path(scratch), out)
        then()


def _ours(out: Path) -> set[str]:
    """What limitlab wrote here. A copy may lack the list, and then its results.json tells."""
    with suppress(OSError, ValueError, TypeError):
        return set(json.loads((out / PRIVATE / "files.json").read_bytes()))
    with suppress(OSError, ValueError, LookupError, TypeError):
        results = json.loads((out / "results.json").read_bytes())
        if "limitlab" in results["versions"]:
            sweeps = [record["sweep"] for record in results["studies"] if record.get("sweep")]
            stems = "|".join(re.escape(each["name"]) for each in (*results["studies"], *sweeps))
            own = rf"data/({stems})\.nc|tables/({stems})\.(checks|sweep)\.\w+"
            own += f"|plots/({stems})-{_PLOTS}"
            names = (path.relative_to(out).as_posix() for path in out.glob("*/*"))
            return {*_ALWAYS, *(name for name in names if re.fullmatch(own, name))}
    return set()


def _refuse_others_files(out: Path, names: Iterable[str]) -> None:
    ours = _ours(out)
    for name in names:
        if (out / name).is_dir() or (name not in ours and os.path.lexists(out / name)):
            raise InputError(
                f"{out / name} is in the way, and limitlab did not write it. It was left as it "
                "is. Move it, or choose another --out."
            )


def _publish(stage: Path, out: Path) -> None:
    """Move every file in, or if one move fails, none. results.json goes last."""
    names = [path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()]
    _refuse_others_files(out, names)
    write_whole(out / PRIVATE / "files.json", json.dumps(sorted({*_ours(out), *names})).encode())
    with ExitStack() as undo:
        for index, name in enumerate(sorted(names, key="results.json".__eq__)):
            target, kept = out / name, stage / f"replaced-{index}"
            target.parent.mkdir(exist_ok=True)
            if target.exists():
                _duplicate(target, kept)
                undo.callback(shutil.move, kept, target)
            else:
                undo.callback(target.unlink, missing_ok=True)
            _replace(stage / name, target)
        undo.pop_all()


def _duplicate(path: Path, twin: Path) -> None:
    try:
        os.link(path, twin)
    except OSError:
        shutil.copyfile(path, twin)


def _replace(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError:  # The folder may be a link to another disk.
        write_whole(target, source.read_bytes())
