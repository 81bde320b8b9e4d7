"""Keep what was computed from a model only for as long as its callables stay what they were.

A callable may read a constant that the user then changes, as in a sweep. So a model has a
`_signature`, which is what its callables give at a few fixed points.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")
_KEPT = 4


def signature_of(values: Callable[[], Any]) -> bytes:
    """Give a callable's values as bytes. It need not be defined at the points that are tried."""
    with suppress(ArithmeticError, LookupError, ValueError), np.errstate(all="ignore"):
        return np.asarray(values(), float).tobytes()
    return b""


def tried_points(dim: int) -> np.ndarray:
    """Give a few rows of many sizes, with no pattern that a function could share."""
    angles = np.arange(1.0, 16 * dim + 1).reshape(16, dim) ** 2
    return np.sin(angles) * np.geomspace(0.01, 100, 16)[:, None]


def kept_on_the_model(method: Callable[[Any], Result]) -> Callable[[Any], Result]:
    """Keep a property's value in the model, so that it goes with it to other processes."""
    key = f"_kept_{method.__name__}"

    @wraps(method)
    def current(model: Any) -> Result:
        signature = model._signature()
        if key not in vars(model) or vars(model)[key][0] != signature:
            vars(model)[key] = signature, method(model)
        return vars(model)[key][1]

    return current


def kept_for_a_while(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Keep the last few results of a function whose first argument is a model."""

    @lru_cache(maxsize=_KEPT)
    def kept(signature: bytes, *given: Any, **options: Any) -> Result:
        return function(*given, **options)

    @wraps(function)
    def current(*given: Any, **options: Any) -> Result:
        return kept(given[0]._signature(), *given, **options)

    return current
