"""Keep track of arrays that would share their memory in NumPy, but cannot on symbols."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """A part of an array at an index that only the kernel will know, such as the row `Q[s]`."""

    entries: "weakref.ref[np.ndarray]"
    base: np.ndarray
    read: Callable[[], np.ndarray]
    write: Callable[[np.ndarray], None]


@dataclass(eq=False)
class Aliases:
    views: list[View] = field(default_factory=list)
    exported: list[np.ndarray] = field(default_factory=list)
    """Entries of which `np.asarray` made a copy, where on numbers it would have made none."""
    replaced: tuple["weakref.ref[np.ndarray]", "weakref.ref[np.ndarray]"] | None = None
    """An ordinary array into which symbols were just to be written, and their own array."""

    def is_exported(self, entries: np.ndarray) -> bool:
        return any(np.may_share_memory(entries, each) for each in self.exported)

    def was_replaced_cleanly(self) -> bool:
        """After `total += x` the name has the new entries, and the ordinary array must be gone."""
        ordinary, entries = self.replaced or (None, None)
        self.replaced = None
        return ordinary is None or entries is None or (ordinary() is None and entries() is not None)

    def pass_on(self, changed: np.ndarray, source: View | None = None) -> None:
        """Carry a change from a view to its base, and from a base to its views."""
        self.views = [view for view in self.views if view.entries() is not None]
        for view in self.views:
            if view is source or (entries := view.entries()) is None:
                continue
            if np.may_share_memory(changed, entries):
                view.write(entries)
                self.pass_on(view.base, view)
            elif np.may_share_memory(changed, view.base):
                entries[...] = view.read()
                self.pass_on(entries, view)
