"""Users' functions of many points at once, and their derivatives by differences."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from limitcore import inputs
from limitcore.errors import InputError
from limitcore.inputs import Array

_MOST_SHORTENINGS = 9


def call(
    name: str, function: Callable[..., ArrayLike], x: Array, *more: object, scalar: bool
) -> Array:
    """The function at one point or at each row. It gets a copy, which it is free to change."""
    points = np.array(x, ndmin=2)
    wanted, result = points.shape[: 1 if scalar else 2], function(points, *more)
    found = np.shape(result) if np.asarray(result).dtype.kind in "fiu" else inputs.shown(result)
    if found != wanted:
        raise InputError(
            f"{name} must return real numbers of shape {wanted} for x of shape {points.shape}, "
            f"one row for each replica, but returned {found}. Index a coordinate as x[:, 0]."
        )
    return np.array(result, float).reshape(x.shape[: -1 if scalar else None])


def differences(function: Callable[[Array], Array], x: Array, step: float) -> Array:
    """The derivative along each coordinate, as the last axis. The error is of order step⁴."""
    columns = []
    for i, axis in enumerate(np.eye(x.shape[-1])):
        h = step * np.maximum(np.abs(x[..., i]), 1.0)
        a, b, c, d = (function(x + k * h[..., None] * axis) for k in (-2, -1, 1, 2))
        columns.append((8 * (c - b) - (d - a)) / (12 * h))
    return np.stack(columns, axis=-1)


def hessian_from(gradient: Callable[[Array], Array], u: Array, step: float) -> Array:
    jacobian = differences(gradient, u, step)
    return (jacobian + jacobian.T) / 2


def settled_step(
    hessian: Callable[[float], Array], step: float, enough: float
) -> tuple[float, float]:
    """The step, this one or a shorter, at which the Hessian changes least, and that change.

    A step must be short on the function's own scale, which only the function can show.
    """
    current, tried = hessian(step), []
    for _ in range(_MOST_SHORTENINGS):
        shorter = hessian(step / 3)
        change = float(np.abs(shorter - current).max())
        share = np.nan_to_num(change / (np.abs(shorter).max() + 1e-300), nan=np.inf)
        tried.append((share, step, change))
        if share < enough or 2 * min(tried)[0] < min(share, 0.1):
            break
        step, current = step / 3, shorter
    return min(tried)[1:]
