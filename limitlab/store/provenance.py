"""What made a result, in the form in which results.json holds it."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import overload

import numpy as np
from numpy.typing import ArrayLike
from pydantic import JsonValue

from compare.results import Result, for_programs
from limitcore.description import Description
from limitcore.formulas.formula import Formula
from limitcore.laws import describe_law, is_law

_MOST_NUMBERS = 1024
"""A larger array is data, and no setting. Only its shape is recorded."""


@overload
def as_json(value: Mapping[str, object]) -> dict[str, JsonValue]: ...
@overload
def as_json(value: object) -> JsonValue: ...
def as_json(value: object) -> JsonValue:
    """JSON has no infinity, so that is kept as "inf" or "-inf". Objects are kept in words."""
    if isinstance(value, np.ndarray) and value.size > _MOST_NUMBERS:
        return f"an array of shape {value.shape}"
    if isinstance(value, np.ndarray | np.generic):
        return as_json(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_json, value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if value is None or isinstance(value, int | float | str):
        return value
    if is_law(value):
        return str(describe_law(value))
    if isinstance(description := getattr(value, "description", None), Description):
        return str(description)
    if isinstance(value, Formula):
        return value.text
    if callable(value):
        return f"the function {getattr(value, '__name__', type(value).__name__)}"
    if is_dataclass(value):
        own = {each.name: getattr(value, each.name, None) for each in fields(value) if each.repr}
        return as_json({"kind": type(value).__name__} | own)
    # An address in memory differs from one run of a program to the next.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", str(value))


def checksum_of_inputs(tables: Iterable[ArrayLike]) -> str | None:
    """Give a checksum of what a study took from files, or None if it took nothing."""
    parts = [hashlib.sha256(np.ascontiguousarray(table).tobytes()).digest() for table in tables]
    return hashlib.sha256(b"".join(parts)).hexdigest() if parts else None


def checksum_of_result(result: Result) -> str:
    """No settings state a user's functions and draws, so what came of them stands in."""
    outcome = [result.limit, len(result._runs), *for_programs(result.checks)]
    return hashlib.sha256(json.dumps(as_json(outcome)).encode()).hexdigest()
