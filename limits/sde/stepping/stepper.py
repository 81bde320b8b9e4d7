"""A scheme applied to an equation on a grid: what the kernel and its NumPy twin are both given."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.bridges.watch import Watch
from limits.sde.clock.grid import Grid
from limits.sde.clock.switches import within
from limits.sde.equations.callables import Time
from limits.sde.equations.structure import constant_rate
from limits.sde.equations.terms import Terms
from limits.sde.schemes import areas
from limits.sde.schemes.classical import MIXED, Solver
from limits.sde.schemes.field import Field


class Columns(NamedTuple):
    """Where each part of a step's noise begins. The Brownian increments come first."""

    integrals: int
    levy: int
    kicks: int
    """Increments of the stable noises."""
    exponentials: int
    """For the extremes within the step."""
    end: int


@dataclass(frozen=True, eq=False)
class Stepper:
    watch: Watch
    noise: str
    solver: Solver
    x0: Array
    grid: Grid
    cells: int | None = None
    """If given, each step joins the noise of this many steps of a finer grid."""
    swapped: bool = False
    """With one cell: whether each two steps exchange their noise, which keeps the law."""
    thinned: bool = False
    """Whether jumps are proposed at a bound on their rate in each step, and then thinned."""

    @property
    def terms(self) -> Terms:
        return self.watch.terms

    @property
    def stratonovich(self) -> bool:
        return self.solver._calculus(self.terms.stratonovich, self.noise)

    @cached_property
    def columns(self) -> Columns:
        noises, stable = self.terms.noises, self.terms.stable
        levy = self.solver._iterated and self.noise == "general"
        counts = (
            noises,
            noises * self.solver._area,
            noises * (noises - 1) // 2 if levy else 0,
            stable.scale.shape[-1] if stable else 0,
            len(set(self.watch.lines)),
        )
        return Columns(*np.cumsum(counts).tolist())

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
        at, w = self.columns, noise[:, : self.terms.noises]
        more = None
        if self.solver._area:
            more = noise[:, at.integrals : at.levy] * (1 / h) - w / 2
        elif self.solver._iterated and self.noise in MIXED:
            more = noise[:, at.levy : at.kicks]
        return self.solver._step(field.during(t, h), t, h, state[:, : self.terms.dim], w, more)

    def reaches(
        self, field: Field, t: Time, h: Time, state: Array, y: Array, noise: Array
    ) -> Array:
        """Of the step's bridges, as `watch.peak` takes them."""
        e = noise[:, self.columns.exponentials :][:, self.watch.lines]
        return self.watch.bridges(field, t, h, state, y).variance * 0.5 * e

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
        """The stable noise acts at the end of each step, as one jump."""
        increments = noise[:, self.columns.kicks : self.columns.exponentials]
        y = field.kicked(within(t, h)[1], self.x(state), increments)
        return self._landed(field, t + h, state, y)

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
