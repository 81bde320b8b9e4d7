"""What every format of draws provides."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array

MOST_NUMBERS = 2**27
_MOST_COMPONENTS = 10**5


class Column(NamedTuple):
    values: Array
    chains: np.ndarray
    """For each value, a label of its chain."""


class DrawFile(ABC):
    names: list[str]
    binary = False
    """Whether a library reads it, whose errors then mean that the file is damaged."""
    finds_columns = False
    """Whether chain and size have their meaning as names. In a model's output they have not."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []

    @abstractmethod
    def read(self, names: Sequence[str]) -> list[Column]: ...

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.path.name}: {message}", LimitWarning, stacklevel=2)


def within_limit(name: str, shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_NUMBERS:
        raise InputError(
            f"{name} has {math.prod(shape):,} numbers, and the limit is {MOST_NUMBERS:,}. Thin it, "
            "or save only the variables that you compare."
        )


def components(name: str, labels: Sequence[Sequence[object]]) -> dict[str, tuple[int, ...]]:
    """An array's entries by name. One too large to list is left out."""
    if math.prod(map(len, labels)) > _MOST_COMPONENTS:
        return {}
    places = product(*(range(len(axis)) for axis in labels))
    return {
        name + f"[{','.join(map(str, index))}]" * bool(index): place
        for index, place in zip(product(*labels), places, strict=True)
    }


def by_chain(name: str, values: np.ndarray) -> Column:
    """From (chains, draws)."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {values.dtype}, and must hold real numbers.")
    return Column(np.array(values, float).ravel(), np.arange(len(values)).repeat(values.shape[1]))
