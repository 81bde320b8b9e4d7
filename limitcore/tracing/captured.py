"""What a function holds besides its arguments: constants, and perhaps a state of its own."""

import hashlib
import operator
import random
import zlib
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from types import CodeType, FunctionType, GeneratorType, MethodType, ModuleType

import numpy as np

_DEEPEST, _LONGEST = 8, 2**14
_PLAIN = list | tuple | Mapping | partial | FunctionType | CodeType
_LIBRARIES = {"builtins", "jax", "jaxlib", "logging", "numba", "numpy", "pandas", "scipy", "torch"}
"""Their functions and objects keep caches of their own, which are none of the user's state."""


def captured(function: object, *, through_objects: bool = True) -> str:
    """Hash the numbers, text and arrays that it reaches, through closures, globals and containers.

    Objects may fill caches at any time, so a hash that is kept for long should leave them out.
    """
    digest = hashlib.sha256()
    seen: dict[int, object] = {}
    waiting = deque([(function, 0)])
    if through_objects:  # Any function can reach these two generators.
        waiting += [(np.random.get_state(), 0), (hash(random.getstate()[1]), 0)]  # noqa: NPY002
    while waiting:
        value, depth = waiting.popleft()
        if isinstance(value, int | float | str | np.number | np.bool_ | None):
            digest.update(repr(value).encode())
        elif id(value) not in seen and depth <= _DEEPEST:
            seen[id(value)] = value
            if isinstance(value, np.ndarray) and value.dtype != object:
                digest.update(b"%d" % zlib.crc32(np.ascontiguousarray(value).view(np.uint8).data))
            elif through_objects or isinstance(value, _PLAIN):
                waiting += ((part, depth + 1) for part in _parts(value))
    return digest.hexdigest()


def _parts(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | deque | Mapping):
        yield len(value)
        if not isinstance(value, set):
            yield from islice(value.values() if isinstance(value, Mapping) else value, _LONGEST)
    elif isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, CodeType):
        yield from value.co_consts
    elif isinstance(value, np.random.Generator):
        yield value.bit_generator.state
    elif isinstance(value, np.random.RandomState):
        yield value.get_state()
    elif isinstance(value, random.Random):
        yield value.getstate()
    elif isinstance(value, GeneratorType):
        yield from value.gi_frame.f_locals.values() if value.gi_frame else ()
    elif isinstance(value, Iterator) and not hasattr(value, "__dict__"):
        yield operator.length_hint(value)
        if type(value).__repr__ is not object.__repr__:  # That of a count shows where it is.
            yield repr(value)
    elif isinstance(value, ModuleType) or _package_of(value) in _LIBRARIES:
        return
    elif isinstance(value, FunctionType):
        yield from _named_by(value)
    elif isinstance(value, type):
        yield from (part for name, part in vars(value).items() if _is_own(name))
    else:
        yield type(value)
        yield from getattr(value, "__dict__", {}).values()
        for name in getattr(value, "__slots__", ()):
            yield getattr(value, name, None)


def _named_by(function: FunctionType) -> Iterator[object]:
    with suppress(ValueError):  # A cell can be empty.
        yield from [cell.cell_contents for cell in function.__closure__ or ()]
    if _package_of(function) == "limitcore":
        return
    yield from (function.__code__, function.__defaults__, function.__kwdefaults__, vars(function))
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        yield from (function.__globals__.get(name) for name in code.co_names)


def _package_of(value: object) -> str:
    owner = value if isinstance(value, FunctionType | type) else type(value)
    return str(owner.__module__).partition(".")[0]


def _is_own(name: str) -> bool:
    return name == "__call__" or not name.startswith(("__", "_abc"))
