"""A Numba type that holds one number for each replica of a block.

Arithmetic on it becomes LLVM vector instructions, so a kernel is written for one replica and
never depends on the auto-vectoriser. `rows(array, block)` views one block of a
(blocks, rows, LANES) array; indexing the view loads or stores a whole row.

The only fast-math flag is `contract`, so infinities and NaN behave as they do in NumPy. Single
precision, which serves only to draw normals, has no flag: every kernel must draw the same ones.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from limitcore.engine import LANES

Lanes = Any
Rows = Any

inline: Callable[..., Any] = numba.njit(
    forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
apart: Callable[..., Any] = numba.njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
"""For long code that is seldom reached. A copy at every call would take long to compile."""

_INT32 = ir.IntType(32)
_VIEW = ir.LiteralStructType([ir.PointerType()])
"""Numba cannot yet keep a bare opaque pointer in a variable."""
_ELEMENTS = {
    types.float64: ir.DoubleType(),
    types.uint64: ir.IntType(64),
    types.boolean: ir.IntType(1),
    types.float32: ir.FloatType(),
    types.int32: _INT32,
}


class _LanesType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        self.vector = ir.VectorType(_ELEMENTS[element], LANES)
        super().__init__(f"Lanes({element})")


class _RowsType(types.Type):
    def __init__(self, row: _LanesType) -> None:
        self.row = row
        super().__init__(f"Rows({row.element})")


FLOATS, _WORDS, _MASK, _SINGLES, _HALVES = map(_LanesType, _ELEMENTS)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, lanes.vector)


@register_model(_RowsType)
class _RowsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, view: _RowsType) -> None:
        super().__init__(manager, view, _VIEW)


def address(builder: Any, pointer: Any, element: Any, index: Any) -> Any:
    """An opaque pointer that lies `index` values of the LLVM type `element` past `pointer`."""
    place = builder.gep(pointer, [index], source_etype=element)
    place.type = ir.PointerType()  # Numba's own pointers are typed, and `gep` hands that on.
    return place


def _widen(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    """`value` itself if it has lanes, else a copy of it in every lane."""
    if isinstance(given, _LanesType):
        return value
    scalar = context.cast(builder, value, given, wanted.element)
    first = builder.insert_element(wanted.vector(ir.Undefined), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


def _shared(*operands: Any) -> _LanesType | None:
    """The lanes type of an operation, if the other operands are that type or scalars."""
    kinds = {kind for kind in operands if not isinstance(kind, types.Number)}
    kind = kinds.pop() if len(kinds) == 1 else None
    return kind if isinstance(kind, _LanesType) else None


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    """One of LLVM's own functions, on vectors of either precision."""
    bits = 64 if values[0].type == FLOATS.vector else 32
    return _call(builder, f"llvm.{name}.v{LANES}f{bits}", values[0].type, *values)


def _binary(operation: Any, emit: dict[_LanesType, Any], result: _LanesType | None = None) -> None:
    def typer(left, right):  # type: ignore[no-untyped-def]  # Numba compares signatures.
        kind = _shared(left, right)
        return (result or kind) if kind in emit else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = _shared(*signature.args)
        assert kind is not None
        pairs = zip(values, signature.args, strict=True)
        return emit[kind](builder, *(_widen(context, builder, *pair, kind) for pair in pairs))

    type_callable(operation)(lambda context: typer)
    lower_builtin(operation, _LanesType, _LanesType)(lower)
    lower_builtin(operation, _LanesType, types.Number)(lower)
    lower_builtin(operation, types.Number, _LanesType)(lower)


def _arithmetic(name: str) -> dict[_LanesType, Any]:
    emit = getattr(ir.IRBuilder, name)
    return {FLOATS: partial(emit, flags=["contract"]), _SINGLES: emit}


def _on_integers(emit: Any) -> dict[_LanesType, Any]:
    return dict.fromkeys((_WORDS, _HALVES), emit)


