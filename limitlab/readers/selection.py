"""From files to the draws of some variables, by chain and by size."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws, copied_chains, noted
from compare.verdicts.ladder import MOST_RUNGS
from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limitlab.readers import names, roles
from limitlab.readers.base import Account, DrawFile, Hints, Roles, Rows
from limitlab.readers.samplers.formats import open_files
from limitlab.readers.tables.opening import reading

MOST_VARIABLES = 1024


class Reading(NamedTuple):
    variables: list[str]
    rungs: dict[float | None, Draws]
    parameter: str
    """The name of the sizes. Empty if there are none, and the one rung's key is None."""
    names: list[str]
    """All that the first file has."""
    accounts: list[Account]


class _Chains(NamedTuple):
    """One file's chains at one size, one after another."""

    path: Path
    values: Array
    weights: Array | None
    lengths: list[int]


@dataclass(frozen=True)
class Selection:
    variables: Sequence[str] = ()
    roles: Roles = field(default_factory=Roles)
    sizes: Sequence[float] | None = None
    """One for each file."""
    independent: bool = False
    hints: Hints = field(default_factory=Hints)
    is_one_side: bool = False
    """Whether the roles also serve the files that these are compared with, and may be absent."""
    any_name: bool = False
    """Whether a file's only variable serves, whatever was asked for."""

    def read(self, paths: Sequence[Path]) -> Reading:
        files = open_files(paths, self.hints, self.variables)
        listed = self._listed_sizes(len(files))
        self._settle_roles(files)
        accounts = [file.account for file in files]
        first_names, first_roles = files[0].names, files[0].roles
        rungs: dict[float | None, list[_Chains]] = defaultdict(list)
        chosen: list[list[str]] = []
        for given in listed:
            with reading(files[0].path):
                chosen.append(self._matched(self._variables(files[0]), chosen))
                for size, chains in self._by_size(files, chosen[-1]):
                    rungs[size if given is None else given].append(chains)
        notes = [said for account in accounts for said in (str(account), *account.notes)]
        if first_roles.log_weights:
            notes.append(f"The column {first_roles.log_weights} gave the logarithms of weights.")
        if first_roles.weights and not self.roles.weights:
            notes.append(f"The column {first_roles.weights} gave the weights.")
        draws = {
            size: noted(self._draws(each, bool(first_roles.log_weights)), notes)
            for size, each in rungs.items()
        }
        parameter = first_roles.size or ("" if self.sizes is None else "n")
        return Reading(chosen[0], draws, parameter, first_names, accounts)

    def _listed_sizes(self, files: int) -> list[float | None]:
        if self.sizes is None:
            return [None] * files
        return _checked_sizes(inputs.vector("sizes", self.sizes, files)).tolist()

    def _settle_roles(self, files: Sequence[DrawFile]) -> None:
        if self.roles.weights and self.roles.log_weights:
            raise InputError("Give the weights or their logarithms, and not both.")
        for file in files:
            with reading(file.path):
                found = roles.of_the_file(file, self.roles, self.variables, self.is_one_side)
                file.roles = found
                index = roles.index_column(file, self.variables)
                file.roles = replace(found, ignore=[*found.ignore, *index])
                roles.refuse_doubts(file, self.roles, self.variables)
        if self.sizes is None and not self.roles.size:
            for file, name in zip(files, roles.size_columns(files, self.variables), strict=True):
                file.roles = replace(file.roles, size=name)
                if name:
                    file.account.note(f"the column {name!r} gives the sizes of a ladder.")
        for role in ("weights", "log_weights", "size"):
            lacking = [file.path.name for file in files if role not in file.roles.named()]
            if 0 < len(lacking) < len(files):
                raise InputError(
                    f"{lacking[0]} has no column for the {role.replace('_', ' ')}, and other files "
                    "have one. Give each file such a column, or none."
                )

    def _by_size(
        self, files: list[DrawFile], variables: list[str]
    ) -> Iterator[tuple[float | None, _Chains]]:
        """Read the first of the files and take it off the list, so that its text is freed."""
        account, own = files[0].account, files[0].roles
        weights = own.weights or own.log_weights
        extra = [name for name in (weights, own.warmup, own.size) if name]
        rows = _finite(files.pop(0), variables + extra)
        dim = len(variables)
        if own.warmup:
            rows = _after_warm_up(rows, dim + extra.index(own.warmup), own.warmup, account)
        discard = self.hints.discard or 0
        for size, values, lengths in _rungs(rows, account, discard, sized=bool(own.size)):
            weighed = values[:, dim] if weights else None
            yield size, _Chains(account.path, values[:, :dim], weighed, lengths)
        if self.independent:
            account.chains = None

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

    def _variables(self, file: DrawFile) -> list[str]:
        free = [name for name in file.names if not roles.is_bookkeeping(name, file.roles)]
        bases = list(dict.fromkeys(names.parts(name)[0] for name in free))
        asked = {names.parts(name.casefold())[0] for name in self.variables}
        renamed = self.any_name and len(bases) == 1 and bases[0].casefold() not in asked
        if self.variables and not renamed:
            found = []
            for name in self.variables:
                found += names.lookup(name, free) or names.find(name, file.names)
        elif len(bases) == 1:
            found = names.find(bases[0], free)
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

    def _draws(self, files: Sequence[_Chains], logarithms: bool) -> Draws:
        lengths = [length for file in files for length in file.lengths]
        pieces = [file.values for file in files]
        values = np.concatenate(pieces) if pieces[1:] else np.ascontiguousarray(pieces[0])
        if copies := copied_chains(values, lengths):
            chains = [
                f"chain {i + 1} of {f.path.name}" for f in files for i in range(len(f.lengths))
            ]
            raise InputError(
                f"The same draws are in {chains[copies[0]]} and in {chains[copies[1]]}, so they "
                "would count twice. Pass each chain once, and run each with its own seed."
            )
        if min(lengths) < max(lengths) and not self.independent:
            shortest = min(files, key=lambda file: min(file.lengths)).path.name
            warnings.warn(
                f"The chains differ in length, from {min(lengths):,} draws in {shortest} to "
                f"{max(lengths):,}. Every whole row was used.",
                LimitWarning,
                stacklevel=2,
            )
        weighed = [file.weights for file in files if file.weights is not None]
        weights = np.concatenate(weighed) if weighed else None
        if logarithms and weights is not None:
            if weights.max() == -np.inf:
                raise InputError("Every log weight is −∞, so no draw counts. Check the weights.")
            weights = np.exp(weights - weights.max())
        return Draws(values, chains=None if self.independent else lengths, weights=weights)


