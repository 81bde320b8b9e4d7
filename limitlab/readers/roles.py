"""Which columns of a table are its chains, weights, warm-up marks, sizes or index.

A column has a role if the user or the format says so. If only its name or its values suggest one,
the file is refused, with the options that settle it either way.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from compare.verdicts.ladder import MOST_RUNGS
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitlab.readers import names
from limitlab.readers.base import DrawFile, Roles

_COUNTERS = ("#", "draw", ".draw", "iter", "iteration", ".iteration", "replica", "index")
_CERTAIN = {
    "chain": ("chain", ".chain", "chain__", "walker"),
    "log_weights": (".log_weight",),  # As R's package posterior writes.
}
_WEIGHTS = ("weights", "log_weights")
_SORTED_ROWS = 12
"""So many draws come in order by chance once in 5 × 10⁸ times."""


class _Suspicion(NamedTuple):
    pattern: str
    """For the name, in lower case and without punctuation."""
    could_be: Callable[[Array], bool]
    """Whether the column's numbers fit the role, so that it would change the result."""
    meaning: str


def _varies(values: Array) -> bool:
    return bool(values.size) and values.min() < values.max()


def _could_be_weights(values: Array) -> bool:
    return _varies(values) and values.min() >= 0


def _could_be_marks(values: Array) -> bool:
    """Words that are not understood may mean true and false, too."""
    return not values.size or bool(values.any() and np.isin(values, (0, 1)).all())


def _could_be_sizes(values: Array) -> bool:
    count = len(np.unique(values))
    return 1 < count <= min(MOST_RUNGS, len(values) / 2) and values.min() > 0


def _could_be_labels(values: Array) -> bool:
    """A column of words has no numbers."""
    return not values.size or 1 < len(np.unique(values)) <= len(values) / 2


_OF_WEIGHTS = "(importance|sample|post(erior)?|norm(ali[sz]ed)?)?"
_SUSPICIONS = {
    "chain": _Suspicion(
        "(chain|walker)(s|id|idx|index|no|nr|num|number)?", _could_be_labels, "tell chains apart"
    ),
    "weights": _Suspicion(
        f"{_OF_WEIGHTS}(weight|wgt|wt)s?{_OF_WEIGHTS}|multiplicity",
        _could_be_weights,
        "hold weights",
    ),
    "log_weights": _Suspicion(
        f"{_OF_WEIGHTS}(log|ln){_OF_WEIGHTS}(weight|wgt|wt|w)s?|lw",
        _varies,
        "hold the logarithms of weights",
    ),
    "warmup": _Suspicion(
        "(is|in)?(warmup|burnin|burn|tune|tuning)", _could_be_marks, "mark the warm-up"
    ),
    "size": _Suspicion("size|n", _could_be_sizes, "give the sizes of a ladder"),
}


def is_bookkeeping(name: str, roles: Roles) -> bool:
    """Whether a column is no variable, unless the user asks for it."""
    has_a_role = name in roles.named().values() or name in roles.ignore
    return has_a_role or name.lower() in _COUNTERS or name.endswith("__")


def of_the_file(file: DrawFile, given: Roles, asked: Sequence[str], optional: bool) -> Roles:
    """The roles that the user gives and those that are certain, by the file's own names.

    With `optional`, a column that the user names may be absent, since another file has it.
    """
    found = {}
    for role, name in given.named().items():
        if not optional or role == "size" or names.lookup(name, file.names):
            found[role] = _one_column(name, file)
    if "chain" in found and not file.is_table:
        raise InputError("its format says what its chains are. Leave out --chain.")
    ignored = [each for name in given.ignore for each in names.lookup(name, file.names)]
    settled = [*found.values(), *ignored, *_asked_for(asked, file)]
    certain = file.certain.named()
    for role, spellings in _CERTAIN.items():
        if role != "chain" or file.is_table:
            own = [name for name in file.names if name.lower() in spellings]
            if own:
                certain[role] = own[0]
    for role, name in certain.items():
        rivals = _WEIGHTS if role in _WEIGHTS else [role]
        if name not in settled and not found.keys() & rivals:
            found[role] = name
    return Roles(**found, ignore=[*ignored, *file.certain.ignore])


def size_columns(files: Sequence[DrawFile], asked: Sequence[str]) -> list[str | None]:
    """Each file's column size or n, if together they are a ladder beyond doubt."""
    found: list[str | None] = []
    columns = []
    for file in files:
        own = [name for name in _unsettled(file, asked) if _suggests(name, "size")]
        own.sort(key=lambda name: name.lower() != "size")
        found.append(own[0] if own and len(file.names) > 1 else None)
        columns.append(file.unchecked(own[0]) if found[-1] else np.empty(0))
    name = next(filter(None, found), None)
    sizes = np.concatenate(columns)
    if name and _is_ladder(sizes, name):
        return found
    if name and _could_be_sizes(sizes[np.isfinite(sizes)]):
        raise InputError(f"In {files[found.index(name)].path.name}: {_doubt(name, 'size')}")
    return [None] * len(files)


