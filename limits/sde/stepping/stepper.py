"""A scheme applied to an equation on a grid: what the kernel and its NumPy twin are both given."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.bridges.bridge import exponential_of, peak
from limits.sde.bridges.walls import towards_the_nearer
from limits.sde.bridges.watch import Watch
from limits.sde.clock.grid import Grid
from limits.sde.clock.switches import within
from limits.sde.equations.callables import Function, Time
from limits.sde.equations.stable import DEPTH_DRAWS, increment, with_depth
from limits.sde.equations.structure import constant_rate
from limits.sde.equations.terms import Terms
from limits.sde.schemes import areas
from limits.sde.schemes.classical import MIXED, Solver, euler
from limits.sde.schemes.exponential import Exponential
from limits.sde.schemes.field import Field, times
from limits.sde.stepping import steepness
from limits.sde.stepping.control import Control
from limits.sde.stepping.slopes import has_poles

_BETWEEN_ASKING = 8


class FastMeansError(Exception):
    """A mean field has to be stepped again, with all its replicas together."""


class Columns(NamedTuple):
    """Where each part of a step's noise begins. The Brownian increments come first."""

    integrals: int
    scores: int
    """The normals that belong to the step's end."""
    levy: int
    kicks: int
    """Increments of the stable noises."""
    depths: int
    """How far below their starts those get, if there are walls to reflect them."""
    exponentials: int
    """For the extremes within the step, and then for the scheme."""
    end: int


