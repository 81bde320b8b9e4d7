"""Draws in a table, with a row for each draw, or for each draw of each variable."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from limitcore import inputs
from limitcore.errors import InputError
from limitlab.readers import cells
from limitlab.readers.base import DrawFile, Rows
from limitlab.readers.columns import Table
from limitlab.readers.delimited import Delimited

_KEYS = ("parameter", "param", "variable", ".variable")
_VALUES = ("value", ".value")
_MOST_KINDS = 20
_EXPONENT = re.compile(r"[eE][+-]\d\d")


def open_table(table: Table) -> DrawFile:
    if isinstance(table, Delimited):
        table.drop_a_cut_line(_is_cut)
    words = [name.lower() for name in table.header]
    keys = [j for j in table.text_places if words[j] in _KEYS]
    if keys and (values := [j for j, word in enumerate(words) if word in _VALUES]):
        return Long(table, keys[0], values[0])
    return Wide(table)


def _is_cut(ends: list[str]) -> bool:
    """NumPy's savetxt gives each number an exponent."""
    above, cell = ["", *ends][-2:]
    if not cells.NUMBER.fullmatch(cells.spelled(above)):
        return False
    lost = len(above) > 20 and _EXPONENT.search(above) and not _EXPONENT.search(cell)
    return bool(lost or re.fullmatch(r"[+-]?([\d.,]+([eE][+-]?|,))?", cell.strip()))


class Wide(DrawFile):
    """A column for each variable."""

    finds_columns = True

    def __init__(self, table: Table) -> None:
        super().__init__(table.account)
        self.table, self._places = table, {name: j for j, name in enumerate(table.header)}
        self.names = [name for name in table.header if name and not name.startswith("Unnamed: ")]
        if isinstance(table, Delimited) and table.layout.index_step:
            self._leave_out_the_index(table)

    def _leave_out_the_index(self, table: Delimited) -> None:
        as_in_coda = table.layout.width == 2 and table.layout.separator in " \t"
        if as_in_coda and table.hints.header is None:
            index = table.read([0]).values[:, 0]
            if (falls := index[1:] <= index[:-1]).any():
                raise InputError(
                    f"its first column starts again on {table.cell(int(falls.argmax()) + 1, 0)[0]}"
                    ", so it looks like a CODA chain of several variables. Pass its index file "
                    f"too. If it holds one variable, give {table.hints.option('header', 0)}."
                )
        if as_in_coda or table.layout.index_step == 1:
            self.account.note(f"{self.names.pop(0)} counts the rows, and was left out.")

    def read(self, names: Sequence[str]) -> Rows:
        places = [self._places[name] for name in (*names, *self.chain_column())]
        found = self.table.read(places[: len(names)], places[len(names) :])
        for j in range(len(names)):
            found.checked(j)
        found.refuse_totals()
        self._tell_of_pooling(places)
        return Rows(found.values, found.labels[0].codes if found.labels else None)

    def _tell_of_pooling(self, used: Sequence[int]) -> None:
        """A column of text with a few values may tell methods or experiments apart."""
        kinds: dict[int, set[str]] = {j: set() for j in self.table.text_places if j not in used}
        places, rows = list(kinds), 0
        for block in self.table.blocks(places) if places else ():
            rows += len(block.lines)
            for j, column in zip(places, block.columns, strict=True):
                kinds[j].update(column.cast(pa.string()).unique()[: _MOST_KINDS + 1].to_pylist())
            if all(len(each) > _MOST_KINDS for each in kinds.values()):
                return
        for j, each in kinds.items():
            if 1 < len(labels := sorted(filter(None, each))) <= min(_MOST_KINDS, rows // 2):
                self.account.note(
                    f"the rows were pooled over the column {self.table.header[j]!r}, which holds "
                    f"{inputs.shown(labels)}. If those follow different laws, give each a file."
                )


class Long(Wide):
    """One column names the variable and another holds its value, as R's ggmcmc writes."""

    def __init__(self, table: Table, key: int, value: int) -> None:
        super().__init__(table)
        self._key, self._value = key, value
        self._variables = table.read([], [key]).labels[0]
        own = [name for name in self.names if self._places[name] not in (key, value)]
        self.names = [*self._variables.names, *own]
        if len(self._variables.names) == 1:
            self.names.append(table.header[value])

    def read(self, names: Sequence[str]) -> Rows:
        labels, codes = self._variables
        others = [name for name in names if name not in labels]
        places = [self._value, *(self._places[name] for name in (*others, *self.chain_column()))]
        found = self.table.read(places[: 1 + len(others)], places[1 + len(others) :])
        chains = found.labels[0].codes if found.labels else np.zeros(len(codes), np.uint8)
        order = np.lexsort((chains, codes))
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        rows = {name: groups[labels.index(name)] for name in names if name in labels}
        first = next(iter(rows.values()), groups[0])
        if not all(np.array_equal(chains[each], chains[first]) for each in rows.values()):
            raise InputError(f"{inputs.shown(list(rows))} differ in length. Take one at a time.")
        columns = [
            found.checked(0, rows[n], n) if n in rows else found.checked(1 + others.index(n), first)
            for n in names
        ]
        self._tell_of_pooling([self._key, *places])
        return Rows(np.column_stack(columns), chains[first])
