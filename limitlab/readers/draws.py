"""From files to the draws of some variables, by chain and by size."""

import os
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack

import numpy as np

from compare.distances.draws import Draws, noted
from compare.verdicts.ladder import MOST_RUNGS
from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limitlab.readers import names
from limitlab.readers.base import Column, DrawFile
from limitlab.readers.delimited import CHAIN_NAMES
from limitlab.readers.formats import open_files, reading

MOST_VARIABLES = 1024
_BOOKKEEPING = (
    *CHAIN_NAMES,
    "draw",
    ".draw",
    "iter",
    "iteration",
    ".iteration",
    "replica",
    "index",
)

Files = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
Variables = str | Sequence[str] | None


class ReadOptions(TypedDict, total=False):
    weights: str | None
    discard: int
    independent: bool
    group: str | None


def read_draws(
    files: Files,
    var: Variables = None,
    *,
    weights: str | None = None,
    discard: int = 0,
    independent: bool = False,
    group: str | None = None,
) -> Draws:
    """Read a sampler's draws from files, with the chains and weights that they have.

    The contents tell the format, which may be NumPy's .npy or .npz, a table of text such as CSV,
    CmdStan's CSV, CODA, ArviZ's netCDF or emcee's HDF5. Nothing is ever unpickled.

    Parameters
    ----------
    files
        A path, or a list of paths. Each file holds further chains of the same variables.
    var
        The name of a variable, or a list of names, which become columns. A name such as "theta"
        stands for all its components. It may be left out if the file has only one variable.
    weights
        The name of a column of importance weights.
    discard
        How many draws to leave out at the start of each chain.
    independent
        Whether the rows are independent draws. By default they are consecutive states of a chain.
    group
        The group to read in a netCDF or HDF5 file. For ArviZ it is "posterior" by default.

    Returns
    -------
    Draws
        The draws, for `compare.judge` or any distance.

    Examples
    --------
    >>> import numpy as np, limitlab
    >>> np.save("draws.npy", np.random.default_rng(0).normal(size=(4, 1_000)))
    >>> limitlab.read_draws("draws.npy", discard=100)
    Draws of shape (3600,), in 4 chains
    The first 100 of each chain were left out.
    draws.npy: the first axis of x, of shape (4, 1000), was read as chains.
    """
    found = Selection(_listed(var), None, weights, discard, independent, group).read(_paths(files))
    if found.parameter:
        raise InputError(f"The column {found.parameter!r} makes a ladder. Use read_ladder.")
    return found.rungs[None]


def read_ladder(
    files: Files,
    var: Variables = None,
    *,
    size: str | Sequence[float] = "size",
    **options: Unpack[ReadOptions],
) -> dict[float, Draws]:
    """Read draws that were made at several sizes, such as numbers of steps or dimensions.

    Parameters
    ----------
    files
        A path, or a list of paths. The formats are those of `read_draws`.
    var
        The name of a variable, or a list of names, which become columns. A name such as "theta"
        stands for all its components. It may be left out if the file has only one variable.
    size
        The name of the column that gives each row's size, or a list with one size for each file.
    **options
        `weights`, `discard`, `independent` and `group`, as for `read_draws`.

    Returns
    -------
    dict
        The `Draws` at each size, as `compare.judge` takes them.

    Examples
    --------
    >>> import numpy as np, limitlab
    >>> for n in (10, 100):
    ...     np.save(f"n{n}.npy", np.random.default_rng(n).normal(size=500))
    >>> limitlab.read_ladder(["n10.npy", "n100.npy"], size=[10, 100], independent=True)
    {10.0: Draws of shape (500,), 100.0: Draws of shape (500,)}
    """
    found = Selection(_listed(var), size, **options).read(_paths(files))
    return {size: draws for size, draws in found.rungs.items() if size is not None}


