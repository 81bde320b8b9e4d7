"""What every reader takes and gives."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array

MOST_NUMBERS = 2**27
MOST_COMPONENTS = 10**5
CHAIN_NAMES = ("chain", ".chain", "chain__", "walker")
LOG_WEIGHT = ".log_weight"
"""R's package posterior keeps the logarithms of the weights under this name."""


@dataclass(frozen=True)
class Hints:
    """What the user says of a file, where its contents leave a doubt."""

    group: str | None = None
    """A group of an HDF5 file, a sheet of a workbook, or a file in a zip archive."""
    header: int | None = None
    """The line that names the columns, or 0 if none does."""
    decimal: str | None = None
    prefix: str = "--"
    """How the user's options begin. With none, they are a study's keys."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", but is {inputs.shown(self.decimal)}.')
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(
                "header must be the number of the line that names the columns, or 0 if none does, "
                f"but is {inputs.shown(self.header)}."
            )

    def option(self, name: str, value: str | int) -> str:
        """As the user would type it."""
        shown = f'"{value}"' if isinstance(value, str) else str(value)
        if self.prefix:
            return f"{self.prefix}{name} {shown}"
        return f"{'sheet' if name == 'group' else name} = {shown}"


@dataclass(eq=False)
class Account:
    """What was done to one file."""

    path: Path
    quiet: bool = False
    """Whether doubts pass without a warning, since the file is only being tried."""
    part: str = ""
    """The group, sheet or packed file that was read, in a file that has such parts."""
    rows: int = 0
    chains: int | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    """Counts by reason, such as "rows of warm-up"."""
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, count: int) -> None:
        """A second pass over the file states the same count again."""
        if count:
            self.left_out[reason] = int(count)

    def note(self, message: str) -> None:
        if (said := f"{self.path.name}: {message}") not in self.notes:
            self.notes.append(said)

    def doubt(self, message: str) -> None:
        """A note that is also a warning."""
        if message not in self.doubts and not self.quiet:
            self.doubts.append(message)
            self.note(message)
            warnings.warn(f"{self.path.name}: {message}", LimitWarning, stacklevel=2)

    def __str__(self) -> str:
        chains = f", in {counted(self.chains, 'chains')}" if self.chains else ""
        omitted = ", ".join(counted(count, reason) for reason, count in self.left_out.items())
        name = f"{self.path.name}, {self.part}" if self.part else self.path.name
        used = f"{name}: read {counted(self.rows, 'rows')}{chains}."
        return f"{used} Left out: {omitted}." if omitted else used


def counted(count: int, plural: str) -> str:
    """The first plural word of the phrase loses its s for a count of 1."""
    return f"{count:,} {f'{plural} '.replace('s ', ' ', 1).strip() if count == 1 else plural}"


class Rows(NamedTuple):
    values: Array
    """(draws, variables)."""
    chains: np.ndarray | None = None
    """For each row, a whole number from 0 on that stands for its chain. None for one chain."""


class DrawFile(ABC):
    names: list[str]
    finds_columns = False
    """Whether chain and size have their meaning as names. In a model's output they have not."""

    def __init__(self, account: Account) -> None:
        self.account, self.path = account, account.path

    @abstractmethod
    def read(self, names: Sequence[str]) -> Rows: ...

    def chain_column(self) -> list[str]:
        """Its name, if there is one."""
        return [n for n in self.names if n.lower() in CHAIN_NAMES and self.finds_columns][:1]


def within_limit(name: str, shape: Sequence[int]) -> None:
    if math.prod(shape) > MOST_NUMBERS:
        raise InputError(
            f"{name} has {math.prod(shape):,} numbers, and the limit is {MOST_NUMBERS:,}. Thin it, "
            "or save only the variables that you compare."
        )


def components(name: str, labels: Sequence[Sequence[object]]) -> dict[str, tuple[int, ...]]:
    """An array's entries by name. One too large to list is left out."""
    if math.prod(map(len, labels)) > MOST_COMPONENTS:
        return {}
    places = product(*(range(len(axis)) for axis in labels))
    return {
        name + f"[{','.join(map(str, index))}]" * bool(index): place
        for index, place in zip(product(*labels), places, strict=True)
    }


def by_chain(names: Sequence[str], grids: Sequence[np.ndarray]) -> Rows:
    """From an array of (chains, draws) for each name."""
    if len({grid.size for grid in grids}) > 1:
        raise InputError(f"{inputs.shown(list(names))} differ in length. Take one at a time.")
    within_limit("The selection", (len(grids), grids[0].size))
    values = np.empty((grids[0].size, len(grids)))
    for j, (name, grid) in enumerate(zip(names, grids, strict=True)):
        if grid.dtype.kind not in "biuf":
            raise InputError(f"{name} holds {grid.dtype}, and must hold real numbers.")
        values.reshape(*grid.shape, len(grids))[..., j] = grid
    count, length = grids[0].shape
    chains = np.arange(count, dtype=np.min_scalar_type(count)).repeat(length)
    return Rows(values, chains if count > 1 else None)
