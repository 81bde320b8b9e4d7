"""A problem's gradient expanded about its minimum, in the eigenbasis of its Hessian.

For a model of up to 12 coordinates that leaves the feasible set, the expansion has its second-order
term, taken at a random moment of each leap.

If the first steps are unstable (ηλ > 2) and the run still remembers them at its save, they are
taken as real steps. ProxSkip cannot change from steps to leaps, so it then takes steps throughout.
"""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import block_diag

from limitcore.errors import InputError
from limitcore.inputs import Array
from limitcore.memos import kept_for_a_while
from limitcore.projected import Problem

LARGEST_STATE = 512
"""A leap holds dense matrices of this size."""
_LARGEST_BENT = 12
"""A larger model's second-order term would take most of a leap's time."""


@dataclass(frozen=True, eq=False)
class Expansion:
    """∇f(x* + y) = `gradient` + `rates` y + `bends`[y, y] + noise, exactly for a quadratic."""

    optimum: Array
    """x*, as a state."""
    rates: Array
    gradient: Array
    roots: Array
    """For each client in turn, the rows of a lower triangular root of its noise's covariance."""
    down: Array
    up: Array
    """A projection is y ↦ `up` `down` y. Both are empty if it changes nothing."""
    axes: Array
    """Each coordinate's change of state, as a row."""
    weights: Array
    """Each coordinate's client's share."""
    least_noise: float
    """The smallest variance of the noise in a feasible direction."""
    bends: Array = field(default_factory=lambda: np.zeros((0, 1)))
    """For each coordinate: the weights of its client's yⱼ yₗ for l ≤ j, and last their mean if y
    were the gradient's noise. It is empty if the gradient is linear, or a model is large."""
    radius: float = 0.0
    """Beyond this, y counts no more in `bends`, which could otherwise overcome the pull to x*."""
    _slowest: dict[float, float] = field(default_factory=dict)

    @property
    def steepest(self) -> float:
        return float(np.abs(self.rates).max())

    def left_out(self, problem: Problem, errors: Array) -> Array:
        """What the expansion misses of the mean gradient, at each row of x − x*."""
        change = problem.gradient(self.optimum + errors) - problem.gradient(self.optimum)
        y, real = (
            x * problem.feasible.metric @ self.axes.T / self.weights for x in (errors, change)
        )
        missed = real - self.rates * y
        if self.bends.size:
            size = problem.feasible.size
            near = np.clip(y, -self.radius, self.radius).reshape(len(y), -1, size)
            rows, columns = np.tril_indices(size)
            weights = self.bends[:, :-1].reshape(-1, size, len(rows))
            bent = np.einsum("kip,rkp->rki", weights, near[..., rows] * near[..., columns])
            missed -= bent.reshape(y.shape)
        return np.asarray(missed @ self.axes)

    def forgetting(self, projections: float) -> float:
        """A lower bound on the rate at which two copies with the same noise come together.

        It holds in root mean square on the clock Σ η, with so many projections in a unit of it.
        """
        rate = 2.0 ** np.floor(np.log2(np.clip(projections / self.steepest, 1e-9, 1e6)))
        if rate not in self._slowest:
            root, eye = np.sqrt(self.weights), np.eye(len(self.rates))
            removed = eye - root[:, None] * self.up @ self.down / root if self.up.size else 0.0
            matrix = self.rates * eye + rate * self.steepest / 2 * removed
            self._slowest[rate] = float(np.linalg.eigvalsh(matrix)[0])
        return self._slowest[rate]


def obstacle(problem: Problem) -> str:
    """Why leaps cannot be taken on this problem, as a clause. Empty if they can."""
    if not problem.compiles:
        return "they need a quadratic, a regression or a formula, and not a Python function"
    if problem.dim > LARGEST_STATE:
        return f"the state has {problem.dim:,} numbers, and their limit is {LARGEST_STATE}"
    try:
        flat = len(problem.minimum.curvatures) < problem.feasible.rank
    except InputError as error:
        return f"the problem has no minimum to expand about ({str(error).rstrip('.')})"
    return "the minimum is flat in some direction" if flat and not problem.exactly_linear else ""


@kept_for_a_while
def expand(problem: Problem, *, always_feasible: bool) -> Expansion:
    """A run that is `always_feasible` needs only the feasible directions."""
    feasible, u = problem.feasible, problem.minimum.point
    optimum, basis, size = feasible.spread(u), feasible.basis, feasible.size
    common = basis.T @ problem.noise_cov_at(u) @ basis
    least = max(float(np.linalg.eigvalsh(common)[0]), 0.0)
    if always_feasible:
        rates, turn = np.linalg.eigh(basis.T @ problem.minimum.hessian @ basis)
        none, axes = np.zeros((0, len(rates))), feasible.spread((basis @ turn).T)
        parts = (rates, 0 * rates, _lower_root(turn.T @ common @ turn), none, none.T.copy())
        return Expansion(optimum, *parts, axes, np.ones(len(rates)), least)
    units = feasible.spread(np.eye(size))
    hessians, noises = (
        times(u, units).reshape(size, -1, size).swapaxes(0, 1)
        for times in (problem.hessian_times, problem.noise_times)
    )
    rates, turns = np.linalg.eigh(hessians)
    axes = block_diag(*turns).T
    roots = np.vstack([_lower_root(cov) for cov in turns.swapaxes(1, 2) @ noises @ turns])
    # Along the feasible directions the gradient is 0 at x*, and all that is left there is rounding.
    gradient = axes @ feasible.across(problem.gradient(optimum))
    up = axes @ feasible.spread(basis.T).T
    down = np.ascontiguousarray(up.T * feasible.metric)
    parts = (rates.ravel(), gradient, roots, down, up)
    linear = Expansion(optimum, *parts, axes, feasible.metric, least)
    if problem.linear_gradient or size > _LARGEST_BENT:
        return linear
    bends = _bends(problem, turns, roots.reshape(turns.shape))
    steepest = max(np.abs(bends[:, :-1]).sum(axis=1).max(), 1e-300)
    return replace(linear, bends=bends, radius=float(problem.minimum.curvatures[0] / steepest))


def _bends(problem: Problem, turns: Array, roots: Array) -> Array:
    """From central differences of each client's Hessian."""
    u, size = problem.minimum.point, problem.feasible.size
    units, step = problem.feasible.spread(np.eye(size)), 1e-5 * (1 + np.abs(u).max())
    changes = [
        problem.hessian_times(u + move, units) - problem.hessian_times(u - move, units)
        for move in step * np.eye(size)
    ]
    third = np.reshape(changes, (size, size, -1, size)) / (2 * step)
    third = np.einsum("abkc,kaj,kbl,kci->kijl", third, turns, turns, turns, optimize=True)
    mean = np.einsum("kijl,kjr,klr->ki", third, roots, roots) / 2
    rows, columns = np.tril_indices(size)
    weights = third[..., rows, columns] / (1 + (rows == columns))
    return np.column_stack([weights.reshape(problem.dim, -1), mean.ravel()])


def _lower_root(cov: Array) -> Array:
    """Cholesky's factor, for a matrix that may be singular."""
    variances, axes = np.linalg.eigh(cov)
    variances *= variances > 1e-15 * len(cov) * variances.max()
    return np.ascontiguousarray(np.linalg.qr((axes * np.sqrt(variances)).T).R.T)
