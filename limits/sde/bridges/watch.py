"""What happens within a step: walls are met, and functionals see the path between its ends.

Given its ends, a quantity moves over a step nearly as a Brownian bridge, whose extremes can be
drawn. Looking at the ends alone would miss them by about 0.58 σ √h. All of it runs on arrays
of replicas, or of symbols.

A state is x, followed by the records of the functionals.

Extremes come from the bridge, which the walls share. A passage gets its exact time on that bridge.
An average is by the trapezoidal rule.

A formula in one coordinate is taken over that coordinate's whole range in the step, with its twelve
turning points nearest the start. The bridge of a formula in several variables uses its gradient at
the start of the step, and near a corner or a wall its error falls only like √dt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from limitcore.expressions.graph import Expr, Expression, is_variable, variable, variables_in
from limitcore.formulas.calculus import derivative
from limitcore.formulas.formula import coordinate_of
from limitcore.functionals import Functionals
from limitcore.inputs import Array
from limitcore.recording.recorder import Recorder
from limitcore.recording.records import HIGH, LOW, Record, Stretch
from limits.sde.bridges.bridge import Bridge, further
from limits.sde.bridges.turns import turning_points
from limits.sde.bridges.walls import after_walls, held, unless_stopped
from limits.sde.equations.callables import Time
from limits.sde.equations.terms import Formulas, Terms, variances
from limits.sde.schemes.field import Field, times
from limits.sde.schemes.trials import Trials

Extreme = tuple[Expression, int]
"""A line, which is a coordinate or a formula, and its side."""


class Bridges(NamedTuple):
    """A column for each extreme that is drawn. A minimum is the negated maximum of the negative."""

    first: Array
    last: Array
    variance: Array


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
    extremes: Sequence[Extreme] = ()
    """Those that a step draws. The coordinates' come first."""
    quiet: Sequence[Extreme] = ()
    """The walls at which the noise vanishes. A bridge would keep its noise all the way there and
    meet them too often, so only a step that ends beyond such a wall has met it."""
    correlated: bool = False
    """Whether two coordinates with extremes share noise, so that those depend on each other."""

    @classmethod
    def of(cls, trials: Trials, functionals: Functionals, t0: float, x0: Array) -> "Watch":
        terms = trials.terms
        is_quiet = _quiet_walls(trials)
        quiet = [(_x(i), side) for side, i in np.argwhere(is_quiet).tolist()]
        noisy = np.argwhere(terms.domain.walls & ~is_quiet).tolist()
        wanted: list[Extreme] = [(_x(i), side) for side, i in noisy]
        watched = []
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
        extremes.sort(key=lambda extreme: not _is_coordinate(extreme[0]))
        own = sorted({_coordinate(line) for line, _ in extremes if _is_coordinate(line)})
        correlated = False
        if len(own) > 1 and len(terms.diffusion.shape) == 2:
            correlated = np.abs(np.triu(trials.correlation()[np.ix_(own, own)], 1)).max() > 1e-9
        return cls(terms, recorder, watched, extremes, quiet, bool(correlated))

    def __bool__(self) -> bool:
        return bool(self.watched or self.terms.domain.walls.any())

    @property
    def size(self) -> int:
        return self.terms.dim + self.recorder.width

    @cached_property
    def lines(self) -> list[int]:
        """For each extreme, which exponential variable it takes. A line's two sides share one, for
        a step that is short enough for its scheme has use for only one of them."""
        distinct: dict[Expression, int] = {}
        return [distinct.setdefault(line, len(distinct)) for line, _ in self.extremes]

    @cached_property
    def coordinates(self) -> list[int]:
        """Those whose extremes are the first that a step draws."""
        return [_coordinate(line) for line, _ in self.extremes if _is_coordinate(line)]

    @cached_property
    def _formulas(self) -> list[Expression]:
        return [line for line, _ in self.extremes[len(self.coordinates) :]]

    @cached_property
    def _signs(self) -> Array:
        return np.array([2.0 * side - 1 for _, side in self.extremes])

    @cached_property
    def _columns(self) -> NDArray[np.intp]:
        """(2, dim): the extreme that each wall meets, or −1 if none is drawn for it."""
        found = np.full((2, self.terms.dim), -1)
        for j, (line, side) in enumerate(self.extremes[: len(self.coordinates)]):
            found[side, _coordinate(line)] = j
        for line, side in self.quiet:
            found[side, _coordinate(line)] = -1
        return found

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
        y = self.unless_stopped(x, x, y)
        b = field.during(t, h).b(t, x)

        def values(time: Time, at: Array) -> Array:
            own = (self._along(line, time, at) for line in self._formulas)
            return self._signs * _joined([at[:, self.coordinates], *own], len(x))

        own = (_variance(self._loading(line, t, x, b)) for line in self._formulas)
        variance = _joined([variances(b)[:, self.coordinates], *own], len(x))
        return Bridges(values(t, x), values(t + h, y), self.unless_stopped(x, 0.0, variance) * h)

    def moves(self, field: Field, t: Time, h: Time, state: Array, w: Array) -> Array:
        """Give how far these increments of the noise move each of the `bridges`."""
        x = state[:, : self.terms.dim]
        b = field.during(t, h).b(t, x)
        own = ((self._loading(line, t, x, b) * w).sum(axis=1)[:, None] for line in self._formulas)
        found = _joined([times(b, w)[:, self.coordinates], *own], len(x))
        return self.unless_stopped(x, 0.0, self._signs * found)

    def moved(
        self, field: Field, t: Time, h: Time | None, state: Array, y: Array, reaches: Array | None
    ) -> Array:
        """The state after a step that would have ended at y. A jump has no length and no reach."""
        jump, h = h is None, 0.0 if h is None else h
        domain, x = self.terms.domain, state[:, : self.terms.dim]
        y = self.unless_stopped(x, x, y)
        b = field.during(t, h).b(t, x) if self.extremes and reaches is not None else None

        def at_walls(side: int, coordinates: NDArray[np.intp]) -> Bridge:
            columns = self._columns[side, coordinates]
            reach = None
            if b is not None and reaches is not None and (columns >= 0).any():
                reach = reaches[:, columns]
                reach = np.where(columns < 0, 0.0, reach) if (columns < 0).any() else reach
            return Bridge(x[:, coordinates], y[:, coordinates], reach, side)

        after = after_walls(domain, y if jump else x, y, b, at_walls)
        if not self.watched:
            return after
        return self._recorded(t, None if jump else h, state, y, after, b, reaches)

    def _recorded(
        self,
        t: Time,
        h: Time | None,
        state: Array,
        y: Array,
        after: Array,
        b: Array | None,
        reaches: Array | None,
    ) -> Array:
        """Add the functionals' records to `after`, which is where the walls left y."""
        jump, h = h is None, 0.0 if h is None else h
        domain, x = self.terms.domain, state[:, : self.terms.dim]
        b = None if b is None else self.unless_stopped(x, 0.0, b)
        drawn = {} if b is None else {extreme: j for j, extreme in enumerate(self.extremes)}

        def bridge(line: Expression, side: int) -> Bridge:
            found = Bridge(self._along(line, t, x), self._along(line, t + h, y), None, side)
            if reaches is None or (line, side) not in drawn:
                return found
            reach = reaches[:, [drawn[line, side]]]
            if (line, side) in self.quiet:
                meets = found._replace(reach=reach).meets(domain.ends[side, _coordinate(line)])
                reach = np.where(meets, 0.0, reach)
            return found._replace(reach=reach)

        stretches = []
        for each in self.watched:
            expr, line, _, turns = each
            ends = (held(at, domain.ends) for at in (x, after))
            first, last = (_value(expr, *at) for at in zip((t, t + h), ends, strict=True))
            low, high = (further(side, last, first) for side in (LOW, HIGH))
            for side in (side for side in (LOW, HIGH) if (line, side) in drawn and b is not None):
                value = self._at(each, t, h, x, y, b, bridge(line, side))
                if expr == line:
                    low = further(LOW, value, low) if side == LOW else low
                    high = further(HIGH, value, high) if side == HIGH else high
                else:
                    low, high = np.minimum(low, value), np.maximum(high, value)
            for place, turn in () if jump else turns:
                lower, upper = domain.ends[:, _coordinate(line)]
                if lower <= place <= upper:
                    below, above = (bridge(line, side).extreme() - place for side in (LOW, HIGH))
                    value = np.where(np.less_equal(below * above, 0.0), turn, first)
                    low, high = further(LOW, low, value), further(HIGH, high, value)
            variance = 0.0 if b is None else _variance(self._loading(expr, t, x, b)) * h
            free = self._along(expr, t + h, y)
            bare = is_variable(expr) and b is not None
            stretches.append(Stretch(t, h, first, last, free, low, high, variance, bare))
        return _joined([after, *self.recorder.after(self._records(state), stretches)], len(x))

    def unless_stopped(self, x: Array, stopped: Array | float, moving: Array) -> Array:
        """A replica that is on an absorbing wall has stopped."""
        return unless_stopped(self.terms.domain, x, stopped, moving)

    def _records(self, state: Array) -> Array:
        return state[:, self.terms.dim :]

    def _along(self, line: Expression, t: Time, x: Array) -> Array:
        """A coordinate may be beyond its wall. A formula may not be defined there."""
        return _value(line, t, x if is_variable(line) else self.terms.inside(x))

    def _loading(self, expr: Expression, t: Time, x: Array, b: Array) -> Array:
        """∇g · b, as (replicas, noises)."""
        total: Array | float = 0.0
        for name in sorted(variables_in(expr) - {"t"}):
            i, rise = coordinate_of(name), derivative(expr, name)
            row = b[:, i] if b.ndim == 3 else b[:, [i]] * (np.arange(self.terms.dim) == i)
            total = total + row * (rise if rise == 1 else _value(rise, t, self.terms.inside(x)))
        return total + np.zeros((1, self.terms.noises))

    def _at(
        self, watched: Watched, t: Time, h: Time, x: Array, y: Array, b: Any, bridge: Bridge
    ) -> Array:
        """The quantity where its line has its extreme, or at the wall if that lies beyond one."""
        (expr, line, *_), ends, extreme = watched, self.terms.domain.ends, bridge.extreme()
        if _is_coordinate(line):
            at = np.where(np.arange(self.terms.dim) == _coordinate(line), extreme, x)
            return _value(expr, t, held(at, ends))
        if not self.terms.bounded:
            return extreme
        loading, x, y = self._loading(expr, t, x, b), held(x, ends), held(y, ends)
        there, back = np.abs(extreme - bridge.first), np.abs(extreme - bridge.last)
        share = there / np.maximum(there + back, 1e-300)
        beyond = extreme - (bridge.first + (bridge.last - bridge.first) * share)
        at = x + (y - x) * share
        at = at + times(b, loading) * (beyond / np.maximum(_variance(loading), 1e-300))
        clipped = np.less(0.0, np.abs(at - held(at, ends)).sum(axis=1)[:, None])
        return np.where(clipped, _value(expr, t + h * share, held(at, ends)), extreme)


