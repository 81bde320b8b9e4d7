"""Checks of what users pass in. Each names the argument, what was given and what would work."""

import difflib
import inspect
import numbers
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from limitcore.errors import InputError

Array = NDArray[np.float64]
Seed = int | np.random.Generator | np.random.SeedSequence | np.random.BitGenerator | None

DEFAULT_REPLICAS = 32_768
MOST_REPLICAS = 2**27
MOST_SAVED_VALUES = 2**30
MOST_STEPS = 10**12
LARGEST_SIZE = 10**15
"""Of a step count that leaps or a forecast reach. A float holds every whole number up to it."""
ROUNDING = 1e-10
"""A relative size below which an eigenvalue or a residual is taken to be zero."""
TYPED_ROUNDING = 2e-3
"""The same for a matrix that may have been typed to four digits."""
_LARGEST = 1e100  # Squares and sums of squares stay finite.


def shown(value: object) -> str:
    return reprlib.repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)


def suggestion(given: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(given.lower(), names, n=1):
        return f"Did you mean {names[close[0]]!r}?"
    return f"Use one of: {', '.join(names.values())}."


def one_of(name: str, value: object, known: Sequence[str | None]) -> None:
    if not isinstance(value, str | None) or value not in known:
        hint = suggestion(str(value), filter(None, known))
        raise InputError(f"There is no {name} {shown(value)}. {hint}")


def array(name: str, value: object) -> Array:
    """Finite real numbers, of any shape. The result may share memory with `value`."""
    try:
        if value is None or np.asarray(value).dtype.kind in "cSUMm":
            raise TypeError
        filled = value.filled(np.nan) if isinstance(value, np.ma.MaskedArray) else value
        result = np.asarray(filled, float)
    except (TypeError, ValueError, OverflowError):
        raise InputError(
            f"{name} must hold real numbers, in rows of equal length, but is {shown(value)}."
        ) from None
    if result.size and not -_LARGEST < result.min() <= result.max() < _LARGEST:
        nans, infinite = np.isnan(result).sum(), np.isinf(result).sum()
        if nans or infinite:
            raise InputError(
                f"{name} has {nans} NaN and {infinite} infinite values among {result.size}. "
                "Replace them with finite numbers."
            )
        raise InputError(f"{name} has values beyond {_LARGEST:g} in size. Rescale them.")
    return result


def frozen(values: Array) -> Array:
    copy = np.array(values, order="C")
    copy.flags.writeable = False
    return copy


def number(name: str, value: object) -> float:
    try:
        result = array(name, value)
        if result.ndim == 0 and not isinstance(value, bool):
            return float(result)
    except InputError:
        pass
    raise InputError(f"{name} must be one finite number, but is {shown(value)}.")


def positive(name: str, value: object) -> float:
    result = number(name, value)
    if result <= 0:
        raise InputError(f"{name} must be above 0, but is {result:g}.")
    return result


def nonnegative(name: str, value: object) -> float:
    result = number(name, value)
    if result < 0:
        raise InputError(f"{name} must be 0 or more, but is {result:g}.")
    return result


def count(name: str, value: object, *, most: int = MOST_REPLICAS) -> int:
    result = number(name, value)
    if result != int(result) or not 1 <= result <= most:
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, but is {value}.")
    return int(result)


def vector(name: str, value: object, dim: int | None = None) -> Array:
    result = np.atleast_1d(array(name, value))
    if result.ndim != 1 or result.size == 0 or dim not in (None, result.size):
        wanted = "one number" if dim == 1 else f"a list of {dim or 'one or more'} numbers"
        raise InputError(f"{name} must be {wanted}, but has shape {result.shape}.")
    return frozen(result)


def square(name: str, value: object, dim: int | None = None) -> Array:
    result = np.atleast_2d(array(name, value))
    if result.shape != (dim or len(result),) * 2:
        wanted = "square" if dim is None else f"{dim} × {dim}"
        raise InputError(f"{name} must be a {wanted} matrix, but has shape {result.shape}.")
    return frozen(result)


def semidefinite(
    name: str, value: object, dim: int | None = None, slack: float = ROUNDING
) -> Array:
    result = square(name, value, dim)
    scale = np.abs(result).max()
    gaps = np.abs(result - result.T)
    if gaps.max() > 1e-8 * scale:
        i, j = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(
            f"{name} must be symmetric, but entry [{i}][{j}] is {result[i, j]:g} and entry "
            f"[{j}][{i}] is {result[j, i]:g}. Make them equal."
        )
    lowest = np.linalg.eigvalsh(result)[0]
    if lowest < -slack * scale or np.diag(result).min() < -ROUNDING * scale:
        raise InputError(
            f"{name} is indefinite: it has the negative eigenvalue {lowest:.4g}. Give a positive "
            f"semidefinite matrix, for example by adding more than {-lowest:.4g} to its diagonal."
        )
    return frozen((result + result.T) / 2)


def increasing(name: str, value: object) -> Array:
    result = vector(name, value)
    if result[0] < 0 or (np.diff(result) <= 0).any():
        raise InputError(
            f"{name} must increase, and start at 0 or later, but is {shown(result)}. "
            "Sort it and drop repeats."
        )
    return result


def steps(name: str, value: object, *, first: int = 1, last: int = MOST_STEPS) -> NDArray[np.int64]:
    result = increasing(name, value)
    whole = np.rint(result)
    if np.abs(result - whole).max() > 1e-6 or whole[0] < first or whole[-1] > last:
        raise InputError(
            f"{name} must be whole numbers of steps from {first} to {last:.0e}, "
            f"but is {shown(result)}."
        )
    return whole.astype(np.int64)


def seed(rng: object) -> int:
    """The seed that a run records. A generator gives one and moves on, as it does in SciPy."""
    if rng is None or isinstance(
        rng, np.random.Generator | np.random.SeedSequence | np.random.BitGenerator
    ):
        return int(np.random.default_rng(rng).integers(2**63))
    if isinstance(rng, bool) or not isinstance(rng, numbers.Integral) or int(rng) < 0:
        raise InputError(
            f"rng must be a whole number, 0 or more, or NumPy's Generator, SeedSequence or "
            f"BitGenerator, but is {shown(rng)}."
        )
    return int(rng)


def instance(name: str, value: object, kind: Any, example: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"{name} must be {example}, but is {shown(value)}.")


def takes(name: str, function: Callable[..., object], arguments: str) -> None:
    try:
        inspect.signature(function).bind(*arguments.split(", "))
    except TypeError:
        raise InputError(f"{name} must take ({arguments}), in that order. Change it.") from None
    except ValueError:  # A built-in function may have no signature.
        return


@contextmanager
def users_code(name: str, x: Array, contract: str) -> Iterator[None]:
    """Explain a failure of a user's function on x. `contract` says what the function must do."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except (TypeError, IndexError, ValueError) as error:
        raise InputError(
            f"{name} failed on an array of shape {x.shape}: {error}. {contract} Use NumPy's "
            "functions, not math's, and np.where in place of if."
        ) from error


def called(
    name: str, function: Callable[..., object], shape: tuple[int, ...], x: Array, *more: object
) -> Array:
    """What a user's callable returns, which must have this shape. It may change its arguments."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in (x, *more)]
    with users_code(name, x, "It gets all replicas at once, along the first axis."):
        values = np.asarray(function(*copies), float)
    if values.shape != shape:
        raise InputError(
            f"{name} returned shape {values.shape} for input of shape {x.shape}. It must "
            f"return shape {shape}."
        )
    return values


def within_memory(replicas: int, saves: int, width: int) -> None:
    total = replicas * saves * width
    if total > MOST_SAVED_VALUES:
        raise InputError(
            f"{replicas:,} replicas × {saves:,} saved points × {width:,} numbers would take "
            f"{total / 2**27:,.0f} GiB, and the limit is {MOST_SAVED_VALUES / 2**27:.0f} GiB. "
            "Use fewer replicas or fewer saves."
        )


def ladder(name: str, value: object, *, of_step_sizes: bool, last: int = MOST_STEPS) -> list[float]:
    """Put sizes in order of approach to the limit: step sizes fall, and whole numbers rise."""
    sizes = np.sort(vector(name, value))
    positive(f"Each of {name}", sizes[0])
    if of_step_sizes:
        return increasing(name, sizes).tolist()[::-1]
    return steps(name, sizes, last=last).tolist()
