"""CODA, as JAGS and BUGS write it: an index of line ranges, and a file for each chain."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from limitcore.errors import InputError
from limitlab.readers import cells
from limitlab.readers.base import Column, DrawFile
from limitlab.readers.textfile import read_text

Index = dict[str, tuple[int, int]]
_MOST_MEGABYTES = 20


def as_index(text: str) -> Index | None:
    """Each variable's first and last line, if the text is an index."""
    index: Index = {}
    reached = 0
    for line in filter(str.strip, text.split("\n") if len(text) < _MOST_MEGABYTES * 2**20 else ()):
        found = re.fullmatch(r"([^\W\d]\S*) ([0-9]{1,12}) ([0-9]{1,12})", cells.plain(line))
        if not found or not reached + 1 == int(found[2]) <= int(found[3]):
            return None
        index[found[1]] = reached, (reached := int(found[3]))
    return index or None


def index_beside(path: Path) -> Index | None:
    """CODAindex.txt for CODAchain1.txt, and jags.ind for jags.out."""
    name = path.name.lower()
    wanted = {re.sub(r"(chain)?_?\d+(?=\.\w+$)", "index", name), re.sub(r"\d*\.out$", ".ind", name)}
    for other in sorted(path.parent.iterdir()):
        if other.name.lower() in wanted - {name} and other.stat().st_size < _MOST_MEGABYTES * 2**20:
            return as_index(read_text(other, most_megabytes=_MOST_MEGABYTES))
    return None


def looks_like_a_chain(path: Path, text: str) -> bool:
    return "coda" in path.name.lower() and bool(re.match(r"\s*\d+[ \t]+\S+\s*\n", text[:200]))


class Coda(DrawFile):
    def __init__(self, path: Path, text: str, index: Index) -> None:
        super().__init__(path)
        self._index, self.names = index, list(index)
        self._lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        listed = max(last for _, last in index.values())
        if len(self._lines) > listed:
            raise InputError(
                f"it has {len(self._lines):,} lines, and its index lists {listed:,}. Pass the "
                "index that was written with it."
            )
        if len(self._lines) < listed or len(self._lines[-1][1].split()) < 2:
            self._lines = self._lines[: None if text.endswith("\n") else -1]
            self.warn(f"it is cut short, after {len(self._lines):,} of {listed:,} lines.")

    def read(self, names: Sequence[str]) -> list[Column]:
        return list(map(self._column, names))

    def _column(self, name: str) -> Column:
        pairs = {n: line.split() for n, line in self._lines[slice(*self._index[name])]}
        if not pairs:
            raise InputError(f"it ends before the draws of {name!r}. Write it again.")
        if odd := [n for n, pair in pairs.items() if len(pair) != 2]:
            raise InputError(f"line {odd[0]} must hold an iteration and a value. Correct it.")
        iterations, values = (
            np.array(cells.numbers(what, {n: pair[j] for n, pair in pairs.items()}, " "))
            for j, what in enumerate(("iteration", name))
        )
        if (np.diff(iterations) <= 0).any():
            raise InputError(
                f"the iterations of {name!r} do not increase. Pass the index that was written "
                "with it."
            )
        return Column(values, np.zeros(len(values), int))
