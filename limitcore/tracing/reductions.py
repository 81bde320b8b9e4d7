"""Sums, extremes and sorting along an axis of symbols, in the order in which NumPy takes them."""

import math
from functools import reduce
from typing import Any

import numpy as np

from limitcore.tracing.trace import Untraceable

_UNROLLED, _BLOCK = 8, 128
"""NumPy sums adjacent floats in so many partial sums, and halves a run that is over a block."""


def reduced(
    ufunc: Any, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Any:
    a = _widened(ufunc, a, dtype)
    axes = range(a.ndim) if axis is None else sorted(np.arange(a.ndim)[np.atleast_1d(axis)])
    kept = [length for each, length in enumerate(a.shape) if each not in axes]
    count = math.prod(a.shape[each] for each in axes)
    parts = list(np.moveaxis(a, list(axes), range(len(axes))).reshape(count, *kept))
    if not parts:
        total = a.like(np.full(kept, float(ufunc.identity)))
    elif ufunc is np.add and a.dtype.kind == "f":
        total = 0.0 + (_pairwise(parts) if _is_innermost(a, axes) else reduce(np.add, parts))
    else:
        total = reduce(ufunc, parts[1:], parts[0].copy())
    return np.expand_dims(total, tuple(axes)) if keepdims else total


def accumulated(ufunc: Any, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    if axis is None:
        return accumulated(ufunc, a.flatten(), 0, dtype)
    parts = list(np.moveaxis(_widened(ufunc, a, dtype), axis, 0))
    for k in range(1, len(parts)):
        parts[k] = ufunc(parts[k - 1], parts[k])
    return np.stack(parts, axis)


def mean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = reduced(np.add, a.astype(float), axis, keepdims=keepdims)
    return total / (a.size // total.size)


def variance(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    squares = np.square(a - mean(a, axis, keepdims=True))
    total = reduced(np.add, squares, axis, keepdims=keepdims)
    return total / (a.size // total.size - ddof)


def norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    a = a.astype(float)
    if ord is not None and not (isinstance(axis, int) or a.ndim == 1):
        raise Untraceable("a matrix norm")
    if ord in (np.inf, -np.inf):
        return reduced(np.maximum if ord > 0 else np.minimum, abs(a), axis, keepdims=keepdims)
    if ord in (None, 2):
        return np.sqrt(reduced(np.add, a * a, axis, keepdims=keepdims))
    return reduced(np.add, abs(a) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def place_of_best(is_no_better: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    """Find the first extreme, or the first NaN if there is one."""
    best, *others = a.flatten() if axis is None else np.moveaxis(a, axis, 0)
    place = np.zeros_like(best, int)
    for k, part in enumerate(others, 1):
        stays = is_no_better(part, best)
        if a.dtype.kind == "f":
            stays = stays | np.isnan(best)
        best = np.where(stays, best, part)
        place = np.where(stays, place, k)
    return (
        np.expand_dims(place, tuple(range(a.ndim)) if axis is None else axis) if keepdims else place
    )


def sorted_by(keys: Any, values: Any, axis: int, *, has_nan: bool = True) -> tuple[Any, Any]:
    """Sort the keys, and move the values with them. Equal keys keep their order, and NaN is last.

    It is insertion sort without its early exits, so it takes k²/2 comparisons for k keys.
    """
    length = keys.shape[axis]
    keys.trace.spend(keys.size * length)
    pairs = list(zip(np.moveaxis(keys, axis, 0), np.moveaxis(values, axis, 0), strict=True))
    for newest in range(1, length):
        for k in range(newest, 0, -1):
            left, right = pairs[k - 1 : k + 1]
            stays = left[0] <= right[0]
            if has_nan and keys.dtype.kind == "f":
                stays = stays | np.isnan(right[0])
            pairs[k - 1] = tuple(np.where(stays, a, b) for a, b in zip(left, right, strict=True))
            pairs[k] = tuple(np.where(stays, b, a) for a, b in zip(left, right, strict=True))
    keys, values = (np.stack(each, axis) for each in zip(*pairs, strict=True))
    return keys, values


def sort(a: Any, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> Any:
    return sorted_by(a, a, axis)[0]


def argsort(a: Any, axis: int = -1, kind: str | None = None, *, stable: bool | None = None) -> Any:
    places = a.wrapped(np.indices(a.shape)[axis])
    keys, order = sorted_by(a, places, axis)
    if not (stable or kind in ("stable", "mergesort")):
        # The order that NumPy gives to equal keys depends on the CPU.
        keys = np.moveaxis(keys, axis, 0)
        (keys[:-1] < keys[1:]).require("a tie or a NaN in argsort", 'Give it kind="stable".')
    return order


def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    (a[:-1] <= a[1:]).require("a search in an array that is not sorted")
    is_before = v[..., None] <= a if side == "left" else v[..., None] < a
    return np.sum(~is_before, axis=-1)


def _widened(ufunc: Any, a: Any, dtype: Any) -> Any:
    """NumPy sums and multiplies truth values and short integers as long ones."""
    return a.astype(ufunc.reduce(np.ones(1, a.dtype), dtype=dtype).dtype, copy=False)


def _is_innermost(a: Any, axes: Any) -> bool:
    """Say whether the summed entries are the nearest to one another in memory."""
    strides = {k: abs(a.entries.strides[k]) for k in range(a.ndim) if a.shape[k] > 1}
    return bool(strides) and min(strides, key=strides.__getitem__) in axes


def _pairwise(parts: list[Any]) -> Any:
    count = len(parts)
    if count < _UNROLLED:
        return reduce(np.add, parts)
    if count > _BLOCK:
        half = count // 2 // _UNROLLED * _UNROLLED
        return _pairwise(parts[:half]) + _pairwise(parts[half:])
    unrolled = count // _UNROLLED * _UNROLLED
    sums = [reduce(np.add, parts[k:unrolled:_UNROLLED]) for k in range(_UNROLLED)]
    while len(sums) > 1:
        sums = [a + b for a, b in zip(sums[::2], sums[1::2], strict=True)]
    return reduce(np.add, parts[unrolled:], sums[0])
