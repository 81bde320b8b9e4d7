"""NumPy's functions other than ufuncs, on symbols.

Each gets the symbols that NumPy dispatched on, NumPy's own function, and then its arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from limitcore.expressions.graph import apply
from limitcore.tracing import reductions
from limitcore.tracing.products import product
from limitcore.tracing.trace import Untraceable

_REARRANGING = (
    "array_split atleast_1d atleast_2d broadcast_to copy delete diag diagonal expand_dims flip "
    "matrix_transpose moveaxis ravel repeat reshape roll split squeeze swapaxes tile transpose "
    "fliplr flipud tril triu unstack"
)


def _rearranged(own: Any, function: Any, a: Any, *given: Any, **options: Any) -> Any:
    """Let NumPy move the entries, so that the result is a view just where it would be one."""
    if any(isinstance(each, type(own)) for each in (*given, *options.values())):
        raise Untraceable(f"np.{function.__name__} with an argument that depends on the state")
    found = function(a.entries, *given, **options)
    if isinstance(found, list | tuple):
        return [a.like(part) for part in found]
    own.trace.spend(np.size(found) // 8)
    return a if found is a.entries else a.like(found)


def _joined(own: Any, function: Any, arrays: Any, *given: Any, **options: Any) -> Any:
    if set(options) - {"axis"}:
        raise Untraceable(f"np.{function.__name__} with {min(set(options) - {'axis'})}")
    parts = [own.wrapped(each) for each in arrays]
    dtype = np.result_type(*(part.dtype for part in parts))
    return own.like(function([part.entries for part in parts], *given, **options), dtype)


def _appended(own: Any, function: Any, arr: Any, values: Any, axis: int | None = None) -> Any:
    return _joined(own, np.concatenate, [arr, values], axis)


def _padded(
    own: Any, function: Any, a: Any, pad_width: Any, mode: str = "constant", **ends: Any
) -> Any:
    if mode not in ("constant", "edge", "wrap") or set(ends) - {"constant_values"}:
        raise Untraceable(f"np.pad with the mode {mode}")
    values = {name: np.asarray(value, a.dtype).astype(float) for name, value in ends.items()}
    return a.like(function(a.entries, pad_width, mode, **values))


def _where(own: Any, function: Any, condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        raise Untraceable("np.where with one argument", "Use np.where(mask, yes, no).")
    dtype = np.where(True, *(_example(own, each) for each in choices)).dtype
    return own.each(partial(apply, "where"), condition, *choices, dtype=dtype)


def _example(own: Any, value: Any) -> Any:
    """Give a value of the same type. One of Python's own numbers yields to an array's type."""
    if type(value) in (bool, int, float):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return np.ones(1, value.dtype)
    return np.ones(1, own.wrapped(value).dtype)


def _select(own: Any, function: Any, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in zip(condlist[::-1], choicelist[::-1], strict=True):
        default = _where(own, np.where, condition, choice, default)
    return default


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **ends: Any) -> Any:
    low = ends.get("min", a_min)
    high = ends.get("max", a_max)
    if low is not None and high is not None and not (np.ndim(low) or np.ndim(high)):
        found = np.minimum(high, np.maximum(low, a))  # Then NumPy keeps a −0 that ties with an end.
    else:
        found = a.copy() if low is None else np.maximum(a, low)
        found = found if high is None else np.minimum(found, high)
    return found if out is None else found.stored_in(out)


def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind != "f":
        return a if decimals >= 0 else _round(a.astype(float), decimals).astype(a.dtype)
    scale = 10.0 ** abs(decimals)
    there, back = ("multiply", "divide") if decimals >= 0 else ("divide", "multiply")
    return a.each(
        lambda x: apply(back, apply("rint", apply(there, x, scale)), scale, strict=True),
        a,
        dtype=float,
    )


def _diff(a: Any, *, axis: int = -1) -> Any:
    a = np.moveaxis(a, axis, -1)
    differ = np.not_equal if a.dtype == bool else np.subtract
    return np.moveaxis(differ(a[..., 1:], a[..., :-1]), -1, axis)


def _median(a: Any, axis: int | None = None) -> Any:
    if axis is None:
        return _median(a.flatten(), 0)
    ordered = np.moveaxis(np.sort(a.astype(float), axis), axis, 0)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1].mean(axis=0)
    return np.where(np.isnan(ordered[-1]), ordered[-1], middle)


def _full(
    a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None, order: str = "K"
) -> Any:
    found = a.like(np.empty_like(a.entries, order=order, shape=shape), dtype)  # type: ignore[call-overload]
    a.trace.spend(found.size // 8)
    found[...] = fill_value
    return found


def _take(own: Any, function: Any, a: Any, indices: Any, axis: int | None = None) -> Any:
    if axis is None:
        return a.flatten()[indices]
    return a[(*[slice(None)] * (axis % a.ndim), indices)].copy()


def _along(shape: tuple[int, ...], indices: Any, axis: int) -> tuple[Any, ...]:
    key = list(np.ix_(*map(range, shape)))
    key[axis] = indices
    return tuple(key)


def _take_along(own: Any, function: Any, arr: Any, indices: Any, axis: int = -1) -> Any:
    return own.entries_of(arr, _along(arr.shape, indices, axis))


def _put_along(own: Any, function: Any, arr: Any, indices: Any, values: Any, axis: int) -> None:
    arr[_along(arr.shape, indices, axis)] = values


def _searchsorted(own: Any, function: Any, a: Any, v: Any, side: str = "left") -> Any:
    return reductions.searchsorted(own.wrapped(a), own.wrapped(v), side)


def _broadcast(own: Any, function: Any, *arrays: Any) -> list[Any]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return [np.broadcast_to(own.wrapped(each), shape) for each in arrays]


def _of_the_entries(own: Any, function: Any, a: Any, *given: Any, **options: Any) -> Any:
    return function(a.entries, *given, **options)


def _plain(implementation: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    """Adapt a function that needs only NumPy's arguments, after any that are given here."""
    return lambda own, function, a, *given, **options: implementation(
        *first, own.wrapped(a), *given, **options
    )


