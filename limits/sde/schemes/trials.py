"""A few states and times at which an equation is tried out, to learn how it behaves at its ends."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from limitcore.inputs import Array
from limits.sde.equations.structure import scattered
from limits.sde.equations.terms import Terms, variances
from limits.sde.schemes.field import Field

_STATES = 8
_MOST_VALUES = 2**21
"""In one call of a coefficient."""


def moments(t0: float, end: float) -> Array:
    """Give times that are spread over a run. They are uneven, so that no period hides anything."""
    return t0 + (end - t0) * np.linspace(1e-6, 1 - 1e-6, 32) ** 1.5


@dataclass(frozen=True, eq=False)
class Trials:
    terms: Terms
    states: Array
    """Near the start, and strictly inside the walls and bounds."""
    times: Array

    @classmethod
    def of(cls, terms: Terms, x0: Array, t0: float, end: float) -> "Trials":
        x = scattered(terms, np.resize(x0[:_STATES], (_STATES, terms.dim)))
        lower, upper = terms.domain.ends
        room = np.minimum(upper - lower, np.where(x == 0, 1.0, np.abs(x)))
        inwards = room * np.random.default_rng(1).uniform(0.05, 0.3, x.shape)
        x = x + inwards * (x == lower) - inwards * (x == upper)
        return cls(terms, x, moments(t0, end)[: None if terms.timed else 1])

    def along(self, coordinates: NDArray[np.intp], places: Array) -> tuple[Array, Array]:
        """Give each coordinate's own drift and variance, when it alone is moved to its places.

        `places` has a row for each coordinate. A result is (coordinates, places, times, states).
        """
        terms, shape = self.terms, (*places.shape, len(self.states))
        values = places.size * len(self.states) * max(math.prod(terms.diffusion.shape), terms.dim)
        found = np.empty((2, len(self.times), *shape))
        for some in np.array_split(
            np.arange(len(places)), min(len(places), -(-values // _MOST_VALUES))
        ):
            x = np.broadcast_to(self.states, (len(some), *shape[1:], terms.dim)).copy()
            own = np.arange(len(some)), ..., coordinates[some]
            x[own] = places[some][:, :, None]
            rows = x.reshape(-1, terms.dim)
            for k, t in enumerate(self.times.tolist()):
                with np.errstate(all="ignore"):
                    field = Field(terms, terms.known(t, self.states))
                    both = field.a(t, rows), variances(field.b(t, rows))
                for result, value in zip(found, both, strict=True):
                    result[k, some] = np.broadcast_to(value, rows.shape).reshape(x.shape)[own]
        drift, variance = np.moveaxis(found, 1, 3)
        return drift, variance

    def correlation(self) -> Array:
        """Give that of the coordinates' noises, over all the trials. It is 0 where one has none."""
        terms = self.terms
        covariance = np.zeros((terms.dim, terms.dim))
        for t in self.times.tolist():
            with np.errstate(all="ignore"):
                b = terms.diffusion(t, self.states, terms.known(t, self.states))
            b = np.nan_to_num(b, posinf=0.0, neginf=0.0)
            covariance += np.diag((b * b).sum(axis=0)) if b.ndim == 2 else sum(b @ b.mT)
        sizes = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        return covariance / np.outer(sizes, sizes)
