"""A particle solver for dZ = −D V′(Z) dt + √G dW, whose D and G depend on the law of Z.

Near an edge V′ is unbounded. So a particle's move by the drift is cut to three standard deviations
of its noise, and a particle that crosses the edge is reflected. Far out in a steep potential an
Euler step would overshoot, so the drift never moves a particle further than Newton's step V′/V″.

Each particle has its own scale s, and is held as u = Z/s.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from limitcore.engine.compiler import kernel
from limitcore.engine.streams import BITS, BLOCKS, Source, Streams
from limitcore.errors import DivergenceError
from limitcore.expressions.source import lanes_function
from limitcore.inputs import Array
from limitcore.metropolis.proposals import Coefficients
from limitcore.metropolis.target import ProductTarget, Start
from limits.refinement import refined
from limits.sde.clock.grid import Grid

DynamicsLike = Callable[[float, float, float], Coefficients]
"""A `Dynamics`, or any such function of t and of the particles' own a and b."""

_FIRST_STEP = 0.01
_REFINEMENTS = 5
_MOST_PUSH = 3.0
"""On a support with an edge: the longest move by the drift, in standard deviations of a step."""
_WANTED_BIAS = 0.003
"""In W₁, as a share of the standard deviation: small beside the default tolerance of 0.05."""


def solve_particles(
    target: ProductTarget,
    dynamics: DynamicsLike,
    x0: Start,
    times: Array,
    count: int,
    source: Source,
) -> tuple[Array, Array]:
    """Particles at the times, as (count, times), and the same ones with a step twice as long.

    The step is halved until the two agree. What is left of their gap enters the intervals.
    """
    solve = partial(_solve, target, dynamics, x0, count, source)

    def twins(grid: Grid) -> tuple[tuple[Array, Array], float]:
        fine, coarse = solve(grid, doubled=False), solve(grid, doubled=True)
        if fine is None or coarse is None:
            raise DivergenceError(
                "The limit's particles became infinite or NaN, even with a short time step. The "
                "limit theorem needs a potential that is finite and smooth on all of its support."
            )
        gaps = np.abs(np.sort(fine, axis=0) - np.sort(coarse, axis=0)).mean(axis=0)
        return (fine, coarse), float((gaps / np.maximum(fine.std(axis=0), 1e-300)).max())

    grids = (Grid(times, 2 * _FIRST_STEP / 2**halvings) for halvings in range(_REFINEMENTS + 1))
    return refined(grids, twins, _WANTED_BIAS).solution


def _solve(
    target: ProductTarget,
    dynamics: DynamicsLike,
    x0: Start,
    count: int,
    source: Source,
    grid: Grid,
    *,
    doubled: bool,
) -> Array | None:
    streams = Streams(source, 0, count)
    z, scales = (each.ravel() + np.zeros(count) for each in target.draw(x0, streams, 1))
    u, inverse = z / scales, 1 / scales
    cloud = (_NumPyParticles if target.formula is None else _CompiledParticles)(
        target, u, inverse, streams, doubled
    )
    substeps, step, saved = 2 - doubled, 0, []
    with np.errstate(all="ignore"):
        slope, curvature = target.derivatives(u)
        a, b = _moments(slope, curvature, inverse)
        for stop in grid.stops[1:]:
            while step < stop * substeps:
                began, length, first = grid.segment(step // substeps)
                h = length / substeps
                d, g, _ = dynamics(began + (step + 0.5 - first * substeps) * h, a, b)
                a, b = cloud.advance(step, d * h, np.sqrt(g * h))
                step += 1
                if not np.isfinite(a):
                    return None
            saved.append(cloud.observe())
    result = np.column_stack(saved)
    return scales[:, None] * result if np.isfinite(target(result)).all() else None


def _moments(slope: Array, curvature: Array, inverse: Array) -> tuple[float, float]:
    """Estimate a and b from the particles' V′(u), V″(u) and 1/s."""
    return float(np.mean((slope * inverse) ** 2)), float(np.mean(curvature * inverse**2))


class _CompiledParticles:
    def __init__(
        self, target: ProductTarget, u: Array, inverse: Array, streams: Streams, doubled: bool
    ) -> None:
        assert target.formula is not None

        def definitions() -> str:
            low, high = np.clip(target.interval, -1e300, 1e300).tolist()
            return (
                f"LOW, HIGH, MOST_PUSH = {low!r}, {high!r}, {_MOST_PUSH}\n"
                f"BOUNDED = {bool(target.interval.edges)}\n"
                + lanes_function("derivatives(x)", {}, target.derivative_exprs)
            )

        self.kernel = kernel(
            "limits.metropolis.particles_kernel",
            "advance",
            f"void({BITS}, {BLOCKS}, {BLOCKS}, {BLOCKS}, int64, boolean, float64, float64)",
            key=repr((target.formula.expr, target.interval, _MOST_PUSH)),
            definitions=definitions,
        )
        self.streams, self.doubled = streams, doubled
        self.state = streams.pack(np.column_stack([u, *target.derivatives(u), inverse]))
        self.normals, self.sums = streams.allocate(2), streams.allocate(2)[:1]

    def advance(self, step: int, drift: float, sd: float) -> tuple[float, float]:
        """Take one step, and return the new E V′² and E V″."""
        arrays = (self.streams.bits, self.state, self.normals, self.sums)
        self.kernel(*arrays, step, self.doubled, drift, sd)
        a, b = self.sums[0].sum(axis=1) / self.state[:, 0].size
        return float(a), float(b)

    def observe(self) -> Array:
        return self.streams.unpack(self.state[:, :1])[:, 0].copy()


class _NumPyParticles:
    def __init__(
        self, target: ProductTarget, u: Array, inverse: Array, streams: Streams, doubled: bool
    ) -> None:
        self.target, self.streams, self.doubled = target, streams, doubled
        self.u, self.inverse = u, inverse
        self.slope, self.curvature = target.derivatives(u)

    def advance(self, step: int, drift: float, sd: float) -> tuple[float, float]:
        if self.doubled:
            noise = self.streams.normals(2).sum(axis=1) * 0.5**0.5
        else:
            noise = self.streams.step_normals(1, step)[:, 0]
        low, high = self.target.interval
        own_drift, own_sd = drift * self.inverse**2, sd * self.inverse
        push = own_drift * self.slope / np.fmax(own_drift * self.curvature, 1.0)
        # V′ is infinite at an edge. A step from near it is cut short, and one over it is reflected.
        most = _MOST_PUSH * own_sd if self.target.interval.edges else np.inf
        moved = self.u + own_sd * noise - np.clip(push, -most, most)
        self.u = moved + 2 * (np.maximum(low - moved, 0) - np.maximum(moved - high, 0))
        self.slope, self.curvature = self.target.derivatives(self.u)
        return _moments(self.slope, self.curvature, self.inverse)

    def observe(self) -> Array:
        return self.u
