"""A scheme's steps in NumPy: the twin of the compiled kernel, with the same random numbers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from limitcore.engine.jumps import LEAST_RATE
from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.bridges.bridge import peak
from limits.sde.clock.switches import within
from limits.sde.equations.callables import Time
from limits.sde.equations.structure import constant_rate
from limits.sde.schemes.field import Field
from limits.sde.stepping import events
from limits.sde.stepping.halves import Halves, Piece, Rows
from limits.sde.stepping.numpy_noise import Noise
from limits.sde.stepping.stepper import Stepper

PATIENCE, _HOPELESS = 5000, 16
"""After so many attempts, a run is refused if its pace leads to so many times the limit."""
OVERHEAD = 16_384
"""The time that Python itself takes over a step, in steps of one coordinate of one replica."""


class NumPySteps:
    def __init__(self, stepper: Stepper, streams: Streams) -> None:
        self.stepper, self.streams, self.varying = stepper, streams, stepper.varying
        state, self.jump_streams, self.clock = stepper.start(streams)
        self.state = np.array(state)
        self.rate, self.draws = constant_rate(stepper.terms), stepper.passage_draws(streams)
        self.keys = streams.copied()
        self.attempts = 0.0
        """Beyond the grid's own steps, for the average replica, with Python's overhead."""
        self.noise = Noise(stepper, streams)

    def advance(self, start: int, stop: int) -> None:
        stepper, terms = self.stepper, self.stepper.terms
        everyone, count = np.arange(self.streams.count), stepper.cells or 1
        for first, last in stepper.grid.stretches(start, stop):
            t0, h, k0 = stepper.grid.segment(first)
            for k in range(first, last):
                t = t0 + (k - k0) * h
                if terms.means:
                    stepper.require_slow_means(k, t, h, stepper.x(self.state))
                field = Field(terms, terms.known(t, stepper.x(self.state)), stepper.stratonovich)
                piece = Piece(everyone, t, h, self.noise.drawn(k, h))
                if (too_long := self._attempt(field, piece)).any():
                    self._in_halves(field, piece.take(np.flatnonzero(too_long)), k * count)

    def observe(self) -> Array:
        return self.stepper.observed(self.state, self.clock, self.draws)

    def _attempt(self, field: Field, piece: Piece) -> NDArray[np.bool_]:
        """Move the replicas for which the piece is short enough, and mark the others."""
        stepper = self.stepper
        is_everyone = len(piece.rows) == len(self.state)
        state = self.state if is_everyone else self.state[piece.rows]
        if scheme := stepper.exponential:
            field = replace(field, matrices=scheme.over(float(piece.h)))
        if stepper.control and stepper.control.together and stepper.terms.means:
            known = stepper.terms.known(float(piece.t), stepper.x(state))
            field = replace(field, known=known, follows_means=True)
        noise = self.noise.joined(piece.cells, piece.h / len(piece.cells))
        y, too_long = self._tried(field, piece.t, piece.h, state, noise)
        if too_long.all():
            return too_long
        taking: Rows | slice = slice(None)
        if too_long.any():
            taking = np.flatnonzero(~too_long)
            piece = piece.take(taking)
            state, y, noise = (each[taking] for each in (state, y, noise))
        after = self._settled(field, piece.t, piece.h, state, y, noise, piece.cells)
        if stepper.terms.channels:
            too_long[taking] = self._with_jumps(field, piece, state, y, after, noise)
        if stepper.terms.stable:
            after = stepper.kicked(field, piece.t, piece.h, after, noise)
        if is_everyone and not too_long.any():
            self.state = after
        else:
            done = ~too_long[taking]
            self.state[piece.rows[done]] = after[done]
        return too_long

    def _tried(
        self, field: Field, t: Time, h: Time, state: Array, noise: Array
    ) -> tuple[Array, NDArray[np.bool_]]:
        """Give where the scheme takes x, and the rows for which that step is too long."""
        if (control := self.stepper.control) is None:
            return self.stepper.step(field, t, h, state, noise), np.zeros(len(state), bool)
        y, square = self.stepper.attempt(field, t, h, state, noise)
        too_long = ~(square[:, 0] <= control.limit)
        return y, too_long | (control.together and too_long.any())

    def _in_halves(self, field: Field, whole: Piece, first_cell: int) -> None:
        """Take the replicas through a step of the grid that was too long for them."""
        halves = Halves(whole, first_cell)
        is_known = len(whole.cells) == 1  # Otherwise the finer grid's own steps are the halves.
        while popped := halves.pop(in_step=self.stepper.needs_one_time):
            own, piece, entries = popped
            self._count(piece)
            too_long = np.ones(len(own), bool) if is_known else self._attempt(field, piece)
            is_known = False
            if not too_long.any():
                continue
            piece, entries = piece.take(np.flatnonzero(too_long)), entries[too_long]
            if entries["depth"].max() == events.DEEPEST:
                raise events.blow_up(entries["t"][entries["depth"].argmax()])
            streams = self.keys.branch(piece.rows, entries["node"])
            halves.push(own[too_long], entries, self.noise.halved(piece.cells[0], piece.h, streams))

    def _count(self, piece: Piece) -> None:
        """Refuse a run whose attempts are too many, or are on course to be."""
        assert self.stepper.control is not None
        dim, ends, most = self.stepper.terms.dim, self.stepper.grid.ends, self.stepper.control.most
        self.attempts += (len(piece.rows) * dim + OVERHEAD) / (len(self.state) * dim + OVERHEAD)
        t = float(np.min(piece.t))
        on_course = _HOPELESS * most * (t - ends[0]) / (ends[-1] - ends[0])
        if self.attempts > min(most, max(on_course, PATIENCE)):
            raise events.TooStiffError.at(t, float(np.min(piece.h)))

    def _settled(
        self, field: Field, t: Time, h: Time, state: Array, y: Array, noise: Array, cells: Array
    ) -> Array:
        """With several cells, the bridge goes through their points, as the finer grid's does."""
        stepper, watch = self.stepper, self.stepper.watch
        if not watch:
            return y
        reaches = None
        if watch.extremes and (len(cells) < 2 or watch.correlated):
            reaches = stepper.reaches(field, t, h, state, y, noise)
        elif watch.extremes:
            first, last, variance = watch.bridges(field, t, h, state, y)
            w, count = cells[..., : stepper.terms.noises], len(cells)
            own = [watch.moves(field, t, h, state, each) for each in w - w.mean(axis=0)]
            moves = (last - first) / count + np.array(own)
            ends, e = first + moves.cumsum(axis=0), cells[..., stepper.columns.exponentials :]
            top = peak(ends - moves, ends, variance / count / 2 * e[..., watch.lines]).max(axis=0)
            reaches = np.maximum((top - first) * (top - last), 0.0)
        return watch.moved(field, t, h, state, y, reaches)

    def _with_jumps(
        self, field: Field, piece: Piece, state: Array, y: Array, result: Array, noise: Array
    ) -> NDArray[np.bool_]:
        """`result` is where the replicas end if they do not jump. Those that do are taken apart.

        Mark the rows that jumped to where the rest of the step is too long. Their clocks and their
        streams are put back to the step's start.
        """
        stepper, at, rows = self.stepper, self.stepper.columns, piece.rows
        everyone, choices = stepper.x(state), stepper.chooses
        too_long = np.zeros(len(rows), bool)
        own = np.arange(len(rows))
        clocks = self.clock.take(rows, 0)
        earlier = self.jump_streams.copied() if stepper.control else self.jump_streams
        now: Time = 0.0
        while own.size:
            x = stepper.x(state)
            waiting = own if len(own) < len(rows) else slice(None)  # A slice copies nothing.
            first, last, hazard, due = self._due(
                field, piece.t, piece.h, now, x, y, clocks[waiting]
            )
            left = clocks[own[due]]
            clocks[waiting] -= hazard
            if not due.size:
                break
            first, last, now = (_picked(each, due) for each in (first, last, now))
            own = own[due]
            state, noise = state.take(due, 0), noise.take(due, 0)
            _, t, h, cells = piece = piece.take(due)
            shortest = events.SHORTEST * h
            field = replace(
                field, among=(everyone, own), whole_step=within(t, h), follows_means=False
            )
            with self.jump_streams.only(rows[own]) as streams:
                uniforms = streams.uniforms(1 + choices + at.end - at.exponentials)
                z = streams.normals(stepper.jump_draws)
            clocks[own] = -np.log(uniforms[:, :1])
            then = now + events.arrival(first, last, left, h - now)
            taken = self.noise.taken(cells, h, now, then, z)
            noise -= taken
            noise[:, at.levy : at.kicks] = 0.0
            if stepper.has_areas:
                noise[:, at.integrals : at.scores] -= (h - then) * taken[:, : at.integrals]
            taken[:, at.scores : at.levy] = z[:, at.scores : at.levy]
            taken[:, at.exponentials :] = -np.log(uniforms[:, 1 + choices :])
            before = field, t + now, np.maximum(then - now, shortest), state
            state = self._settled(*before, stepper.step(*before, taken), taken, cells[:0])
            choice = uniforms[:, 1:2] if choices else 0.0
            state = stepper.jumped(field.during(t, h), t + then, state, choice, z[:, at.levy :])
            rest = field, t + then, np.maximum(h - then, shortest), state
            y, too_long[own] = self._tried(*rest, noise)
            result[own] = self._settled(*rest, y, noise, cells[:0])
            going = np.flatnonzero(~too_long[own])
            own, now = own[going], then[going]
            state, y, noise = (each[going] for each in (state, y, noise))
            piece = piece.take(going)
        if too_long.any():
            too_long |= bool(stepper.control and stepper.control.together)
            self.jump_streams.restore(earlier, rows[too_long])
        if len(rows) == len(self.clock) and not too_long.any():
            self.clock = clocks
        else:
            self.clock[rows[~too_long]] = clocks[~too_long]
        return too_long

    def _due(
        self, field: Field, t: Time, h: Time, now: Time, x: Array, y: Array, clocks: Array
    ) -> tuple[float | Array, float | Array, float | Array, Rows]:
        """The total rates now and at the step's end, their integral, and the rows that jump."""
        if self.rate is not None:
            hazard = self.rate * (h - now)
            return self.rate, self.rate, hazard, np.flatnonzero(clocks < hazard)
        field = field.during(t, h)
        first, least = self.stepper.rates(field, t + now, x, x)
        last, least_ahead = self.stepper.rates(field, t + h, x, y)
        first, last = np.maximum(first, 0.0), np.maximum(last, 0.0)
        hazard = 0.5 * (first + last) * (h - now)
        due = clocks < hazard
        if self.varying:
            for faulty, rate, time in (
                (least < LEAST_RATE, least, t + now),
                (first * h > events.MOST_JUMPS, first, t + now),
                (~due & (least_ahead < LEAST_RATE), least_ahead, t + h),
                (last * h > events.MOST_JUMPS, last, t + h),
            ):
                if faulty.any():
                    row = np.flatnonzero(faulty)[:1]
                    raise events.rate_fault(
                        _picked(rate, row).item(), _picked(time, row).item(), _picked(h, row).item()
                    )
        return first, last, hazard, np.flatnonzero(due)


def _picked(column: float | Array, rows: Rows) -> Array:
    """These rows of a column, which may be one value for all."""
    return np.asarray(column)[rows] if np.size(column) > 1 else np.full((len(rows), 1), column)
