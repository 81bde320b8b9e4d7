"""Constrained problems for LPSA: minimise E f(x, ζ) subject to Aᵀx = 0."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import block_diag, null_space
from scipy.special import expit

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

LARGEST_DIMENSION = 1024
"""The limits hold dense matrices of the problem's dimension."""


class Problem(ABC):
    exactly_linear = False
    """Whether the gradient is linear and the noise additive, which makes a forecast exact."""

    @property
    @abstractmethod
    def basis(self) -> Array:
        """Orthonormal columns that span the feasible subspace."""

    @abstractmethod
    def gradient(self, x: Array) -> Array:
        """∇f at one point, or at each row."""

    @abstractmethod
    def hessian_at(self, x: Array) -> Array: ...

    @abstractmethod
    def noise_cov_at(self, x: Array) -> Array: ...

    @property
    def dim(self) -> int:
        return len(self.basis)

    @property
    def copies(self) -> int:
        """How many times a feasible point repeats one block of coordinates."""
        return 1

    @cached_property
    def projector(self) -> Array:
        if self.basis.shape[1] == self.dim:
            return np.eye(self.dim)
        return self.basis @ self.basis.T

    def start(self, x0: ArrayLike | None) -> Array:
        """`x0` as a checked, feasible point. None is the origin."""
        point = inputs.vector("The start x0", np.zeros(self.dim) if x0 is None else x0, self.dim)
        nearest = self.projector @ point
        if np.linalg.norm(point - nearest) > 1e-6 * np.linalg.norm(point):
            raise InputError(
                f"The start x0 = {inputs.shown(point)} is infeasible: it breaks a constraint. "
                f"The nearest feasible start is [{', '.join(f'{x:.9g}' for x in nearest)}]."
            )
        return nearest


def _check_dimension(dim: int) -> None:
    if dim > LARGEST_DIMENSION:
        raise InputError(
            f"The problem has dimension {dim:,}, and the limit is {LARGEST_DIMENSION:,}. "
            "Use fewer coordinates, features or clients."
        )


@dataclass(frozen=True, eq=False, init=False)
class Quadratic(Problem):
    """f(x) = ½ xᵀHx + cᵀx, whose gradient is seen with N(0, Σ) noise.

    Each row a of `constraints` asks for a·x = 0. Rows may be redundant, or left out.
    """

    hessian: Array
    linear: Array
    constraints: Array
    noise_cov: Array
    exactly_linear = True

    def __init__(
        self,
        hessian: ArrayLike,
        linear: ArrayLike | None = None,
        constraints: ArrayLike | None = None,
        *,
        noise_cov: ArrayLike,
    ) -> None:
        dim = len(inputs.square("hessian", hessian))
        _check_dimension(dim)
        rows = np.atleast_2d(
            inputs.array("constraints", [] if constraints is None else constraints)
        )
        if rows.size and (rows.ndim != 2 or rows.shape[1] != dim):
            raise InputError(
                f"constraints has shape {rows.shape}, but the hessian is {dim} × {dim}. "
                f"Give one row of {dim} numbers for each constraint."
            )
        self.__dict__.update(
            hessian=inputs.semidefinite("hessian", hessian),
            linear=inputs.vector("linear", np.zeros(dim) if linear is None else linear, dim),
            constraints=inputs.frozen(rows.reshape(-1, dim)),
            noise_cov=inputs.semidefinite("noise_cov", noise_cov, dim),
        )
        if self.basis.shape[1] == 0:
            raise InputError("constraints leave x = 0 as the only feasible point. Drop a row.")

    @cached_property
    def basis(self) -> Array:
        rows = self.constraints[self.constraints.any(axis=1)]
        if len(rows) == 0:
            return np.eye(len(self.hessian))
        return null_space(rows / np.abs(rows).max(axis=1, keepdims=True), rcond=inputs.ROUNDING)

    def gradient(self, x: Array) -> Array:
        return x @ self.hessian + self.linear

    def hessian_at(self, x: Array) -> Array:
        return self.hessian

    def noise_cov_at(self, x: Array) -> Array:
        return self.noise_cov


