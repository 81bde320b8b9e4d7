"""Products of matrices of symbols.

Their terms are summed in order, and those with a factor of 0 are left out. NumPy leaves the order
to BLAS, where it depends on the CPU and on the number of rows, so it has no last bit to match.
"""

from typing import Any

import numpy as np

from limitcore.expressions.graph import apply
from limitcore.expressions.intervals import Interval
from limitcore.tracing.trace import LARGEST_FLOAT, Untraceable


def product(own: Any, function: Any, *given: Any, **options: Any) -> Any:
    """Apply `matmul`, `dot`, `einsum` or the like. Text among the arguments is `einsum`'s."""
    words = [each for each in given if isinstance(each, str)]
    count = len(given) if words else 2
    arrays = [own.wrapped(each) for each in given[len(words) : count]]
    dtype = np.result_type(*(array.dtype for array in arrays))
    if dtype.kind == "b":
        raise Untraceable("a product of Boolean matrices", "Convert one with astype(int).")

    def on(operands: Any) -> Any:
        return function(*words, *operands, *given[count:], **options)

    terms = on([np.ones(array.shape) for array in arrays])
    own.trace.compute(int(np.sum(terms)))
    if not np.any(terms):
        return own.like(np.zeros(np.shape(terms)), dtype)
    if dtype.kind == "f":
        _require_finite_beside_zeros(arrays)
        return own.like(on([array.entries for array in arrays]), dtype)
    found = own.like(on([array.entries for array in arrays]), dtype)
    sizes = [_sizes(array) for array in arrays]
    bounds = np.asarray(on([array.entries for array in map(abs, arrays)]), object)

    def noted(entry: Any, bound: Any, most: float) -> Any:
        own.trace.whole(bound, Interval(0.0, most), dtype)  # No partial sum is larger.
        return apply("add", entry, 0.0, strict=True)

    return own.each(noted, found, own.like(bounds), on(sizes), dtype=dtype)


def _sizes(array: Any) -> np.ndarray:
    """Bound the size of each whole number."""
    ranges = [array.trace.range_of(entry) for entry in array.entries.flat]
    return np.reshape([max(-low, high) for low, high in ranges], array.shape)


def _require_finite_beside_zeros(arrays: list[Any]) -> None:
    """A term may be left out only if its other factors are finite, since 0 · ∞ is NaN."""
    has_zeros = [any(entry == 0 for entry in array.entries.flat) for array in arrays]
    for i, array in enumerate(arrays):
        if any(has_zeros[:i] + has_zeros[i + 1 :]):
            failure = "an infinity or a NaN in a product of matrices"
            array.trace.require_at_most(array.entries.ravel(), LARGEST_FLOAT, failure)
