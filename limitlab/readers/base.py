"""What every reader takes and gives."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitlab.readers.names import distinct

MOST_NUMBERS = 2**27
MOST_COMPONENTS = 10**5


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
    partial: bool = False
    """Whether the whole rows of a file that stops early may be used."""
    discard: int | None = None
    """How many draws to leave out at the start of each chain. None if the user has not said."""

    def __post_init__(self) -> None:
        if self.discard not in (None, 0):
            inputs.count("discard", self.discard)
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal must be "." or ",", but is {inputs.shown(self.decimal)}.')
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            raise InputError(
                "header must be the number of the line that names the columns, or 0 if none does, "
                f"but is {inputs.shown(self.header)}."
            )

    def if_cut_short(self) -> str:
        """The remedy. Data have no option for it."""
        if self.prefix:
            return "Write it again, or give --partial to use the whole rows that it has."
        return "Write it again, or remove its last line."

    def option(self, name: str, value: str | int) -> str:
        """As the user would type it."""
        shown = f'"{value}"' if isinstance(value, str) else str(value)
        if self.prefix:
            return f"{self.prefix}{name} {shown}"
        return f"{'sheet' if name == 'group' else name} = {shown}"


@dataclass(frozen=True)
class Roles:
    """The names of the columns that describe the draws, and are not variables."""

    chain: str | None = None
    weights: str | None = None
    log_weights: str | None = None
    warmup: str | None = None
    size: str | None = None
    ignore: Sequence[str] = ()
    """Columns that have none of these roles, whatever their names suggest."""

    def named(self) -> dict[str, str]:
        """The roles that have a column, with its name."""
        return {role: name for role, name in vars(self).items() if isinstance(name, str)}


@dataclass(eq=False)
class Account:
    """What was done to one file."""

    path: Path
    part: str = ""
    """The group, sheet or packed file that was read, in a file that has such parts."""
    rows: int = 0
    chains: int | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    """Counts by reason, such as "rows of warm-up"."""
    notes: list[str] = field(default_factory=list)

    def leave_out(self, reason: str, count: int) -> None:
        """A second pass over the file states the same count again."""
        if count:
            self.left_out[reason] = int(count)

    def note(self, message: str) -> None:
        if (said := f"{self.path.name}: {message}") not in self.notes:
            self.notes.append(said)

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
    is_table = False
    """Whether a column may be a chain, a weight or the like. In a model's output none is."""
    certain = Roles()
    """The roles that the format itself gives."""
    roles = Roles()
    """The roles as they were settled, before the draws are read."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.path = account.path

    @abstractmethod
    def read(self, names: Sequence[str]) -> Rows: ...

    def unchecked(self, name: str, *, start_only: bool = False) -> Array:
        """One column, or at least its start, with NaN for each cell that is no number."""
        try:
            return self.read([name]).values[:, 0]
        except InputError:
            return np.full(1, np.nan)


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
        name + f"[{','.join(index)}]" * bool(index): place
        for index, place in zip(product(*map(distinct, labels)), places, strict=True)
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
