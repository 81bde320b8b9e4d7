"""The mean field of a rule with a prox, near its fixed point.

The *face* is the set on which the same constraints stay active, and Π projects onto its tangent
space (Duchi and Ruan, 2021). At a distance Δ along it from a point x̂, the field is

    Π (h(x̂ + Δ) − h(x̂)) + r + K Δ,

where r is what prox leaves of h(x̂), and K is the curvature of the constraints times their
multipliers. Across the face the prox restores x at once. A finite pull stands in for that, so that
the field has a zero and a Jacobian like any other, with no noise across the face.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space, orth

from limitcore import text
from limitcore.inputs import Array
from limitcore.laws import oriented
from limitcore.rules.measuring.pinned import View


class Wall(NamedTuple):
    """A coordinate's bound that x* lies on, with a multiplier of 0."""

    coordinate: int
    position: float
    side: int
    """It is 1 for a lower bound, and −1 for an upper one."""
    push: Array
    """The direction in which it moves x. The entry of its own coordinate is 1."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Face(View):
    point: Array
    field: Array
    """h at that point, before the prox."""
    projector: Array
    residual: Array
    curvatures: Array
    """K, for each group of replicas."""
    pull: float
    rates: Array
    """The ratios of the coordinates' steps. The field is given before they multiply it."""
    walls: tuple[Wall, ...] = ()
    """They bound the face, which ignores them."""
    spread: float = 1.0
    """That which the noise would give (x − x*)/√η under the pull alone."""

    tilt: float = 0.0
    """The standard error of the tangent space, as an angle."""

    @property
    def of_directions(self) -> Array:
        """The projector as it acts on a direction, before the rates multiply that."""
        return self.projector * self.rates / self.rates[:, None]

    def place(self, x: Array) -> Array:
        return self.point + self.projector @ (x - self.point)

    def of_sums(self, sums: Array, steps: int, x: Array) -> Array:
        along = self.projector @ (x - self.point)
        across = x - self.point - along
        drift = self.residual + self.curvatures.mean(axis=0) @ along - self.pull * across
        return (sums - steps * self.field) @ self.of_directions.T + steps * drift / self.rates

    def errors(self, x: Array) -> Array:
        along = self.projector @ (x - self.point)
        return (self.curvatures - self.curvatures.mean(axis=0)) @ along / self.rates

    def at_rest(self, x: Array) -> Array:
        x = self.place(x)
        if self.walls:
            bounded = [wall.coordinate for wall in self.walls]
            positions = np.array([wall.position for wall in self.walls])
            pushes = np.array([wall.push for wall in self.walls]).T
            x = x + pushes @ np.linalg.solve(pushes[bounded], positions - x[bounded])
            x[bounded] = positions
        return x

    @property
    def tangent(self) -> Array:
        """An orthonormal basis of the tangent space, as columns."""
        kept = self.projector.diagonal() == 1
        if np.array_equal(self.projector, np.diag(kept)):
            return np.eye(len(kept))[:, kept]
        return oriented(orth(self.projector, 1e-6))

    def active(self, optimum: Array, names: Sequence[str]) -> tuple[str, ...]:
        """Say which constraints are active, with a clause for each."""
        held = np.flatnonzero(~self.projector.any(axis=1)).tolist()
        values = np.where(np.abs(optimum) > 1e-6 * np.abs(optimum).max(), optimum, 0.0)
        clauses = [f"{names[j]} is held at {values[j]:.4g}" for j in held]
        normals = null_space(np.vstack([self.projector.T, np.eye(len(names))[held]]), 1e-6)
        for normal in oriented(normals).T if normals.size else ():
            clauses.append(f"x is held across the direction {text.numbers(normal.round(3))}")
        for wall in self.walls:
            bound = f"{names[wall.coordinate]} {'≥' if wall.side > 0 else '≤'} {wall.position:.4g}"
            clauses.append(f"{bound} is active with a multiplier of 0")
        return tuple(clauses)
