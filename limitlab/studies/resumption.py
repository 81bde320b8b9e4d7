"""Which checkpoints belong to which study."""

import hashlib
import json
import os
import shutil
import sys
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from limitcore.engine.cluster import code_digest, source_digest
from limitcore.files import write_whole
from limitlab.store.ownership import PRIVATE
from limitlab.store.ownership import digest as file_digest
from limitlab.store.provenance import checksum_of_inputs
from limitlab.studies.study import Study

FORMAT = 1


def identity(study: Study) -> str:
    """Of all that sets the iterates. The replicas, the sizes and the claim do not."""
    settings = {key: study.settings[key] for key in ("seed", "problem", "algorithm", "ladder")}
    in_order = list((study.ladder.functionals or {}).items())  # That of the saved columns.
    settings["ladder"] = settings["ladder"] | {
        "sizes": None,
        "replicas": None,
        "functionals": in_order,
    }
    # A user may register an algorithm. If it has no file, as in a notebook, no checkpoint is safe.
    file = getattr(sys.modules.get(type(study.algorithm).__module__), "__file__", "")
    own = file_digest(Path(file)) if os.path.isfile(file) else uuid.uuid4().hex
    code = code_digest(), source_digest("limitlab"), own
    everything = [FORMAT, code, settings, checksum_of_inputs(study.data)]
    return hashlib.sha256(json.dumps(everything, sort_keys=True).encode()).hexdigest()[:24]


class CheckpointIndex:
    """For each study's name: the identities under which it has run here, and which finished."""

    def __init__(self, out: Path) -> None:
        self._folder = out / PRIVATE / "checkpoints"
        self._entries: dict[str, dict[str, bool]] = {}
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            stored = json.loads((self._folder / "studies.json").read_bytes())["studies"]
            self._entries = {
                name: {each: done for each, done in own.items() if each.isalnum()}
                for name, own in stored.items()
            }

    def folder(self, identity: str) -> Path:
        return self._folder / identity

    def has_changed(self, name: str, identity: str) -> bool:
        return identity not in self._entries.get(name, [identity])

    def enter(self, name: str, identity: str) -> None:
        self._entries.setdefault(name, {})[identity] = False
        self._write()

    def settle(self, finished: Sequence[tuple[str, str]]) -> None:
        """Once these studies have their results, drop the work of their earlier versions.

        Work that never gave results stays, since it may be all that its user has.
        """
        before = {each for name, _ in finished for each in self._entries[name]}
        for name, identity in finished:
            unfinished = {each: False for each, done in self._entries[name].items() if not done}
            self._entries[name] = unfinished | {identity: True}
        for stale in before.difference(*self._entries.values()):
            shutil.rmtree(self.folder(stale), ignore_errors=True)
        self._write()

    def _write(self) -> None:
        self._folder.mkdir(exist_ok=True)
        contents = {"format": FORMAT, "studies": self._entries}
        write_whole(self._folder / "studies.json", json.dumps(contents).encode())
