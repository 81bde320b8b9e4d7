"""A table that an update rule can index inside a compiled kernel."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike


class Lookup(np.ndarray):
    """A NumPy array that an update rule can index with its state, and still be compiled.

    A rule is compiled by running it on arrays of symbols, and NumPy does not let a symbol be the
    index of an ordinary array. In every other way this is the array that it wraps.

    Parameters
    ----------
    values : array_like
        The table, of any shape.

    Examples
    --------
    >>> from limitcore import Lookup
    >>> features = Lookup([[1.0, 0.0], [0.5, 1.0]])
    >>> features[[1, 1, 0]].tolist()
    [[0.5, 1.0], [0.5, 1.0], [1.0, 0.0]]
    """

    def __new__(cls, values: ArrayLike) -> Self:
        return np.asarray(values).view(cls)

    def __init__(self, values: ArrayLike) -> None:
        pass  # An array is made by `__new__`, but the manual reads its signature here.

    def __getitem__(self, key: Any) -> Any:
        table = self.view(np.ndarray)
        for index in key if isinstance(key, tuple) else (key,):
            if hasattr(index, "entries_of"):  # It holds symbols.
                return index.entries_of(table, key)
        if isinstance(key, np.ndarray) and key.dtype.kind == "i":
            return table.take(key, axis=0)  # Several times as fast as indexing, for short rows.
        found = table[key]
        # A row or a column is still a table. Picked entries are a rule's own numbers.
        return found.view(Lookup) if np.ndim(found) and np.may_share_memory(found, table) else found

    def take(self, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
        if not hasattr(indices, "entries_of") or out is not None or mode != "raise":
            return self.view(np.ndarray).take(indices, axis, out, mode)
        if axis is None:
            return self.ravel()[indices]
        return self[(*[slice(None)] * (axis % self.ndim), indices)]
