"""Standard errors from groups of replicas, and what cannot be told from 0 by them.

The errors of J and Σ also count the error of the point at which they were measured. If Σ is
singular, u gets no variance along an axis where that error alone could explain it.
"""

from collections.abc import Callable

import numpy as np

from limitcore.inputs import Array

GROUPS = 32
"""The replicas are averaged in so many groups, whose spread gives every standard error."""
_SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]])
"""Its columns are orthogonal, so four offsets show the errors along up to four axes exactly."""


def grouped(values: Array) -> Array:
    return values.reshape(GROUPS, -1, *values.shape[1:]).mean(axis=1)


def standard_error(groups: Array) -> Array:
    return (groups - groups[0]).std(axis=0, ddof=1) / np.sqrt(len(groups))


def without_dust(covs: Array) -> Array:
    """The groups' mean covariance, less any axis whose variance cannot be told from 0."""
    mean = covs.mean(axis=0)
    sizes = np.sqrt(np.abs(covs).max(axis=0).diagonal())
    real = (mean.diagonal() > 4 * standard_error(covs).diagonal()) & (sizes > 1e-12 * sizes.max())
    sizes = np.where(real, sizes, np.inf)
    scaled = covs / np.outer(sizes, sizes)
    variances, axes = np.linalg.eigh(scaled.mean(axis=0))
    errors = standard_error(np.einsum("ia,gij,ja->ga", axes, scaled, axes))
    kept = variances > np.maximum(4 * errors, 1e-12)
    if kept.all():
        return (mean + mean.T) / 2
    factor = np.where(np.isfinite(sizes), sizes, 0.0)[:, None] * axes[:, kept]
    return (factor * variances[kept]) @ factor.T


def copies(groups: Array, centre: Array) -> Array:
    """Values about the centre that are as far from it as it is likely to be from the truth."""
    return centre + (groups - groups.mean(axis=0)) / np.sqrt(GROUPS - 1)


def from_copies(values: Array, centre: Array) -> Array:
    """Groups that have this mean, and whose standard error is the values' distance from it."""
    gaps = (values - centre) * np.sqrt(GROUPS - 1)
    return centre + np.resize(np.stack([gaps, -gaps], axis=1), (GROUPS, *centre.shape))


def changes_with_place(measure: Callable[[Array], Array], places: Array) -> Array:
    """Give a quantity's changes as the mean of `places` is moved by its own standard errors.

    `measure` gives the quantity roughly, with the same noise at every point.
    """
    x = places.mean(axis=0)
    _, sizes, axes = np.linalg.svd(copies(places, 0 * x) / np.sqrt(GROUPS), full_matrices=False)
    offsets = (_SIGNS[:, np.arange(len(sizes)) % len(_SIGNS)] * sizes) @ axes
    return np.array([measure(x + each) for each in offsets]) - measure(x)


def widened(groups: Array, *sources: Array) -> Array:
    """Add errors that the groups do not show. Each source has four changes of their mean."""
    changes = np.concatenate(sources) * np.sqrt(len(sources))
    return groups + from_copies(changes, 0 * changes[0])
