"""Whether a run that is taken to be stationary still drifts in time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from compare.driver.runs import RescaledRuns
from compare.verdicts import thresholds
from compare.verdicts.theory import Delay, Flaw
from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array

GIVE_X0 = (
    "The start is random, so it was taken to be stationary. Burn in first, or pass the limit's "
    "start as x0: a point, or for a JumpDiffusion a law."
)
_STILL_CHANGING = "The law at the last size is still changing in time."
_MOST_COORDINATES = 64
_FAR_FROM_REST = 0.1
"""In the run's standard deviations. Beyond this they are no guide to the limit's."""


def after_a_burn_in(left: float, delays: Sequence[Delay]) -> Flaw | None:
    """What is `left` of the start is the same on every rung, and would pass for a wrong claim."""
    if not left:
        return None
    return Flaw(f"{_STILL_CHANGING} {remedy_for_a_drift(delays)}", hides_gaps=False, false_gap=left)


def remedy_for_a_drift(delays: Sequence[Delay]) -> str:
    """Advise a longer burn-in, unless a known cause would only grow with it."""
    for delay in delays:
        if delay.grows_in_time:
            return (
                f"But {delay.cause}. A longer burn-in would make that worse: use sizes from about "
                f"{text.size(delay.closes_at)}."
            )
    return "Raise burn_in."


def from_a_random_start(runs: RescaledRuns) -> Flaw | None:
    if not (left := drift_left(runs)):
        return None
    return Flaw(f"{_STILL_CHANGING} {GIVE_X0}", hides_gaps=math.isinf(left), false_gap=left)


@contextmanager
def naming_x0(began_at_random: bool) -> Iterator[None]:
    """If the limit has no stationary law, say why one was asked of it."""
    try:
        yield
    except InputError as error:
        if not began_at_random:
            raise
        raise type(error)(f"{error} {GIVE_X0}") from None


def drift_left(runs: RescaledRuns) -> float:
    """Bound how far the law at the first save is from rest, in W₁. It is 0 if no drift shows.

    A change just before that save, or after it, has no bound. An earlier one has died away in part.
    """
    last = runs.last
    first, final = (last.values[:, i, : runs.dim] for i in (0, -1))
    recent = (first, final) if last.earlier is None else (last.earlier[:, 0, : runs.dim], first)
    if any(changes.any() for changes in _changes(*recent)):
        return math.inf
    earliest = replace(runs, start=None).recorded()[0][-1]
    if earliest.time >= last.times[0]:
        earliest, first = earliest._replace(x=first), final
    level, spread = _changes(earliest.x, first)
    if not (level.any() or spread.any()):
        return 0.0
    # Under a linear drift, a mean keeps the share ρ of its gap, and a variance the share ρ².
    kept = np.minimum(memory(earliest.x, first), 0.99)
    left = np.max([level * kept / (1 - kept), spread * kept**2 / (1 - kept**2)])
    return math.inf if left > _FAR_FROM_REST else float(thresholds.DRIFT_MARGIN * left)


def _changes(before: Array, after: Array) -> tuple[Array, Array]:
    """Give each coordinate's change of level and of spread, or 0 where chance explains it."""
    both = np.vstack([before, after])
    low, centre, high = np.quantile(both, [0.005, 0.5, 0.995], axis=0)
    before, after = (np.clip(x, low, high) - centre for x in (before, after))
    unit = np.maximum(after.std(axis=0), 1e-300)
    rounding = 1e-9 * np.maximum(np.abs(centre), np.abs(both).max() * 1e-3)

    def real(moves: Array) -> Array:
        change = np.abs(moves.mean(axis=0))
        noise = thresholds.DRIFT_Z * moves.std(axis=0) / len(moves) ** 0.5
        return np.where(change > noise + rounding, np.minimum(change, 1e6 * unit) / unit, 0.0)

    return real(after - before), real(np.abs(after) - np.abs(before))


def memory(before: Array, after: Array) -> Array:
    """Give each coordinate's largest correlation with itself or another at the earlier time."""
    before, after = (
        (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-300) for x in (before, after)
    )
    own = np.abs(np.mean(before * after, axis=0))
    others = np.abs(before[:, :_MOST_COORDINATES].T @ after).max(axis=0) / len(after)
    return np.maximum(own, others)
