"""Solve the ODEs of a population, whose rates may be stiff and may switch in time."""

import threading
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import partial
from itertools import count, pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import LSODA, RK45, OdeSolver

from limitcore.curves import bisected
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.populations.corners import Corner, switches_of
from limitcore.populations.field import MeanField
from limitcore.populations.timing import cell_edges

Slope = Callable[[float, Array], Array]

LOST = 1e-12
"""The usual absolute tolerance, for unknowns of the order 1."""
_MOST_STEPS = 100_000
_MOST_IMPLICIT = 1000
"""An implicit step solves a dense system, so more unknowns than this take explicit steps."""
_SCANNED = 16_381
"""The evenly spaced times at which switches are looked for, besides the edges of the cells."""
_ALIKE = 5.0
"""Cells whose lengths are within this factor make one stretch, since a restart is dear."""
_HAIR = 1e-12
_OVERFLOW = 1e100
_LSODA = threading.RLock()
"""Older versions of SciPy keep this solver's state in global variables."""


class UnsolvedError(InputError):
    """The solver did not reach the end."""


@dataclass(frozen=True, eq=False)
class Integrator:
    """Its steps end at the switches of the rates, and are too short to pass over a pulse."""

    breaks: Array
    """The times at which the solver starts afresh."""
    longest_steps: Array
    """For the stretch before each break, and for that after the last."""

    @classmethod
    def even(cls, longest_step: float) -> "Integrator":
        return cls(np.empty(0), np.array([longest_step]))

    @classmethod
    def until(cls, field: MeanField, end: float) -> "Integrator":
        if not field.model.varies_in_time:
            return cls.even(np.inf)
        changes, steps = _stretches(cell_edges(field, end, with_jumps=False))
        breaks = np.union1d(changes, _all_switch_times(field, end))
        return cls(breaks, steps[changes.searchsorted(np.append(0.0, breaks), side="right")])

    def steps(
        self,
        slope: Slope,
        span: tuple[float, float],
        start: Array,
        tolerances: tuple[float, Array | float],
        jacobian: Slope | None = None,
    ) -> Generator[OdeSolver, None, None]:
        """Give the solver after each step. The tolerances are the relative and the absolute one."""
        method = partial(LSODA, jac=jacobian) if len(start) <= _MOST_IMPLICIT else RK45
        options = {"rtol": tolerances[0], "atol": tolerances[1]}
        inner = self.breaks[(self.breaks > span[0]) & (self.breaks < span[1])]
        taken = count(1)
        for first, last in pairwise([span[0], *inner.tolist(), span[1]]):
            hair = _HAIR * last
            if last - first <= 2 * hair:
                continue
            held = partial(_held, slope, first + hair, last - hair)
            longest = self.longest_steps[self.breaks.searchsorted(first, side="right")]
            with _LSODA:
                solver = method(held, first, start, last, max_step=longest, **options)
                while solver.status == "running":
                    _take_a_step(solver, is_last=next(taken) > _MOST_STEPS)
                    yield solver
            start = solver.y

    def end_of(self, slope: Slope, s: float, t: float, start: Array, least: float = LOST) -> Array:
        """Solve from s to t, for unknowns of the order 1, in which less than `least` is lost."""
        for solver in self.steps(slope, (s, t), start, (1e-9, least)):
            start = solver.y
        return start


def _held(slope: Slope, first: float, last: float, t: float, y: Array) -> Array:
    """Keep the time inside one stretch, so that a step sees only its own side of a switch."""
    return slope(min(max(t, first), last), y)


def _take_a_step(solver: OdeSolver, *, is_last: bool) -> None:
    reached = solver.t
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        solver.step()
    if is_last or solver.status == "failed" or not np.abs(solver.y).max() < _OVERFLOW:
        raise UnsolvedError(
            f"The population's limit cannot be followed beyond the time {reached:.4g}. It blows up "
            "there, or a rate is undefined, jumps to and fro, or swings very fast. Stop sooner, or "
            "check the rates."
        )


def _stretches(edges: Array) -> tuple[Array, Array]:
    """Join cells of like lengths. Give the times between the stretches, and each one's shortest."""
    changes, shortest, longest = [], [np.inf], 0.0
    for first, length in zip(edges[:-1].tolist(), np.diff(edges).tolist(), strict=True):
        if max(longest, length) > _ALIKE * min(shortest[-1], length):
            changes.append(first)
            shortest.append(length)
            longest = length
        shortest[-1] = min(shortest[-1], length)
        longest = max(longest, length)
    return np.array(changes), np.array(shortest)


def _all_switch_times(field: MeanField, end: float) -> Array:
    if not (switches := switches_of(field)):
        return np.empty(0)
    times = np.union1d(np.linspace(0.0, end, _SCANNED), cell_edges(field, end, with_jumps=True))
    return np.concatenate([_switch_times(each, field.model.x0, times) for each in switches])


def _switch_times(switch: Corner, x: Array, times: Array) -> Array:
    def sides(times: Array) -> NDArray[np.bool_]:
        (gap,) = switch.form.evaluate([switch.gap], times[:, None], x)
        return np.broadcast_to(gap > 0, (len(times), len(switch.form.transitions)))

    seen = sides(times)
    rows, columns = np.nonzero(seen[1:] != seen[:-1])

    def is_before(middles: Array) -> NDArray[np.bool_]:
        return sides(middles)[np.arange(len(rows)), columns] == seen[rows, columns]

    return bisected(is_before, times[rows], times[rows + 1], 60)[1]
