"""An array of symbols, on which a user's NumPy function writes its own kernel.

It stands for one replica, so its first axis has length 1. Whatever it cannot follow raises
`Untraceable`, and the function then runs in NumPy.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from limitcore.symbols import operations
from limitcore.symbols.indexing import Tables

_REWRITE = "Write it with arithmetic, np.where and NumPy's elementary functions."
_REARRANGING = (
    "append array_split atleast_1d atleast_2d broadcast_to column_stack concatenate copy delete "
    "diag diagonal expand_dims flip hstack matrix_transpose moveaxis pad ravel repeat reshape roll "
    "split squeeze stack swapaxes tile transpose tril triu vstack"
)
_MULTIPLYING = "dot einsum inner kron outer tensordot trace"


class Untraceable(Exception):
    def __init__(self, operation: str, remedy: str = _REWRITE) -> None:
        super().__init__(operation, remedy)
        self.operation, self.remedy = operation, remedy


class Symbols(NDArrayOperatorsMixin):
    def __init__(self, entries: Any, dtype: DTypeLike, tables: Tables) -> None:
        self.entries, self.dtype, self.tables = np.asarray(entries, object), np.dtype(dtype), tables
        if self.dtype.kind not in "biuf" or (self.dtype.kind != "b" and self.dtype.itemsize < 4):
            raise Untraceable(f"the type {self.dtype}", "Use float64 or int64.")
        if self.dtype == np.float32:
            raise Untraceable("the type float32", "Use float64.")

    def like(self, entries: Any, dtype: DTypeLike | None = None) -> "Symbols":
        return Symbols(entries, self.dtype if dtype is None else dtype, self.tables)

    def each(self, function: Callable[..., Any], *arrays: Any, dtype: DTypeLike) -> "Symbols":
        vectorised = np.frompyfunc(function, len(arrays), 1)
        return self.like(vectorised(*map(entries, arrays)), dtype)

    shape = property(lambda self: self.entries.shape)
    ndim = property(lambda self: self.entries.ndim)
    size = property(lambda self: self.entries.size)
    T = property(lambda self: self.like(self.entries.T))
    mT = property(lambda self: self.like(self.entries.swapaxes(-1, -2)))

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator["Symbols"]:
        return (self[i] for i in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name in ("reshape", "transpose", "flatten"):
            return lambda *given: self.like(getattr(self.entries, name)(*given))
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if not hasattr(np, name) or name in ("sort", "put"):
            raise Untraceable(f"the method {name}")
        return partial(getattr(np, name), self)

    def astype(self, dtype: DTypeLike, **options: Any) -> "Symbols":
        kinds = self.dtype.kind, np.dtype(dtype).kind
        if kinds[1] == "b":
            return self.each(operations.truth, self, dtype=bool)
        if kinds[0] == "f" and kinds[1] != "f":
            return self.each(operations.trunc, self, dtype=dtype)
        return self.like(self.entries.copy(), dtype)

    # What only a number can do

    def __array__(self, *given: Any, **options: Any) -> NoReturn:
        raise Untraceable(
            "an ordinary array that is indexed by, filled with or made from the state",
            "Wrap a table in limitcore.Lookup, and build arrays with np.stack or np.zeros_like(x).",
        )

    def __bool__(self) -> NoReturn:
        raise Untraceable("a branch on the state or on eta", "Use np.where in place of if.")

    def __float__(self) -> NoReturn:
        raise Untraceable("a Python number made from the state or eta", "Use NumPy, not math.")

    __int__ = __index__ = __float__

    # Indexing

    def __getitem__(self, key: Any) -> "Symbols":
        return self.entries_of(self, key)

    def entries_of(self, array: Any, key: Any) -> "Symbols":
        """array[key], for symbols or a table."""
        own = array.entries if isinstance(array, Symbols) else array
        items = key if isinstance(key, tuple) else (key,)
        if not any(isinstance(item, Symbols) for item in items):
            return self.like(own[key], array.dtype)
        dtype = {"b": bool, "f": float}.get(array.dtype.kind, int)
        return self.like(self.tables.read(own, _indices(items)), dtype)

    def __setitem__(self, key: Any, value: Any) -> None:
        items = key if isinstance(key, tuple) else (key,)
        value = self.like(entries(value), dtype_of(value)).astype(self.dtype)
        if isinstance(key, Symbols) and key.dtype == bool and not value.ndim:
            mask = key.reshape(*key.shape, *[1] * (self.ndim - key.ndim))
            self.entries[...] = _where(self, mask, value, self).entries
        elif any(isinstance(item, Symbols) for item in items):
            self.tables.write(self.entries, _indices(items), value.entries)
        else:
            self.entries[key] = value.entries[()]

    # NumPy's two protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        name, out = ufunc.__name__, options.pop("out", (None,))[0]
        if method == "at" and ufunc is np.add and isinstance(given[0], Symbols):
            key = given[1] if isinstance(given[1], tuple) else (given[1],)
            return self.tables.write(
                given[0].entries, _indices(key), entries(given[2]), adding=True
            )
        if method == "reduce":
            options.setdefault("axis", 0)
            return _reduced(ufunc, *given, **options)
        if method != "__call__" or options:
            raise Untraceable(f"np.{name} with {next(iter(options), method)}")
        if name in ("matmul", "vecdot", "matvec", "vecmat"):
            found = self.like(ufunc(*map(entries, given)), _product_type(given))
        else:
            found = self._elementwise(ufunc, given)
        if isinstance(out, np.ndarray):
            # `total += x` binds the name anew. Another name for that array must not pass unnoticed.
            if out.dtype.kind != "f":
                self.__array__()
            out[...] = np.nan
        if not isinstance(out, Symbols):
            return found
        out[...] = found
        return out

    def _elementwise(self, ufunc: np.ufunc, given: tuple[Any, ...]) -> "Symbols":
        ones = (x if type(x) in (int, float) else np.ones(1, dtype_of(x)) for x in given)
        with np.errstate(all="ignore"):
            dtype = np.asarray(ufunc(*ones)).dtype
        table = operations.UFUNCS
        if all(dtype_of(x).kind in "biu" for x in given):
            table = table | operations.ON_WHOLE_NUMBERS
        if dtype.kind == "b":
            table = table | operations.ON_BOOLEANS
        if ufunc.__name__ not in table:
            raise Untraceable(f"the function {ufunc.__name__}")
        return self.each(table[ufunc.__name__], *given, dtype=dtype)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        name = function.__name__
        if name in _FUNCTIONS:
            return _FUNCTIONS[name](self, *given, **options)
        if name in ("shape", "ndim", "size"):
            return function(self.entries, *given[1:], **options)
        if name not in f"{_REARRANGING} {_MULTIPLYING}".split():
            raise Untraceable(f"{function.__module__.replace('numpy', 'np')}.{name}")
        arrays: list[Any] = []

        def opened(value: Any, *, data: bool = False) -> Any:
            if isinstance(value, Symbols) or (data and not isinstance(value, list | tuple | str)):
                arrays.append(value)
                return entries(value)
            return (
                [opened(x, data=data) for x in value] if data and type(value) is not str else value
            )

        count = len(given) if name in ("einsum", "append") else 1 + (name in _MULTIPLYING.split())
        count = 1 if name == "trace" else count
        found = function(*(opened(x, data=i < count) for i, x in enumerate(given)), **options)
        multiplied = name in _MULTIPLYING.split()
        dtype = _product_type(arrays) if multiplied else np.result_type(*map(dtype_of, arrays))
        if isinstance(found, list | tuple):
            return [self.like(part, dtype) for part in found]
        return self.like(found, dtype)


def entries(value: Any) -> np.ndarray:
    if isinstance(value, Symbols):
        return value.entries
    return np.asarray(value, float).astype(object)


def dtype_of(value: Any) -> np.dtype:
    return value.dtype if isinstance(value, Symbols) else np.asarray(value).dtype


def _product_type(arrays: Any) -> np.dtype:
    if (dtype := np.result_type(*map(dtype_of, arrays))).kind == "b":
        raise Untraceable("a product of Boolean matrices", "Convert one with astype(int).")
    return dtype


def _indices(items: tuple[Any, ...]) -> tuple[Any, ...]:
    if any(isinstance(item, Symbols) and item.dtype == bool for item in items):
        raise Untraceable("an index that is a mask", "Use np.where(mask, yes, no).")
    return tuple(item.entries if isinstance(item, Symbols) else item for item in items)


def _reduced(
    ufunc: Any, a: Symbols, axis: Any = None, *, keepdims: bool = False, dtype: Any = None
) -> Symbols:
    if dtype or (a.dtype == bool and ufunc in (np.add, np.multiply)):
        a = a.astype(dtype or int)
    axes = range(a.ndim) if axis is None else np.atleast_1d(axis) % a.ndim
    for each in sorted(axes, reverse=True):
        parts = [a.like(part) for part in np.moveaxis(a.entries, each, 0)]
        parts = parts or [a.like(np.full(np.delete(a.shape, each), float(ufunc.identity)))]
        a = reduce(ufunc, parts[1:], parts[0].astype(a.dtype))
        a = a.like(np.expand_dims(a.entries, each)) if keepdims else a
    return a


def _mean(a: Any, axis: Any = None, **options: Any) -> Any:
    total = _reduced(np.add, a, axis, **options)
    return total / (a.size // total.size)


def _var(a: Any, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    total = _reduced(np.add, (a - _mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return total / (a.size // total.size - ddof)


def _norm(a: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord is not None and not isinstance(axis, int):
        raise Untraceable("a matrix norm")
    if ord == np.inf:
        return _reduced(np.maximum, abs(a), axis, keepdims=keepdims)
    terms = a * a if ord in (None, 2) else abs(a) ** ord
    return _reduced(np.add, terms, axis, keepdims=keepdims) ** (1 / (ord or 2))


def _cumsum(a: Any, axis: int | None = None) -> Any:
    return a.like(np.cumsum(a.entries, axis), int if a.dtype == bool else None)


def _best(better: Any, a: Any, axis: int, *, keepdims: bool = False) -> Any:
    best, *others = (a.like(part) for part in np.moveaxis(a.entries, axis, 0))
    place = np.zeros_like(best, int)
    for k, part in enumerate(others, 1):
        wins = better(part, best)
        best, place = np.where(wins, part, best), np.where(wins, k, place)
    return np.expand_dims(place, axis) if keepdims else place


def _where(own: Symbols, condition: Any, *choices: Any) -> Symbols:
    if len(choices) != 2:
        raise Untraceable("np.where with one argument", "Use np.where(mask, yes, no).")
    dtype = np.result_type(*map(dtype_of, choices))
    return own.each(operations.where, condition, *choices, dtype=dtype)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **ends: Any) -> Any:
    low, high = ends.get("min", a_min), ends.get("max", a_max)
    a = a if low is None else np.maximum(a, low)
    a = a if high is None else np.minimum(a, high)
    return a if out is None else np.positive(a, out=out)


def _full(a: Symbols, fill_value: Any, dtype: Any = None, shape: Any = None) -> Symbols:
    found = a.like(np.zeros(a.shape if shape is None else shape), dtype)
    found[...] = fill_value
    return found


def _take(a: Symbols, indices: Any, axis: int | None = None) -> Symbols:
    if axis is None:
        return a.flatten()[indices]
    return a[(*[slice(None)] * (axis % a.ndim), indices)]


def _along(shape: tuple[int, ...], indices: Any, axis: int) -> tuple[Any, ...]:
    key = list(np.ix_(*map(range, shape)))
    key[axis] = indices
    return tuple(key)


def _searchsorted(own: Any, a: Any, v: Any, side: str = "left") -> Any:
    return np.sum(a < v[..., None] if side == "left" else a <= v[..., None], axis=-1)


def _method(function: Callable[..., Any], *first: Any) -> Callable[..., Any]:
    return lambda own, *given, **options: function(*first, *given, **options)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": _where,
    "clip": _method(_clip),
    "sum": _method(_reduced, np.add),
    "prod": _method(_reduced, np.multiply),
    **dict.fromkeys(("max", "amax"), _method(_reduced, np.maximum)),
    **dict.fromkeys(("min", "amin"), _method(_reduced, np.minimum)),
    "any": lambda own, a, *given, **options: _reduced(np.maximum, a != 0, *given, **options),
    "all": lambda own, a, *given, **options: _reduced(np.minimum, a != 0, *given, **options),
    "count_nonzero": lambda own, a, *given, **options: _reduced(np.add, a != 0, *given, **options),
    "mean": _method(_mean),
    "var": _method(_var),
    "std": lambda own, *given, **options: np.sqrt(_var(*given, **options)),
    "norm": _method(_norm),
    "cumsum": _method(_cumsum),
    "argmax": _method(_best, np.greater),
    "argmin": _method(_best, np.less),
    "round": lambda own, a, decimals=0: np.rint(a * 10.0**decimals) / 10.0**decimals,
    "full_like": _method(_full),
    "zeros_like": lambda own, a, *given, **options: _full(a, 0, *given, **options),
    "empty_like": lambda own, a, *given, **options: _full(a, 0, *given, **options),
    "ones_like": lambda own, a, *given, **options: _full(a, 1, *given, **options),
    "take": _method(_take),
    "take_along_axis": lambda own, arr, indices, axis=-1: own.entries_of(
        arr, _along(arr.shape, indices, axis)
    ),
    "put_along_axis": lambda own, arr, indices, values, axis: arr.__setitem__(
        _along(arr.shape, indices, axis), values
    ),
    "searchsorted": _searchsorted,
}
"""Each gets the symbols that NumPy dispatched on, and then the function's own arguments."""
