"""What a check is called. Names are only for people, and no code reads them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limitcore.inputs import Array

_MOST_NAMED = 3


class Direction(NamedTuple):
    """A unit vector along which a vector is checked."""

    vector: Array
    words: str = ""
    """They follow the vector's name."""
    coordinate: int | None = None
    """If it is one coordinate's axis, the check takes that coordinate's name."""


class Title(NamedTuple):
    """The words around a vector's label, as in "increment of X from t = 1 to 2"."""

    label: str
    coordinates: Sequence[str] = ()
    """The user's own names, if any."""
    before: str = ""
    after: str = ""

    def of(self, quantity: str, words: str = "") -> str:
        return f"{self.before}{quantity}{self.after}{words}"

    def whole(self, words: str = "") -> str:
        return self.of(self.label, words)

    def coordinate(self, index: int, dim: int) -> str:
        if self.coordinates:
            return self.coordinates[index]
        return f"{self.label}[{index}]" if dim > 1 else self.label

    def along(self, direction: Direction) -> str:
        """Name the component along a direction, by the user's names where a few will do."""
        vector = direction.vector
        if direction.coordinate is not None:
            return self.of(self.coordinate(direction.coordinate, len(vector)), direction.words)
        used = np.flatnonzero(np.abs(vector) > 1e-12).tolist()
        if not self.coordinates or len(used) > _MOST_NAMED:
            return self.whole(direction.words)
        if len(used) == 1 and vector[used[0]] > 0:
            return self.of(self.coordinates[used[0]])
        terms = [
            f"{'−' if vector[j] < 0 else '+'} {abs(vector[j]):.2g} {self.coordinates[j]}"
            for j in used
        ]
        first = terms[0].removeprefix("+ ").replace("− ", "−", 1)
        return self.of(" ".join([first, *terms[1:]]))
