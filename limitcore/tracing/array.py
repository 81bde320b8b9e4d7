"""An array of symbols, on which a NumPy function shows what it computes.

It has NumPy's types, views and errors. Whatever it cannot follow raises `Untraceable`.
"""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from limitcore.expressions.graph import Expr, Expression, apply, remade, truth, variable
from limitcore.expressions.precision import nodes_in
from limitcore.tracing import functions, indexing, products, reductions, ufuncs
from limitcore.tracing.aliases import View
from limitcore.tracing.selection import Selection
from limitcore.tracing.trace import LARGEST_FLOAT, LARGEST_WHOLE, Trace, Untraceable

ORDINARY_ARRAY = (
    "an ordinary array that is indexed by, filled with or made from the state",
    "Wrap a table in limitcore.Lookup, and build arrays with np.stack or np.zeros_like(x).",
)
_TWO_NAMES = (
    "an ordinary array with two names, or given as out=, into which the state is written",
    "Make it with np.zeros_like(x), or use the result of the operation.",
)
_OWN_METHODS = ("reshape", "transpose", "flatten", "copy")
"""Their arguments differ from those of NumPy's functions."""


class Symbols(NDArrayOperatorsMixin):
    """An array whose entries are expressions.

    Parameters
    ----------
    entries
        Numbers and nodes, in the shape of the array.
    dtype
        The type that the array would have in NumPy.
    trace
        The run on symbols to which it belongs.
    is_python
        Whether it stands for one of Python's own numbers, such as η or the step's number.
    """

    def __init__(
        self, entries: Any, dtype: DTypeLike, trace: Trace, *, is_python: bool = False
    ) -> None:
        self.entries = np.asarray(entries, object)
        self.dtype = np.dtype(dtype)
        self.trace = trace
        self.is_python = is_python
        if self.dtype.kind not in "biu" and self.dtype != np.float64:
            raise Untraceable(f"the type {self.dtype}", "Use float64 or whole numbers.")
        if trace.aliases.replaced and not trace.aliases.was_replaced_cleanly():
            raise Untraceable(*_TWO_NAMES)

    shape = property(lambda self: self.entries.shape)
    ndim = property(lambda self: self.entries.ndim)
    size = property(lambda self: self.entries.size)
    T = property(lambda self: self.like(self.entries.T))
    mT = property(lambda self: self.like(self.entries.swapaxes(-1, -2)))

    def like(self, entries: Any, dtype: DTypeLike | None = None) -> "Symbols":
        return Symbols(entries, self.dtype if dtype is None else dtype, self.trace)

    def wrapped(self, value: Any) -> "Symbols":
        """Make symbols of a number, an ordinary array or a list, any of which may hold symbols."""
        if isinstance(value, Symbols):
            return value
        if _holds_symbols(value):
            return np.stack([self.wrapped(each) for each in value])  # type: ignore[return-value]
        array = np.asarray(value)
        self.trace.spend(array.size)
        if array.dtype == object:
            if not all(isinstance(x, Symbols | np.generic | int | float) for x in array.flat):
                raise Untraceable("an array of objects")
            parts = [self.wrapped(each) for each in array.flat]
            entries = np.array([part.entries[()] for part in parts], object).reshape(array.shape)
            return self.like(entries, np.result_type(*(part.dtype for part in parts)))
        if array.dtype.kind not in "biuf":
            raise Untraceable(f"the type {array.dtype}", "Use float64 or whole numbers.")
        floats = array.astype(float)
        if array.dtype.kind in "iu" and (np.abs(floats) > LARGEST_WHOLE).any():
            raise Untraceable(f"a whole number above {LARGEST_WHOLE:.3g}", "Use floats.")
        return self.like(floats.astype(object), float if array.dtype.kind == "f" else array.dtype)

    def each(self, function: Callable[..., Any], *arrays: Any, dtype: DTypeLike) -> "Symbols":
        """Apply a function of entries to arrays, which are broadcast."""
        entries = [self.wrapped(array).entries for array in arrays]
        if "raise" in np.geterr().values():
            raise Untraceable("np.errstate with errors that are raised", "Leave it out.")
        self.trace.compute(math.prod(np.broadcast_shapes(*(each.shape for each in entries))))
        with np.errstate(all="ignore"):
            return self.like(np.frompyfunc(function, len(arrays), 1)(*entries), dtype)

    def remade(self, node: Expr, operands: Sequence[Any]) -> "Symbols":
        """Compute a formula's node on these operands."""
        return self.each(partial(remade, node), *operands, dtype=float)

    def require(self, failure: str, remedy: str = "Correct it.") -> None:
        """Guard the condition that all the entries are true."""
        for entry in self.entries.flat:
            self.trace.require(entry, failure, remedy)

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Symbols":
        wanted = np.dtype(dtype)
        if wanted == self.dtype and not copy:
            return self
        if wanted == self.dtype or wanted.kind not in "biu":
            return self.like(self.entries.copy(order="K"), wanted)
        if wanted.kind == "b":
            return self.each(truth, self, dtype=wanted)
        whole = ufuncs.WholeNumbers(self.trace, wanted)
        convert = whole.from_float if self.dtype.kind == "f" else whole.from_whole
        return self.each(convert, self, dtype=wanted)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator["Symbols"]:
        return (self[i] for i in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        if name in _OWN_METHODS:
            method = getattr(self.entries, name)
            return lambda *given, **options: self.like(method(*given, **options))
        if not self.__dict__.get("entries", np.empty(1)).ndim and name in _UFUNC_METHODS:
            return partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        if name not in functions.FUNCTIONS:
            raise Untraceable(f"the method {name}")
        return partial(getattr(np, name), self)

    def sort(self, axis: int = -1, **options: Any) -> None:
        self[...] = np.sort(self, axis, **options)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __round__(self, digits: int | None = None) -> Any:
        if self.is_python and digits is not None:
            raise Untraceable("round of a Python number", "Use np.round.")
        return np.rint(self).astype(int) if digits is None else np.round(self, digits)

    def __copy__(self) -> "Symbols":
        return self.astype(self.dtype)

    def __deepcopy__(self, memo: object) -> "Symbols":
        return self.astype(self.dtype)

    # What only a number can do

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """Give an array of objects, each a scalar of symbols, as for np.array([x[1], -x[0]])."""
        if dtype is not None and np.dtype(dtype) != object:
            raise Untraceable(ORDINARY_ARRAY[0], "Use astype, or np.stack to join arrays.")
        if self.dtype == bool:  # NumPy would add such objects as truth values, and not count them.
            raise Untraceable("an ordinary array or a list of truth values", "Use np.stack or +.")
        # Nor would it carry a NaN through their maximum.
        self.trace.require_at_most(entries_in(self), math.inf, "a NaN in np.array", "Use np.stack.")
        scalars = np.empty(self.shape, object)
        np.frompyfunc(self.like, 1, 1)(self.entries, out=scalars)
        if self.ndim and not copy:
            # On numbers the two would be one array, so neither may change from now on.
            scalars.flags.writeable = False
            self.trace.aliases.exported.append(self.entries)
        return scalars

    def __bool__(self) -> bool:
        if self.size != 1:
            raise Untraceable("a branch on an array", "Use np.where in place of if.")
        return self.trace.decide(self.entries.item())

    def __float__(self) -> NoReturn:
        raise Untraceable(
            "a Python number made from the state or the step",
            "Use NumPy, not math. Fill only arrays that np.zeros_like(x) made, and wrap a list "
            "that it indexes in limitcore.Lookup.",
        )

    __int__ = __index__ = __float__

    # Indexing

    def __getitem__(self, key: Any) -> Any:
        if masked := _masked(key):
            return Selection.of(self[masked[1]], masked[0])
        return self.entries_of(self, key)

    def entries_of(self, array: Any, key: Any) -> "Symbols":
        """Give array[key], for symbols or a table."""
        own = array.entries if isinstance(array, Symbols) else array
        if (indices := _symbolic(key)) is None:
            return self.like(own[key], array.dtype)
        if array.dtype.kind in "iu" and own is array:
            self.wrapped([array.min(), array.max()])  # It refuses numbers that are too large.
        read = partial(indexing.read, self.trace, own, indices)
        found = self.like(read().copy(), array.dtype)
        if found.ndim and not any(np.ndim(index) for index in indices):  # NumPy gives a view.
            if own is array:
                found.entries.flags.writeable = False
            else:
                write = partial(array._write, indices, combine=lambda old, new: new)
                self.trace.aliases.views.append(View(weakref.ref(found.entries), own, read, write))
        return found

    def __setitem__(self, key: Any, value: Any) -> None:
        if masked := _masked(key):
            part = self[masked[1]]
            part[...] = Selection.of(part, masked[0]).replaced(part, value)
            return
        values = self.wrapped(value).astype(self.dtype).entries
        if (indices := _symbolic(key)) is None:
            self._writable()[key] = values[()]
        else:
            self._write(indices, values, lambda old, new: new)
        self.trace.aliases.pass_on(self.entries)

    def _write(self, indices: tuple[Any, ...], values: np.ndarray, combine: Any) -> None:
        flat = self._writable().flat
        for place, condition, value in indexing.candidates(self.trace, self.shape, indices, values):
            flat[place] = apply("where", condition, combine(flat[place], value), flat[place])

    def _writable(self) -> np.ndarray:
        if self.trace.aliases.is_exported(self.entries):
            raise Untraceable("a change to an array that np.asarray was given", "Copy it first.")
        return self.entries

    # NumPy's two protocols

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        if any(isinstance(each, Selection) for each in given):
            return NotImplemented
        if method == "reduce":
            options.setdefault("axis", 0)
            return reductions.reduced(ufunc, *given, **options)
        if method == "accumulate":
            return reductions.accumulated(ufunc, *given, **({"axis": 0} | options))
        if method == "at" and isinstance(given[0], Symbols):
            return given[0]._at(ufunc, *given[1:])
        (out,) = options.pop("out", (None,))
        where = options.pop("where", True) if out is not None else True
        if method != "__call__" or options:
            raise Untraceable(f"np.{ufunc.__name__} with {next(iter(options), method)}")
        if ufunc.signature:
            result = products.product(self, ufunc, *given)
        else:
            result = self._elementwise(ufunc, given)
        if where is not True:
            result = np.where(where, result, out)
        return result if out is None else result.stored_in(out)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        name = f"{function.__module__.replace('numpy', 'np')}.{function.__name__}"
        if function.__name__ not in functions.FUNCTIONS:
            raise Untraceable(name)
        try:
            return functions.FUNCTIONS[function.__name__](self, function, *given, **options)
        except TypeError as error:
            if "argument" not in str(error):
                raise
            raise Untraceable(f"{name} with these arguments") from None

    def stored_in(self, out: Any) -> "Symbols":
        """Do what `out=` and an operator such as += do."""
        if not out.ndim:  # It stands for a scalar, which cannot change. The name is bound anew.
            return self
        if not np.can_cast(self.dtype, out.dtype, "same_kind"):
            raise Untraceable(f"a {self.dtype} that is stored in an array of {out.dtype}")
        if isinstance(out, Symbols):
            out[...] = self
            return out
        if out.dtype != np.float64 or out.base is not None:
            raise Untraceable(*ORDINARY_ARRAY)
        # `total += x` binds the name anew. Another name for that array must not pass unnoticed.
        found = self.like(np.broadcast_to(self.entries, out.shape).copy(), out.dtype)
        self.trace.aliases.replaced = weakref.ref(out), weakref.ref(found.entries)
        return found

    def _elementwise(self, ufunc: np.ufunc, given: Sequence[Any]) -> "Symbols":
        given = [self.wrapped(x) if _holds_symbols(x) or _is_of_objects(x) else x for x in given]
        types = [_type_of(each) for each in given]
        if is_python := all(isinstance(each, type) for each in types):
            types = self._as_python_would(ufunc, given, types)
        result = _result_type(ufunc, *types)
        whole = all(np.dtype(each).kind in "biu" for each in types)
        function = ufuncs.entrywise(self.trace, ufunc.__name__, result, of_whole_numbers=whole)
        found = self.each(function, *given, dtype=result)
        found.is_python = is_python
        if is_python and ufunc in _PYTHON_MAY_REFUSE and result.kind == "f":
            (entry,) = nodes_in([found.entries.item()]) or (0.0,)
            is_finite = apply("within", entry, -LARGEST_FLOAT, LARGEST_FLOAT)
            self.trace.require(is_finite, "a quotient or a power of the step that is not finite")
        return found

    def _as_python_would(self, ufunc: np.ufunc, given: Sequence[Any], types: list[Any]) -> Any:
        """Give the types in which NumPy does what Python does with its own numbers."""
        if bool in types and ufunc in _ARITHMETIC_OF_TRUTHS:
            raise Untraceable("arithmetic on Python's True and False", "Use np.where.")
        if ufunc is np.power and types[1] is int:
            exponent = self.wrapped(given[1]).entries.item()
            if self.trace.range_of(exponent).high < 0:
                return [types[0], float]
        return types

    def _at(self, ufunc: np.ufunc, key: Any, value: Any) -> None:
        values = self.wrapped(value)
        if _result_type(ufunc, self.dtype, values.dtype) != self.dtype:
            raise Untraceable(f"np.{ufunc.__name__}.at with another type")
        combine = ufuncs.entrywise(self.trace, ufunc.__name__, self.dtype, of_whole_numbers=False)
        indices = _symbolic(key) or (key if isinstance(key, tuple) else (key,))
        self._write(indices, values.entries, combine)
        self.trace.aliases.pass_on(self.entries)


_UFUNC_METHODS = {name for name, value in vars(np).items() if isinstance(value, np.ufunc)}
"""On an array of objects, NumPy computes exp by calling each object's method of that name."""
_PYTHON_MAY_REFUSE = (np.divide, np.floor_divide, np.remainder, np.power)
_ARITHMETIC_OF_TRUTHS = (np.add, np.subtract, np.negative, np.invert)


def symbols(names: Any, trace: Trace | None = None) -> Symbols:
    """Make an array of float variables, from their names in nested lists."""
    entries = np.frompyfunc(variable, 1, 1)(np.array(names, object))
    return Symbols(entries, float, trace or Trace(budget=math.inf))


def entries_in(*arrays: Any) -> list[Expression]:
    """List the entries of some arrays, which may be symbols or numbers."""
    plain = (x.entries if isinstance(x, Symbols) else np.asarray(x, float) for x in arrays)
    return [entry for array in plain for entry in array.ravel().tolist()]


def _holds_symbols(value: Any) -> bool:
    """Say whether it is a list or a tuple with symbols in it, at any depth."""
    return isinstance(value, list | tuple) and any(
        isinstance(each, Symbols) or _holds_symbols(each) for each in value
    )


def _is_of_objects(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == object


def _masked(key: Any) -> tuple[Symbols, tuple[Any, ...]] | None:
    """Split an index such as [mask, 1] into its mask, and the index of a view such as [:, 1]."""
    mask, *rest = key if isinstance(key, tuple) and key else (key,)
    if not (isinstance(mask, Symbols) and mask.dtype == bool):
        return None
    if not all(isinstance(each, int | slice) for each in rest):
        raise Untraceable("a mask beside an array of indices", "Use np.where(mask, yes, no).")
    return mask, (*[slice(None)] * mask.ndim, *rest, Ellipsis)


def _type_of(value: Any) -> type | np.dtype:
    """Python's own numbers have their class for a type, since they yield to an array's."""
    if isinstance(value, Symbols):
        return type(np.zeros(1, value.dtype).item()) if value.is_python else value.dtype
    return type(value) if type(value) in (bool, int, float) else np.asarray(value).dtype


@cache
def _result_type(ufunc: np.ufunc, *types: type | np.dtype) -> np.dtype:
    ones = (each(1) if isinstance(each, type) else np.ones(1, each) for each in types)
    with np.errstate(all="ignore"):
        return np.asarray(ufunc(*ones)).dtype


def _symbolic(key: Any) -> tuple[Any, ...] | None:
    """Give an index with the entries of its symbols in their place, or None if it has none."""
    items = key if isinstance(key, tuple) else (key,)
    unknown = [item for item in items if isinstance(item, Symbols)]
    if any(item.dtype.kind not in "iu" for item in unknown):
        raise Untraceable("a mask or a fraction among the indices", "Use np.where(mask, yes, no).")
    return tuple(x.entries if isinstance(x, Symbols) else x for x in items) if unknown else None
