"""Where a function of one coordinate turns, and so is extreme between two points of a path."""

import numpy as np

from limitcore.curves import bisected
from limitcore.expressions.evaluation import evaluate
from limitcore.expressions.graph import Expression
from limitcore.formulas.calculus import derivative
from limitcore.inputs import Array

_MOST = 12
_SIZES = np.geomspace(1e-9, 1e9, 4001)


def turning_points(expr: Expression, name: str, near: float) -> tuple[tuple[float, float], ...]:
    """The nearest few, each with the function's value."""

    def rising(x: Array) -> Array:
        return np.sign(evaluate(rise, {name: x})) + 0 * x

    rise, offsets = (
        derivative(expr, name),
        np.concatenate([-_SIZES, [0.0], _SIZES]) * (abs(near) or 1.0),
    )
    x = np.union1d(near + offsets, [0.0])
    signs = rising(x)
    x, signs = x[np.abs(signs) == 1], signs[np.abs(signs) == 1]
    changes = np.flatnonzero(np.diff(signs))
    changes = changes[np.argsort(np.abs(x[changes] - near))[:_MOST]]
    high = bisected(lambda at: rising(at) == signs[changes], x[changes], x[changes + 1], 100)[1]
    values = evaluate(expr, {name: high}) + 0 * high
    return tuple((x, y) for x, y in zip(high.tolist(), values.tolist(), strict=True) if y - y == 0)
