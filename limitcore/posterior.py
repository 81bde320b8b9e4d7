"""A regression's posterior, in a form that a sampler can take without knowing the regression."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from limitcore.inputs import Array

_SCORES_AT_ONCE = 2**15


@dataclass(frozen=True, eq=False)
class Posterior:
    """The log density −Σᵢ loss(W aᵢ, yᵢ) − ½ precision ‖w‖², where w lists the rows of W."""

    loss: str
    """A key of `LOSSES`."""
    rows: Array
    """The features aᵢ. For the logistic loss each is multiplied by its label, which is ±1."""
    targets: Array
    outputs: int
    precision: float

    @property
    def dim(self) -> int:
        return self.outputs * self.rows.shape[1]

    def evaluate(self, w: Array) -> tuple[Array, Array]:
        """Compute the log density and its gradient at each row of w."""
        values = -0.5 * self.precision * np.sum(w * w, axis=1)
        gradients = -self.precision * w
        weights = w.reshape(-1, self.rows.shape[1])
        count = max(_SCORES_AT_ONCE // len(weights), 1)
        for first in range(0, len(self.rows), count):
            part = slice(first, first + count)
            scores = (weights @ self.rows[part].T).reshape(len(w), self.outputs, -1)
            losses, errors = LOSSES[self.loss](scores, self.targets[part])
            values -= losses.sum(axis=(1, 2))
            gradients -= (errors.reshape(len(weights), -1) @ self.rows[part]).reshape(w.shape)
        return values, gradients


@runtime_checkable
class HasPosterior(Protocol):
    def posterior(self) -> Posterior:
        """Give the posterior, or raise `InputError` if the model has none."""


def _least_squares(scores: Array, targets: Array) -> tuple[Array, Array]:
    residuals = scores - targets
    return residuals**2 / 2, residuals


def _logistic(scores: Array, targets: Array) -> tuple[Array, Array]:
    losses = np.log1p(np.exp(-np.abs(scores))) - np.minimum(scores, 0)  # Quicker than logaddexp.
    return losses, np.expm1(-losses)


def _softmax(scores: Array, targets: Array) -> tuple[Array, Array]:
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_chances = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    is_label = targets == np.arange(scores.shape[1])[:, None]
    return -log_chances * is_label, np.exp(log_chances) - is_label


LOSSES = {"least_squares": _least_squares, "logistic": _logistic, "softmax": _softmax}
"""Each gives the losses and their slopes, from scores of the shape (points, outputs, rows)."""
