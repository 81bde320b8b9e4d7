"""The names under which studies are stored. They are safe in a path on any file system."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from limitlab.store.results_json import StoredStudy

LONGEST_STEM = 50


class Label(NamedTuple):
    """What a user calls a study. The same label in a later run means the same study."""

    full_name: str
    sweep: str | None = None


def file_stems(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """Make safe names that stay distinct, also on a file system that ignores letter case."""
    used = {stem.lower() for stem in taken}
    stems = []
    for name in names:
        base = stem = re.sub(r"[^\w-]+", "_", name).strip("_-")[:LONGEST_STEM] or "study"
        copies = 1
        while stem.lower() in used:
            copies += 1
            stem = f"{base}-{copies}"
        used.add(stem.lower())
        stems.append(stem)
    return stems


def of_sweeps(sweeps: Iterable[str]) -> dict[str, str]:
    """Give the stem of each sweep's table and map, by the sweep's name."""
    distinct = list(dict.fromkeys(sweeps))
    return dict(zip(distinct, file_stems(distinct), strict=True))


def is_stem(name: str) -> bool:
    return bool(re.fullmatch(r"[\w-]{1,60}", name))


def in_a_folder(labels: Sequence[Label], earlier: Sequence[StoredStudy]) -> list[str]:
    """Give each label the name that it has among the earlier studies, or else a free one."""
    stems: list[str] = []
    for label in labels:
        own = [each.name for each in earlier if _has(each, label) and each.name not in stems]
        taken = [*stems, *(each.name for each in earlier)]
        stems += own[:1] or file_stems([label.full_name], taken)
    return stems


def _has(study: StoredStudy, label: Label) -> bool:
    if (study.sweep.name if study.sweep else None) != label.sweep:
        return False
    if study.full_name is None:
        return [study.name] == file_stems([label.full_name])
    return study.full_name == label.full_name
