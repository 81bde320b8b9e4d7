"""Each loss's derivative in the scores, for the regression kernels. It replaces the scores."""

from limitcore.engine.elementary import exp, exp_of_negative
from limitcore.engine.lanes import Lanes, Rows, inline, spread, where


@inline
def least_squares(scores: Rows, outputs: int, target: Lanes) -> None:
    scores[0] -= target


@inline
def logistic(scores: Rows, outputs: int, target: Lanes) -> None:
    """The rows have been multiplied by their labels, which saves fetching those."""
    scores[0] = -1.0 / (1.0 + exp(scores[0]))


@inline
def softmax(scores: Rows, outputs: int, target: Lanes) -> None:
    top, total = scores[0], spread(0.0)
    for c in range(1, outputs):
        top = where(top > scores[c], top, scores[c])
    for c in range(outputs):
        scores[c] = exp_of_negative(scores[c] - top)
        total += scores[c]
    share = 1.0 / total
    for c in range(outputs):
        scores[c] = scores[c] * share - where(target == c, 1.0, 0.0)
