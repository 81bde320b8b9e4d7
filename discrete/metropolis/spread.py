"""The covariance h²C of a user's proposals, which gives their step size h and the metric of a jump.

It is measured from pairs of proposals that are made from the same state. Their difference has no
drift, so for a Langevin proposal h is the standard deviation of the noise alone.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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


class Spread(NamedTuple):
    whitening: Array
    """W, with W Wᵀ = C⁻¹: a matrix, or a vector that stands for a diagonal one."""
    step_size: float | None = None
    """h, if it could be measured."""
    error: float = 0.0
    """The standard error of h, as a share of it."""

    def whitened(self, moves: Array) -> Array:
        return moves @ self.whitening if self.whitening.ndim == 2 else moves * self.whitening


def spread_of(
    propose: Callable[[Array, np.random.Generator], Array], x: Array, cov: ArrayLike | None
) -> Spread:
    """Measure it at the states x. Unless `cov` gives C, the mean of C's diagonal is 1."""
    dim = x.shape[1]
    stated = Spread(np.ones(dim) if cov is None else _stated_whitening(cov, dim))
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
    whitening = _measured_whitening(noise / step_size) if cov is None else stated.whitening
    return Spread(whitening, step_size, error)


def _noise(propose: Callable[[Array, np.random.Generator], Array], x: Array) -> Array:
    """Draw proposals less their mean. One seed serves all runs, so that they share one metric."""
    generator = np.random.default_rng(0)
    pairs = min(math.ceil(max(_NUMBERS / x.size, _FEWEST_DRAWS**2 / len(x))), _MOST_PAIRS)
    pairs = max(min(pairs, 16 * _NUMBERS // x.size), 1)
    with np.errstate(all="ignore"):
        noise = np.vstack([propose(x, generator) - propose(x, generator) for _ in range(pairs)])
    return noise[np.isfinite(noise).all(axis=1)] / 2**0.5


def _stated_whitening(cov: ArrayLike, dim: int) -> Array:
    matrix = inputs.square("cov", cov, dim)
    if np.allclose(matrix, matrix.T, atol=_ROUNDING * np.abs(matrix).max()):
        try:
            return np.linalg.inv(np.linalg.cholesky(matrix)).T
        except np.linalg.LinAlgError:
            pass
    raise InputError(
        "cov must be symmetric and positive definite. Give the proposals' own, up to a factor."
    )


def _measured_whitening(noise: Array) -> Array:
    """A direction in which no proposal moves gets the weight 0."""
    deviations = np.sqrt(np.mean(noise**2, axis=0))
    scales = np.divide(1, deviations, out=np.zeros_like(deviations), where=deviations > 0)
    if noise.shape[1] > MOST_CORRELATED:
        return scales
    scores = noise * scales
    variances, axes = np.linalg.eigh(scores.T @ scores / len(scores))
    moving = variances > _ROUNDING * variances[-1]
    return scales[:, None] * axes[:, moving] / np.sqrt(variances[moving])
