"""The linearised problem, in a few coordinates: all those of u, and those of v that matter.

The forecast keeps all of u, but only 24 Krylov directions of v, which are built from g. If u has at
most 64 dimensions, it also keeps the directions that u drives. One more coordinate holds the noise
of all the rest. In this way the paper's IID problem, of dimension 61,000, is forecast in 635
coordinates, with the whole covariance of u.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import null_space

from limitcore.inputs import Array
from limits.projected.linearisation import Linearisation

_MOST_INFEASIBLE = 160
"""Up to this many dimensions of v, all are kept."""
_KRYLOV_VECTORS, _MOST_COUPLED, _PROBES = 24, 64, 32
_COARSE_U, _COARSE_V = 10, 4
_LARGEST_DENSE = 160


@dataclass(frozen=True, eq=False)
class LinearModel:
    """∇f ≈ `gradient` + `hessian` z + noise, in coordinates that are orthonormal for the shares.

    The first `rank` are along `local.axes`, and the others along the rows of `across`. The Hessian
    is diagonal within each of the two groups, if it is symmetric.
    """

    local: Linearisation
    rank: int
    across: Array
    hessian: Array
    gradient: Array
    noise_cov: Array
    rest_weight: float = 0.0
    """If not 0, the last coordinate stands for all directions of v that were left out.

    It holds their noise, and its square times this is their Euclidean squared norm.
    """
    complete: bool = True

    @property
    def dim(self) -> int:
        return len(self.hessian)

    @cached_property
    def spectrum(self) -> tuple[Array, Array]:
        assert self.local.symmetric
        curvatures, axes = np.linalg.eigh(self.hessian)
        return curvatures, axes

    @cached_property
    def eigenvalues(self) -> NDArray[np.inexact]:
        """In the order of their real parts."""
        if self.local.symmetric:
            return self.spectrum[0]
        return np.sort(np.linalg.eigvals(self.hessian))

    @cached_property
    def basis(self) -> Array:
        """Each coordinate's change of state, as a row."""
        feasible = self.local.problem.feasible
        return np.vstack([feasible.spread(self.local.axes.T), self.across])

    def coordinates(self, change: Array) -> Array:
        feasible = self.local.problem.feasible
        u, v = feasible.along(change) @ self.local.axes, change * feasible.metric @ self.across.T
        return np.concatenate([u, v], axis=-1)

    def bend(self, columns: Array) -> Array:
        """The Hessian times the columns."""
        if self.dim <= _LARGEST_DENSE or not self.local.symmetric:
            return self.hessian @ columns
        result, r = np.diag(self.hessian)[:, None] * columns, self.rank
        result[..., :r, :] += self.hessian[:r, r:] @ columns[..., r:, :]
        result[..., r:, :] += self.hessian[r:, :r] @ columns[..., :r, :]
        return result


@lru_cache(maxsize=4)
def linear_model(local: Linearisation) -> LinearModel:
    feasible = local.problem.feasible
    if not local.symmetric:
        return _whole(local)
    if feasible.dim - feasible.rank <= _MOST_INFEASIBLE:
        root = np.sqrt(feasible.metric)
        return _restricted(local, null_space(feasible.spread(feasible.basis.T) * root).T / root)
    rows = _krylov(local, _KRYLOV_VECTORS)
    if len(local.curvatures) <= _MOST_COUPLED:
        rows = _coupled(local, rows, local.axes.T)
    return _with_rest(_restricted(local, rows))


