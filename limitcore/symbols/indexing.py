"""Read and write an array's entries at indices that only the kernel will know."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from limitcore.engine.tracing import Node
from limitcore.symbols.operations import Entry, add, bounds, multiply, select

_MOST_COMPARED = 8
"""Among so few entries, comparing the index with each is faster than fetching lane by lane."""


class Choice(NamedTuple):
    """One index that is a symbol, along an axis of a flattened array."""

    place: Entry
    stride: int
    length: int


@dataclass(eq=False)
class Tables:
    """What one trace has looked up."""

    stored: dict[object, tuple[int, np.ndarray]] = field(default_factory=dict)
    """Each table's first place in the kernel's one flat table, and the table."""
    valid: dict[tuple[int, int], tuple[Entry, Entry]] = field(default_factory=dict)
    """For each index and length: the index, and whether it is in range."""

    @property
    def flat(self) -> np.ndarray:
        return np.concatenate([[0.0], *(table.ravel() for _, table in self.stored.values())])

    def guarded(self, value: Entry) -> Entry:
        """NaN if any index was out of range, where NumPy would have raised an error."""
        for _, valid in self.valid.values():
            value = select(valid, "==", 0.0, np.nan, value)
        return value

    def read(self, array: np.ndarray, key: tuple[Any, ...]) -> np.ndarray:
        shape, places = self._places(array.shape, key)
        flat, found = array.ravel(), np.empty(len(places), object)
        for i, (first, choices) in enumerate(places):
            if array.dtype == object or np.prod([c.length for c in choices]) <= _MOST_COMPARED:
                found[i] = _compared(flat, first, choices)
                continue
            place: Entry = 0.0
            for each in choices:
                safe = (
                    self._checked(each.place, each.length)
                    if each.length <= _MOST_COMPARED
                    else each.place
                )
                place = add(place, multiply(safe, float(each.stride)))
            found[i] = Node("gather(table, {})", (add(place, float(self._first(array) + first)),))
        return found.reshape(shape)

    def write(
        self, array: np.ndarray, key: tuple[Any, ...], values: np.ndarray, *, adding: bool = False
    ) -> None:
        shape, places = self._places(array.shape, key)
        for (first, choices), value in zip(
            places, np.broadcast_to(values, shape).flat, strict=True
        ):
            for taken in product(*(range(each.length) for each in choices)):
                at = first + sum(k * each.stride for k, each in zip(taken, choices, strict=True))
                new = add(array.flat[at], value) if adding else value
                for k, each in zip(taken, choices, strict=True):
                    new = select(each.place, "==", float(k), new, array.flat[at])
                array.flat[at] = new

    def _first(self, array: np.ndarray) -> int:
        key = array.__array_interface__["data"], array.shape, array.strides, array.dtype
        end = 1 + sum(table.size for _, table in self.stored.values())
        return self.stored.setdefault(key, (end, array))[0]

    def _in_range(self, index: Entry, length: int) -> Entry:
        """An index that is only compared needs no check if its form shows that it is in range."""
        low, high = bounds(index)
        known = low >= 0 and high < length <= _MOST_COMPARED
        return index if known else self._checked(index, length)

    def _checked(self, index: Entry, length: int) -> Entry:
        """A negative index counts from the end. One out of range must not reach other memory."""
        wrapped = select(index, "<", 0.0, add(index, float(length)), index)
        valid = select(0.0, "<=", wrapped, select(wrapped, "<", float(length)), 0.0)
        self.valid[id(index), length] = index, valid
        return select(valid, "==", 0.0, 0.0, wrapped)

    def _places(
        self, shape: tuple[int, ...], key: tuple[Any, ...]
    ) -> tuple[tuple[int, ...], list[tuple[int, list[Choice]]]]:
        """The shape of array[key], and where each of its entries lies. Symbols are object arrays.

        NumPy itself lays out the result, with zeros in place of the symbols.
        """
        unknown = [j for j, k in enumerate(key) if isinstance(k, np.ndarray) and k.dtype == object]
        known = [np.zeros(k.shape, int) if j in unknown else k for j, k in enumerate(key)]
        strides = [int(np.prod(shape[axis + 1 :])) for axis in range(len(shape))]
        axes, own = list(_first_axes(key, len(shape))), []

        def coordinates(axis: int, within: tuple[int, ...], indices: Sequence[Any]) -> np.ndarray:
            ranks = np.arange(within[axis]).reshape(-1, *[1] * (len(within) - axis - 1))
            return np.asarray(np.broadcast_to(ranks, within)[tuple(indices)])

        firsts = sum(coordinates(a, shape, known) * stride for a, stride in enumerate(strides))
        for j in unknown:
            axis, ranks = axes[j], np.arange(key[j].size).reshape(key[j].shape)
            within = (*shape[:axis], key[j].size, *shape[axis + 1 :])
            which = coordinates(axis, within, [*known[:j], ranks, *known[j + 1 :]])
            safe = [self._in_range(index, shape[axis]) for index in key[j].flat]
            own.append([Choice(safe[k], strides[axis], shape[axis]) for k in which.flat])
        pairs = zip(np.ravel(firsts).tolist(), *own, strict=True)
        return np.shape(firsts), [(first, choices) for first, *choices in pairs]


def _compared(flat: np.ndarray, first: int, choices: Sequence[Choice]) -> Entry:
    if not choices:
        return flat[first] if flat.dtype == object else float(flat[first])
    (place, stride, length), *rest = choices
    if flat.dtype != object and np.isfinite(flat).all():
        # A sum over indicators is exact too, and many look-ups can share them.
        parts = (_compared(flat, first + k * stride, rest) for k in range(length))
        terms = (multiply(select(place, "==", float(k)), part) for k, part in enumerate(parts))
        return reduce(add, terms)
    found = _compared(flat, first, rest)
    for k in range(1, length):
        found = select(place, "==", float(k), _compared(flat, first + k * stride, rest), found)
    return found


def _first_axes(key: tuple[Any, ...], ndim: int) -> Iterator[int]:
    """For each item of an index, the axis at which it begins."""

    def used(item: Any) -> int:
        if item is None or item is Ellipsis:
            return 0
        return np.ndim(item) if np.asarray(item).dtype == bool else 1

    axis = 0
    for item in key:
        yield axis
        axis += ndim - sum(map(used, key)) if item is Ellipsis else used(item)
