"""Standard errors for the statistical tests."""

import numpy as np

Z = 4.5
"""A right result passes one comparison with probability 1 − 7e-6."""


def mean_z(values, expected):
    """The largest z-score of the means along the first axis."""
    error = values.std(axis=0) / np.sqrt(len(values))
    return np.max(np.abs(values.mean(axis=0) - expected) / np.maximum(error, 1e-12))


def moments_z(x, mean, cov):
    """The largest z-score of a sample's means and covariances."""
    centred = x - mean
    return max(mean_z(x, mean), mean_z(centred[:, :, None] * centred[:, None, :], cov))
