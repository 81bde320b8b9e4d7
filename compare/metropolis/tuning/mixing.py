"""Test whether many chains have mixed, from their states at a few dozen evenly spaced saves.

The quantities are each coordinate, its distance from its median, the log density, and the direction
in which the chains differ most. Each is replaced by the normal scores of its ranks, so that heavy
tails and the units do not matter. It must pass three tests.

- Split R-hat is small, so a chain forgets its past many times over.
- No chain stays in one tail throughout. R-hat misses a few such chains among hundreds.
- The two halves of the saves have one mean, within the error that the chains' spread gives.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtri

from limitcore.errors import InputError
from limitcore.inputs import Array

SAVES = 32
LARGEST_R_HAT = 1.03
"""The saves then span about 16 autocorrelation times."""
_LARGEST_MEAN_SCORE = 1.6
"""Of one chain. That is over six standard errors when R-hat is at its limit."""
_LARGEST_DRIFT = 4.5
"""In standard errors."""


class MixingError(InputError):
    """The chains of `tune` did not mix, so it has no answer.

    It is an `InputError`, whose message gives the evidence, its usual causes and their remedies.

    Examples
    --------
    This density does not depend on x[1], so it has no finite integral.

    >>> import compare
    >>> try:
    ...     compare.tune("-x[0]**2 / 2", x0=[0, 0], rng=0)
    ... except compare.MixingError as error:
    ...     print(error)
    The chains did not mix...
    """


class Mixing(NamedTuple):
    r_hat: float
    """The largest among the quantities."""
    failure: str
    """The evidence against mixing, as a clause. It is empty if all the tests pass."""


def mixing_of(states: Array, log_densities: Array, factor: Array) -> Mixing:
    """Test states of the shape (chains, saves, dim). `factor` is a root of their covariance."""
    chains, saves, dim = states.shape
    half = saves // 2
    centred = states - np.median(states, axis=(0, 1))
    names = [f"x[{i}]" for i in range(dim)]
    names += [f"the spread of {name}" for name in names]
    names += ["the log density"]
    scores = _normal_scores(np.dstack([centred, np.abs(centred), log_densities]))
    halves = scores.reshape(chains, 2, half, -1)

    # The direction is fitted to the first half, and so is tested on the second alone.
    along = centred[:, half:] @ _widest_gap(centred[:, :half].mean(axis=1), factor)
    r_hats = np.append(
        _r_hat(halves.reshape(2 * chains, half, -1)), _r_hat(_normal_scores(along[..., None]))
    )
    r_hat = float(r_hats.max())
    if r_hat > LARGEST_R_HAT:
        name = [*names, "a combination of the coordinates"][r_hats.argmax()]
        return Mixing(r_hat, f"R-hat of {name} is {r_hat:.3g}, above {LARGEST_R_HAT}")

    stuck = np.sum(np.abs(scores.mean(axis=1)) > _LARGEST_MEAN_SCORE, axis=0)
    if stuck.any():
        name = names[stuck.argmax()]
        return Mixing(r_hat, f"{stuck.max()} of the {chains:,} chains stayed in a tail of {name}")

    changes = halves[:, 1].mean(axis=1) - halves[:, 0].mean(axis=1)
    drifts = np.abs(changes.mean(axis=0)) / np.maximum(changes.std(axis=0) / chains**0.5, 1e-12)
    if drifts.max() > _LARGEST_DRIFT:
        return Mixing(r_hat, f"{names[drifts.argmax()]} is still drifting")
    return Mixing(r_hat, "")


def _normal_scores(values: Array) -> Array:
    """Replace each quantity of the last axis by Φ⁻¹ of its ranks. Ties share their mean rank."""
    rows = values.reshape(-1, values.shape[-1]).T
    count = rows.shape[1]
    by_twice_the_rank = ndtri(np.arange(1, 2 * count) / (2 * count))
    scores = np.empty(rows.shape)
    for row, out in zip(rows, scores, strict=True):
        _, which, ties = np.unique(row, return_inverse=True, return_counts=True)
        out[:] = by_twice_the_rank[2 * np.cumsum(ties) - ties - 1][which]
    return scores.T.reshape(values.shape)


def _r_hat(sequences: Array) -> Array:
    """Compute R-hat from (sequences, saves, quantities). That of a constant is below 1."""
    saves = sequences.shape[1]
    within = sequences.var(axis=1, ddof=1).mean(axis=0)
    between = sequences.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt((saves - 1) / saves + between / np.maximum(within, 1e-12))


def _widest_gap(means: Array, factor: Array) -> Array:
    """Find the linear function whose means differ most among the chains, for its own spread."""
    whitened = solve_triangular(factor, (means - means.mean(axis=0)).T, lower=True)
    direction = np.linalg.eigh(whitened @ whitened.T)[1][:, -1]
    return solve_triangular(factor, direction, trans="T", lower=True)
