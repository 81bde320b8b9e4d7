"""A scheme applied to an equation on a grid, and its steps in NumPy."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde import events
from limits.sde.callables import Time
from limits.sde.field import Field
from limits.sde.grid import Grid
from limits.sde.schemes import Solver
from limits.sde.structure import constant_rate
from limits.sde.terms import Terms

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Stepper:
    """What the compiled kernel and its NumPy twin are both given."""

    terms: Terms
    solver: Solver
    x0: Array
    grid: Grid
    cells: int | None = None
    """If given, each step joins the noise of this many steps of a finer grid."""
    swapped: bool = False
    """With one cell: whether each two steps exchange their noise, which keeps the law."""

    @property
    def width(self) -> int:
        """Normals for each step."""
        return self.terms.noises * (1 + self.solver._area)

    @property
    def jump_draws(self) -> int:
        """Normals for each jump: those of the bridge, then those of the marks."""
        return self.width + max((c.marks.scores for c in self.terms.channels), default=0)

    @property
    def varying(self) -> bool:
        return any(self.terms.uses(variable, *self.terms.rates) for variable in ("t", "x"))

    def start(self, streams: Streams) -> tuple[Array, Streams, Array]:
        """The group's first states, the streams of its jumps, and its first exponentials."""
        x = self.x0[streams.first : streams.first + streams.count]
        if not self.terms.channels:
            return x, streams, np.broadcast_to(0.0, (len(x), 1))
        jumps = streams.sibling("jumps")
        return x, jumps, -np.log(jumps.uniforms(1))

    def step(self, field: Field, t: Time, h: Time, x: Array, noise: Array) -> Array:
        """`noise` holds the increments, then their integrals if the solver needs those."""
        w, integrals = noise[:, : self.terms.noises], noise[:, self.terms.noises :]
        area = integrals * (1 / h) - w / 2 if self.solver._area else None
        return self.solver._step(field, t, h, x, w, area)

    def observed(self, x: Array, clock: Array) -> Array:
        """An undefined rate shows as NaN, and bounds do not hide an overflow."""
        if self.terms.bounded:
            x = np.where(np.isfinite(x), self.terms.inside(x), x)
        return np.where(np.isnan(clock), np.nan, x) if self.varying else x


