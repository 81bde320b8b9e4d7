"""Small matrix products that put a model's features side by side in the vector registers.

They serve models too large for lanes, of which a few replicas must run fast. A model is
(outputs, width) and a table is (rows, width), both flat. The products with the picked rows lie in
a (blocks, outputs, LANES) array, so that a kernel can work on them as lanes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from limitcore.engine import LANES
from limitcore.engine.lanes import address

_DOUBLE = ir.DoubleType()
_OUTPUTS_AT_ONCE = 3  # With four rows, their sums and operands fill 16 registers.


@cache
def _vector_length() -> int:
    return 8 if binding.get_host_cpu_features().get("avx512f") else 4


def padded(features: int) -> int:
    """The width that holds this many features in whole vectors."""
    return features + -features % _vector_length()


def tile_rows(rows: int) -> int:
    """How many rows one call takes."""
    return rows if rows < 3 else 4


def products(outputs: int, width: int, rows: int) -> tuple[Any, Any]:
    """Two kernel functions for these sizes. Below, aᵦ is the table's row picks[pick + b].

    dots(table, picks, pick, scores, slot, model, at):
        scores[c, slot + b] = model[at:][c] · aᵦ
    push(table, picks, pick, scores, slot, model, at, keep, gain):
        model[at:][c] = keep × model[at:][c] + gain × Σᵦ scores[c, slot + b] aᵦ
    """

    def lowering(emit: Callable[..., None]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            plain = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            pick_type = context.get_data_type(signature.args[1].dtype)
            emit(_Tile(builder, outputs, width, rows, pick_type, *plain[:7]), *plain[7:])
            return context.get_dummy_value()

        return lower

    whole, real = types.intp, types.float64

    @intrinsic
    def dots(_, table, picks, pick, scores, slot, model, at):  # type: ignore[no-untyped-def]
        return types.none(table, picks, whole, scores, whole, model, whole), lowering(_Tile.dots)

    @intrinsic
    def push(_, table, picks, pick, scores, slot, model, at, keep, gain):  # type: ignore[no-untyped-def]
        signature = types.none(table, picks, whole, scores, whole, model, whole, real, real)
        return signature, lowering(_Tile.push)

    return dots, push


@intrinsic
def prefetch(_, values, at):  # type: ignore[no-untyped-def]
    """Start to load the cache line of values[at], counted flat. Any index is safe."""

    def lower(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        data = context.make_array(values)(context, builder, given[0]).data
        place = address(builder, data, context.get_data_type(values.dtype), given[1])
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [place.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [place, word(0), word(2), word(1)])  # To read, into level 2, data.
        return context.get_dummy_value()

    return types.none(values, types.intp), lower


class _Tile:
    def __init__(
        self, builder: Any, outputs: int, width: int, rows: int, pick_type: Any, *values: Any
    ) -> None:
        table, picks, pick, scores, slot, model, at = values
        self.builder, self.outputs, self.width, self.index = builder, outputs, width, slot.type
        self.vector = ir.VectorType(_DOUBLE, _vector_length())
        places = (builder.add(pick, self.index(b)) for b in range(rows))
        numbers = (
            builder.load(address(builder, picks, pick_type, i), typ=pick_type) for i in places
        )
        self.rows = [self._at(table, builder.zext(n, self.index), width) for n in numbers]
        block, lane = (op(slot, self.index(LANES)) for op in (builder.udiv, builder.urem))
        self.scores = self._at(self._at(scores, block, outputs * LANES), lane)
        self.model = self._at(model, at)

    def dots(self) -> None:
        builder = self.builder
        for first in range(0, self.outputs, _OUTPUTS_AT_ONCE):
            some = range(first, min(first + _OUTPUTS_AT_ONCE, self.outputs))
            sums = [
                [cgutils.alloca_once_value(builder, self.vector(-0.0)) for _ in self.rows]
                for _ in some
            ]
            with self._vectors() as loop:
                weights = [
                    self._load(self._at(self.model, c, self.width), loop.index) for c in some
                ]
                for b, row in enumerate(self.rows):
                    features = self._load(row, loop.index)
                    for weight, own in zip(weights, sums, strict=True):
                        builder.store(self._add(builder.load(own[b]), weight, features), own[b])
            for c, own in zip(some, sums, strict=True):
                totals = self._totals(list(map(builder.load, own)))
                builder.store(totals, self._at(self.scores, c, LANES), align=8)

    def push(self, keep: Any, gain: Any) -> None:
        builder = self.builder
        with cgutils.for_range(builder, self.index(self.outputs)) as output:
            scores = self._at(self.scores, output.index, LANES)
            own = (builder.load(self._at(scores, b), typ=_DOUBLE) for b in range(len(self.rows)))
            factors = [builder.fmul(self._spread(gain), self._spread(score)) for score in own]
            model = self._at(self.model, output.index, self.width)
            with self._vectors() as loop:
                total = builder.fmul(self._spread(keep), self._load(model, loop.index))
                for factor, row in zip(factors, self.rows, strict=True):
                    total = self._add(total, factor, self._load(row, loop.index))
                builder.store(total, self._place(model, loop.index), align=8)

    def _vectors(self) -> Any:
        return cgutils.for_range(self.builder, self.index(self.width // self.vector.count))

    def _at(self, pointer: Any, index: Any, stride: int = 1) -> Any:
        index = self.index(index) if isinstance(index, int) else index
        return address(self.builder, pointer, _DOUBLE, self.builder.mul(index, self.index(stride)))

    def _place(self, pointer: Any, index: Any) -> Any:
        return address(self.builder, pointer, self.vector, index)

    def _load(self, pointer: Any, index: Any) -> Any:
        return self.builder.load(self._place(pointer, index), align=8, typ=self.vector)

    def _add(self, total: Any, a: Any, b: Any) -> Any:
        product = self.builder.fmul(a, b, flags=["contract"])
        return self.builder.fadd(total, product, flags=["contract"])

    def _spread(self, scalar: Any) -> Any:
        first = self.builder.insert_element(self.vector(ir.Undefined), scalar, cgutils.int32_t(0))
        return self._shuffle(first, first, [0] * self.vector.count)

    def _shuffle(self, a: Any, b: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(order))(order))

    def _totals(self, sums: list[Any]) -> Any:
        """The sum of each of up to four vectors, as one vector."""

        def fold(a: Any, b: Any, low: list[int], shift: int) -> Any:
            high = [i + shift for i in low]
            return self.builder.fadd(self._shuffle(a, b, low), self._shuffle(a, b, high))

        quads = [fold(s, s, [0, 1, 2, 3], 4) if s.type.count == 8 else s for s in sums]
        a, b, c, d = (quads * 4)[:4]
        all_four = fold(fold(a, b, [0, 4, 2, 6], 1), fold(c, d, [0, 4, 2, 6], 1), [0, 1, 4, 5], 2)
        return self._shuffle(all_four, all_four, list(range(len(sums))))
