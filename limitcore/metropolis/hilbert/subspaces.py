"""The few directions of u = x/λ that Ψ or a record can see, out of all N.

Ψ reads the *active* directions. A run's records read some further ones, which are *passive*. All
are orthonormal, so a standard normal u has standard normal coordinates along them.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limitcore.inputs import Array

Columns = Iterable[tuple[slice, Array]]
"""States u, a stretch of modes at a time: which modes, and their values as (replicas, modes)."""
_MODES_AT_ONCE = 2048
_DEPENDENT = 1e-12
"""A linear record is taken to follow from the others if they leave this share of its variance."""


def stretches(dim: int) -> list[slice]:
    """Cut the modes into stretches, so that no array has all N for every replica."""
    return [slice(i, min(i + _MODES_AT_ONCE, dim)) for i in range(0, dim, _MODES_AT_ONCE)]


@dataclass(frozen=True, eq=False)
class Subspace(ABC):
    """The active and the passive directions, in that order."""

    dim: int
    deviations: Array
    """Ψ is the target's own, of the active coordinates times these."""

    @property
    def active(self) -> int:
        return len(self.deviations)

    @property
    @abstractmethod
    def size(self) -> int:
        """How many directions there are of both kinds."""

    @abstractmethod
    def coordinates(self, columns: Columns, replicas: int) -> Array:
        """Project states on the directions, as (replicas, size)."""

    @abstractmethod
    def records(self, coordinates: Array) -> Array:
        """Give the kept modes of x and then the quantities, for each replica."""


@dataclass(frozen=True, eq=False)
class FirstModes(Subspace):
    """Ψ and the records read nothing but the first modes."""

    recorded: Array
    """λ, for all the modes that are read."""
    read: Callable[[Array], Array]
    """It takes those modes of x to the records."""

    @property
    def size(self) -> int:
        return len(self.recorded)

    def coordinates(self, columns: Columns, replicas: int) -> Array:
        found = np.zeros((replicas, self.size))
        for modes, u in columns:
            own = found[:, modes]
            own[:] = u[:, : own.shape[1]]
        return found

    def records(self, coordinates: Array) -> Array:
        return self.read(coordinates * self.recorded)


@dataclass(frozen=True, eq=False)
class Span(Subspace):
    """Ψ and the records read a few linear functions of u, each of which can involve every mode."""

    rows: Callable[[slice], Array]
    """For some modes, their weights in each function. The active ones come first, orthonormal."""
    read: Callable[[Array], Array]
    """It takes the values of the other functions to the records."""

    @cached_property
    def _maps(self) -> tuple[Array, Array]:
        """Give the matrix from the coordinates to the functions' values, and the one back."""
        active = self.active
        gram = sum(rows @ rows.T for rows in map(self.rows, stretches(self.dim)))
        assert isinstance(gram, np.ndarray)
        on_active = gram[active:, :active]
        left = gram[active:, active:] - on_active @ on_active.T
        units = np.sqrt(np.diag(gram)[active:])
        variances, axes = np.linalg.eigh(left / np.outer(units, units))
        kept = variances > _DEPENDENT
        spreads = np.sqrt(variances[kept])
        forth = np.hstack([on_active, units[:, None] * axes[:, kept] * spreads])
        to_passive = (axes[:, kept] / spreads).T / units
        back = np.vstack(
            [np.eye(active, len(gram)), np.hstack([-to_passive @ on_active, to_passive])]
        )
        return forth, back

    @property
    def size(self) -> int:
        return len(self._maps[1])

    def coordinates(self, columns: Columns, replicas: int) -> Array:
        # Unlike a matrix product, `einsum` rounds each replica alike however many there are.
        values = sum(np.einsum("rj,fj->rf", u, self.rows(modes)) for modes, u in columns)
        return np.einsum("rf,cf->rc", values, self._maps[1])

    def records(self, coordinates: Array) -> Array:
        return self.read(np.einsum("rc,fc->rf", coordinates, self._maps[0]))