def _comparison(symbol: str) -> dict[_LanesType, Any]:
    floats = ir.IRBuilder.fcmp_unordered if symbol == "!=" else ir.IRBuilder.fcmp_ordered
    return {
        FLOATS: lambda builder, a, b: floats(builder, symbol, a, b),
        _WORDS: lambda builder, a, b: builder.icmp_unsigned(symbol, a, b),
    }


for _names, _emit in {
    "add iadd": _arithmetic("fadd") | _on_integers(ir.IRBuilder.add),
    "sub isub": _arithmetic("fsub") | _on_integers(ir.IRBuilder.sub),
    "mul imul": _arithmetic("fmul"),
    "truediv": _arithmetic("fdiv"),
    "and_": dict.fromkeys((_WORDS, _HALVES, _MASK), ir.IRBuilder.and_),
    "or_": dict.fromkeys((_WORDS, _HALVES, _MASK), ir.IRBuilder.or_),
    "xor": dict.fromkeys((_WORDS, _HALVES, _MASK), ir.IRBuilder.xor),
    "lshift": _on_integers(ir.IRBuilder.shl),
    "rshift": {_WORDS: ir.IRBuilder.lshr, _HALVES: ir.IRBuilder.ashr},
}.items():
    for _name in _names.split():
        _binary(getattr(operator, _name), _emit)

for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "eq": "==", "ne": "!="}.items():
    _binary(getattr(operator, _name), _comparison(_symbol), _MASK)

type_callable(operator.invert)(lambda context: lambda x: x if x == _MASK else None)
lower_builtin(operator.invert, _LanesType)(
    lambda context, builder, _, x: builder.xor(x[0], _MASK.vector([1] * LANES))
)
type_callable(operator.neg)(lambda context: lambda x: x if x == FLOATS else None)
lower_builtin(operator.neg, _LanesType)(lambda context, builder, _, x: builder.fneg(x[0]))


def _row_of(view: Any, index: Any) -> _LanesType | None:
    return view.row if isinstance(view, _RowsType) and isinstance(index, types.Integer) else None


type_callable(operator.getitem)(lambda context: lambda view, index: _row_of(view, index))
type_callable(operator.setitem)(
    lambda context: lambda view, index, value: types.none if _row_of(view, index) else None
)


def _row_address(builder: Any, view: _RowsType, values: Any) -> Any:
    return address(builder, builder.extract_value(values[0], 0), view.row.vector, values[1])


@lower_builtin(operator.getitem, _RowsType, types.Integer)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    view = signature.args[0]
    return builder.load(_row_address(builder, view, values), align=8, typ=view.row.vector)


@lower_builtin(operator.setitem, _RowsType, types.Integer, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row = _widen(context, builder, values[2], signature.args[2], signature.args[0].row)
    builder.store(row, _row_address(builder, signature.args[0], values), align=8)
    return context.get_dummy_value()


@intrinsic
def rows(typing: Any, array: Any, block: Any) -> Any:
    view = _RowsType(_LanesType(array.dtype))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0])
        first = builder.mul(values[1], builder.extract_value(data.shape, 1))
        start = address(builder, data.data, view.row.vector, first)
        return builder.insert_value(_VIEW(ir.Undefined), start, 0)

    return (view(array, types.intp), lower) if (array.ndim, array.layout) == (3, "C") else None


@intrinsic
def where(typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    kind = _shared(yes, no) or FLOATS

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values[1:], (yes, no), strict=True)
        return builder.select(values[0], *(_widen(context, builder, *p, kind) for p in pairs))

    return kind(_MASK, yes, no), lower


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Any:
    """A product that is rounded as NumPy's is, and never fused with the sum that follows it."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fmul(*as_vectors(context, builder, signature, values))

    return FLOATS(a, b), lower


def as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Give an intrinsic's arguments as vectors of floats, with any scalar in every lane."""
    pairs = zip(values, signature.args, strict=True)
    return [_widen(context, builder, value, given, FLOATS) for value, given in pairs]


