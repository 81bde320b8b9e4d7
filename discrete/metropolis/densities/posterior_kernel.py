"""Each regression's log posterior and its gradient, on lanes, for `sweeps_kernel`.

`data` holds five numbers, and then the rows in tiles of four, so that a weight is loaded once for
four products. A tile lists the four values of each feature in turn, and then the targets.
The score of the output c for row b of a tile is `scores[4c + b]`.

A loss replaces the scores of row b by its slopes in them, if those are wanted. It returns the row's
loss as term + log factor. The factors are multiplied, so that many rows share one logarithm.
"""

from typing import Any

import numpy as np

from limitcore.engine.elementary import exp_of_minus_size, exp_of_negative, log
from limitcore.engine.lanes import Lanes, Rows, inline, spread, where

_HEAD = 5
_ROWS_FOR_A_LOGARITHM = 64
"""A row's factor is at most the number of classes, so the product of so many cannot overflow."""


@inline
def _least_squares(
    scores: Rows, outputs: int, b: int, target: float, with_slopes: bool
) -> tuple[Lanes, Lanes]:
    residual = scores[b] - target
    scores[b] = residual
    return 0.5 * residual * residual, spread(1.0)


@inline
def _logistic(
    scores: Rows, outputs: int, b: int, target: float, with_slopes: bool
) -> tuple[Lanes, Lanes]:
    score = scores[b]
    odds = exp_of_minus_size(score)
    if with_slopes:
        scores[b] = -where(score < 0.0, 1.0, odds) / (1.0 + odds)
    return where(score < 0.0, -score, 0.0), 1.0 + odds


@inline
def _softmax(
    scores: Rows, outputs: int, b: int, target: float, with_slopes: bool
) -> tuple[Lanes, Lanes]:
    top = scores[b]
    for c in range(1, outputs):
        top = where(top > scores[4 * c + b], top, scores[4 * c + b])
    label = 4 * int(target) + b
    shortfall = top - scores[label]
    total = spread(0.0)
    for c in range(outputs):
        scores[4 * c + b] = exp_of_negative(scores[4 * c + b] - top)
        total += scores[4 * c + b]
    if with_slopes:
        share = 1.0 / total
        for c in range(outputs):
            scores[4 * c + b] *= share
        scores[label] -= 1.0
    return shortfall, total


@inline
def _four(data: Any, at: int) -> tuple[float, float, float, float]:
    """Read four numbers. An unsigned index spares the test for a negative one."""
    first = np.uint64(at)
    return (
        data[first],
        data[first + np.uint64(1)],
        data[first + np.uint64(2)],
        data[first + np.uint64(3)],
    )


@inline
def _score(w: Rows, scores: Rows, data: Any, at: int, features: int, outputs: int) -> None:
    """Compute the scores of the tile that starts at `data[at]`."""
    for c in range(outputs):
        first = second = third = fourth = spread(0.0)
        for j in range(features):
            weight = w[c * features + j]
            column = _four(data, at + 4 * j)
            first += weight * column[0]
            second += weight * column[1]
            third += weight * column[2]
            fourth += weight * column[3]
        scores[4 * c] = first
        scores[4 * c + 1] = second
        scores[4 * c + 2] = third
        scores[4 * c + 3] = fourth


@inline
def _pull(slopes: Rows, errors: Rows, data: Any, at: int, features: int, outputs: int) -> None:
    """Subtract the gradient of a tile's loss, given its slopes in the scores."""
    for c in range(outputs):
        first = errors[4 * c]
        second = errors[4 * c + 1]
        third = errors[4 * c + 2]
        fourth = errors[4 * c + 3]
        for j in range(features):
            column = _four(data, at + 4 * j)
            slope = slopes[c * features + j] - first * column[0] - second * column[1]
            slopes[c * features + j] = slope - third * column[2] - fourth * column[3]


def _posterior(loss: Any) -> Any:
    """Make the kernel's `evaluate` for one loss."""

    @inline
    def evaluate(w: Rows, slopes: Rows, scores: Rows, data: Any, with_slopes: bool) -> Lanes:
        count = int(data[0])
        features = int(data[1])
        outputs = int(data[2])
        precision = data[3]
        value = spread(data[4])
        for i in range(features * outputs):
            value -= 0.5 * precision * w[i] * w[i]
            if with_slopes:
                slopes[i] = -precision * w[i]
        for first in range(0, count, _ROWS_FOR_A_LOGARITHM):
            product = spread(1.0)
            for row in range(first, min(first + _ROWS_FOR_A_LOGARITHM, count), 4):
                at = _HEAD + row * (features + 1)
                _score(w, scores, data, at, features, outputs)
                for b in range(4):
                    target = data[np.uint64(at + 4 * features + b)]
                    term, factor = loss(scores, outputs, b, target, with_slopes)
                    value -= term
                    product *= factor
                if with_slopes:
                    _pull(slopes, scores, data, at, features, outputs)
            value -= log(product)
        return value

    return evaluate


least_squares_posterior = _posterior(_least_squares)
logistic_posterior = _posterior(_logistic)
softmax_posterior = _posterior(_softmax)