@dataclass(frozen=True, eq=False)
class Stepper:
    watch: Watch
    noise: str
    solver: Solver
    x0: Array
    grid: Grid
    control: Control | None = None
    """None if every replica takes just the grid's steps."""
    cells: int | None = None
    """If given, each step joins the noise of this many steps of a finer grid."""
    swapped: bool = False
    """With one cell: whether each two steps exchange their noise, which keeps the law."""
    thinned: bool = False
    """Whether jumps are proposed at a bound on their rate in each step, and then thinned."""
    compiled: bool = True
    """Whether a kernel may take the steps."""

    def finer(self, parts: int) -> "Stepper":
        """Cut every step into so many, those that a replica has halved too."""
        control = self.control and self.control._replace(share=self.control.share / parts)
        return replace(self, grid=self.grid.cut(parts), control=control)

    @property
    def exponential(self) -> Exponential | None:
        return self.solver._step if isinstance(self.solver._step, Exponential) else None

    @cached_property
    def needs_one_time(self) -> bool:
        """Whether NumPy can step only replicas that are at one time, with one length of step."""
        functions = (term.function or term for term in self.terms)
        one_by_one = any(isinstance(f, Function) and not f.takes_many_times for f in functions)
        return bool(one_by_one or self.exponential or self.terms.needs_all)

    @property
    def has_areas(self) -> bool:
        """Whether a step draws the integral of W over time."""
        return self.solver._area or self.watch.correlated

    @property
    def terms(self) -> Terms:
        return self.watch.terms

    @property
    def stratonovich(self) -> bool:
        return self.solver._calculus(self.terms.stratonovich, self.noise)

    @cached_property
    def columns(self) -> Columns:
        terms, own = self.terms, self.solver._draws
        levy = self.solver._iterated and self.noise == "general"
        kicks = terms.stable.scale.shape[-1] if terms.stable else 0
        # Stable noise with α ≥ 1 leaves a wall at once, so a step must not end on it.
        leaves_walls = terms.stable and terms.stable.alpha >= 1 and terms.domain.reflecting.any()
        counts = (
            terms.noises + own.noises,
            (terms.noises + own.noises) * self.has_areas,
            own.normals,
            terms.noises * (terms.noises - 1) // 2 if levy else 0,
            kicks,
            kicks * bool(leaves_walls),
            len(set(self.watch.lines)) * (not self.watch.correlated) + own.exponentials,
        )
        return Columns(*np.cumsum(counts).tolist())

    @property
    def kick_draws(self) -> int:
        """Uniforms for each stable noise."""
        return DEPTH_DRAWS if self.columns.exponentials > self.columns.depths else 2

    def increments(self, h: Time, u: Array) -> tuple[Array, ...]:
        """Draw one stable noise's increment, and its depth if that is needed."""
        assert self.terms.stable is not None
        law = self.terms.stable.alpha, self.terms.stable.beta
        if self.kick_draws == DEPTH_DRAWS:
            return with_depth(*law, h, u)
        return (increment(*law, h, u[:, :1], -np.log(u[:, 1:])),)

    @property
    def width(self) -> int:
        """Normals for each step."""
        return self.columns.levy

    @property
    def jump_draws(self) -> int:
        """Normals for each jump: those of the bridge, then those of the marks."""
        return self.width + max((c.marks.scores for c in self.terms.channels), default=0)

    @property
    def chooses(self) -> bool:
        """Whether a jump needs a uniform draw to say of what kind it is."""
        return self.thinned or len(self.terms.channels) > 1

    @cached_property
    def varying(self) -> bool:
        """Whether the rate of jumps can change."""
        return bool(self.terms.channels) and constant_rate(self.terms) is None

    def series(self, length: float) -> tuple[int, float]:
        """For the Lévy areas of a cell."""
        if self.columns.kicks == self.columns.levy:
            return 0, 0.0
        return areas.series(self.terms.noises, length / float(np.ptp(self.grid.ends)))

    def start(self, streams: Streams) -> tuple[Array, Streams, Array]:
        """The group's first states, the streams of its jumps, and its first exponentials."""
        x = self.x0[streams.first : streams.first + streams.count]
        state = self.watch.begun(float(self.grid.ends[0]), x)
        if not self.terms.channels:
            return state, streams, np.broadcast_to(0.0, (len(x), 1))
        jumps = streams.sibling("jumps")
        return state, jumps, -np.log(jumps.uniforms(1))

    def passage_draws(self, streams: Streams) -> Array:
        """A passage comes only once, so what places it within its step is drawn beforehand."""
        if not (count := self.watch.passages):
            return np.empty((streams.count, 0))
        own = streams.sibling("passages")
        return np.stack([own.normals(count), own.uniforms(count)], axis=2)

    def step(self, field: Field, t: Time, h: Time, state: Array, noise: Array) -> Array:
        """Where the scheme takes x."""
        x = self.x(state)
        return self._scheme(field.during(t, h, x), t, h, x, noise)

    def attempt(
        self, field: Field, t: Time, h: Time, state: Array, noise: Array
    ) -> tuple[Array, Array]:
        """Give where the scheme takes x, and a column of (h · rate)² to hold against the limit."""
        assert self.control is not None
        x, w, scale = self.x(state), noise[:, : self.terms.noises], self.control.scale
        field = field.during(t, h, x)
        y = self._scheme(field, t, h, x, noise)
        if self.exponential:
            return y, steepness.of_an_exponential_step(self.exponential, field, t, h, x, scale)
        square = steepness.of_a_step(field, t, h, x, w, y, self.control)
        return y, self.watch.unless_stopped(x, 0.0, square + np.zeros((len(x), 1)))

    def require_slow_means(self, k: int, t: float, h: float, x: Array) -> None:
        """Replicas that halve their own steps keep the means of the step's start, which will not
        do if those change fast. Now and then, a few replicas are asked."""
        if self.control is None or self.control.together or k % _BETWEEN_ASKING:
            return
        rate = steepness.rate_of_the_means(self.terms, within(t, h)[0], x, self.control.scale)
        if rate * h > 4 * self.control.share:
            raise FastMeansError

    def _scheme(self, field: Field, t: Time, h: Time, x: Array, noise: Array) -> Array:
        at, own = self.columns, self.solver._draws
        more = None
        if self.solver._area:
            more = self._area(h, noise)
        elif self.solver._iterated and self.noise in MIXED:
            more = noise[:, at.levy : at.kicks]
        elif any(own):
            more = noise[:, np.r_[at.scores : at.levy, at.end - own.exponentials : at.end]]
        y = self.solver._step(field, t, h, x, noise[:, : at.integrals], more)
        if self.control and self.terms.domain.walls.any() and has_poles(self.terms):
            # A later stage may have taken the drift on a wall at which it is infinite.
            plain = euler(field, t, h, x, noise[:, : self.terms.noises], None)
            return np.where(np.equal(y - y, 0.0), y, plain)
        return y

    def _area(self, h: Time, noise: Array) -> Array:
        at = self.columns
        return noise[:, at.integrals : at.scores] * (1 / h) - noise[:, : at.integrals] / 2

    def reaches(
        self, field: Field, t: Time, h: Time, state: Array, y: Array, noise: Array
    ) -> Array:
        """Of the step's bridges, as `bridge.peak` takes them."""
        variance = self.watch.bridges(field, t, h, state, y).variance
        if not self.watch.correlated:
            return variance * 0.5 * noise[:, self.columns.exponentials :][:, self.watch.lines]
        # A bridge's area is normal, and rises with its maximum. So the areas order the maxima, each
        # of which keeps its exact law, and two lines with one noise get the same.
        areas = self.watch.moves(field, t, h, state, self._area(h, noise))
        return variance * 0.5 * exponential_of(areas * np.sqrt(12 / np.maximum(variance, 1e-300)))

    def rates(self, field: Field, t: Time, state: Array, at: Array) -> tuple[Array, ...]:
        """Their sum and the least of them, at x or ahead of it. After absorption there are none."""
        total, least = field.rates(t, self.x(at))
        found = field.ceiling(self.x(at)) if self.thinned else total, least
        return tuple(self.watch.unless_stopped(self.x(state), 0.0, each) for each in found)

    def jumped(
        self, field: Field, t: Time, state: Array, choice: float | Array, scores: Array
    ) -> Array:
        y = field.jumped(t, self.x(state), choice, scores, thinned=self.thinned)
        return self._landed(field, t, state, y)

    def kicked(self, field: Field, t: Time, h: Time, state: Array, noise: Array) -> Array:
        """The stable noise acts at the end of each step, as one jump.

        Beside reflecting walls it is two: to its extreme towards the nearer wall, and then back.
        """
        at, x = self.columns, self.x(state)
        scale = field.stable_scale(within(t, h)[1], x)
        increments = noise[:, at.kicks : at.depths]
        move = times(scale, increments)
        if at.exponentials > at.depths:
            depths = noise[:, at.depths : at.exponentials]
            reach = times(scale * scale, depths * np.maximum(depths + increments, 0.0))
            excursion = peak(0 * move, move, reach, towards_the_nearer(self.terms.domain, x))
            excursion = np.where(self.terms.domain.reflecting.any(axis=0), excursion, 0.0)
            state = self._landed(field, t + h, state, x + excursion)
            move = move - excursion
        return self._landed(field, t + h, state, self.x(state) + move)

    def _landed(self, field: Field, t: Time, state: Array, y: Array) -> Array:
        return self.watch.moved(field, t, None, state, y, None) if self.watch else y

    def x(self, state: Array) -> Array:
        return state[:, : self.terms.dim]

    def observed(self, state: Array, clock: Array, passage_draws: Array) -> Array:
        """x, then the functionals. An undefined rate shows as NaN, and no bound hides overflow."""
        x = self.x(state)
        if self.terms.bounded:
            x = np.where(np.isfinite(x), self.terms.inside(x), x)
        x = np.where(np.isnan(clock), np.nan, x) if self.varying else x
        if not self.watch.watched:
            return x
        return np.hstack([x, self.watch.observed(state, passage_draws)])
