"""Move a draft's files into their folder, all or none, and lose nothing that was there."""

import os
import shutil
import warnings
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from limitcore.errors import LimitWarning
from limitcore.files import write_whole
from limitlab.store import set_aside
from limitlab.store.ownership import Register, digest

_MOST_NAMED = 6


@dataclass
class Instructions:
    """What is to become of files that are in the folder already, by their names."""

    outdated: set[str] = field(default_factory=set)
    """They go if the draft has no new version, unless they were edited."""
    moved: set[str] = field(default_factory=set)
    """The draft holds them under other names, so they go with no further copy."""
    spared: set[str] = field(default_factory=set)
    """They stay in place unless they are known to be as limitlab wrote them."""
    irreplaceable: set[str] = field(default_factory=set)
    """They are set aside before they are replaced, even if nobody has edited them."""


def publish(stage: Path, out: Path, instructions: Instructions) -> None:
    """Publish the files of `stage` in the locked folder `out`."""
    register = Register(out)
    drafted = [name for name in _files_in(stage) if not _is_set_aside(name)]
    register.refuse_others(drafted)
    new = {name: digest(stage / name) for name in drafted}
    leaving = (instructions.outdated | instructions.moved) - new.keys()
    old = {name: digest(out / name) for name in (*new, *leaving) if (out / name).is_file()}

    edited, doubtful = [], []
    for name, found in old.items():
        if found == new.get(name) or name in instructions.moved:
            continue
        known = register.files.get(name)
        if known and found in known:
            if name in instructions.irreplaceable:
                doubtful.append(name)
        elif name in instructions.spared or (known and name in leaving):
            new.pop(name, None)
            leaving.discard(name)
        elif known:
            edited.append(name)
        else:
            doubtful.append(name)

    notice = _set_aside(doubtful, stage, out) if doubtful else None
    for name in edited:
        _keep_a_copy(out / name)
    changed = [name for name in new if new[name] != old.get(name)]
    # Until the files are in, either version of each is limitlab's own.
    register.record({name: [new[name], *register.files.get(name, [])] for name in new})
    _move_in(stage, out, [*filter(_is_set_aside, _files_in(stage)), *changed])
    if notice:
        set_aside.NOTICES.warning(notice)
    with suppress(OSError):  # The results are whole, and the rest only tidies.
        for name in leaving:
            (out / name).unlink(missing_ok=True)
        register.record({name: [new[name]] for name in new}, gone=leaving)


def _files_in(stage: Path) -> list[str]:
    return sorted(path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file())


def _is_set_aside(name: str) -> bool:
    return name.startswith(f"{set_aside.FOLDER}/")


def _keep_a_copy(path: Path) -> None:
    free = (path.with_name(f"{path.stem}.edited-{n}{path.suffix}") for n in count(1))
    write_whole(copy := next(each for each in free if not os.path.lexists(each)), path.read_bytes())
    message = f"{path} has changed since limitlab wrote it. That version is kept as {copy.name}."
    warnings.warn(message, LimitWarning, stacklevel=1)


def _set_aside(names: Sequence[str], stage: Path, out: Path) -> str:
    """Add these files of `out` to the stage's set-aside folder, and give the words that say so."""
    place = set_aside.new_place(out, stage, "files")
    for name in names:
        path = place / name
        set_aside.duplicate(out / name, path.with_stem(f"{path.stem}.earlier"))
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED} more"
    return (
        f"limitlab cannot tell whether you still need what was in {listed}, so that is kept in "
        f"{out / place.relative_to(stage)}. Delete that folder if you do not."
    )


def _move_in(stage: Path, out: Path, names: Sequence[str]) -> None:
    """Move every file in, or if one move fails, none.

    What is set aside goes first, so that a kill loses nothing. A JSON file vouches for the files
    beside it, and so follows them.
    """
    in_order = sorted(names, key=lambda name: (not _is_set_aside(name), name.endswith(".json")))
    with ExitStack() as undo:
        for index, name in enumerate(in_order):
            target = out / name
            for parent in reversed(Path(name).parents):
                if not (out / parent).is_dir():
                    (out / parent).mkdir()
                    undo.callback(_remove_if_empty, out / parent)
            if target.exists():
                kept = stage / f"replaced-{index}"
                set_aside.duplicate(target, kept)
                undo.callback(shutil.move, kept, target)
            else:
                undo.callback(target.unlink, missing_ok=True)
            _replace(stage / name, target)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _replace(source: Path, target: Path) -> None:
    try:
        source.replace(target)
    except OSError:  # The folder may be a link to another disk.
        write_whole(target, source.read_bytes())