@dataclass(frozen=True, eq=False, init=False, repr=False)
class FederatedLogistic(Problem):
    """f(x) = Σₖ fₖ(xₖ) with x₁ = … = x_K. fₖ is client k's mean logistic loss + ½ ridge ‖xₖ‖².

    A step draws one row for each client. x holds the clients' weights one after another, in the
    sorted order of their names.
    """

    signed_rows: Array
    """Features times the label as ±1, sorted by client."""
    offsets: NDArray[np.int64]
    """Client k owns the rows from offsets[k] up to offsets[k + 1]."""
    ridge: float

    def __init__(
        self, features: ArrayLike, labels: ArrayLike, clients: ArrayLike, *, ridge: float
    ) -> None:
        table = inputs.array("features", features)
        if table.ndim != 2 or table.size == 0:
            raise InputError(f"features must have shape (rows, features), but has {table.shape}.")
        outcomes = inputs.vector("labels", labels, len(table))
        if not (np.isin(outcomes, (0, 1)).all() or np.isin(outcomes, (-1, 1)).all()):
            found = inputs.shown(np.unique(outcomes))
            raise InputError(f"labels must be 0 or 1, but the values are {found}. Recode them.")
        owners = _client_numbers(clients, len(table))
        _check_dimension((owners.max() + 1) * table.shape[1])
        signed = table * np.where(outcomes == 1, 1.0, -1.0)[:, None]
        self.__dict__.update(
            signed_rows=inputs.frozen(signed[np.argsort(owners, kind="stable")]),
            offsets=np.concatenate([[0], np.cumsum(np.bincount(owners))]),
            ridge=inputs.positive("ridge", ridge),
        )

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        label: str,
        features: Sequence[str],
        client: str,
        ridge: float,
        standardize: bool = True,
        intercept: bool = True,
    ) -> "FederatedLogistic":
        """From a DataFrame or a dict of columns. Standardising uses all rows, with divisor n."""
        if isinstance(features, str) or len(features) == 0:
            raise InputError(f"features must be a list of column names, but is {features!r}.")
        if len({label, *features}) <= len(features):
            raise InputError(f"features repeats a column, or holds the label {label!r}. Remove it.")
        for name in (label, client, *features):
            if name not in table:
                hint = inputs.suggestion(str(name), map(str, table))
                raise InputError(f"The table has no column {name!r}. {hint}")
        columns = [inputs.vector(f"Column {name!r}", table[name]) for name in features]
        for name, column in zip(features, columns, strict=True):
            inputs.vector(f"Column {name!r}", column, len(table[label]))
            if standardize and np.ptp(column) == 0:
                raise InputError(f"Column {name!r} is constant, so it has no scale. Leave it out.")
        if standardize:
            columns = [(column - column.mean()) / column.std() for column in columns]
        design = np.column_stack([np.ones_like(columns[0])] * intercept + columns)
        labels = inputs.vector(f"Column {label!r}", table[label])
        return cls(design, labels, table[client], ridge=ridge)

    @property
    def clients(self) -> int:
        return len(self.offsets) - 1

    @property
    def copies(self) -> int:
        return self.clients

    @property
    def features(self) -> int:
        return self.signed_rows.shape[1]

    @cached_property
    def basis(self) -> Array:
        return np.tile(np.eye(self.features), (self.clients, 1)) / np.sqrt(self.clients)

    def gradient(self, x: Array) -> Array:
        losses = [-expit(-w @ rows.T) @ rows / len(rows) for rows, w in self._by_client(x)]
        return np.concatenate(losses, axis=-1) + self.ridge * x

    def hessian_at(self, x: Array) -> Array:
        blocks = [
            (rows.T * expit(rows @ w) * expit(-rows @ w)) @ rows / len(rows)
            for rows, w in self._by_client(x)
        ]
        return block_diag(*blocks) + self.ridge * np.eye(self.dim)

    def noise_cov_at(self, x: Array) -> Array:
        slopes = [rows.T * expit(-rows @ w) for rows, w in self._by_client(x)]
        return block_diag(*(np.cov(slope, bias=True) for slope in slopes))

    def _by_client(self, x: Array) -> list[tuple[Array, Array]]:
        tables = np.split(self.signed_rows, self.offsets[1:-1])
        return list(zip(tables, np.split(x, self.clients, axis=-1), strict=True))

    def __repr__(self) -> str:
        return (
            f"FederatedLogistic({len(self.signed_rows)} rows, {self.clients} clients, "
            f"{self.features} features, ridge={self.ridge:g})"
        )


def _client_numbers(clients: ArrayLike, rows: int) -> NDArray[np.intp]:
    names = np.asarray(clients)
    if names.shape != (rows,):
        raise InputError(f"clients must name one client for each of the {rows} rows of features.")
    try:
        if any(name is None or name != name for name in names.tolist()):
            raise TypeError
        return np.unique(names, return_inverse=True)[1]
    except TypeError:
        raise InputError(
            "clients has missing values, or mixes numbers and text. Name each row's client."
        ) from None
