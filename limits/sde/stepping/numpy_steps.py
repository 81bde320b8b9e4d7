"""A scheme's steps in NumPy: the twin of the compiled kernel, with the same random numbers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.bridges.watch import peak
from limits.sde.clock.switches import within
from limits.sde.equations import stable
from limits.sde.equations.callables import Time
from limits.sde.equations.structure import constant_rate
from limits.sde.schemes import areas
from limits.sde.schemes.field import Field
from limits.sde.stepping import events
from limits.sde.stepping.stepper import Stepper

Rows = NDArray[np.intp]


class NumPySteps:
    def __init__(self, stepper: Stepper, streams: Streams) -> None:
        self.stepper, self.streams, self.varying = stepper, streams, stepper.varying
        self.state, self.jump_streams, self.clock = stepper.start(streams)
        self.rate, self.draws = constant_rate(stepper.terms), stepper.passage_draws(streams)
        self._exponentials = np.empty((streams.count, 0))

    def advance(self, start: int, stop: int) -> None:
        stepper, terms = self.stepper, self.stepper.terms
        for first, last in stepper.grid.stretches(start, stop):
            t0, h, k0 = stepper.grid.segment(first)
            for k in range(first, last):
                t = t0 + (k - k0) * h
                field = Field(terms, terms.known(t, stepper.x(self.state)), stepper.stratonovich)
                self.state = self._stepped(field, t, h, self._draw_noise(k, h))

    def observe(self) -> Array:
        return self.stepper.observed(self.state, self.clock, self.draws)

    def _stepped(self, field: Field, t: float, h: float, cells: Array) -> Array:
        stepper, noise = self.stepper, self._joined(cells, h / len(cells))
        y = stepper.step(field, t, h, self.state, noise)
        after = self._settled(field, t, h, self.state, y, noise, cells)
        if stepper.terms.channels:
            after = self._with_jumps(field, t, h, y, after, noise, cells)
        return stepper.kicked(field, t, h, after, noise) if stepper.terms.stable else after

    def _settled(
        self, field: Field, t: Time, h: Time, state: Array, y: Array, noise: Array, cells: Array
    ) -> Array:
        """With several cells, the bridge goes through their points, as the finer grid's does."""
        stepper, watch = self.stepper, self.stepper.watch
        if not watch:
            return y
        reaches = None
        if watch.extremes and len(cells) < 2:
            reaches = stepper.reaches(field, t, h, state, y, noise)
        elif watch.extremes:
            first, last, variance, loadings = watch.bridges(field, t, h, state, y)
            w, count = cells[..., : stepper.terms.noises], len(cells)
            moves = (last - first) / count + (loadings * (w - w.mean(axis=0))[:, :, None]).sum(3)
            ends, e = first + moves.cumsum(axis=0), cells[..., stepper.columns.exponentials :]
            top = peak(ends - moves, ends, variance / count / 2 * e[..., watch.lines]).max(axis=0)
            reaches = np.maximum((top - first) * (top - last), 0.0)
        return watch.moved(field, t, h, state, y, reaches)

    def _draw_noise(self, k: int, h: float) -> Array:
        """(cells, replicas, columns)."""
        stepper, streams, at = self.stepper, self.streams, self.stepper.columns
        count, noises, extremes = stepper.cells or 1, at.integrals, at.end - at.exponentials
        length, cells = h / count, np.empty((count, streams.count, at.end))
        for j, cell in enumerate(cells):
            if at.levy:
                z = streams.step_normals(at.levy, k * count + j, swapped=stepper.swapped)
                for i in range(at.levy):  # The normals lie column by column.
                    np.multiply(z[:, i], length**0.5, out=cell[:, i])
            w, integrals = cell[:, :noises], cell[:, noises : at.levy]
            if integrals.size:
                integrals[:] = length * (w / 2 + integrals / 12**0.5)
            if at.kicks > at.levy:
                series = stepper.series(length)
                cell[:, at.levy : at.kicks] = areas.drawn(w, length, series, streams.normals)
            if kind := stepper.terms.stable:
                u = streams.uniforms(2 * (at.exponentials - at.kicks))
                cell[:, at.kicks : at.exponentials] = stable.increment(
                    kind.alpha, kind.beta, length, u[:, 0::2], -np.log(u[:, 1::2])
                )
            if extremes:
                if not (odd := (k * count + j) % 2):
                    self._exponentials = streams.exponential_pairs(extremes)
                cell[:, at.exponentials :] = self._exponentials[:, odd::2]
        return cells

    def _joined(self, cells: Array, lengths: Time) -> Array:
        if len(cells) == 1:
            return cells[0]
        at, total = self.stepper.columns, cells.sum(axis=0)
        w = cells[..., : at.integrals]
        if at.levy > at.integrals:
            total[:, at.integrals : at.levy] += (lengths * (w.cumsum(axis=0) - w)).sum(axis=0)
        if at.kicks > at.levy:  # Chen's relation.
            total[:, at.levy : at.kicks] += areas.wedge(w.cumsum(axis=0), w).sum(axis=0) / 2
        total[:, at.exponentials :] = cells[-1, :, at.exponentials :]
        return total

    def _take_noise(self, cells: Array, h: float, now: Array, then: Array, z: Array) -> Array:
        """Move the Brownian noise from now until then out of the cells."""
        at, noises = self.stepper.columns, self.stepper.terms.noises
        edges = np.arange(len(cells) + 1)[:, None, None] * (h / len(cells))
        begin = np.minimum(np.maximum(now, edges[:-1]), edges[1:])
        span, part = edges[1:] - begin, np.minimum(np.maximum(then, begin), edges[1:]) - begin
        w, integrals, taken = cells[..., :noises], cells[..., noises : at.levy], 0 * cells
        if integrals.size:
            scores = z[:, :noises], z[:, noises : 2 * noises]
            dw, own, integrals[:] = events.divide_with_area(span, part, w, integrals, *scores)
            taken[..., noises : at.levy] = own
        else:
            dw = events.divide(span, part, w, z[:, :noises])
        taken[..., :noises] = dw
        w -= dw
        joined = self._joined(taken, part)
        joined[:, at.levy :] = 0.0
        return joined

    def _with_jumps(
        self, field: Field, t: float, h: float, y: Array, result: Array, noise: Array, cells: Array
    ) -> Array:
        """`result` is where the replicas end if they do not jump. Those that do are taken apart."""
        stepper, at, shortest = self.stepper, self.stepper.columns, events.SHORTEST * h
        state, choices, everyone = (
            self.state,
            stepper.chooses,
            stepper.x(self.state),
        )
        rows: slice | Rows = slice(None)
        now: Time = 0.0
        while True:
            first, last, hazard, due = self._due(field, t, h, now, stepper.x(state), y, rows)
            left = self.clock[rows][due]
            self.clock[rows] -= hazard
            if not due.size:
                return result
            first, last, now = (_picked(each, due) for each in (first, last, now))
            rows = due if isinstance(rows, slice) else rows[due]
            state, noise, cells = state.take(due, 0), noise.take(due, 0), cells.take(due, 1)
            field = replace(field, among=(everyone, rows), whole_step=within(t, h))
            with self.jump_streams.only(rows) as streams:
                uniforms = streams.uniforms(1 + choices + at.end - at.exponentials)
                z = streams.normals(stepper.jump_draws)
            self.clock[rows] = -np.log(uniforms[:, :1])
            then = now + events.arrival(first, last, left, h - now)
            taken = self._take_noise(cells, h, now, then, z)
            noise -= taken
            noise[:, at.levy : at.kicks] = 0.0
            if stepper.solver._area:
                noise[:, at.integrals : at.levy] -= (h - then) * taken[:, : at.integrals]
            taken[:, at.exponentials :] = -np.log(uniforms[:, 1 + choices :])
            piece = field, t + now, np.maximum(then - now, shortest), state
            state = self._settled(*piece, stepper.step(*piece, taken), taken, cells[:0])
            choice = uniforms[:, 1:2] if choices else 0.0
            state = stepper.jumped(field.during(t, h), t + then, state, choice, z[:, at.levy :])
            now, piece = then, (field, t + then, np.maximum(h - then, shortest), state)
            y = stepper.step(*piece, noise)
            result[rows] = self._settled(*piece, y, noise, cells[:0])

    def _due(
        self, field: Field, t: float, h: float, now: Time, x: Array, y: Array, rows: slice | Rows
    ) -> tuple[float | Array, float | Array, float | Array, Rows]:
        """The total rates now and at the step's end, their integral, and the rows that jump."""
        if self.rate is not None:
            hazard = self.rate * (h - now)
            return self.rate, self.rate, hazard, np.flatnonzero(self.clock[rows] < hazard)
        field = field.during(t, h)
        first, least = self.stepper.rates(field, t + now, x, x)
        last, least_ahead = self.stepper.rates(field, t + h, x, y)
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
