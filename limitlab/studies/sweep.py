"""A list in place of one value makes a study a grid of studies."""

import copy
import math
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import product
from operator import getitem
from typing import Any, get_args, get_origin

from limitcore.errors import InputError
from limitlab import registry
from limitlab.schema.base import ProblemTable, Table

MOST_CELLS = 256
_KINDS: dict[str, Mapping[str, type[Table]]] = {
    "problem": registry.PROBLEMS,
    "algorithm": registry.ALGORITHMS,
    "limit": registry.CLAIMS,
}
Contents = dict[str, Any]


def cells(contents: Contents) -> list[tuple[dict[str, Any], Contents]]:
    """For each point of the grid: its values by name, and a file's contents with just those."""
    axes = {path: values for path, values in _scalars(contents) if isinstance(values, list)}
    for path, values in axes.items():
        if not values or any(values.count(value) > 1 for value in values[: MOST_CELLS + 1]):
            raise InputError(f"{path[-1]} lists values to sweep, so give one or more, each once.")
    if (count := math.prod(map(len, axes.values()))) > MOST_CELLS:
        raise InputError(
            f"The sweep has {count:,} points, and the limit is {MOST_CELLS}. Split it."
        )
    for path, values in axes.items():
        if any(isinstance(value, dict | list) for value in values):
            raise InputError(f"{path[-1]} lists values to sweep, so each must be a number or text.")
    lasts = [path[-1] for path in axes]
    names = [path[-1] if lasts.count(path[-1]) == 1 else ".".join(path) for path in axes]
    found = []
    for point in product(*axes.values()):
        cell = copy.deepcopy(contents) if axes else contents
        for (*tables, key), value in zip(axes, point, strict=True):
            reduce(getitem, tables, cell)[key] = value
        found.append((dict(zip(names, point, strict=True)), cell))
    return found


def _scalars(contents: Contents) -> Iterator[tuple[tuple[str, ...], object]]:
    """The keys for which a list has no other meaning."""
    for key in ("seed", "replicas", "tolerance", "expected_rate"):
        yield (key,), contents.get(key)
    problem = contents.get("problem")
    named = str(problem.get("kind")) if isinstance(problem, dict) else ""
    scalars = registry.PROBLEMS.get(named, ProblemTable).scalars
    for name, kinds in _KINDS.items():
        table = contents.get(name)
        if not isinstance(table, dict) or not (kind := kinds.get(str(table.get("kind")))):
            continue
        for key, value in table.items():
            flat = isinstance(value, list) and not any(isinstance(each, list) for each in value)
            if key == "parameters" and isinstance(value, dict):
                yield from (((name, key, own), each) for own, each in value.items())
            elif (flat and key in scalars) or (
                key in kind.model_fields and _is_scalar(kind.model_fields[key].annotation)
            ):
                yield (name, key), value


def _is_scalar(annotation: object) -> bool:
    options = (
        get_args(annotation) if get_origin(annotation) not in (None, list, dict) else [annotation]
    )
    return set(options) <= {float, int, str, bool, type(None)}
