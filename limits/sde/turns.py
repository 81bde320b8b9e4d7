"""Where a function of one coordinate turns, and so is extreme between two points of a path."""

import numpy as np

from limitcore.curves import bisected
from limitcore.formulas.calculus import slope
from limitcore.formulas.formula import Tree, evaluate
from limitcore.inputs import Array

_MOST = 12
_SIZES = np.geomspace(1e-9, 1e9, 4001)


def turning_points(tree: Tree, name: str, near: float) -> tuple[tuple[float, float], ...]:
    """The nearest few, each with the function's value."""

    def rising(x: Array) -> Array:
        return np.sign(evaluate(rise, {name: x})) + 0 * x

    rise, offsets = slope(tree, name), np.concatenate([-_SIZES, [0.0], _SIZES]) * (abs(near) or 1.0)
    x = np.union1d(near + offsets, [0.0])
    signs = rising(x)
    x, signs = x[np.abs(signs) == 1], signs[np.abs(signs) == 1]
    changes = np.flatnonzero(np.diff(signs))
    changes = changes[np.argsort(np.abs(x[changes] - near))[:_MOST]]
    high = bisected(lambda at: rising(at) == signs[changes], x[changes], x[changes + 1], 100)[1]
    values = evaluate(tree, {name: high}) + 0 * high
    return tuple((x, y) for x, y in zip(high.tolist(), values.tolist(), strict=True) if y - y == 0)
