"""The entries that a mask of symbols selects, as in `x[busy] -= 1` or `x[taken] = y[taken]`."""

from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from limitcore.tracing.trace import Untraceable

_REFUSAL = (
    "entries that a mask selects, other than to assign them",
    "Use np.where(mask, yes, no).",
)


class Selection(NDArrayOperatorsMixin):
    """Their number is not known, so all the entries are kept, with the mask beside them."""

    def __init__(self, values: Any, mask: Any) -> None:
        self._values = values
        self._mask = mask

    @classmethod
    def of(cls, array: Any, mask: Any) -> "Selection":
        if array.shape[: mask.ndim] != mask.shape:
            raise Untraceable(*_REFUSAL)
        return cls(array.copy(), mask.copy())

    def replaced(self, array: Any, value: Any) -> Any:
        """Give the array with this value at the selected entries."""
        mask = self._mask.reshape(*self._mask.shape, *[1] * (array.ndim - self._mask.ndim))
        return np.where(mask, array.wrapped(self._aligned(value)).astype(array.dtype), array)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *given: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method != "__call__" or options or ufunc.signature:
            raise Untraceable(*_REFUSAL)
        if out is None:
            return Selection(ufunc(*map(self._aligned, given)), self._mask)
        ufunc(*map(self._aligned, given), out=self._aligned(out))
        return out

    def _aligned(self, value: Any) -> Any:
        """Open a selection by the same mask. Another value must not run along the selected axis."""
        if not isinstance(value, Selection):
            if np.ndim(value) > self._values.ndim - self._mask.ndim:
                raise Untraceable(*_REFUSAL)
            return value
        is_alike = value._values.ndim == self._values.ndim
        if not (is_alike and np.array_equal(value._mask.entries, self._mask.entries)):
            raise Untraceable(*_REFUSAL)
        return value._values

    def _refuse(self, *given: Any, **options: Any) -> NoReturn:
        raise Untraceable(*_REFUSAL)

    __array__ = __array_function__ = __bool__ = __getattr__ = __getitem__ = __len__ = _refuse
