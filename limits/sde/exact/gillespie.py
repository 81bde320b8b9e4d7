"""Exact paths of a process that moves only by jumps (Gillespie, 1977).

Rates that vary in time are thinned from a bound on each step (Lewis and Shedler, 1979). The grid's
steps change nothing in the law. They only cut the work into pieces.
"""

import numpy as np

from limitcore.engine import LANES
from limitcore.engine.jumps import LEAST_RATE, MOST_IN_ALL, PATIENCE
from limitcore.engine.streams import Streams, aligned
from limitcore.errors import DivergenceError, InputError
from limitcore.inputs import Array
from limits.sde.schemes.field import Field
from limits.sde.stepping import events
from limits.sde.stepping.compiled import Program
from limits.sde.stepping.stepper import Stepper


class CompiledJumps:
    def __init__(self, program: Program, streams: Streams) -> None:
        self.program, self.stepper = program, program.stepper
        state, self.streams, clock = self.stepper.start(streams)
        self.size, self.draws = state.shape[1], self.stepper.passage_draws(streams)
        self.state = streams.pack(np.hstack([state, clock, 0 * clock]))
        self.state[-1, -2, streams.count - LANES * (streams.blocks - 1) :] = np.inf
        self.arrays = [self.state, self.streams.bits]
        self.scratch = aligned((2, max(self.size, self.stepper.jump_draws + 1), LANES))

    def advance(self, start: int, stop: int) -> None:
        kernel = self.program.jump_kernel()
        shared = (
            self.scratch,
            self.program.constants(self.stepper.terms.known()),
            self.program.table,
        )
        for first, last in self.stepper.grid.stretches(start, stop):
            t0, h, k0 = self.stepper.grid.segment(first)
            for t in (t0 + (np.arange(first, last) - k0) * h).tolist():
                self.state[:, -1] = 0.0
                while (
                    block := kernel(self.streams.bits, self.state, *shared, t, h, PATIENCE)
                ) >= 0:
                    _require_usable(self.stepper, self.scratch[0, 0], t + self.state[block, -1])

    def observe(self) -> Array:
        state = self.streams.unpack(self.state)
        return self.stepper.observed(state[:, : self.size], state[:, -2:-1], self.draws)


class NumPyJumps:
    """The twin of the kernel, with the same random numbers."""

    def __init__(self, stepper: Stepper, streams: Streams) -> None:
        state, self.streams, self.clock = stepper.start(streams)
        self.stepper, self.state, self.draws = stepper, state.copy(), stepper.passage_draws(streams)

    def advance(self, start: int, stop: int) -> None:
        for k in range(start, stop):
            t0, h, k0 = self.stepper.grid.segment(k)
            self._through(t0 + (k - k0) * h, h)

    def _through(self, t: float, h: float) -> None:
        stepper, watch, terms = self.stepper, self.stepper.watch, self.stepper.terms
        field, choices = Field(terms, terms.known()).during(t, h), stepper.chooses
        rows, now, jumps = np.arange(len(self.state)), np.zeros((len(self.state), 1)), 0
        while True:
            state, clock, jumps = self.state[rows], self.clock[rows], jumps + 1
            total, least = stepper.rates(field, t + now, state, state)
            rates = np.where(least < LEAST_RATE, least, total) + 0 * now
            if jumps % (PATIENCE // 64) == 0 or not (0 <= rates.min() <= rates.max() < np.inf):
                _require_usable(stepper, rates[:, 0], t + now[:, 0])
            due = (clock < total * (h - now))[:, 0]
            then = np.where(due[:, None], now + clock / total, h)
            if watch:
                state = watch.moved(field, t + now, then - now, state, stepper.x(state), None)
            self.state[rows], self.clock[rows] = state, clock - total * (h - now)
            if not due.any():
                return
            rows, now = rows[due], then[due]
            with self.streams.only(rows) as streams:
                uniforms, z = streams.uniforms(1 + choices), streams.normals(stepper.jump_draws)
            self.clock[rows] = -np.log(uniforms[:, :1])
            choice = uniforms[:, 1:] if choices else 0.0
            self.state[rows] = stepper.jumped(field, t + now, state[due], choice, z)

    def observe(self) -> Array:
        return self.stepper.observed(self.state, self.clock, self.draws)


def _require_usable(stepper: Stepper, rates: Array, times: Array) -> None:
    if rates.min() < LEAST_RATE:
        raise events.rate_fault(rates.min(), times[rates.argmin()], 0.0)
    if np.isnan(rates).any():
        raise InputError(
            f"A jump rate is undefined at time {times[np.isnan(rates)][0]:.6g}. Define it wherever "
            "the process goes, or give bounds."
        )
    if rates.max() * (stepper.grid.ends[-1] - times[rates.argmax()]) > MOST_IN_ALL:
        raise DivergenceError(
            f"The jump rate has grown to {rates.max():.3g} by time {times[rates.argmax()]:.6g}, "
            f"which leaves over {MOST_IN_ALL:.0e} jumps to go. If it explodes, stop sooner "
            "or limit it, as with min(rate, 1000)."
        )
