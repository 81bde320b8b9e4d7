"""Follow a function through each of its branches, and join the results with `where`."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from limitcore.tracing.array import ORDINARY_ARRAY, Symbols
from limitcore.tracing.trace import REWRITE, Path, Trace, Untraceable

_MOST_PATHS = 64
_NOT_THE_USERS = {"contextlib", "discrete", "limitcore", "limits", "numpy", "scipy"}


def through_branches(trace: Trace, function: Callable[[], list[Symbols]]) -> list[Symbols]:
    """Run the function once for each way through its `if`s. It must start afresh each time."""
    runs = count(1)

    def explored(forced: list[bool]) -> list[Symbols] | None:
        if next(runs) > _MOST_PATHS:
            raise Untraceable(
                f"a function with over {_MOST_PATHS} ways through its branches",
                "Use np.where, np.maximum and np.minimum in place of if, max and min.",
            )
        trace.paths.append(path := Path(forced))
        result = None
        try:
            result = function()
        except (ArithmeticError, AssertionError, RuntimeError, ValueError) as error:
            if not path.taken:
                raise
            # On numbers this branch may never be taken. If it is, NumPy must raise the error.
            trace.require(0.0, f"a branch that raises {error!r}")
        finally:
            trace.paths.pop()
        answers = list(path.taken.values())
        for i, condition in reversed(list(enumerate(path.taken))[len(forced) :]):
            other = explored([*answers[:i], False])
            result = _chosen(Symbols(condition, bool, trace), result, other)
        return result

    if (result := explored([])) is None:
        raise Untraceable("a function that raises an error on every branch")
    return result


@contextmanager
def tracing(trace: Trace) -> Iterator[None]:
    """Turn any failure on symbols into `Untraceable`, which names the line of the user's code."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Untraceable as error:
        error.operation += _place(error)
        raise
    except Exception as error:  # The function ran on numbers, so the symbols are at fault.
        if isinstance(error, IndexError):
            raise Untraceable(ORDINARY_ARRAY[0] + _place(error), ORDINARY_ARRAY[1]) from None
        if isinstance(cause := error.__cause__, Untraceable):
            raise Untraceable(cause.operation + _place(error), cause.remedy) from None
        remedy = f"{REWRITE} Join arrays with np.stack, not np.array."
        raise Untraceable(f"an operation that fails on symbols{_place(error)}", remedy) from None


def _chosen(
    condition: Symbols, yes: list[Symbols] | None, no: list[Symbols] | None
) -> list[Symbols] | None:
    if yes is None or no is None:
        return no if yes is None else yes
    if [each.shape for each in yes] != [each.shape for each in no]:
        raise Untraceable("branches that return different shapes")
    return [np.where(condition, a, b) for a, b in zip(yes, no, strict=True)]  # type: ignore[misc]


def _place(error: Exception) -> str:
    """Name the innermost line of the user's own code."""
    lines = [
        traceback.FrameSummary(frame.f_code.co_filename, number, "")
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS
    ]
    if not lines:
        return ""
    return f", in `{lines[-1].line}`" if lines[-1].line else f", in line {lines[-1].lineno}"
