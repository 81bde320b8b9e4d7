"""The folder `set-aside`, which takes what would otherwise be lost. Only its user deletes there."""

import filecmp
import logging
import os
import shutil
from itertools import count
from pathlib import Path

FOLDER = "set-aside"
NOTICES = logging.getLogger("limitlab")
"""It tells where things went. That is no fault, so it must not raise as a warning can."""


def new_place(out: Path, stage: Path, label: str) -> Path:
    """Make a numbered folder in the stage, whose name is free in `out` too."""
    taken = {path.name.lower() for root in (out, stage) for path in root.glob(f"{FOLDER}/*")}
    names = (f"{label}-{number}" for number in count(1))
    place = stage / FOLDER / next(name for name in names if name.lower() not in taken)
    place.mkdir(parents=True)
    return place


def earlier_twin(out: Path, place: Path) -> Path | None:
    """Find a folder that was set aside before, and that has every file which `place` has."""
    names = [path.relative_to(place) for path in place.rglob("*") if path.is_file()]
    for other in sorted(out.glob(f"{FOLDER}/*")):
        if all(are_equal(place / name, other / name) for name in names):
            return other
    return None


def are_equal(one: Path, other: Path) -> bool:
    return other.is_file() and filecmp.cmp(one, other, shallow=False)


def duplicate(path: Path, twin: Path) -> None:
    """Give the file a second name, or copy it where the file system cannot do that."""
    twin.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(path.resolve(), twin)
    except OSError:
        shutil.copyfile(path, twin)
