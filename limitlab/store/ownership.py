"""Which files in an output folder limitlab wrote, and whether they have changed since."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from limitcore.errors import InputError
from limitcore.files import write_whole
from limitlab.store.names import of_sweeps
from limitlab.store.results_json import StoredStudy

FORMAT = 1
PRIVATE = ".limitlab"
OF_EVERY_RUN = (
    "results.json",
    "report.html",
    "junit.xml",
    *(f"tables/verdicts.{suffix}" for suffix in ("tex", "md", "csv")),
)
_PLOTS = r"((deciding-)?(density|cdf|qq|distances)|(whole-)?paths|course|forecast|rate|map)(-\d+)?"


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _made_from(stems: Iterable[str]) -> str:
    """Give a pattern for the names of the figures and tables of these studies or sweeps."""
    either = "|".join(map(re.escape, stems))
    return rf"plots/({either})-{_PLOTS}\.(png|pdf)|tables/({either})\.(checks|sweep)\.\w+"


class Register:
    """Each of limitlab's files with its checksums: two while it is replaced, none if unknown."""

    def __init__(self, out: Path) -> None:
        self._out, self._path = out, out / PRIVATE / "files.json"
        self.files: dict[str, list[str]]
        try:
            stored = json.loads(self._path.read_bytes())
            self.files = {name: list(digests) for name, digests in stored["files"].items()}
            if stored.get("checksum") not in (None, self._checksum()):
                raise ValueError("The register is damaged.")
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            self.files = {name: [] for name in (*_of_a_run(out), *_of_the_paper(out))}

    def refuse_others(self, names: Iterable[str]) -> None:
        for name in names:
            path = self._out / name
            if path.is_dir() or (name not in self.files and os.path.lexists(path)):
                raise InputError(
                    f"{path} is in the way, and limitlab has no record of writing it. It was left "
                    "as it is. Move it, or choose another --out."
                )

    def is_intact(self, name: str) -> bool:
        """Say whether the file is there, and is known to be as limitlab wrote it."""
        path = self._out / name
        return path.is_file() and digest(path) in self.files.get(name, [])

    def matching(self, pattern: str) -> set[str]:
        """Give the names of those of limitlab's files that match, and are still in the folder."""
        names = filter(re.compile(pattern).fullmatch, self.files)
        return {name for name in names if (self._out / name).is_file()}

    def made_from(self, study: StoredStudy) -> set[str]:
        """Give the names of a study's figures and tables, with those of its sweep."""
        return self.matching(_made_from([study.name, study.group]))

    def of_sweeps(self, studies: Iterable[StoredStudy]) -> set[str]:
        """Give the names of the tables and maps of the sweeps that these studies belong to."""
        stems = of_sweeps(study.sweep.name for study in studies if study.sweep)
        either = "|".join(map(re.escape, stems.values()))
        return self.matching(rf"plots/({either})-map\.(png|pdf)|tables/({either})\.sweep\.\w+")

    def record(self, digests: Mapping[str, list[str]], *, gone: Collection[str] = ()) -> None:
        self.files = {name: known for name, known in self.files.items() if name not in gone}
        self.files |= digests
        contents = {"format": FORMAT, "files": self.files, "checksum": self._checksum()}
        write_whole(self._path, json.dumps(contents).encode())

    def _checksum(self) -> str:
        return hashlib.sha256(json.dumps(self.files).encode()).hexdigest()


def _of_a_run(out: Path) -> list[str]:
    """A copy of a folder may lack the register, and then its results.json tells."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        results = json.loads((out / "results.json").read_bytes())
        if "limitlab" in results["versions"]:
            sweeps = [record["sweep"] for record in results["studies"] if record.get("sweep")]
            stems = [record["name"] for record in results["studies"]]
            stems += of_sweeps(sweep["name"] for sweep in sweeps).values()
            either = "|".join(map(re.escape, stems))
            own = rf"data/({either})\.nc|{_made_from(stems)}"
            names = (path.relative_to(out).as_posix() for path in out.glob("*/*"))
            return [*OF_EVERY_RUN, *(name for name in names if re.fullmatch(own, name))]
    return []


def _of_the_paper(out: Path) -> list[str]:
    found = []
    for path in out.glob("figure-*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if (record := json.loads(path.read_bytes()))["limitlab"]:
                found += [path.stem + suffix for suffix in (".json", ".png", ".pdf")]
                found.append(f"paper{'-quick' * record['quick']}.html")
    return found
