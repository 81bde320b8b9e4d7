"""Call the inner loop of a ufunc from a kernel, and so get the very bits that NumPy gives.

The loop is found through the head of `PyUFuncObject`, which is part of NumPy's C interface.
"""

import ctypes
from functools import cache
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.extending import intrinsic

from limitcore.engine import LANES
from limitcore.engine.lanes import FLOATS, address, as_vectors
from limitcore.errors import InputError

_POINTER = ir.PointerType()
_SIZE = ir.IntType(8 * ctypes.sizeof(ctypes.c_ssize_t))
_LOOP = ir.FunctionType(ir.VoidType(), [_POINTER] * 4)
"""It takes the arrays, their length, their strides and its own data."""


class _Head(ctypes.Structure):
    _fields_ = (
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
        ("ntypes", ctypes.c_int),
    )


@cache
def _registered(ufunc: np.ufunc) -> tuple[str, object]:
    """Give the symbol under which a kernel finds the loop and its data, and the array behind it.

    Their addresses differ between processes, so cached machine code cannot hold them itself.
    """
    types = "d" * ufunc.nin + "->d"
    head = _Head.from_address(id(ufunc) + object.__basicsize__)
    counts = (head.nin, head.nout, head.nargs, head.ntypes)
    known = isinstance(ufunc, np.ufunc) and counts == (ufunc.nin, 1, ufunc.nargs, ufunc.ntypes)
    if not (known and types in ufunc.types and head.functions[i := ufunc.types.index(types)]):
        raise InputError(
            f"This NumPy or SciPy does not show the loop of {ufunc.__name__}, which a kernel must "
            "call. Upgrade limitlab, or install the versions that uv.lock names."
        )
    entry = (ctypes.c_void_p * 2)(head.functions[i], head.data[i] if head.data else None)
    symbol = f"limitlab_loop_{ufunc.__name__}"
    binding.add_symbol(symbol, ctypes.addressof(entry))
    return symbol, entry


@cache
def numpy_loop(ufunc: np.ufunc) -> Any:
    """Make a ufunc of one or two floats into a function on lanes."""
    symbol, _ = _registered(ufunc)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = as_vectors(context, builder, signature, values)
        # NumPy takes another path if arrays so much as touch, so each has room after it.
        arrays = [cgutils.alloca_once(builder, FLOATS.vector, 2) for _ in range(ufunc.nargs)]
        for array, operand in zip(arrays, operands, strict=False):
            builder.store(operand, array)
        if symbol not in builder.module.globals:
            ir.GlobalVariable(builder.module, ir.ArrayType(_POINTER, 2), symbol)
        entry = builder.module.globals[symbol]
        loop, data = (
            builder.load(address(builder, entry, _POINTER, _SIZE(i)), typ=_POINTER) for i in (0, 1)
        )
        loop.type = _LOOP.as_pointer()
        lists = (arrays, [_SIZE(LANES)], [_SIZE(8)] * ufunc.nargs)
        arguments = [
            cgutils.alloca_once_value(builder, cgutils.pack_array(builder, each)) for each in lists
        ]
        builder.call(loop, [*(address(builder, x, _POINTER, _SIZE(0)) for x in arguments), data])
        return builder.load(arrays[-1])

    if ufunc.nin == 1:
        return intrinsic(lambda typing, x: (FLOATS(x), lower))
    return intrinsic(lambda typing, x, y: (FLOATS(x, y), lower))