class NumPySteps:
    """The twin of the compiled kernel, for callables. It takes the same random numbers."""

    def __init__(self, stepper: Stepper, streams: Streams) -> None:
        self.stepper, self.streams, self.varying = stepper, streams, stepper.varying
        self.x, self.jump_streams, self.clock = stepper.start(streams)
        self.rate = constant_rate(stepper.terms)

    def advance(self, start: int, stop: int) -> None:
        stepper = self.stepper
        t0, h, k0 = stepper.grid.segment(start)
        for k in range(start, stop):
            t = t0 + (k - k0) * h
            field = Field(
                stepper.terms, stepper.terms.known(t, self.x), stepper.solver._stratonovich
            )
            cells = self._draw_noise(k, h)
            noise = self._joined(cells, h / len(cells))
            y = stepper.step(field, t, h, self.x, noise)
            self.x = self._with_jumps(field, t, h, y, noise, cells) if stepper.terms.channels else y

    def observe(self) -> Array:
        return self.stepper.observed(self.x, self.clock)

    def _draw_noise(self, k: int, h: float) -> Array:
        """(cells, replicas, width)."""
        stepper = self.stepper
        count, width, noises = stepper.cells or 1, stepper.width, stepper.terms.noises
        length, cells = h / count, np.empty((count, len(self.x), width))
        for j in range(count if width else 0):
            z = self.streams.step_normals(width, k * count + j, swapped=stepper.swapped)
            for i in range(width):  # The normals lie column by column.
                np.multiply(z[:, i], length**0.5, out=cells[j, :, i])
        if width > noises:
            cells[..., noises:] = length * (cells[..., :noises] / 2 + cells[..., noises:] / 12**0.5)
        return cells

    def _joined(self, cells: Array, lengths: Time) -> Array:
        if len(cells) == 1:
            return cells[0]
        noises, total = self.stepper.terms.noises, cells.sum(axis=0)
        if total.shape[1] > noises:
            w = cells[..., :noises]
            total[:, noises:] += (lengths * (w.cumsum(axis=0) - w)).sum(axis=0)
        return total

    def _take_noise(self, cells: Array, h: float, now: Array, then: Array, z: Array) -> Array:
        """Move the noise from now until then out of the cells."""
        noises = self.stepper.terms.noises
        edges = np.arange(len(cells) + 1)[:, None, None] * (h / len(cells))
        begin = np.minimum(np.maximum(now, edges[:-1]), edges[1:])
        span, part = edges[1:] - begin, np.minimum(np.maximum(then, begin), edges[1:]) - begin
        w, integrals = cells[..., :noises], cells[..., noises:]
        if integrals.size:
            scores = z[:, :noises], z[:, noises : 2 * noises]
            dw, own, integrals[:] = events.divide_with_area(span, part, w, integrals, *scores)
            taken = np.concatenate([dw, own], axis=2)
        else:
            taken = dw = events.divide(span, part, w, z[:, :noises])
        w -= dw
        return self._joined(taken, part)

    def _with_jumps(
        self, field: Field, t: float, h: float, y: Array, noise: Array, cells: Array
    ) -> Array:
        """`y` is where the replicas end if they do not jump. Those that do are taken apart."""
        stepper, noises, shortest = self.stepper, self.stepper.terms.noises, events.SHORTEST * h
        x, result = self.x, y
        rows: slice | Rows = slice(None)
        now: Time = 0.0
        while True:
            first, last, hazard, due = self._due(field, t, h, now, x, y, rows)
            left = self.clock[rows][due]
            self.clock[rows] -= hazard
            if not due.size:
                return result
            first, last, now = (_picked(each, due) for each in (first, last, now))
            rows = due if isinstance(rows, slice) else rows[due]
            x, noise, cells = x.take(due, 0), noise.take(due, 0), cells.take(due, 1)
            field = replace(field, among=(self.x, rows))
            with self.jump_streams.only(rows) as streams:
                uniforms = streams.uniforms(1 + (len(stepper.terms.channels) > 1))
                z = streams.normals(stepper.jump_draws)
            self.clock[rows] = -np.log(uniforms[:, :1])
            then = now + events.arrival(first, last, left, h - now)
            taken = self._take_noise(cells, h, now, then, z)
            noise -= taken
            if stepper.solver._area:
                noise[:, noises:] -= (h - then) * taken[:, :noises]
            x = stepper.step(field, t + now, np.maximum(then - now, shortest), x, taken)
            choice = uniforms[:, 1:] if uniforms.shape[1] > 1 else 0.0
            x, now = field.jumped(t + then, x, choice, z[:, stepper.width :]), then
            result[rows] = y = stepper.step(field, t + now, np.maximum(h - now, shortest), x, noise)

    def _due(
        self, field: Field, t: float, h: float, now: Time, x: Array, y: Array, rows: slice | Rows
    ) -> tuple[float | Array, float | Array, float | Array, Rows]:
        """The total rates now and at the step's end, their integral, and the rows that jump."""
        if self.rate is not None:
            hazard = self.rate * (h - now)
            return self.rate, self.rate, hazard, np.flatnonzero(self.clock[rows] < hazard)
        (first, least), (last, least_ahead) = field.rates(t + now, x), field.rates(t + h, y)
        first, last = np.maximum(first, 0.0), np.maximum(last, 0.0)
        hazard = 0.5 * (first + last) * (h - now)
        due = self.clock[rows] < hazard
        if self.varying:
            for faulty, rate, time in (
                (least < events.LEAST_RATE, least, t + now),
                (first * h > events.MOST_JUMPS, first, t + now),
                (~due & (least_ahead < events.LEAST_RATE), least_ahead, t + h),
                (last * h > events.MOST_JUMPS, last, t + h),
            ):
                if faulty.any():
                    row = np.flatnonzero(faulty)[:1]
                    raise events.rate_fault(_picked(rate, row).item(), _picked(time, row).item(), h)
        return first, last, hazard, np.flatnonzero(due)


def _picked(column: float | Array, rows: Rows) -> Array:
    """These rows of a column, which may be one value for all."""
    return np.asarray(column)[rows] if np.size(column) > 1 else np.full((len(rows), 1), column)
