"""The basin of a formula's minimum x* on the feasible set, and the barrier around it.

A point is written z, with u = x* + z `frame`, so that the Hessian at x* is the identity.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from limitcore.formulas.formula import Formula, evaluate_at
from limitcore.inputs import Array
from limitcore.projected import Objective
from limitcore.schedule import Schedule

_RANDOM_RAYS, _RAYS_ON_THE_WAY, _RADII = 64, 32, 512
_NEAREST, _FURTHEST = 1e-2, 1e3
"""A ray is sampled between these multiples of the run's own lengths."""
_SHARES = np.append([1, 0.999, 0.99], np.linspace(1, 0, 17)[1:])
"""A segment to x* is sampled here. The first shares see a narrow well around its end."""
_NEWTON_STEPS, _DESCENT_STEPS = 30, 400
_SEGMENTS_AT_ONCE = 2048
_AT_ONCE = 256
"""The points at which Hessians are taken together."""


@dataclass(frozen=True, eq=False)
class Landscape:
    """It is surveyed along rays from x*. Overflows far out are expected, so silence NumPy."""

    problem: Objective
    schedule: Schedule
    x0: Array

    @cached_property
    def frame(self) -> Array:
        """Give each coordinate's change of the model, as a row."""
        minimum = self.problem.minimum
        return (minimum.axes / np.sqrt(minimum.curvatures)).T

    def coordinates(self, x: Array) -> Array:
        """Give z for the projection of each state."""
        minimum = self.problem.minimum
        return (x - minimum.point) @ minimum.axes * np.sqrt(minimum.curvatures)

    def model(self, z: Array) -> Array:
        """Give u for each z."""
        return self.problem.minimum.point + z @ self.frame

    def height(self, z: Array) -> Array:
        """Give f(u) − f(x*)."""
        formula = self.problem.f
        assert isinstance(formula, Formula)
        least = evaluate_at(formula.expr, self.problem.minimum.point)
        return evaluate_at(formula.expr, self.model(z)) - least

    def gradient(self, z: Array) -> Array:
        """Give the gradient of the height."""
        return self.problem.gradient(self.model(z)) @ self.frame.T

    @cached_property
    def noise(self) -> float:
        """Give the largest variance of the gradient's noise in a feasible direction."""
        basis = self.problem.feasible.basis
        return max(float(np.linalg.eigvalsh(basis.T @ self.problem.noise_cov @ basis)[-1]), 0.0)

    @property
    def is_convex(self) -> bool:
        """Say whether f is convex along every ray, so that the survey shows no other well."""
        return not self._concave.any()

    @cached_property
    def barrier(self) -> float:
        """Give the least height that was found at which a path can leave the basin."""
        heights, slopes = self._profiles
        # A ray that never turns down may still level off, and then a replica can wander away.
        unbroken = heights[np.isfinite(heights).all(axis=1)]
        levels = unbroken.max(axis=1)
        turning = np.flatnonzero((slopes < 0).any(axis=1))
        first_fall = (slopes[turning] < 0).argmax(axis=1)
        beyond = self._rays[turning] * self._radii[first_fall, None]
        ridges = np.fmax.accumulate(heights[turning], axis=1)[np.arange(len(turning)), first_fall]
        rays, radii = np.nonzero(self._concave)
        every = len(rays) // _AT_ONCE + 1
        concave = self._rays[rays[::every]] * self._radii[radii[::every], None]
        saddles = self._saddles(np.vstack([beyond, concave]))
        least = np.append(levels, self.height(saddles)).min(initial=np.inf)
        # Newton's method misses a saddle at a corner, but the ray's ridge is still a way out.
        lower = ridges < 0.99 * least
        return float(ridges[lower][~self.holds(beyond[lower])].min(initial=least))

    def holds(self, z: Array) -> NDArray[np.bool_]:
        """Say for each row whether a descent from it leads to x*."""
        return self.in_sight(self.descended(z))

    def stray(self, z: Array) -> Array | None:
        """Give the first row that is outside the basin, if there is one."""
        hidden = z[~self.in_sight(z)]
        for first in range(0, len(hidden), _AT_ONCE):
            batch = hidden[first : first + _AT_ONCE]
            outside = batch[~self.holds(batch)]
            if len(outside):
                return np.asarray(outside[0])
        return None

    def in_sight(self, z: Array) -> NDArray[np.bool_]:
        """Say for each row whether f falls all along the segment from it to x*."""
        # Very near x*, the differences of f are rounding.
        seen = np.linalg.norm(z, axis=1) < self._core
        far = np.flatnonzero(~seen)
        for rows in np.array_split(far, len(far) // _SEGMENTS_AT_ONCE + 1):
            heights = self.height(z[rows, None] * _SHARES[:, None])
            seen[rows] = (np.diff(heights, axis=1) <= 0).all(axis=1)
        return np.asarray(seen)

    def descended(self, z: Array) -> Array:
        """Move each row downhill, until x* is in sight or the row comes to rest.

        The steps are Newton's, within a radius that starts small so that they cross no ridge.
        """
        z = z.copy()
        reach = np.full(len(z), 1e-3)
        moving = np.flatnonzero(~self.in_sight(z))
        for _ in range(_DESCENT_STEPS):
            if not len(moving):
                break
            here = z[moving]
            step = self._newton_step(here, reach[moving], downhill=True)
            lower = self.height(here + step) < self.height(here)
            z[moving[lower]] += step[lower]
            reach[moving] = np.minimum(reach[moving] * np.where(lower, 2, 1 / 8), 0.1)
            moving = moving[(reach[moving] > 1e-7) & ~self.in_sight(z[moving])]
        return z

    def _saddles(self, z: Array) -> Array:
        """Find saddles on the basin's boundary, by Newton's method from each row."""
        for _ in range(_NEWTON_STEPS):
            step = self._newton_step(z, np.full(len(z), 0.25), downhill=False)
            z = z + step
        lengths = np.linalg.norm(z, axis=1)
        converged = np.linalg.norm(step, axis=1) < 1e-4 * lengths
        z = z[converged & (lengths > self._core) & (self.height(z) > 0)]
        _, distinct = np.unique(np.round(z / self._core, 2) + 0.0, axis=0, return_index=True)
        z = z[distinct]
        curvatures, axes = self._curvatures(z)
        nudge = 1e-2 * np.linalg.norm(z, axis=1, keepdims=True) * axes[:, :, 0]
        divides = self.holds(z + nudge) != self.holds(z - nudge)
        return z[divides & (curvatures[:, 0] < 0)]

    def _newton_step(self, z: Array, reach: Array, *, downhill: bool) -> Array:
        """Give a step towards a critical point, of at most this share of the distance from x*."""
        curvatures, axes = self._curvatures(z)
        divisors = np.maximum(np.abs(curvatures), 1e-12)
        if not downhill:
            divisors = np.copysign(divisors, curvatures)
        slopes = np.einsum("ri,rij->rj", self.gradient(z), axes)
        step = -np.einsum("rij,rj->ri", axes, slopes / divisors)
        share = reach * np.linalg.norm(z, axis=1) / np.linalg.norm(step, axis=1)
        return step * np.fmin(share, 1.0)[:, None]

    def _curvatures(self, z: Array) -> tuple[Array, Array]:
        """Give the eigenvalues and eigenvectors of the height's Hessian at each row."""
        hessians = self.frame @ self.problem.hessian_at(self.model(z)).swapaxes(0, 1) @ self.frame.T
        return np.linalg.eigh(np.where(np.isfinite(hessians), hessians, 0.0))

    @cached_property
    def _rays(self) -> Array:
        """Give unit rows: along both kinds of axes, at random, and through the way from x0."""
        minimum = self.problem.minimum
        rank = len(minimum.curvatures)
        random = np.random.default_rng(0).normal(size=(_RANDOM_RAYS, rank))
        coordinates = self.coordinates(minimum.point + np.eye(self.problem.dim))
        lines = np.vstack([np.eye(rank), coordinates, random])
        slowest, fastest = minimum.curvatures[[0, -1]]
        times = np.append(0, np.geomspace(0.1 / fastest, 5 / slowest, _RAYS_ON_THE_WAY))
        way = self.coordinates(self.x0) * np.exp(-np.outer(times, minimum.curvatures))
        rays = np.vstack([lines, -lines, way])
        lengths = np.linalg.norm(rays, axis=1)
        return np.unique(rays[lengths > 0] / lengths[lengths > 0, None], axis=0)

    @cached_property
    def _radii(self) -> Array:
        """Span the start's distance and the spread that the first step's size would keep up."""
        away = np.linalg.norm(self.coordinates(self.x0))
        spread = np.sqrt(float(self.schedule.step_size(1)) * self.noise / 2)
        # A length that is lost in the last digits of x* is none.
        least = 1e-6 * np.linalg.norm(self.coordinates(0 * self.x0))
        lengths = [each for each in (away, spread) if each > least] or [max(least, 1.0)]
        return np.geomspace(_NEAREST * min(lengths), _FURTHEST * max(*lengths, 1.0), _RADII)

    @cached_property
    def _profiles(self) -> tuple[Array, Array]:
        """Give the height and its slope along each ray. They are NaN once f has no value."""
        z = self._rays[:, None] * self._radii[:, None]
        heights = self.height(z)
        slopes = np.einsum("rki,ri->rk", self.gradient(z), self._rays)
        defined = np.logical_and.accumulate(np.isfinite(heights + slopes), axis=1)
        return np.where(defined, heights, np.nan), np.where(defined, slopes, np.nan)

    @cached_property
    def _concave(self) -> NDArray[np.bool_]:
        """Mark where a ray's slope has just fallen, by more than rounding."""
        slopes = self._profiles[1]
        change = np.diff(slopes, axis=1, prepend=slopes[:, :1])
        return np.asarray(change < -1e-6 * np.abs(slopes))

    @cached_property
    def _core(self) -> float:
        """Give a radius well within that up to which every ray is convex."""
        return float(0.1 * self._radii[self._concave.any(axis=0).argmax()])
