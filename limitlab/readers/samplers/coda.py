"""CODA, as JAGS and BUGS write it: an index of line ranges, and a file for each chain."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers.base import Account, DrawFile, Hints, Rows
from limitlab.readers.names import plain
from limitlab.readers.tables.delimited import Delimited
from limitlab.readers.tables.dialect import SPACES
from limitlab.readers.tables.layout import Layout
from limitlab.readers.textfile import read_utf8

Index = dict[str, tuple[int, int]]
_MOST_MEGABYTES = 20


def as_index(text: bytes) -> Index | None:
    """Each variable's first and last line, if the text is an index."""
    index: Index = {}
    reached = 0
    for line in re.finditer(rb"\S.*", text if len(text) < _MOST_MEGABYTES * 2**20 else b""):
        found = re.fullmatch(r"([^\W\d]\S*) ([0-9]{1,12}) ([0-9]{1,12})", plain(line[0].decode()))
        if not found or not reached + 1 == int(found[2]) <= int(found[3]):
            return None
        index[found[1]] = reached, (reached := int(found[3]))
    return index or None


def index_of(path: Path, passed: Mapping[Path, Index]) -> Index | None:
    """An index named for this chain alone comes first, and then one that chains share.

    JAGS keeps what it pools over the chains in CODAchain0.txt, with the index CODAindex0.txt.
    """
    name = path.name.lower()
    own = {re.sub(r"chain(?=_?\d+\.\w+$)", "index", name), re.sub(r"\.out$", ".ind", name)}
    shared = {re.sub(r"(chain)?_?\d+(?=\.\w+$)", "index", name), re.sub(r"\d*\.out$", ".ind", name)}
    if index := _named(own, path, passed):
        return index
    others = [index for other, index in passed.items() if not re.search(r"index0\.", other.name)]
    if len(others) == 1:
        return others[0]
    if not (index := _named(shared, path, passed)) and passed:
        raise InputError(
            f"none of the indexes {inputs.shown([other.name for other in passed])} is named after "
            "it. Pass each index with only its own chains."
        )
    return index


def _named(names: set[str], path: Path, passed: Mapping[Path, Index]) -> Index | None:
    """Beside the chain, or else among the files that were passed."""
    names = names - {path.name.lower()}
    for other in sorted(path.parent.iterdir()) if names else ():
        if other.name.lower() in names and other.stat().st_size < _MOST_MEGABYTES * 2**20:
            return as_index(read_utf8(other, most_megabytes=_MOST_MEGABYTES))
    return next((index for other, index in passed.items() if other.name.lower() in names), None)


def looks_like_a_chain(path: Path, text: bytes) -> bool:
    return "coda" in path.name.lower() and bool(re.match(rb"\s*\d+[ \t]+\S+\s*\n", text[:200]))


class Coda(DrawFile):
    def __init__(self, account: Account, hints: Hints, text: bytes, index: Index) -> None:
        super().__init__(account)
        self._index, self.names = index, list(index)
        layout = Layout(first_line=1, width=2, length=2, numeric=(0, 1))
        self._table = Delimited(account, hints, text, SPACES, layout, has_comments=False)
        self._table.refuse_a_cut_line()
        self._is_chain_0 = bool(re.search(r"chain0\.\w+$", self.path.name.lower()))

    def read(self, names: Sequence[str]) -> Rows:
        found = self._table.read([0, 1])
        lines, listed = len(found.values), max(last for _, last in self._index.values())
        if self._is_chain_0:
            self.account.note(f"its index lists {inputs.shown(self.names)}.")
        # JAGS's chain 0 has other variables than the rest, and so is shorter than their index.
        if lines > listed or (lines < listed - 1 and self._is_chain_0):
            raise InputError(
                f"it has {lines:,} lines, and its index lists {listed:,}. Pass the index that was "
                "written with it."
            )
        if lines < listed and not self._table.hints.partial:
            raise InputError(
                f"it is cut short, after {lines:,} of {listed:,} lines. "
                f"{self._table.hints.if_cut_short()}"
            )
        if len({last - first for first, last in map(self._index.__getitem__, names)}) > 1:
            raise InputError(f"{inputs.shown(names)} differ in length. Take one at a time.")
        columns = []
        for name in names:
            if (rows := slice(*self._index[name])).start >= lines:
                raise InputError(f"it ends before the draws of {name!r}. Write it again.")
            if (np.diff(found.checked(0, rows, "iteration")) <= 0).any():
                raise InputError(
                    f"the iterations of {name!r} do not increase. Pass the index that was written "
                    "with it."
                )
            columns.append(found.checked(1, rows, name))
        whole = min(map(len, columns))
        self.account.leave_out("draws that lack a variable", max(map(len, columns)) - whole)
        return Rows(np.column_stack([column[:whole] for column in columns]))
