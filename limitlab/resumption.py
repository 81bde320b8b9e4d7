"""Which checkpoints belong to which study."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from limitcore.engine.cluster import code_digest
from limitcore.files import write_whole
from limitcore.problems import Regression
from limitlab.output import PRIVATE
from limitlab.study import Study

FORMAT = 1


def identity(study: Study) -> str:
    """Of all that sets the iterates. The replicas, the sizes and the claim do not."""
    settings = {key: study.settings[key] for key in ("seed", "problem", "algorithm", "ladder")}
    settings["ladder"] = settings["ladder"] | {"sizes": None}
    digest = hashlib.sha256(json.dumps([FORMAT, code_digest(), settings], sort_keys=True).encode())
    if isinstance(model := study.model, Regression):
        for table in (model.features, model.targets, model.offsets):
            digest.update(np.ascontiguousarray(table).tobytes())
    return digest.hexdigest()[:24]


class Ledger:
    """For each study's name, the identities under which it has run in this folder."""

    def __init__(self, out: Path) -> None:
        self._folder = out / PRIVATE / "checkpoints"
        self._entries: dict[str, list[str]] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads((self._folder / "studies.json").read_bytes())
            self._entries = {name: list(filter(str.isalnum, own)) for name, own in stored.items()}

    def folder(self, identity: str) -> Path:
        return self._folder / identity

    def has_changed(self, name: str, identity: str) -> bool:
        return identity not in self._entries.get(name, [identity])

    def enter(self, name: str, identity: str) -> None:
        self._entries[name] = sorted({*self._entries.get(name, ()), identity})
        self._write()

    def settle(self, finished: Sequence[tuple[str, str]]) -> None:
        """Once these studies have their results, drop the work of their earlier versions."""
        before = {each for name, _ in finished for each in self._entries[name]}
        self._entries |= {name: [identity] for name, identity in finished}
        for stale in before.difference(*self._entries.values()):
            shutil.rmtree(self.folder(stale), ignore_errors=True)
        self._write()

    def _write(self) -> None:
        self._folder.mkdir(exist_ok=True)
        write_whole(self._folder / "studies.json", json.dumps(self._entries).encode())