def _of_truths(ufunc: Any, a: Any, *given: Any, **options: Any) -> Any:
    return reductions.reduced(ufunc, a.astype(bool), *given, **options)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_REARRANGING.split(), _rearranged),
    **dict.fromkeys(("concatenate", "stack", "hstack", "vstack", "column_stack"), _joined),
    **dict.fromkeys(("dot", "einsum", "inner", "kron", "outer", "tensordot"), product),
    **dict.fromkeys(("shape", "ndim", "size"), _of_the_entries),
    **dict.fromkeys(("max", "amax"), _plain(reductions.reduced, np.maximum)),
    **dict.fromkeys(("min", "amin"), _plain(reductions.reduced, np.minimum)),
    **dict.fromkeys(("round", "around"), _plain(_round)),
    **dict.fromkeys(("zeros_like", "empty_like"), _plain(lambda a, *x, **y: _full(a, 0, *x, **y))),
    "ones_like": _plain(lambda a, *given, **options: _full(a, 1, *given, **options)),
    "full_like": _plain(_full),
    "append": _appended,
    "broadcast_arrays": _broadcast,
    "pad": _padded,
    "where": _where,
    "select": _select,
    "clip": _plain(_clip),
    "diff": _plain(_diff),
    "sum": _plain(reductions.reduced, np.add),
    "prod": _plain(reductions.reduced, np.multiply),
    "trace": _plain(lambda a, *given, **options: a.diagonal(*given, **options).sum(axis=-1)),
    "any": _plain(_of_truths, np.logical_or),
    "all": _plain(_of_truths, np.logical_and),
    "count_nonzero": _plain(_of_truths, np.add),
    "mean": _plain(reductions.mean),
    "median": _plain(_median),
    "var": _plain(reductions.variance),
    "std": _plain(lambda *given, **options: np.sqrt(reductions.variance(*given, **options))),
    "norm": _plain(reductions.norm),
    "cumsum": _plain(reductions.accumulated, np.add),
    "cumprod": _plain(reductions.accumulated, np.multiply),
    "argmax": _plain(reductions.place_of_best, np.less_equal),
    "argmin": _plain(reductions.place_of_best, np.greater_equal),
    "sort": _plain(reductions.sort),
    "argsort": _plain(reductions.argsort),
    "searchsorted": _searchsorted,
    "take": _take,
    "take_along_axis": _take_along,
    "put_along_axis": _put_along,
}
