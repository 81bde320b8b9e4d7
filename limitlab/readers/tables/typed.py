"""Tables whose cells have types: Parquet, and chains in JSON."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Any

import pyarrow as pa

from limitcore.errors import InputError
from limitlab.readers.base import MOST_COMPONENTS, Account, Hints
from limitlab.readers.names import plain
from limitlab.readers.tables import cells
from limitlab.readers.tables.columns import Block, Table

_BLOCK_CELLS = 2**20


class Parquet(Table):
    def __init__(self, account: Account, hints: Hints) -> None:
        super().__init__(account, hints)
        with self._opened() as file:
            schema, self.most_rows = file.schema_arrow, file.metadata.num_rows
        self._stored, self.header = schema.names, list(map(plain, schema.names))
        empty = (_usable(pa.nulls(0, kind)) for kind in schema.types)
        self.text_places = [j for j, column in enumerate(empty) if cells.is_text(column)]

    def _opened(self) -> Any:
        from pyarrow import parquet

        return parquet.ParquetFile(self.account.path, buffer_size=2**16, pre_buffer=False)

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        names = [self._stored[j] for j in places]
        rows = max(_BLOCK_CELLS // len(names), 1)
        with self._opened() as file:
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                columns = [_usable(batch.column(batch.schema.names.index(n))) for n in names]
                yield Block(len(batch), columns)


def _usable(column: pa.Array) -> pa.Array:
    """Numbers as they are, and all else as text."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    if any(is_kind(column.type) for is_kind in kinds):
        return column
    if isinstance(column.type, pa.BaseExtensionType):
        column = column.storage
    if "binary" not in str(column.type):
        with suppress(pa.ArrowException):
            return column.cast(pa.string())
    texts = [None if cell is None else cells.shown(cell) for cell in column.to_pylist()]
    return pa.array(texts, pa.string())


class Chain(dict[str, pa.Array]):
    """The lists of one JSON object, as columns."""


def as_chain(contents: dict[str, Any]) -> Chain:
    """Arrays take a quarter of the memory of lists, so each chain is converted at once."""
    chain = Chain()
    for name, values in contents.items():
        if isinstance(values, list) and values:
            _add(chain, plain(name), (), values)
    return chain


def _add(chain: Chain, name: str, index: tuple[int, ...], values: Sequence[Any]) -> None:
    kinds = set(map(type, values))
    if kinds == {list} and len(chain) + len(values[0]) <= MOST_COMPONENTS:
        for i, component in enumerate(zip_longest(*values)):
            _add(chain, name, (*index, i), component)
        return
    label = f"{name}[{','.join(map(str, index))}]" if index else name
    chain[label] = cells.typed(values)


class Chains(Table):
    """As posteriordb keeps draws: a list of chains, each of which maps names to lists of draws."""

    def __init__(self, account: Account, hints: Hints, contents: object) -> None:
        super().__init__(account, hints)
        listed = isinstance(contents, list)
        chains: list[Any] = contents if isinstance(contents, list) else [contents]
        if not (chains and all(isinstance(chain, Chain) and chain for chain in chains)):
            raise InputError(
                "its JSON must map each name to a list of values, or be a list of chains that "
                'each do, as in [{"mu": [0.1, 0.4]}, {"mu": [0.3, 0.2]}]. Save it so, or as CSV.'
            )
        self._chains: list[Chain] = chains
        self._lengths = [max(map(len, chain.values())) for chain in chains]
        names = list(dict.fromkeys(name for chain in chains for name in chain))
        self.header = [".chain", *names] if listed and ".chain" not in names else names
        self.most_rows = sum(self._lengths)
        first = [chains[0].get(name, pa.nulls(0)) for name in self.header]
        self.text_places = [j for j, column in enumerate(first) if cells.has_text(column)]

    def blocks(self, places: Sequence[int]) -> Iterator[Block]:
        for number, length in enumerate(self._lengths):
            columns = [self._column(number, self.header[j]) for j in places]
            yield Block(length, columns)

    def _column(self, number: int, name: str) -> pa.Array:
        """A list that is short or absent ends in missing values."""
        chain, length = self._chains[number], self._lengths[number]
        if name == ".chain" and name not in chain:
            return pa.repeat(number + 1, length)
        column = chain.get(name, pa.array([math.nan]))
        missing = length - len(column)
        return pa.concat_arrays([column, pa.nulls(missing, column.type)]) if missing else column
