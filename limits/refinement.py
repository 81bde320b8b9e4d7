"""Refine a solver until its fine and its coarse solution agree. Every solver of a limit does so."""

from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from limitcore.errors import DivergenceError

Level = TypeVar("Level")
Solution = TypeVar("Solution")


class Refined(NamedTuple, Generic[Level, Solution]):
    level: Level
    solution: Solution
    error: float


class OutOfReachError(DivergenceError):
    """A level is more work than is allowed, and so is every finer one."""


def refined(
    levels: Iterable[Level], solve: Callable[[Level], tuple[Solution, float]], accuracy: float
) -> Refined[Level, Solution]:
    """Give the first level whose error is within the accuracy, or else the last that was solved.

    Parameters
    ----------
    levels
        Ever finer settings, up to the last that is affordable. There is at least one.
    solve
        It gives a level's solution, and its error as measured against a coarser twin.
    accuracy
        The error that will do.

    Raises
    ------
    DivergenceError
        If the last level diverged. An earlier one may do so only because its steps are too long.
    """
    outcome: Refined[Level, Solution] | DivergenceError | None = None
    for level in levels:
        try:
            outcome = Refined(level, *solve(level))
        except OutOfReachError as failure:
            outcome = outcome or failure
            break
        except DivergenceError as failure:
            outcome = failure
            continue
        if outcome.error <= accuracy:
            break
    if isinstance(outcome, DivergenceError):
        raise outcome
    assert outcome is not None
    return outcome
