"""A step's noise in NumPy, with the kernel's random numbers: drawn, joined, divided and halved."""

import numpy as np

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.equations.callables import Time
from limits.sde.schemes import areas
from limits.sde.stepping import events
from limits.sde.stepping.stepper import Stepper


class Noise:
    """Its arrays have the columns of `stepper.Columns`. Cells are equal parts of a step."""

    def __init__(self, stepper: Stepper, streams: Streams) -> None:
        self.stepper = stepper
        self.streams = streams
        self._exponentials = np.empty((streams.count, 0))

    def drawn(self, k: int, h: float) -> Array:
        """(cells, replicas, columns)."""
        stepper, streams, at = self.stepper, self.streams, self.stepper.columns
        count, noises, extremes = stepper.cells or 1, at.integrals, at.end - at.exponentials
        length, cells = h / count, np.empty((count, streams.count, at.end))
        for j, cell in enumerate(cells):
            if at.levy:
                z = streams.step_normals(at.levy, k * count + j, swapped=stepper.swapped)
                for i in range(at.levy):  # The normals lie column by column.
                    np.multiply(z[:, i], length**0.5 if i < at.scores else 1.0, out=cell[:, i])
            w, integrals = cell[:, :noises], cell[:, noises : at.scores]
            if integrals.size:
                integrals[:] = length * (w / 2 + integrals / 12**0.5)
            if at.kicks > at.levy:
                series = stepper.series(length)
                cell[:, at.levy : at.kicks] = areas.drawn(w, length, series, streams.normals)
            self._draw_kicks(cell, length, streams)
            if extremes:
                if not (odd := (k * count + j) % 2):
                    self._exponentials = streams.exponential_pairs(extremes)
                cell[:, at.exponentials :] = self._exponentials[:, odd::2]
        return cells

    def _draw_kicks(self, noise: Array, length: Time, streams: Streams) -> None:
        at = self.stepper.columns
        for i in range(at.kicks, at.depths):
            drawn = self.stepper.increments(length, streams.uniforms(self.stepper.kick_draws))
            noise[:, i : at.exponentials : at.depths - at.kicks] = np.hstack(drawn)

    def joined(self, cells: Array, lengths: Time) -> Array:
        if len(cells) == 1:
            return cells[0]
        at, total = self.stepper.columns, cells.sum(axis=0)
        w = cells[..., : at.integrals]
        if at.scores > at.integrals:
            total[:, at.integrals : at.scores] += (lengths * (w.cumsum(axis=0) - w)).sum(axis=0)
        if at.kicks > at.levy:  # Chen's relation.
            total[:, at.levy : at.kicks] += areas.wedge(w.cumsum(axis=0), w).sum(axis=0) / 2
        if at.exponentials > at.depths:
            kicks = cells[..., at.kicks : at.depths]
            depths = cells[..., at.depths : at.exponentials] - (kicks.cumsum(axis=0) - kicks)
            total[:, at.depths : at.exponentials] = depths.max(axis=0)
        total[:, at.scores : at.levy] = cells[-1, :, at.scores : at.levy]
        total[:, at.exponentials :] = cells[-1, :, at.exponentials :]
        return total

    def taken(self, cells: Array, h: Time, now: Array, then: Array, z: Array) -> Array:
        """Move the Brownian noise from now until then out of the cells."""
        at, noises = self.stepper.columns, self.stepper.columns.integrals
        edges = np.arange(len(cells) + 1)[:, None, None] * (h / len(cells))
        begin = np.minimum(np.maximum(now, edges[:-1]), edges[1:])
        span, part = edges[1:] - begin, np.minimum(np.maximum(then, begin), edges[1:]) - begin
        w, integrals, taken = cells[..., :noises], cells[..., noises : at.scores], 0 * cells
        if integrals.size:
            scores = z[:, :noises], z[:, noises : 2 * noises]
            dw, own, integrals[:] = events.divide_with_area(span, part, w, integrals, *scores)
            taken[..., noises : at.scores] = own
        else:
            dw = events.divide(span, part, w, z[:, :noises])
        taken[..., :noises] = dw
        w -= dw
        joined = self.joined(taken, part)
        joined[:, at.scores :] = 0.0
        return joined

    def halved(self, noise: Array, h: Time, streams: Streams) -> Array:
        """Give the noise of a step's two halves. The draws for its end go to the later one."""
        at = self.stepper.columns
        first, later = halves = np.stack([noise, noise])
        z = streams.normals(at.levy)
        w, integrals = noise[:, : at.integrals], noise[:, at.integrals : at.scores]
        if integrals.size:
            scores = z[:, : at.integrals], z[:, at.integrals : at.scores]
            dw, *both = events.divide_with_area(h, h / 2, w, integrals, *scores)
            halves[:, :, at.integrals : at.scores] = both
        else:
            dw = events.divide(h, h / 2, w, z[:, : at.integrals])
        first[:, : at.integrals] = dw
        later[:, : at.integrals] -= dw
        first[:, at.scores : at.levy] = z[:, at.scores :]
        halves[:, :, at.levy : at.kicks] = 0.0
        if at.end > at.exponentials:
            first[:, at.exponentials :] = -np.log(streams.uniforms(at.end - at.exponentials))
        for half in halves:
            self._draw_kicks(half, h / 2, streams)
        return halves