class Reading(NamedTuple):
    variables: list[str]
    rungs: dict[float | None, Draws]
    parameter: str
    """The name of the sizes. Empty if there are none, and the one rung's key is None."""
    names: list[str]
    """All that the first file has."""


@dataclass(frozen=True)
class Selection:
    variables: Sequence[str] = ()
    size: str | Sequence[float] | None = None
    weights: str | None = None
    discard: int = 0
    independent: bool = False
    group: str | None = None
    of_a_reference: bool = False
    """It then need not have the weights."""
    any_name: bool = False
    """Whether a file's only variable serves, whatever was asked for."""

    def read(self, paths: Sequence[Path]) -> Reading:
        files = open_files(paths, self.group)
        if self.of_a_reference and self.weights and not names.lookup(self.weights, files[0].names):
            return replace(self, weights=None)._read(files)
        return self._read(files)

    def _read(self, files: Sequence[DrawFile]) -> Reading:
        notes = []
        if self.discard != 0:
            notes.append(
                f"The first {inputs.count('discard', self.discard):,} of each chain were left out."
            )
        listed = (
            None
            if isinstance(self.size, str | None)
            else inputs.vector("sizes", self.size, len(files))
        )
        chains: dict[float | None, list[tuple[Path, Array]]] = defaultdict(list)
        chosen: list[list[str]] = []
        parameter = "" if listed is None else "n"
        for i, file in enumerate(files):
            with reading(file.path, binary=file.binary):
                size = None if listed is not None else self._size_column(file)
                extra = [_one(name, file) for name in (self.weights, size) if name]
                chosen.append(self._matched(self._variables(file, extra), chosen))
                columns = self._columns(file, chosen[-1] + extra)
                table, labels = np.column_stack([c.values for c in columns]), columns[0].chains
                sizes = table[:, -1] if size else None
                if listed is not None:
                    sizes = np.full(len(table), listed[i])
                for key, rows in _by_size_and_chain(sizes, labels):
                    chains[key].append((file.path, table[rows[int(self.discard) :]]))
            parameter, notes = size or parameter, notes + list(dict.fromkeys(file.notes))
        if None in chains and len(chains) > 1:
            raise InputError("Only some of the files have a column of sizes. Give each one.")
        rungs = {key: self._draws(each, len(chosen[0]), notes) for key, each in chains.items()}
        return Reading(chosen[0], rungs, parameter, files[0].names)

    def _matched(self, found: list[str], earlier: Sequence[list[str]]) -> list[str]:
        """In the first file's order. Columns with no names can only go by their places."""
        if not earlier or (same := names.in_order_of(earlier[0], found)):
            return same if earlier else found
        if len(found) == len(earlier[0]) and any(map(names.are_places, (found, earlier[0]))):
            return found
        raise InputError(
            f"it holds {inputs.shown(found)}, and the first file {inputs.shown(earlier[0])}. "
            "Files that are read together must be chains of the same variables."
        )

    def _size_column(self, file: DrawFile) -> str | None:
        """A column called size, or one called n whose few values each have as many rows."""
        if isinstance(self.size, str) or not file.finds_columns:
            return self.size if isinstance(self.size, str) else None
        asked = [name.lower() for name in self.variables]
        for name in (
            n for n in file.names if n.lower() in ("size", "n") and n.lower() not in asked
        ):
            if len(file.names) > 1 and (name.lower() == "size" or _is_design(file, name)):
                return name
        return None

    def _variables(self, file: DrawFile, taken: Sequence[str]) -> list[str]:
        free = [
            name
            for name in file.names
            if name not in taken and name.lower() not in _BOOKKEEPING and not name.endswith("__")
        ]
        bases = list(dict.fromkeys(names.parts(name)[0] for name in free))
        asked = {names.parts(name.casefold())[0] for name in self.variables}
        renamed = self.any_name and len(bases) == 1 and bases[0].casefold() not in asked
        if self.variables and not renamed:
            found = [each for name in self.variables for each in names.find(name, file.names)]
        elif len(bases) == 1:
            found = names.find(bases[0], file.names)
        elif bases:
            raise InputError(
                f"it has several variables: {inputs.shown(bases)}. Name one with --var."
            )
        else:
            raise InputError(
                "it has no variable with draws. Check that it is the sampler's output."
            )
        if len(found) > MOST_VARIABLES:
            raise InputError(
                f"{len(found):,} variables are over the limit of {MOST_VARIABLES}. Name fewer."
            )
        return list(dict.fromkeys(found))

    def _columns(self, file: DrawFile, wanted: Sequence[str]) -> list[Column]:
        labels = [name for name in file.names if name.lower() in CHAIN_NAMES]
        own = labels[:1] * (file.finds_columns and file.binary)
        columns = file.read([*wanted, *own])
        if len({len(column.values) for column in columns}) > 1:
            raise InputError(
                f"{inputs.shown([*wanted, *own])} differ in length. Take one at a time."
            )
        for name, column in zip(wanted, columns, strict=False):
            if not inputs.array(name, column.values).size:
                raise InputError(f"{name} is empty: it has 0 draws. Save at least one.")
        return [Column(c.values, columns[-1].values) for c in columns[:-1]] if own else columns

    def _draws(self, chains: list[tuple[Path, Array]], dim: int, notes: Sequence[str]) -> Draws:
        lengths = [len(rows) for _, rows in chains]
        shortest = chains[int(np.argmin(lengths))][0].name
        if not min(lengths):
            raise InputError(
                f"Discarding {self.discard:,} leaves no draws of a chain in {shortest}."
            )
        if min(lengths) < max(lengths) and not self.independent:
            warnings.warn(
                f"The chains differ in length, from {min(lengths):,} draws in {shortest} to "
                f"{max(lengths):,}. Every whole row was used.",
                LimitWarning,
                stacklevel=5,
            )
        table = np.concatenate([rows for _, rows in chains])
        weights = table[:, dim] if self.weights else None
        draws = Draws(
            table[:, :dim].copy(), chains=None if self.independent else lengths, weights=weights
        )
        return noted(draws, notes)


