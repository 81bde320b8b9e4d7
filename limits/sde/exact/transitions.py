"""Equations beyond the Gaussian ones whose transitions can be drawn exactly, over any time."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from limitcore.engine.streams import Streams
from limitcore.inputs import Array
from limits.sde.equations import stable
from limits.sde.equations.structure import affine, degree
from limits.sde.equations.terms import Terms, as_matrix, variances

_TRIED = np.geomspace(1e-12, 1e12, 2001)
_MOST_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Transitions(ABC):
    """Of an equation whose drift is push − pull · x in each coordinate."""

    push: Array
    pull: Array

    @property
    def settles(self) -> bool:
        """Whether an infinite lag gives a stationary law."""
        return bool((self.pull > 0).all())

    @abstractmethod
    def after(self, x: Array, lag: float, streams: Streams) -> Array: ...


def _faded(rate: Array, lag: float) -> Array:
    """∫ e^(−rate · s) ds over the lag."""
    with np.errstate(all="ignore"):
        return np.where(rate == 0, lag, -np.expm1(-rate * lag) / rate)


@dataclass(frozen=True, eq=False)
class SquareRoot(Transitions):
    """Cox, Ingersoll and Ross's dX = (push − pull · X) dt + σ √X dW."""

    variance: Array
    """σ²."""

    def chi_square(self, x: Array, lag: float) -> tuple[Array, Array, Array]:
        """The degrees of freedom, noncentrality and scale of the transition's χ² law."""
        scale = self.variance * _faded(self.pull, lag) / 4
        return 4 * self.push / self.variance, x * np.exp(-self.pull * lag) / scale, scale

    def after(self, x: Array, lag: float, streams: Streams) -> Array:
        """A Poisson mixture of gamma laws, which needs no lower limit on the degrees of freedom."""
        freedom, shift, scale = self.chi_square(x, lag)
        first, second = np.random.default_rng(streams.uniforms(2)[0].view(np.uint64)).spawn(2)
        # NumPy refuses a Poisson mean that is so large that the count equals it to nine digits.
        counts = np.where(shift < 2e18, first.poisson(np.fmin(shift / 2, 1e18)), shift / 2)
        return 2 * scale * second.standard_gamma(freedom / 2 + counts)


@dataclass(frozen=True, eq=False)
class StableOU(Transitions):
    """dX = (push − pull · X) dt + b dW + c dL. The coordinates that a noise drives share a pull."""

    alpha: float
    beta: float
    b: Array
    c: Array

    def _pulls(self, matrix: Array) -> Array:
        return self.pull[np.abs(matrix).argmax(axis=0)]

    def after(self, x: Array, lag: float, streams: Streams) -> Array:
        pulls, count = self._pulls(self.c), self.c.shape[1]
        u, span = streams.uniforms(2 * count), _faded(self.alpha * pulls, lag)
        kicks = stable.increment(self.alpha, self.beta, span, u[:, :count], -np.log(u[:, count:]))
        if self.alpha == 1:  # Only here does shrinking a skewed law also shift it.
            kicks += 2 / np.pi * self.beta * (span - min(lag, 1e300) * np.exp(-pulls * lag))
        y = x * np.exp(-self.pull * lag) + self.push * _faded(self.pull, lag) + kicks @ self.c.T
        if not self.b.size:
            return y
        spread = np.sqrt(_faded(2 * self._pulls(self.b), lag))
        return y + (streams.normals(len(spread)) * spread) @ self.b.T


def transitions_of(terms: Terms) -> Transitions | None:
    if terms.channels or terms.collective or (drift := affine(terms)) is None:
        return None
    push, pull = drift[0], drift[1].diagonal()
    if (drift[1] != np.diag(pull)).any():
        return None
    return (_stable_ou if terms.stable else _square_root)(terms, push, pull)


def _stable_ou(terms: Terms, push: Array, pull: Array) -> StableOU | None:
    assert terms.stable is not None
    noises = terms.diffusion, terms.stable.scale
    if terms.bounded or any(degree(term, set(terms.parameters)) for term in noises):
        return None
    b, c = (as_matrix(term(0.0, np.zeros((1, terms.dim)), terms.known()))[0] for term in noises)
    if any(len(set(pull[column != 0])) > 1 for column in np.hstack([b, c]).T):
        return None
    return StableOU(push, pull, terms.stable.alpha, terms.stable.beta, b, c)


def _square_root(terms: Terms, push: Array, pull: Array) -> SquareRoot | None:
    """The noise is recognised by its values, so it may be written in any way."""
    domain = terms.domain
    if terms.uses("t", terms.diffusion) or (domain.ends != [[0.0], [np.inf]]).any():
        return None
    x = np.random.default_rng(0).permuted(np.tile(_TRIED, (terms.dim, 1)), axis=1).T
    x = x[
        : max(
            _MOST_VALUES
            // max(
                math.prod(terms.diffusion.shape), terms.dim**2 * (len(terms.diffusion.shape) - 1)
            ),
            8,
        )
    ]
    with np.errstate(all="ignore"):
        b = terms.diffusion(0.0, x, terms.known())
        ratios = variances(b) / x
    variance = ratios[0]
    if not (variance > 0).all() or not np.allclose(ratios, variance, 1e-11, 0):
        return None
    if b.ndim == 3 and np.triu(b @ b.mT, 1).any():  # Two coordinates share a noise.
        return None
    push = push + (variance / 4 if terms.stratonovich else 0.0)
    if (push < 0).any() or (domain.absorbing.any() and (terms.dim > 1 or push.any())):
        return None
    return SquareRoot(push, pull, variance)
