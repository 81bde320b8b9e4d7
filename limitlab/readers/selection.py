"""From files to the draws of some variables, by chain and by size."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from compare.distances.draws import Draws, noted
from compare.verdicts.ladder import MOST_RUNGS
from limitcore import inputs
from limitcore.errors import InputError, LimitWarning
from limitcore.inputs import Array
from limitlab.readers import names
from limitlab.readers.base import CHAIN_NAMES, LOG_WEIGHT, Account, DrawFile, Hints, Rows
from limitlab.readers.formats import open_files
from limitlab.readers.tables import reading

MOST_VARIABLES = 1024
_COUNTERS = ("draw", ".draw", "iter", "iteration", ".iteration", "replica", "index")
_BOOKKEEPING = (*CHAIN_NAMES, *_COUNTERS, LOG_WEIGHT)
_NO_HINTS = Hints()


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
    size: str | Sequence[float] | None = None
    weights: str | None = None
    discard: int = 0
    independent: bool = False
    hints: Hints = _NO_HINTS
    of_a_reference: bool = False
    """It then need not have the weights."""
    any_name: bool = False
    """Whether a file's only variable serves, whatever was asked for."""

    def read(self, paths: Sequence[Path]) -> Reading:
        discard = inputs.count("discard", self.discard) if self.discard != 0 else 0
        files = open_files(paths, self.hints, self.variables)
        listed, weights = self._listed_sizes(len(files)), self._weight_column(files)
        accounts, first_names = [file.account for file in files], files[0].names
        rungs: dict[float | None, list[_Chains]] = defaultdict(list)
        chosen: list[list[str]] = []
        parameter = "" if listed[0] is None else "n"
        for given in listed:
            file = files.pop(0)  # Its text is freed as soon as it is read.
            with reading(file.path):
                size = None if given is not None else self._size_column(file)
                extra = [_one(name, file) for name in (weights, size) if name]
                chosen.append(self._matched(self._variables(file, extra), chosen))
                rows, account, dim = _finite(file, chosen[-1] + extra), file.account, len(chosen[0])
                del file
                for key, values, lengths in _rungs(rows, account, discard, sized=bool(size)):
                    weighed = values[:, dim] if weights else None
                    chains = _Chains(account.path, values[:, :dim], weighed, lengths)
                    rungs[key if given is None else given].append(chains)
            parameter = size or parameter
            account.chains = None if self.independent else account.chains
        if None in rungs and len(rungs) > 1:
            raise InputError("Only some of the files have a column of sizes. Give each one.")
        notes = [said for account in accounts for said in (str(account), *account.notes)]
        if logarithms := (weights or "").lower() == LOG_WEIGHT:
            notes.append(f"The column {LOG_WEIGHT} was used as the logarithms of weights.")
        draws = {key: noted(self._draws(each, logarithms), notes) for key, each in rungs.items()}
        return Reading(chosen[0], draws, parameter, first_names, accounts)

    def _listed_sizes(self, files: int) -> list[float | None]:
        if isinstance(self.size, str | None):
            return [None] * files
        return _checked_sizes(inputs.vector("sizes", self.size, files)).tolist()

    def _weight_column(self, files: Sequence[DrawFile]) -> str | None:
        has_own = self.weights and (
            not self.of_a_reference or names.lookup(self.weights, files[0].names)
        )
        logged = [file for file in files if LOG_WEIGHT in file.names]
        if has_own:
            for file in logged if self.weights != LOG_WEIGHT else ():
                file.account.note(f"the weights are {self.weights!r}, and not {LOG_WEIGHT}.")
            return self.weights
        if not logged or LOG_WEIGHT in self.variables:
            return None
        if len(logged) < len(files):
            raise InputError(f"Only some of the files have a column {LOG_WEIGHT}. Give each one.")
        return LOG_WEIGHT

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
        """A column called size or n, if its values look chosen and not drawn."""
        if isinstance(self.size, str) or not file.finds_columns or len(file.names) < 2:
            return self.size if isinstance(self.size, str) else None
        asked = [name.lower() for name in self.variables]
        for name in file.names:
            if name.lower() in ("size", "n") and name.lower() not in asked:
                if _is_design(file, name):
                    file.account.note(f"the column {name!r} gives the sizes of a ladder.")
                    return name
                file.account.note(
                    f"the column {name!r} was taken for a variable. If it gives the sizes of a "
                    f"ladder, give --size {name}."
                )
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

    def _draws(self, files: Sequence[_Chains], logarithms: bool) -> Draws:
        lengths = [length for file in files for length in file.lengths]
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
                raise InputError(f"Every {LOG_WEIGHT} is −∞, so no draw counts. Check the weights.")
            weights = np.exp(weights - weights.max())
        pieces = [file.values for file in files]
        values = np.concatenate(pieces) if pieces[1:] else np.ascontiguousarray(pieces[0])
        return Draws(values, chains=None if self.independent else lengths, weights=weights)


def _one(name: str, file: DrawFile) -> str:
    if len(found := names.find(name, file.names)) > 1:
        raise InputError(f"{name!r} has {len(found)} components. Name one column.")
    return found[0]


def _finite(file: DrawFile, wanted: Sequence[str]) -> Rows:
    rows = file.read(wanted)
    if not len(rows.values):
        raise InputError(f"{wanted[0]} is empty: it has 0 draws. Save at least one.")
    if not max(-rows.values.min(), rows.values.max()) < 1e99:
        for name, column in zip(wanted, rows.values.T, strict=True):
            inputs.array(name, column[column != -np.inf] if name == LOG_WEIGHT else column)
    return rows


def _is_design(file: DrawFile, name: str) -> bool:
    """A few values with equal shares of the rows. Under "size" they may also come in blocks, or
    lie further apart than the values of a parameter would."""
    try:
        column = file.read([name]).values[:, 0]
    except InputError:
        return False
    values, counts = np.unique(column, return_counts=True)
    if len(values) > MOST_RUNGS or not values[0] > 0 or counts.max() < 2:
        return False
    if len(values) > 1 and counts.min() >= counts.max() - 1 and counts.min() > 1:
        return True
    in_blocks = np.count_nonzero(column[1:] != column[:-1]) < len(values)
    apart = (values[1:] >= 1.5 * values[:-1]).all() and not (np.diff(values) == 1).all()
    return name.lower() == "size" and bool(in_blocks or apart)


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
        values, keys = values[order], [key[order] for key in keys]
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
