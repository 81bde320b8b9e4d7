"""The output folder. One run at a time writes aside, and moves its files in when all are whole."""

import os
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from limitcore.errors import InputError, LimitWarning
from limitcore.files import write_whole
from limitlab.store import lock
from limitlab.store.ownership import OF_EVERY_RUN, PRIVATE, Register, digest, plots_of

FOLDERS = ("plots", "tables", "data")
LONGEST_STEM = 50


def file_stems(names: Sequence[str]) -> list[str]:
    """Safe names that stay distinct, also on a file system that ignores letter case."""
    stems: list[str] = []
    for name in names:
        base = stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:LONGEST_STEM] or "study"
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
    for folder in (out, out / PRIVATE):
        make_folder(folder)
    with lock.held(out):
        for leftover in list((out / PRIVATE).rglob(".partial-*")):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextmanager
def staged(
    out: Path, stems: Sequence[str] = (), then: Callable[[], None] = lambda: None
) -> Iterator[Path]:
    """A `draft` of these studies' results, under the lock. `then` is called once they are in."""
    with locked(out):
        with draft(out, [*OF_EVERY_RUN, *(f"data/{stem}.nc" for stem in stems)], stems) as stage:
            for name in FOLDERS:
                (stage / name).mkdir()
                if (out / name).exists():
                    make_folder(out / name)
            yield stage
        then()


@contextmanager
def draft(out: Path, expected: Iterable[str] = (), stems: Sequence[str] = ()) -> Iterator[Path]:
    """A scratch folder whose files go into a locked `out` if the block ends without an error.

    The `expected` names are checked before the work. Older figures of the `stems` are removed.
    """
    Register(out).refuse_others(expected)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out / PRIVATE) as scratch:
        yield (stage := Path(scratch))
        names = [path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()]
        (register := Register(out)).refuse_others(names)
        for name in filter(register.was_edited, names):
            _keep_a_copy(out / name)
        new = {name: [digest(stage / name)] for name in names}
        old = {name: [digest(out / name)] for name in names if (out / name).is_file()}
        register.record({name: new[name] + old.get(name, []) for name in names})
        _publish(stage, out, names)
        with suppress(OSError):  # The results are whole, and the rest only tidies.
            register.record(new)
            for name in register.files.keys() - new.keys():
                if re.fullmatch(plots_of(stems), name) and not register.was_edited(name):
                    (out / name).unlink(missing_ok=True)


def _keep_a_copy(path: Path) -> None:
    free = (path.with_name(f"{path.stem}.edited-{n}{path.suffix}") for n in count(1))
    write_whole(copy := next(each for each in free if not os.path.lexists(each)), path.read_bytes())
    message = f"{path} has changed since limitlab wrote it. That version is kept as {copy.name}."
    warnings.warn(message, LimitWarning, stacklevel=1)


def _publish(stage: Path, out: Path, names: Sequence[str]) -> None:
    """Move every file in, or if one move fails, none. A JSON file vouches for the rest: last."""
    with ExitStack() as undo:
        for index, name in enumerate(sorted(names, key=lambda name: name.endswith(".json"))):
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
