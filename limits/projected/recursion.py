"""One step of LPSA on a linear model, as the change that it makes to a mean and a covariance.

Changes, and not new values, keep their digits when η is 10⁻¹². Vectors are columns, and leading
axes hold many schedules at once.

Here η is the step size, H the Hessian, g the gradient at the optimum, and Σ the covariance of the
gradient noise. P projects onto the constraints, Q = I − P, and p is the chance of a projection.

For a quadratic, a step is linear in the error x − x*. So the error's mean m and covariance C follow
an exact recursion. With B = I − ηH, the gradient step gives

    m′ = B m − η g
    C′ = B C Bᵀ + η² Σ

and the random projection then gives

    m ← m′ − p Q m′
    C ← (1 − p) C′ + p P C′ P + p (1 − p) (Q m′)(Q m′)ᵀ

The covariance between two different steps is carried forward by the matrix (I − pQ) B. The gaps
between projections have a recursion of their own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from limitcore.inputs import Array
from limitcore.schedule import PowerLaws
from limits.projected.linear_model import LinearModel


@dataclass(frozen=True, eq=False)
class Step:
    """z′ = z − D z − `push` + N(0, `noise`). Then, with probability `chance`, z = z′ − R z′."""

    drift: Callable[[Array], Array]
    """z ↦ D z."""
    reset: Callable[[Array], Array]
    """z ↦ R z."""
    push: Array
    noise: Array
    chance: float | Array
    diagonal: Array
    """The diagonal of D."""
    infeasible: Array
    """1 for each coordinate that the projections act on."""

    def mean_change(self, m: Array, *, pushed: bool = True) -> Array:
        moved = -self.drift(m) - self.push if pushed else -self.drift(m)
        return moved - self.chance * self.reset(m + moved)

    def cov_change(self, cov: Array, m: Array | None = None) -> Array:
        """Without the mean, only the part that is linear in the covariance."""
        moved = _both_sides(self.drift, cov)
        if m is not None:
            moved += self.noise
        moved += self.chance * _both_sides(self.reset, cov + moved)
        if m is not None:
            jump = self.reset(m - self.drift(m) - self.push)
            moved += self.chance * (1 - self.chance) * jump * transposed(jump)
        return moved

    def mean_decay(self) -> Array:
        """About the share of itself that each entry loses in the step."""
        return self.diagonal + self.chance * self.infeasible * (1 - self.diagonal)

    def cov_decay(self) -> Array:
        own, hit = self.diagonal, np.maximum(self.infeasible, self.infeasible.T)
        both = own + transposed(own) * (1 - own)
        return both + self.chance * hit * (1 - both)


def transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def _both_sides(a: Callable[[Array], Array], cov: Array) -> Array:
    """(I − A) C (I − A)ᵀ − C."""
    left = a(cov)
    return a(transposed(left) - cov) - transposed(left)


class Recursion:
    """A schedule's steps on a model. ProxSkip's state also holds h − g, after z.

    `slope(k)` replaces the gradient at the optimum, for a change that is followed alone.
    """

    def __init__(
        self,
        model: LinearModel,
        schedule: PowerLaws,
        slope: Callable[[ArrayLike], Array] | None = None,
    ) -> None:
        self.slope = slope
        self.model, self.schedule, self.period = model, schedule, schedule.interval or 1
        if self.period > 1:
            instead = "Simulate it, or project at random steps."
            model.local.require_gradient("A forecast with a fixed interval", instead)
        extra = model.dim - model.rank if schedule.form.has_control else 0
        self.dim, self.groups = model.dim + extra, (model.rank, model.dim - model.rank, extra)
        self._infeasible = (np.arange(self.dim) >= model.rank).astype(float)[:, None]
        self._gradient = model.gradient[:, None]
        self._noise: Array = np.pad(model.noise_cov, (0, extra))
        # Only the solver's scaling uses the diagonal, and a Jacobian's can be 0 or negative.
        sizes = np.diag(model.hessian)
        if not model.local.symmetric:
            sizes = np.linalg.norm(model.hessian, axis=1)
        self._diagonal: Array = np.pad(sizes, (0, extra))[:, None]
        if schedule.form.looks_ahead:
            self._bent_noise = model.bend(model.bend(model.noise_cov).T)
            self._squares = np.sum(model.hessian**2, axis=1)[:, None]

    def state(self, mean: Array, cov: Array) -> tuple[Array, Array]:
        """From the moments of z, with ProxSkip's h at 0."""
        control = -self.model.gradient[self.model.dim - self.groups[2] :]
        return np.concatenate([mean, control])[:, None], np.pad(cov, (0, self.groups[2]))

    def step(self, k: float) -> Step:
        """Step k, or with a fixed interval the whole of round k. It need not be a whole number."""
        if self.period > 1:
            return self.stretch((k - 1) * self.period, self.period)
        if self.slope is None:
            return self._single(k)
        push = np.append(self.slope(k), np.zeros(self.groups[2]))[:, None]
        return replace(self._single(k), push=self.schedule.step_size(k) * push)

    def _single(self, k: float) -> Step:
        bend, form = self.model.bend, self.schedule.form
        eta = self.schedule.step_size(k)
        chance = 1.0 if self.schedule.interval else self.schedule.probability(k)
        if form.has_control:
            return self._proxskip(eta, chance)
        push, noise, diagonal = self._gradient, self._noise, self._diagonal
        c = self.schedule.lookahead(k) if form.looks_ahead else None
        if c is not None:
            push, noise = push + c * bend(push), noise + c**2 * self._bent_noise
            diagonal = diagonal + c * self._squares

        def drift(z: Array) -> Array:
            return eta * bend(z if c is None else z + c * bend(z))

        parts = (eta * push, eta**2 * noise, chance, eta * diagonal)
        return Step(drift, self._remove, *parts, self._infeasible)

    def stretch(self, taken: float, length: int, *, projected: bool = True) -> Step:
        """Some steps with no projection between them, as one."""
        curvatures, axes = self.model.spectrum
        steps = taken + np.arange(length, 0, -1)
        etas = self.schedule.step_size(steps)[:, None]
        kept = np.cumprod(np.vstack([np.ones(self.dim), 1 - etas[:-1] * curvatures]), axis=0)
        weights = etas * kept  # What is left at the end of each step's gradient, latest first.
        matrix = axes * weights.sum(axis=0) * curvatures @ axes.T
        noise = axes @ (axes.T @ self._noise @ axes * (weights.T @ weights)) @ axes.T
        slopes = self.model.gradient if self.slope is None else self.slope(steps)
        push = axes @ np.sum(slopes @ axes * weights, axis=0)[:, None]
        parts = (push, noise, float(projected), np.diag(matrix)[:, None])
        return Step(lambda z: matrix @ z, self._remove, *parts, self._infeasible)

    def _remove(self, z: Array) -> Array:
        return self._infeasible * z

    def _proxskip(self, eta: Array, chance: float | Array) -> Step:
        r, d = self.model.rank, self.model.dim

        def drift(z: Array) -> Array:
            slope, control = self.model.bend(z[..., :d, :]), z[..., d:, :]
            slope[..., r:, :] -= control
            return eta * np.concatenate([slope, 0 * control], axis=-2)

        def reset(z: Array) -> Array:
            v = z[..., r:d, :]
            return np.concatenate([0 * z[..., :r, :], v, chance / eta * v], axis=-2)

        parts = (0 * self._diagonal, eta**2 * self._noise, chance, eta * self._diagonal)
        return Step(drift, reset, *parts, self._infeasible)
