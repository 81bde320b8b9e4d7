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

Slope = Callable[[float, Array], Array]

_MOST_STEPS = 100_000
_MOST_IMPLICIT = 1000
"""An implicit step solves a dense system, so more unknowns than this take explicit steps."""
_SCANNED, _LEAST_STEPS = 16_381, 256
"""For rates that vary in time: the times at which switches are looked for, and the fewest steps."""
_HAIR = 1e-12
_OVERFLOW = 1e100
_LSODA = threading.RLock()
"""Older versions of SciPy keep this solver's state in global variables."""


class UnsolvedError(InputError):
    """The solver did not reach the end."""


@dataclass(frozen=True, eq=False)
class Integrator:
    """Its steps end at the switches of the rates, and are too short to pass over a slow wave."""

    switches: Array
    longest_step: float

    @classmethod
    def until(cls, field: MeanField, end: float) -> "Integrator":
        if not field.model.varies_in_time:
            return cls(np.empty(0), np.inf)
        found = [_switch_times(each, field.model.x0, end) for each in switches_of(field)]
        return cls(np.unique(np.concatenate([np.empty(0), *found])), end / _LEAST_STEPS)

    def steps(
        self,
        slope: Slope,
        span: tuple[float, float],
        start: Array,
        tolerances: tuple[float, float],
        jacobian: Slope | None = None,
    ) -> Generator[OdeSolver, None, None]:
        """Give the solver after each step. The tolerances are the relative and the absolute one."""
        method = partial(LSODA, jac=jacobian) if len(start) <= _MOST_IMPLICIT else RK45
        options = {"rtol": tolerances[0], "atol": tolerances[1], "max_step": self.longest_step}
        inner = self.switches[(self.switches > span[0]) & (self.switches < span[1])]
        taken = count(1)
        for first, last in pairwise([span[0], *inner.tolist(), span[1]]):
            hair = _HAIR * last
            if last - first <= 2 * hair:
                continue
            held = partial(_held, slope, first + hair, last - hair)
            with _LSODA:
                solver = method(held, first, start, last, **options)
                while solver.status == "running":
                    _take_a_step(solver, is_last=next(taken) > _MOST_STEPS)
                    yield solver
            start = solver.y

    def end_of(self, slope: Slope, s: float, t: float, start: Array) -> Array:
        """Solve from s to t, for unknowns that are scaled to be of the order 1."""
        for solver in self.steps(slope, (s, t), start, (1e-9, 1e-12)):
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


def _switch_times(switch: Corner, x: Array, end: float) -> Array:
    def sides(times: Array) -> NDArray[np.bool_]:
        (gap,) = switch.form.evaluate([switch.gap], times[:, None], x)
        return np.broadcast_to(gap > 0, (len(times), len(switch.form.transitions)))

    times = np.linspace(0.0, end, _SCANNED)
    seen = sides(times)
    rows, columns = np.nonzero(seen[1:] != seen[:-1])

    def is_before(middles: Array) -> NDArray[np.bool_]:
        return sides(middles)[np.arange(len(rows)), columns] == seen[rows, columns]

    return bisected(is_before, times[rows], times[rows + 1], 60)[1]