@intrinsic
def horner(typing: Any, x: Any, coefficients: Any) -> Any:
    """A polynomial, highest coefficient first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total, *rest = (
            _widen(context, builder, value, types.float64, x)
            for value in cgutils.unpack_tuple(builder, values[1])
        )
        for value in rest:
            total = _llvm(builder, "fmuladd", total, values[0], value)
        return total

    return (x(x, coefficients), lower) if x in (FLOATS, _SINGLES) else None


def _by_lane(builder: Any, element: Callable[..., Any], *vectors: Any) -> Any:
    result = FLOATS.vector(ir.Undefined)
    for lane in map(_INT32, range(LANES)):
        scalars = (builder.extract_element(vector, lane) for vector in vectors)
        result = builder.insert_element(result, element(*scalars), lane)
    return result


@intrinsic
def gather(typing: Any, table: Any, index: Any) -> Any:
    """Each lane's entry of a flat table. The index is rounded down and is not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(table)(context, builder, values[0]).data
        whole = builder.fptosi(values[1], ir.VectorType(_INT32, LANES))
        real = FLOATS.vector.element
        return _by_lane(
            builder, lambda i: builder.load(address(builder, data, real, i), typ=real), whole
        )

    return (FLOATS(table, FLOATS), lower) if table.layout == "C" else None


def _unary(given: Any, result: Any, emit: Callable[[Any, Any], Any]) -> Any:
    def typer(typing: Any, x: Any) -> Any:
        return result(given), lambda context, builder, _, values: emit(builder, values[0])

    return intrinsic(typer)


def _instruction(name: str, kind: _LanesType = FLOATS) -> Any:
    return _unary(kind, kind, lambda b, x: _llvm(b, name, x))


def _conversion(given: _LanesType, result: _LanesType, name: str) -> Any:
    return _unary(given, result, lambda b, x: getattr(b, name)(x, result.vector))


def libm(name: str) -> Any:
    """The C library's function of one argument, lane by lane: right for any input, but slow."""
    return _unary(FLOATS, FLOATS, lambda b, x: _by_lane(b, lambda v: _call(b, name, v.type, v), x))


@intrinsic
def spread(typing: Any, x: Any) -> Any:
    """A scalar in every lane. Lanes pass through."""
    return FLOATS(x), lambda context, builder, _, v: _widen(context, builder, v[0], x, FLOATS)


sqrt = _instruction("sqrt")
fabs = _instruction("fabs")
floor = _instruction("floor")
ceil = _instruction("ceil")
trunc = _instruction("trunc")
rint = _instruction("rint")
as_float = _conversion(_WORDS, FLOATS, "bitcast")
as_bits = _conversion(FLOATS, _WORDS, "bitcast")
anywhere = _unary(
    _MASK, types.boolean, lambda b, x: cgutils.is_not_null(b, b.bitcast(x, ir.IntType(LANES)))
)


def _below_two(builder: Any, words: Any) -> Any:
    """A float is below 2 in size just if the first bit of its exponent is 0. That of NaN is 1."""
    word = ir.IntType(64)
    joined = _call(builder, f"llvm.vector.reduce.or.v{LANES}i64", word, words)
    return cgutils.is_null(builder, builder.and_(joined, word(1 << 62)))


all_below_two = _unary(_WORDS, types.boolean, _below_two)
"""It takes the floats' bits, which `|` may have joined. That is quicker than comparing them."""


def _half(which: int) -> Any:
    """One shuffle. On integers LLVM would make it a truncation, which takes six instructions."""

    def emit(builder: Any, words: Any) -> Any:
        both = builder.bitcast(words, ir.VectorType(ir.FloatType(), 2 * LANES))
        places = _HALVES.vector(list(range(which, 2 * LANES, 2)))
        return builder.bitcast(builder.shuffle_vector(both, both, places), _HALVES.vector)

    return _unary(_WORDS, _HALVES, emit)


# Single precision, with signed 32-bit integers for its bits.
low_half, high_half = _half(0), _half(1)
to_single = _conversion(_HALVES, _SINGLES, "sitofp")
to_double = _conversion(_SINGLES, FLOATS, "fpext")
as_single = _conversion(_HALVES, _SINGLES, "bitcast")
single_bits = _conversion(_SINGLES, _HALVES, "bitcast")
single_sqrt = _instruction("sqrt", _SINGLES)