def _is_ladder(column: Array, name: str) -> bool:
    """Whether a few values grow by factors, and have equal shares of the rows or come in blocks."""
    sizes, counts = np.unique(column, return_counts=True)
    if not 0 < len(sizes) <= MOST_RUNGS or not sizes[0] > 0 or counts.min() < 2:
        return False
    if len(sizes) == 1:
        return name.lower() == "size"
    grow = (sizes[1:] >= 1.5 * sizes[:-1]).all() and not (np.diff(sizes) == 1).all()
    in_blocks = np.count_nonzero(column[1:] != column[:-1]) < len(sizes)
    return bool(grow and (in_blocks or counts.min() >= counts.max() - 1))


def refuse_doubts(file: DrawFile, given: Roles, asked: Sequence[str]) -> None:
    """Refuse a column whose name and values suggest a role that no other column has."""
    taken = set(file.roles.named())
    if not given.chain:  # Chains may be split further, as into walkers.
        taken.discard("chain")
    if taken & {*_WEIGHTS}:
        taken |= {*_WEIGHTS}
    unsettled = _unsettled(file, asked)
    for name in unsettled if asked or len(unsettled) > 1 else ():
        for role, suspicion in _SUSPICIONS.items():
            if role not in (*taken, "size") and _suggests(name, role):
                values = file.unchecked(name)
                if suspicion.could_be(values[~np.isnan(values)]):
                    raise InputError(_doubt(name, role))


def index_column(file: DrawFile, asked: Sequence[str]) -> list[str]:
    """The first of several nameless columns, if it counts the rows. No draws rise so evenly."""
    name = file.names[0] if file.names else ""
    is_nameless = name == "x[0]" and len(file.names) > 1 and names.are_places(file.names)
    if not is_nameless or name not in _unsettled(file, asked):
        return []
    steps = np.diff(file.unchecked(name, start_only=True))
    if len(steps) < 3 or (not _mostly_even(steps) and not _sorted(steps)):
        return []
    steps = np.diff(file.unchecked(name))
    if steps[0] > 0 and (steps == steps[0]).all():
        file.account.note(f"{name} counts the rows, and was left out.")
        return [name]
    if _mostly_even(steps) and (steps < 0).any():
        raise InputError(
            f"its first column counts the rows, but starts again after {(steps < 0).argmax() + 1} "
            "of them. If it is a CODA chain of several variables, pass its index file too. If it "
            "holds several chains, give each a file. To read the other columns as one chain, give "
            f'--ignore "{name}".'
        )
    takes_all = not asked or "x" in map(str.lower, asked)
    if takes_all and _sorted(steps):
        raise InputError(
            f"its first column, {name}, never falls, so it may be an index, a time or the number "
            f'of a chain. Give --ignore "{name}" to leave it out, or --chain "{name}". If it is a '
            "variable, name it and the others with --var."
        )
    return []


def _mostly_even(steps: Array) -> bool:
    """Whether they are one positive step, apart from a few falls."""
    step = np.median(steps)
    return bool(step > 0 and (steps == step).mean() > 2 / 3 and (steps[steps != step] < 0).all())


def _sorted(steps: Array) -> bool:
    return len(steps) >= _SORTED_ROWS - 1 and bool((steps >= 0).all())


def _doubt(name: str, role: str) -> str:
    option = role.replace("_", "-")
    return (
        f'the column {name!r} may {_SUSPICIONS[role].meaning}. Give --{option} "{name}" if it '
        f'does, and --ignore "{name}" if it does not.'
    )


def _suggests(name: str, role: str) -> bool:
    letters = re.sub(r"[\W_]", "", name.lower())
    return bool(re.fullmatch(_SUSPICIONS[role].pattern, letters))


def _unsettled(file: DrawFile, asked: Sequence[str]) -> list[str]:
    """The columns of a table of which nothing has been said."""
    wanted = _asked_for(asked, file)
    settled = {*file.roles.named().values(), *file.roles.ignore, *_COUNTERS}
    free = [name for name in file.names if name not in settled]
    return [name for name in free if name not in wanted] if file.is_table else []


def _asked_for(asked: Sequence[str], file: DrawFile) -> list[str]:
    """The columns that the user names one by one, and not as all components of a variable."""
    keys = {names.parts(name.casefold()) for name in asked}
    return [name for name in file.names if names.parts(name.casefold()) in keys]


def _one_column(name: str, file: DrawFile) -> str:
    if len(found := names.find(name, file.names)) > 1:
        raise InputError(f"{name!r} has {len(found)} components. Name one column.")
    return found[0]