def _finite(file: DrawFile, wanted: Sequence[str]) -> Rows:
    rows = file.read(wanted)
    if not len(rows.values):
        raise InputError(f"{wanted[0]} is empty: it has 0 draws. Save at least one.")
    if not max(-rows.values.min(), rows.values.max()) < 1e99:
        for name, column in zip(wanted, rows.values.T, strict=True):
            is_logarithm = name == file.roles.log_weights
            inputs.array(name, column[column != -np.inf] if is_logarithm else column)
    return rows


def _after_warm_up(rows: Rows, place: int, name: str, account: Account) -> Rows:
    marks = rows.values[:, place]
    if not np.isin(marks, (0, 1)).all() or marks.all():
        raise InputError(
            f"the column {name!r} must be 1 or true in the warm-up, and 0 or false in the draws "
            f"after it, but holds {inputs.shown(np.unique(marks))}. Correct it."
        )
    kept = marks == 0
    account.leave_out("rows of warm-up", int(marks.sum()))
    return Rows(rows.values[kept], None if rows.chains is None else rows.chains[kept])


def _checked_sizes(sizes: Array) -> Array:
    if (keys := np.unique(sizes))[0] <= 0 or len(keys) > MOST_RUNGS:
        raise InputError(
            f"the sizes must be above 0, and at most {MOST_RUNGS} different ones, but are "
            f"{inputs.shown(keys)}. Name the right column with --size."
        )
    return sizes


def _rungs(
    rows: Rows, account: Account, discard: int, *, sized: bool
) -> Iterator[tuple[float | None, Array, list[int]]]:
    """Each size, with its rows chain after chain, and the chains' lengths."""
    values, chains = rows
    keys = [] if chains is None else [chains]
    keys += [_checked_sizes(values[:, -1])] if sized else []
    if any((key[1:] < key[:-1]).any() for key in keys):
        order = np.lexsort(keys)
        values = values.take(order, axis=0)
        keys = [key[order] for key in keys]
    changes = [np.flatnonzero(key[1:] != key[:-1]) + 1 for key in keys]
    edges = np.unique(np.concatenate([[0, len(values)], *changes]))
    if np.diff(edges).min() <= discard:
        raise InputError(f"discarding {discard:,} leaves no draws of a chain. Discard fewer.")
    account.chains = len(edges) - 1
    account.rows = len(values) - discard * account.chains
    account.leave_out(f"rows discarded, {discard:,} from each chain", discard * account.chains)
    for start, stop in pairwise([0, *(changes[-1] if sized else ()), len(values)]):
        own = edges[(start <= edges) & (edges <= stop)]
        kept = values[start:stop]
        if discard:
            kept = np.concatenate([values[a + discard : b] for a, b in pairwise(own)])
        yield float(kept[0, -1]) if sized else None, kept, (np.diff(own) - discard).tolist()
