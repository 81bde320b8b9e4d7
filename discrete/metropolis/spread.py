"""The covariance h²C of a user's proposals, which gives their step size h and the metric of a jump.

It is measured from pairs of proposals that are made from the same state. Their difference has no
drift, so for a Langevin proposal h is the standard deviation of the noise alone.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

MOST_CORRELATED = 64
"""In more dimensions the draws are too few for a matrix, and only the variances are measured."""
_NUMBERS, _MOST_PAIRS = 2**18, 128
"""The numbers of noise that are wanted, and the most pairs of calls that are made for them."""
_LARGEST_ERROR = 0.02
"""Relative. A measured step that is less certain is none, as where the variance is infinite."""
_FEWEST_DRAWS = 64
_ROUNDING = 1e-12
_SLACK = 0.02
"""Variances may stray from proportion by this share, beyond the error of their measurement."""


class Covariance(NamedTuple):
    entries: Array
    """A matrix, or a vector that stands for a diagonal one."""
    error: float = 0.0
    """If it was measured: the largest standard error of a variance, as a share of it."""

    @property
    def variances(self) -> Array:
        return self.entries if self.entries.ndim == 1 else np.diag(self.entries)

    @property
    def scale(self) -> float:
        return float(self.variances.mean())

    def differs_from(self, other: "Covariance") -> bool:
        """Say whether it is clearly not a multiple of the other."""
        if self.entries.ndim == other.entries.ndim == 2:
            own = self.entries / self.scale
            whitening = _whitening(own + other.entries / other.scale)
            shares = np.linalg.eigvalsh(whitening.T @ own @ whitening)
            # The extreme eigenvalues of a sample covariance stray by √(2 dim) standard errors.
            errors = 5 + (2 * len(own)) ** 0.5
        else:
            own = self.variances / self.scale
            both = own + other.variances / other.scale
            shares = own[both > 0] / both[both > 0]
            errors = 6
        log_ratios = logit(np.clip(shares, _ROUNDING, 1 - _ROUNDING))
        return bool(np.ptp(log_ratios) > _SLACK + 2 * errors * math.hypot(self.error, other.error))


class Spread(NamedTuple):
    metric: Covariance
    """C."""
    is_stated: bool
    """Whether the user gave C."""
    whitening: Array
    """W, with W Wᵀ = C⁻¹: a matrix, or a vector that stands for a diagonal one."""
    step_size: float | None = None
    """h, if it could be measured."""
    error: float = 0.0
    """The standard error of h, as a share of it."""
    measured: Covariance | None = None
    """The proposals' real covariance, up to a factor, if h could be measured."""

    def whitened(self, moves: Array) -> Array:
        return moves @ self.whitening if self.whitening.ndim == 2 else moves * self.whitening


def spread_of(
    propose: Callable[[Array, np.random.Generator], Array], x: Array, cov: ArrayLike | None
) -> Spread:
    """Measure it at the states x. Unless `cov` gives C, the mean of C's diagonal is 1."""
    dim = x.shape[1]
    if cov is None:
        stated = Spread(Covariance(np.ones(dim)), is_stated=False, whitening=np.ones(dim))
    else:
        matrix = inputs.square("cov", cov, dim)
        stated = Spread(Covariance(matrix), is_stated=True, whitening=_stated_whitening(matrix))
    noise = _noise(propose, x)
    if len(noise) < _FEWEST_DRAWS:
        return stated
    squares = np.mean(stated.whitened(noise) ** 2, axis=1)
    variance = float(squares.mean())
    if not 0 < variance < math.inf:
        return stated
    error = float(np.std(squares / variance)) / len(squares) ** 0.5 / 2
    if error > _LARGEST_ERROR:
        return stated
    step_size = variance**0.5
    measured = _covariance(noise / step_size)
    spread = stated._replace(step_size=step_size, error=error, measured=measured)
    if spread.is_stated:
        return spread
    return spread._replace(metric=measured, whitening=_whitening(measured.entries))


def _noise(propose: Callable[[Array, np.random.Generator], Array], x: Array) -> Array:
    """Draw proposals less their mean. One seed serves all runs, so that they share one metric."""
    generator = np.random.default_rng(0)
    pairs = min(math.ceil(max(_NUMBERS / x.size, _FEWEST_DRAWS**2 / len(x))), _MOST_PAIRS)
    pairs = max(min(pairs, 16 * _NUMBERS // x.size), 1)
    with np.errstate(all="ignore"):
        noise = np.vstack([propose(x, generator) - propose(x, generator) for _ in range(pairs)])
    return noise[np.isfinite(noise).all(axis=1)] / 2**0.5


def _stated_whitening(matrix: Array) -> Array:
    if np.allclose(matrix, matrix.T, atol=_ROUNDING * np.abs(matrix).max()):
        try:
            return np.linalg.inv(np.linalg.cholesky(matrix)).T
        except np.linalg.LinAlgError:
            pass
    raise InputError(
        "cov must be symmetric and positive definite. Give the proposals' own, up to a factor."
    )


def _covariance(noise: Array) -> Covariance:
    squares = noise**2
    variances = squares.mean(axis=0)
    is_moving = variances > 0
    error = np.std(squares[:, is_moving] / variances[is_moving], axis=0).max() / len(noise) ** 0.5
    if noise.shape[1] > MOST_CORRELATED:
        return Covariance(variances, float(error))
    return Covariance(noise.T @ noise / len(noise), float(error))


def _whitening(cov: Array) -> Array:
    """A direction in which no proposal moves gets the weight 0."""
    deviations = np.sqrt(Covariance(cov).variances)
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    if cov.ndim == 1:
        return scales
    variances, axes = np.linalg.eigh(scales[:, None] * cov * scales)
    moving = variances > _ROUNDING * variances[-1]
    return scales[:, None] * axes[:, moving] / np.sqrt(variances[moving])
