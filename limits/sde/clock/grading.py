"""Shorter steps where a coefficient changes fast in time: at a pulse, a jump or a pole.

A step is halved until the trapezoidal rule integrates every coefficient well over it, at a state
near the start. The coefficients are also scanned at thousands of times, since a step's ends and
middle can all miss a pulse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limitcore.errors import DivergenceError
from limitcore.inputs import Array
from limits.sde.clock.grid import Grid, Shorter
from limits.sde.clock.switches import HAIR, within
from limits.sde.equations.callables import Function
from limits.sde.equations.terms import Term, Terms, variances

_SCANS = 16_381, 8_191, 509
"""For formulas, for a function that takes one time in a call, and for one that needs all the
replicas or has very many entries. They are primes, which no period divides."""
_MOST_VALUES = 2**22
_MOST_STEPS = 2**15
"""That the halving starts from. It stops at sixteen times as many."""
_SHORTEST = 4 * HAIR
"""As a share of the time itself. A step's ends are then nearly one number."""
_NEGLIGIBLE = 1e-3
"""The share of a coefficient's integral that may lie too near a pole to be stepped."""
_WEAKEST_PULL = 0.25
"""A drift −c x/(T − t) with this c leaves a thousandth of x a hair before T."""


@dataclass(frozen=True, eq=False)
class Curve:
    """One term as a function of time, at the first of some states."""

    terms: Terms
    term: Term
    states: Array
    ends: tuple[float, float]

    def __call__(self, times: Array) -> Array:
        """Give (times, entries). A noise is given as each coordinate's variance."""
        terms, term = self.terms, self.term
        known = terms.known(self.ends[0], self.states)
        x = self.states if term.collective else np.tile(self.states[0], (len(times), 1))
        marks = next((c.marks.dim for c in terms.channels if c.size is term), 0)
        mark = np.ones((len(x), marks)) if marks else None
        with np.errstate(all="ignore"):
            if term.collective:
                values = np.array([term(t, x, known, mark)[0] for t in times.tolist()])
            else:
                values = term(times[:, None], x, known, mark)
            values = variances(values) if term is terms.diffusion else values
        return np.broadcast_to(values.reshape(len(values), -1), (len(times), values[0].size))

    @cached_property
    def scan(self) -> tuple[Array, Array]:
        term = self.term
        count = _SCANS[isinstance(term, Function) and not term.takes_many_times]
        if term.collective or count * np.prod(term.shape) > _MOST_VALUES:
            count = _SCANS[-1]
        times = np.linspace(*self.ends, 2 * count + 1)[1::2]
        return times, self(times)

    @cached_property
    def variation(self) -> Array:
        """For each entry, its mean distance from its usual value. It is 0 if that is rounding."""
        values = np.nan_to_num(self.scan[1], posinf=0.0, neginf=0.0)
        varies = np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0)
        return varies * np.abs(values - np.median(values[::16], axis=0)).mean(axis=0)

    def defects(self, starts: Array, lengths: Array) -> Array:
        """Give how far the curve strays from a line over each step, in its own variation."""
        varies = self.variation > 0
        left, right = within(starts, lengths)
        first, middle, last = (self(t)[:, varies] for t in (left, (left + right) / 2, right))
        with np.errstate(all="ignore"):
            found = (np.abs(middle - (first + last) / 2) / self.variation[varies]).max(axis=1)
            times, values = self.scan
            step = np.maximum(starts.searchsorted(times) - 1, 0)
            inside = (left[step] < times) & (times < right[step])
            step = step[inside]
            share = ((times[inside] - starts[step]) / lengths[step])[:, None]
            line = first[step] + (last[step] - first[step]) * share
            strays = np.abs(values[inside][:, varies] - line) / self.variation[varies]
            np.maximum.at(found, step, strays.max(axis=1))
        # An end may be a pole. A curve that is undefined throughout says nothing of the path.
        is_undefined = np.isnan(middle).any(axis=1) & np.isnan(first + last).any(axis=1)
        return np.where(is_undefined, 0.0, np.nan_to_num(found, nan=np.inf, posinf=np.inf))

    def require_integrable(self, starts: Array, lengths: Array) -> None:
        """Refuse a pole that the shortest steps cannot follow, unless it pins the state down."""
        times = np.concatenate(within(starts, lengths))
        sizes = np.nan_to_num(np.abs(self(times)))
        left_out = sizes.max(axis=0) * lengths.min() / 4
        whole = (self.ends[1] - self.ends[0]) * self.variation
        for i in np.flatnonzero((left_out > _NEGLIGIBLE * whole) & (whole > 0)).tolist():
            time = times[[sizes[:, i].argmax()]]
            if self.term is not self.terms.drift or self._pull(time, i) < _WEAKEST_PULL:
                raise DivergenceError(
                    f"{self.term.name} has a pole at time {time[0]:.6g} that is too strong to "
                    "integrate, so the equation may blow up there. Keep the run away from it."
                )

    def _pull(self, time: Array, i: int) -> float:
        """Give the c of a drift −c x/(T − t) in coordinate i, from its value a hair before T."""
        nudge = 1e-6 * (abs(self.states[0, i]) + 1)
        nudged = replace(self, states=self.states + nudge * np.eye(self.terms.dim)[i])
        return float((self(time) - nudged(time))[0, i] / nudge * HAIR * abs(time[0]))


def curves_of(
    terms: Terms, more: Sequence[Term], states: Array, t0: float, end: float
) -> list[Curve]:
    """List the equation's terms that change with time, and those among some `more`."""
    timed = (term for term in (*terms, *more) if terms.uses("t", term, means=False))
    curves = (Curve(terms, term, states, (t0, end)) for term in timed if end > t0)
    return [curve for curve in curves if curve.variation.any()]


def graded(curve: Curve, grid: Grid, share: float) -> Shorter:
    """Halve the grid's steps. One of a wave's steps then covers about this share of a radian."""
    tolerance = grid.longest * share**2 / 8
    spans = np.diff(grid.ends)
    counts = np.ceil(np.diff(grid.stops) * min(_MOST_STEPS / grid.stops[-1], 1)).astype(int)
    lengths = np.repeat(spans / np.maximum(counts, 1), counts)
    within_span = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    starts = np.repeat(grid.ends[:-1], counts) + within_span * lengths
    done = [(starts[:0], lengths[:0])]
    is_halved = False
    while starts.size:
        is_rough = curve.defects(starts, lengths) * lengths > tolerance
        is_shortest = lengths <= _SHORTEST * np.abs(starts + lengths) + 1e-60 * spans.sum()
        if (stuck := is_rough & is_shortest).any():
            curve.require_integrable(starts[stuck], lengths[stuck])
        is_rough &= ~is_shortest & (is_rough.sum() <= 16 * _MOST_STEPS)
        if is_halved:
            done.append((starts[~is_rough], lengths[~is_rough]))
        halves = lengths[is_rough] / 2
        starts = np.column_stack([starts[is_rough], starts[is_rough] + halves]).ravel()
        lengths = np.repeat(halves, 2)
        is_halved = True
    return Shorter.of(*map(np.concatenate, zip(*done, strict=True)))
