"""The feasible set: every client holds the same model, and the model obeys linear constraints."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

LARGEST_MODEL = 1024
"""The limits hold dense matrices of the model's size."""
LARGEST_STATE = 2**24
"""Clients × the model's size. Nothing holds a matrix of this size."""


@dataclass(frozen=True, eq=False)
class Feasible:
    """A state x holds one model for each client in turn. Without clients it is one model.

    The projection is orthogonal in the inner product Σₖ shareₖ aₖ·bₖ, in which a feasible state
    has the norm of its one model. Every method acts along the last axis.
    """

    shares: Array
    """The clients' weights in an average. They sum to 1."""
    basis: Array
    """Orthonormal columns along which a model may move."""
    offset: Array
    """The feasible model nearest the origin."""

    @classmethod
    def of(
        cls,
        size: int,
        constraints: ArrayLike | None = None,
        rhs: ArrayLike | None = None,
        weights: ArrayLike = (1.0,),
    ) -> "Feasible":
        shares = np.asarray(weights, float) / np.sum(weights)
        check_size(size, len(shares))
        rows = np.atleast_2d(
            inputs.array("constraints", [] if constraints is None else constraints)
        )
        if rows.size == 0:
            if rhs is not None and np.size(rhs):
                raise InputError("rhs is given without constraints. Add their rows, or remove it.")
            return cls(shares, np.eye(size), np.zeros(size))
        if rows.ndim != 2 or rows.shape[1] != size:
            raise InputError(
                f"constraints has shape {rows.shape}, but the model has {size} coordinates. "
                f"Give one row of {size} numbers for each constraint."
            )
        values = inputs.vector("rhs", np.zeros(len(rows)) if rhs is None else rhs, len(rows))
        return cls(shares, *_solutions(rows, values))

    @property
    def clients(self) -> int:
        return len(self.shares)

    @property
    def size(self) -> int:
        return len(self.basis)

    @property
    def dim(self) -> int:
        return self.clients * self.size

    @property
    def rank(self) -> int:
        return self.basis.shape[1]

    @property
    def binds(self) -> bool:
        """False for plain SGD, where a projection changes nothing."""
        return self.rank < self.dim

    @cached_property
    def projector(self) -> Array:
        """The matrix that projects one model onto the feasible subspace."""
        return np.eye(self.size) if self.rank == self.size else self.basis @ self.basis.T

    @cached_property
    def metric(self) -> Array:
        """Each coordinate's weight in the inner product."""
        return np.repeat(self.shares, self.size)

    def along(self, change: Array) -> Array:
        """The feasible part of a change of state, as a change of the model."""
        if self.clients > 1:
            # Not BLAS, whose idle threads would spin against a running simulation's.
            blocks = change.reshape(*change.shape[:-1], self.clients, self.size)
            change = np.einsum("k,...ki->...i", self.shares, blocks)
        return change if self.rank == self.size else change @ self.projector

    def across(self, change: Array) -> Array:
        """The rest of a change of state."""
        return change - self.spread(self.along(change))

    def model(self, x: Array) -> Array:
        """u: the model that a projection of x gives every client."""
        return self.along(x) + self.offset

    def residual(self, x: Array) -> Array:
        """v: what a projection of x removes."""
        return x - self.spread(self.model(x))

    def spread(self, model: Array) -> Array:
        """The state in which every client holds this model."""
        return np.tile(model, self.clients) if self.clients > 1 else model

    def square(self, change: Array) -> Array:
        return np.einsum("...i,...i,i->...", change, change, self.metric)


def check_size(size: int, clients: int = 1) -> None:
    if size > LARGEST_MODEL:
        raise InputError(
            f"The model has {size:,} coordinates, and the limit is {LARGEST_MODEL:,}. "
            "Use fewer coordinates, features or classes."
        )
    if size * clients > LARGEST_STATE:
        raise InputError(
            f"{clients:,} clients × {size:,} coordinates is over the limit of {LARGEST_STATE:,}. "
            "Use fewer clients or features."
        )


def _solutions(rows: Array, values: Array) -> tuple[Array, Array]:
    """The null space of the rows, and the shortest x with rows · x = values."""
    scales = np.abs(rows).max(axis=1)
    scales[scales == 0] = 1.0
    rows, values = rows / scales[:, None], values / scales
    offset = np.linalg.lstsq(rows, values, rcond=inputs.ROUNDING)[0] + 0.0
    misses = np.abs(rows @ offset - values)
    if misses.max() > 1e-8 * np.abs(values).max():
        raise InputError(
            f"The constraints contradict one another: no point meets row {misses.argmax() + 1} "
            "and all the others. Correct rhs, or drop that row."
        )
    basis = null_space(rows, rcond=inputs.ROUNDING)
    if basis.shape[1] == 0:
        raise InputError(
            f"constraints leave x = {inputs.shown(offset)} as the only feasible point. Drop a row."
        )
    return basis, offset
