"""What happens within a step: walls are met, and functionals see the path between its ends.

Given its ends, a quantity moves over a step nearly as a Brownian bridge, whose extremes can be
drawn. Looking at the ends alone would miss them by about 0.58 σ √h. Reflection follows Lépingle
(1995), and absorption Gobet (2000). All of it runs on arrays of replicas, or of symbols.

A state is x, followed by the records of the functionals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from limitcore.expressions.graph import Expr, Expression, is_variable, variable, variables_in
from limitcore.formulas.calculus import derivative
from limitcore.formulas.formula import coordinate_of
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.recording.records import HIGH, LOW, ROUNDING, Record, Stretch
from limits.sde.bridges.turns import turning_points
from limits.sde.equations.callables import Time
from limits.sde.equations.structure import scattered
from limits.sde.equations.terms import Formulas, Terms
from limits.sde.schemes.field import Field, times


def peak(first: Array, last: Array, reach: Array, sign: float = 1.0) -> Array:
    """A Brownian bridge's maximum M, or with the sign −1 its minimum.

    Its reach (M − first)(M − last) is half its variance times an exponential variable.
    """
    half = (last - first) * 0.5
    return first + half + sign * np.sqrt(half * half + reach)


class Bridges(NamedTuple):
    """A column for each extreme that is drawn. A minimum is the negated maximum of the negative."""

    first: Array
    last: Array
    variance: Array
    loadings: Array
    """(replicas, extremes, noises): how much of each noise the quantity takes."""


class Bridge(NamedTuple):
    """One side of one quantity over a step. With no reach, its ends are all that is known."""

    first: Array
    last: Array
    reach: Array | None
    sign: int

    def extreme(self) -> Array:
        if self.reach is None:
            return _further(self.sign > 0, self.last, self.first)
        return peak(self.first, self.last, self.reach, self.sign)

    def unless_it_meets(self, level: float, short: Array, met: Array | float) -> Array:
        """For a level that it does not start beyond. This needs no square root."""
        way = level - self.first
        reach = ROUNDING * way * way if self.reach is None else self.reach
        return np.where(np.less_equal(way * (level - self.last), reach), met, short)


class Watched(NamedTuple):
    expr: Expression
    line: Expression
    """Whose extremes are drawn. For a function of one coordinate it is that coordinate, so that the
    function and the walls see one path."""
    record: Record
    turns: tuple[tuple[float, float], ...]
    """Of a function of one coordinate: where it turns, with its value there."""


@dataclass(frozen=True, eq=False)
class Watch:
    terms: Terms
    recorder: Recorder
    watched: Sequence[Watched] = ()
    extremes: Sequence[tuple[Expression, int]] = ()
    """The line and the side of each that a step draws."""
    quiet: Sequence[tuple[Expression, int]] = ()
    """The absorbing walls at which the noise vanishes. A bridge would keep its noise all the way
    there and absorb too much, so only a step that ends beyond such a wall has met it."""

    @classmethod
    def of(cls, terms: Terms, functionals: Functionals, moments: Array, x0: Array) -> "Watch":
        """`moments` are spread over the run, from its start on."""
        walls, t0 = np.argwhere(terms.domain.walls).tolist(), float(moments[0])
        quiet = [(_x(i), side) for side, i in walls if _is_quiet(terms, side, i, moments, x0)]
        wanted: list[tuple[Expression, int]] = [(_x(i), side) for side, i in walls]
        wanted, watched = [each for each in wanted if each not in quiet], []
        recorder = Recorder.bridged(functionals, t0, x0)
        for (_, expr), record in zip(recorder.quantities, recorder.records, strict=True):
            names = variables_in(expr)
            line = variable(min(names)) if len(names) == 1 and "t" not in names else expr
            sides = record.sides if line == expr or not record.sides else (LOW, HIGH)
            wanted += [(line, side) for side in sides]
            turns: tuple[tuple[float, float], ...] = ()
            if line != expr and record.sides:
                turns = turning_points(expr, min(names), float(x0[0, _coordinate(line)]))
            watched.append(Watched(expr, line, record, turns))
        extremes = list(dict.fromkeys(wanted)) if terms.noises else []
        return cls(terms, recorder, watched, extremes, quiet)

    def __bool__(self) -> bool:
        return bool(self.watched or self.terms.domain.walls.any())

    @property
    def size(self) -> int:
        return self.terms.dim + self.recorder.width

    @property
    def lines(self) -> list[int]:
        """For each extreme, which exponential variable it takes. A line's two sides share one, for
        a step that is short enough for its scheme has use for only one of them."""
        distinct = list(dict.fromkeys(line for line, _ in self.extremes))
        return [distinct.index(line) for line, _ in self.extremes]

    @property
    def passages(self) -> int:
        return self.recorder.passages

    def begun(self, t0: float, x: Array) -> Array:
        return np.hstack([x, self.recorder.begun(t0, x)]) if self.watched else x

    def observed(self, state: Array, draws: Array) -> Array:
        """The functionals. `draws` holds a normal and a uniform for each passage."""
        return self.recorder.observed(self._records(state), draws)

    def bridges(self, field: Field, t: Time, h: Time, state: Array, y: Array) -> Bridges:
        """Of a step from this state to y."""
        x = state[:, : self.terms.dim]
        y, b = self.unless_stopped(x, x, y), self._noise(field, t, h, x)
        columns = []
        for line, side in self.extremes:
            sign, loading = 2 * side - 1, self._loading(line, t, x, b)
            ends = (sign * self._along(line, *each) for each in ((t, x), (t + h, y)))
            columns.append((*ends, _variance(loading) * h, sign * loading[:, None]))
        return Bridges(*(_joined(each, len(x)) for each in zip(*columns, strict=True)))

    def moved(
        self, field: Field, t: Time, h: Time | None, state: Array, y: Array, reaches: Array | None
    ) -> Array:
        """The state after a step that would have ended at y. A jump has no length and no reach."""
        jump, h = h is None, 0.0 if h is None else h
        terms, domain, x = self.terms, self.terms.domain, state[:, : self.terms.dim]
        y = self.unless_stopped(x, x, y)
        drawn = {} if reaches is None else {k: reaches[:, [j]] for j, k in enumerate(self.extremes)}
        b = self._noise(field, t, h, x) if drawn else None

        def bridge(line: Expression, side: int) -> Bridge:
            first, last = self._along(line, t, x), self._along(line, t + h, y)
            found = Bridge(first, last, drawn.get((line, side)), 2 * side - 1)
            if found.reach is None or (line, side) not in self.quiet:
                return found
            wall = domain.ends[side, _coordinate(line)]
            return found._replace(reach=found.unless_it_meets(wall, found.reach, 0.0))

        after = y
        for side, i in np.argwhere(domain.reflecting).tolist():
            beyond = bridge(_x(i), side).extreme() - domain.ends[side, i]
            after = after - _further(side, beyond, 0.0) * np.eye(terms.dim)[i]
        for side, i in np.argwhere(domain.absorbing).tolist():
            wall = domain.ends[side, i]
            landing = _landing(y if jump else x, y, b, i, wall)
            after = bridge(_x(i), side).unless_it_meets(wall, after, landing)
        if terms.dim > 1 or domain.reflecting.any():
            after = _held(after, np.where(domain.walls, domain.ends, [[-np.inf], [np.inf]]))
        stretches = []
        for each in self.watched:
            expr, line, _, turns = each
            ends = (_held(at, domain.ends) for at in (x, after))
            first, last = (_value(expr, *at) for at in zip((t, t + h), ends, strict=True))
            low, high = (_further(side, last, first) for side in (LOW, HIGH))
            for side in (side for side in (LOW, HIGH) if (line, side) in drawn and b is not None):
                value = self._at(each, t, h, x, y, b, bridge(line, side))
                if expr == line:
                    low = _further(LOW, value, low) if side == LOW else low
                    high = _further(HIGH, value, high) if side == HIGH else high
                else:
                    low, high = np.minimum(low, value), np.maximum(high, value)
            for place, turn in () if jump else turns:
                lower, upper = domain.ends[:, _coordinate(line)]
                if lower <= place <= upper:
                    below, above = (bridge(line, side).extreme() - place for side in (LOW, HIGH))
                    value = np.where(np.less_equal(below * above, 0.0), turn, first)
                    low, high = _further(LOW, low, value), _further(HIGH, high, value)
            variance = 0.0 if b is None else _variance(self._loading(expr, t, x, b)) * h
            free = self._along(expr, t + h, y)
            bare = is_variable(expr) and b is not None
            stretches.append(Stretch(t, h, first, last, free, low, high, variance, bare))
        return _joined([after, *self.recorder.after(self._records(state), stretches)], len(x))

    def unless_stopped(self, x: Array, stopped: Array | float, moving: Array) -> Array:
        """A replica that is on an absorbing wall has stopped."""
        domain = self.terms.domain
        for side, i in np.argwhere(domain.absorbing).tolist():
            free = np.less(*(domain.ends[side, i], x[:, i])[:: 1 - 2 * side])
            moving = np.where(free.reshape(-1, *[1] * (moving.ndim - 1)), moving, stopped)
        return moving

    def _records(self, state: Array) -> Array:
        return state[:, self.terms.dim :]

    def _noise(self, field: Field, t: Time, h: Time, x: Array) -> Array:
        return self.unless_stopped(x, 0.0, field.during(t, h).b(t, x))

    def _along(self, line: Expression, t: Time, x: Array) -> Array:
        """A coordinate may be beyond its wall. A formula may not be defined there."""
        return _value(line, t, x if is_variable(line) else self.terms.inside(x))

    def _loading(self, expr: Expression, t: Time, x: Array, b: Array) -> Array:
        """∇g · b, as (replicas, noises)."""
        total: Array | float = 0.0
        for name in sorted(variables_in(expr) - {"t"}):
            i, rise = coordinate_of(name), derivative(expr, name)
            row = b[:, i] if b.ndim == 3 else b[:, [i]] * np.eye(self.terms.dim)[i]
            total = total + row * (rise if rise == 1 else _value(rise, t, self.terms.inside(x)))
        return total + np.zeros((1, self.terms.noises))

    def _at(
        self, watched: Watched, t: Time, h: Time, x: Array, y: Array, b: Any, bridge: Bridge
    ) -> Array:
        """The quantity where its line has its extreme, or at the wall if that lies beyond one."""
        (expr, line, *_), ends, extreme = watched, self.terms.domain.ends, bridge.extreme()
        if is_variable(line) and line is not variable("t"):
            at = np.where(np.arange(self.terms.dim) == _coordinate(line), extreme, x)
            return _value(expr, t, _held(at, ends))
        if not self.terms.bounded:
            return extreme
        loading, x, y = self._loading(expr, t, x, b), _held(x, ends), _held(y, ends)
        there, back = np.abs(extreme - bridge.first), np.abs(extreme - bridge.last)
        share = there / np.maximum(there + back, 1e-300)
        beyond = extreme - (bridge.first + (bridge.last - bridge.first) * share)
        at = x + (y - x) * share
        at = at + times(b, loading) * (beyond / np.maximum(_variance(loading), 1e-300))
        clipped = np.less(0.0, np.abs(at - _held(at, ends)).sum(axis=1)[:, None])
        return np.where(clipped, _value(expr, t + h * share, _held(at, ends)), extreme)


def _x(i: int) -> Expr:
    return variable(f"x[{i}]")


def _coordinate(line: Expression) -> int:
    """Give the number of the coordinate that a line is."""
    (name,) = variables_in(line)
    return coordinate_of(name)


def _further(side: int, a: Array, b: Array | float) -> Array:
    """The greater or the less. It is NaN only if `a` is, which makes it one instruction."""
    return np.where(np.less(a, b) if side == HIGH else np.less(b, a), b, a)


def _held(x: Array, ends: Array) -> Array:
    if not np.isfinite(ends).any():
        return x
    columns = [x[:, [i]] for i in range(x.shape[1])]
    for side, i in np.argwhere(np.isfinite(ends)).tolist():
        columns[i] = _further(1 - side, columns[i], ends[side, i])
    return np.concatenate(columns, axis=1)


def _is_quiet(terms: Terms, side: int, i: int, moments: Array, x0: Array) -> bool:
    if not (terms.domain.absorbing[side, i] and terms.noises):
        return False
    near = scattered(terms, x0 if terms.collective else np.resize(x0[:16], (16, terms.dim)))
    at_the_wall = np.where(np.arange(terms.dim) == i, terms.domain.ends[side, i], near)
    with np.errstate(all="ignore"):
        known = terms.known(moments[0], x0)
        usual, there = (
            max(np.abs(terms.diffusion(t, x, known)[:, i]).max() for t in moments.tolist())
            for x in (near, at_the_wall)
        )
    return bool(there < 1e-6 * usual)


def _landing(x: Array, y: Array, b: Array | None, i: int, wall: float) -> Array:
    """Where the state is when coordinate i meets the wall, as near as the step's ends tell."""
    if x.shape[1] == 1:
        return np.full((1, 1), wall)
    before, beyond = np.abs(x[:, [i]] - wall), np.abs(y[:, [i]] - wall)
    then = x + (y - x) * (before / np.maximum(before + beyond, 1e-300))
    if b is not None and b.ndim == 3:  # Coordinates that share its noise went out and back with it.
        shared = sum(b[:, :, j] * b[:, [i], j] for j in range(b.shape[2]))
        then = then + shared * ((wall - then[:, [i]]) / np.maximum(_variance(b[:, i]), 1e-300))
    return np.where(np.arange(x.shape[1]) == i, wall, then)


def _value(expr: Expression, t: Time, x: Array) -> Array:
    return Formulas("functional", (1,), (expr,))(t, x, {})


def _variance(loading: Array) -> Array:
    return (loading * loading).sum(axis=1)[:, None]


def _joined(columns: Sequence[Array], rows: int) -> Array:
    return np.concatenate([c + np.zeros((rows, *[1] * (np.ndim(c) - 1))) for c in columns], axis=1)
