"""A scheme applied to an equation on a grid: what the kernel and its NumPy twin share."""

from dataclasses import dataclass

import numpy as np

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.callables import Time
from limits.sde.field import Field
from limits.sde.grid import Grid
from limits.sde.schemes import Solver
from limits.sde.terms import Terms


@dataclass(frozen=True, eq=False)
class Stepper:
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
