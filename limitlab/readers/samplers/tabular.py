"""Draws in a table, with a row for each draw, or for each draw of each variable."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitlab.readers.base import DrawFile, Rows
from limitlab.readers.tables import cells
from limitlab.readers.tables.columns import MOST_KINDS, Columns, Table

_KEYS = ("parameter", "param", "variable", ".variable")
_VALUES = ("value", ".value")


def open_table(table: Table) -> DrawFile:
    words = [name.lower() for name in table.header]
    keys = [j for j in table.text_places if words[j] in _KEYS]
    if keys and (values := [j for j, word in enumerate(words) if word in _VALUES]):
        return Long(table, keys[0], values[0])
    return Wide(table)


class Wide(DrawFile):
    """A column for each variable."""

    is_table = True

    def __init__(self, table: Table) -> None:
        super().__init__(table.account)
        self.table = table
        self._places = {name: j for j, name in enumerate(table.header)}
        self.names = [name for name in table.header if name and not name.startswith("Unnamed: ")]

    def read(self, names: Sequence[str]) -> Rows:
        found = self._columns([self._places[name] for name in names])
        for j, name in enumerate(names):
            found.checked(j, is_logarithm=name == self.roles.log_weights)
        found.refuse_totals()
        self._account_for_text(found)
        return Rows(found.values, found.labels[0].codes if found.labels else None)

    def unchecked(self, name: str, *, start_only: bool = False) -> Array:
        if name not in self._places:
            return super().unchecked(name)
        parse = self.table.parser(marks_warm_up=True)
        places = [self._places[name]]
        blocks = islice(self.table.converted_blocks(places, places), 1 if start_only else None)
        return np.concatenate([[], *(parse(block.columns[0], 0) for block in blocks)])

    def _columns(self, places: Sequence[int]) -> Columns:
        """These columns as numbers, and the chains as labels."""
        chain = [self._places[self.roles.chain]] if self.roles.chain else []
        found = self.table.read(places, chain, warmup=self._places.get(self.roles.warmup or "\0"))
        for labels in found.labels:
            absent = np.array([name.lower() in cells.NO_LABEL for name in labels.names])
            if absent.any() and not np.isnan(found.values).any():
                where, _ = self.table.cell(int(absent[labels.codes].argmax()), chain[0])
                raise InputError(f"{where} names no chain in {self.roles.chain!r}. Fill it in.")
        return found

    def _account_for_text(self, found: Columns, used: Sequence[int] = ()) -> None:
        """A column of text with a few values may mark the warm-up, or tell methods apart."""
        for j, labels in found.kinds.items():
            name = self.table.header[j]
            if j in used or name in self.roles.ignore or len(labels) < 2:
                continue
            if {cells.spelled(label) for label in labels} & {*cells.WARM_UP}:
                raise InputError(
                    f"the column {name!r}, which holds {inputs.shown(labels)}, may mark the "
                    f'warm-up. Give --warmup "{name}" if it does, and --ignore "{name}" if not.'
                )
            if len(labels) <= min(MOST_KINDS, len(found.values) // 2):
                self.account.note(
                    f"the rows were pooled over the column {name!r}, which holds "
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
        found = self._columns([self._value, *(self._places[name] for name in others)])
        chains = found.labels[0].codes if found.labels else np.zeros(len(codes), np.uint8)
        order = np.lexsort((chains, codes))
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        rows = {name: groups[labels.index(name)] for name in names if name in labels}
        first = next(iter(rows.values()), groups[0])
        if not all(np.array_equal(chains[each], chains[first]) for each in rows.values()):
            raise InputError(f"{inputs.shown(list(rows))} differ in length. Take one at a time.")
        columns = []
        for name in names:
            j = 0 if name in rows else 1 + others.index(name)
            is_logarithm = name == self.roles.log_weights
            columns.append(found.checked(j, rows.get(name, first), name, is_logarithm=is_logarithm))
        self._account_for_text(found, [self._key])
        return Rows(np.column_stack(columns), chains[first])