def _one(name: str, file: DrawFile) -> str:
    if len(found := names.find(name, file.names)) > 1:
        raise InputError(f"{name!r} has {len(found)} components. Name one column.")
    return found[0]


def _is_design(file: DrawFile, name: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            values, counts = np.unique(file.read([name])[0].values, return_counts=True)
    except InputError:
        return False
    return bool(
        1 < len(values) <= MOST_RUNGS and values[0] > 0 and 1 < counts.min() >= counts.max() - 1
    )


def _by_size_and_chain(
    sizes: Array | None, labels: np.ndarray
) -> list[tuple[float | None, np.ndarray]]:
    """The rows of each chain, in their order."""
    keys, rung = np.unique(np.ones(len(labels)) if sizes is None else sizes, return_inverse=True)
    if keys[0] <= 0 or len(keys) > MOST_RUNGS:
        raise InputError(
            f"the sizes must be above 0, and at most {MOST_RUNGS} different ones, but are "
            f"{inputs.shown(keys)}. Name the right column with --size."
        )
    cell = rung * len(labels) + np.unique(labels, return_inverse=True)[1]
    order = np.argsort(cell, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(cell[order])) + 1)
    return [(None if sizes is None else float(sizes[rows[0]]), rows) for rows in groups]


def _paths(files: Files) -> list[Path]:
    listed = [files] if isinstance(files, str | os.PathLike) else files
    usable = isinstance(listed, Sequence) and listed
    if not (usable and all(isinstance(each, str | os.PathLike) for each in listed)):
        raise InputError(f"files must be a path or a list of paths, but is {inputs.shown(files)}.")
    return [Path(each).expanduser() for each in listed]


def _listed(var: Variables) -> list[str]:
    return [] if var is None else list(map(str, var if isinstance(var, list | tuple) else [var]))