def _x(i: int) -> Expr:
    return variable(f"x[{i}]")


def _coordinate(line: Expression) -> int:
    """Give the number of the coordinate that a line is."""
    (name,) = variables_in(line)
    return coordinate_of(name)


def _is_coordinate(line: Expression) -> bool:
    return is_variable(line) and line is not variable("t")


def _quiet_walls(trials: Trials) -> NDArray[np.bool_]:
    domain = trials.terms.domain
    found = np.zeros_like(domain.walls)
    for side, ends in enumerate(domain.ends):
        if trials.terms.noises and (own := np.flatnonzero(domain.walls[side])).size:
            places = np.vstack([ends, trials.states[:3]]).T[own]
            variance = np.nan_to_num(trials.along(own, places)[1]).max(axis=(2, 3))
            found[side, own] = variance[:, 0] < 1e-12 * variance[:, 1:].max(axis=1)
    return found


def _value(expr: Expression, t: Time, x: Array) -> Array:
    return Formulas("functional", (1,), (expr,))(t, x, {})


def _variance(loading: Array) -> Array:
    return (loading * loading).sum(axis=1)[:, None]


def _joined(columns: Sequence[Array], rows: int) -> Array:
    return np.concatenate([c + np.zeros((rows, *[1] * (np.ndim(c) - 1))) for c in columns], axis=1)
