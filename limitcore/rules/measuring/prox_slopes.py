"""The Jacobian of a proximal map, by differences that do not cross its kinks.

At a small step that Jacobian is close to a projector Π onto the tangent space of the active
constraints. What is left, over the step, is their curvature times their multipliers.
"""

from dataclasses import dataclass, replace

import numpy as np

from limitcore import text
from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.rules.contract import mapped
from limitcore.rules.measuring.pinned import Pinned
from limitcore.rules.rule import Prox

_SPACINGS = np.geomspace(1e-11, 1e-3, 9)
"""As shares of the size of x."""
_NUDGE = 5e-10
"""A point that is exactly on a kink is moved off it, by this share of that size."""
_ROUNDING = 2e-15
_DUST = 1e-9
"""An entry of a projector that is nearer a whole number than this is that number."""


@dataclass(frozen=True, eq=False)
class ProxStep:
    """The step x ↦ prox(x + τh, τ), where each coordinate's τ has its own factor."""

    prox: Prox
    pinned: Pinned
    tau: float
    size: float
    """Of x."""

    def times(self, factor: float) -> "ProxStep":
        return replace(self, tau=factor * self.tau)

    @property
    def taus(self) -> Array:
        return self.tau * self.pinned.scales.rates

    def __call__(self, y: Array) -> Array:
        """Map one point, or rows of them."""
        x = mapped(self.prox, np.atleast_2d(y), self.pinned.etas(self.tau, apart=1.0))
        if not np.isfinite(x).all():
            place = text.numbers(np.atleast_2d(y)[0])
            raise InputError(f"prox is infinite or NaN near y = {place}. Define it there.")
        return x.reshape(y.shape)

    def from_(self, x: Array, h: Array) -> Array:
        return self(x + self.taus * h)

    def jacobian(self, y: Array) -> Array:
        jacobian = self._differences(y)
        if np.abs(jacobian @ jacobian - jacobian).max() < 0.01:
            return jacobian
        size = max(self.size, np.abs(y).max())
        return self._differences(y + _NUDGE * size * np.sin(1 + np.arange(len(y))))

    def _differences(self, y: Array) -> Array:
        """Each column takes the widest spacing that agrees with the narrower ones to rounding."""
        dim, size = len(y), max(self.size, np.abs(y).max())
        shifts = size * _SPACINGS[:, None, None] * np.eye(dim)
        ahead, behind = (self((y + s).reshape(-1, dim)).reshape(s.shape) for s in (shifts, -shifts))
        columns = (ahead - behind) / (2 * size * _SPACINGS[:, None, None])
        changes = np.abs(np.diff(columns, axis=0)).max(axis=2)
        agreeing = np.cumprod(changes <= _ROUNDING / _SPACINGS[:-1, None], axis=0).sum(axis=0)
        return columns[agreeing, np.arange(dim)].T

    def projector(self, y: Array) -> Array:
        return nearest_projector(self.jacobian(y))

    def curvature(self, x: Array, h: Array) -> Array:
        """Give Π (P − I) Π/τ, where P is the Jacobian at x + τh."""
        jacobian = self.jacobian(x + self.taus * h)
        projector = nearest_projector(jacobian)
        change = projector @ (jacobian - np.eye(len(x))) @ projector
        return change * (np.abs(change) > _DUST) / self.tau


def nearest_projector(matrix: Array) -> Array:
    """Move each eigenvalue to 0 or 1, whichever is nearer, and keep the eigenvectors."""
    with np.errstate(all="ignore"):
        for _ in range(40):
            square = matrix @ matrix
            matrix = 3 * square - 2 * square @ matrix
    return np.where(np.abs(matrix - matrix.round()) < _DUST, matrix.round(), matrix) + 0.0


def rank_of(projector: Array) -> int:
    return round(float(np.nan_to_num(np.trace(projector), posinf=0.0, neginf=0.0)))