def coarse_model(local: Linearisation, error: Array) -> tuple[LinearModel, Array]:
    """A tiny model with about the same MSE, for a search, and a model's error in its coordinates.

    Axes of similar curvature become one, which has all their noise, error and pull.
    """
    # Even where g = 0, noise in v reaches u along the directions that H couples to it.
    axes, rows = local.axes.T, _krylov(local, _COARSE_V)
    if len(axes) > _COARSE_V:
        axes = (
            np.random.default_rng(0).normal(size=(_COARSE_V, len(axes))) / local.curvatures @ axes
        )
    fine = _restricted(local, _coupled(local, rows, axes))
    r, start = fine.rank, error @ local.axes
    groups = np.arange(r)
    if r > _COARSE_U:
        logs = np.log(local.curvatures / local.curvatures[0])
        groups = np.unique(_COARSE_U * logs // (logs[-1] + 1e-9), return_inverse=True)[1]
    members, pull = np.eye(groups.max() + 1)[groups], local.pull @ local.axes
    leads = members * np.where(pull != 0, pull, 1e-100)[:, None]
    leads /= np.linalg.norm(leads, axis=0)
    rank, q = leads.shape[1], fine.dim - r
    turn = np.block([[leads, np.zeros((r, q))], [np.zeros((q, rank)), np.eye(q)]])
    hessian, noise = (turn.T @ matrix @ turn for matrix in (fine.hessian, fine.noise_cov))
    own = np.arange(rank)
    hessian[own, own] = np.exp(np.log(local.curvatures) @ members / members.sum(axis=0))
    noise[own, own] = np.diag(fine.noise_cov)[:r] @ members
    start = np.copysign(np.sqrt(start**2 @ members), start @ leads)
    model = replace(fine, rank=rank, hessian=hessian, gradient=fine.gradient @ turn)
    return replace(model, noise_cov=noise, complete=False), np.pad(start, (0, q))


def _whole(local: Linearisation) -> LinearModel:
    """For one client, in all directions."""
    across = null_space(local.axes.T).T
    basis = np.vstack([local.axes.T, across])
    hessian, noise = (basis @ matrix @ basis.T for matrix in (local.hessian, local.noise_cov))
    gradient = np.pad(across @ local.gradient, (len(local.curvatures), 0))
    return LinearModel(local, len(local.curvatures), across, hessian, gradient, noise)


def _restricted(local: Linearisation, rows: Array) -> LinearModel:
    problem, feasible, u = local.problem, local.problem.feasible, local.optimum
    noise = local.axes.T @ local.noise_cov @ local.axes
    if not len(rows):
        flat = np.zeros(len(noise))
        return LinearModel(local, len(noise), rows, np.diag(local.curvatures), flat, noise)
    bent = problem.hessian_times(u, rows)
    own, turn = np.linalg.eigh(bent * feasible.metric @ rows.T)
    rows, bent = turn.T @ rows, turn.T @ bent
    weighted = rows * feasible.metric
    shaken = problem.noise_times(u, weighted)
    coupling, shared = (feasible.along(x) @ local.axes for x in (bent, shaken))
    hessian = np.block([[np.diag(local.curvatures), coupling.T], [coupling, np.diag(own)]])
    noise = np.block([[noise, shared.T], [shared, weighted @ shaken.T]])
    gradient = np.pad(weighted @ local.gradient, (len(local.curvatures), 0))
    return LinearModel(local, len(local.curvatures), rows, hessian, gradient, (noise + noise.T) / 2)


def _krylov(local: Linearisation, count: int) -> Array:
    """From g, under H once u has followed. The mean of v stays near this space."""
    problem, feasible = local.problem, local.problem.feasible
    rows, new = np.empty((0, feasible.dim)), local.gradient
    for _ in range(count):
        before, rows = len(rows), _extended(local, rows, new)
        if len(rows) == before:
            break
        bent = problem.hessian_times(local.optimum, rows[-1:])
        followed = feasible.spread(local.solve(feasible.along(bent)))
        new = (bent - problem.hessian_times(local.optimum, followed))[0]
    return rows


def _coupled(local: Linearisation, rows: Array, models: Array) -> Array:
    """With the directions of v that these changes of the model drive."""
    for row in local.problem.hessian_times(local.optimum, local.problem.feasible.spread(models)):
        rows = _extended(local, rows, row)
    return rows


def _outside(local: Linearisation, rows: Array, change: Array) -> Array:
    feasible = local.problem.feasible
    change = feasible.across(change)
    return change - change * feasible.metric @ rows.T @ rows


def _extended(local: Linearisation, rows: Array, new: Array) -> Array:
    square = local.problem.feasible.square
    left = _outside(local, rows, _outside(local, rows, new))
    if square(left) <= 1e-16 * square(new):
        return rows
    return np.vstack([rows, left / np.sqrt(square(left))])


def _with_rest(model: LinearModel) -> LinearModel:
    """The traces over the other directions are Hutchinson's estimates, from fixed signs."""
    local, problem = model.local, model.local.problem
    metric = problem.feasible.metric
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, problem.dim))

    def probed(weights: Array) -> tuple[float, float]:
        probes = _outside(local, model.across, signs * np.sqrt(weights) / metric)
        shaken = problem.noise_times(local.optimum, probes * metric) * metric / _PROBES
        bent = problem.hessian_times(local.optimum, probes)
        return float(np.sum(shaken * probes)), float(np.sum(shaken * bent))

    (variance, bent), (euclidean, _) = probed(metric), probed(np.ones(problem.dim))
    if variance <= 0:
        return replace(model, complete=False)
    hessian, noise = np.pad(model.hessian, (0, 1)), np.pad(model.noise_cov, (0, 1))
    hessian[-1, -1], noise[-1, -1] = max(bent / variance, 0.0), variance
    across, gradient = np.pad(model.across, [(0, 1), (0, 0)]), np.pad(model.gradient, (0, 1))
    return LinearModel(
        local, model.rank, across, hessian, gradient, noise, euclidean / variance, complete=False
    )
