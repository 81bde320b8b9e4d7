"""Tell whether a function that runs in NumPy is still the one that it was."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType

import numpy as np

from limitcore.errors import InputError
from limitcore.rules.contract import REPLICAS, Layout, trial
from limitcore.rules.rule import Direction

_DEEPEST = 6


def fingerprint(direction: Direction, layout: Layout) -> str:
    """Of what it does near x0 and at many distances from it, and of the constants that it names."""
    digest, named = hashlib.sha256(), list(_constants(direction))
    offsets = np.random.default_rng(0).normal(size=(REPLICAS, layout.dim))
    for spread in (0.01, np.geomspace(0.01, 1000, REPLICAS)[:, None] * (1 + np.abs(layout.x0))):
        with suppress(InputError):  # It need not be defined everywhere.
            digest.update(trial(direction, layout, 0, layout.x0 + spread * offsets)[0].tobytes())
    if named == list(_constants(direction)):  # Otherwise some are scratch space, or a log.
        digest.update(b"".join(named))
    return digest.hexdigest()


def _constants(value: object, depth: int = _DEEPEST) -> Iterator[bytes]:
    """Numbers, text and arrays, through containers and functions but not through other objects."""
    parts: list[object] = []
    if isinstance(value, int | float | str | np.number):
        yield repr(value).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, list | tuple | Mapping):
        parts = list(value.values() if isinstance(value, Mapping) else value)
    elif isinstance(value, partial):
        parts = [value.func, value.args, value.keywords]
    elif isinstance(value, CodeType):
        parts = list(value.co_consts)
    elif isinstance(value, FunctionType):
        parts = [value.__code__, value.__defaults__, value.__kwdefaults__]
        parts += [value.__globals__.get(name) for name in value.__code__.co_names]
        with suppress(ValueError):  # A cell can be empty.
            parts += [cell.cell_contents for cell in value.__closure__ or ()]
    for part in parts if depth else ():
        yield from _constants(part, depth - 1)
