"""Read and write an array's entries at indices that only the kernel will know."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from limitcore.expressions.graph import Expr, Expression, apply, call, loosely
from limitcore.expressions.intervals import Interval
from limitcore.tracing.trace import Trace

_MOST_COMPARED = 8
"""Among so few entries, comparing the index with each is faster than fetching lane by lane."""


class Choice(NamedTuple):
    """One index that is a symbol, along an axis of a flattened array."""

    place: Expression
    stride: int
    length: int


def read(trace: Trace, array: np.ndarray, key: tuple[Any, ...]) -> np.ndarray:
    """Give the entries of array[key]. In the key, and as the array, symbols are object arrays."""
    shape, places = _places(trace, array.shape, key)
    flat = array.ravel()
    found = np.empty(len(places), object)
    for i, (first, choices) in enumerate(places):
        count = math.prod(choice.length for choice in choices)
        if array.dtype == object or count <= _MOST_COMPARED:
            trace.spend(count)
            found[i] = _compared(flat, first, choices)
        else:
            found[i] = _fetched(trace, array, first, choices)
    if array.dtype.kind in "biu":
        known = Interval(float(array.min()), float(array.max()))
        trace.ranges |= {each: known for each in found if isinstance(each, Expr)}
    return found.reshape(shape)


def candidates(
    trace: Trace, shape: tuple[int, ...], key: tuple[Any, ...], values: np.ndarray
) -> Iterator[tuple[int, Expression, Expression]]:
    """For array[key] = values: each flat place that may be written, when it is, and with what."""
    selected, places = _places(trace, shape, key)
    for (first, choices), value in zip(places, np.broadcast_to(values, selected).flat, strict=True):
        trace.spend(math.prod(choice.length for choice in choices))
        for taken in product(*(range(choice.length) for choice in choices)):
            place = first
            condition: Expression = 1.0
            for k, choice in zip(taken, choices, strict=True):
                place += k * choice.stride
                condition = apply("logical_and", condition, apply("equal", choice.place, k))
            yield place, condition, value


def _compared(flat: np.ndarray, first: int, choices: Sequence[Choice]) -> Expression:
    if not choices:
        return flat[first] if flat.dtype == object else float(flat[first])
    (place, stride, length), *rest = choices
    found = _compared(flat, first, rest)
    for k in range(1, length):
        entry = _compared(flat, first + k * stride, rest)
        found = apply("where", apply("equal", place, k), entry, found)
    return found


def _fetched(trace: Trace, table: np.ndarray, first: int, choices: Sequence[Choice]) -> Expr:
    """An index out of range fails a guard, but until then it must not reach other memory."""
    key = (table.__array_interface__["data"], table.shape, table.strides, table.dtype)
    end = 1 + sum(each.size for _, each in trace.tables.values())
    start, _ = trace.tables.setdefault(key, (end, table))
    place: Expression = 0.0
    for index, stride, length in choices:
        safe = apply("where", apply("within", index, 0.0, length - 1.0), index, 0.0)
        place = loosely("add", place, apply("multiply", safe, stride))
    return call("gather(table, {})", apply("add", place, start + first))


def _from_the_start(trace: Trace, index: Expression, length: int) -> Expression:
    """A negative index counts from the end."""
    low, high = trace.range_of(index)
    if low < 0:
        index = apply("where", apply("less", index, 0.0), apply("add", index, length), index)
    if low < -length or high >= length:
        trace.require(apply("within", index, 0.0, length - 1.0), "an index outside its table")
    return index


def _places(
    trace: Trace, shape: tuple[int, ...], key: tuple[Any, ...]
) -> tuple[tuple[int, ...], list[tuple[int, list[Choice]]]]:
    """Give the shape of array[key], and where each of its entries lies.

    NumPy itself lays out the result, with zeros in place of the symbols.
    """
    unknown = [j for j, k in enumerate(key) if isinstance(k, np.ndarray) and k.dtype == object]
    known = [np.zeros(k.shape, int) if j in unknown else k for j, k in enumerate(key)]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    axes = list(_first_axes(key, len(shape)))

    def coordinates(axis: int, within: tuple[int, ...], indices: Sequence[Any]) -> np.ndarray:
        ranks = np.arange(within[axis]).reshape(-1, *[1] * (len(within) - axis - 1))
        return np.asarray(np.broadcast_to(ranks, within)[tuple(indices)])

    firsts = sum(coordinates(a, shape, known) * stride for a, stride in enumerate(strides))
    trace.spend(np.size(firsts))
    own = []
    for j in unknown:
        axis = axes[j]
        ranks = np.arange(key[j].size).reshape(key[j].shape)
        within = (*shape[:axis], key[j].size, *shape[axis + 1 :])
        which = coordinates(axis, within, [*known[:j], ranks, *known[j + 1 :]])
        indices = [_from_the_start(trace, index, shape[axis]) for index in key[j].flat]
        own.append([Choice(indices[k], strides[axis], shape[axis]) for k in which.flat])
    pairs = zip(np.ravel(firsts).tolist(), *own, strict=True)
    return np.shape(firsts), [(first, choices) for first, *choices in pairs]


def _first_axes(key: tuple[Any, ...], ndim: int) -> Iterator[int]:
    """For each item of an index, give the axis at which it begins."""

    def used(item: Any) -> int:
        if item is None or item is Ellipsis:
            return 0
        return np.ndim(item) if np.asarray(item).dtype == bool else 1

    axis = 0
    for item in key:
        yield axis
        axis += ndim - sum(map(used, key)) if item is Ellipsis else used(item)
