"""Find the stiff linear part L x of a drift, and solve dX = L X dt + B dW over a step."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components, shortest_path

from limitcore.inputs import Array
from limits.sde.equations.terms import as_matrix
from limits.sde.schemes.trials import Trials

_WIDEST = 1024
"""The most coordinates for which the drift's whole Jacobian is taken."""
_NEARLY_CONSTANT = 1.5
"""A slope belongs to L if it is usually within this factor of the least that it gets."""
_LITTLE_BESIDE = 0.125
"""L is of no use unless the usual rate of the rest of the drift is below this share of its own."""


class Integrals(NamedTuple):
    """Of the linear equation over a time h, as matrices."""

    change: Array
    """e^(Lh) − I, which keeps its precision over a short time."""
    first: Array
    """∫ e^(L(h − s)) ds, which weighs a constant forcing."""
    ramp: Array
    """∫ e^(L(h − s)) s ds, which weighs one that grows."""
    covariance: Array
    """That of the noise ∫ e^(L(h − s)) B dW."""

    def doubled(self, h: float) -> "Integrals":
        carried = self.change + np.eye(len(self.change))
        return Integrals(
            change=2 * self.change + self.change @ self.change,
            first=self.first + carried @ self.first,
            ramp=self.ramp + carried @ self.ramp + h * self.first,
            covariance=self.covariance + carried @ self.covariance @ carried.T,
        )


@dataclass(frozen=True, eq=False)
class LinearPart:
    matrix: Array
    """L. Its columns are 0 but for the stiff coordinates and those that they follow linearly."""
    noise: Array
    """B, as (dim, noises): the constant noise of the coordinates that have a column."""
    stiff: NDArray[np.bool_]
    rate: float
    """The spectral radius of L."""
    nonlinear: NDArray[np.bool_]
    """(dim, dim): where the drift has a slope that L leaves out."""
    rest: Array
    """(dim, dim): the usual size of that slope."""
    variances: Array
    """Of each coordinate's own noise, in a unit of time."""
    _solved: dict[float, Integrals] = field(default_factory=dict)

    @cached_property
    def reaches(self) -> NDArray[np.bool_]:
        """(dim, dim): where a function of L may have an entry."""
        return _reach(self.matrix)

    def over(self, h: float) -> Integrals:
        """Double a time so short that Taylor's series will do. No step overflows, however stiff."""
        lengths = [h]
        norm = np.abs(self.matrix).sum(axis=1).max()
        while lengths[-1] not in self._solved and norm * lengths[-1] > 1e-7:
            lengths.append(lengths[-1] / 2)
        shortest = lengths.pop()
        found = self._solved.get(shortest) or self._by_series(shortest)
        for length in reversed(lengths):
            found = found.doubled(length / 2)
            if norm * length > 1e-3:  # Shorter steps are rare, and quick to solve again.
                self._solved[length] = found
        return found

    def _by_series(self, h: float) -> Integrals:
        z = self.matrix * h
        unit = np.eye(len(z))
        middle = (unit + z / 2) @ self.noise
        return Integrals(
            change=z + z @ z / 2,
            first=h * (unit + z / 2),
            ramp=h * h * (unit / 2 + z / 6),
            covariance=h * middle @ middle.T,
        )


def stiff_linear_part(trials: Trials, least_rate: float) -> LinearPart | None:
    """Give the part whose rates exceed `least_rate`, if there is one with constant noise.

    It is found from the drift's values, so the drift may be written in any way. The scheme is
    consistent with any L, since it steps the rest of the drift too.
    """
    terms = trials.terms
    if terms.dim > _WIDEST:
        return None
    with np.errstate(all="ignore"):
        slopes, noises = _tried(trials)
    if len(slopes) < 3:
        return None
    least = np.abs(slopes).min(axis=0)
    one_sign = (np.sign(slopes) == np.sign(slopes[0])).all(axis=0)
    is_linear = one_sign & (np.median(np.abs(slopes), axis=0) <= _NEARLY_CONSTANT * least)
    constant_noise = np.all([(each == noises[0]).all(axis=1) for each in noises], axis=0)
    matrix = np.where(is_linear & constant_noise, np.sign(slopes[0]) * least, 0.0)

    rates = np.zeros(terms.dim)
    count, labels = connected_components(matrix != 0, connection="strong")
    for label in range(count):
        members = np.flatnonzero(labels == label)
        eigenvalues = np.linalg.eigvals(matrix[np.ix_(members, members)])
        if eigenvalues.real.max() > least_rate:  # Fast growth has to be followed in short steps.
            matrix[:, members] = 0.0
        else:
            rates[members] = np.abs(eigenvalues).max()
    stiff = rates > least_rate
    if not stiff.any():
        return None
    matrix = matrix * np.asarray(_reach(matrix)[stiff].any(axis=0))
    rest = np.median(np.abs(slopes - matrix), axis=0)
    if np.abs(np.linalg.eigvals(rest)).max() > _LITTLE_BESIDE * rates.max():
        return None
    nonlinear = np.abs(slopes - matrix).max(axis=0) > 1e-6 * np.abs(matrix)
    noise = noises[0] * matrix.any(axis=0, keepdims=True).T
    variances = np.median([np.square(each).sum(axis=1) for each in noises], axis=0)
    return LinearPart(matrix, noise, stiff, float(rates.max()), nonlinear, rest, variances)


def _tried(trials: Trials) -> tuple[Array, list[Array]]:
    """Give the drift's Jacobian and the noise at the start and at states of several sizes."""
    terms = trials.terms
    sizes = np.array([0.01, 0.1, 0.3, 1.0, 1.0, 3.0, 30.0])[:, None]
    normals = np.random.default_rng(0).normal(size=(len(sizes), terms.dim))
    states = np.vstack([trials.states[:2], sizes * normals])
    times = np.linspace(trials.times[0], trials.times[-1], len(states)).tolist()
    slopes, noises, known = [], [], terms.known()
    for t, x in zip(times, states, strict=True):
        nudges = 1e-4 * (np.abs(x) + 1)
        rows = np.vstack([x, x + np.diag(nudges)])
        drift = terms.drift(t, rows, known) + 0 * rows
        jacobian = (drift[1:] - drift[0]).T / nudges
        b = as_matrix(terms.diffusion(t, rows[:1], known))[0]
        if np.isfinite(jacobian).all() and np.isfinite(b).all():
            slopes.append(jacobian)
            noises.append(b)
    return np.array(slopes), noises


def _reach(matrix: Array) -> NDArray[np.bool_]:
    """Mark (i, j) if coordinate i follows coordinate j, directly or through others."""
    return np.isfinite(shortest_path(np.ascontiguousarray(matrix != 0, float), unweighted=True))
